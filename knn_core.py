"""k nearest neighbours: measure, sort, vote.

1. The whole method
2. The distances and the vote
3. The classifier and the regressor
4. The search for many queries at once, and what keeps it exact. Skip this at first.

This file is complete, and defines what "nearest" means. It needs NumPy, SciPy and scikit-learn.
Only sparse rows, "precomputed" and `metric_params` also need knn_fast, which comes with knnlab.
Throughout, there are n training rows, m queries and d features.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from importlib import import_module, util
from numbers import Integral, Real
from sys import float_info
from typing import Any, Self

import numpy as np
from numpy.linalg import eigh, norm, svd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, spatial
from sklearn import base, metrics, neighbors
from sklearn.utils import Tags, check_array, multiclass, validation

# 1. The whole method ------------------------------------------------------------------------------


def classify(X_train: NDArray, y_train: NDArray, query: NDArray, k: int) -> object:
    """Return the class that most of the query's k nearest training rows have.

    >>> classify(np.array([[0.0], [1], [2], [9]]), np.array([7, 8, 8, 7]), np.array([0.2]), k=3)
    np.int64(8)
    """
    distances = np.sqrt(((X_train - query) ** 2).sum(axis=1))
    order = np.argsort(distances, kind="stable")  # of equal distances, the earlier row is nearer
    votes = Counter(y_train[order[:k]])
    return votes.most_common(1)[0][0]  # a tie goes to the class with the nearest neighbour


# 2. The distances and the vote --------------------------------------------------------------------
# Each distance takes two rows, a and b, of d features. Python's sum adds the features from first
# to last. np.sum has an order of its own, and would round differently on different computers.

Floats = NDArray  # these two names tell the reader what an array holds
Ints = NDArray
Distance = Any  # a float; or an array of them, when section 4 measures many pairs at once
Neighbors = tuple[Floats, Ints]  # the (m, k) distances and row numbers, nearest first


def gaps(a: Floats, b: Floats) -> Floats:
    """Return |a − b| in floats. Among pixels of type uint8, 1 − 2 would give 255."""
    return abs(np.subtract(a, b, dtype=float))


def manhattan(a: Floats, b: Floats) -> Distance:
    return sum(gaps(a, b))


def squared_euclidean(a: Floats, b: Floats) -> Distance:
    return sum(gaps(a, b) ** 2)


def euclidean(a: Floats, b: Floats) -> Distance:
    return np.sqrt(squared_euclidean(a, b))


def chebyshev(a: Floats, b: Floats) -> Distance:
    return gaps(a, b).max(axis=0)


def minkowski(a: Floats, b: Floats, p: float) -> Distance:
    """Return (Σ |a − b|^p)^(1/p)."""
    largest = chebyshev(a, b)  # dividing by it prevents an overflow; power(x, p) is x**p
    total = sum(power(gaps(a, b) / zero_to_inf(largest), p))
    return largest * power(total, 1 / p)


def hamming(a: Floats, b: Floats) -> Distance:
    """Return the share of the features that differ."""
    return np.mean(gaps(a, b) > 0, axis=0)


def cosine(a: Floats, b: Floats) -> Distance:
    """Neither row may be all zeros. The classifier puts such a row at distance 1 from all."""
    return 1 - np.dot(a / norm(a), b / norm(b))


def mahalanobis(a: Floats, b: Floats, VI: Floats) -> Distance:
    """VI is the inverse of the training rows' covariance matrix."""
    difference = np.subtract(a, b, dtype=float)
    return np.sqrt(difference @ VI @ difference)


# To add a metric, write a function of two rows and list it here. For the speed of one matrix
# product, section 4 turns cosine and mahalanobis into Euclidean distances of transformed rows.
METRICS: dict = {
    "euclidean": euclidean,
    "manhattan": manhattan,
    "chebyshev": chebyshev,
    "mahalanobis": mahalanobis,
    "cosine": cosine,
    "hamming": hamming,
}
LP_NAMES = {2: "euclidean", 1: "manhattan", np.inf: "chebyshev"}  # the special cases of minkowski
ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean", "infinity": "chebyshev"}
WEIGHTS = ("uniform", "distance")
TIE_BREAKS = ("nearest", "lowest")


def neighbor_weights(distances: Floats, weights: str | Callable | None) -> Floats:
    """Return the (m, k) weights of the neighbours' votes."""
    if weights in ("uniform", None):
        return np.ones_like(distances)
    with np.errstate(all="ignore"):
        weight = np.asarray(weights(distances), float) if callable(weights) else 1 / distances
    is_usable = weight.shape == distances.shape and weight.min() >= 0 and weight.any(axis=1).all()
    if not is_usable:
        raise ValueError("weights must have the distances' shape, none negative and not all zero")
    # Distance 0 gives an infinite weight. If a query has such neighbours, only they vote.
    is_match = weight > 1e300
    return np.where(is_match.any(axis=1, keepdims=True), is_match, weight)


def vote(labels: Ints, weight: Floats, n_classes: int, tie_break: str) -> tuple[Floats, Ints]:
    """Given the neighbours' (m, k) class numbers, return the (m, classes) votes and the winners."""
    queries = np.arange(len(labels))
    votes = np.zeros((len(labels), n_classes))
    for j in range(labels.shape[1]):  # each query's j-th neighbour votes
        votes[queries, labels[:, j]] += weight[:, j]
    if tie_break == "lowest":
        return votes, votes.argmax(axis=1)  # of equals, argmax takes the first
    support = votes[queries[:, None], labels]  # the votes of each neighbour's class
    # The neighbours are sorted, so argmax picks the nearest one of a winning class.
    return votes, labels[queries, support.argmax(axis=1)]


# 3. The classifier and the regressor --------------------------------------------------------------
# `dataclass` writes an __init__ that stores the parameters listed. `fit` learns, `predict` answers,
# and `score`, from scikit-learn, grades the answers. What `fit` learns has a name that ends in _.


@dataclass(eq=False, repr=False)
class NeighborModel(base.BaseEstimator):
    """What the two have in common: keeping the training rows, and finding the nearest."""

    n_neighbors: int = 5
    _: KW_ONLY  # the others must be given by name
    metric: str | Callable = "minkowski"
    p: float = 2
    metric_params: dict | None = None
    weights: str | Callable | None = "uniform"
    algorithm: str = "auto"
    leaf_size: int = 30
    n_jobs: int | None = None

    def _fit(self, X: ArrayLike, y: ArrayLike) -> NDArray:
        """Keep a copy of the rows, and return y as an array. There is no other training."""
        check_count("n_neighbors", self.n_neighbors)
        if self.weights is not None and not callable(self.weights):
            check_choice("weights", self.weights, WEIGHTS)
        rows, targets = validation.validate_data(
            self, X, y, copy=True, multi_output=True, **ROW_CHECKS
        )
        # The rows, and how to search them:
        training = rows, self.metric, self.p, deepcopy(self.metric_params), self.algorithm
        self.search_ = make_search(*training)
        self.training_: tuple = training
        self.__dict__.pop("mapped_", None)  # the rows of a model that an early release fitted
        self.effective_metric_ = self.search_.metric
        self.n_samples_fit_ = len(targets)
        return targets

    def kneighbors(
        self, X: Queries = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Neighbors | Ints:
        """Return the nearest rows. With X=None each training row is a query, and is left out."""
        validation.check_is_fitted(self)
        k = check_count("k", self.n_neighbors if n_neighbors is None else n_neighbors)
        left_out = X is None  # True counts as 1: the row itself is found too, and then dropped
        available = self.n_samples_fit_ - left_out
        if k > available:
            raise ValueError(f"k = {k} is more than the {available} training rows")
        queries = None if left_out else validation.validate_data(self, X, reset=False, **ROW_CHECKS)
        found = self.search_.kneighbors(queries, k + left_out, self.n_jobs)
        if left_out:
            found = without_self(*found, np.arange(self.n_samples_fit_))
        return found if return_distance else found[1]

    # The rest of this class serves scikit-learn and pickle.
    kneighbors_graph = neighbors.NearestNeighbors.kneighbors_graph

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = self.metric not in ("precomputed", "mahalanobis")
        return tags

    @cached_property
    def search_(self) -> Search:
        """A pickle holds only parameters and arrays. The search is built again from them."""
        return make_search(*self.training_)

    def __getstate__(self) -> dict:
        return {name: value for name, value in super().__getstate__().items() if name != "search_"}

    def __setstate__(self, state: dict) -> None:
        if "search_" in state or "mapped_" in state:  # an earlier release fitted it
            state = import_module("knnlab.stored").upgraded_model(state)
        super().__setstate__(state)


@dataclass(eq=False, repr=False, kw_only=True)
class KNNClassifier(base.ClassifierMixin, NeighborModel):
    """Gives a query the class that most of its k nearest training rows have.

    Parameters
    ----------
    n_neighbors : int, default=5
    metric : a name in METRICS, "minkowski" (default), "precomputed" or a function of two rows
    p, metric_params : float and dict
        Minkowski's power, by default 2 (Euclidean). `metric_params` may hold weights of the
        features as w or, for mahalanobis, the covariance V or its inverse VI.
    weights : {"uniform", "distance"} or a function of the distances, default="uniform"
    tie_break : {"nearest", "lowest"}, default="nearest"
        A tied vote goes to the class with the nearest neighbour, or with the lowest label.
    algorithm, leaf_size, n_jobs : str, int and int
        These change only the time. With algorithm="numpy", this file's own search is used.

    Examples
    --------
    >>> KNNClassifier(2).fit([[0], [3]], ["B", "A"]).predict([[1]]).tolist()
    ['B']
    """

    tie_break: str = "nearest"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the (n, d) rows. `labels_` holds each row's class number, a place in `classes_`."""
        check_choice("tie_break", self.tie_break, TIE_BREAKS)
        y = validation.column_or_1d(self._fit(X, y), warn=True)
        multiclass.check_classification_targets(y)
        self.classes_, self.labels_ = np.unique(y, return_inverse=True)
        return self

    def _voters(self, X: Queries) -> tuple[Ints, Floats]:
        """Return the (m, k) class numbers of the neighbours, and the weights of their votes."""
        distances, indices = self.kneighbors(X)
        return self.labels_[indices], neighbor_weights(distances, self.weights)

    def predict(self, X: Queries) -> NDArray:
        """Return the (m,) winning classes."""
        labels, weight = self._voters(X)
        n_classes = len(self.classes_)
        winners = np.empty(len(labels), int)
        for block in blocks(len(labels), n_classes):  # some queries at a time, to spare memory
            _, winners[block] = vote(labels[block], weight[block], n_classes, self.tie_break)
        return self.classes_[winners]

    def predict_proba(self, X: Queries) -> Floats:
        """Return the (m, classes) shares of the vote."""
        votes, winners = vote(*self._voters(X), len(self.classes_), self.tie_break)
        shares = votes / votes.sum(axis=1, keepdims=True)
        # The winner of a tie gets the next larger float, so that argmax agrees with `predict`.
        tied = np.flatnonzero(shares.argmax(axis=1) != winners)
        shares[tied, winners[tied]] = np.nextafter(shares[tied, winners[tied]], 1)
        return shares


class KNNRegressor(base.RegressorMixin, base.MultiOutputMixin, NeighborModel):
    """Gives a query the weighted mean of the targets of its k nearest training rows.

    Parameters
    ----------
    n_neighbors, metric, p, metric_params, weights, algorithm, leaf_size, n_jobs : see KNNClassifier

    Examples
    --------
    >>> KNNRegressor(2).fit([[0], [1], [9]], [10, 20, 99]).predict([[0.4]]).tolist()
    [15.0]
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the (n, d) rows and their targets, (n,) or (n, outputs)."""
        self.targets_ = check_array(self._fit(X, y), ensure_2d=False, dtype=float, copy=True)
        return self

    def predict(self, X: Queries) -> Floats:
        """Return the (m,) or (m, outputs) means."""
        distances, indices = self.kneighbors(X)
        weight = neighbor_weights(distances, self.weights)
        if self.targets_.ndim == 2:  # several outputs share the weights
            weight = weight[..., None]
        return (weight * self.targets_[indices]).sum(axis=1) / weight.sum(axis=1)


def without_self(distances: Floats, indices: Ints, own: Ints) -> Neighbors:
    """Leave one out: drop training row own[i] from the k + 1 neighbours of query i."""
    is_other = indices != own[:, None]
    # If k + 1 earlier duplicates hide the row itself, drop the last of them.
    is_other[is_other.all(axis=1), -1] = False
    return distances[is_other].reshape(len(own), -1), indices[is_other].reshape(len(own), -1)


# 4. The search, and what keeps it exact. This can be skipped at first. ----------------------------
# Rows are ranked by a *measure*: the distance, or its square where that spares a root.

Queries = ArrayLike | None
ROW_CHECKS = {  # how scikit-learn is to check them
    "accept_sparse": "csr",
    "dtype": [float, "float32", "int16", "uint16", "int8", "uint8", bool],  # or else the first
    "order": "C",
    "ensure_all_finite": False,
}
BLOCK = 2**19  # values that are worked on at a time


def make_search(
    X: Floats,
    metric: str | Callable,
    p: float = 2,
    metric_params: dict | None = None,
    algorithm: str = "auto",
) -> Search:
    """The package knn_fast finds the same neighbours sooner, and has every other search."""
    if util.find_spec("knn_fast"):
        return import_module("knn_fast.searches").make_search(
            X, metric, p, metric_params, algorithm
        )
    if sparse.issparse(X) or metric == "precomputed" or metric_params:
        raise ValueError("sparse rows, precomputed and metric_params need the package knnlab")
    return Search(X, metric, p)


class Search:
    """Training rows under one metric."""

    def __init__(self, X: Floats, metric: Any, p: float) -> None:
        if metric in ("minkowski", "p"):
            if not (isinstance(p, Real) and p >= 1):
                raise ValueError(f"p must be a number >= 1, got {p!r}")
            metric = LP_NAMES.get(p, "minkowski")
        elif not callable(metric):
            check_choice("metric", metric, [*METRICS, "minkowski", *ALIASES])
        self.metric = ALIASES.get(metric, metric)
        self.measure = METRICS.get(self.metric, metric)  # a function stands for itself
        if self.metric in ("euclidean", "cosine", "mahalanobis"):
            self.measure = squared_euclidean
        elif self.metric == "minkowski":
            self.measure = partial(minkowski, p=float(p))
        self.X_train = check_values(X, self.measure)
        self.whitener = Whitener(to_dense(X)) if metric == "mahalanobis" else None

    def transform(self, X: Floats, is_query: bool) -> Floats:
        """Return rows as they are measured."""
        X = to_dense(X)
        if self.whitener:
            return check_values(self.whitener(X))
        return unit_length(X, is_query) if self.metric == "cosine" else X

    @cached_property
    def transformed(self) -> Floats:
        return self.transform(self.X_train, is_query=False)

    def to_distance(self, measured: Floats) -> Floats:
        if self.metric == "cosine":
            return measured / 2  # between rows of length 1, ‖a − b‖² / 2 = 1 − cos
        return np.sqrt(measured) if self.measure is squared_euclidean else measured

    def distances(self, X: Floats) -> Floats:
        """Return the (m, n) distances to the training rows."""
        queries = self.transform(check_values(X, self.measure), is_query=True)
        return self.to_distance(distance_table(queries, self.transformed, self.measure))

    def kneighbors(self, X: Floats | None, k: int, n_jobs: int | None = None) -> Neighbors:
        X = self.X_train if X is None else check_values(X, self.measure)
        found = []
        for block in blocks(X.shape[0], max(self.X_train.shape), BLOCK + self.X_train.size // 2):
            queries = self.transform(X[block], is_query=True)
            found.append(nearest(queries, self.transformed, self.measure, k))
        measured, indices = map(np.vstack, zip(*found, strict=True))
        return self.to_distance(measured), indices


def pairwise_distances(
    X: ArrayLike, Y: ArrayLike | None = None, metric: str = "euclidean", *, p: float = 2
) -> Floats:
    """Return the (m, n) distances from the rows of X to the rows of Y.

    Parameters
    ----------
    X, Y : array-like of shapes (m, d) and (n, d). Y holds the training rows, and defaults to X.
    metric, p : as for KNNClassifier, but without "precomputed"

    Examples
    --------
    >>> pairwise_distances([[0, 0]], [[3, 4], [1, 0]])
    array([[5., 1.]])
    """
    queries, X_train = metrics.pairwise.check_pairwise_arrays(X, Y, ensure_all_finite=False)
    return make_search(to_dense(X_train), metric, p).distances(queries)


def distance_table(queries: Floats, X_train: Floats, measure: Callable) -> Floats:
    """Measure all (m, n) pairs.

    The distances of section 2 add along the first axis. Given features along that axis, and rows
    along two others, broadcasting makes them measure every pair.
    """
    function = getattr(measure, "func", measure)  # what `partial` has wrapped
    if function not in (squared_euclidean, manhattan, chebyshev, minkowski, hamming):
        # A user's function, pair by pair. `partial` hides a name that SciPy might take for its own.
        return check_array(
            spatial.distance.cdist(queries, X_train, partial(measure)), input_name="distance"
        )
    a = queries.T[:, None].copy()
    parts = blocks(len(X_train), a.size, 4 * BLOCK)
    return np.vstack([measure(a, X_train.T[:, block, None]) for block in parts]).T


def euclidean_candidates(queries: Floats, X_train: Floats, k: int) -> NDArray:
    """Mark the rows that may be among each query's k nearest, by ‖a‖² − 2a·b + ‖b‖²."""
    query_norms = np.vecdot(queries, queries)[:, None]
    estimates = query_norms - 2 * queries @ X_train.T + np.vecdot(X_train, X_train)
    kth = np.partition(estimates, k - 1)[:, [k - 1]]
    # That formula is fast but inexact, so we keep a margin of safety.
    # Rounding moves an estimate by under 2(d + 2)ε(‖a‖² + ‖b‖²), and ‖b‖² ≤ 2‖a‖² + 2‖a − b‖².
    error = 8 * (X_train.shape[1] + 2) * float_info.epsilon * (query_norms + abs(kth) + 1e-290)
    return estimates <= kth + 2 * error


def nearest(queries: Floats, X_train: Floats, measure: Callable, k: int) -> Neighbors:
    """Return each query's k least measures and their rows. Of equals, the earlier row wins."""
    if measure is squared_euclidean:  # only the candidates are measured
        query, row = divmod(np.flatnonzero(euclidean_candidates(queries, X_train, k)), len(X_train))
        measured = np.empty(len(row))
        for block in blocks(len(row), X_train.shape[1]):
            measured[block] = measure(queries[query[block]].T, X_train[row[block]].T)
    else:
        table = distance_table(queries, X_train, measure)
        query, row = np.nonzero(table <= np.partition(table, k - 1)[:, [k - 1]])
        measured = table[query, row]
    order = np.lexsort((measured, query))  # by query, then by measure; the sort is stable
    _, starts = np.unique(query, return_index=True)
    kept = order[starts[:, None] + np.arange(k)]
    return measured[kept], row[kept]


def unit_length(X: Floats, is_query: bool) -> Floats:
    """Scale rows to length 1. Two extra columns put a row of zeros at distance 1 from all."""
    largest = abs(X).max(axis=1, keepdims=True)
    is_zero = largest == 0
    X = X / zero_to_inf(largest)  # so that no square overflows
    X *= 1 / zero_to_inf(np.sqrt(sum(X.T**2)))[:, None]
    return np.hstack([X, is_zero & (not is_query), is_zero & is_query])


class Whitener:
    """The map that gives the training rows unit covariance. It drops constant directions."""

    def __init__(self, X: Floats) -> None:
        n, d = X.shape
        self.origin = X[[0]]
        self.span = zero_to_inf(np.ptp(X, axis=0))
        Z = (X - self.origin) / self.span
        std = zero_to_inf(Z.std(axis=0))
        Z = (Z - Z.mean(axis=0)) / std  # standardised, so that the features' units change nothing
        if n < d:  # few rows: the same axes without a d × d matrix
            axes, lengths, _ = svd(Z.T, full_matrices=False)
            squares = lengths**2
        else:
            squares, axes = eigh(Z.T @ Z)
        squares[squares <= squares.max() * 16 * d * float_info.epsilon] = np.inf
        self.matrix = axes * np.sqrt((n - 1) / squares) / std[:, None]

    def __call__(self, X: Floats) -> Any:
        Z = (X - self.origin) / self.span
        # This is Z @ matrix, summed in order so that equal rows stay equal.
        return sum(map(np.outer, Z.T, self.matrix))


def power(number: Distance, p: float) -> Distance:
    """Return number**p by products and square roots. `**` rounds differently on some CPUs."""
    result = 1
    square = root = number
    for bit in reversed(f"{int(p):b}"):  # x^5 = x · x^4
        if bit == "1":
            result = result * square
        square = square * square
    fraction = p % 1
    while fraction:  # x^0.75 = √x · √√x
        carry, fraction = divmod(2 * fraction, 1)
        root = np.sqrt(root)
        if carry:
            result = result * root
    return result


def zero_to_inf(divisors: Floats) -> Floats:
    """Replace each 0 by infinity, so that dividing by it gives 0."""
    return np.where(divisors > 0, divisors, np.inf)


def blocks(rows: int, width: int, size: int = BLOCK) -> list[slice]:
    """Divide rows of some width into blocks of about `size` values."""
    step = max(1, size // width)
    return [slice(start, start + step) for start in range(0, rows, step)]


def to_dense(X: Any) -> Floats:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, float)


def check_choice(name: str, value: object, choices: Collection) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


def check_count(name: str, value: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number >= 1, got {value!r}")
    return int(value)


def check_values(X: Floats, measure: Callable = squared_euclidean) -> Floats:
    """Refuse NaN, and values so large that a sum could overflow."""
    room = float_info.max / X.shape[1]
    limit = np.power(room, 0.5 if measure is squared_euclidean else 1) / 2.001
    if not -limit <= X.min() <= X.max() <= limit:
        i, j = np.argwhere((X != X) + (abs(X) > limit))[0]
        raise ValueError(f"X has {X[i, j]} at row {i}, column {j}; it is NaN, inf or too large")
    return X


def __getattr__(name: str) -> object:
    """Pickles of earlier releases name two things that are gone."""
    if name not in ("NeighborSearch", "half"):
        raise AttributeError(name)
    return import_module("knnlab.stored").old_name(name)
