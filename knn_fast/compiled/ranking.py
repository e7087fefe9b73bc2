"""Exact distances, and the k best rows of a query. Every compiled search ends here.

A query's best rows are a max-heap on (distance, row) in two arrays of length k, filled at the
start with infinite distances. distances[0] is thus the distance that a row has to beat. A short
heap is kept wholly in order, farthest first: moving its rows is quicker than a heap's comparisons.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from knn_core import Neighbors

from ..threads import stop_flag
from .runtime import Array, kernel
from .transforms import keep_within, write_unit_row
from .vectors import F64, I64, WIDTH, Emitter, Routine, Value, emitted

BATCH = 8  # rows measured together
LANES = 8 if WIDTH == 64 else 4  # float64 values in a vector; NEON holds it in two registers
CHUNK = 8192  # training rows that a scan deals with at a time
LANE_NUMBERS = np.arange(BATCH)
SHORT = 128  # heaps up to this length are kept in order


class Block(NamedTuple):
    """Some queries, the best rows of each so far, and the memory that their search works in."""

    queries: Array
    p: float
    distances: Array
    indices: Array
    candidates: Array  # room for a chunk's rows
    work: Array
    unit_rows: Array  # room for a batch of rows at length 1
    stop: Array


def new_heaps(m: int, k: int) -> Neighbors:
    """Return the distances and the indices of m empty heaps."""
    return np.full((m, k), np.inf), np.zeros((m, k), np.intp)


def workspace(d: int) -> Array:
    """Return four rows: one for a batch's distances, and three for `general_distance`."""
    return np.empty((4, max(d, BATCH)))


def new_block(queries: Array, p: float, k: int) -> Block:
    """Start this thread's search for C-ordered float64 queries."""
    m, d = queries.shape
    memory = np.empty(CHUNK, np.intp), workspace(d), np.empty((BATCH, d))
    return Block(queries, p, *new_heaps(m, k), *memory, stop_flag.get())


def _transpose(e: Emitter, vectors: list[Value]) -> list[Value]:
    """Transpose LANES × LANES values by swapping ever larger off-diagonal blocks."""
    for size in (size for size in (1, 2, 4) if size < LANES):
        low = [lane + (LANES - size) * bool(lane & size) for lane in range(LANES)]
        high = [lane + size for lane in low]
        for i in (i for i in range(LANES) if not i & size):
            a, b = vectors[i], vectors[i + size]
            vectors[i], vectors[i + size] = e.shuffle(a, b, low), e.shuffle(a, b, high)
    return vectors


def _batch_distances(p: float) -> Routine:
    """Make the routine that writes the distances of up to BATCH rows to `out`.

    A lane holds one row's running sum, so each sum is still taken in feature order.
    """

    def emit(
        e: Emitter, X: Value, d: Value, rows: Value, last: Value, query: Value, out: Value
    ) -> None:
        lanes = (e.llvm("smin.i64", I64, I64(lane), last) for lane in range(BATCH))
        starts = [e.at(X, e.mul(e.read(I64, rows, lane), d)) for lane in lanes]
        totals = {first: e.variable(ir.VectorType(F64, LANES)) for first in range(0, BATCH, LANES)}

        def gaps(start: Value, j: Value, count: int) -> Value:
            return e.fsub(e.doubles(count, start, j), e.doubles(count, query, j))

        whole = e.sub(d, e.srem(d, I64(LANES)))
        with e.loop(whole, LANES) as j:
            for first, total in totals.items():
                by_row = [gaps(start, j, LANES) for start in starts[first : first + LANES]]
                for by_feature in _transpose(e, by_row):
                    e.store(e.add_gap(p, e.load(total), by_feature), total)
        for first, total in totals.items():
            e.write(e.load(total), out, first)
        with e.loop(d, start=whole) as j:  # the features that fill no vector
            for lane, start in enumerate(starts):
                gap = gaps(start, j, 1)
                e.write(e.add_gap(p, e.read(gap.type, out, lane), gap), out, lane)

    return emitted(emit)


_distances_l1, _distances_l2, _distances_max = map(_batch_distances, (1, 2, math.inf))


@kernel
def _power(work: Array, count: int, p: float) -> None:
    """Set work[1] to work[2] ** p, with the very operations of `knn_core.power`."""
    result, square, root = work[1], work[2], work[3]
    for j in range(count):
        result[j], root[j] = 1.0, square[j]
    whole = np.floor(p)
    fraction = p - whole
    while whole:
        odd = whole != 2 * np.floor(whole / 2)
        whole = np.floor(whole / 2)
        for j in range(count):
            result[j] *= square[j] if odd else 1.0
            square[j] *= square[j]
    while fraction:
        odd = fraction >= 0.5
        fraction = 2 * fraction - odd
        for j in range(count):
            root[j] = math.sqrt(root[j])
            result[j] *= root[j] if odd else 1.0


@kernel
def general_distance(work: Array, count: int, largest: float, p: float) -> float:
    """Return the Lp length of the differences in work[2, :count], given the largest."""
    if largest == 0:
        return 0.0
    for j in range(count):
        work[2, j] = abs(work[2, j]) / largest
    _power(work, count, p)
    total = 0.0
    for j in range(count):
        total += work[1, j]
    work[2, 0] = total
    _power(work, np.int64(1), 1 / p)
    return largest * work[1, 0]


@kernel
def _sift(distances: Array, indices: Array, size: int, distance: float, row: int) -> None:
    """Replace the top of the heap that fills distances[:size]."""
    parent, child = 0, 1
    while child < size:
        other = min(child + 1, size - 1)
        a, b = distances[child], distances[other]
        child += (b > a) | ((b == a) & (indices[other] > indices[child]))
        below = distances[child]
        if (below < distance) | ((below == distance) & (indices[child] < row)):
            break
        distances[parent], indices[parent] = distances[child], indices[child]
        parent, child = child, 2 * child + 1
    distances[parent], indices[parent] = distance, row


@kernel
def admit(distances: Array, indices: Array, distance: float, row: int) -> None:
    """Put a row into a heap, and drop its farthest one."""
    if len(distances) > SHORT:
        _sift(distances, indices, len(distances), distance, row)
        return
    at, one = np.uint64(0), np.uint64(1)  # unsigned indices need no test for a negative
    for after in range(one, np.uint64(len(distances))):
        if distances[after] <= distance and (distances[after] < distance or indices[after] < row):
            break
        distances[at], indices[at] = distances[after], indices[after]
        at += one
    distances[at], indices[at] = distance, row


@kernel
def rank(X: Array, scales: Array | None, block: Block, i: int, rows: Array) -> None:
    """Measure some rows against query i, and keep the best.

    With `scales`, X holds the values of `UnitRows`, p is 2, and `rows` is overwritten.
    """
    query, distances, indices = block.queries[i], block.distances[i], block.indices[i]
    p, d, work = block.p, len(query), block.work
    if scales is not None and distances[0] < math.inf:
        rows = rows[: keep_within(X, scales, query, reach(distances[0], p, d), rows)]
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        if distances[0] == 0 and min(batch) > indices[0]:
            continue  # k exact matches stand before these rows
        arguments = (X, d, batch, len(batch) - 1, query, work)
        if scales is not None:
            for lane, row in enumerate(batch):
                write_unit_row(X[row], scales[row], block.unit_rows[lane])
            _distances_l2((block.unit_rows, d, LANE_NUMBERS, len(batch) - 1, query, work))
        elif p == 2:
            _distances_l2(arguments)
        elif p == 1:
            _distances_l1(arguments)
        else:
            _distances_max(arguments)
        for lane, row in enumerate(batch):
            distance = work[0, lane]
            # A general distance is the largest difference times a factor of at least 1.
            if p != 1 and p != 2 and p != math.inf and distance <= distances[0]:
                for j in range(d):
                    work[2, j] = query[j] - X[row, j]
                distance = general_distance(work, d, distance, p)
            if distance < distances[0] or (distance == distances[0] and row < indices[0]):
                admit(distances, indices, distance, row)


@kernel
def _heapsort(distances: Array, indices: Array) -> None:
    for i in range(len(distances)):
        heap, rows = distances[i], indices[i]
        for last in range(len(heap) - 1, 0, -1):
            distance, row = heap[last], rows[last]
            heap[last], rows[last] = heap[0], rows[0]
            _sift(heap, rows, last, distance, row)


def nearest_first(distances: Array, indices: Array) -> Neighbors:
    """Turn each query's heap into a list."""
    if distances.shape[1] <= SHORT:
        return distances[:, ::-1], indices[:, ::-1]
    _heapsort(distances, indices)
    return distances, indices


@kernel
def reach(distance: float, p: float, d: int) -> float:
    """Return a true distance beyond which a row's computed distance must exceed `distance`.

    Proof. A distance is built from non-negative terms by a few hundred roundings a term and
    d additions, each within 2^-53 of its result, so for d < 10^9 it is within 10^-6 of
    the true value. (Squaring towards x^p multiplies an error by p, and the p-th root
    divides it again.) Underflow loses at most 2^-1074 more for each feature.
    """
    distance = distance * (1 + 1e-6) + (d + 1) * 2.3e-308
    return math.sqrt(distance) if p == 2 else distance
