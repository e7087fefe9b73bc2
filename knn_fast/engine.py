"""Which engine takes a search, if any does. All give the same bits, so this decides only time."""

from __future__ import annotations

import math
from numbers import Integral
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from scipy import sparse

from .fallback import attempt
from .products import Products
from .scipy_scan import SCIPY_METRICS, scipy_scan

if TYPE_CHECKING:
    from knn_core import Search

    from .compiled.index import Index
    from .compiled.sparse import SparseIndex
    from .compiled.unit_rows import DenseRows

Neighbors: TypeAlias = tuple[np.ndarray, np.ndarray]  # (m, k) reduced distances, and rows

FEWEST_QUERIES = 32  # fewer do not earn back a copy of the rows
FEW_PAIRS = 20_000  # under L2, `knn_core` is the quickest for so many
DENSE_QUERIES = 2**22  # values of sparse queries that are made dense at a time
FEW_VALUES = 4_000_000  # up to this many, rows of length 1 are held as float64
TABLE_POWERS = (0, 1, 2, np.inf)
FEW_ROWS, MANY_FEATURES = 256, 2048  # coding such rows costs more than measuring all pairs
FARTHEST = 1e150  # whitened values beyond it could overflow a sum of squares


def numpy_seconds(m: int, n: int, d: int, p: float) -> float:
    """Estimate what m queries among n rows of d features cost one core without compiled code."""
    per_feature = 0.03e-9 if p == 2 else 0.5e-9 if p in SCIPY_METRICS else 10e-9
    reading = 1e-9 * n * d  # however few the queries are
    return reading + m * n * (3e-9 + per_feature * d)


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
        k, seconds = int(k), self._numpy_seconds(len(queries))
        if found := attempt(lambda: self._search_dense(queries, k, n_jobs), seconds):
            return found
        if self.p in SCIPY_METRICS:
            return scipy_scan(queries, self.X_train, self.p, k, n_jobs)
        if self.p != 2 or self.is_mapped or len(queries) * len(self.X_train) < FEW_PAIRS:
            return None
        return Products(self.X_train, n_jobs).search(queries, k, n_jobs)

    def table(self, queries: np.ndarray, X_train: np.ndarray) -> np.ndarray | None:
        """Return all reduced distances between mapped rows, or None to leave them to NumPy."""
        if self.p not in TABLE_POWERS:
            return None

        def measure() -> np.ndarray:
            from .compiled.table import distance_table

            return distance_table(queries, X_train, self.p, None)

        return attempt(measure, 2e-9 * len(queries) * X_train.size)

    def _search_two_values(
        self, queries: np.ndarray, k: int, n_jobs: int | None
    ) -> Neighbors | None:
        """Among rows of only two values, Hamming counts what L1 sums over 0 and 1."""
        if len(queries) < FEWEST_QUERIES:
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

        return attempt(search, self._numpy_seconds(len(queries)))

    @property
    def is_mapped(self) -> bool:
        return bool(self.is_cosine or self.whitener)

    def _numpy_seconds(self, m: int) -> float:
        if self.algorithm != "auto":
            return math.inf
        n, d = self.X_train.shape
        seconds = numpy_seconds(m, n, d, self.p)
        if self.is_mapped:  # `knn_core` maps the rows, and takes a feature at a time
            seconds = 2 * seconds + (m + n) * d * (1.5e-9 * d if self.whitener else 10e-9)
        return seconds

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
        is_plain = self.p in TABLE_POWERS and not self.is_mapped
        n, d = self.X_train.shape
        if is_plain and self.algorithm == "auto" and n <= FEW_ROWS and d >= MANY_FEATURES:
            return search_wide(queries, for_kernels(self.X_train), self.p, k, n_jobs)
        if self.index is None:
            self.index = Index(self._transform(self.X_train, False), self.p, self.algorithm)
        mapped = self._transform(queries, True)[:] if self.is_mapped else queries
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
