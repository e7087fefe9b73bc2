"""Choosing k, metric and scaling, and estimating how well the choice does on new rows."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from knn_core import KNNClassifier
from knn_fast.arrays import Bools, Ints
from knnlab.data.copies import find_copies, join_groups
from knnlab.evaluation.folds import Seed, Split, deal, group_numbers
from knnlab.evaluation.grid import CLASSIC_METRICS, KS, Grid
from knnlab.evaluation.stats import interval
from knnlab.neighbors.frames import as_rows
from knnlab.neighbors.prepare import SCALES, Preparer
from knnlab.system.errors import InputError

FOLDS, FEWEST_FOLDS = 5, 3  # one fold to test on, one to choose on, one to train on


@dataclass(frozen=True)
class Selection:
    """The chosen setting, its fitted model, and the nested estimate of its accuracy."""

    k: int
    metric: str
    scale: str
    accuracy: float  # nested: no row had a say in the choice that it was tested on
    interval: tuple[float, float]  # 95%
    best_cell_accuracy: float  # the table's maximum, which flatters
    copies: int  # rows kept in one fold with the row that they copy
    model: Pipeline = field(repr=False)  # fitted on all rows
    table: pd.DataFrame = field(repr=False)  # a row for each setting
    choices: pd.DataFrame = field(repr=False)  # the setting that each outer fold used
    predictions: np.ndarray = field(repr=False)  # each row's, while it was held out
    hits: Bools = field(repr=False)  # whether that prediction was right
    splits: list[Split] = field(repr=False)  # the outer (train, test) rows
    groups: Ints = field(repr=False)  # the sets of rows that were held out together

    def summary(self) -> pd.DataFrame:
        """Return the choice and the estimates as one row."""
        names = ("scale", "metric", "k", "best_cell_accuracy", "accuracy")
        low, high = self.interval
        return pd.DataFrame([{name: getattr(self, name) for name in names}]).assign(
            low=low, high=high
        )

    def fold_model(self, fold: int) -> Pipeline:
        """Return, unfitted, the model that predicted an outer fold."""
        scale, metric, k = self.choices.iloc[fold]
        classifier = clone(self.model["knn"]).set_params(n_neighbors=int(k), metric=metric)
        return Pipeline([("prepare", Preparer(scale)), ("knn", classifier)])


def select(
    X: ArrayLike,
    y: ArrayLike,
    ks: Iterable[int] = KS,
    metrics: Iterable[str] = CLASSIC_METRICS,
    scales: Iterable[str] = SCALES,
    random_state: Seed = 0,
    *,
    groups: ArrayLike | None = None,
    weights: str = "uniform",
    tie_break: str = "nearest",
    p: float = 2,
    n_jobs: int | None = None,
) -> Selection:
    """Choose the best setting, and estimate its accuracy by nested cross-validation.

    The rows are dealt into five stratified folds (three or four if a class is that
    rare). Each fold is predicted by the setting that cross-validation on the other folds
    alone prefers. Of equally good settings the first wins. A k beyond the training rows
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
    together = join_groups(source, group_numbers(groups, n))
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
    grid.ks = [k for k in grid.ks if k <= room]
    table = grid.settings()
    outer, inner = [], np.zeros((count, len(table)), int)
    for said, some, (_, test) in zip(grid.predict(rows, labels, splits), held, splits, strict=True):
        if len(some) == 1:
            outer.append(said)
            continue
        for tested, scored in (some, some[::-1]):
            inner[tested] += (said == labels[test])[:, fold[test] == scored].sum(axis=1)

    predicted, correct = np.empty(n, int), np.zeros(len(table), int)
    for said, setting, (_, test) in zip(outer, inner.argmax(axis=1), splits, strict=False):
        predicted[test] = said[setting]
        correct += (said == labels[test]).sum(axis=1)
    choices = table.iloc[inner.argmax(axis=1)].reset_index(drop=True)
    scale, metric, k = table.iloc[correct.argmax()]
    classifier = KNNClassifier(
        int(k), metric=metric, p=p, weights=weights, tie_break=tie_break, n_jobs=n_jobs
    )
    model = Pipeline([("prepare", Preparer(scale)), ("knn", classifier)])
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
