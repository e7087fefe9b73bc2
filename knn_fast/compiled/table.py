"""All distances between two sets of rows, with the bits of `knn_core.distance_table`.

A vector's lanes are different training rows, so each sum still goes in the features' order.

A few rows of very many features are searched so too, as coding them would cost more. Under L2,
float32 products rule most of them out first.
"""

from __future__ import annotations

import math
from itertools import product

import numpy as np
from llvmlite import ir

from knn_core import Neighbors

from ..threads import check_stop, run_blocks
from ..uncompiled import Products, search_blocks, smallest
from .ranking import nearest_first, new_block, rank
from .runtime import Array, kernel, loose_kernel
from .vectors import F64, I64, WIDTH, Emitter, Routine, Value, emitted

LANES = WIDTH // 8
QUERIES, VECTORS = 4, 2  # the sums of so many stay in registers
PANEL = VECTORS * LANES  # rows
PAIRS = 2**21  # whose distances a thread holds at a time


def _tile(p: float, is_hamming: bool = False) -> Routine:
    """Make the routine that measures QUERIES queries against one panel."""
    vector = ir.VectorType(F64, LANES)

    def emit(e: Emitter, queries: Value, d: Value, panel: Value, out: Value) -> None:
        pairs = product(range(QUERIES), range(0, PANEL, LANES))
        totals = {pair: e.variable(vector) for pair in pairs}
        with e.loop(d) as j:
            for (q, row), total in totals.items():
                rows = e.read(vector, panel, e.mul(j, I64(PANEL)), row)
                query = e.splat(e.read(F64, queries, e.mul(d, I64(q)), j), LANES)
                gap = e.fsub(query, rows)
                if is_hamming:
                    gap = e.mark_gap(gap)
                e.store(e.add_gap(p, e.load(total), gap), total)
        for (q, row), total in totals.items():
            e.write(e.load(total), out, q * PANEL + row)

    return emitted(emit)


_tile_l1, _tile_l2, _tile_largest = map(_tile, (1, 2, math.inf))
_tile_hamming = _tile(1, is_hamming=True)


@kernel
def _fill_columns(
    queries: Array,
    X: Array,
    p: float,
    is_hamming: bool,
    panel: Array,
    tile: Array,
    out: Array,
    first: int,
) -> None:
    """Fill the columns of `out` from `first` on. The queries are padded to whole tiles."""
    n, d = X.shape
    for start in range(0, n, PANEL):
        count = min(PANEL, n - start)
        for row in range(count):
            for j in range(d):
                panel[j, row] = X[start + row, j]
        for top in range(0, len(out), QUERIES):
            arguments = (queries[top], d, panel, tile)
            if is_hamming:
                _tile_hamming(arguments)
            elif p == 1:
                _tile_l1(arguments)
            elif p == 2:
                _tile_l2(arguments)
            else:
                _tile_largest(arguments)
            for q in range(min(QUERIES, len(out) - top)):
                for row in range(count):
                    out[top + q, first + start + row] = tile[q, row]


def distance_table(
    queries: Array, X: Array, p: float, is_hamming: bool, n_jobs: int | None
) -> Array:
    """Return the (m, n) measures, for p = 1, 2 or ∞. Hamming has p = 1."""
    (m, d), n = queries.shape, len(X)
    out, padded = np.empty((m, n)), np.zeros((m + QUERIES, d))
    padded[:m] = queries
    together = QUERIES * max(16, 2**13 // d)  # so many queries stay in the CPU's cache

    def task(block: slice) -> None:
        rows = np.ascontiguousarray(X[block], np.float64)
        panel, tile = np.zeros((d, PANEL)), np.empty((QUERIES, PANEL))
        for top in range(0, m, together):
            check_stop()
            _fill_columns(
                padded[top:],
                rows,
                p,
                is_hamming,
                panel,
                tile,
                out[top : top + together],
                block.start,
            )

    run_blocks(task, n, PANEL * math.ceil(min(n / 8, 2**17 / d) / PANEL), m * d, n_jobs)
    if is_hamming:
        out /= d
    return out


def search_by_table(
    queries: Array, X: Array, p: float, is_hamming: bool, k: int, n_jobs: int | None
) -> Neighbors:
    """Return the k nearest rows, by measuring them all."""

    def search(block: slice) -> Neighbors:
        return smallest(distance_table(queries[block], X, p, is_hamming, 1), k)

    step = max(QUERIES, PAIRS // max(X.shape))
    return search_blocks(search, len(queries), k, step, X.size, n_jobs)


@loose_kernel
def _centre_rows(X: Array, origin: Array, out: Array, squares: Array) -> None:
    for i in range(len(X)):
        total = 0.0
        for j in range(len(origin)):
            centred = np.float32(X[i, j] - origin[j])
            out[i, j] = centred
            total += np.float64(centred) ** 2
        squares[i] = total


class CompiledProducts(Products):
    """The same search, with its two passes over long rows compiled. They must be C-ordered."""

    def _centre(self, X: Array, out: Array) -> Array:
        squares = np.empty(len(X))
        _centre_rows(X, self.origin, out, squares)
        return squares

    def _measure(self, queries: Array, k: int) -> Neighbors:
        block = new_block(np.asarray(queries, np.float64), 2.0, k)
        for i, is_candidate in enumerate(self.candidates(block.queries, k)):
            rank(self.X, None, block, i, np.flatnonzero(is_candidate))
        return nearest_first(block.distances, block.indices)
