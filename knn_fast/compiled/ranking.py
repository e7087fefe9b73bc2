"""Exact distances, and the k best rows of a query. Every compiled search ends here.

A query's best rows are a max-heap on (distance, row) in two arrays of length k, filled at the
start with infinite distances. distances[0] is thus the distance that a row has to beat. A short
heap is kept wholly in order, farthest first: moving its rows is quicker than a heap's comparisons.
"""

from __future__ import annotations

import math

import numpy as np
from llvmlite import ir

from .runtime import Array, kernel
from .transforms import keep_within, write_unit_row
from .vectors import F64, I64, WIDTH, Emitter, Routine, Value, emitted

BATCH = 8  # rows measured together
LANES = 8 if WIDTH == 64 else 4  # float64 values in a vector; NEON holds it in two registers
WORK = 4  # rows of a workspace: a batch's distances, and three for powers
UNIT_ROWS = WORK + np.arange(BATCH)  # the spare rows of a workspace, which take rows of length 1
SHORT = 128  # heaps up to this length are kept in order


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
    """Make the routine that writes the distances of BATCH rows to `out`.

    A lane holds one row's running sum, so each sum is still taken in feature order.
    A maximum is the same in any order, and is moved to its lane only at the end.
    """

    def emit(
        e: Emitter, X: Value, stride: Value, d: Value, rows: Value, query: Value, out: Value
    ) -> None:
        starts = [e.at(X, e.mul(e.load(e.at(rows, i)), stride)) for i in range(BATCH)]
        squares = [slice(first, first + LANES) for first in range(0, BATCH, LANES)]
        vector = ir.VectorType(F64, LANES)
        totals = [e.variable(vector(None)) for _ in squares]
        maxima = [e.variable(vector(None)) for _ in starts]
        combine = e.larger if p == math.inf else e.fadd

        def terms(row_values: Value, query_values: Value) -> Value:
            difference = e.fsub(row_values, query_values)
            return e.fmul(difference, difference) if p == 2 else e.absolute(difference)

        def add_to_totals(by_row: list[Value]) -> None:
            for total, square in zip(totals, squares, strict=True):
                for by_feature in _transpose(e, by_row[square]):
                    e.store(combine(by_feature, e.load(total)), total)

        with e.repeat(e.sdiv(d, I64(LANES))) as loop:
            j = e.mul(loop.index, I64(LANES))
            query_values = e.doubles(e.at(query, j), LANES)
            by_row = [terms(e.doubles(e.at(start, j), LANES), query_values) for start in starts]
            if p == math.inf:
                for largest, differences in zip(maxima, by_row, strict=True):
                    e.store(e.larger(differences, e.load(largest)), largest)
            else:
                add_to_totals(by_row)
        if p == math.inf:
            add_to_totals([e.load(largest) for largest in maxima])
        left = e.srem(d, I64(LANES))
        with e.repeat(left) as loop:
            j = e.add(e.sub(d, left), loop.index)
            query_values = e.splat(e.load(e.at(query, j)), LANES)
            for total, square in zip(totals, squares, strict=True):
                row_values = vector(None)
                for lane, start in enumerate(starts[square]):
                    value = e.extract_element(e.doubles(e.at(start, j), 1), I64(0))
                    row_values = e.insert_element(row_values, value, I64(lane))
                e.store(combine(terms(row_values, query_values), e.load(total)), total)
        for total, square in zip(totals, squares, strict=True):
            e.write(e.at(out, square.start), e.load(total))

    return emitted(emit)


_distances_l1, _distances_l2, _distances_max = (_batch_distances(p) for p in (1, 2, math.inf))


def workspace(d: int, spare: int = 0) -> Array:
    """Return the scratch memory that `rank` needs, followed by `spare` rows of zeros."""
    return np.zeros((WORK + spare, max(d, BATCH)))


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
def general_distance(row: Array, query: Array, largest: float, p: float, work: Array) -> float:
    """Return the Lp distance, given the largest difference."""
    unit = largest if largest > 0 else 1.0
    for j in range(len(row)):
        work[2, j] = abs(query[j] - row[j]) / unit
    _power(work, len(row), p)
    total = 0.0
    for j in range(len(row)):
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
    """Put a row in the place of the farthest one."""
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
def rank(
    X: Array,
    scales: Array | None,
    query: Array,
    p: float,
    rows: Array,
    count: int,
    distances: Array,
    indices: Array,
    work: Array,
) -> None:
    """Measure rows[:count] and keep the best. `rows` needs BATCH spare places.

    With `scales`, X holds the values of `UnitRows`, p is 2, and `work` needs BATCH spare rows.
    """
    if scales is not None:
        radius = reach(distances[0], p, len(query))
        if radius < math.inf:
            count = keep_within(X, scales, query, radius, rows, count)
    for i in range(count, count + BATCH):
        rows[i] = rows[0]
    for start in range(0, count, BATCH):
        earliest = rows[start]
        for i in range(start, min(start + BATCH, count)):
            earliest = min(earliest, rows[i])
        if distances[0] == 0 and earliest > indices[0]:
            continue  # k exact matches stand before these rows
        batch = (X, X.shape[1], X.shape[1], rows[start:], query, work)
        if scales is not None:
            for lane in range(min(BATCH, count - start)):
                row = rows[start + lane]
                write_unit_row(X[row], scales[row], work[UNIT_ROWS[lane]])
            _distances_l2((work, work.shape[1], len(query), UNIT_ROWS, query, work))
        elif p == 2:
            _distances_l2(batch)
        elif p == 1:
            _distances_l1(batch)
        else:
            _distances_max(batch)
        for lane in range(min(BATCH, count - start)):
            distance, row = work[0, lane], rows[start + lane]
            # A general distance is the largest difference times a factor of at least 1.
            if p != 1 and p != 2 and p != math.inf and distance <= distances[0]:
                distance = general_distance(X[row], query, distance, p, work)
            if distance < distances[0] or (distance == distances[0] and row < indices[0]):
                admit(distances, indices, distance, row)


@kernel
def finish(distances: Array, indices: Array) -> None:
    """Turn each query's heap into a list, nearest first."""
    k = distances.shape[1]
    for i in range(len(distances)):
        heap, rows = distances[i], indices[i]
        if k <= SHORT:
            for first in range(k // 2):
                last = k - 1 - first
                heap[first], heap[last] = heap[last], heap[first]
                rows[first], rows[last] = rows[last], rows[first]
        else:
            for last in range(k - 1, 0, -1):
                distance, row = heap[last], rows[last]
                heap[last], rows[last] = heap[0], rows[0]
                _sift(heap, rows, last, distance, row)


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
