"""`sweep`: the accuracy of every setting, by splits or by leaving each row out in turn.

What is fitted must not see a row that is left out. But one row seldom moves a min-max scaling, and
moves z-scores only a little, so one search settles most predictions. The others are refitted.
"""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm import tqdm

from knn_core import LP_NAMES, blocks, without_self
from knn_fast.sparse_search import search_rows
from knnlab.evaluation.folds import Folds, Splitter, as_splits
from knnlab.evaluation.grid import KS, Distance, Grid, Outcome
from knnlab.evaluation.own import OwnVotes
from knnlab.neighbors.frames import Rows, as_float64, as_rows
from knnlab.neighbors.preparer import Preparer, is_ready
from knnlab.options import Protocol
from knnlab.system.arrays import Bools, Floats, Ints
from knnlab.system.timing import progress_bar

LP_METRICS = (*LP_NAMES.values(), "minkowski")
SPARE = 16  # candidates beyond twice the largest k
CLOSE = 1e-7  # rounding could swap two distances that differ by less than this share
LEAST_SPREAD = 1e-6  # of a feature, as a share of its mean; below it rounding is worse than that
LEAST_VARIANCE = 0.25  # that a feature keeps without a row, as a share; likewise


def _holds_a_sole_extreme(X: Floats) -> Bools:
    """Say for each row whether some feature's range would shrink without it."""
    at_ends = np.hstack([X.min(axis=0) == X, X.max(axis=0) == X])
    return at_ends[:, at_ends.sum(axis=0) == 1].sum(axis=1) > 0


def _has_steady_z_scores(varying: Floats) -> bool:
    spread = varying.std(axis=0)
    is_steady = (spread > LEAST_SPREAD * abs(varying.mean(axis=0)) + 1e-100) & (spread < 1e100)
    return bool(is_steady.size and is_steady.all())


def _by_z_scores(grid: Grid, Z: Floats, y: Ints, metric: str, bar: tqdm) -> tuple[Outcome, Bools]:
    """Measure each row's candidates again, in the scale that the other rows alone would give."""
    search = search_rows(Z, metric, grid.p)
    (n, d), k = Z.shape, max(grid.ks)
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
        bar.update(len(order))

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
    return np.hstack(parts), doubtful


def _without_refits(
    grid: Grid, X: Rows, y: Ints, distance: Distance, bar: tqdm
) -> tuple[Outcome, Bools] | None:
    """Return every row's outcome by one search, and the rows for which it may be wrong."""
    scale, reduce, metric = distance
    if (grid.balanced and not grid.own) or reduce != "none" or metric == "mahalanobis":
        return None
    if is_ready(X, scale):
        return grid.search_and_vote(X, None, y, y, metric, bar), np.zeros(len(y), bool)
    if not isinstance(X, np.ndarray) or not is_ready(X, "none") or max(grid.ks) >= len(y):
        return None
    X = as_float64(X)
    if scale == "min-max":
        Z = Preparer(scale).fit_transform(X)
        return grid.search_and_vote(Z, None, y, y, metric, bar), _holds_a_sole_extreme(X)
    only_order_counts = set(grid.votes) == {"uniform"} and metric in LP_METRICS
    varying = X[:, np.ptp(X, axis=0) > 0]
    if scale == "z-score" and only_order_counts and _has_steady_z_scores(varying):
        return _by_z_scores(grid, Preparer(scale).fit_transform(varying), y, metric, bar)
    return None


def predict_left_out(grid: Grid, X: Rows, y: Ints) -> Outcome:
    """Return the outcome when each row is predicted by all the others."""
    folds = Folds(np.arange(len(y)))
    if grid.own and any(distance.reduce != "none" for distance in grid.distances):
        return np.hstack(grid.predict_own(X, y, folds))  # so that a projection is fitted just once
    outcomes: list[Outcome] = []
    with progress_bar(len(y) * len(grid.distances), "searching") as bar:
        for distances in grid.by_scale():
            outcome = np.stack([grid.empty_outcome(len(y), y) for _ in distances])
            to_refit = np.ones((len(distances), len(y)), bool)
            for j, distance in enumerate(distances):
                if found := _without_refits(grid, X, y, distance, bar):
                    outcome[j], to_refit[j] = found
                    bar.total += int(to_refit[j].sum())
            for i in np.flatnonzero(to_refit.any(axis=0)).tolist():
                some = list(itertools.compress(distances, to_refit[:, i]))
                refitted = grid.predict_split(X, y, folds[i], some, bar)
                outcome[to_refit[:, i], :, i] = refitted.reshape(len(some), -1)
            outcomes.extend(outcome)
    ours = np.vstack(outcomes)
    return np.hstack(grid.predict_own(X, y, folds, ours["y_pred"])) if grid.own else ours


def sweep(
    X: ArrayLike,
    y: ArrayLike,
    ks: Iterable[int] = KS,
    metrics: Iterable[str] = ("euclidean",),
    cv: Splitter = 5,
    tie_break: str = "nearest",
    *,
    scales: Iterable[str] = ("none",),
    reduce: Iterable[str] = ("none",),
    weights: str = "uniform",
    p: float = 2,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
    classifier: Callable[..., Any] | None = None,
) -> pd.DataFrame:
    """Cross-validate every scale, metric and k. One search serves all values of k.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix of shape (n, d)
        The features. Values may be missing, and a DataFrame may have columns of categories.
    y : array-like of shape (n,)
        The classes.
    ks : iterable of int, default=1, 3, ..., 49
    metrics : iterable of str, default=("euclidean",)
    cv : int, "loo", float, splitter or list of (train, test), default=5
        A number of stratified folds, leaving one row or group out, a share to hold out, one of
        scikit-learn's splitters, or the row numbers of each split.
    scales, reduce : iterables of str, default=("none",)
        The scalings and the projections to try, as for `Protocol`. They are fitted in each split.
    weights : {"uniform", "distance", "inverse-square"}, default="uniform"
    groups : array-like of shape (n,), optional
        No split may put a group on both sides.
    tie_break : {"nearest", "lowest"}, default="nearest"
        As for `KNNClassifier`.
    p : float, default=2
        The power of the metric "minkowski".
    n_jobs : int, optional
        The number of threads, or of processes for a slow `classifier`. None means every core.
    classifier : function or class, optional
        Your own kNN, in a shape that `check_knn` takes. It is called for each k in each split,
        with the scaled and projected rows. If its answers under some metric are not those of the
        definition, there is a warning, and those rows get the metric "own".

    Returns
    -------
    DataFrame
        A row for each setting: scale, metric, k, correct, total, accuracy, mean_fold_accuracy and
        std_fold_accuracy. `correct` and `total` are summed over the splits.

    Examples
    --------
    >>> sweep([[0], [1], [5], [6]], list("aabb"), ks=[1, 3], cv="loo").correct.tolist()
    [4, 0]
    """
    rows, classes, labels = as_rows(X, y)
    protocol = Protocol(ks, metrics, scales, reduce, [weights], cv=cv)
    grid = Grid.of(protocol, rows, len(classes), tie_break=tie_break, p=p, n_jobs=n_jobs)
    if classifier is not None:
        definitions = grid.definitions(protocol.spelling)
        grid.own = OwnVotes(classifier, classes, definitions, "rename", tie_break)
    splits = as_splits(protocol.cv, labels, groups)
    if splits is None:
        hits = predict_left_out(grid, rows, labels)["y_pred"] == labels
        sizes = np.ones(len(labels), int)
    else:
        outcomes = grid.predict(rows, labels, splits)
        hits = np.column_stack(
            [(outcome["y_pred"] == labels[test]).sum(axis=1) for test, outcome in outcomes]
        )
        sizes = np.array([len(test) for _, test in splits])
    renamed = grid.own.names() if grid.own else {}
    for metric, name in renamed.items():
        warnings.warn(
            f"the classifier's answers are not those of {metric} kNN with {weights} votes, so its "
            f"rows get the metric {name!r}; check_knn, with that metric and weights, says why",
            stacklevel=2,
        )
    correct, shares = hits.sum(axis=1), hits / sizes
    return grid.table().assign(
        correct=correct,
        total=sizes.sum(),
        accuracy=correct / sizes.sum(),
        mean_fold_accuracy=shares.mean(axis=1),
        std_fold_accuracy=shares.std(axis=1),
    )
