"""Choosing k, metric and scaling, and estimating how well the choice does on new rows."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from knn_core import EXPONENTS, Ints, KNNClassifier

from .copies import find_copies, join_groups
from .errors import InputError
from .prepare import SCALES, Rows, as_rows, preparer
from .stats import interval
from .sweeps import KS, Grid, Split

FOLDS, FEWEST_FOLDS = 5, 3  # one fold to test on, one to choose on, one to train on


@dataclass(frozen=True)
class Selection:
    """The chosen cell, its fitted model, and the nested estimate of its accuracy."""

    k: int
    metric: str
    scale: str
    accuracy: float  # nested: no row had a say in the choice that it was tested on
    interval: tuple[float, float]  # 95%
    best_cell_accuracy: float  # the table's maximum, which flatters
    copies: int  # rows kept in one fold with the row that they copy
    model: Pipeline = field(repr=False)  # fitted on all rows
    table: pd.DataFrame = field(repr=False)  # a row for each cell
    choices: pd.DataFrame = field(repr=False)  # the cell that each outer fold used
    predictions: NDArray[Any] = field(repr=False)  # each row's, while it was held out
    hits: NDArray[np.bool_] = field(repr=False)  # whether that prediction was right
    splits: list[Split] = field(repr=False)  # the outer (train, test) rows
    groups: Ints = field(repr=False)  # the sets of rows that were held out together

    def summary(self) -> pd.DataFrame:
        """Return the choice and the estimates as one row."""
        names = ("scale", "metric", "k", "best_cell_accuracy", "accuracy")
        low, high = self.interval
        return pd.DataFrame([{name: getattr(self, name) for name in names}]).assign(
            low=low, high=high
        )

    def fold_model(self, X: Rows, fold: int) -> Pipeline:
        """Return, unfitted, the model that predicted an outer fold of X."""
        scale, metric, k = self.choices.iloc[fold]
        classifier = clone(self.model["knn"]).set_params(n_neighbors=int(k), metric=metric)
        return Pipeline([("prepare", preparer(X, scale)), ("knn", classifier)])


def deal(labels: Ints, groups: Ints, folds: int, random_state: Any) -> Ints:
    """Return each row's fold. Groups stay whole, and each class is spread evenly."""
    labels = pd.factorize(labels)[0]  # by first appearance: names of classes change nothing
    members = np.split(labels[np.argsort(groups, kind="stable")], np.bincount(groups).cumsum()[:-1])
    shuffled = check_random_state(random_state).permutation(len(members))
    load, fold_of = np.zeros((labels.max() + 1, folds), int), np.empty(len(members), int)
    sizes = np.zeros(folds, int)
    for group in sorted(shuffled, key=lambda g: -len(members[g])):
        fold = fold_of[group] = np.lexsort((sizes, load[members[group]].sum(axis=0)))[0]
        np.add.at(load[:, fold], members[group], 1)
        sizes[fold] += len(members[group])
    return fold_of[groups]


def _group_numbers(groups: Any, n: int) -> Ints:
    if groups is None:
        return np.arange(n)
    if np.shape(groups) != (n,):
        raise InputError(f"X has {n} rows, but groups has shape {np.shape(groups)}")
    numbers = pd.factorize(pd.Series(groups))[0]
    if numbers.min() < 0:
        raise InputError(f"groups has no value at row {numbers.argmin()}")
    return numbers


def select(
    X: Any,
    y: Any,
    ks: Iterable[int] = KS,
    metrics: Iterable[str] = tuple(EXPONENTS),
    scales: Iterable[str] = SCALES,
    random_state: Any = 0,
    *,
    groups: Any = None,
    weights: str = "uniform",
    tie_break: str = "nearest",
    p: float = 2,
    n_jobs: int | None = None,
) -> Selection:
    """Choose the best cell, and estimate its accuracy by nested cross-validation.

    The rows are dealt into five stratified folds (three or four if a class is that
    rare). Each fold is predicted by the cell that cross-validation on the other folds
    alone prefers. Of equally good cells the first wins. A k beyond the training rows
    is skipped. Rows of one group, and accidental copies, share a fold.

    >>> found = select(np.arange(20.0)[:, None] + np.repeat([0, 99], 10)[:, None],
    ...                np.repeat(["low", "high"], 10))
    >>> found.accuracy, found.model.predict([[3.0]]).tolist()
    (1.0, ['low'])
    """
    grid = Grid(ks, metrics, scales, weights, tie_break, p, n_jobs)
    rows, classes, labels = as_rows(X, y)
    n = len(labels)
    if len(classes) < 2:
        raise InputError("there is only one class, so there is nothing to classify")
    source = find_copies(rows, labels)
    together = join_groups(source, _group_numbers(groups, n))
    sets = int(together.max()) + 1
    if sets < FEWEST_FOLDS:
        raise InputError(
            f"nested cross-validation needs {FEWEST_FOLDS} separate rows or groups, got {sets}"
        )
    rarest = np.bincount(np.unique(together * len(classes) + labels) % len(classes)).min()
    count = min(sets, int(np.clip(rarest, FEWEST_FOLDS, FOLDS)))
    fold = deal(labels, together, count, random_state)

    # Training without folds i and j serves twice: it scores j for the choice that i
    # will test, and i for the choice that j will test.
    held = [*itertools.combinations(range(count), 1), *itertools.combinations(range(count), 2)]
    masks = [np.isin(fold, some) for some in held]
    splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
    room = min(len(train) for train, _ in splits)
    if min(grid.ks) > room:
        raise InputError(f"k = {min(grid.ks)} is more than the {room} training rows of a fold")
    grid = replace(grid, ks=[k for k in grid.ks if k <= room])
    table = pd.DataFrame(grid.cells())
    outer, inner = [], np.zeros((count, len(table)), int)
    for said, some, (_, test) in zip(grid.predict(rows, labels, splits), held, splits, strict=True):
        if len(some) == 1:
            outer.append(said)
            continue
        for tested, scored in (some, some[::-1]):
            inner[tested] += (said == labels[test])[:, fold[test] == scored].sum(axis=1)

    predicted, correct = np.empty(n, int), np.zeros(len(table), int)
    for said, cell, (_, test) in zip(outer, inner.argmax(axis=1), splits, strict=False):
        predicted[test] = said[cell]
        correct += (said == labels[test]).sum(axis=1)
    choices = table.iloc[inner.argmax(axis=1)].reset_index(drop=True)
    scale, metric, k = table.iloc[correct.argmax()]
    classifier = KNNClassifier(
        int(k), metric=metric, p=p, weights=weights, tie_break=tie_break, n_jobs=n_jobs
    )
    model = Pipeline([("prepare", preparer(rows, scale)), ("knn", classifier)])
    hits = predicted == labels
    return Selection(
        k=int(k),
        metric=metric,
        scale=scale,
        accuracy=float(hits.mean()),
        interval=interval(hits, together),
        best_cell_accuracy=float(correct.max() / n),
        copies=int((source != np.arange(n)).sum()),
        model=model.fit(X if isinstance(X, pd.DataFrame) else rows, classes[labels]),
        table=table.assign(correct=correct, total=n, accuracy=correct / n),
        choices=choices,
        predictions=classes[predicted],
        hits=hits,
        splits=splits[:count],
        groups=together,
    )
