"""Choosing a setting, and estimating how well the choice does on new rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from knnlab.evaluation.folds import Seed, Split, group_numbers
from knnlab.evaluation.grid import Grid
from knnlab.evaluation.left_out import predict_left_out
from knnlab.evaluation.nesting import Nesting
from knnlab.evaluation.settings import Setting
from knnlab.evaluation.stats import interval
from knnlab.evaluation.voting import Outcome
from knnlab.neighbors.frames import Rows, as_rows
from knnlab.neighbors.votes import class_weights
from knnlab.options import Protocol
from knnlab.system.arrays import Bools, Floats, Ints
from knnlab.system.errors import InputError
from knnlab.tables.copies import find_copies, join_groups


@dataclass(frozen=True)
class Selection:
    """The chosen setting, its fitted model, and the nested estimate of its accuracy."""

    k: int
    metric: str
    scale: str
    reduce: str
    weights: str
    scoring: str
    accuracy: float  # nested: no row had a say in the choice that it was tested on
    interval: tuple[float, float]  # 95%
    balanced_accuracy: float  # nested too: the mean of the classes' recalls
    best_cell_accuracy: float  # the table's maximum, which flatters
    copies: int  # rows kept in one fold with the row that they copy
    model: Pipeline = field(repr=False)  # fitted on all rows
    table: pd.DataFrame = field(repr=False)  # a row for each setting
    choices: pd.DataFrame = field(repr=False)  # the setting that each outer fold used
    predictions: np.ndarray = field(repr=False)  # each row's, while it was held out
    hits: Bools = field(repr=False)  # whether that prediction was right
    splits: Sequence[Split] = field(repr=False)  # the outer (train, test) rows
    groups: Ints = field(repr=False)  # the sets of rows that were held out together
    fold_models: list[Pipeline] = field(repr=False)  # unfitted: what predicted each outer fold
    learned: bool = False  # whether the distance was learned, as no setting was named
    grid: Grid | None = field(default=None, repr=False)  # the settings of `table`

    @property
    def balanced(self) -> bool:
        """Whether the choice went by balanced accuracy, with votes corrected for class size."""
        return self.scoring == "balanced_accuracy"

    def refitted_folds(
        self, X: pd.DataFrame, y: pd.Series, rows: Ints
    ) -> Iterator[tuple[Pipeline, Ints, Ints]]:
        """Yield each model that predicted any of `rows`, its training rows, and those rows."""
        is_wanted = np.isin(np.arange(len(y)), rows)
        for model, (train, test) in zip(self.fold_models, self.splits, strict=True):
            if len(held_out := test[is_wanted[test]]):
                yield clone(model).fit(X.iloc[train], y.iloc[train]), train, held_out

    def summary(self) -> pd.DataFrame:
        """Return the choice and the estimates as one row."""
        names = ("scale", "metric", "k", "reduce", "weights", "best_cell_accuracy", "accuracy")
        row = {name: getattr(self, name) for name in names}
        return pd.DataFrame([row | {"low": self.interval[0], "high": self.interval[1]}])


def _merit(grid: Grid, outcome: Outcome, y_true: Ints) -> Floats:
    """Return how well each setting did on each row.

    Among many settings the Brier score, which also sees how close a vote was, picks more
    steadily than a count of hits.
    """
    if grid.learned:
        return -outcome.brier.astype(float)
    return (outcome.y_pred == y_true).astype(float)


def _row_weights(grid: Grid, labels: Ints, counted: Bools) -> Floats:
    """Return each row's weight in a score over the `counted` rows, and 0 for the rest."""
    weights = np.zeros(len(labels))
    weights[counted] = class_weights(labels[counted]) if grid.balanced else 1
    return weights


def _first_best(scores: Floats) -> int:
    return int(np.argmax(scores >= scores.max() - 1e-9))


def _choose_for_blocks(grid: Grid, rows: Rows, labels: Ints, nesting: Nesting) -> Ints:
    """Return the number of the setting that each block's rows are to be predicted by."""
    scores = np.zeros((nesting.blocks, len(grid.settings())))
    inner = list(nesting.inner()) if scores.shape[1] > 1 else []
    outcomes = grid.predict(rows, labels, [split for split, _ in inner])
    for outcome, ((_, test), informed) in zip(outcomes, inner, strict=True):
        merit = _merit(grid, outcome, labels[test])
        for block in informed:
            scores[block] += merit @ _row_weights(grid, labels, nesting.block != block)[test]
    return np.array([_first_best(row) for row in scores])


def _outer(
    grid: Grid, rows: Rows, labels: Ints, nesting: Nesting
) -> Iterator[tuple[Ints, Outcome]]:
    if len(nesting.outer) == len(labels):
        yield np.arange(len(labels)), predict_left_out(grid, rows, labels)
        return
    outcomes = grid.predict(rows, labels, nesting.outer)
    for outcome, (_, test) in zip(outcomes, nesting.outer, strict=True):
        yield test, outcome


def _within_reach(grid: Grid, nesting: Nesting) -> Grid:
    """Drop each k that is beyond the training rows of some split."""
    room = len(nesting.fold) - np.bincount(nesting.fold).max()
    if len(grid.settings()) > 1:
        room = min(len(train) for (train, _), _ in nesting.inner())
    if min(grid.ks) > room:
        raise InputError(f"k = {min(grid.ks)} is more than the {room} training rows of a fold")
    return replace(grid, ks=[k for k in grid.ks if k <= room])


def select(
    X: ArrayLike,
    y: ArrayLike,
    ks: Iterable[int] | None = None,
    metrics: Iterable[str] | None = None,
    scales: Iterable[str] | None = None,
    random_state: Seed = 0,
    *,
    reduce: Iterable[str] | None = None,
    groups: ArrayLike | None = None,
    copies: bool = True,
    scoring: str = "accuracy",
    cv: int | str | None = None,
    weights: Iterable[str] | None = None,
    tie_break: str = "nearest",
    p: float = 2,
    n_jobs: int | None = None,
) -> Selection:
    """Choose the best setting, and estimate its accuracy by nested cross-validation.

    Each fold is predicted by the setting that cross-validation on the other folds alone prefers.
    Of equally good settings the first wins.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix of shape (n, d)
        The features. Values may be missing, and a DataFrame may have columns of categories.
    y : array-like of shape (n,)
        The classes.
    ks, metrics, scales, reduce, weights : lists, optional
        What to try, as for `Protocol`. With none of them, the distance is learned too. With any,
        just the named values are tried, with the classic choices for the rest.
    random_state : int, RandomState or None, default=0
        For assigning the rows to folds.
    groups : array-like of shape (n,), optional
        Rows with the same value share a fold.
    copies : bool, default=True
        Whether to look for copies of rows, which then share a fold too.
    scoring : {"accuracy", "balanced_accuracy"}, default="accuracy"
        What to choose by.
    cv : int or "loo", optional
        The outer folds. By default there are five stratified ones, or three or four if a class is
        that rare.
    tie_break : {"nearest", "lowest"}, default="nearest"
        As for `KNNClassifier`.
    p : float, default=2
        The power of the metric "minkowski".
    n_jobs : int, optional
        The number of threads. None means every core.

    Returns
    -------
    Selection
        `model` is the best setting, fitted on all rows. `accuracy` and `interval` are the nested
        estimate, and `table` has every setting's score.

    Examples
    --------
    >>> X, y = np.r_[0:10, 90:100][:, None], np.repeat(["low", "high"], 10)
    >>> found = select(X, y)
    >>> found.accuracy, found.model.predict([[3.0]]).tolist()
    (1.0, ['low'])
    """
    protocol = Protocol(ks, metrics, scales, reduce, weights, scoring)
    rows, classes, labels = as_rows(X, y)
    n = len(labels)
    if len(classes) < 2:
        raise InputError("there is only one class, so there is nothing to classify")
    grid = Grid.of(protocol, rows, len(classes), tie_break=tie_break, p=p, n_jobs=n_jobs)

    source = find_copies(rows, labels) if copies else np.arange(n)
    together = join_groups(source, group_numbers(groups, n))
    nesting = Nesting(labels, together, cv, random_state)
    grid = _within_reach(grid, nesting)
    settings: list[Setting] = grid.settings()
    used = _choose_for_blocks(grid, rows, labels, nesting)[nesting.block]  # for each row

    y_pred = np.empty(n, np.intp)
    correct, recalls, merits = np.zeros((3, len(settings)))
    per_class, counted = (
        class_weights(labels) / len(classes),
        _row_weights(grid, labels, labels >= 0),
    )
    for test, outcome in _outer(grid, rows, labels, nesting):
        y_pred[test] = outcome.y_pred[used[test], np.arange(len(test))]
        right = outcome.y_pred == labels[test]
        correct += right.sum(axis=1)
        recalls += right @ per_class[test]
        merits += _merit(grid, outcome, labels[test]) @ counted[test]

    table = grid.table().assign(correct=correct.astype(int), total=n, accuracy=correct / n)
    if grid.learned:
        table["brier"] = -merits / counted.sum()
    best, hits = settings[_first_best(merits)], y_pred == labels
    of_fold = used[np.unique(nesting.fold, return_index=True)[1]]
    models = {i: grid.model(settings[i]) for i in set(of_fold)}
    return Selection(
        **best._asdict(),
        scoring=protocol.scoring or "accuracy",
        accuracy=float(hits.mean()),
        interval=interval(hits, together),
        balanced_accuracy=float(np.average(hits, weights=per_class)),
        best_cell_accuracy=float(correct.max() / n),
        copies=int((source != np.arange(n)).sum()),
        model=grid.model(best).fit(X if isinstance(X, pd.DataFrame) else rows, classes[labels]),
        table=table.assign(balanced_accuracy=recalls) if grid.balanced else table,
        choices=grid.table().iloc[of_fold].reset_index(drop=True),
        predictions=classes[y_pred],
        hits=hits,
        splits=nesting.outer,
        groups=together,
        fold_models=[models[i] for i in of_fold],
        learned=grid.learned,
        grid=grid,
    )
