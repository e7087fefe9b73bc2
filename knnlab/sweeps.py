"""Cross-validation for every k at once: one search for each metric and split."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import LeaveOneOut, StratifiedGroupKFold, check_cv

from knn_core import (
    TIE_BREAKS,
    WEIGHTS,
    Floats,
    Ints,
    NeighborSearch,
    ballots,
    check_choice,
    check_count,
    exponent,
    vote,
)

from .errors import InputError
from .prepare import SCALES, Rows, as_rows, is_ready, prepare
from .progress import progress_bar

Split = tuple[Ints, Ints]
KS = range(1, 50, 2)
NEIGHBOURS = 2**20  # held at a time


def _listed(name: str, values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    listed = list(dict.fromkeys(values)) if several else [values]
    if not listed:
        raise InputError(f"{name} is empty")
    return listed


@dataclass
class Grid:
    """The cells to try, scale by metric by k, and the settings that they share."""

    ks: Any
    metrics: Any
    scales: Any = "none"
    weights: str = "uniform"
    tie_break: str = "nearest"
    p: float = 2
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        self.ks = _listed("ks", self.ks)
        self.metrics = _listed("metrics", self.metrics)
        self.scales = _listed("scales", self.scales)
        for k in self.ks:
            check_count("k", k)
        for metric in self.metrics:
            exponent(metric, self.p)
        for scale in self.scales:
            check_choice("scale", scale, SCALES)
        check_choice("weights", self.weights, WEIGHTS)
        check_choice("tie_break", self.tie_break, TIE_BREAKS)

    def cells(self) -> dict[str, Sequence[Any]]:
        """Return the columns scale, metric and k, in the order of the predictions."""
        columns = zip(*itertools.product(self.scales, self.metrics, self.ks), strict=True)
        return dict(zip(("scale", "metric", "k"), columns, strict=True))

    def predict(self, X: Rows, labels: Ints, splits: Sequence[Split]) -> Iterator[Ints]:
        """Yield the predicted class numbers of each split, (cells, test rows)."""
        total = sum(len(test) for _, test in splits) * len(self.scales) * len(self.metrics)
        with progress_bar(total, "searching") as bar:
            for train, test in splits:
                parts = []
                for scale in self.scales:
                    known, asked = prepare(X, train, test, scale)
                    parts += [self._poll(known, labels[train], asked, m, bar) for m in self.metrics]
                yield np.concatenate(parts)

    def predict_left_out(self, X: Rows, labels: Ints) -> Ints:
        """Return (cells, rows): each row's class number as the other rows predict it."""
        n, parts = len(labels), {}
        with progress_bar(n * len(self.scales) * len(self.metrics), "searching") as bar:
            for scale in self.scales:
                # Whatever is fitted must not see the row left out.
                ready = is_ready(X, scale)
                refit: dict[str, list[Ints]] = {
                    m: [] for m in self.metrics if m == "mahalanobis" or not ready
                }
                for train, test in LeaveOneOut().split(labels) if refit else []:
                    known, asked = prepare(X, train, test, scale)
                    for metric, columns in refit.items():
                        columns.append(self._poll(known, labels[train], asked, metric, bar))
                for m in self.metrics:
                    parts[scale, m] = (
                        np.hstack(refit[m]) if m in refit else self._poll(X, labels, None, m, bar)
                    )
        return np.concatenate(list(parts.values()))

    def _poll(
        self, known: Floats, labels: Ints, asked: Floats | None, metric: str, bar: Any
    ) -> Ints:
        search, k = NeighborSearch(known, metric, self.p), max(self.ks)
        count = len(known if asked is None else asked)
        winners = np.empty((len(self.ks), count), np.min_scalar_type(labels.max()))
        step = max(1, min(NEIGHBOURS // k, max(256, 2**35 // known.size)))
        for start in range(0, count, step):
            block = slice(start, start + step)
            queries = block if asked is None else asked[block]
            distances, found = search.nearest(queries, k, self.n_jobs)
            votes = vote(labels[found], ballots(distances, self.weights), self.tie_break)
            winners[:, block] = votes[:, np.subtract(self.ks, 1)].T
            bar.update(len(found))
        return winners


def _splits(cv: Any, X: Rows, labels: Ints, groups: Any) -> list[Split] | None:
    """Return the splits as positions, or None if they leave each row out in turn."""
    if isinstance(cv, LeaveOneOut) and groups is None:
        return None
    if isinstance(cv, Integral) and groups is not None:
        cv = StratifiedGroupKFold(cv)
    rows = np.arange(len(labels))
    pairs = check_cv(cv, labels, classifier=True).split(X, labels, groups)
    try:
        splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except IndexError as error:
        raise InputError(f"cv must list rows of X on both sides of a split: {error}") from None
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise InputError("cv gave no split, or a split with an empty side")
    if groups is not None:
        group = pd.factorize(pd.Series(groups))[0]
        if any(np.isin(group[test], group[train]).any() for train, test in splits):
            raise InputError("cv puts a group on both sides; use a number or a group splitter")
    one_by_one = len(splits) == len(rows) and all(
        np.array_equal(test, [i]) and np.array_equal(train, np.delete(rows, i))
        for i, (train, test) in enumerate(splits)
    )
    return None if one_by_one else splits


def sweep(
    X: Any,
    y: Any,
    ks: Iterable[int] = KS,
    metrics: Iterable[str] = ("euclidean",),
    cv: Any = 5,
    tie_break: str = "nearest",
    *,
    scales: Iterable[str] = ("none",),
    weights: str = "uniform",
    p: float = 2,
    groups: Any = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Cross-validate every scale, metric and k; return a row for each such cell.

    `cv` is a scikit-learn splitter, a number of stratified folds, or a list of
    (train, test) index pairs. `correct` and `total` are summed over the splits.

    >>> sweep([[0], [1], [5], [6]], list("aabb"), ks=[1, 3], cv=LeaveOneOut()).correct.tolist()
    [4, 0]
    """
    grid = Grid(ks, metrics, scales, weights, tie_break, p, n_jobs)
    X, _, labels = as_rows(X, y)
    splits = _splits(cv, X, labels, groups)
    if splits is None:
        hits, sizes = grid.predict_left_out(X, labels) == labels, np.ones(len(labels), int)
    else:
        results = zip(grid.predict(X, labels, splits), splits, strict=True)
        hits = np.column_stack([(said == labels[test]).sum(axis=1) for said, (_, test) in results])
        sizes = np.array([len(test) for _, test in splits])
    correct, shares = hits.sum(axis=1), hits / sizes
    return pd.DataFrame(
        {
            **grid.cells(),
            "correct": correct,
            "total": sizes.sum(),
            "accuracy": correct / sizes.sum(),
            "mean_fold_accuracy": shares.mean(axis=1),
            "std_fold_accuracy": shares.std(axis=1),
        }
    )


def cell_hits(X: Any, y: Any, cell: Any, cv: Any, **settings: Any) -> NDArray[np.bool_]:
    """Return which test rows a cell of `sweep` gets right, split after split, for paired tests."""
    grid = Grid(int(cell.k), cell.metric, cell.scale, **settings)
    X, _, labels = as_rows(X, y)
    splits = _splits(cv, X, labels, None)
    if splits is None:
        return grid.predict_left_out(X, labels)[0] == labels
    said = np.hstack(list(grid.predict(X, labels, splits)))[0]
    return said == labels[np.concatenate([test for _, test in splits])]
