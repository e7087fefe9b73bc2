"""A few rows of very many features, where coding the rows would cost more than the search.

Under L2, float32 products of the centred rows leave a few candidates, which are then measured.
The products take SPAN features at a time. Their rounding, that of the rows included, then moves
an estimate of a squared distance by under 2 (SPAN + 4) 2^-24 (|a|² + |b|²), in any order of sums.
"""

from __future__ import annotations

import threading

import numpy as np

from ..blas import one_blas_thread
from ..scipy_scan import smallest
from ..threads import run_blocks
from .ranking import BATCH, finish, rank, workspace
from .runtime import Array, kernel
from .table import distance_table

SPAN = 1024
ROUNDING = 4 * (SPAN + 4) * 2.0**-24  # twice the bound, which also covers the exact sums' rounding
UNDERFLOW = 1e-30  # more than float32 can lose near 0
FEWEST_QUERIES = 16  # fewer do not earn back the float32 copies
MOST_CANDIDATES = 0.4  # as a share of the rows; with more, the whole table is quicker


def _candidates(queries: Array, X: Array, k: int, n_jobs: int | None) -> Array:
    """Mark the rows that may be among each query's k nearest. What overflows is marked."""
    (m, d), n = queries.shape, len(X)
    products, squares, lock = np.zeros((m, n)), np.zeros(m + n), threading.Lock()

    @np.errstate(over="ignore", invalid="ignore")
    def add(span: slice, _: Array) -> None:
        origin = X[0, span].astype(np.float64)
        rows = np.empty((m + n, len(origin)), np.float32)
        np.subtract(queries[:, span], origin, out=rows[:m])
        np.subtract(X[:, span], origin, out=rows[m:])
        some_products, some_squares = rows[:m] @ rows[m:].T, np.vecdot(rows, rows)
        with lock:
            products[:] += some_products
            squares[:] += some_squares

    with one_blas_thread():
        run_blocks(add, d, SPAN, m * n, n_jobs)
    if not (np.isfinite(products).all() and np.isfinite(squares).all()):
        return np.ones((m, n), bool)
    both = squares[:m, None] + squares[m:]
    estimates, errors = both - 2 * products, ROUNDING * both + UNDERFLOW
    return estimates - errors <= np.partition(estimates + errors, k - 1, axis=1)[:, [k - 1]]


@kernel
def _rank_marked(
    queries: Array, X: Array, is_marked: Array, found: tuple[Array, Array], rows: Array, work: Array
) -> None:
    distances, indices = found
    for i in range(len(queries)):
        count = 0
        for row in range(len(X)):
            rows[count] = row
            count += is_marked[i, row]
        rank(X, None, queries[i], 2.0, rows, count, distances[i], indices[i], work)
    finish(distances, indices)


def search_wide(
    queries: Array, X: Array, p: float, k: int, n_jobs: int | None
) -> tuple[Array, Array]:
    """Return the k nearest of C-ordered rows, for p = 1, 2 or ∞."""
    (m, d), n = queries.shape, len(X)
    is_marked = np.ones((m, n), bool)
    if p == 2 and m >= FEWEST_QUERIES and k < MOST_CANDIDATES * n:
        is_marked = _candidates(queries, X, k, n_jobs)
    if is_marked.mean() > MOST_CANDIDATES:
        return smallest(distance_table(queries, X, p, n_jobs), k)
    distances, indices = np.full((m, k), np.inf), np.zeros((m, k), np.intp)

    def measure(block: slice, _: Array) -> None:
        some, rows = np.ascontiguousarray(queries[block], np.float64), np.empty(n + BATCH, np.intp)
        found = distances[block], indices[block]
        _rank_marked(some, X, is_marked[block], found, rows, workspace(d))

    run_blocks(measure, m, FEWEST_QUERIES, n * d, n_jobs)
    return distances, indices
