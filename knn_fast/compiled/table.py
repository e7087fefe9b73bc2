"""All distances between two sets of rows, with the bits of `knn_core.distance_table`.

A vector's lanes are different training rows, so each sum still goes in the features' order.

A few rows of very many features are searched so too, as coding them would cost more.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from llvmlite import ir

from knn_core import Neighbors

from ..threads import run_blocks
from ..uncompiled import search_blocks, smallest
from .runtime import Array, kernel
from .vectors import F64, I64, WIDTH, Emitter, Routine, Value, emitted

LANES = WIDTH // 8
QUERIES, VECTORS = 4, 2  # the sums of so many stay in registers
PANEL = VECTORS * LANES  # rows
PAIRS = 2**21  # whose distances a thread holds at a time
Step = Callable[[Emitter, Value, Value], Value]


def _tile(step: Step) -> Routine:
    """Make the routine that measures QUERIES queries against one panel."""
    vector = ir.VectorType(F64, LANES)

    def emit(e: Emitter, queries: Value, d: Value, panel: Value, out: Value) -> None:
        totals = [[e.variable(vector(None)) for _ in range(VECTORS)] for _ in range(QUERIES)]
        with e.repeat(d) as loop:
            start = e.at(panel, e.mul(loop.index, I64(PANEL)))
            rows = [e.read(e.at(start, v * LANES), vector) for v in range(VECTORS)]
            for q, sums in enumerate(totals):
                query = e.splat(e.load(e.at(queries, e.mul(d, I64(q)), loop.index)), LANES)
                for total, some in zip(sums, rows, strict=True):
                    e.store(step(e, e.load(total), e.fsub(query, some)), total)
        for q, sums in enumerate(totals):
            for v, total in enumerate(sums):
                e.write(e.at(out, q * PANEL + v * LANES), e.load(total))

    return emitted(emit)


def _count(e: Emitter, total: Value, gap: Value) -> Value:
    zeros, ones = gap.type(None), gap.type([1.0] * LANES)
    return e.fadd(total, e.select(e.fcmp_ordered("==", gap, zeros), zeros, ones))


_tile_hamming = _tile(_count)
_tile_l1 = _tile(lambda e, total, gap: e.fadd(total, e.absolute(gap)))
_tile_l2 = _tile(lambda e, total, gap: e.fadd(total, e.fmul(gap, gap)))
_tile_largest = _tile(lambda e, total, gap: e.larger(total, e.absolute(gap)))


@kernel
def _measure(
    queries: Array, X: Array, p: float, panel: Array, tile: Array, out: Array, first: int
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
            if p == 0:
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


def distance_table(queries: Array, X: Array, p: float, n_jobs: int | None) -> Array:
    """Return the (m, n) measures, for p = 0 (Hamming), 1, 2 or ∞."""
    (m, d), n = queries.shape, len(X)
    out, padded = np.empty((m, n)), np.zeros((m + QUERIES, d))
    padded[:m] = queries
    together = QUERIES * max(16, 2**13 // d)  # so many queries stay in the CPU's cache

    def task(block: slice, stop: Array) -> None:
        rows = np.ascontiguousarray(X[block], np.float64)
        panel, tile = np.zeros((d, PANEL)), np.empty((QUERIES, PANEL))
        for top in range(0, m, together):
            if stop[0]:
                return
            _measure(padded[top:], rows, p, panel, tile, out[top : top + together], block.start)

    run_blocks(task, n, PANEL * math.ceil(min(n / 8, 2**17 / d) / PANEL), m * d, n_jobs)
    if p == 0:
        out /= d
    return out


def search_by_table(queries: Array, X: Array, p: float, k: int, n_jobs: int | None) -> Neighbors:
    """Return the k nearest rows, by measuring them all."""

    def search(block: slice) -> Neighbors:
        return smallest(distance_table(queries[block], X, p, 1), k)

    step = max(QUERIES, PAIRS // max(X.shape))
    return search_blocks(search, len(queries), k, step, X.size, n_jobs)
