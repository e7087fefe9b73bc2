"""k nearest neighbours in the textbook's order: measure, sort, vote.

This file is complete, and defines what "nearest" means. It needs NumPy, SciPy and scikit-learn.
Only sparse rows, `metric="precomputed"` and `metric_params` also need the package knnlab.
"""

from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, reduce
from importlib import import_module, util
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, spatial
from sklearn import metrics, neighbors
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_array, multiclass, validation

Floats = NDArray[np.floating]
Ints = NDArray[np.intp]
Neighbors = tuple[Floats, Ints]  # each query's k distances and k row numbers, nearest first
Queries = ArrayLike | None  # None stands for the training rows, each left out in turn
Measure = float | Callable[..., float]  # the p of an Lp distance, or a function of two rows

# 1. Distances. Mahalanobis is Euclidean between whitened rows, and cosine between rows of length 1.
LP_METRICS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
METRICS: dict[str, Measure] = {**LP_METRICS, "mahalanobis": 2, "cosine": 2, "hamming": 0}
ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean", "infinity": "chebyshev"}
add_up: Callable[..., Floats] = sum  # unlike np.sum it goes in order, so all computers round alike


def reduced_distance(a: Floats, b: Floats, p: float) -> Floats:
    """Return the Lp distance, squared if p = 2. The features lie along the first axis."""
    if p == 0:  # Hamming: the share of the features that differ
        return add_up(a[j] != b[j] for j in range(len(a))) / len(a)
    if p == 1:
        return add_up(abs(a[j] - b[j]) for j in range(len(a)))
    if p == 2:
        return add_up((a[j] - b[j]) ** 2 for j in range(len(a)))
    largest = reduce(np.maximum, (abs(a[j] - b[j]) for j in range(len(a))))
    if p == np.inf:
        return largest
    unit = np.where(largest > 0, largest, 1.0)  # in this unit no power overflows
    return largest * power(add_up(power(abs(a[j] - b[j]) / unit, p) for j in range(len(a))), 1 / p)


def power(base: Floats, p: float) -> Floats:
    """Return base**p by products and square roots. `**` rounds differently on some CPUs."""
    result, square, root, fraction = np.ones_like(base), base, base, p % 1
    for bit in reversed(f"{int(p):b}"):
        result = result * square if bit == "1" else result
        square = square * square
    while fraction:
        whole, fraction = divmod(2 * fraction, 1)
        root = np.sqrt(root)
        result = result * root if whole else result
    return result


def distance_table(queries: Floats, X_train: Floats, measure: Measure) -> Floats:
    """Return the (m, n) reduced distances from m queries to n training rows."""
    if callable(measure):
        return check_array(spatial.distance.cdist(queries, X_train, measure), input_name="distance")
    a, b = queries.T[:, :, None], X_train.T.copy()
    parts = blocks(len(queries), len(X_train), 2**16)  # so many distances stay in the CPU's cache
    return np.vstack([reduced_distance(a[:, block], b, measure) for block in parts])


def unit_length(X: Floats, is_query: bool) -> Floats:
    """Scale rows to length 1. Zero rows get two axes of their own, to be at distance 1 from all."""
    largest = abs(X).max(axis=1, keepdims=True)
    is_zero = largest == 0
    X = X / np.where(is_zero, 1.0, largest)
    X *= 1 / np.where(is_zero, 1.0, np.sqrt(add_up(X.T**2))[:, None])
    return np.hstack([X, is_zero & (not is_query), is_zero & is_query])


class Whitener:
    """The map that gives the training rows unit covariance. It drops constant directions."""

    def __init__(self, X: Floats) -> None:
        self.origin, span = X[0].copy(), np.ptp(X, axis=0)
        self.span = np.where(span > 0, span, np.inf)
        Z = (X - self.origin) / self.span
        std = np.where(span > 0, Z.std(axis=0), np.inf)
        Z = (Z - Z.mean(axis=0)) / std  # standardised, so that the features' units change nothing
        if len(Z) < Z.shape[1]:  # few rows: the same axes without a d × d matrix
            axes, lengths, _ = np.linalg.svd(Z.T, full_matrices=False)
            squares = lengths**2
        else:
            squares, axes = np.linalg.eigh(Z.T @ Z)
        squares[squares <= squares.max() * 16 * Z.shape[1] * np.finfo(float).eps] = np.inf
        self.matrix = axes * np.sqrt((len(Z) - 1) / squares) / std[:, None]

    def __call__(self, X: Floats) -> Floats:
        Z = (X - self.origin) / self.span  # Z @ matrix could round two equal rows differently
        return add_up(Z[:, [j]] * self.matrix[j] for j in range(Z.shape[1]))


# 2. The k nearest.
def euclidean_candidates(queries: Floats, X_train: Floats, k: int) -> NDArray[np.bool_]:
    """Mark the rows that may be among each query's k nearest, by ‖a‖² − 2a·b + ‖b‖²."""
    query_norms = np.vecdot(queries, queries)[:, None]
    estimates = query_norms - 2 * queries @ X_train.T + np.vecdot(X_train, X_train)
    kth = np.partition(estimates, k - 1, axis=1)[:, [k - 1]]
    # Rounding moves an estimate by under 2(d + 2)ε(‖a‖² + ‖b‖²), and ‖b‖² ≤ 2‖a‖² + 2‖a − b‖².
    error = 8 * (X_train.shape[1] + 2) * np.finfo(float).eps * (query_norms + abs(kth) + 1e-290)
    return estimates <= kth + 2 * error


def nearest(queries: Floats, X_train: Floats, measure: Measure, k: int) -> Neighbors:
    """Return each query's k least reduced distances and their rows. Of equals, the earlier wins."""
    if measure == 2:  # Euclidean: only the candidates are measured
        query, row = divmod(np.flatnonzero(euclidean_candidates(queries, X_train, k)), len(X_train))
        reduced: Floats = np.empty(len(row))
        for block in blocks(len(row), X_train.shape[1]):
            reduced[block] = reduced_distance(queries[query[block]].T, X_train[row[block]].T, 2)
    else:
        table = distance_table(queries, X_train, measure)
        query, row = np.nonzero(table <= np.partition(table, k - 1, axis=1)[:, [k - 1]])
        reduced = table[query, row]
    order = np.lexsort((reduced, query))  # by query, then by distance; the sort is stable
    first_k = order[np.searchsorted(query, np.arange(len(queries)))[:, None] + np.arange(k)]
    return reduced[first_k], row[first_k]


class Search:
    """Training rows under one metric. If `knn_fast` is there, it gives the same answers sooner."""

    def __init__(self, X: Floats, metric: str | Callable, p: float = 2, algorithm: str = "auto"):
        if metric in ("minkowski", "p"):
            if not (isinstance(p, Real) and (p := float(p)) >= 1):
                raise ValueError(f"p must be a number >= 1, got {p!r}")
            metric = next((name for name in LP_METRICS if LP_METRICS[name] == p), "minkowski")
        elif not callable(metric):
            check_choice("metric", metric, [*METRICS, "minkowski", *ALIASES], ", or a function")
            metric = ALIASES.get(metric, metric)
        self.metric, self.measure = metric, metric if callable(metric) else METRICS.get(metric, p)
        self.X_train, self.engine = check_values(X, self.measure), None
        self.whitener = Whitener(to_dense(X)) if metric == "mahalanobis" else None
        if algorithm != "numpy" and not callable(self.measure) and util.find_spec("knn_fast"):
            self.engine = import_module("knn_fast").Engine(self, algorithm)

    def transform(self, X: Floats, is_query: bool) -> Floats:
        if self.whitener:
            return check_values(self.whitener(to_dense(X)), self.measure)
        return unit_length(to_dense(X), is_query) if self.metric == "cosine" else to_dense(X)

    @cached_property
    def mapped(self) -> Floats:
        return self.transform(self.X_train, is_query=False)

    def to_distance(self, reduced: Floats) -> Floats:
        if self.metric == "cosine":
            return reduced / 2  # between rows of length 1, ‖a − b‖² / 2 = 1 − cos
        return np.sqrt(reduced) if self.measure == 2 else reduced

    def kneighbors(self, X: Floats | None, k: int, n_jobs: int | None = None) -> Neighbors:
        X = self.X_train if X is None else check_values(X, self.measure)
        if self.engine and (found := self.engine.nearest(X, k, n_jobs)):
            return self.to_distance(found[0]), found[1]
        reduced, indices = np.empty((X.shape[0], k)), np.empty((X.shape[0], k), np.intp)
        for block in blocks(X.shape[0], max(self.X_train.shape), BLOCK + self.X_train.size // 2):
            queries = self.transform(X[block], is_query=True)
            reduced[block], indices[block] = nearest(queries, self.mapped, self.measure, k)
        return self.to_distance(reduced), indices


def without_self(distances: Floats, indices: Ints, own: Ints) -> Neighbors:
    """Leave one out: drop row own[i] from the k + 1 neighbours of query i."""
    is_other = indices != own[:, None]
    is_other[is_other.all(axis=1), -1] = False  # k + 1 earlier duplicates hid the row itself
    return distances[is_other].reshape(len(own), -1), indices[is_other].reshape(len(own), -1)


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
    search = Search(to_dense(X_train), metric, p)
    queries = search.transform(check_values(queries, search.measure), is_query=True)
    if search.engine and (table := search.engine.table(queries, search.mapped)) is not None:
        return search.to_distance(table)
    return search.to_distance(distance_table(queries, search.mapped, search.measure))


# 3. The vote. Its arrays have a row for each query, and a column for each neighbour or class.
def neighbor_weights(distances: Floats, weights: str | Callable | None) -> Floats:
    """Return each neighbour's weight: 1, or 1 / distance, or what a function makes of it."""
    if weights in ("uniform", None):
        return np.ones_like(distances)
    with np.errstate(divide="ignore", over="ignore"):
        scaled = np.ldexp(distances, -np.frexp(distances[:, :1].clip(5e-324))[1])  # same ratios
        weight = np.asarray(weights(distances), float) if callable(weights) else 1 / scaled
    if weight.shape != distances.shape or not ((weight >= 0).all() and weight.any(axis=1).all()):
        raise ValueError("weights must have the distances' shape, none negative and not all zero")
    is_exact = np.isinf(weight)  # a query's exact matches, if it has any, vote alone
    return np.where(is_exact.any(axis=1, keepdims=True), is_exact, weight)


def vote(labels: Ints, weight: Floats, n_classes: int, tie_break: str) -> tuple[Floats, Ints]:
    """Return the votes of each class, and the winning class. Of equals, argmax takes the first."""
    queries, votes = np.arange(len(labels)), np.zeros((len(labels), n_classes))
    np.add.at(votes.ravel(), (queries[:, None] * n_classes + labels).ravel(), weight.ravel())
    if tie_break == "lowest":
        return votes, votes.argmax(axis=1)
    support = np.take_along_axis(votes, labels, axis=1)  # of each neighbour's class
    return votes, labels[queries, support.argmax(axis=1)]


# 4. The estimators.
@dataclass(eq=False, repr=False)
class NeighborModel(BaseEstimator):
    n_neighbors: int = 5
    _: KW_ONLY
    metric: str | Callable[..., float] = "minkowski"
    p: float = 2
    metric_params: dict[str, object] | None = None
    weights: str | Callable | None = "uniform"
    algorithm: str = "auto"
    leaf_size: int = 30
    n_jobs: int | None = None
    kneighbors_graph = neighbors.NearestNeighbors.kneighbors_graph  # it calls `kneighbors` below

    def _fit(self, X: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Keep a copy of the rows, and return y as an array. There is no other training."""
        check_count("n_neighbors", self.n_neighbors)
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        if self.weights is not None and not callable(self.weights):
            check_choice("weights", self.weights, WEIGHTS)
        if isinstance(X, neighbors.NearestNeighbors):
            raise ValueError("fit needs the training rows, not a fitted NearestNeighbors")
        rows, targets = validation.validate_data(self, X, y, copy=True, multi_output=True, **ROWS)
        if not (sparse.issparse(rows) or self.metric == "precomputed" or self.metric_params):
            self.search_ = Search(rows, self.metric, self.p, self.algorithm)
        elif util.find_spec("knnlab"):
            self.search_ = import_module("knnlab.neighbors.extras").make_search(rows, self)
        else:
            raise ValueError("sparse rows, precomputed and metric_params need the package knnlab")
        self.n_samples_fit_, self.effective_metric_ = rows.shape[0], self.search_.metric
        return targets

    def kneighbors(
        self, X: Queries = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Neighbors | Ints:
        """Return the (m, k) distances and the (m, k) row numbers, nearest first."""
        validation.check_is_fitted(self)
        k = check_count("k", self.n_neighbors if n_neighbors is None else n_neighbors)
        n, left_out = self.n_samples_fit_, int(X is None)
        if k > n - left_out:
            raise ValueError(f"k = {k} is more than the {n - left_out} training rows")
        queries = None if left_out else validation.validate_data(self, X, reset=False, **ROWS)
        found = self.search_.kneighbors(queries, k + left_out, self.n_jobs)
        found = without_self(*found, own=np.arange(n)) if left_out else found
        return found if return_distance else found[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = self.metric not in ("precomputed", "mahalanobis")
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class KNNClassifier(ClassifierMixin, NeighborModel):
    """Gives a query the class that most of its k nearest training rows have.

    Parameters
    ----------
    n_neighbors : int, default=5
    metric : a name in METRICS, "minkowski" (default), "precomputed" or a function of two rows
    p, metric_params : float and dict
        Minkowski's power, by default 2 (Euclidean); and w, V or VI, as in scikit-learn.
    weights : {"uniform", "distance"} or a function of the distances, default="uniform"
    tie_break : {"nearest", "lowest"}, default="nearest"
        A tied vote goes to the class with the nearest neighbour, or with the lowest label.
    algorithm, leaf_size, n_jobs : str, int and int
        These change only the time. algorithm="numpy" runs nothing but this file's code.

    Examples
    --------
    >>> KNNClassifier(2).fit([[0], [3]], ["B", "A"]).predict([[1]]).tolist()
    ['B']
    """

    tie_break: str = "nearest"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the (n, d) rows. `classes_` lists the classes, and `labels_` numbers each row's."""
        check_choice("tie_break", self.tie_break, TIE_BREAKS)
        classes = validation.column_or_1d(self._fit(X, y), warn=True)
        multiclass.check_classification_targets(classes)
        self.classes_, self.labels_ = np.unique(classes, return_inverse=True)
        return self

    def _voters(self, X: Queries) -> tuple[Ints, Floats]:
        distances, indices = self.kneighbors(X)
        return self.labels_[indices], neighbor_weights(distances, self.weights)

    def predict(self, X: Queries) -> np.ndarray:
        """Return the (m,) winning classes. X=None leaves each training row out in turn."""
        labels, weight = self._voters(X)
        winners, n_classes = np.empty(len(labels), np.intp), len(self.classes_)
        for block in blocks(len(labels), n_classes):
            _, winners[block] = vote(labels[block], weight[block], n_classes, self.tie_break)
        return self.classes_[winners]

    def predict_proba(self, X: Queries) -> Floats:
        """Return the (m, classes) shares of the vote. A tie's winner leads by the last bit."""
        votes, winners = vote(*self._voters(X), len(self.classes_), self.tie_break)
        shares = votes / votes.sum(axis=1, keepdims=True)
        tied = np.flatnonzero(shares.argmax(axis=1) != winners)
        shares[tied, winners[tied]] = np.nextafter(shares[tied, winners[tied]], 1)
        return shares


class KNNRegressor(RegressorMixin, MultiOutputMixin, NeighborModel):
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
        weight, targets = neighbor_weights(distances, self.weights), self.targets_[indices]
        if targets.ndim == 3:  # several outputs share the weights
            weight = weight[:, :, None]
        return (weight * targets).sum(axis=1) / weight.sum(axis=1)


# 5. Helpers.
ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree", "numpy")
WEIGHTS = ("uniform", "distance")
TIE_BREAKS = ("nearest", "lowest")
BLOCK = 2**19  # values that are worked on at a time
DTYPES = [float, "float32", "int16", "uint16", "int8", "uint8", bool]  # others become the first
ROWS = {"accept_sparse": "csr", "dtype": DTYPES, "order": "C", "ensure_all_finite": False}


def blocks(rows: int, width: int, size: int = BLOCK) -> list[slice]:
    step = max(1, size // width)
    return [slice(start, start + step) for start in range(0, rows, step)]


def to_dense(X: Floats | sparse.sparray) -> Floats:
    return np.asarray(X if isinstance(X, np.ndarray) else X.toarray(), float)


def check_choice(name: str, value: object, choices: Collection[str], more: str = "") -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}{more}")


def check_count(name: str, value: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number >= 1, got {value!r}")
    return int(value)


def check_values(X: Floats, measure: Measure) -> Floats:
    room = np.finfo(float).max / X.shape[1]
    limit = (np.sqrt(room) if measure == 2 else room) / 2.001  # beyond it a sum could overflow
    if not -limit <= X.min() <= X.max() <= limit:
        i, j = np.argwhere((X != X) + (abs(X) > limit))[0]
        raise ValueError(f"X has {X[i, j]} at row {i}, column {j}; it is NaN, inf or too large")
    return X


def __getattr__(name: str) -> object:
    """Pickles of earlier releases name things that are gone. knnlab converts them."""
    if name.startswith("_") or not util.find_spec("knnlab"):
        raise AttributeError(name)
    return getattr(import_module("knnlab.neighbors.stored"), name)
