"""Leaving each row out in turn, with as few refits as give the same predictions.

What is fitted must not see the row. But one row seldom moves a min-max scaling, and moves z-scores
only a little, so one search among all rows settles most predictions. The others are refitted.
"""

from __future__ import annotations

import numpy as np
from tqdm import tqdm

from knn_core import LP_NAMES, Search, blocks, without_self
from knn_fast.sparse_search import search_rows
from knnlab.evaluation.grid import Distance, Grid
from knnlab.evaluation.voting import Outcome, join_outcomes
from knnlab.neighbors.frames import Rows, as_float64
from knnlab.neighbors.preparer import Preparer, is_ready
from knnlab.system.arrays import Bools, Floats, Ints
from knnlab.system.progress import progress_bar

SPARE = 16  # candidates beyond twice the largest k
CLOSE = 1e-7  # rounding could swap two distances that differ by less than this share
LEAST_SPREAD = 1e-6  # of a feature, as a share of its mean; below it rounding is worse than that
LEAST_VARIANCE = 0.25  # that a feature keeps without a row, as a share; likewise


def _holds_a_sole_extreme(X: Floats) -> Bools:
    """Say for each row whether some feature's range would shrink without it."""
    at_ends = np.hstack([X.min(axis=0) == X, X.max(axis=0) == X])
    return at_ends[:, at_ends.sum(axis=0) == 1].sum(axis=1) > 0


def _has_steady_z_scores(X: Floats) -> bool:
    varying = X[:, np.ptp(X, axis=0) > 0]
    spread = varying.std(axis=0)
    is_steady = (spread > LEAST_SPREAD * abs(varying.mean(axis=0)) + 1e-100) & (spread < 1e100)
    return bool(is_steady.size and is_steady.all())


def _by_z_scores(grid: Grid, search: Search, y: Ints) -> tuple[Outcome, Bools]:
    """Measure each row's candidates again, in the scale that the other rows alone would give."""
    Z, (n, d), k = search.X_train, search.X_train.shape, max(grid.ks)
    count, parts, doubtful = min(n - 1, 2 * k + SPARE), [], np.empty(n, bool)
    for block in blocks(n, count * d, 2**22):
        found = search.kneighbors(Z[block], count + 1, grid.n_jobs)
        before, candidates = without_self(*found, np.arange(n)[block])
        variance = (n - Z[block] ** 2 * n / (n - 1)) / (n - 1)  # of the other rows
        gaps = (Z[candidates] - Z[block, None]) / np.sqrt(variance.clip(LEAST_VARIANCE))[:, None]
        distances = search.to_distance(search.measure(gaps.T, 0)).T
        order = distances.argsort(axis=1, kind="stable")
        distances = np.take_along_axis(distances, order, axis=1)
        candidates = np.take_along_axis(candidates, order, axis=1)
        parts.append(grid.vote(distances[:, :k], candidates[:, :k], y, y[block]))

        slack = CLOSE * (1 + distances[:, [k - 1]])
        reach = distances[:, [k - 1]] + count * slack  # rows up to here may be among the k
        may_swap = (np.diff(distances) <= slack) & (distances[:, :-1] <= reach)
        # No variance grows by more than n / (n − 1), so the other rows are at least this far.
        beyond = before[:, -1] * np.sqrt((n - 1) / n) if count < n - 1 else np.inf
        doubtful[block] = (
            (may_swap & (np.diff(y[candidates]) != 0)).any(axis=1)
            | (beyond <= reach[:, 0])
            | (variance < LEAST_VARIANCE).any(axis=1)
        )
    return join_outcomes(parts, axis=1), doubtful


def _without_refits(
    grid: Grid, X: Rows, y: Ints, distance: Distance, bar: tqdm
) -> tuple[Outcome, Bools] | None:
    """Return every row's outcome by one search, and the rows for which it may be wrong."""
    scale, reduce, metric = distance
    if grid.own or grid.balanced or reduce != "none" or metric == "mahalanobis":
        return None
    if is_ready(X, scale):
        return grid.search_and_vote(X, None, y, y, metric, bar), np.zeros(len(y), bool)
    if not isinstance(X, np.ndarray) or not is_ready(X, "none") or max(grid.ks) >= len(y):
        return None
    X = as_float64(X)
    if scale == "min-max":
        Z = Preparer(scale).fit_transform(X)
        return grid.search_and_vote(Z, None, y, y, metric, bar), _holds_a_sole_extreme(X)
    only_order_counts = set(grid.votes) == {"uniform"} and metric in (
        *LP_NAMES.values(),
        "minkowski",
    )
    if scale == "z-score" and only_order_counts and _has_steady_z_scores(X):
        Z = Preparer(scale).fit_transform(X[:, np.ptp(X, axis=0) > 0])
        found = _by_z_scores(grid, search_rows(Z, metric, grid.p), y)
        bar.update(len(y))
        return found
    return None


def _for_any_class(outcome: Outcome, y: Ints) -> Outcome:
    """An outcome's type holds only the classes that took part in it."""
    return outcome._replace(y_pred=outcome.y_pred.astype(np.min_scalar_type(y.max())))


def predict_left_out(grid: Grid, X: Rows, y: Ints) -> Outcome:
    """Return the outcome when each row is predicted by all the others."""
    rows, outcomes = np.arange(len(y)), {}
    to_refit = np.ones((len(y), len(grid.distances)), bool)
    with progress_bar(to_refit.size, "searching") as bar:
        for j, distance in enumerate(grid.distances):
            if found := _without_refits(grid, X, y, distance, bar):
                outcomes[j], to_refit[:, j] = _for_any_class(found[0], y), found[1]
                bar.total += int(to_refit[:, j].sum())
        for i in np.flatnonzero(to_refit.any(axis=1)):
            some = np.flatnonzero(to_refit[i]).tolist()
            split, distances = (np.delete(rows, i), rows[[i]]), [grid.distances[j] for j in some]
            for j, one in zip(some, grid.predict_split(X, y, split, distances, bar), strict=True):
                if j not in outcomes:
                    outcomes[j] = _for_any_class(join_outcomes([one] * len(y), axis=1), y)
                outcomes[j].y_pred[:, [i]], outcomes[j].brier[:, [i]] = one
    return join_outcomes([outcomes[j] for j in sorted(outcomes)], axis=0)
