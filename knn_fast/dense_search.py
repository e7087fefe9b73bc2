"""Which engine searches dense rows. All give the same bits, so this decides only the time."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from knn_core import (
    LP_NAMES,
    Floats,
    Neighbors,
    Search,
    check_n_jobs,
    check_values,
    distance_table,
    to_dense,
)

from .fallback import attempt
from .uncompiled import LARGEST, SCIPY_NAMES, Products, scipy_scan, search_blocks

if TYPE_CHECKING:
    from .compiled.index import Index
    from .compiled.transforms import DenseRows

# Each metric is an Lp distance: of transformed rows or, for Hamming, of differences counted as 1.
POWERS: dict[object, float] = {name: p for p, name in LP_NAMES.items()}
POWERS |= {"cosine": 2, "mahalanobis": 2, "hamming": 1}
FEW_PAIRS = 20_000  # under L2, `knn_core` is the quickest for so many, unless the rows are wide
DENSE_QUERIES = 2**22  # values of sparse queries that are made dense at a time
FEW_VALUES = 4_000_000  # up to this many, rows of length 1 are held as float64
TABLE_POWERS = (1, 2, np.inf)
FEW_ROWS, MANY_FEATURES = 256, 2048  # coding such rows costs more than measuring all pairs
FARTHEST = 1e150  # whitened values beyond it could overflow a sum of squares


def for_kernels(X: np.ndarray) -> np.ndarray:
    """Return C-ordered rows in the smallest of the kernels' types that holds their values."""
    exact = (dtype for dtype in (np.uint8, np.float32) if np.can_cast(X.dtype, dtype))
    return np.ascontiguousarray(X, next(exact, np.float64))


class DenseSearch(Search):
    """Dense training rows, and the index that is built over them on first use."""

    def __init__(self, X: Floats, metric: str, p: float, algorithm: str) -> None:
        super().__init__(X, metric, p)
        self.p = float(POWERS.get(self.metric, p))
        self.algorithm = algorithm
        self.is_hamming = self.metric == "hamming"
        self.is_transformed = self.metric in ("cosine", "mahalanobis")
        n, d = X.shape
        is_plain = self.p in TABLE_POWERS and not self.is_transformed and algorithm == "auto"
        self.is_wide = is_plain and n <= FEW_ROWS and d >= MANY_FEATURES
        self.index: Index | None = None
        self.products: Products | None = None
        self.compiled_products: Products | None = None

    def kneighbors(self, X: Floats | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k nearest training rows. X=None stands for the training rows."""
        check_n_jobs(n_jobs)
        queries = self.X_train if X is None else X
        # Under L2 a value that is refused makes all of its query's distances huge. Where the
        # search can bear such a value, that spares a pass over the queries.
        is_checked_later = self.is_wide and self.p == 2 and not sparse.issparse(queries)
        if X is not None and not is_checked_later:
            check_values(queries, self.measure)
        if sparse.issparse(queries):
            m, d = queries.shape

            def search(block: slice) -> Neighbors:
                return self.kneighbors(to_dense(queries[block]), k, n_jobs)

            return search_blocks(search, m, k, DENSE_QUERIES // d, cost=0, n_jobs=1)
        seconds = self._numpy_seconds(len(queries))
        found = attempt(lambda: self._compiled(queries, int(k), n_jobs), seconds)
        if is_checked_later and (found is None or not found[0].max() < LARGEST):
            check_values(queries, self.measure)
        if found is None:
            found = self._uncompiled(queries, k, n_jobs)
        if found is None:
            return super().kneighbors(queries, k)
        return self.to_distance(found[0]), found[1]

    def distances(self, X: Floats) -> Floats:
        """Return the (m, n) distances to the training rows."""
        if self.p not in TABLE_POWERS:
            return super().distances(X)
        queries = self.transform(check_values(X, self.measure), is_query=True)

        def measure() -> Floats:
            from .compiled import table

            return table.distance_table(queries, self.transformed, self.p, self.is_hamming, None)

        table = attempt(measure, 2e-9 * len(queries) * self.X_train.size)
        if table is None:
            table = distance_table(queries, self.transformed, self.measure)
        return self.to_distance(table)

    def _numpy_seconds(self, m: int) -> float:
        """Estimate what m queries cost one core without compiled code."""
        if self.algorithm != "auto":
            return math.inf
        n, d = self.X_train.shape
        per_feature = 10e-9  # of a pair of rows
        if self.p == 2:
            per_feature = 0.03e-9
        elif self.metric in SCIPY_NAMES:
            per_feature = 0.5e-9
        per_value = 1e-9  # of a row that is prepared
        if self.whitener:
            per_value = 1.5e-9 * d
        elif self.is_transformed:
            per_value = 10e-9
        return (m + n) * d * per_value + m * n * (3e-9 + per_feature * d)

    def _uncompiled(self, queries: Floats, k: int, n_jobs: int | None) -> Neighbors | None:
        if isinstance(self.metric, str) and self.metric in SCIPY_NAMES:
            return scipy_scan(queries, self.X_train, self.metric, k, n_jobs)
        n, d = self.X_train.shape
        if self.p != 2 or (len(queries) * n < FEW_PAIRS and d < MANY_FEATURES):
            return None
        if self.products is None:
            self.products = Products(
                self.transformed if self.is_transformed else self.X_train, n_jobs
            )
        return self.products.search(self.transform(queries, True), k, n_jobs)

    def _compiled(self, queries: Floats, k: int, n_jobs: int | None) -> Neighbors | None:
        from .compiled.index import Index

        if self.is_wide and self.p == 2:
            from .compiled.table import CompiledProducts

            if self.compiled_products is None:
                self.compiled_products = CompiledProducts(for_kernels(self.X_train), n_jobs)
            return self.compiled_products.search(for_kernels(queries), k, n_jobs)
        if self.is_wide or (self.is_hamming and not self._are_two_valued(queries)):
            from .compiled.table import search_by_table

            return search_by_table(queries, self.X_train, self.p, self.is_hamming, k, n_jobs)
        if self.index is None:
            self.index = Index(self._transform(self.X_train, False), self.p, self.algorithm)
        if self.is_transformed or self.is_hamming:
            queries = self._transform(queries, True)[:]
        if self.whitener and not np.abs(queries).max() < FARTHEST:
            return None
        measured, indices = self.index.search(queries, k, n_jobs)
        if self.is_hamming:
            measured = measured / self.X_train.shape[1]
        return measured, indices

    @cached_property
    def _two_values(self) -> list[float]:
        """The training rows' least and greatest value, if they hold no other."""
        ends = [self.X_train.min(), self.X_train.max()]
        return ends if np.isin(self.X_train, ends, kind="sort").all() else []

    def _are_two_valued(self, queries: Floats) -> bool:
        """Among rows of only two values, Hamming counts what L1 sums over 0 and 1."""
        return bool(np.isin(queries, self._two_values, kind="sort").all())

    def _transform(self, X: np.ndarray, is_query: bool) -> DenseRows:
        """Return the bits of `knn_core.Search.transform` or, under Hamming, 0 and 1."""
        from .compiled.transforms import UnitRows, project

        X = for_kernels(np.not_equal(X, self._two_values[0]) if self.is_hamming else X)
        if self.whitener:
            with np.errstate(over="ignore"):
                scaled = (X - self.whitener.origin) / self.whitener.span
            return project(scaled, self.whitener.matrix)
        if self.metric != "cosine":
            return X
        if not is_query:
            return UnitRows(X) if X.size > FEW_VALUES else UnitRows(X)[:]
        unit = UnitRows(X)[:]
        unit[:, [-2, -1]] = unit[:, [-1, -2]]  # a query of zeros points along the last axis
        return unit
