"""A few rows of very many features, where coding the rows would cost more than the search.

Under L2, `products` leaves a few candidates, which a kernel measures.
"""

from __future__ import annotations

import math

import numpy as np

from ..blas import one_blas_thread
from ..products import Products
from ..scipy_scan import smallest
from ..threads import run_blocks, thread_count
from .ranking import BATCH, finish, rank, workspace
from .runtime import Array, kernel
from .table import distance_table

FEWEST_QUERIES = 16  # fewer do not earn back the float32 copies
MOST_CANDIDATES = 0.4  # as a share of the rows; with more, the whole table is quicker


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
    if p != 2 or m < FEWEST_QUERIES or k >= MOST_CANDIDATES * n:
        return smallest(distance_table(queries, X, p, n_jobs), k)
    products = Products(X, n_jobs)
    distances, indices = np.full((m, k), np.inf), np.zeros((m, k), np.intp)

    def measure(block: slice, _: Array) -> None:
        some, rows = np.ascontiguousarray(queries[block], np.float64), np.empty(n + BATCH, np.intp)
        is_marked = products.candidates(some, k)
        if is_marked.mean() > MOST_CANDIDATES:
            distances[block], indices[block] = smallest(distance_table(some, X, p, 1), k)
        else:
            _rank_marked(some, X, is_marked, (distances[block], indices[block]), rows, workspace(d))

    with one_blas_thread():
        run_blocks(measure, m, min(128, math.ceil(m / thread_count(n_jobs))), n * d, n_jobs)
    return distances, indices
