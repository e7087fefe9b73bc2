"""The settings to try, and their predictions. One search serves every k and every vote."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from knn_core import KNNClassifier, blocks, neighbor_weights, to_dense, without_self
from knn_fast.sparse_search import search_rows
from knn_fast.threads import map_on_threads, one_blas_thread
from knnlab.checking.definition import Case, Definition
from knnlab.evaluation.folds import Split
from knnlab.evaluation.own import OwnClassifier, OwnVotes, Question
from knnlab.neighbors.frames import Rows, take, text_columns
from knnlab.neighbors.preparer import Preparer, encoded_width, is_ready, stays_sparse
from knnlab.neighbors.reducers import PROJECTIONS, reducer, split_reduce
from knnlab.neighbors.votes import VOTES, BalancedKNNClassifier, class_weights
from knnlab.options import TIE_BREAK, Protocol
from knnlab.system.arrays import Floats, Ints, Matrix
from knnlab.system.errors import InputError
from knnlab.system.timing import progress_bar

# A row for each setting, and a column for each test row. Its field "y_pred" has the class number.
# If the distance is learned, its field "brier" has the squared error of the vote's shares.
Outcome: TypeAlias = np.ndarray


def _count(labels: Ints, weights: Floats, tie_break: str) -> tuple[Ints, Floats]:
    """Return the winner after each neighbour, and the votes of that neighbour's class by then.

    Each array has a row for each neighbour, and a column for each query.
    """
    (k, m), n_classes = labels.shape, int(labels.max()) + 1
    starts = n_classes * np.arange(m)
    slots = labels + starts  # one for each query and class
    ranks = np.arange(m * n_classes)  # of each slot; the lower wins a tie
    if tie_break == "nearest":
        for j in reversed(range(k)):
            ranks[slots[j]] = j

    votes, leader = np.zeros(m * n_classes), slots[0]
    winners, reached = np.empty_like(labels), np.empty_like(weights)
    for j, slot in enumerate(slots):
        votes[slot] = reached[j] = votes[slot] + weights[j]
        most = votes[leader]
        leads = (reached[j] > most) | ((reached[j] == most) & (ranks[slot] < ranks[leader]))
        leader = np.where(leads, slot, leader)
        winners[j] = leader - starts
    return winners, reached


KS = range(1, 50, 2)
CLASSIC_METRICS = ("euclidean", "manhattan", "chebyshev")
CLASSIC_SCALES = ("none", "z-score", "min-max")
DIMENSIONS = (1, 2, 3, 5, 10, 20, 40, 80)  # tried where a projection's are not given
PCA_DIMENSIONS = (5, 20)  # tried by default
MOST_PROJECTED = 1500  # features, or rows if those are fewer; a projection costs their cube


class Distance(NamedTuple):
    """How rows are scaled, projected and measured."""

    scale: str
    reduce: str  # "none", "weighted", "blend", or a name and the dimensions kept, such as "pca:10"
    metric: str


class Setting(NamedTuple):
    """A distance, and a vote among the k nearest by it."""

    scale: str
    reduce: str
    metric: str
    weights: str
    k: int


def _with_dimensions(reduce: str, X: Rows, classes: int) -> list[str]:
    name, dimensions = split_reduce(reduce)
    if name not in PROJECTIONS:
        if dimensions:
            raise InputError(f"{name} keeps all the features, so it takes no number")
        return [name]
    most = min(encoded_width(X), classes - 1 if name == "lda" else X.shape[0])
    if dimensions is None:
        sizes = {*(size for size in DIMENSIONS if size < most), min(most, DIMENSIONS[-1])}
        return [f"{name}:{size}" for size in sorted(sizes)]
    if dimensions > most:
        raise InputError(f"{reduce} asks for more than the {most} dimensions that {name} has here")
    return [reduce]


def named_distances(protocol: Protocol, X: Rows, classes: int) -> list[Distance]:
    """Return every named scale with every projection and metric. Those not named are classic."""
    scales, metrics = list(protocol.scales or CLASSIC_SCALES), protocol.metrics or CLASSIC_METRICS
    sized = [
        one for name in protocol.reduce or ["none"] for one in _with_dimensions(name, X, classes)
    ]
    if len(text_columns(X)) == X.shape[1]:
        scales = scales[:1]  # indicators are not scaled
    return list(dict.fromkeys(map(Distance._make, itertools.product(scales, sized, metrics))))


def learned_distances(X: Rows, classes: int) -> list[Distance]:
    """Return what `select` tries unless it is told: plain distances first, then learned ones."""
    width, has_numbers = encoded_width(X), len(text_columns(X)) < X.shape[1]
    can_project = not stays_sparse(X) and min(width, X.shape[0]) <= MOST_PROJECTED
    found = []
    if has_numbers:  # between indicators alone, all Lp distances give one order
        found += [Distance(scale, "none", "euclidean") for scale in ("none", "z-score")]
    found += [Distance("z-score", reduce, "manhattan") for reduce in ("none", "weighted")]
    if can_project:
        sizes = [size for size in PCA_DIMENSIONS if 2 * size <= min(width, X.shape[0] / 2)]
        found += [Distance("z-score", f"pca:{size}", "euclidean") for size in sizes]
        found.append(Distance("z-score", f"lda:{min(classes - 1, width)}", "euclidean"))
    if has_numbers and not sparse.issparse(X):
        found += [Distance("rank", reduce, "manhattan") for reduce in ("none", "weighted")]
    if can_project:
        found.append(Distance(found[-1].scale, "blend", "manhattan"))
    return found


LEARNED_VOTES: tuple[str, ...] = ("uniform", "inverse-square")
NEIGHBOURS = 2**20  # held at a time
WORK = 2**35  # subtractions between two steps of the progress bar
# Splits run on threads between these sizes of a table. Below them Python's own lock is the limit.
FEW_ROWS, FEW_VALUES = 400, 100_000
MANY_ROWS, MANY_VALUES = 10_000, 2**21


def _fit_and_apply(
    step: TransformerMixin, X_train: Rows, X_test: Rows, y_train: Ints
) -> tuple[Matrix, Matrix]:
    step.fit(X_train, y_train)
    return step.transform(X_train), step.transform(X_test)


@dataclass
class Grid:
    """Every distance with every vote and every k."""

    distances: Sequence[Distance]
    votes: Sequence[str]
    ks: Sequence[int]
    tie_break: str = "nearest"
    p: float = 2
    balanced: bool = False  # whether votes are corrected for the sizes of the classes
    n_jobs: int | None = None
    learned: bool = False  # whether missing values are marked, and the Brier score is worked out
    own: OwnVotes | None = None  # in place of our search and vote

    def __post_init__(self) -> None:
        TIE_BREAK.checked("tie_break", self.tie_break)

    @classmethod
    def of(cls, protocol: Protocol, X: Rows, n_classes: int, **others: Any) -> Self:
        """Return the settings that a protocol names or, if it names none, the learned ones."""
        learned = not protocol.names_settings
        if learned:
            distances, votes = learned_distances(X, n_classes), LEARNED_VOTES
        else:
            distances = named_distances(protocol, X, n_classes)
            votes = tuple(protocol.weights or ["uniform"])
        balanced = protocol.scoring == "balanced_accuracy"
        if protocol.p is not None:
            others["p"] = protocol.p
        return cls(
            distances, votes, list(protocol.ks or KS), balanced=balanced, learned=learned, **others
        )

    def by_scale(self) -> list[list[Distance]]:
        return [list(some) for _, some in itertools.groupby(self.distances, lambda d: d.scale)]

    def definitions(self, spelling: Callable[[str], str] = str) -> list[Definition]:
        """Return each metric, with its `spelling`, under each vote."""
        metrics = dict.fromkeys(distance.metric for distance in self.distances)
        return [
            Definition(name, self.p, vote, spelling(name))
            for name in metrics
            for vote in self.votes
        ]

    def settings(self) -> list[Setting]:
        """Return the settings, in the order of an outcome's rows.

        A user's kNN bears a metric's name only if its answers are those.
        """
        names = self.own.names() if self.own else {}
        each = itertools.product(self.distances, self.votes, self.ks)
        return [
            Setting(scale, reduce, names.get(metric, metric), vote, k)
            for (scale, reduce, metric), vote, k in each
        ]

    def table(self) -> pd.DataFrame:
        """Return the settings' scale, metric and k, and the rest where it is not the usual."""
        table = pd.DataFrame(self.settings())
        names = ["scale", "metric", "k"]
        if (table.reduce != "none").any():
            names.append("reduce")
        if len(self.votes) > 1:
            names.append("weights")
        return table[names]

    def model(self, number: int) -> Pipeline:
        """Return the setting of that number as an unfitted pipeline."""
        each = list(itertools.product(self.distances, self.votes, self.ks))
        (scale, reduce, metric), vote, k = each[number]
        steps = [("prepare", Preparer(scale, mark_gaps=self.learned))]
        if reduce != "none":
            steps.append(("reduce", reducer(reduce, self.balanced)))
        if self.own:
            classifier = OwnClassifier(self.own, Definition(metric, self.p, vote), k)
        else:
            kind = BalancedKNNClassifier if self.balanced else KNNClassifier
            classifier = kind(
                k,
                metric=metric,
                p=self.p,
                weights=VOTES[vote],
                tie_break=self.tie_break,
                n_jobs=self.n_jobs,
            )
        return Pipeline([*steps, ("knn", classifier)])

    def predict(self, X: Rows, y: Ints, splits: Sequence[Split]) -> Iterator[tuple[Ints, Outcome]]:
        """Yield each split's test rows and their outcome. A job is one scaling of one split."""
        if self.own:
            yield from zip(
                (test for _, test in splits), self.predict_own(X, y, splits), strict=True
            )
            return
        by_scale = self.by_scale()
        jobs = list(itertools.product(range(len(splits)), by_scale))
        total = sum(len(test) for _, test in splits) * len(self.distances)
        with progress_bar(total, "searching") as bar:

            def run(job: tuple[int, list[Distance]]) -> Outcome:
                i, distances = job
                return self.predict_split(X, y, splits[i], distances, bar)

            parts: Iterator[Outcome] = map(run, jobs)
            if self._threads_pay(X):
                with one_blas_thread():
                    parts = iter(map_on_threads(run, jobs, self.n_jobs))
            for _, test in splits:
                yield test, np.vstack([next(parts) for _ in by_scale])

    def predict_own(
        self, X: Rows, y: Ints, splits: Sequence[Split], ours: Ints | None = None
    ) -> list[Outcome]:
        """Return each split's outcome by the user's kNN.

        Our answers serve only to check it. `ours` may have them already, for each setting and row.
        """
        settings, silent = len(self.settings()), tqdm(disable=True)

        def questions() -> Iterator[Question]:
            for train, test in splits:
                known = iter([] if ours is None else ours[:, test])
                for metric, Z_train, Z_test in self._as_measured(
                    X, y, (train, test), self.distances
                ):
                    if ours is None:
                        outcome = self.search_and_vote(
                            Z_train, Z_test, y[train], y[test], metric, silent
                        )
                        known = iter(outcome["y_pred"])
                    rows = to_dense(Z_train), y[train], to_dense(Z_test)
                    for vote, k in itertools.product(self.votes, self.ks):
                        yield Question(
                            Definition(metric, self.p, vote), Case(*rows, k), next(known)
                        )

        assert self.own
        outcomes, count = [], settings * len(splits)
        with (
            progress_bar(count, "your kNN") as bar,
            closing(self.own.answers(questions(), count, self.n_jobs)) as answers,
        ):
            for _, test in splits:
                outcomes.append(np.empty((settings, len(test)), [("y_pred", np.intp)]))
                for y_pred in outcomes[-1]["y_pred"]:
                    y_pred[:] = next(answers)
                    bar.update()
        return outcomes

    def _threads_pay(self, X: Rows) -> bool:
        """Weights are fitted on one core. Large splits keep all cores busy with their searches."""
        fits_weights = any(distance.reduce in ("weighted", "blend") for distance in self.distances)
        is_small = X.shape[0] < FEW_ROWS and X.size < FEW_VALUES
        is_large = X.shape[0] > MANY_ROWS or X.size > MANY_VALUES
        return fits_weights and not (is_small or is_large)

    def _as_measured(
        self, X: Rows, y: Ints, split: Split, distances: Sequence[Distance]
    ) -> Iterator[tuple[str, Matrix, Matrix]]:
        """Yield each distance's metric, with the training and the test rows as it takes them.

        Each scaling and each projection is fitted once.
        """
        y_train = y[split[0]]
        for scale, of_scale in itertools.groupby(distances, lambda d: d.scale):
            prepared = take(X, split[0]), take(X, split[1])
            if not is_ready(X, scale):
                preparer = Preparer(scale, mark_gaps=self.learned)
                prepared = _fit_and_apply(preparer, *prepared, y_train)
            steps = {}
            for name, some in itertools.groupby(of_scale, lambda d: split_reduce(d.reduce)[0]):
                projected = prepared
                if name != "none":
                    if name != "weighted" and sparse.issparse(prepared[0]):
                        raise InputError(f"{name} cannot be used on sparse or very wide tables")
                    steps[name] = reducer(name, self.balanced)
                    if name == "blend" and "weighted" in steps:
                        steps[name].set_params(weighted=FrozenEstimator(steps["weighted"]))
                    projected = _fit_and_apply(steps[name], *prepared, y_train)
                for _, reduce, metric in some:
                    kept = split_reduce(reduce)[1]  # the best directions come first
                    Z_train, Z_test = (Z if kept is None else Z[:, :kept] for Z in projected)
                    yield metric, Z_train, Z_test

    def predict_split(
        self, X: Rows, y: Ints, split: Split, distances: Sequence[Distance], bar: tqdm
    ) -> Outcome:
        """Return the outcome of some distances on one split."""
        train, test = split
        outcomes = [
            self.search_and_vote(Z_train, Z_test, y[train], y[test], metric, bar)
            for metric, Z_train, Z_test in self._as_measured(X, y, split, distances)
        ]
        return np.vstack(outcomes)

    def search_and_vote(
        self,
        X_train: Matrix,
        X_test: Matrix | None,
        y_train: Ints,
        y_test: Ints,
        metric: str,
        bar: tqdm,
    ) -> Outcome:
        """Search once, and vote in every way. X_test=None leaves each training row out."""
        k, room = max(self.ks), len(y_train) - 1 if X_test is None else len(y_train)
        if k > room:
            raise InputError(f"k = {k} is more than the {room} training rows")
        search = search_rows(X_train, metric, self.p)
        step, parts = min(NEIGHBOURS // k, max(256, WORK // max(1, X_train.size))), []
        for block in blocks(len(y_test), 1, step):
            if X_test is None:
                with_self = search.kneighbors(X_train[block], k + 1, self.n_jobs)
                distances, indices = without_self(*with_self, np.arange(len(y_test))[block])
            else:
                distances, indices = search.kneighbors(X_test[block], k, self.n_jobs)
            parts.append(self.vote(distances, indices, y_train, y_test[block]))
            bar.update(len(indices))
        return np.hstack(parts)

    def empty_outcome(self, n_rows: int, y: Ints) -> Outcome:
        """Return room for the outcome of one distance."""
        fields: list = [("y_pred", np.min_scalar_type(y.max()))]
        if self.learned:
            fields.append(("brier", np.float32))
        return np.empty((len(self.votes) * len(self.ks), n_rows), fields)

    def vote(self, distances: Floats, indices: Ints, y_train: Ints, y_test: Ints) -> Outcome:
        """Let the first k of each query's (m, max(ks)) neighbours vote, for each vote and k."""
        outcome, wanted = self.empty_outcome(len(y_test), y_train), np.subtract(self.ks, 1)
        width = max(y_train.max(), 16 * max(self.ks))  # small blocks stay in the cache
        for vote, part in zip(self.votes, np.split(outcome, len(self.votes)), strict=True):
            weights = neighbor_weights(distances, VOTES[vote])
            if self.balanced and not self.own:  # a user's kNN votes as it does
                weights = weights * class_weights(y_train)[indices]
            for block in blocks(len(y_test), width):
                label, weight = y_train[indices[block]].T.copy(), weights[block].T.copy()
                winners, reached = _count(label, weight, self.tie_break)
                part["y_pred"][:, block] = winners[wanted]
                if self.learned:
                    total = weight.cumsum(axis=0)[wanted]
                    for_truth = (weight * (label == y_test[block])).cumsum(axis=0)[wanted]
                    squares = (weight * (2 * reached - weight)).cumsum(axis=0)[wanted]  # Σ votes²
                    part["brier"][:, block] = 1 - 2 * for_truth / total + squares / total**2
        return outcome
