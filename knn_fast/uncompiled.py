"""The quick searches that need no compiler: SciPy's `cdist`, and for L2 float32 products.

`cdist` serves only the distances that multiply nothing. On ARM SciPy fuses a product with its sum,
and then rounds otherwise than the definition does.

The products are of centred rows, and take SPAN features at a time. Their rounding, that of the rows
included, then moves an estimate of a squared distance by under 2 (t + 4) 2^-24 (|a|² + |b|²), in
any order of sums, where t counts the features of a span and the spans.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from knn_core import Floats, Ints, Neighbors, blocks, to_dense

from .threads import CACHED_VALUES, one_blas_thread, run_blocks, run_over_rows, thread_count

SCIPY_NAMES = {"manhattan": "cityblock", "chebyshev": "chebyshev", "hamming": "hamming"}
PAIRS = 2**16  # measured at a time, so that their distances stay in the CPU's cache
GROWTH = 4  # where ties leave a query in doubt, it gets this many times the candidates


def smallest(table: Floats, k: int) -> Neighbors:
    """Return what a stable sort of each row would put first, without sorting the rest."""
    kth = np.partition(table, k - 1, axis=1)[:, k - 1 : k]
    is_kept = table <= kth
    tied = np.flatnonzero(np.count_nonzero(is_kept, axis=1) > k)
    under, equal = table[tied] < kth[tied], table[tied] == kth[tied]
    vacant = k - under.sum(axis=1, keepdims=True)  # the earliest equal rows fill these slots
    is_kept[tied] = under | (equal & (equal.cumsum(axis=1) <= vacant))
    kept = np.flatnonzero(is_kept).reshape(-1, k)
    order = table.take(kept).argsort(axis=1, kind="stable")
    kept = np.take_along_axis(kept, order, axis=1)
    return table.take(kept), kept % table.shape[1]


def search_blocks(
    search: Callable[[slice], Neighbors], m: int, k: int, step: int, cost: float, n_jobs: int | None
) -> Neighbors:
    """Search for m queries on threads, `step` at a time. `cost` is as for `run_blocks`."""
    distances, indices = np.empty((m, k)), np.empty((m, k), np.intp)

    def task(block: slice) -> None:
        distances[block], indices[block] = search(block)

    run_blocks(task, m, max(1, min(step, math.ceil(m / thread_count(n_jobs)))), cost, n_jobs)
    return distances, indices


def search_widening(
    decide: Callable[[Ints, int], tuple], m: int, k: int, width: int, size: int
) -> Neighbors:
    """Search for m queries among k + 1 candidates each, and then among more while in doubt.

    decide(queries, count) returns those queries' distances and indices, and which of them are sure.
    It gets about `size` values at a time: for each query, its candidates and `width` more.
    """
    distances, indices = np.empty((m, k)), np.empty((m, k), np.intp)
    is_sure, count = np.zeros(m, bool), k + 1
    while not is_sure.all():
        in_doubt = np.flatnonzero(~is_sure)
        for block in blocks(len(in_doubt), count + width, size):
            some = in_doubt[block]
            distances[some], indices[some], is_sure[some] = decide(some, count)
        count *= GROWTH
    return distances, indices


def scipy_scan(
    queries: Floats, X_train: Floats, metric: str, k: int, n_jobs: int | None
) -> Neighbors:
    """Return the distances and the indices of each query's k nearest rows."""
    X_train = to_dense(X_train)

    def search(block: slice) -> Neighbors:
        return smallest(cdist(to_dense(queries[block]), X_train, SCIPY_NAMES[metric]), k)

    return search_blocks(search, len(queries), k, PAIRS // len(X_train), X_train.size, n_jobs)


SPAN = 1024
UNDERFLOW = 1e-30  # more than float32 can lose near 0
LARGEST = 1e37  # with longer squared rows a sum could overflow
ESTIMATES, CENTRED = 2**20, 2**22  # estimates, and values of queries, that a thread holds at a time


class Products:
    """Training rows, centred on the first and rounded to float32."""

    def __init__(self, X: Floats, n_jobs: int | None) -> None:
        self.X, self.origin = X, X[0].astype(np.float64)
        d = X.shape[1]
        self.spans = [slice(start, start + SPAN) for start in range(0, d, SPAN)]
        # Twice the bound, which also covers the exact sums' rounding.
        self.rounding = 4 * (min(d, SPAN) + len(self.spans) + 4) * 2.0**-24
        self.rows = np.empty(X.shape, np.float32)
        squares = run_over_rows(
            lambda some: self._centre(X[some], self.rows[some]), X.shape, n_jobs
        )
        self.squares = np.concatenate(squares)

    @np.errstate(over="ignore", invalid="ignore")
    def _centre(self, X: Floats, out: Floats) -> Floats:
        """Write the centred rows, and return their squared lengths."""
        np.subtract(X, self.origin, out=out)
        return np.sum([np.vecdot(out[:, span], out[:, span]) for span in self.spans], axis=0)

    def candidates(self, queries: Floats, k: int) -> np.ndarray:
        """Mark the rows that may be among each query's k nearest."""
        centred = np.empty(queries.shape, np.float32)
        squares = self._centre(queries, centred)[:, None]
        if not (squares.max() < LARGEST and self.squares.max() < LARGEST):
            return np.ones((len(queries), len(self.X)), bool)
        # A query's own |a|² changes no order, so it is left out.
        bounds = centred[:, :SPAN] @ self.rows[:, :SPAN].T
        for span in self.spans[1:]:
            bounds += centred[:, span] @ self.rows[:, span].T
        bounds *= -2
        bounds += (1 + self.rounding) * self.squares  # upper bounds
        kth = np.partition(bounds, k - 1, axis=1)[:, [k - 1]]
        bounds -= 2 * self.rounding * self.squares  # lower bounds
        return bounds <= kth + 2 * self.rounding * squares + UNDERFLOW

    def _measure(self, queries: Floats, k: int) -> Neighbors:
        query, row = divmod(np.flatnonzero(self.candidates(queries, k)), len(self.X))
        squares = np.empty(len(row))
        for some in blocks(len(row), self.X.shape[1], CACHED_VALUES):
            differences = np.subtract(queries[query[some]], self.X[row[some]], dtype=np.float64)
            squares[some] = (differences**2).cumsum(axis=1)[:, -1]  # np.sum would not go in order
        starts = np.searchsorted(query, np.arange(len(queries)))
        place = np.arange(len(row)) - starts[query]  # among the candidates of its query
        table = np.full((len(queries), place.max() + 1), np.inf)
        table[query, place] = squares
        least, places = smallest(table, k)
        return least, row[starts[:, None] + places]

    @one_blas_thread()
    def search(self, queries: Floats, k: int, n_jobs: int | None) -> Neighbors:
        """Return the squared distances and the indices of each query's k nearest rows."""
        m, (n, d) = len(queries), self.X.shape
        step = max(16, min(ESTIMATES // n, CENTRED // d))
        return search_blocks(
            lambda block: self._measure(queries[block], k), m, k, step, self.X.size, n_jobs
        )
