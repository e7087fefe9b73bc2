"""The search among sparse rows. They stay sparse, and have the neighbours of their dense form."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from knn_core import METRICS, Floats, Ints, Neighbors, Search, blocks, check_n_jobs, check_values

from .dense_search import POWERS, DenseSearch
from .fallback import attempt
from .uncompiled import PAIRS, search_blocks, smallest

if TYPE_CHECKING:
    from .compiled.sparse import SparseIndex

Matrix: TypeAlias = Floats | sparse.csr_array  # a row for each sample

WOULD_BE_DENSE = "mahalanobis would make sparse rows dense; if they fit, pass X.toarray()"


def canonical(X: Matrix) -> Matrix:
    """Return dense rows as they are, and sparse ones as float64 CSR in feature order."""
    if not sparse.issparse(X):
        return X
    rows = sparse.csr_array(X, dtype=np.float64)
    if rows.has_canonical_format and rows.data.all():
        return rows
    rows = rows.copy()
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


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
        entries = (zero_rows, np.full(len(zero_rows), d + is_query))
        unit = unit + sparse.csr_array((np.ones(len(zero_rows)), entries), unit.shape)
    return canonical(unit)


class SparseSearch(Search):
    """Sparse training rows under one metric."""

    def __init__(self, X: Matrix, metric: str | Callable, p: float, algorithm: str) -> None:
        if metric == "mahalanobis":
            raise ValueError(WOULD_BE_DENSE)
        super().__init__(canonical(X), metric, p)
        self.p = float(p) if self.metric == "minkowski" else POWERS.get(self.metric)
        self.algorithm = algorithm

    def transform(self, X: Matrix, is_query: bool) -> sparse.csr_array:
        """Return canonical sparse rows as they are measured."""
        return sparse_unit_length(X, is_query) if self.metric == "cosine" else X

    def kneighbors(self, X: Matrix | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k nearest training rows of dense or sparse queries."""
        check_n_jobs(n_jobs)
        X = self.X_train if X is None else canonical(sparse.csr_array(X))
        queries = self.transform(check_values(X, self.measure), is_query=True)
        found = None
        if self.p is not None and self.algorithm != "numpy":
            found = attempt(lambda: self.index.search(queries, int(k), n_jobs))
        if found is None:
            m, step = queries.shape[0], PAIRS // self.X_train.shape[0]
            found = search_blocks(
                lambda block: smallest(self._table(queries[block]), k), m, k, step, 0, 1
            )
        return self.to_distance(found[0]), found[1]

    @cached_property
    def index(self) -> SparseIndex:
        from .compiled.sparse import SparseIndex

        assert self.p is not None
        return SparseIndex(self.transformed, float(self.p), self.metric == "hamming")

    def _table(self, queries: sparse.csr_array) -> Floats:
        n, d = self.X_train.shape
        if self.p is None:  # as in scikit-learn, a function gets matrices of one row
            rows = list(sparse.csr_matrix(self.X_train))
            table = [[self.measure(one, row) for row in rows] for one in sparse.csr_matrix(queries)]
            return check_array(np.reshape(table, (-1, n)), input_name="distance")

        def measure(difference: Floats, _: Ints) -> Floats:
            if self.metric == "hamming":
                return np.count_nonzero(difference, axis=0) / d
            return self.measure(difference, 0)

        all_rows = np.tile(np.arange(n), (queries.shape[0], 1))
        return measure_pairs(measure, queries, self.transformed, all_rows)


def search_rows(X: Matrix, metric: str | Callable, p: float = 2, algorithm: str = "auto") -> Search:
    """Return the search among dense or sparse rows. It does not copy dense ones."""
    if sparse.issparse(X):
        return SparseSearch(X, metric, p, algorithm)
    if algorithm == "numpy" or callable(metric) or metric in METRICS.keys() - POWERS:
        return Search(X, metric, p)
    return DenseSearch(X, metric, p, algorithm)
