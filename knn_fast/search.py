"""The hand-off from `knn_core`: training rows, and the choice of an engine to search them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from .arrays import Found, Ints, Matrix, blocks, dense, spelt_out, tidy
from .blocked import lp_keys, search_blocks
from .checks import ALGORITHMS, check_choice, check_values
from .metric import MISMATCHES, PRECOMPUTED, Metric

if TYPE_CHECKING:
    from .compiled.index import Index
    from .compiled.sparse import SparseIndex

# Work is counted in subtractions.
TINY = 50_000  # NumPy finishes this much before a compiled search has been set up
DENSE_QUERIES = 2**22  # values of sparse queries that are spelt out at a time


class _Allowance:
    """The work that NumPy may do before loading the compiled code would have been quicker.

    Every engine gives the same bits, so this decides the time and nothing else.
    """

    def __init__(self, work: int) -> None:
        self.left = work

    def covers(self, work: int) -> bool:
        if work <= TINY:
            return True
        self.left -= work
        return self.left > 0


_numpy_allowance = _Allowance(300_000_000)


class NeighborSearch:
    """Training rows, mapped into a metric's space and ready to be searched."""

    def __init__(
        self, X: Matrix, metric: Metric, algorithm: str = "auto", *, copy: bool = True
    ) -> None:
        """Map the rows. `copy=False` is for a caller that will not change them."""
        check_choice("algorithm", algorithm, ALGORITHMS)
        self.metric, self.algorithm = metric, algorithm
        X = self._checked(X)
        if metric == PRECOMPUTED and X.shape[0] != X.shape[1]:
            raise ValueError(f"a precomputed matrix must be square to fit, got shape {X.shape}")
        self.space = metric.space(X)
        rows = self.space.stored(X)
        self._check_mapped(X, rows)
        if isinstance(rows, np.ndarray):  # compiled code reads them in C order
            rows = np.array(rows, order="C") if copy and rows is X else np.ascontiguousarray(rows)
        self.rows = rows
        self._index: Index | SparseIndex | None = None

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_index": None}  # its layout suits this CPU only

    @property
    def is_compiled(self) -> bool:
        """Whether these rows have been searched by compiled code."""
        return self._index is not None

    def _checked(self, X: Matrix) -> Matrix:
        X = tidy(X)
        check_values(X, squared=self.metric.p == 2)
        if self.metric == PRECOMPUTED and sparse.issparse(X):
            raise ValueError("a sparse precomputed graph is not supported; pass all the distances")
        if self.metric == PRECOMPUTED and X.min() < 0:
            raise ValueError("Negative values in data: a precomputed distance is at least 0")
        return X

    def _check_mapped(self, X: Matrix, mapped: Matrix) -> None:
        if mapped is not X and self.space.may_overflow:
            check_values(mapped, squared=self.metric.p == 2)

    def place(self, X: Matrix | slice) -> Matrix:
        """Return new rows, or a slice of the training rows, as queries in the metric's space."""
        if isinstance(X, slice):
            return self.space.as_queries(self.rows[X])
        X = self._checked(X)
        mapped = self.space(X)
        self._check_mapped(X, mapped)
        return self.space.as_queries(mapped)

    def nearest(self, queries: Matrix, k: int, n_jobs: int | None = None) -> Found:
        """Return the (m, k) distances and indices for placed queries, nearest first."""
        keys, found = self._search(queries, int(k), n_jobs)
        return self.metric.finish(keys), found

    def _search(self, queries: Matrix, k: int, n_jobs: int | None) -> Found:
        p = self.metric.p
        if sparse.issparse(self.rows):
            queries = tidy(sparse.csr_array(queries))
            if p is None:
                return search_blocks(self.metric.keys, queries, self.rows, k)
            return self._compiled(p).search(queries, k, n_jobs)
        if not isinstance(queries, np.ndarray):
            parts = [
                self._search(queries[block].toarray(), k, n_jobs)
                for block in blocks(queries.shape[0], queries.shape[1], DENSE_QUERIES)
            ]
            return np.vstack([keys for keys, _ in parts]), np.vstack([rows for _, rows in parts])
        if self.metric == PRECOMPUTED:
            return search_blocks(self.metric.keys, queries, self.rows, k)
        if p is None:
            return search_blocks(self.metric.keys, dense(queries), dense(self.rows), k)
        if p == MISMATCHES:
            return search_blocks(
                partial(lp_keys, p=p), queries, spelt_out(self.rows).astype(np.float64), k
            )
        # A few queries cost NumPy as much as 32: it walks all the columns each time.
        work = max(len(queries), 32) * self.rows.size
        if self.algorithm == "auto" and _numpy_allowance.covers(work):
            return search_blocks(partial(lp_keys, p=p), queries, dense(self.rows), k)
        return self._compiled(p).search(queries, k, n_jobs)

    def _compiled(self, p: float) -> Index | SparseIndex:
        from .compiled.index import Index
        from .compiled.sparse import SparseIndex

        if self._index is None:
            if sparse.issparse(self.rows):
                self._index = SparseIndex(self.rows, p)
            else:
                self._index = Index(self.rows, p, self.algorithm)
        return self._index


def without_self(found: Found, own: Ints) -> Found:
    """Drop row own[i] from the k + 1 neighbours of query i, which leaves k."""
    distances, indices = found
    others = indices != own[:, None]
    others[others.all(axis=1), -1] = False  # earlier twins crowded the row out
    shape = (len(own), indices.shape[1] - 1)
    return distances[others].reshape(shape), indices[others].reshape(shape)
