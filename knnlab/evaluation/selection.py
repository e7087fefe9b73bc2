"""Choosing a setting, and estimating how well the choice does on new rows."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from knnlab.evaluation.folds import Folds, Nesting, Seed, Sets, Split, Splitter, single_split
from knnlab.evaluation.grid import Grid, Outcome
from knnlab.evaluation.scores import Scores
from knnlab.evaluation.sweeps import predict_left_out
from knnlab.neighbors.frames import Rows, as_rows, check_rows, take, text_columns
from knnlab.neighbors.votes import class_weights
from knnlab.options import Protocol
from knnlab.system.arrays import Bools, Floats, Ints
from knnlab.system.errors import InputError
from knnlab.tables.newrows import NewRows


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

    @property
    def balanced(self) -> bool:
        """Whether the choice went by balanced accuracy, with votes corrected for class size."""
        return self.scoring == "balanced_accuracy"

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
        return -outcome["brier"].astype(float)
    return (outcome["y_pred"] == y_true).astype(float)


def _row_weights(grid: Grid, labels: Ints, counted: Bools) -> Floats:
    """Return each row's weight in a score over the `counted` rows, and 0 for the rest."""
    weights = np.zeros(len(labels))
    weights[counted] = class_weights(labels[counted]) if grid.balanced else 1
    return weights


def _first_best(scores: Floats) -> int:
    return int(np.argmax(scores >= scores.max() - 1e-9))


class HeldOut(NamedTuple):
    """How the settings did on the rows while those were held out."""

    y_pred: Ints  # the numbers of the predicted classes: a row for each setting
    scores: pd.DataFrame  # a row for each setting
    best: int  # the number of the best setting


def _score_settings(grid: Grid, outcomes: Iterable[tuple[Ints, Outcome]], labels: Ints) -> HeldOut:
    """Add up the outcomes for some parts of the rows, each given with the rows' positions."""
    n = len(labels)
    y_pred = np.empty((len(grid.settings()), n), np.min_scalar_type(labels.max()))
    recalls, merits = np.zeros((2, len(y_pred)))
    per_class = class_weights(labels) / len(np.unique(labels))
    weights = _row_weights(grid, labels, np.ones(n, bool))
    for test, outcome in outcomes:
        y_pred = y_pred.astype(np.result_type(y_pred, outcome["y_pred"]), copy=False)
        y_pred[:, test] = outcome["y_pred"]
        recalls += (outcome["y_pred"] == labels[test]) @ per_class[test]
        merits += _merit(grid, outcome, labels[test]) @ weights[test]
    correct = (y_pred == labels).sum(axis=1)
    scores = pd.DataFrame({"correct": correct, "total": n, "accuracy": correct / n})
    if grid.learned:
        scores["brier"] = -merits / weights.sum()
    if grid.balanced:
        scores["balanced_accuracy"] = recalls
    return HeldOut(y_pred, scores, _first_best(merits))


def cross_validate(grid: Grid, X: Rows, labels: Ints, folds: Folds) -> HeldOut:
    """Predict each fold by the others, with every setting."""
    outcomes: Iterable[tuple[Ints, Outcome]] = grid.predict(X, labels, folds)
    if len(folds) == len(labels):
        outcomes = [(np.arange(len(labels)), predict_left_out(grid, X, labels))]
    return _score_settings(grid, outcomes, labels)


class GridSearch:
    """The choice of a setting by cross-validation, or on validation rows.

    Each result is worked out when it is first asked for, as a user's own kNN may be slow.
    The classes are numbered in the order of `file_y`, so that new names for them change nothing.
    """

    def __init__(
        self,
        X: Rows,
        y: ArrayLike,
        protocol: Protocol,
        sets: Sets,
        seed: Seed,
        *,
        file_y: ArrayLike | None = None,
        validation: NewRows | None = None,
        test: NewRows | None = None,
        **options: Any,
    ) -> None:
        self.X, self.sets, self.validation, self.test = X, sets, validation, test
        self.rows, self.file_classes, self.labels = as_rows(X, y if file_y is None else file_y)
        first_rows = np.unique(self.labels, return_index=True)[1]
        self.classes: np.ndarray = (
            self.file_classes if file_y is None else np.asarray(y)[first_rows]
        )
        if len(self.classes) < 2:
            raise InputError("there is only one class, so there is nothing to classify")
        room = self.inner_room = len(self.labels)
        if validation is None:
            self.nesting = Nesting(self.labels, sets.numbers, protocol.cv, seed)
            self.inner_room = min(len(train) for train, _ in self.nesting.inner)
            room -= np.bincount(self.nesting.outer.fold).max()
        self.grid = grid = Grid.of(protocol, self.rows, len(self.classes), **options)
        ks = [k for k in grid.ks if k <= (room if protocol.ks else self.inner_room)]
        if not ks:
            raise InputError(f"k = {min(grid.ks)} is more than the {room} training rows of a split")
        if protocol.ks and (skipped := [k for k in grid.ks if k > room]):
            warnings.warn(
                f"k = {skipped} is skipped: a split has {room} training rows", stacklevel=3
            )
        grid.ks = ks

    def numbers_of(self, y: pd.Series) -> Ints:
        """Return some rows' class numbers. Classes that training lacks come after its own."""
        both = np.concatenate([self.classes.astype(object), y.to_numpy(object)])
        return pd.factorize(both)[0][len(self.classes) :]

    def followed_by(self, *others: NewRows) -> tuple[pd.DataFrame, Ints, Split]:
        """Return the training rows and then the others, their class numbers, and that split."""
        X = pd.concat([self.X, *(rows.data for rows in others)], ignore_index=True)
        categories = dict.fromkeys(X.columns[text_columns(self.X)], "category")
        y = pd.concat([rows.target for rows in others])
        positions, n_train = np.arange(len(X)), len(self.labels)
        split = positions[:n_train], positions[n_train:]
        return X.astype(categories), np.r_[self.labels, self.numbers_of(y)], split

    @cached_property
    def _outcome_outside(self) -> Outcome:
        """The outcome for the validation rows and then the test rows. One search serves both."""
        X, labels, split = self.followed_by(*filter(None, (self.validation, self.test)))
        ((_, outcome),) = self.grid.predict(check_rows(X), labels, [split])
        return outcome

    @cached_property
    def held_out(self) -> HeldOut:
        if self.validation is None:
            return cross_validate(self.grid, self.rows, self.labels, self.nesting.outer)
        rows = np.arange(len(self.validation.data))
        outcomes = [(rows, self._outcome_outside[:, rows])]
        found = _score_settings(self.grid, outcomes, self.numbers_of(self.validation.target))
        score = found.scores["balanced_accuracy" if self.grid.balanced else "accuracy"]
        return found._replace(best=_first_best(score.to_numpy()))

    @property
    def y_pred(self) -> Ints:
        """Each setting's class numbers for the test rows, or else for the rows that chose."""
        if self.test is None:
            return self.held_out.y_pred
        return self._outcome_outside["y_pred"][:, -len(self.test.data) :]

    @cached_property
    def best(self) -> int:
        """The number of the best setting."""
        return self.held_out.best if len(self.grid.settings()) > 1 else 0

    @cached_property
    def model(self) -> Pipeline:
        """The best setting, fitted on all rows."""
        return self.fitted(self.best)

    def fitted(self, number: int) -> Pipeline:
        """Return the setting of that number, fitted on all rows."""
        return self.grid.model(number).fit(self.X, self.classes[self.labels])

    def _choose_for_blocks(self) -> Ints:
        """Return the number of the setting that each block's rows are to be predicted by."""
        labels, nesting = self.labels, self.nesting
        # In an inner split that has fewer rows than k, all of them vote.
        grid = replace(self.grid, ks=[min(k, self.inner_room) for k in self.grid.ks])
        scores = np.zeros((nesting.blocks, len(grid.settings())))
        if scores.shape[1] > 1:
            outcomes = grid.predict(self.rows, labels, nesting.inner)
            for (test, outcome), (train, _) in zip(outcomes, nesting.inner, strict=True):
                merit = _merit(grid, outcome, labels[test])
                for block in np.setdiff1d(nesting.block, nesting.block[train]):  # not trained on
                    scores[block] += (
                        merit @ _row_weights(grid, labels, nesting.block != block)[test]
                    )
        return np.array([_first_best(row) for row in scores])

    def nested(self) -> Selection:
        """Return the best setting, with the nested estimate or its score on validation rows."""
        if rows := self.validation:
            groups = rows.group_numbers
            scores = Scores(rows.target, self.classes[self.held_out.y_pred[self.best]], groups)
            return self.selection(scores, [self.followed_by(rows)[2]], np.array([self.best]))
        folds = self.nesting.outer
        used = self._choose_for_blocks()[self.nesting.block]  # for each row
        y_pred = self.held_out.y_pred[used, np.arange(len(used))]
        truth = pd.Series(self.classes[self.labels])
        scores = Scores(truth, self.classes[y_pred], self.sets.numbers)
        return self.selection(scores, folds, used[np.unique(folds.fold, return_index=True)[1]])

    def selection(self, scores: Scores, splits: Sequence[Split], used: Ints) -> Selection:
        """Return the best setting, with the scores of some splits and the settings they used."""
        grid = self.grid
        models = {i: grid.model(i) for i in set(used)}
        return Selection(
            **grid.settings()[self.best]._asdict(),
            scoring="balanced_accuracy" if grid.balanced else "accuracy",
            accuracy=scores.accuracy,
            interval=scores.interval,
            balanced_accuracy=scores.balanced_accuracy,
            best_cell_accuracy=float(self.held_out.scores.accuracy.max()),
            copies=self.sets.copies,
            model=self.model,
            table=grid.table().join(self.held_out.scores),
            choices=grid.table().iloc[used].reset_index(drop=True),
            predictions=scores.predicted,
            hits=scores.hits,
            splits=splits,
            groups=np.asarray(scores.groups),
            fold_models=[models[i] for i in used],
            learned=grid.learned,
        )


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
    cv: Splitter | None = None,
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
    cv : int, "loo", float, splitter or list of (train, test), optional
        The outer folds, as for `sweep`. By default there are five stratified ones, or three or
        four if a class is that rare. With a share, or any other single split, the choice is made
        on the training rows, and the estimate and the predictions are those of the test rows.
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
    protocol = Protocol(ks, metrics, scales, reduce, weights, scoring, cv)
    options: dict[str, Any] = {"tie_break": tie_break, "p": p, "n_jobs": n_jobs}
    rows, classes, labels = as_rows(X, y)
    given = X if isinstance(X, pd.DataFrame) else rows
    sets = Sets.of(rows, labels, groups, copies)
    split = single_split(protocol.cv, labels, sets.numbers, random_state)
    if split is None:
        return GridSearch(given, y, protocol, sets, random_state, **options).nested()
    train, test = split
    y = classes[labels]
    inner = replace(protocol, cv=None)
    search = GridSearch(
        take(given, train), y[train], inner, sets.among(train), random_state, **options
    )
    scores = Scores(
        pd.Series(y[test]), search.model.predict(take(given, test)), sets.among(test).numbers
    )
    chosen = search.selection(scores, [split], np.array([search.best]))
    return replace(chosen, model=clone(search.model).fit(given, y))
