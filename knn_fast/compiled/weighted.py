"""Σ w |a − b| and Σ w (a − b)² between listed pairs of rows, added in feature order."""

from __future__ import annotations

import numpy as np

from ..engine import for_kernels
from ..threads import run_over_rows
from .runtime import Array, kernel


@kernel
def _measure(queries: Array, X_train: Array, rows: Array, w: Array, p: float, out: Array) -> None:
    for i in range(len(rows)):
        for place in range(rows.shape[1]):
            query, row, total = queries[i], X_train[rows[i, place]], 0.0
            for j in range(len(w)):
                difference = query[j] - row[j]
                total += w[j] * (difference * difference if p == 2 else abs(difference))
            out[i, place] = total


def weighted_distances(
    queries: Array, X_train: Array, rows: Array, w: Array, p: float, n_jobs: int | None
) -> Array:
    """Return the sums from each float64 query i to the training rows rows[i], for p = 1 or 2."""
    queries, X_train, out = (
        np.ascontiguousarray(queries),
        for_kernels(X_train),
        np.empty(rows.shape),
    )

    def measure(block: slice) -> None:
        _measure(queries[block], X_train, rows[block], w, float(p), out[block])

    run_over_rows(measure, (len(rows), rows.shape[1] * len(w)), n_jobs)
    return out
