"""Exact keys, and the k best rows of a query. Every compiled search ends here.

A query's best rows are a max-heap on (key, row) in two arrays of length k, filled
at the start with infinite keys. keys[0] is thus the key that a row has to beat.
"""

from __future__ import annotations

import math

import numpy as np
from llvmlite import ir

from .runtime import Array, kernel
from .vectors import F64, I64, Emitter, Routine, Value, emitted

BATCH = 8  # rows measured together


def _transpose(e: Emitter, vectors: list[Value]) -> list[Value]:
    """Transpose 8 × 8 values by swapping ever larger off-diagonal blocks."""
    for size in (1, 2, 4):
        low = [lane + (BATCH - size) * bool(lane & size) for lane in range(BATCH)]
        high = [lane + size for lane in low]
        for i in (i for i in range(BATCH) if not i & size):
            a, b = vectors[i], vectors[i + size]
            vectors[i], vectors[i + size] = e.shuffle(a, b, low), e.shuffle(a, b, high)
    return vectors


def _batch_keys(p: float) -> Routine:
    """Make the routine that writes the keys of eight rows to `out`.

    A lane holds one row's running sum, so each sum is still taken in feature order.
    """

    def emit(e: Emitter, X: Value, d: Value, rows: Value, query: Value, out: Value) -> None:
        starts = [e.at(X, e.mul(e.load(e.at(rows, i)), d)) for i in range(BATCH)]
        vector = ir.VectorType(F64, BATCH)
        total = e.variable(vector(None))
        combine = e.larger if p == math.inf else e.fadd

        def terms(theirs: Value, ours: Value) -> Value:
            gap = e.fsub(theirs, ours)
            return e.fmul(gap, gap) if p == 2 else e.absolute(gap)

        with e.repeat(e.sdiv(d, I64(BATCH))) as loop:
            j = e.mul(loop.index, I64(BATCH))
            ours = e.doubles(e.at(query, j), BATCH)
            by_row = [terms(e.doubles(e.at(start, j), BATCH), ours) for start in starts]
            for by_feature in _transpose(e, by_row):
                e.store(combine(e.load(total), by_feature), total)
        left = e.srem(d, I64(BATCH))
        with e.repeat(left) as loop:
            j = e.add(e.sub(d, left), loop.index)
            theirs = vector(None)
            for lane, start in enumerate(starts):
                value = e.extract_element(e.doubles(e.at(start, j), 1), I64(0))
                theirs = e.insert_element(theirs, value, I64(lane))
            ours = e.splat(e.load(e.at(query, j)), BATCH)
            e.store(combine(e.load(total), terms(theirs, ours)), total)
        e.write(out, e.load(total))

    return emitted(emit)


_keys_l1, _keys_l2, _keys_max = (_batch_keys(p) for p in (1, 2, math.inf))


def workspace(d: int) -> Array:
    """Return the scratch memory that `rank` needs."""
    return np.empty((4, max(d, BATCH)))


@kernel
def _power(work: Array, count: int, p: float) -> None:
    """Set work[1] to work[2] ** p, with the very operations of `rounding.power`."""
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
def sift(keys: Array, best: Array, size: int, key: float, row: int) -> None:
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
def rank(
    X: Array, query: Array, p: float, rows: Array, count: int, keys: Array, best: Array, work: Array
) -> None:
    """Measure rows[:count] and keep the best. `rows` needs BATCH spare places."""
    for i in range(count, count + BATCH):
        rows[i] = rows[0]
    for start in range(0, count, BATCH):
        earliest = rows[start]
        for i in range(start, min(start + BATCH, count)):
            earliest = min(earliest, rows[i])
        if keys[0] == 0 and earliest > best[0]:
            continue  # k exact matches stand before these rows
        batch = (X, X.shape[1], rows[start:], query, work)
        if p == 2:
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
                sift(keys, best, len(keys), key, row)


@kernel
def finish(keys: Array, best: Array) -> None:
    """Turn each query's heap into a list, nearest first."""
    for i in range(len(keys)):
        for last in range(keys.shape[1] - 1, 0, -1):
            key, row = keys[i, last], best[i, last]
            keys[i, last], best[i, last] = keys[i, 0], best[i, 0]
            sift(keys[i], best[i], last, key, row)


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
