"""The predictions of many settings. One search serves every k and every vote."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from knn_core import METRICS, KNNClassifier, ballots
from knn_fast.arrays import Floats, Ints, Matrix
from knn_fast.checks import TIE_BREAKS, check_choice, check_count, check_k
from knn_fast.metric import Metric, choose_metric
from knn_fast.search import NeighborSearch, without_self
from knn_fast.voting import RunningVote
from knnlab.evaluation.folds import Split
from knnlab.evaluation.settings import Distance, Setting, reducer, split_reduce
from knnlab.neighbors.frames import Rows
from knnlab.neighbors.prepare import Preparer, is_ready, prepare
from knnlab.neighbors.votes import VOTES, BalancedKNNClassifier, class_weights
from knnlab.system.errors import InputError
from knnlab.system.progress import progress_bar

NEIGHBOURS = 2**20  # held at a time


class Outcome(NamedTuple):
    """A row for each setting, and a column for each test row."""

    winners: Ints
    brier: Floats  # the squared error of the vote's shares; it has no rows unless asked for


def _joined(parts: Sequence[Outcome], axis: int) -> Outcome:
    return Outcome(*(np.concatenate(some, axis) for some in zip(*parts, strict=True)))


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
    learned: bool = False  # whether gaps are marked, and the Brier score is worked out

    def __post_init__(self) -> None:
        for k in self.ks:
            check_count("k", k)
        for vote in self.votes:
            check_choice("weights", vote, VOTES)
        check_choice("tie_break", self.tie_break, TIE_BREAKS)

    def settings(self) -> list[Setting]:
        """Return the settings, in the order of an outcome's rows."""
        each = itertools.product(self.distances, self.votes, self.ks)
        return [Setting(*distance, vote, int(k)) for distance, vote, k in each]

    def table(self) -> pd.DataFrame:
        """Return the settings' scale, metric and k, and the rest where it is not the usual."""
        table = pd.DataFrame(self.settings())
        names = ["scale", "metric", "k"]
        if (table.reduce != "none").any():
            names.append("reduce")
        if len(self.votes) > 1:
            names.append("weights")
        return table[names]

    def model(self, setting: Setting) -> Pipeline:
        """Return a setting as an unfitted pipeline."""
        kind = BalancedKNNClassifier if self.balanced else KNNClassifier
        classifier = kind(setting.k, metric=setting.metric, weights=VOTES[setting.weights])
        classifier.set_params(p=self.p, tie_break=self.tie_break, n_jobs=self.n_jobs)
        between = (
            [] if setting.reduce == "none" else [("reduce", reducer(setting.reduce, self.balanced))]
        )
        return Pipeline(
            [("prepare", Preparer(setting.scale, self.learned)), *between, ("knn", classifier)]
        )

    def predict(self, X: Rows, labels: Ints, splits: Sequence[Split]) -> Iterator[Outcome]:
        """Yield each split's outcome."""
        total = sum(len(test) for _, test in splits) * len(self.distances)
        with progress_bar(total, "searching") as bar:
            for split in splits:
                yield _joined(self._split(X, labels, split, self.distances, bar), axis=0)

    def predict_left_out(self, X: Rows, labels: Ints) -> Outcome:
        """Return the outcome when each row is predicted by all the others."""

        def needs_refit(distance: Distance) -> bool:  # what is fitted must not see the row
            fitted = self.balanced or distance.reduce != "none" or self._metric(distance).refit
            return fitted or not is_ready(X, distance.scale)

        refitted, rows = list(filter(needs_refit, self.distances)), np.arange(len(labels))
        outcomes = {}
        with progress_bar(len(rows) * len(self.distances), "searching") as bar:
            splits = ((np.delete(rows, i), rows[i : i + 1]) for i in rows if refitted)
            by_row = [self._split(X, labels, split, refitted, bar) for split in splits]
            for distance, parts in zip(refitted, zip(*by_row, strict=True), strict=True):
                outcomes[distance] = _joined(parts, axis=1)
            for distance in self.distances:
                if distance not in outcomes:
                    outcomes[distance] = self._poll(X, None, labels, labels, distance, bar)
        return _joined([outcomes[distance] for distance in self.distances], axis=0)

    def _metric(self, distance: Distance) -> Metric:
        return choose_metric(METRICS, distance.metric, self.p)

    def _split(
        self, X: Rows, labels: Ints, split: Split, distances: Sequence[Distance], bar: tqdm
    ) -> list[Outcome]:
        """Each scaling and each projection is fitted once, and serves all that share it."""
        (train, test), outcomes = split, []
        for scale, scaled in itertools.groupby(distances, lambda distance: distance.scale):
            known, asked = prepare(X, train, test, scale, self.learned)
            for name, some in itertools.groupby(scaled, lambda d: split_reduce(d.reduce)[0]):
                mapped = known, asked
                if name != "none":
                    if name != "weighted" and not isinstance(known, np.ndarray):
                        raise InputError(f"{name} cannot be used on sparse or very wide tables")
                    fitted = reducer(name, self.balanced).fit(known, labels[train])
                    mapped = fitted.transform(known), fitted.transform(asked)
                for distance in some:
                    kept = split_reduce(distance.reduce)[1]
                    ours, theirs = (rows if kept is None else rows[:, :kept] for rows in mapped)
                    outcomes.append(
                        self._poll(ours, theirs, labels[train], labels[test], distance, bar)
                    )
        return outcomes

    def _poll(
        self,
        known: Matrix,
        asked: Matrix | None,
        labels: Ints,
        truth: Ints,
        distance: Distance,
        bar: tqdm,
    ) -> Outcome:
        """Search once, and vote in every way. With no queries, each known row is left out."""
        search, k = NeighborSearch(known, self._metric(distance), copy=False), max(self.ks)
        check_k(k, len(labels), leave_out=asked is None)
        correction = class_weights(labels) if self.balanced else None
        label_type, parts = np.min_scalar_type(labels.max()), []
        step = max(1, min(NEIGHBOURS // k, max(256, 2**35 // max(1, known.size))))
        for start in range(0, len(truth), step):
            block = slice(start, start + step)
            if asked is None:
                with_self = search.nearest(search.place(block), k + 1, self.n_jobs)
                distances, found = without_self(with_self, np.arange(len(truth))[block])
            else:
                distances, found = search.nearest(search.place(asked[block]), k, self.n_jobs)
            running = RunningVote(labels[found], self.tie_break, search.is_compiled)
            voted = []
            for vote in self.votes:
                weight = ballots(distances, VOTES[vote])
                if correction is not None:
                    weight = weight * correction[found]
                voted.append(self._outcome(running, weight, truth[block], label_type))
            parts.append(_joined(voted, axis=0))
            bar.update(len(found))
        return _joined(parts, axis=1)

    def _outcome(
        self, running: RunningVote, weight: Floats, truth: Ints, label_type: np.dtype
    ) -> Outcome:
        columns, (support, winners) = np.subtract(self.ks, 1), running.count(weight)
        brier = np.empty((len(truth), 0), np.float32)
        if self.learned:
            brier = running.brier(weight, support, truth)[:, columns].astype(np.float32)
        return Outcome(winners[:, columns].astype(label_type).T, brier.T)
