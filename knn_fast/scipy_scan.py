"""A search by SciPy's `cdist`, which needs no compiler.

It serves only the distances that multiply nothing. On ARM SciPy fuses a product with its sum, and
then rounds otherwise than the definition does.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.spatial.distance import cdist

from .threads import run_blocks

HAMMING = 0  # the p by which the engines know that metric
SCIPY_METRICS = {HAMMING: "hamming", 1: "cityblock", math.inf: "chebyshev"}  # by p
PAIRS = 2**16  # measured at a time, so that their distances stay in the CPU's cache


def smallest(table: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return what a stable sort of each row would put first, without sorting the rest."""
    kth = np.partition(table, k - 1, axis=1)[:, k - 1 : k]
    is_kept = table <= kth
    tied = np.flatnonzero(np.count_nonzero(is_kept, axis=1) > k)
    under, equal = table[tied] < kth[tied], table[tied] == kth[tied]
    vacant = k - under.sum(axis=1, keepdims=True)  # the earliest equal rows fill these places
    is_kept[tied] = under | (equal & (equal.cumsum(axis=1) <= vacant))
    kept = np.flatnonzero(is_kept).reshape(-1, k)
    order = table.take(kept).argsort(axis=1, kind="stable")
    kept = np.take_along_axis(kept, order, axis=1)
    return table.take(kept), kept % table.shape[1]


def scipy_scan(
    queries: np.ndarray, X_train: np.ndarray, p: float, k: int, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and the indices of each query's k nearest rows."""
    X_train, step = np.asarray(X_train, np.float64), max(1, PAIRS // len(X_train))
    distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)

    def task(block: slice, _: np.ndarray) -> None:
        table = cdist(queries[block].astype(np.float64), X_train, SCIPY_METRICS[p])
        distances[block], indices[block] = smallest(table, k)

    run_blocks(task, len(queries), step, X_train.size, n_jobs)
    return distances, indices
