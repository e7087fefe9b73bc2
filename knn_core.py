"""k nearest neighbours in the textbook's order: measure, sort, vote.

This file defines what "nearest" means. With `algorithm="numpy"` its distances and its search
are what runs, so use that to try your own changes. With any other algorithm `find` hands the
search to `knn_fast`, which is tested to give the same answer, bit for bit.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin

from knn_fast.arrays import Floats, Found, Ints, Matrix, blocks, dense
from knn_fast.checks import checked_weights
from knn_fast.estimator import Estimator, Weights, as_matrices
from knn_fast.metric import Metric, PairFunction, choose_metric
from knn_fast.rounding import power, reciprocal, shares_of
from knn_fast.search import NeighborSearch
from knn_fast.spaces import UnitLength, Whitener

# 1. Distances. Each takes m queries and n training rows, and returns an (m, n) table.


def gaps(queries: Floats, rows: Floats) -> Iterator[Floats]:
    """Yield, for one feature after another, the difference of each query from each row."""
    for j in range(rows.shape[1]):
        yield queries[:, j, None] - rows[:, j]


def manhattan(queries: Floats, rows: Floats) -> Floats:
    return reduce(np.add, (np.abs(gap) for gap in gaps(queries, rows)))


def squared_euclidean(queries: Floats, rows: Floats) -> Floats:
    return reduce(np.add, (gap**2 for gap in gaps(queries, rows)))


def chebyshev(queries: Floats, rows: Floats) -> Floats:
    return reduce(np.maximum, (np.abs(gap) for gap in gaps(queries, rows)))


def minkowski(queries: Floats, rows: Floats, p: float) -> Floats:
    """The p-th root of the sum of |gap|^p, measured in units of the largest gap."""
    largest = chebyshev(queries, rows)
    unit = np.where(largest > 0, largest, 1.0)
    total = reduce(np.add, (power(np.abs(gap) / unit, p) for gap in gaps(queries, rows)))
    return largest * power(total, 1 / p)


def hamming(queries: Floats, rows: Floats) -> Floats:
    """The share of the features that differ."""
    return np.asarray(sum(gap != 0 for gap in gaps(queries, rows))) / rows.shape[1]


def half(squares: Floats) -> Floats:
    return squares / 2


# A root or a halving changes no order, so it waits until the neighbours are found. Mahalanobis
# is Euclidean after whitening, and 1 − cos is half the squared distance between unit rows.
# `p` names the search in knn_fast that gives the same numbers; a metric of yours needs none.
METRICS = {
    "euclidean": Metric("L2", squared_euclidean, p=2, finish=np.sqrt),
    "manhattan": Metric("L1", manhattan, p=1),
    "chebyshev": Metric("L∞", chebyshev, p=np.inf),
    "mahalanobis": Metric("马氏距离", squared_euclidean, 2, Whitener, np.sqrt, refit=True),
    "cosine": Metric("余弦距离", squared_euclidean, p=2, space=UnitLength, finish=half),
    "hamming": Metric("汉明距离", hamming, p=0),
    "minkowski": Metric("Lp", minkowski),
}


def pairwise_distances(
    X: ArrayLike, Y: ArrayLike | None = None, metric: str = "euclidean", *, p: float = 2
) -> Floats:
    """Return the distances from the rows of X to those of Y (default: X), the training rows.

    >>> pairwise_distances([[0, 0]], [[3, 4], [1, 0]])
    array([[5., 1.]])
    """
    asked, known = as_matrices(X, Y)
    stored = NeighborSearch(known, choose_metric(METRICS, metric, p))
    queries, rows = dense(stored.place(asked)), dense(stored.rows)
    table = np.empty((len(queries), len(rows)))
    for block in blocks(len(queries), len(rows)):
        table[block] = stored.metric.finish(stored.metric.keys(queries[block], rows))
    return table


# 2. The k nearest.


def nearest(queries: Floats, rows: Floats, metric: Metric, k: int) -> Found:
    """Return the distances and the indices of each query's k nearest rows, nearest first.

    The sort is stable: of two rows at the same distance, the earlier one comes first.
    """
    distances = np.empty((len(queries), k))
    indices = np.empty((len(queries), k), dtype=np.intp)
    for block in blocks(len(queries), len(rows)):  # a few queries at a time, to save memory
        table = metric.keys(queries[block], rows)
        indices[block] = np.argsort(table, axis=1, kind="stable")[:, :k]
        distances[block] = np.take_along_axis(table, indices[block], axis=1)
    return metric.finish(distances), indices


# 3. The vote. Its arrays have a row for each query, and a column for each neighbour or class.


def ballots(distances: Floats, weights: Weights) -> Floats:
    """Return each neighbour's weight: 1, or 1 / distance, or what a function makes of it."""
    if callable(weights):
        weight = checked_weights(weights(distances), distances)
    elif weights == "distance":
        weight = reciprocal(distances)
    else:
        return np.ones_like(distances)
    exact = np.isinf(weight)  # a query's exact matches, if it has any, vote alone
    return np.where(exact.any(axis=1, keepdims=True), exact, weight)


def tally(labels: Ints, weight: Floats, n_classes: int) -> Floats:
    """Add each neighbour's weight to its class."""
    votes = np.zeros((len(labels), n_classes))
    queries = np.arange(len(labels))
    for i in range(labels.shape[1]):
        votes[queries, labels[:, i]] += weight[:, i]
    return votes


def winners(votes: Floats, labels: Ints, tie_break: str) -> Ints:
    """Return the class with the most votes. Of equals, `argmax` takes the first."""
    if tie_break == "lowest":
        return votes.argmax(axis=1)
    support = np.take_along_axis(votes, labels, axis=1)  # of each neighbour's class
    return labels[np.arange(len(labels)), support.argmax(axis=1)]


# 4. The estimators. `Estimator` checks the input, and turns `find` into `kneighbors`.


@dataclass(eq=False, repr=False)
class NeighborModel(Estimator):
    """The settings of scikit-learn's kNN, and the search that both estimators share."""

    n_neighbors: int = 5
    _: KW_ONLY
    metric: str | PairFunction = "minkowski"  # with p = 2 this is the Euclidean distance
    p: float = 2
    metric_params: dict[str, object] | None = None
    weights: Weights = "uniform"
    algorithm: str = "auto"  # it changes the time, never the answer
    leaf_size: int = 30  # accepted, but the tree chooses its own
    n_jobs: int | None = None  # threads; None is every core

    metrics = METRICS

    def remember(self, rows: Matrix) -> None:
        """Keep a copy of the training rows. There is no other training."""
        metric = choose_metric(METRICS, self.metric, self.p, self.metric_params)
        self.search_ = NeighborSearch(rows, metric, self.algorithm)

    def find(self, X: Matrix | slice, k: int) -> Found:
        """Search with the code above, or hand the search to `knn_fast`."""
        queries = self.search_.place(X)
        if self.algorithm == "numpy":
            return nearest(dense(queries), dense(self.search_.rows), self.search_.metric, k)
        return self.search_.nearest(queries, k, self.n_jobs)


@dataclass(eq=False, repr=False, kw_only=True)
class KNNClassifier(ClassifierMixin, NeighborModel):
    """Gives a query the class that most of its k nearest training rows have.

    >>> KNNClassifier(2).fit([[0], [3]], ["B", "A"]).predict([[1]]).tolist()
    ['B']
    """

    tie_break: str = "nearest"  # the tied class with the nearest neighbour, or the "lowest"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the (n, d) rows, and their (n,) classes as numbers from 0."""
        rows, classes = self.check_training(X, y)
        self.classes_, self.labels_ = np.unique(classes, return_inverse=True)
        self.remember(rows)
        return self

    def poll(self, X: ArrayLike | None) -> tuple[Ints, Floats]:
        """Return the class number and the weight of each neighbour."""
        distances, indices = self.kneighbors(X)
        return self.labels_[indices], ballots(distances, self.weights)

    def predict(self, X: ArrayLike | None) -> np.ndarray:
        """Return the (m,) winning classes. X=None leaves each training row out in turn."""
        labels, weight = self.poll(X)
        chosen = np.empty(len(labels), dtype=np.intp)
        for block in blocks(len(labels), len(self.classes_)):
            votes = tally(labels[block], weight[block], len(self.classes_))
            chosen[block] = winners(votes, labels[block], self.tie_break)
        return self.classes_[chosen]

    def predict_proba(self, X: ArrayLike | None) -> Floats:
        """Return each class's share of the vote, in the order of `classes_`."""
        labels, weight = self.poll(X)
        votes = tally(labels, weight, len(self.classes_))
        return shares_of(votes, winners(votes, labels, self.tie_break))


class KNNRegressor(RegressorMixin, NeighborModel):
    """Gives a query the weighted mean of the targets of its k nearest training rows.

    >>> KNNRegressor(2).fit([[0], [1], [9]], [10, 20, 99]).predict([[0.4]]).tolist()
    [15.0]
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the (n, d) rows and their targets, (n,) or (n, outputs)."""
        rows, targets = self.check_training(X, y)
        self.targets_ = np.array(targets, dtype=np.float64)
        self.remember(rows)
        return self

    def predict(self, X: ArrayLike | None) -> Floats:
        """Return the (m,) or (m, outputs) means."""
        distances, indices = self.kneighbors(X)
        weight = ballots(distances, self.weights)
        targets = self.targets_[indices]
        if targets.ndim == 3:  # several outputs share the weights
            weight = weight[:, :, None]
        return (weight * targets).sum(axis=1) / weight.sum(axis=1)
