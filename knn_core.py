"""An exact k-nearest-neighbour classifier: distances, search and vote.

"Nearest" has one meaning, whatever the algorithm or the number of threads:

1. Inputs count as their float64 values.
2. Rows are ranked by a *key*: sum |a-b|, sum (a-b)^2 or max |a-b|, added in
   feature order. The distance is the key, or its square root for L2.
3. Of two equal keys the earlier training row comes first, so the k nearest are
   a prefix of the k+1 nearest and one search serves every k.

The NumPy kernel here is that definition. `knn_fast` gives the same bits sooner.
"""

from __future__ import annotations

import math
import sys
import threading
from functools import cache
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

Floats = NDArray[np.floating]
Ints = NDArray[np.intp]

EXPONENTS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf}
METRICS = (*EXPONENTS, "minkowski", "mahalanobis")
ALGORITHMS = ("auto", "brute", "kd_tree", "numpy")
WEIGHTS = ("uniform", "distance")
TIE_BREAKS = ("nearest", "lowest")

BLOCK = 2**16  # keys held at a time: they stay in the CPU's cache
SMALL = 20_000_000  # up to this many subtractions, compiled code is not worth loading
TINY = 50_000  # and up to this many, not worth calling once it is loaded
AS_FLOATS = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
_BLAS_LOCK = threading.Lock()
_blas = cache(ThreadpoolController)


# ---- Checks ----


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Refuse a value that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


def check_count(name: str, value: Any) -> None:
    """Refuse a value that is not a whole number of at least 1."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number >= 1, got {value!r}")


def check_k(k: int, n: int, leave_out: bool) -> None:
    """Refuse a k that n training rows cannot serve."""
    check_count("k", k)
    if k > n - leave_out:
        raise ValueError(
            f"k = {k} is more than the {n - leave_out} training rows "
            f"(n_samples = {n}{', less the row left out' * leave_out})"
        )


def check_values(X: Floats, p: float) -> None:
    """Refuse NaN, infinity, and values whose distances could overflow."""
    room = float(np.finfo(np.float64).max) / X.shape[1]
    limit = np.float64(math.sqrt(room) if p == 2 else room) / 2.001
    if not (-limit <= X.min() and X.max() <= limit):
        row, column = np.argwhere(~(np.abs(X) <= limit))[0]
        value, place = X[row, column], f"at row {row}, column {column}"
        if np.isfinite(value):
            raise ValueError(
                f"X contains {value:.3g} {place}; beyond {limit:.3g} "
                "a distance would overflow, so rescale the features"
            )
        raise ValueError(f"X contains {'NaN' if np.isnan(value) else 'infinity'} {place}")


def exponent(metric: str, p: Any) -> float:
    """Return the p of the Lp distance that `metric` comes down to."""
    check_choice("metric", metric, METRICS)
    if metric != "minkowski":
        return EXPONENTS.get(metric, 2.0)
    if isinstance(p, bool) or not isinstance(p, Real) or not float(p) >= 1:
        raise ValueError(f"p must be a number >= 1, got {p!r}")
    return float(p)


# ---- Distances ----


def _power(base: Floats, p: float) -> Floats:
    """Return base**p by products and square roots, which round alike on every CPU."""
    fraction, whole = math.modf(p)
    result, square, root = np.ones_like(base), base, base
    while whole:
        whole, bit = divmod(whole, 2)
        result = result * square if bit else result
        square = square * square if whole else square
    while fraction:
        fraction, bit = math.modf(2 * fraction)
        root = np.sqrt(root)
        result = result * root if bit else result
    return result


def _keys(queries: Floats, columns: Floats, p: float) -> Floats:
    """Return the (m, n) keys between m queries and n rows given as (d, n) columns."""
    keys = np.zeros((len(queries), columns.shape[1]))
    gap = np.empty_like(keys)
    general = p not in EXPONENTS.values()
    if general:  # gaps over the largest gap lie in [0, 1]: no power can overflow
        largest = _keys(queries, columns, math.inf)
        unit = np.where(largest > 0, largest, 1.0)
    for ours, theirs in zip(queries.T, columns, strict=True):
        np.subtract(ours[:, None], theirs, out=gap, dtype=np.float64)
        if p == 2:
            keys += np.square(gap, out=gap)
        elif p == 1:
            keys += np.abs(gap, out=gap)
        elif general:
            keys += _power(np.abs(gap) / unit, p)
        else:
            np.maximum(keys, np.abs(gap, out=gap), out=keys)
    return largest * _power(keys, 1 / p) if general else keys


def _blocks(rows: int, width: int) -> list[slice]:
    """Cut `rows` rows of `width` values into slices of about BLOCK values."""
    step = max(1, BLOCK // width)
    return [slice(start, start + step) for start in range(0, rows, step)]


class Whitener:
    """The linear map under which Mahalanobis distance is Euclidean distance.

    Constant features and directions without variance are dropped, not inverted.
    Features are standardised first, so their units change nothing.
    """

    def __init__(self, X: Floats) -> None:
        self.origin = X[0].astype(np.float64)
        Z = X - self.origin
        self.span = np.abs(Z).max(axis=0)
        varies = self.span > 0
        self.span[~varies] = 1.0
        self.matrix = np.zeros((X.shape[1], 1))
        if not varies.any():
            return
        Z = Z[:, varies] / self.span[varies]
        Z -= Z.mean(axis=0)
        spread = Z.std(axis=0, ddof=1)
        Z /= spread
        # LAPACK's rounding depends on its thread count.
        with _BLAS_LOCK, _blas().limit(limits=1, user_api="blas"):
            if len(Z) < Z.shape[1]:  # few rows: the same axes without a d × d matrix
                axes, lengths, _ = np.linalg.svd(Z.T, full_matrices=False)
                variances = lengths**2 / (len(Z) - 1)
            else:
                variances, axes = np.linalg.eigh(Z.T @ Z / (len(Z) - 1))
        keep = variances > variances.max() * Z.shape[1] * 16 * np.finfo(float).eps
        self.matrix = np.zeros((X.shape[1], keep.sum()))
        self.matrix[varies] = axes[:, keep] / np.sqrt(variances[keep]) / spread[:, None]

    def __call__(self, X: Floats) -> Floats:
        """Whiten rows. Unlike BLAS, this rounds equal rows alike wherever they stand."""
        with np.errstate(over="ignore", invalid="ignore"):
            Z = np.ascontiguousarray((X - self.origin) / self.span)
            if Z.size * self.matrix.shape[1] > SMALL:
                import knn_fast

                white = knn_fast.project(Z, self.matrix)
            else:
                white = np.zeros((len(Z), self.matrix.shape[1]))
                for feature, weights in zip(Z.T, self.matrix, strict=True):
                    white += feature[:, None] * weights
        if not np.abs(white).max() < 1e150:
            raise ValueError("a row is over 1e150 deviations away; its distance would overflow")
        return white


# ---- Search ----


class NeighborSearch:
    """Training rows, ready to be searched under one metric. Takes 2-D float arrays."""

    def __init__(
        self,
        X: Floats,
        metric: str = "euclidean",
        p: float = 2,
        algorithm: str = "auto",
    ) -> None:
        check_choice("algorithm", algorithm, ALGORITHMS)
        self.p, self.algorithm = exponent(metric, p), algorithm
        check_values(X, self.p)
        self.whiten = Whitener(X) if metric == "mahalanobis" else None
        self.rows = self.whiten(X) if self.whiten else np.array(X, order="C")
        self._compiled: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_compiled": None}  # its layout suits this CPU only

    def place(self, X: Floats) -> Floats:
        """Check new rows and map them into the space of `rows`."""
        check_values(X, self.p)
        return self.whiten(X) if self.whiten else X

    def nearest(self, X: Floats | slice, k: int, n_jobs: int | None = None) -> tuple[Floats, Ints]:
        """Return (distances, indices), each (m, k), nearest first.

        A slice stands for those training rows, each against all the others.
        """
        n = len(self.rows)
        check_k(k, n, isinstance(X, slice))
        if isinstance(X, slice):
            keys, found = self._search(self.rows[X], k + 1, n_jobs)
            others = found != np.arange(n)[X, None]
            others[others.all(axis=1), -1] = False  # earlier twins crowded the row out
            keys, found = keys[others].reshape(-1, k), found[others].reshape(-1, k)
        else:
            keys, found = self._search(self.place(X), k, n_jobs)
        return (np.sqrt(keys, out=keys) if self.p == 2 else keys), found

    def _search(self, queries: Floats, k: int, n_jobs: int | None) -> tuple[Floats, Ints]:
        # A few queries cost NumPy as much as 32: it walks all the columns each time.
        work = max(len(queries), 32) * self.rows.size
        small = work <= (TINY if "knn_fast" in sys.modules else SMALL)
        if self.algorithm == "numpy" or (self.algorithm == "auto" and small):
            return self._search_numpy(queries, k)
        import knn_fast

        if self._compiled is None:
            self._compiled = knn_fast.Index(self.rows, self.p, self.algorithm)
        return self._compiled.search(queries, int(k), n_jobs)

    def _search_numpy(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        columns = np.ascontiguousarray(self.rows.T, dtype=np.float64)
        best = np.empty((len(queries), k))
        found = np.empty((len(queries), k), dtype=np.intp)
        for block in _blocks(len(queries), len(self.rows)):
            keys = _keys(queries[block], columns, self.p)
            # Keep what lies under the k-th key, then the earliest rows equal to it.
            kth = np.partition(keys, k - 1, axis=1)[:, k - 1 : k]
            under, equal = keys < kth, keys == kth
            vacant = k - under.sum(axis=1, keepdims=True)
            kept = np.flatnonzero(under | (equal & (equal.cumsum(axis=1) <= vacant)))
            order = keys.take(kept).reshape(-1, k).argsort(axis=1, kind="stable")
            kept = np.take_along_axis(kept.reshape(-1, k), order, axis=1)
            best[block], found[block] = keys.take(kept), kept % len(self.rows)
        return best, found


def pairwise_distances(
    X: ArrayLike, Y: ArrayLike | None = None, metric: str = "euclidean", *, p: float = 2
) -> Floats:
    """Return the (m, n) distances from the rows of X to those of Y (default: X).

    Mahalanobis takes its covariance from Y, which plays the training rows.

    >>> pairwise_distances([[0, 0]], [[3, 4], [1, 0]])
    array([[5., 1.]])
    """
    queries = check_array(X, **AS_FLOATS)
    rows = queries if Y is None else check_array(Y, **AS_FLOATS)
    if queries.shape[1] != rows.shape[1]:
        raise ValueError(f"X has {queries.shape[1]} features, but Y has {rows.shape[1]}")
    search = NeighborSearch(rows, metric, p)
    queries, columns = search.place(queries), np.ascontiguousarray(search.rows.T)
    keys = np.empty((len(queries), len(rows)))
    for block in _blocks(len(queries), len(rows)):
        keys[block] = _keys(queries[block], columns, search.p)
    return np.sqrt(keys, out=keys) if search.p == 2 else keys


# ---- Vote ----


def ballots(distances: Floats, weights: str) -> Floats:
    """Return each neighbour's weight: 1, or in proportion to 1 / distance.

    Under distance weights, exact matches vote alone.
    """
    check_choice("weights", weights, WEIGHTS)
    if weights == "uniform":
        return np.ones_like(distances)
    nearest = distances[:, :1]
    with np.errstate(divide="ignore", over="ignore"):
        # Scaling by a power of two keeps 1 / distance finite and changes no ratio.
        inverse = 1 / np.ldexp(distances, -np.frexp(nearest)[1])
    return np.where(nearest == 0, distances == 0, inverse)


def vote(labels: Ints, weights: Floats, tie_break: str = "nearest") -> Ints:
    """Return the winners for every k: column k-1 is the vote of the k nearest.

    `labels` (class numbers) and `weights` are (m, k), nearest first. A tie goes to
    the tied class that has the nearest neighbour, or to the lowest class number.

    >>> vote(np.array([[1, 0, 0]]), np.ones((1, 3)))
    array([[1, 1, 0]])
    """
    check_choice("tie_break", tie_break, TIE_BREAKS)
    k, classes = labels.shape[1], int(labels.max()) + 1
    winners = np.empty_like(labels)
    for block in _blocks(len(labels), max(k, classes) // 4 + 1):
        label, weight = labels[block].T, weights[block].T
        slots = np.ascontiguousarray(label + classes * np.arange(label.shape[1]))
        tally = np.zeros(classes * label.shape[1])
        first = np.empty(len(tally), dtype=np.intp)
        support = np.empty(label.shape)  # of the i-th neighbour's class, once it has voted
        for i in range(k):
            support[i] = tally[slots[i]] = tally[slots[i]] + weight[i]
            first[slots[k - 1 - i]] = k - 1 - i
        rank = first[slots] if tie_break == "nearest" else label
        # NumPy orders complex numbers by real part, then imaginary part, so the
        # running maximum holds the most support and, among equals, the best rank.
        lead = -np.maximum.accumulate(support - 1j * rank).imag.astype(np.intp)
        winners[block] = (np.take_along_axis(label, lead, 0) if rank is not label else lead).T
    return winners


class NeighborVoter(ClassifierMixin, BaseEstimator):
    """What a classifier does with the neighbours that its `kneighbors` finds."""

    n_neighbors: int
    weights: str
    tie_break: str
    n_jobs: int | None

    def _learn_labels(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Check the shared settings and the data, store the classes, return the rows."""
        check_count("n_neighbors", self.n_neighbors)
        check_choice("tie_break", self.tie_break, TIE_BREAKS)
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or not self.n_jobs):
            raise ValueError(f"n_jobs must be None or a non-zero integer, got {self.n_jobs!r}")
        rows, y = validate_data(self, X, y, **AS_FLOATS)
        check_classification_targets(y)
        self.classes_, self.labels_ = np.unique(y, return_inverse=True)
        self.n_samples_fit_ = len(rows)
        return rows

    def _ballots(self, distances: Floats) -> Floats:
        return ballots(distances, self.weights)

    def _nearest(self, X: Floats | slice, k: int) -> tuple[Floats, Ints]:
        raise NotImplementedError

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Return (distances, indices), each (m, k), nearest first.

        With X=None each training row is matched against all the others.
        """
        check_is_fitted(self, "classes_")
        rows = slice(None) if X is None else validate_data(self, X, reset=False, **AS_FLOATS)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        distances, indices = self._nearest(rows, k)
        return (distances, indices) if return_distance else indices

    def _poll(self, X: ArrayLike | None) -> tuple[Ints, Floats, Ints]:
        distances, indices = self.kneighbors(X)
        labels, weights = self.labels_[indices], self._ballots(distances)
        return labels, weights, vote(labels, weights, self.tie_break)[:, -1]

    def predict(self, X: ArrayLike | None) -> NDArray[Any]:
        """Return the (m,) winning classes."""
        *_, winners = self._poll(X)
        return self.classes_[winners]

    def predict_proba(self, X: ArrayLike | None) -> Floats:
        """Return the (m, classes) shares of the vote, in the order of `classes_`.

        The winner of a tie is raised by one ulp, so argmax agrees with `predict`.
        """
        labels, weights, winners = self._poll(X)
        rows = np.arange(len(labels))
        shares = np.zeros((len(labels), len(self.classes_)))
        np.add.at(shares, (rows[:, None], labels), weights)
        shares /= shares.sum(axis=1, keepdims=True)
        tied = shares.argmax(axis=1) != winners
        shares[tied, winners[tied]] = np.nextafter(shares[tied, winners[tied]], 1)
        return shares


class KNNClassifier(NeighborVoter):
    """Exact k-nearest-neighbour classifier with scikit-learn's interface.

    metric: euclidean, manhattan, chebyshev, minkowski (with p >= 1) or mahalanobis.
    weights: uniform, or distance for 1 / distance.
    tie_break: nearest (renaming classes changes nothing) or lowest (as scikit-learn).
    algorithm: auto, brute, kd_tree or numpy. It changes the time, never the answer.
    n_jobs: threads; None or -1 for every core that the process may use.

    >>> KNNClassifier(2).fit([[0], [3]], ["B", "A"]).predict([[1]]).tolist()
    ['B']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "euclidean",
        p: float = 2,
        weights: str = "uniform",
        tie_break: str = "nearest",
        algorithm: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.p = p
        self.weights = weights
        self.tie_break = tie_break
        self.algorithm = algorithm
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store a copy of the (n, d) rows and their (n,) labels."""
        check_choice("weights", self.weights, WEIGHTS)
        rows = self._learn_labels(X, y)
        self.search_ = NeighborSearch(rows, self.metric, self.p, self.algorithm)
        return self

    def _nearest(self, X: Floats | slice, k: int) -> tuple[Floats, Ints]:
        return self.search_.nearest(X, k, self.n_jobs)
