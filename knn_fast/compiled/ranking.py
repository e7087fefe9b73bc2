"""Exact keys, and the k best rows of a query. Every compiled search ends here.

A query's best rows are a max-heap on (key, row) in two arrays of length k, filled
at the start with infinite keys. keys[0] is thus the key that a row has to beat. A short heap
is kept wholly in order, farthest first: moving its rows is quicker than a heap's comparisons.
"""

from __future__ import annotations

import math

import numpy as np
from llvmlite import ir

from .runtime import Array, kernel
from .unit_rows import spell_row
from .vectors import F64, I64, WIDTH, Emitter, Routine, Value, emitted

BATCH = 8  # rows measured together
LANES = 8 if WIDTH == 64 else 4  # float64 values in a vector; NEON holds it in two registers
WORK = 4  # rows of a workspace: a batch's keys, and three for powers
SPELT = WORK + np.arange(BATCH)  # the spare rows of a workspace, in which unit rows are spelt out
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


def _batch_keys(p: float) -> Routine:
    """Make the routine that writes the keys of BATCH rows to `out`.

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

        def terms(theirs: Value, ours: Value) -> Value:
            gap = e.fsub(theirs, ours)
            return e.fmul(gap, gap) if p == 2 else e.absolute(gap)

        def add_to_totals(by_row: list[Value]) -> None:
            for total, square in zip(totals, squares, strict=True):
                for by_feature in _transpose(e, by_row[square]):
                    e.store(combine(by_feature, e.load(total)), total)

        with e.repeat(e.sdiv(d, I64(LANES))) as loop:
            j = e.mul(loop.index, I64(LANES))
            ours = e.doubles(e.at(query, j), LANES)
            by_row = [terms(e.doubles(e.at(start, j), LANES), ours) for start in starts]
            if p == math.inf:
                for largest, gaps in zip(maxima, by_row, strict=True):
                    e.store(e.larger(gaps, e.load(largest)), largest)
            else:
                add_to_totals(by_row)
        if p == math.inf:
            add_to_totals([e.load(largest) for largest in maxima])
        left = e.srem(d, I64(LANES))
        with e.repeat(left) as loop:
            j = e.add(e.sub(d, left), loop.index)
            ours = e.splat(e.load(e.at(query, j)), LANES)
            for total, square in zip(totals, squares, strict=True):
                theirs = vector(None)
                for lane, start in enumerate(starts[square]):
                    value = e.extract_element(e.doubles(e.at(start, j), 1), I64(0))
                    theirs = e.insert_element(theirs, value, I64(lane))
                e.store(combine(terms(theirs, ours), e.load(total)), total)
        for total, square in zip(totals, squares, strict=True):
            e.write(e.at(out, square.start), e.load(total))

    return emitted(emit)


_keys_l1, _keys_l2, _keys_max = (_batch_keys(p) for p in (1, 2, math.inf))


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
def general_key(row: Array, query: Array, largest: float, p: float, work: Array) -> float:
    """Return the Lp key, given the largest gap."""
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
def _sift(keys: Array, best: Array, size: int, key: float, row: int) -> None:
    """Replace the top of the heap that fills keys[:size]."""
    parent, child = 0, 1
    while child < size:
        other = min(child + 1, size - 1)
        a, b = keys[child], keys[other]
        child += (b > a) | ((b == a) & (best[other] > best[child]))
        if (keys[child] < key) | ((keys[child] == key) & (best[child] < row)):
            break
        keys[parent], best[parent] = keys[child], best[child]
        parent, child = child, 2 * child + 1
    keys[parent], best[parent] = key, row


@kernel
def admit(keys: Array, best: Array, key: float, row: int) -> None:
    """Put a row in the place of the farthest one."""
    if len(keys) > SHORT:
        _sift(keys, best, len(keys), key, row)
        return
    at, one = np.uint64(0), np.uint64(1)  # unsigned indices need no test for a negative
    for after in range(one, np.uint64(len(keys))):
        if keys[after] <= key and (keys[after] < key or best[after] < row):
            break
        keys[at], best[at] = keys[after], best[after]
        at += one
    keys[at], best[at] = key, row


@kernel
def rank(
    X: Array,
    scales: Array | None,
    query: Array,
    p: float,
    rows: Array,
    count: int,
    keys: Array,
    best: Array,
    work: Array,
) -> None:
    """Measure rows[:count] and keep the best. `rows` needs BATCH spare places.

    With `scales`, X holds the values of `UnitRows`, p is 2, and `work` needs BATCH spare rows.
    """
    for i in range(count, count + BATCH):
        rows[i] = rows[0]
    for start in range(0, count, BATCH):
        earliest = rows[start]
        for i in range(start, min(start + BATCH, count)):
            earliest = min(earliest, rows[i])
        if keys[0] == 0 and earliest > best[0]:
            continue  # k exact matches stand before these rows
        batch = (X, X.shape[1], X.shape[1], rows[start:], query, work)
        if scales is not None:
            for lane in range(min(BATCH, count - start)):
                row = rows[start + lane]
                spell_row(X[row], scales[row], work[SPELT[lane]])
            _keys_l2((work, work.shape[1], len(query), SPELT, query, work))
        elif p == 2:
            _keys_l2(batch)
        elif p == 1:
            _keys_l1(batch)
        else:
            _keys_max(batch)
        for lane in range(min(BATCH, count - start)):
            key, row = work[0, lane], rows[start + lane]
            # A general key is the largest gap times a factor of at least 1.
            if p != 1 and p != 2 and p != math.inf and key <= keys[0]:
                key = general_key(X[row], query, key, p, work)
            if key < keys[0] or (key == keys[0] and row < best[0]):
                admit(keys, best, key, row)


@kernel
def finish(keys: Array, best: Array) -> None:
    """Turn each query's heap into a list, nearest first."""
    k = keys.shape[1]
    for i in range(len(keys)):
        heap, rows = keys[i], best[i]
        if k <= SHORT:
            for first in range(k // 2):
                last = k - 1 - first
                heap[first], heap[last] = heap[last], heap[first]
                rows[first], rows[last] = rows[last], rows[first]
        else:
            for last in range(k - 1, 0, -1):
                key, row = heap[last], rows[last]
                heap[last], rows[last] = heap[0], rows[0]
                _sift(heap, rows, last, key, row)


@kernel
def reach(key: float, p: float, d: int) -> float:
    """Return a true distance beyond which a row's computed key must exceed `key`.

    Proof. A key is built from non-negative terms by a few hundred roundings a term and
    d additions, each within 2^-53 of its result, so for d < 10^9 it is within 10^-6 of
    the true value. (Squaring towards x^p multiplies an error by p, and the p-th root
    divides it again.) Underflow loses at most 2^-1074 more for each feature.
    """
    key = key * (1 + 1e-6) + (d + 1) * 2.3e-308
    return math.sqrt(key) if p == 2 else key
