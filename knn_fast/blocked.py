"""The search in plain NumPy, a block of queries at a time: for small inputs and odd metrics."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from .arrays import Floats, Found, Matrix, blocks
from .metric import MISMATCHES
from .rounding import power


def lp_keys(queries: Floats, rows: Floats, p: float) -> Floats:
    """Return the (m, n) keys of `knn_core`'s distances, worked out in place."""
    if p == MISMATCHES:
        return cdist(queries, rows, "hamming")
    keys = np.zeros((len(queries), len(rows)))
    gap = np.empty_like(keys)
    general = p not in (1, 2, math.inf)
    if general:
        largest = lp_keys(queries, rows, math.inf)
        unit = np.where(largest > 0, largest, 1.0)
    for ours, theirs in zip(queries.T, rows.T, strict=True):
        np.subtract(ours[:, None], theirs, out=gap, dtype=np.float64)
        if p == 2:
            keys += np.square(gap, out=gap)
        elif p == 1:
            keys += np.abs(gap, out=gap)
        elif general:
            keys += power(np.abs(gap) / unit, p)
        else:
            np.maximum(keys, np.abs(gap, out=gap), out=keys)
    return largest * power(keys, 1 / p) if general else keys


def smallest(keys: Floats, k: int) -> Found:
    """Return what a stable sort of each row would put first, without sorting the rest."""
    kth = np.partition(keys, k - 1, axis=1)[:, k - 1 : k]
    under, equal = keys < kth, keys == kth
    vacant = k - under.sum(axis=1, keepdims=True)  # the earliest equal rows fill these places
    kept = np.flatnonzero(under | (equal & (equal.cumsum(axis=1) <= vacant))).reshape(-1, k)
    order = keys.take(kept).argsort(axis=1, kind="stable")
    kept = np.take_along_axis(kept, order, axis=1)
    return keys.take(kept), kept % keys.shape[1]


def search_blocks(
    measure: Callable[[Matrix, Matrix], Floats], queries: Matrix, rows: Matrix, k: int
) -> Found:
    """Return the keys and the indices of each query's k nearest rows."""
    count = queries.shape[0]
    keys, found = np.empty((count, k)), np.empty((count, k), np.intp)
    for block in blocks(count, rows.shape[0]):
        keys[block], found[block] = smallest(measure(queries[block], rows), k)
    return keys, found
