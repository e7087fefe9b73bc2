"""Which engine takes a search, if any does. All give the same bits, so this decides only time."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from scipy import sparse

from .fallback import attempt
from .scipy_scan import SCIPY_METRICS, scipy_scan

if TYPE_CHECKING:
    from knn_core import Search

    from .compiled.index import Index
    from .compiled.sparse import SparseIndex
    from .compiled.unit_rows import DenseRows

Neighbors: TypeAlias = tuple[np.ndarray, np.ndarray]  # (m, k) reduced distances, and rows

# Work is counted in subtractions.
TINY = 50_000  # this much is done before a compiled search has been set up
FEWEST_QUERIES = 32  # fewer cost NumPy as much, since it walks all the rows each time
FEWEST_FEATURES = 16  # fewer cost it as much, since picking the nearest then takes the time
DENSE_QUERIES = 2**22  # values of sparse queries that are made dense at a time
FEW_VALUES = 4_000_000  # up to this many, rows of length 1 are held as float64
TABLE_POWERS = (0, 1, 2, np.inf)
FEW_ROWS, MANY_FEATURES = 256, 2048  # coding such rows costs more than measuring all pairs
FARTHEST = 1e150  # whitened values beyond it could overflow a sum of squares


class _Allowance:
    """The work that may be done before loading the compiled code would have been quicker."""

    def __init__(self, work: int) -> None:
        self.left = work

    def covers(self, work: int) -> bool:
        if work <= TINY:
            return True
        self.left -= work
        return self.left > 0


_allowance = _Allowance(300_000_000)


def for_kernels(X: np.ndarray) -> np.ndarray:
    """Return C-ordered rows in the smallest of the kernels' types that holds their values."""
    exact = (dtype for dtype in (np.uint8, np.float32) if np.can_cast(X.dtype, dtype))
    return np.ascontiguousarray(X, next(exact, np.float64))


class Engine:
    """The training rows of a search, and the index that is built over them on first use.

    Sparse training rows must be canonical float64 CSR, and be searched without a mapping.
    """

    def __init__(self, search: Search, algorithm: str) -> None:
        assert not callable(search.measure)
        self.X_train, self.p, self.algorithm = search.X_train, float(search.measure), algorithm
        self.is_cosine, self.whitener = search.metric == "cosine", search.whitener
        self.index: Index | SparseIndex | None = None

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "index": None}  # its layout suits this CPU only

    def nearest(self, queries: np.ndarray, k: int, n_jobs: int | None) -> Neighbors | None:
        """Return the k nearest rows of checked queries, or None to leave the search to NumPy."""
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise ValueError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}")
        if sparse.issparse(self.X_train):
            return attempt(lambda: self._search_sparse(queries, int(k), n_jobs))
        if sparse.issparse(queries):
            return self._in_dense_blocks(queries, k, n_jobs)
        if self.p == 0 and (found := self._search_two_values(queries, k, n_jobs)):
            return found
        found = None
        if self._compiling_pays(len(queries)):
            found = attempt(lambda: self._search_dense(queries, int(k), n_jobs))
        if found is None and self.p in SCIPY_METRICS:
            found = scipy_scan(queries, self.X_train, self.p, k)
        return found

    def table(self, queries: np.ndarray, X_train: np.ndarray) -> np.ndarray | None:
        """Return all reduced distances between mapped rows, or None to leave them to NumPy."""
        if self.p not in TABLE_POWERS or _allowance.covers(len(queries) * X_train.size):
            return None

        def measure() -> np.ndarray:
            from .compiled.table import distance_table

            return distance_table(queries, X_train, self.p, None)

        return attempt(measure)

    def _search_two_values(
        self, queries: np.ndarray, k: int, n_jobs: int | None
    ) -> Neighbors | None:
        """Among rows of only two values, Hamming counts what L1 sums over 0 and 1."""
        if len(queries) < FEWEST_QUERIES or _allowance.covers(len(queries) * self.X_train.size):
            return None
        low, high = self.X_train.min(), self.X_train.max()
        unchecked = (queries,) if self.index else (queries, self.X_train)
        if any(((low != X) & (high != X)).any() for X in unchecked):
            return None

        def search() -> Neighbors:
            from .compiled.index import Index

            if self.index is None:
                self.index = Index((low != self.X_train).astype(np.uint8, "C"), 1.0, "brute")
            counts, indices = self.index.search((low != queries).view(np.uint8), int(k), n_jobs)
            return counts / queries.shape[1], indices

        return attempt(search)

    def _compiling_pays(self, n_queries: int) -> bool:
        whitening = self.X_train.shape[1] if self.whitener else 0  # it costs as much as d queries
        n, d = self.X_train.shape
        work = max(n_queries, FEWEST_QUERIES, whitening) * n * max(d, FEWEST_FEATURES)
        is_wide = d >= MANY_FEATURES and n >= FEWEST_QUERIES  # NumPy takes a feature at a time
        return self.algorithm != "auto" or is_wide or not _allowance.covers(work)

    def _in_dense_blocks(
        self, queries: sparse.csr_array, k: int, n_jobs: int | None
    ) -> Neighbors | None:
        (m, d), parts = queries.shape, []
        step = max(1, DENSE_QUERIES // d)
        for start in range(0, m, step):
            part = self.nearest(queries[start : start + step].toarray(), k, n_jobs)
            if part is None:
                return None
            parts.append(part)
        return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])

    def _search_sparse(self, queries: sparse.csr_array, k: int, n_jobs: int | None) -> Neighbors:
        from .compiled.sparse import SparseIndex

        if self.index is None:
            self.index = SparseIndex(self.X_train, self.p)
        return self.index.search(queries, k, n_jobs)

    def _search_dense(self, queries: np.ndarray, k: int, n_jobs: int | None) -> Neighbors | None:
        from .compiled.index import Index
        from .compiled.table import search_by_table
        from .compiled.wide import search_wide

        if self.p == 0:
            return search_by_table(queries, self.X_train, self.p, k, n_jobs)
        is_plain = self.p in TABLE_POWERS and not (self.is_cosine or self.whitener)
        n, d = self.X_train.shape
        if is_plain and self.algorithm == "auto" and n <= FEW_ROWS and d >= MANY_FEATURES:
            return search_wide(queries, for_kernels(self.X_train), self.p, k, n_jobs)
        if self.index is None:
            self.index = Index(self._transform(self.X_train, False), self.p, self.algorithm)
        mapped = self._transform(queries, True)[:] if self.is_cosine or self.whitener else queries
        if self.whitener and not np.abs(mapped).max() < FARTHEST:
            return None
        return self.index.search(mapped, k, n_jobs)

    def _transform(self, X: np.ndarray, is_query: bool) -> DenseRows:
        """Return the bits of `knn_core.Search.transform`."""
        from .compiled.maps import project
        from .compiled.unit_rows import UnitRows

        X = for_kernels(X)
        if self.whitener:
            with np.errstate(over="ignore"):
                scaled = (X - self.whitener.origin) / self.whitener.span
            return project(scaled, self.whitener.matrix)
        if not self.is_cosine:
            return X
        if not is_query:
            return UnitRows(X) if X.size > FEW_VALUES else UnitRows(X)[:]
        unit = UnitRows(X)[:]
        unit[:, [-2, -1]] = unit[:, [-1, -2]]  # a query of zeros points along the last axis
        return unit
