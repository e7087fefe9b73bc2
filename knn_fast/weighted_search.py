"""Distances with weights or a covariance that the user gives: `w`, `V` and `VI`.

They are defined on the difference of two rows. Rows that are mapped first lose their ties to
rounding, and all their digits to a far-off origin. So a search among mapped rows only proposes
candidates, and the definition decides among them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from knn_core import Floats, Ints, Neighbors, Search, check_values, product_in_order, to_dense

from .fallback import attempt
from .sparse_search import WOULD_BE_DENSE, Matrix, canonical, measure_pairs, search_rows
from .threads import one_blas_thread
from .uncompiled import search_widening, smallest

EPS = np.finfo(np.float64).eps
ROUNDING = 1e-6  # as a share of a distance, more than its sum and its root can lose
UNDERFLOW = 1e-80  # more than an unweighted distance can lose to underflow
PROPOSALS = 2**22  # held at a time
SAMPLE = 100  # rows whose median is the origin


def _middle(X: Floats) -> Floats:
    """Return a point amid the rows, which a fill value such as 1e15 does not move."""
    return np.median(to_dense(X[:: max(1, len(X) // SAMPLE)]), axis=0)


class _RefinedSearch(ABC):
    """`proposer` searches the mapped training rows."""

    metric: str
    X_train: Matrix
    proposer: Search
    p: float
    algorithm: str

    @abstractmethod
    def transform(self, X: Matrix) -> Matrix:
        """Map rows so that their Lp distance is this distance, but for rounding."""

    @abstractmethod
    def measure(self, difference: Floats, features: Ints) -> Floats:
        """Apply the definition to differences, whose features lie along the first axis."""

    @abstractmethod
    def reach(self, queries: Matrix, distances: Floats) -> Floats:
        """Return how far a row can seem after mapping, if it is within that distance."""

    def kneighbors(self, X: Matrix | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k nearest training rows. X=None stands for the training rows."""
        X = self.X_train if X is None else check_values(X, self.proposer.measure)
        (m, d), n = X.shape, self.X_train.shape[0]
        is_dense = not sparse.issparse(self.X_train)
        if not is_dense:
            X = canonical(sparse.csr_array(X))
        without_duplicates = cache(self._without_surplus_duplicates)

        def decide(some: Ints, count: int) -> tuple:
            """Find the k nearest of `count` candidates, and whether no other row can be as near."""
            queries = to_dense(X[some]) if is_dense else X[some]
            search, rows = self.proposer, np.arange(n)
            if is_dense and count > k + 1 and len(some) * count > n:  # many ties
                search, rows = without_duplicates(k)
            count = min(count, len(rows))
            estimates, proposed = search.kneighbors(self.transform(queries), count, n_jobs)
            candidates = np.sort(rows[proposed], axis=1)  # so that the earlier row wins a tie
            measured = measure_pairs(self.measure, queries, self.X_train, candidates)
            reduced, order = smallest(measured, k)
            distances = search.to_distance(reduced)
            reach = self.reach(queries, distances[:, -1]) * (1 + ROUNDING) + UNDERFLOW
            is_sure = (estimates[:, -1] > reach) | (count == len(rows))
            return distances, np.take_along_axis(candidates, order, axis=1), is_sure

        return search_widening(decide, m, k, d if is_dense else 0, PROPOSALS)

    def _without_surplus_duplicates(self, k: int) -> tuple[Search, Ints]:
        """Of equal rows only the first k can be neighbours. Return their search and indices."""
        X = np.ascontiguousarray(self.X_train)
        whole_rows = X.view(f"V{X.itemsize * X.shape[1]}").ravel()
        order = whole_rows.argsort(kind="stable")
        rows = np.setdiff1d(order, order[k:][whole_rows[order[k:]] == whole_rows[order[:-k]]])
        return search_rows(self.proposer.X_train[rows], "minkowski", self.p, self.algorithm), rows


class WeightedSearch(_RefinedSearch):
    """Minkowski's distance with a weight for each feature: the p-th root of Σ w |a − b|^p."""

    metric = "minkowski"

    def __init__(self, X: Matrix, w: ArrayLike, p: float, algorithm: str) -> None:
        self.X_train = search_rows(X, "minkowski", p, "numpy").X_train  # this checks X and p
        self.w, self.p, self.algorithm = np.array(w, dtype=np.float64), float(p), algorithm
        if self.w.shape != (X.shape[1],):
            raise ValueError(f"w must hold one weight for each of the {X.shape[1]} features")
        if not (np.isfinite(self.w) & (self.w >= 0)).all():
            raise ValueError("the weights w must be finite and at least 0")
        self.factors = np.where(self.w > 0, self.w ** (1 / self.p), 0.0)
        self.origin = None if sparse.issparse(X) else _middle(X)
        self.proposer = search_rows(self.transform(self.X_train), "minkowski", p, algorithm)

    def transform(self, X: Matrix) -> Matrix:
        """Multiply each feature by the p-th root of its weight."""
        with np.errstate(over="ignore"):  # the proposer refuses what overflowed
            if self.origin is None:
                return canonical(X * self.factors)
            mapped = X - self.origin
            mapped *= self.factors
            return mapped

    def measure(self, difference: Floats, features: Ints) -> Floats:
        """For p = 1 and p = 2 no root of a weight is taken, so whole numbers stay exact."""
        if self.p == 2:
            return np.asarray(sum(self.w[features] * difference**2))
        return self.proposer.measure(self.factors[features] * difference, 0)

    def reach(self, queries: Matrix, distances: Floats) -> Floats:
        """Mapping moves a row by under 2ε of its length, and a near row is hardly longer."""
        lengths = abs(self.transform(queries)).sum(axis=1)  # at least their Lp lengths
        return distances + 8 * EPS * lengths + 1e-160 * np.sqrt(self.w.sum())


def _correlation(matrix: Floats) -> tuple[Floats, Floats]:
    """Return a matrix scaled to a diagonal of ones, and the scales. Units then hide nothing."""
    scales = np.sqrt(np.abs(matrix.diagonal()))
    scales[scales == 0] = 1.0
    return matrix / np.outer(scales, scales), scales


class CovarianceSearch(_RefinedSearch):
    """Mahalanobis' distance with a given matrix: the square root of (a − b)ᵀ VI (a − b)."""

    metric = "mahalanobis"

    @one_blas_thread()
    def __init__(self, X: Matrix, matrix: ArrayLike, is_inverse: bool, algorithm: str) -> None:
        if sparse.issparse(X):
            raise ValueError(WOULD_BE_DENSE)
        self.X_train, self.origin, d = check_values(X), _middle(X), X.shape[1]
        self.p, self.algorithm = 2, algorithm
        self.inverse = self._inverse(np.asarray(matrix, np.float64), is_inverse, d)
        is_used = self.inverse.diagonal() > 0
        correlation, scales = _correlation(self.inverse)
        values, axes = np.linalg.eigh(correlation + np.diag(~is_used))
        self.scales, self.matrix = scales * is_used, axes * np.sqrt(np.maximum(values, 0))
        # For a scaled difference z, the definition is within noise ‖z‖² of ‖z @ matrix‖².
        self.noise = 32 * d * (d + 1) * EPS + max(0, -values[0])
        self.least_value = values[0] - self.noise
        self.longest = self._lengths(X).max()
        self.proposer = search_rows(self.transform(X), "euclidean", algorithm=algorithm)

    @staticmethod
    def _inverse(matrix: Floats, is_inverse: bool, d: int) -> Floats:
        if matrix.shape != (d, d) or not np.isfinite(matrix).all():
            raise ValueError(f"V or VI must be a finite {d} × {d} matrix, got shape {matrix.shape}")
        matrix = (matrix + matrix.T) / 2
        correlation, scales = _correlation(matrix)
        values, axes = np.linalg.eigh(correlation)
        noise = 16 * d * EPS  # as a share of the largest value
        if values[-1] <= 0 or values[0] < -1e6 * noise * values[-1]:
            raise ValueError("V or VI must be positive semi-definite, as a covariance is")
        if not is_inverse and values[0] > noise * values[-1]:
            matrix = np.linalg.inv(matrix)
        elif not is_inverse:  # directions without variance are dropped, and those rounded below 0
            kept = values > noise * values[-1]
            matrix = (axes[:, kept] / values[kept]) @ axes[:, kept].T / np.outer(scales, scales)
        is_used = (matrix.diagonal() > 0) & (correlation.diagonal() > 0)
        return (matrix + matrix.T) / 2 * np.outer(is_used, is_used)

    def _scaled(self, X: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return check_values((X - self.origin) * self.scales)

    def _lengths(self, X: Floats) -> Floats:
        return np.linalg.norm(self._scaled(X), axis=1)

    @one_blas_thread()
    def transform(self, X: Floats) -> Floats:
        """Whiten rows."""
        return self._scaled(X) @ self.matrix

    def measure(self, difference: Floats, features: Ints) -> Floats:
        """All sums are in feature order, so that equal differences give equal bits."""

        def multiply() -> Floats:
            from .compiled.transforms import project

            return project(difference.T, self.inverse)

        product = attempt(multiply, 1.5e-9 * difference.size * len(difference))
        if product is None:
            product = product_in_order(difference.T, self.inverse)
        return np.maximum(sum(difference * product.T), 0)

    def reach(self, queries: Floats, distances: Floats) -> Floats:
        """Bound the scaled difference of a near row first, and by that the rounding."""
        lengths, d = self._lengths(queries), len(self.matrix)
        difference = lengths + self.longest
        if self.least_value > 0:
            difference = np.minimum(difference, distances / np.sqrt(self.least_value))
        mapping_error = (d + 4) * np.sqrt(d) * EPS * (2 * lengths + difference)
        return np.hypot(distances, np.sqrt(self.noise) * difference) + mapping_error
