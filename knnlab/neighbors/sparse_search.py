"""The search among sparse rows. They stay sparse, and have the neighbours of their dense form."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from knn_core import Neighbors, Search, blocks, check_values, reduced_distance
from knnlab.system.arrays import Floats, Ints, Matrix, canonical
from knnlab.system.engines import smallest

Metric: TypeAlias = str | Callable[..., float]

PAIRS = 2**16  # whose distances are held at a time, so that they stay in the CPU's cache
WOULD_BE_DENSE = "mahalanobis would make sparse rows dense; if they fit, pass X.toarray()"


def smallest_in_blocks(
    distances_of: Callable[[slice], Floats], shape: tuple[int, ...], k: int
) -> Neighbors:
    """Return the k nearest, where `distances_of` gives some rows of the (m, n) table."""
    m, n = shape
    distances, indices = np.empty((m, k)), np.empty((m, k), np.intp)
    for block in blocks(m, n, PAIRS):
        distances[block], indices[block] = smallest(distances_of(block), k)
    return distances, indices


def differences(a: Matrix, b: Matrix) -> tuple[Floats, Ints]:
    """Return a − b with the features along the first axis, and the feature of each value.

    A feature that is zero in both rows adds nothing to a distance. So sparse rows give only
    their other features, in order, followed by zeros.
    """
    if not sparse.issparse(a):
        return np.subtract(a, b, dtype=np.float64).T, np.arange(a.shape[1])[:, None]
    difference: sparse.csr_array = canonical(a - b)
    counts = np.diff(difference.indptr)
    is_filled = np.arange(max(1, counts.max())) < counts[:, None]
    values, features = np.zeros(is_filled.shape), np.zeros(is_filled.shape, np.intp)
    values[is_filled], features[is_filled] = difference.data, difference.indices
    return values.T, features.T


def _longest(X: sparse.csr_array) -> int:
    return int(np.diff(X.indptr).max())


def measure_pairs(
    measure: Callable[[Floats, Ints], Floats], queries: Matrix, X_train: Matrix, rows: Ints
) -> Floats:
    """Apply `measure` to the `differences` of each query i from the training rows rows[i]."""
    width = X_train.shape[1]
    if sparse.issparse(X_train):
        width = 1 + _longest(queries) + _longest(X_train)
    query, row = np.arange(len(rows)).repeat(rows.shape[1]), rows.ravel()
    distances = np.empty(rows.size)
    for block in blocks(rows.size, width):
        distances[block] = measure(*differences(queries[query[block]], X_train[row[block]]))
    return distances.reshape(rows.shape)


def sparse_unit_length(X: sparse.csr_array, is_query: bool) -> sparse.csr_array:
    """Return the bits of `knn_core.unit_length` for canonical sparse rows."""
    (n, d), counts = X.shape, np.diff(X.indptr)
    row, largest = np.repeat(np.arange(n), counts), np.zeros(n)
    np.maximum.at(largest, row, np.abs(X.data))
    values = X.data / largest[row]
    values *= 1 / np.sqrt(np.bincount(row, values * values, n))[row]
    unit = sparse.csr_array((values, X.indices, X.indptr), (n, d + 2))
    if len(zero_rows := np.flatnonzero(counts == 0)):
        places = (zero_rows, np.full(len(zero_rows), d + is_query))
        unit = unit + sparse.csr_array((np.ones(len(zero_rows)), places), unit.shape)
    return canonical(unit)


class SparseSearch(Search):
    """Sparse training rows under one metric."""

    def __init__(self, X: Matrix, metric: Metric, p: float = 2, algorithm: str = "auto") -> None:
        if metric == "mahalanobis":
            raise ValueError(WOULD_BE_DENSE)
        super().__init__(canonical(X), metric, p, algorithm)
        if metric == "cosine":
            self.engine = Search(self.mapped, "euclidean", algorithm=algorithm).engine

    def transform(self, X: Matrix, is_query: bool) -> sparse.csr_array:
        """Return canonical sparse rows as they are measured."""
        return sparse_unit_length(X, is_query) if self.metric == "cosine" else X

    def kneighbors(self, X: Matrix | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k nearest training rows of dense or sparse queries."""
        if X is None:
            X = self.X_train
        queries = self.transform(check_values(canonical(sparse.csr_array(X)), self.measure), True)
        found = self.engine.nearest(queries, k, n_jobs) if self.engine else None
        if found is None:
            shape = (queries.shape[0], self.X_train.shape[0])
            found = smallest_in_blocks(lambda block: self._table(queries[block]), shape, k)
        return self.to_distance(found[0]), found[1]

    def _table(self, queries: sparse.csr_array) -> Floats:
        (n, d), p = self.X_train.shape, self.measure
        if callable(p):  # as in scikit-learn, a function gets matrices of one row
            rows = list(sparse.csr_matrix(self.X_train))
            table = [[p(query, row) for row in rows] for query in sparse.csr_matrix(queries)]
            return check_array(np.reshape(table, (-1, n)), input_name="distance")

        def measure(difference: Floats, _: Ints) -> Floats:
            if p == 0:
                return np.count_nonzero(difference, axis=0) / d
            return reduced_distance(difference, np.zeros(len(difference)), p)

        all_rows = np.tile(np.arange(n), (queries.shape[0], 1))
        return measure_pairs(measure, queries, self.mapped, all_rows)


def search_rows(X: Matrix, metric: Metric, p: float = 2, algorithm: str = "auto") -> Search:
    """Return the search among dense or sparse rows. It does not copy dense ones."""
    if sparse.issparse(X):
        return SparseSearch(X, metric, p, algorithm)
    return Search(X, metric, p, algorithm)
