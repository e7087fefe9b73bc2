"""The searches in pickles of formats 1 and 2, and how they become today's.

`knn_core` and `knn_fast` send pickle here for the names that they no longer have.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

from scipy import sparse

from knn_core import Neighbors, Search, Whitener, check_values, to_dense, unit_length
from knnlab.neighbors.extras import PrecomputedSearch
from knnlab.neighbors.sparse_search import search_rows, sparse_unit_length
from knnlab.system.arrays import Floats, Matrix, canonical


class Space(SimpleNamespace):
    """Rows that were not mapped."""


class Stretch(SimpleNamespace):
    """Rows times `factors`."""


class UnitLength(SimpleNamespace):
    """Rows at length 1."""


Metric, GivenWhitener = SimpleNamespace, Whitener
# A stored metric also names its functions. They are not called, as its `p` says the same.
manhattan = squared_euclidean = chebyshev = minkowski = hamming = half = object
_looked_up = _pair_by_pair = object


def _stretched(X: Matrix, factors: Floats) -> Matrix:
    return canonical(sparse.csr_array(X) * factors if sparse.issparse(X) else X * factors)


def _at_unit_length(X: Matrix) -> Matrix:
    if sparse.issparse(X):
        return sparse_unit_length(canonical(X), is_query=True)
    return unit_length(to_dense(X), is_query=True)


def _half(squares: Floats) -> Floats:
    return squares / 2


def _whitened(X: Matrix, whitener: Whitener) -> Floats:
    return whitener(to_dense(X))


class MappedSearch:
    """Training rows of which only the mapped form was stored. They answer as they did then."""

    def __init__(self, search: Search, transform: Callable[[Matrix], Matrix], metric: str) -> None:
        self.search, self.transform, self.metric = search, transform, metric
        if metric == "cosine":
            vars(search)["to_distance"] = _half

    def kneighbors(self, X: Matrix | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k nearest training rows. X=None stands for the training rows."""
        queries = None if X is None else self.transform(check_values(X, self.search.measure))
        if X is None and self.metric == "cosine":  # a row of zeros has another axis as a query
            d = self.search.X_train.shape[1] - 2
            queries = self.search.X_train[:, [*range(d), d + 1, d]]
        return self.search.kneighbors(queries, k, n_jobs)


def _upgraded(state: dict) -> object:
    rows, algorithm = state["rows"], state["algorithm"]
    if "metric" in state:
        metric, space = state["metric"], state["space"]
    else:  # format 1
        metric, space = Metric(title="Lp", p=state["p"]), state["whiten"] or Space()
    if metric.title == "precomputed":
        return PrecomputedSearch(rows)
    if metric.title == "function":
        return search_rows(rows, metric.keys.args[0], algorithm=algorithm)
    if hasattr(rows, "scales"):  # many rows under cosine were stored as they came
        return Search(rows.values, "cosine", algorithm=algorithm)
    search = search_rows(rows, "hamming" if metric.p == 0 else "minkowski", metric.p, algorithm)
    if isinstance(space, Whitener):
        return MappedSearch(search, partial(_whitened, whitener=space), "mahalanobis")
    if isinstance(space, Stretch):
        return MappedSearch(search, partial(_stretched, factors=space.factors), "minkowski")
    if isinstance(space, UnitLength):
        return MappedSearch(search, _at_unit_length, "cosine")
    return search


class NeighborSearch:
    """Turns into today's search while it is unpickled."""

    def __setstate__(self, state: dict) -> None:
        search = _upgraded(state)
        self.__dict__ = vars(search)
        self.__class__ = type(search)  # type: ignore[assignment]
