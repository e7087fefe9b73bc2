"""k nearest neighbours: measure, sort, vote.

1. The whole method
2. The distances and the vote
3. The classifier and the regressor
4. The search for many queries at once, and what keeps it exact. Skip this at first.

A *row* is one sample, and a *query* is a row whose class we want to know. Throughout, there are
n training rows, m queries and d features, and each query gets k neighbours.

This file, knn_core.py, is complete, and defines what "nearest" means. It needs NumPy, SciPy and
scikit-learn. To try a change, copy it under another name, such as my_core.py, edit the copy, and
import from that. A copy runs just as it is written. The original normally leaves its search to the
quicker package knn_fast, which does not see an edit; algorithm="numpy" stops that.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, lru_cache, partial
from importlib import import_module
from importlib.util import find_spec
from numbers import Integral, Real
from pathlib import Path
from sys import float_info
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics.pairwise import check_pairwise_arrays
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

# 1. The whole method ------------------------------------------------------------------------------


def classify(X_train: NDArray, y_train: NDArray, query: NDArray, k: int) -> object:
    """Return the class that most of the query's k nearest training rows have.

    >>> classify(np.array([[0.0], [1], [2], [9]]), np.array([7, 8, 8, 7]), np.array([0.2]), k=3)
    np.int64(8)
    """
    # Pixels often have the type uint8, in which 1 − 2 is 255. So we work in floats.
    differences = np.asarray(X_train, dtype=float) - query
    distances = np.sqrt((differences**2).sum(axis=1))
    order = np.argsort(distances, kind="stable")  # of equal distances, the earlier row is nearer
    votes = Counter(y_train[order[:k]])  # how often each class occurs among the k nearest
    # Of classes with equal votes, most_common puts first the one that it met first: the nearest.
    winner, _count = votes.most_common()[0]
    return winner


# 2. The distances and the vote --------------------------------------------------------------------

# These names are for type hints, such as `a: Floats`, which only tell the reader what a value is.
Floats = NDArray
Ints = NDArray
Distance = Any  # one float, as far as sections 1 to 3 are concerned
Neighbors = tuple[Floats, Ints]  # the (m, k) distances and training rows' numbers, nearest first
Queries = ArrayLike | None  # (m, d) rows; None means "each training row, leaving itself out"

# Each distance takes two rows, a and b, of d features. Where we write `sum`, it is Python's own,
# which adds the features from first to last. NumPy's has an order of its own, so its last digit can
# differ between computers. That is good enough for `classify`, but these are the definitions.
# An axis=0 changes nothing for two rows. It is there for a shortcut in section 4, which a function
# of yours need not care about.


def abs_differences(a: Floats, b: Floats) -> Floats:
    """Return |a − b| for each feature, in floats."""
    return np.abs(np.subtract(a, b, dtype=float))


def manhattan(a: Floats, b: Floats) -> Distance:
    """Return Σ |a − b|."""
    return sum(abs_differences(a, b))


def squared_euclidean(a: Floats, b: Floats) -> Distance:
    """Return Σ (a − b)²."""
    return sum(abs_differences(a, b) ** 2)


def euclidean(a: Floats, b: Floats) -> Distance:
    """Return √Σ (a − b)².

    The classifier never calls this. The squares have the same order, so it sorts by those, and
    takes only the neighbours' roots. To change this distance, edit `squared_euclidean`. That
    changes "cosine" and "mahalanobis" too, which build on it.
    """
    return np.sqrt(squared_euclidean(a, b))


def chebyshev(a: Floats, b: Floats) -> Distance:
    """Return the largest |a − b|."""
    return abs_differences(a, b).max(axis=0)


def minkowski(a: Floats, b: Floats, p: float) -> Distance:
    """Return (Σ |a − b|^p)^(1/p).

    `power(x, p)`, from section 4, is x**p with the same rounding on every computer.
    """
    # A large p could overflow. So we divide by the largest difference, and multiply by it last.
    largest = chebyshev(a, b)
    divisor = np.where(largest > 0, largest, 1)  # equal rows would give 0 / 0
    total = sum(power(abs_differences(a, b) / divisor, p))
    return largest * power(total, 1 / p)


def hamming(a: Floats, b: Floats) -> Distance:
    """Return the share of the features that differ."""
    return np.mean(abs_differences(a, b) > 0, axis=0)


def cosine(a: Floats, b: Floats) -> Distance:
    """Return 1 − the cosine of the angle between two rows, neither of which is all zeros.

    The classifier never calls this. It scales all rows to length 1, by `unit_length` in section 4,
    and half their `squared_euclidean` is then this distance. It puts a row of zeros at distance 1
    from every row. To try a variant, write it under a new name, and list that in METRICS.
    """
    return 1 - np.dot(a / np.linalg.norm(a), b / np.linalg.norm(b))


def mahalanobis(a: Floats, b: Floats, VI: Floats) -> Distance:
    """Return √((a − b)ᵀ VI (a − b)). VI is the inverse of the training rows' covariance matrix.

    The classifier never calls this. It maps all rows so that their covariance matrix becomes the
    identity, by `Whitener` in section 4, and their Euclidean distance is then this one. To try a
    variant, write it as a function of just two rows under a new name, and list that in METRICS.
    """
    difference = np.subtract(a, b, dtype=float)
    return np.sqrt(difference @ VI @ difference)


# A *metric* is a way to measure distance. To add one, write a function of two rows and list it
# here. The classifier also knows metric="minkowski", which is not one metric, but one for each p.
METRICS: dict[str, Callable] = {
    "euclidean": euclidean,
    "manhattan": manhattan,
    "chebyshev": chebyshev,
    "mahalanobis": mahalanobis,
    "cosine": cosine,
    "hamming": hamming,
}
LP_NAMES = {2: "euclidean", 1: "manhattan", np.inf: "chebyshev"}  # Minkowski's, also called Lp
ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean", "infinity": "chebyshev"}
WEIGHTS = ("uniform", "distance")
TIE_BREAKS = ("nearest", "lowest")
HUGE_WEIGHT = 1e300  # a larger one counts as infinite, since a sum of such weights could overflow


def neighbor_weights(distances: Floats, weights: str | Callable | None) -> Floats:
    """Given the neighbours' (m, k) distances, return how much each one's vote counts.

    `weights` names the rule: "uniform" or None, "distance", or a function of the distances.
    """
    if weights is None or weights == "uniform":
        return np.ones_like(distances)
    with np.errstate(all="ignore"):  # 1 / 0 gives inf, and we want no warning about it
        if callable(weights):
            vote_weights = np.asarray(weights(distances), dtype=float)
        else:
            vote_weights = 1 / distances
    if vote_weights.shape != distances.shape:
        raise ValueError("weights must have the distances' shape")
    if not (vote_weights >= 0).all() or not (vote_weights > 0).any(axis=1).all():
        raise ValueError("weights must be numbers, none negative and not all zero for a query")

    # An infinite weight, as 1 / 0 gives, marks an exact match. If a query has any matches, they get
    # one vote each, and its other neighbours get none.
    is_match = vote_weights > HUGE_WEIGHT
    has_match = is_match.any(axis=1, keepdims=True)
    return np.where(has_match, is_match.astype(float), vote_weights)


def vote(labels: Ints, vote_weights: Floats, n_classes: int, tie_break: str) -> tuple[Floats, Ints]:
    """Return each query's votes for each class, (m, n_classes), and its winning class, (m,).

    The classes are numbered from 0. labels[i, j] is the class of query i's j-th nearest
    neighbour, and vote_weights[i, j] is how much that neighbour's vote counts.
    """
    m, k = labels.shape
    each_query = np.arange(m)
    votes = np.zeros((m, n_classes))
    for j in range(k):  # the j-th neighbours of all queries vote at once
        votes[each_query, labels[:, j]] += vote_weights[:, j]

    # Of equal values, argmax takes the first.
    if tie_break == "lowest":
        return votes, votes.argmax(axis=1)
    # support[i, j] is the votes for the class of query i's j-th neighbour. The neighbours are
    # sorted, so the first with the most support is the nearest one whose class wins.
    support = np.take_along_axis(votes, labels, axis=1)
    deciding_neighbor = support.argmax(axis=1)
    return votes, labels[each_query, deciding_neighbor]


# 3. The classifier and the regressor --------------------------------------------------------------
# They follow scikit-learn's customs. The constructor only stores the parameters. `fit` learns, and
# what it learns has a name that ends in _. `predict` answers, and `score` grades the answers.
#
# From scikit-learn come BaseEstimator, which lets its tools copy and print a model; ClassifierMixin
# and RegressorMixin, which supply `score` (the accuracy, or R²); and validate_data, which turns
# lists and tables into arrays, and checks that the queries have the training rows' columns.
#
# From section 4 comes `make_search`. The *search* that it returns does the measuring and sorting of
# `classify`, for many queries at once: search.kneighbors(queries, k) gives their Neighbors.
# A function named check_… raises an error if its argument is wrong. Some also return that argument.

ROW_CHECKS = {  # the options that validate_data gets
    "accept_sparse": "csr",  # a SciPy matrix that stores only its non-zero values will do
    # Rows of these types are kept as they are, to save memory. Any other becomes the first.
    "dtype": ["float64", "float32", "int16", "uint16", "int8", "uint8", "bool"],
    "order": "C",  # each row's values lie together in memory
    "ensure_all_finite": False,  # the search refuses NaN and inf itself, and says where they are
}


# `dataclass` writes the constructor, which stores each listed parameter: self.p = p, and so on.
# Its two options keep it from also writing how models are compared and printed.
@dataclass(eq=False, repr=False)
class NeighborModel(BaseEstimator):
    """What the classifier and the regressor share: keeping the rows, and finding the nearest."""

    n_neighbors: int = 5  # this is k; KNNClassifier's docstring explains the others
    _: KW_ONLY  # this is no parameter: it says that those below must be given by name
    metric: str | Callable = "minkowski"
    p: float = 2
    metric_params: dict | None = None
    weights: str | Callable | None = "uniform"
    algorithm: str = "auto"
    leaf_size: int = 30
    n_jobs: int | None = None

    def _fit(self, X: ArrayLike, y: ArrayLike) -> NDArray:
        """Keep a copy of the rows, make their search, and return y as an array."""
        check_count("n_neighbors", self.n_neighbors)
        check_n_jobs(self.n_jobs)
        if self.weights is not None and not callable(self.weights):
            check_choice("weights", self.weights, WEIGHTS)
        # multi_output lets y have several columns, as a regressor's may.
        X_train, y_train = validate_data(self, X, y, copy=True, multi_output=True, **ROW_CHECKS)
        search_params: dict = {
            "metric": self.metric,
            "p": self.p,
            "metric_params": deepcopy(self.metric_params),  # a copy, even of the arrays in it
            "algorithm": self.algorithm,
        }
        self.search_ = make_search(X_train, **search_params)
        self.X_train_ = X_train
        self.search_params_ = search_params
        self.n_samples_fit_ = len(y_train)  # this is n
        self.effective_metric_ = self.search_.metric  # "euclidean", say, for minkowski with p = 2
        return y_train

    def kneighbors(
        self, X: Queries = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Neighbors | Ints:
        """Return the (m, k) distances and row numbers of each query's nearest training rows.

        With X=None each training row is a query, and gets the nearest of the other rows.
        """
        check_is_fitted(self)  # that `fit` has been called
        check_n_jobs(self.n_jobs)
        if n_neighbors is None:
            n_neighbors = self.n_neighbors
        k = check_count("k", n_neighbors)
        n = self.n_samples_fit_
        if k > n:
            raise ValueError(f"k = {k} is more than the {n} training rows")

        if X is None:
            if k == n:
                raise ValueError(f"k = {k} is more than the {n - 1} training rows that are left")
            # To the search, None means all training rows. Each will find itself, so we ask for
            # one more neighbour, and then drop that one.
            distances, indices = self.search_.kneighbors(None, k + 1, self.n_jobs)
            distances, indices = without_self(distances, indices, np.arange(n))
        else:  # reset=False compares the queries' columns with those that `fit` saw
            queries = validate_data(self, X, reset=False, **ROW_CHECKS)
            distances, indices = self.search_.kneighbors(queries, k, self.n_jobs)
        if return_distance:
            return distances, indices
        return indices

    # The rest of this class has nothing to do with the method, and can be skipped. It serves
    # scikit-learn's tools, and `pickle`, the module with which Python saves objects in files.

    kneighbors_graph = NearestNeighbors.kneighbors_graph  # the neighbours as a sparse (m, n) matrix

    def __sklearn_tags__(self) -> Tags:
        """Tell scikit-learn's tools what kind of X this model takes."""
        tags = super().__sklearn_tags__()
        is_precomputed = self.metric == "precomputed"
        tags.input_tags.pairwise = is_precomputed
        tags.input_tags.positive_only = is_precomputed
        tags.input_tags.sparse = self.metric not in ("precomputed", "mahalanobis")
        return tags

    def __getstate__(self) -> dict:
        """Return what `pickle` saves of a model: its parameters and arrays, but not the search."""
        state = dict(super().__getstate__())
        state.pop("search_", None)
        if "X_train_" in state:
            state.pop("mapped_", None)  # an old release's name for the rows, now outdated
        return state

    def __setstate__(self, state: dict) -> None:
        """Load what `pickle` saved. `upgraded`, in section 4, converts what older releases did."""
        super().__setstate__(upgraded(state))

    @cached_property
    def search_(self) -> SearchLike:
        """Make the search again for a loaded model.

        Python calls this when self.search_ is read but has not been set, and keeps the result.
        """
        return make_search(self.X_train_, **self.search_params_)


@dataclass(eq=False, repr=False, kw_only=True)  # it adds tie_break, which must be given by name
class KNNClassifier(ClassifierMixin, NeighborModel):
    """Gives a query the class that most of its k nearest training rows have.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number k of neighbours.
    metric : str or function, default="minkowski"
        "minkowski", a name in METRICS, or a function of two rows. With "precomputed", each row of
        X holds no features, but its distances to the n training rows.
    p : float, default=2
        The power of "minkowski". With 2 it is the Euclidean distance.
    metric_params : dict, optional
        For "minkowski", a weight for each feature, as {"w": …}. For "mahalanobis", the covariance
        matrix as {"V": …}, or its inverse as {"VI": …}. Only knn_fast has these searches.
    weights : {"uniform", "distance"} or a function of the distances, default="uniform"
        Whether each neighbour's vote counts 1, or 1 / its distance.
    tie_break : {"nearest", "lowest"}, default="nearest"
        A tied vote goes to the class with the nearest neighbour, or with the lowest label.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree", "numpy"}, default="auto"
        How knn_fast is to search. All ways find the same neighbours. With "numpy", this file's
        own search is used, so that an edit of this file takes effect.
    leaf_size : int, default=30
        It is accepted, as scikit-learn has it, but not used.
    n_jobs : int, optional
        The number of threads of knn_fast's search. None means every core.

    Attributes
    ----------
    X_train_, y_train_ : arrays of shapes (n, d) and (n,)
        The training rows and their classes.
    classes_ : array of shape (n_classes,)
        The different classes, sorted.
    labels_ : array of shape (n,)
        Each training row's class as a number: its place in `classes_`.

    Examples
    --------
    >>> KNNClassifier(2).fit([[0], [3]], ["B", "A"]).predict([[1]]).tolist()
    ['B']
    """

    tie_break: str = "nearest"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the (n, d) rows and their (n,) classes. Return the model itself."""
        check_choice("tie_break", self.tie_break, TIE_BREAKS)
        y_train = self._fit(X, y)
        y_train = column_or_1d(y_train, warn=True)  # (n, 1) becomes (n,), with a warning
        check_classification_targets(y_train)  # measurements, such as 0.37, are no classes
        # ["B", "A", "B"] gives the classes ["A", "B"], and the labels [1, 0, 1].
        self.classes_, self.labels_ = np.unique(y_train, return_inverse=True)
        return self

    @property  # so that it is read as model.y_train_, without brackets
    def y_train_(self) -> NDArray:
        """The training rows' classes, as `fit` was given them."""
        return self.classes_[self.labels_]

    def _voters(self, X: Queries) -> tuple[Ints, Floats]:
        """Return the neighbours' (m, k) class numbers, and how much each one's vote counts."""
        distances, indices = self.kneighbors(X)
        return self.labels_[indices], neighbor_weights(distances, self.weights)

    def predict(self, X: Queries) -> NDArray:
        """Return the (m,) winning classes. X=None predicts each training row from the others."""
        labels, vote_weights = self._voters(X)
        m, n_classes = len(labels), len(self.classes_)
        winners = np.empty(m, dtype=int)
        # The (m, n_classes) votes could fill the memory. So `blocks`, from section 4, divides the
        # queries into slices, such as 0:5000 and 5000:10000. Most often there is just one.
        for block in blocks(m, n_classes):
            _, winners[block] = vote(labels[block], vote_weights[block], n_classes, self.tie_break)
        return self.classes_[winners]

    def predict_proba(self, X: Queries) -> Floats:
        """Return each class's probability, (m, n_classes): its share of the vote."""
        labels, vote_weights = self._voters(X)
        votes, winners = vote(labels, vote_weights, len(self.classes_), self.tie_break)
        shares = votes / votes.sum(axis=1, keepdims=True)
        # Users expect shares.argmax to be the predicted class, but in a tie it is the lowest one.
        # Where those differ, the winner's share is raised to the next float, by about 1e-16.
        differing = np.flatnonzero(shares.argmax(axis=1) != winners)
        winning_shares = shares[differing, winners[differing]]
        shares[differing, winners[differing]] = np.nextafter(winning_shares, np.inf)
        return shares


# Its constructor is NeighborModel's. MultiOutputMixin tells scikit-learn that y may be a table.
class KNNRegressor(RegressorMixin, MultiOutputMixin, NeighborModel):
    """Gives a query the weighted mean of the targets of its k nearest training rows.

    Parameters
    ----------
    n_neighbors, metric, p, metric_params, weights, algorithm, leaf_size, n_jobs : see KNNClassifier

    Attributes
    ----------
    X_train_, y_train_ : arrays of shapes (n, d), and (n,) or (n, n_outputs)
        The training rows and their targets, which are the numbers to predict.

    Examples
    --------
    >>> KNNRegressor(2).fit([[0], [1], [9]], [10, 20, 99]).predict([[0.4]]).tolist()
    [15.0]
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the (n, d) rows and their targets. Return the model itself."""
        y_train = self._fit(X, y)
        # This returns a copy in floats, of the shape (n,) or (n, n_outputs).
        self.y_train_ = check_array(y_train, ensure_2d=False, dtype=float, copy=True)
        return self

    def predict(self, X: Queries) -> Floats:
        """Return the (m,) or (m, n_outputs) means."""
        distances, indices = self.kneighbors(X)
        targets = self.y_train_[indices]  # (m, k), or (m, k, n_outputs)
        vote_weights = neighbor_weights(distances, self.weights)
        if targets.ndim == 3:  # all outputs share the weights
            vote_weights = vote_weights[:, :, np.newaxis]
        return (vote_weights * targets).sum(axis=1) / vote_weights.sum(axis=1)


def without_self(distances: Floats, indices: Ints, own_rows: Ints) -> Neighbors:
    """Leave one out: query i is training row own_rows[i], so drop that from its k + 1 nearest."""
    m, k = len(indices), indices.shape[1] - 1
    is_kept = indices != own_rows[:, np.newaxis]
    # Of equal distances the earlier row is nearer. So a row with k + 1 duplicates before it does
    # not find itself, and drops its last neighbour instead.
    lacks_self = is_kept.all(axis=1)
    is_kept[lacks_self, -1] = False
    return distances[is_kept].reshape(m, k), indices[is_kept].reshape(m, k)


# 4. The search, and what keeps it exact. This can be skipped at first. ----------------------------
# Rows are ranked by a *measure*: the distance, or its square where that spares a root.

ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree", "numpy")
BLOCK = 2**19  # values that are worked on at a time
EPSILON = float_info.epsilon  # twice the share of a result that one rounding can lose
UNDERFLOW = 1e-290  # times EPSILON, this is more than a product can lose by underflowing to 0
WIDEST_DIFFERENCE = 2.001  # between −x and x lie 2x; the rest is a margin for rounding
NOISE_IN_VARIANCE = 16 * EPSILON  # for each feature, as a share of the largest variance


class SearchLike(Protocol):
    """What a model needs of a search. `Search` has it, and so has each search of knn_fast."""

    @property
    def metric(self) -> str | Callable:
        """The metric's usual name, or the user's function."""

    def kneighbors(self, X: Floats | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k nearest training rows. X=None stands for the training rows."""


def make_search(
    X: Floats,
    metric: str | Callable,
    p: float = 2,
    metric_params: dict | None = None,
    algorithm: str = "auto",
) -> SearchLike:
    """Return the search among the training rows X.

    knn_fast finds the same neighbours sooner, and has the searches that this file lacks. It builds
    on the module named knn_core, so it can serve no copy under another name.
    """
    check_choice("algorithm", algorithm, ALGORITHMS)
    if __name__ == "knn_core" and find_spec("knn_fast"):
        from knn_fast import searches

        is_original = Path(__file__).with_name("knn_fast").is_dir()
        if not is_original:  # a copy that kept its name may have been edited too
            algorithm = "numpy"
        return searches.make_search(X, metric, p, metric_params, algorithm)
    if sparse.issparse(X) or metric == "precomputed" or metric_params:
        raise ValueError(
            "this copy has no search for sparse rows, precomputed or metric_params; "
            "those need the module knn_core of the package knnlab"
        )
    return Search(X, metric, p)


def metric_name(metric: str, p: float) -> str:
    """Return the usual name of a metric, which is "manhattan" for "l1", and for p = 1."""
    if metric in ("minkowski", "p"):
        if not (isinstance(p, Real) and p >= 1):
            raise ValueError(f"p must be a number >= 1, got {p!r}")
        return LP_NAMES.get(p, "minkowski")
    check_choice("metric", metric, [*METRICS, "minkowski", *ALIASES])
    return ALIASES.get(metric, metric)


class Search:
    """Training rows under one metric."""

    def __init__(self, X: Floats, metric: str | Callable, p: float) -> None:
        self.metric = metric if callable(metric) else metric_name(metric, p)
        self.measure: Callable
        if callable(self.metric):
            self.measure = self.metric
        elif self.metric in ("euclidean", "cosine", "mahalanobis"):
            self.measure = squared_euclidean  # the last two transform the rows first
        elif self.metric == "minkowski":
            self.measure = partial(minkowski, p=float(p))
        else:
            self.measure = METRICS[self.metric]
        self.X_train = check_values(X, self.measure)
        self.whitener = Whitener(to_dense(X)) if self.metric == "mahalanobis" else None

    def transform(self, X: Floats, is_query: bool) -> Floats:
        """Return rows as they are measured."""
        X = to_dense(X)
        if self.whitener:
            return check_values(self.whitener(X))
        if self.metric == "cosine":
            return unit_length(X, is_query)
        return X

    @cached_property
    def transformed(self) -> Floats:
        """The training rows as they are measured."""
        return self.transform(self.X_train, is_query=False)

    def to_distance(self, measured: Floats) -> Floats:
        """Turn measures into distances."""
        if self.metric == "cosine":
            return measured / 2  # between rows of length 1, ‖a − b‖² / 2 = 1 − cos
        if self.metric in ("euclidean", "mahalanobis"):
            return np.sqrt(measured)
        return measured

    def distances(self, X: Floats) -> Floats:
        """Return the (m, n) distances to the training rows."""
        queries = self.transform(check_values(X, self.measure), is_query=True)
        return self.to_distance(distance_table(queries, self.transformed, self.measure))

    def kneighbors(self, X: Floats | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k nearest training rows, on one thread. X=None stands for those rows."""
        X = self.X_train if X is None else check_values(X, self.measure)
        m, (n, d) = X.shape[0], self.X_train.shape
        measured, indices = np.empty((m, k)), np.empty((m, k), dtype=np.intp)
        size = BLOCK + n * d // 2  # each block reads all training rows, so it grows with them
        for block in blocks(m, max(n, d), size):
            queries = self.transform(X[block], is_query=True)
            measured[block], indices[block] = nearest(queries, self.transformed, self.measure, k)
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
    if metric == "precomputed":
        raise ValueError('"precomputed" distances are there already; name a metric')
    queries, X_train = check_pairwise_arrays(X, Y, ensure_all_finite=False)
    search = make_search(to_dense(X_train), metric, p)
    assert isinstance(search, Search)  # as it is for all dense rows without metric_params
    return search.distances(queries)


def distance_table(queries: Floats, X_train: Floats, measure: Callable) -> Floats:
    """Measure all (m, n) pairs."""
    (m, d), n = queries.shape, len(X_train)
    if not has_shortcut(measure, d):
        # Pair by pair. `partial` hides a name that SciPy might take for one of its own metrics.
        return check_array(cdist(queries, X_train, partial(measure)), input_name="distance")
    table = np.empty((n, m))
    for block in blocks(n, m * d, 4 * BLOCK):
        table[block] = all_pairs(queries, X_train[block], measure)
    return table.T


def all_pairs(queries: Floats, X_train: Floats, measure: Callable) -> Floats:
    """Return the (n, m) measures by one call.

    The distances of section 2 add along the first axis. Given the features along that axis, and
    the rows along two others, broadcasting makes them measure every pair.
    """
    a = np.ascontiguousarray(queries.T)[:, np.newaxis, :]  # (d, 1, m)
    b = X_train.T[:, :, np.newaxis]  # (d, n, 1)
    return measure(a, b)


def has_shortcut(measure: Callable, d: int) -> bool:
    """Say whether a measure is one of section 2's, and has not been edited so as to lose that."""
    function = measure.func if isinstance(measure, partial) else measure
    if function not in (squared_euclidean, manhattan, chebyshev, minkowski, hamming):
        return False
    return shortcut_is_right(measure, d)


@lru_cache
def shortcut_is_right(measure: Callable, d: int) -> bool:
    """Try `all_pairs` on a few made-up rows, and the formula of `euclidean_candidates` too."""
    rows = np.random.default_rng(0).normal(scale=100, size=(5, d))
    queries, X_train = rows[:2], rows[2:]
    one_by_one = cdist(X_train, queries, partial(measure))
    is_plain_sum_of_squares = np.allclose(one_by_one, cdist(X_train, queries, "sqeuclidean"))
    if measure is squared_euclidean and not is_plain_sum_of_squares:
        return False
    try:
        together = all_pairs(queries, X_train, measure)
    except (ValueError, TypeError, IndexError):  # it is written for just two rows
        return False
    return np.shape(together) == one_by_one.shape and np.allclose(together, one_by_one)


def euclidean_candidates(queries: Floats, X_train: Floats, k: int) -> NDArray:
    """Mark the rows that may be among a query's k nearest, by ‖a‖² − 2a·b + ‖b‖²."""
    d = X_train.shape[1]
    query_norms = np.vecdot(queries, queries)[:, np.newaxis]
    estimates = query_norms - 2 * queries @ X_train.T + np.vecdot(X_train, X_train)
    kth = np.partition(estimates, k - 1)[:, [k - 1]]
    # That formula is fast but inexact, so we keep a margin of safety.
    # Rounding moves an estimate by under 2(d + 2)ε(‖a‖² + ‖b‖²),
    # and ‖b‖² ≤ 2‖a‖² + 2‖a − b‖².
    error = 8 * (d + 2) * EPSILON * (query_norms + np.abs(kth) + UNDERFLOW)
    return estimates <= kth + 2 * error


def nearest(queries: Floats, X_train: Floats, measure: Callable, k: int) -> Neighbors:
    """Return each query's k least measures and their rows. Ties go to the earlier."""
    n, d = X_train.shape
    # Candidate i is a pair: query[i] with training row row[i], at measured[i].
    if measure is squared_euclidean and has_shortcut(measure, d):
        is_candidate = euclidean_candidates(queries, X_train, k)
        query, row = divmod(np.flatnonzero(is_candidate), n)
        measured = np.empty(len(row))
        for block in blocks(len(row), d):
            measured[block] = measure(queries[query[block]].T, X_train[row[block]].T)
    else:
        table = distance_table(queries, X_train, measure)
        kth = np.partition(table, k - 1)[:, [k - 1]]
        query, row = np.nonzero(table <= kth)
        measured = table[query, row]
    order = np.lexsort((measured, query))  # a stable sort by query, then by measure
    _, starts = np.unique(query, return_index=True)  # where each query's pairs begin
    kept = order[starts[:, np.newaxis] + np.arange(k)]
    return measured[kept], row[kept]


def unit_length(X: Floats, is_query: bool) -> Floats:
    """Scale rows to length 1. Two extra columns put a row of zeros at distance 1 from all."""
    largest = np.abs(X).max(axis=1, keepdims=True)
    X = X / zero_to_inf(largest)  # so that no square overflows
    lengths = np.sqrt(sum(X.T**2))
    X *= 1 / zero_to_inf(lengths)[:, np.newaxis]
    # A training row of zeros points along the first extra axis, and such a query along the second.
    extra = np.zeros((len(X), 2))
    extra[:, 1 if is_query else 0] = lengths == 0
    return np.hstack([X, extra])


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
            axes, lengths, _ = np.linalg.svd(Z.T, full_matrices=False)
            squares = lengths**2
        else:
            squares, axes = np.linalg.eigh(Z.T @ Z)
        is_constant = squares <= squares.max() * d * NOISE_IN_VARIANCE
        squares[is_constant] = np.inf  # which gives those directions the weight 0
        self.matrix = axes * np.sqrt((n - 1) / squares) / std[:, np.newaxis]

    def __call__(self, X: Floats) -> Floats:
        return product_in_order((X - self.origin) / self.span, self.matrix)


def product_in_order(X: Floats, matrix: Floats) -> Floats:
    """Return X @ matrix, summed in the features' order so that equal rows stay equal."""
    product = np.zeros((len(X), matrix.shape[1]))
    for j in range(X.shape[1]):
        product += np.outer(X[:, j], matrix[j])
    return product


def power(number: Distance, p: float) -> Distance:
    """Return number**p by products and square roots. `**` rounds differently on some CPUs."""
    whole, fraction = int(p), p % 1
    result = 1
    square = number
    while whole > 0:  # by its binary digits: x^5 = x · x^4
        if whole % 2 == 1:
            result = result * square
        square = square * square
        whole //= 2
    root = number
    while fraction > 0:  # likewise: x^0.75 = √x · √√x
        root = np.sqrt(root)
        fraction *= 2
        if fraction >= 1:
            result = result * root
            fraction -= 1
    return result


def zero_to_inf(divisors: Floats) -> Floats:
    """Replace each 0 by infinity, so that dividing by it gives 0."""
    return np.where(divisors > 0, divisors, np.inf)


def blocks(rows: int, width: int, size: int = BLOCK) -> list[slice]:
    """Divide rows of some width into blocks of about `size` values."""
    step = max(1, size // width)
    return [slice(start, start + step) for start in range(0, rows, step)]


def to_dense(X: Any) -> Floats:
    """Return dense or sparse rows as an array of floats."""
    if sparse.issparse(X):
        X = X.toarray()
    return np.asarray(X, dtype=float)


def check_choice(name: str, value: object, choices: Collection) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


def check_count(name: str, value: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number >= 1, got {value!r}")
    return int(value)


def check_n_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}")


def check_values(X: Floats, measure: Callable = squared_euclidean) -> Floats:
    """Return X, but refuse NaN, and values so large that a sum over the features could overflow."""
    largest_term = np.float64(float_info.max / X.shape[1])
    largest_difference = np.sqrt(largest_term) if measure is squared_euclidean else largest_term
    limit = largest_difference / WIDEST_DIFFERENCE
    if -limit <= X.min() and X.max() <= limit:  # with NaN, both are false
        return X
    values = X.data if sparse.issparse(X) else X.ravel()
    first = np.argmax(np.isnan(values) | (np.abs(values) > limit))
    if sparse.issparse(X):
        entries = sparse.coo_array(X)
        i, j = entries.row[first], entries.col[first]
    else:
        i, j = np.unravel_index(first, X.shape)
    raise ValueError(f"X has {values[first]} at row {i}, column {j}; it is NaN, inf or too large")


def upgraded(state: dict) -> dict:
    """Return a pickled model's attributes under today's names.

    Plain models since format 4 open beside this file alone. All older ones need knnlab.
    """
    is_image_model = "shortlist" in state
    if "search_" in state or "mapped_" in state or is_image_model:
        state = import_module("knnlab.stored").upgraded_model(state)
    if "training_" in state:
        state["X_train_"], metric, p, metric_params, algorithm = state.pop("training_")
        state["search_params_"] = {
            "metric": metric,
            "p": p,
            "metric_params": metric_params,
            "algorithm": algorithm,
        }
    if "targets_" in state:
        state["y_train_"] = state.pop("targets_")
    return state


def __getattr__(name: str) -> object:
    """Pickles of earlier releases name two things that are gone."""
    if name not in ("NeighborSearch", "half"):
        raise AttributeError(name)
    return import_module("knnlab.stored").old_name(name)
