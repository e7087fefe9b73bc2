"""The settings to try, and their predictions: one search serves every k."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar, cast

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneOut
from tqdm import tqdm

from knn_core import METRICS, ballots
from knn_fast.arrays import Ints, Matrix
from knn_fast.checks import TIE_BREAKS, WEIGHTS, check_choice, check_count, check_k
from knn_fast.metric import ALIASES, choose_metric
from knn_fast.search import NeighborSearch, without_self
from knn_fast.voting import vote_for_each_k
from knnlab.evaluation.folds import Split
from knnlab.neighbors.frames import Rows
from knnlab.neighbors.prepare import SCALES, is_ready, prepare
from knnlab.system.errors import InputError
from knnlab.system.progress import progress_bar

KS = range(1, 50, 2)
CLASSIC_METRICS = ("euclidean", "manhattan", "chebyshev")
NEIGHBOURS = 2**20  # held at a time
Item = TypeVar("Item")


def listed(name: str, values: Iterable[Item]) -> list[Item]:
    """Return one value or several as a list without repeats."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [cast(Item, values)]
    items = list(dict.fromkeys(values))
    if not items:
        raise InputError(f"{name} is empty")
    return items


class Grid:
    """Every scale with every metric and every k, and the vote that they share."""

    def __init__(
        self,
        ks: Iterable[int],
        metrics: Iterable[str],
        scales: Iterable[str] = ("none",),
        weights: str = "uniform",
        tie_break: str = "nearest",
        p: float = 2,
        n_jobs: int | None = None,
    ) -> None:
        self.ks: list[int] = listed("ks", ks)
        self.scales: list[str] = listed("scales", scales)
        self.weights, self.tie_break, self.n_jobs = weights, tie_break, n_jobs
        self.metrics = {}
        for name in listed("metrics", metrics):
            if name not in ALIASES:
                check_choice("metric", name, METRICS)
            self.metrics[name] = choose_metric(METRICS, name, p)
        for k in self.ks:
            check_count("k", k)
        for scale in self.scales:
            check_choice("scale", scale, SCALES)
        check_choice("weights", weights, WEIGHTS)
        check_choice("tie_break", tie_break, TIE_BREAKS)

    def settings(self) -> pd.DataFrame:
        """Return the columns scale, metric and k, in the order of the predictions."""
        rows = itertools.product(self.scales, self.metrics, self.ks)
        return pd.DataFrame(rows, columns=["scale", "metric", "k"])

    def predict(self, X: Rows, labels: Ints, splits: Sequence[Split]) -> Iterator[Ints]:
        """Yield the predicted class numbers of each split, (settings, test rows)."""
        total = sum(len(test) for _, test in splits) * len(self.scales) * len(self.metrics)
        with progress_bar(total, "searching") as bar:
            for train, test in splits:
                parts = []
                for scale in self.scales:
                    known, asked = prepare(X, train, test, scale)
                    parts += [self._poll(known, labels[train], asked, m, bar) for m in self.metrics]
                yield np.concatenate(parts)

    def predict_left_out(self, X: Rows, labels: Ints) -> Ints:
        """Return (settings, rows): each row's class number as the other rows predict it."""
        parts = []
        total = len(labels) * len(self.scales) * len(self.metrics)
        with progress_bar(total, "searching") as bar:
            for scale in self.scales:
                # Whatever is fitted must not see the row left out.
                ready = is_ready(X, scale)
                refitted: dict[str, list[Ints]] = {
                    name: [] for name, metric in self.metrics.items() if metric.refit or not ready
                }
                for train, test in LeaveOneOut().split(labels) if refitted else []:
                    known, asked = prepare(X, train, test, scale)
                    for name, columns in refitted.items():
                        columns.append(self._poll(known, labels[train], asked, name, bar))
                for name in self.metrics:
                    if name in refitted:
                        parts.append(np.hstack(refitted[name]))
                    else:
                        parts.append(self._poll(X, labels, None, name, bar))
        return np.concatenate(parts)

    def _poll(
        self, known: Matrix, labels: Ints, asked: Matrix | None, metric: str, bar: tqdm
    ) -> Ints:
        """Return (ks, queries) winners. With no queries, each known row is left out."""
        search, k = NeighborSearch(known, self.metrics[metric]), max(self.ks)
        check_k(k, len(labels), leave_out=asked is None)
        count = len(labels) if asked is None else asked.shape[0]
        winners = np.empty((len(self.ks), count), np.min_scalar_type(labels.max()))
        step = max(1, min(NEIGHBOURS // k, max(256, 2**35 // max(1, known.size))))
        for start in range(0, count, step):
            block = slice(start, start + step)
            if asked is None:
                with_self = search.nearest(search.place(block), k + 1, self.n_jobs)
                distances, found = without_self(with_self, np.arange(count)[block])
            else:
                distances, found = search.nearest(search.place(asked[block]), k, self.n_jobs)
            votes = vote_for_each_k(labels[found], ballots(distances, self.weights), self.tie_break)
            winners[:, block] = votes[:, np.subtract(self.ks, 1)].T
            bar.update(len(found))
        return winners
