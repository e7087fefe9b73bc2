"""The settings to try, and their predictions. One search serves every k and every vote."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from knn_core import (
    LP_NAMES,
    KNNClassifier,
    blocks,
    neighbor_weights,
    to_dense,
    without_self,
)
from knn_fast.sparse_search import search_rows
from knn_fast.threads import map_on_threads, one_blas_thread
from knnlab.checking.definition import Case, Definition
from knnlab.evaluation.folds import Split
from knnlab.evaluation.own import OnFault, OwnClassifier, OwnVotes
from knnlab.neighbors.frames import Rows, take, text_columns
from knnlab.neighbors.preparer import Preparer, encoded_width, is_ready, stays_sparse
from knnlab.neighbors.reducers import PROJECTIONS, reducer, split_reduce
from knnlab.neighbors.votes import VOTES, BalancedKNNClassifier, class_weights
from knnlab.options import TIE_BREAK, Protocol
from knnlab.system.arrays import Floats, Ints, Matrix
from knnlab.system.errors import InputError
from knnlab.system.timing import progress_bar


class Outcome(NamedTuple):
    """A row for each setting, and a column for each test row."""

    y_pred: Ints
    brier: Floats  # the squared error of the vote's shares; it has no rows unless asked for


def join_outcomes(parts: Sequence[Outcome], axis: int) -> Outcome:
    """Join the outcomes of several settings (axis 0), or of several test rows (axis 1)."""
    return Outcome(*(np.concatenate(some, axis) for some in zip(*parts, strict=True)))


def _count(labels: Ints, weights: Floats, tie_break: str) -> tuple[Ints, Floats]:
    """Return the winner after each neighbour, and the votes of that neighbour's class by then.

    Each array has a row for each neighbour, and a column for each query.
    """
    (k, m), n_classes = labels.shape, int(labels.max()) + 1
    slots = labels + n_classes * np.arange(m)  # one for each query and class
    first_place = np.empty(m * n_classes, np.int32)
    for j in reversed(range(k)):
        first_place[slots[j]] = j
    ranks = first_place[slots] if tie_break == "nearest" else labels  # the lower wins a tie

    votes, most = np.zeros(m * n_classes), np.zeros(m)
    winner, winner_rank = labels[0].copy(), ranks[0].copy()
    winners, reached = np.empty_like(labels), np.empty_like(weights)
    for j in range(k):
        votes[slots[j]] = reached[j] = votes[slots[j]] + weights[j]
        leads = (reached[j] > most) | ((reached[j] == most) & (ranks[j] < winner_rank))
        np.putmask(winner, leads, labels[j])
        np.putmask(winner_rank, leads, ranks[j])
        np.maximum(most, reached[j], out=most)
        winners[j] = winner
    return winners, reached


def vote_for_each_k(
    labels: Ints, weights: Floats, y_true: Ints, ks: Sequence[int], tie_break: str, with_brier: bool
) -> Outcome:
    """Let the first k of each query's (m, max(ks)) neighbours vote, for each k."""
    n_classes, wanted = int(labels.max()) + 1, np.subtract(ks, 1)
    y_pred = np.empty((len(ks), len(labels)), np.min_scalar_type(n_classes))
    brier = np.empty((len(ks) if with_brier else 0, len(labels)), np.float32)
    for block in blocks(len(labels), max(n_classes, 16 * max(ks))):  # small ones stay in the cache
        label, weight = labels[block].T.astype(y_pred.dtype, "C"), weights[block].T.copy()
        winners, reached = _count(label, weight, tie_break)
        y_pred[:, block] = winners[wanted]
        if with_brier:
            total = weight.cumsum(axis=0)[wanted]
            for_truth = (weight * (label == y_true[block])).cumsum(axis=0)[wanted]
            squares = (weight * (2 * reached - weight)).cumsum(axis=0)[wanted]  # Σ votes²
            brier[:, block] = 1 - 2 * for_truth / total + squares / total**2
    return Outcome(y_pred, brier)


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
    width = encoded_width(X)
    has_numbers, is_dense = len(text_columns(X)) < X.shape[1], not stays_sparse(X)
    found = [Distance("z-score", "none", "manhattan"), Distance("z-score", "weighted", "manhattan")]
    if has_numbers:  # between indicators alone, all Lp distances give one order
        found.insert(0, Distance("z-score", "none", "euclidean"))
        found.insert(0, Distance("none", "none", "euclidean"))
    can_project = is_dense and min(width, X.shape[0]) <= MOST_PROJECTED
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
    step: TransformerMixin | None, X_train: Rows, y_train: Ints, X_test: Rows
) -> tuple[Matrix, Matrix]:
    if step is None:
        return X_train, X_test
    step.fit(X_train, y_train)
    return step.transform(X_train), step.transform(X_test)


@dataclass(frozen=True)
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
        return cls(
            distances, votes, list(protocol.ks or KS), balanced=balanced, learned=learned, **others
        )

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(distance.metric for distance in self.distances))

    def with_classifier(
        self, knn: Callable[..., Any], classes: np.ndarray, on_fault: OnFault
    ) -> Self:
        """Return the same settings for a user's kNN. It must take whatever is to be varied."""
        first = Definition(self.metrics[0], self.p, self.votes[0])
        own = OwnVotes(knn, classes, first, on_fault, self.tie_break)
        is_lp = set(self.metrics) <= set(LP_NAMES.values())
        if len(self.metrics) > 1 and not (is_lp and own.shaped.takes("p")):
            own.require("metric")
        if len(self.votes) > 1:
            own.require("weights")
        if self.tie_break != "nearest":
            own.require("tie_break")
        return replace(self, own=own)

    def settings(self) -> list[Setting]:
        """Return the settings, in the order of an outcome's rows."""
        each = itertools.product(self.distances, self.votes, self.ks)
        return [Setting(*distance, vote, int(k)) for distance, vote, k in each]

    def labelled_settings(self) -> list[Setting]:
        """As `settings`, but a user's kNN bears a metric's name only if its answers are those."""
        names = self.own.names(self.metrics) if self.own else {}
        return [one._replace(metric=names.get(one.metric, one.metric)) for one in self.settings()]

    def table(self) -> pd.DataFrame:
        """Return the settings' scale, metric and k, and the rest where it is not the usual."""
        table = pd.DataFrame(self.labelled_settings())
        names = ["scale", "metric", "k"]
        if (table.reduce != "none").any():
            names.append("reduce")
        if len(self.votes) > 1:
            names.append("weights")
        return table[names]

    def transformers(self, scale: str, reduce: str) -> dict[str, TransformerMixin]:
        """Return the unfitted steps that come before the search, in a model and in a split."""
        steps = {"prepare": Preparer(scale, mark_gaps=self.learned)}
        if reduce != "none":
            steps["reduce"] = reducer(reduce, self.balanced)
        return steps

    def model(self, setting: Setting) -> Pipeline:
        """Return a setting as an unfitted pipeline."""
        if self.own:
            right = Definition(setting.metric, self.p, setting.weights)
            classifier = OwnClassifier(self.own, right, setting.k)
        else:
            kind = BalancedKNNClassifier if self.balanced else KNNClassifier
            classifier = kind(setting.k, metric=setting.metric, weights=VOTES[setting.weights])
            classifier.set_params(p=self.p, tie_break=self.tie_break, n_jobs=self.n_jobs)
        steps = self.transformers(setting.scale, setting.reduce)
        return Pipeline([*steps.items(), ("knn", classifier)])

    def predict(self, X: Rows, y: Ints, splits: Sequence[Split]) -> Iterator[Outcome]:
        """Yield each split's outcome."""
        total = sum(len(test) for _, test in splits) * len(self.distances)
        with progress_bar(total, "searching") as bar:
            if self._threads_pay(X):
                yield from self._predict_on_threads(X, y, splits, bar)
                return
            for split in splits:
                yield join_outcomes(self.predict_split(X, y, split, self.distances, bar), axis=0)

    def _predict_on_threads(
        self, X: Rows, y: Ints, splits: Sequence[Split], bar: tqdm
    ) -> list[Outcome]:
        """A thread takes one scaling of one split at a time."""
        by_scale = [list(some) for _, some in itertools.groupby(self.distances, lambda d: d.scale)]

        def predict_part(job: tuple[int, list[Distance]]) -> Outcome:
            i, distances = job
            return join_outcomes(self.predict_split(X, y, splits[i], distances, bar), axis=0)

        jobs, step = list(itertools.product(range(len(splits)), by_scale)), len(by_scale)
        with one_blas_thread():
            parts = map_on_threads(predict_part, jobs, self.n_jobs)
        return [join_outcomes(parts[i : i + step], axis=0) for i in range(0, len(parts), step)]

    def _threads_pay(self, X: Rows) -> bool:
        """Weights are fitted on one core. Large splits keep all cores busy with their searches."""
        fits_weights = any(distance.reduce in ("weighted", "blend") for distance in self.distances)
        is_small = X.shape[0] < FEW_ROWS and X.size < FEW_VALUES
        is_large = X.shape[0] > MANY_ROWS or X.size > MANY_VALUES
        return fits_weights and not (is_small or is_large or self.own)

    def predict_split(
        self, X: Rows, y: Ints, split: Split, distances: Sequence[Distance], bar: tqdm
    ) -> list[Outcome]:
        """Each scaling and each projection is fitted once, and serves all that share it."""
        (train, test), outcomes = split, []
        X_train, X_test, y_train, y_test = take(X, train), take(X, test), y[train], y[test]
        for scale, same_scale in itertools.groupby(distances, lambda distance: distance.scale):
            needs_preparing = not (is_ready(X_train, scale) and is_ready(X_test, scale))
            preparer = self.transformers(scale, "none")["prepare"] if needs_preparing else None
            prepared = _fit_and_apply(preparer, X_train, y_train, X_test)
            fitted: dict[str, TransformerMixin | None] = {}
            for name, some in itertools.groupby(same_scale, lambda d: split_reduce(d.reduce)[0]):
                if name not in ("none", "weighted") and not isinstance(prepared[0], np.ndarray):
                    raise InputError(f"{name} cannot be used on sparse or very wide tables")
                step = fitted[name] = self.transformers(scale, name).get("reduce")
                if step and name == "blend" and "weighted" in fitted:
                    step.set_params(weighted=FrozenEstimator(fitted["weighted"]))
                projected = _fit_and_apply(step, prepared[0], y_train, prepared[1])
                for distance in some:
                    kept = split_reduce(distance.reduce)[1]  # the best directions come first
                    Z_train, Z_test = (Z if kept is None else Z[:, :kept] for Z in projected)
                    outcomes.append(
                        self.search_and_vote(Z_train, Z_test, y_train, y_test, distance.metric, bar)
                    )
        return outcomes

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
        step, parts = max(1, min(NEIGHBOURS // k, max(256, WORK // max(1, X_train.size)))), []
        for start in range(0, len(y_test), step):
            block = slice(start, start + step)
            if X_test is None:
                with_self = search.kneighbors(X_train[block], k + 1, self.n_jobs)
                distances, indices = without_self(*with_self, np.arange(len(y_test))[block])
            else:
                distances, indices = search.kneighbors(X_test[block], k, self.n_jobs)
            parts.append(self.vote(distances, indices, y_train, y_test[block]))
            bar.update(0 if self.own else len(indices))
        outcome = join_outcomes(parts, axis=1)
        if self.own and X_test is not None:  # our answers serve only to check the user's
            outcome = outcome._replace(y_pred=outcome.y_pred.astype(np.intp))
            dense_train, dense_test = to_dense(X_train), to_dense(X_test)
            for y_pred, (vote, k) in zip(
                outcome.y_pred, itertools.product(self.votes, self.ks), strict=True
            ):
                case = Case(dense_train, y_train, dense_test, k)
                y_pred[:] = self.own.checked(Definition(metric, self.p, vote), case, y_pred)
                bar.update(len(y_test) / len(outcome.y_pred))
        return outcome

    def vote(self, distances: Floats, indices: Ints, y_train: Ints, y_test: Ints) -> Outcome:
        """Let the neighbours that were found vote in every way."""
        labels, outcomes = y_train[indices], []
        for vote in self.votes:
            weights = neighbor_weights(distances, VOTES[vote])
            if self.balanced and not self.own:  # a user's kNN votes as it does
                weights = weights * class_weights(y_train)[indices]
            outcomes.append(
                vote_for_each_k(labels, weights, y_test, self.ks, self.tie_break, self.learned)
            )
        return join_outcomes(outcomes, axis=0)
