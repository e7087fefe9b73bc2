"""The search that a model's parameters describe."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from scipy import sparse

from knn_core import Floats, Neighbors, check_values, manhattan, to_dense

from .sparse_search import Matrix, search_rows
from .threads import CACHED_VALUES, COST_OF_A_VALUE, run_over_rows
from .uncompiled import search_blocks, smallest
from .weighted_search import CovarianceSearch, WeightedSearch

if TYPE_CHECKING:
    from knn_core import SearchLike

LARGE = 1e30  # smaller distances need no closer look


class PrecomputedSearch:
    """Each row holds a sample's distances to the training rows."""

    metric = "precomputed"

    def __init__(self, X: Matrix) -> None:
        self.X_train = self._checked(X)
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"a precomputed matrix must be square to fit, got shape {X.shape}")

    @staticmethod
    def _checked(X: Matrix) -> Floats:
        if sparse.issparse(X):
            raise ValueError("a sparse precomputed graph is not supported; pass all the distances")

        def is_ordinary(block: slice) -> bool:
            return X[block].min() >= 0 and X[block].max() < LARGE

        are_ordinary = all(run_over_rows(is_ordinary, X.shape, None))
        if not are_ordinary and check_values(X, manhattan).min() < 0:
            raise ValueError("Negative values in data: a precomputed distance is at least 0")
        return X

    def kneighbors(self, X: Matrix | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k least values of each row, and their columns."""
        table = self.X_train if X is None else self._checked(X)
        m, n = table.shape

        def search(block: slice) -> Neighbors:
            return smallest(to_dense(table[block]), k)

        return search_blocks(search, m, k, CACHED_VALUES // n, COST_OF_A_VALUE * n, n_jobs)


def make_search(
    X: Matrix, metric: str | Callable, p: float, metric_params: dict | None, algorithm: str
) -> SearchLike:
    """Return the search among the training rows X. `knn_core.make_search` calls this."""
    params = metric_params or {}
    if callable(metric):
        return search_rows(X, partial(metric, **params), algorithm=algorithm)
    if metric in ("minkowski", "p") and set(params) <= {"p", "w"}:
        p = params.get("p", p)
        if params.get("w") is None:
            return search_rows(X, metric, p, algorithm)
        return WeightedSearch(X, params["w"], p, algorithm)
    if metric == "mahalanobis" and set(params) in ({"V"}, {"VI"}):
        ((name, matrix),) = params.items()
        return CovarianceSearch(X, matrix, is_inverse=name == "VI", algorithm=algorithm)
    if params:
        raise ValueError(f"metric_params {sorted(params)} are not supported with metric {metric!r}")
    if metric == "precomputed":
        return PrecomputedSearch(X)
    return search_rows(X, metric, p, algorithm)
