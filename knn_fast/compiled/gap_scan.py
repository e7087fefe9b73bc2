"""The L∞ and large-p search: drop a row at the first feature that rules it out.

A row's key is at least any one of its computed gaps |q_j - x_j|. Rows are met in order,
so one that only equals the key to beat loses to an earlier row. Hence one gap >= that key
rules a row out. Each value has a byte code, and `_windows` turns the key into the range
of codes that a feature may have. (L2 comes here only when rows are too long for its own
scan; its key is a square, so `reach` stands in for it.)

A maximum can be taken in any order, so each query tries its most unusual features first.
"""

from __future__ import annotations

import numpy as np
from llvmlite import ir

from .coding import sample_columns
from .ranking import BATCH, finish, rank, reach, workspace
from .runtime import Array, aligned, kernel
from .vectors import I8, I64, Emitter, Value, emitted, lowest_bit

GROUP = 64  # rows tested together, stored [feature][row]
ROUND = 8  # features tested between two looks at who is left
CACHED = 2**17  # bytes of groups that all queries of a block visit before moving on


@kernel
def _code(x: float, low: float, high: float, scale: float) -> int:
    """Return a byte that never falls as x grows. 0 means x <= low, and 255 x >= high."""
    inside = min(max((x - low) * scale + 1, 1.0), 254.0)
    return int(np.int32(0.0 if x <= low else 255.0 if x >= high else inside))


@kernel
def _encode(X: Array, box: Array, codes: Array) -> None:
    low, high, scale = box[0], box[1], box[2]
    for i in range(len(X)):
        row, coded = X[i], codes[i]
        for j in range(len(row)):
            coded[j] = _code(row[j], low[j], high[j], scale[j])


@kernel
def _windows(query: Array, key: float, box: Array, least: Array, most: Array) -> None:
    """Write, for each feature, the codes outside which the gap is at least `key`.

    Proof. `far` is widened by more than the rounding of q ± far, so a value beyond those
    ends is truly `key` away or more, and rounding a gap cannot take it under a float that
    it reaches. Codes keep the order, so a code beyond an end's code is such a value. A
    value coded 0 or 255 is no nearer than the box's edge, whose gap is computed as in a
    key. That settles exact ties at the extremes, which saturated pixels make common.
    """
    low, high, scale = box[0], box[1], box[2]
    for j in range(len(query)):
        q = query[j]
        far = key + (abs(q) + key) * 1e-15
        least[j] = max(_code(q - far, low[j], high[j], scale[j]), int(q - low[j] >= key))
        most[j] = min(_code(q + far, low[j], high[j], scale[j]), 255 - int(high[j] - q >= key))


@emitted
def _survivors(
    e: Emitter, group: Value, order: Value, least: Value, most: Value, rounds: Value
) -> Value:
    """Return a bit for each row of the group whose codes all lie in their windows."""
    vector = ir.VectorType(I8, GROUP)
    outside, alive = e.variable(vector(None)), e.variable(I64(0))
    with e.repeat(rounds) as loop:
        excess = e.load(outside)
        for step in range(ROUND):
            j = e.zext(e.load(e.at(order, e.mul(loop.index, I64(ROUND)), step)), I64)
            codes = e.read(e.at(group, e.mul(j, I64(GROUP))), vector)
            low, high = (e.splat(e.load(e.at(end, j)), GROUP) for end in (least, most))
            for a, b in ((codes, high), (low, codes)):
                excess = e.or_(excess, e.llvm(f"usub.sat.v{GROUP}i8", vector, a, b))
        e.store(excess, outside)
        e.store(e.bits(e.icmp_unsigned("==", excess, vector(None))), alive)
        with e.if_then(e.icmp_unsigned("==", e.load(alive), I64(0))):
            loop.do_break()
    return e.load(alive)


@kernel
def _scan(
    X: Array,
    coded: tuple[Array, Array],
    p: float,
    queries: Array,
    orders: Array,
    keys: Array,
    best: Array,
    scratch: tuple[Array, Array, Array],
    stop: Array,
) -> None:
    (groups, box), (windows, rows, work) = coded, scratch
    rounds, span = orders.shape[1] // ROUND, max(1, CACHED // groups[0].size)
    for first in range(0, len(groups), span):
        last = min(first + span, len(groups))
        for i in range(len(queries)):
            if stop[0]:
                return
            count, least, most = 0, windows[i, 0], windows[i, 1]
            for g in range(first, last):
                mask = _survivors((groups[g], orders[i], least, most, rounds))
                while mask:
                    rows[count] = g * GROUP + lowest_bit((mask,))
                    count += rows[count] < len(X)
                    mask &= mask - 1
                if count >= BATCH or (count and g == last - 1):
                    key = keys[i, 0]
                    rank(X, queries[i], p, rows, count, keys[i], best[i], work)
                    count = 0
                    if keys[i, 0] < key:
                        gap = reach(keys[i, 0], p, X.shape[1]) if p == 2 else keys[i, 0]
                        _windows(queries[i], gap, box, least, most)
    finish(keys, best)


class GapScan:
    """Training rows as groups of byte codes, feature by feature."""

    def __init__(self, X: Array, p: float) -> None:
        self.X, self.p = X, p
        (n, d), sample = X.shape, sample_columns(X)[1]
        trim = sample.shape[1] // 256  # one outlier must not coarsen the codes
        low, high = sample[:, trim], sample[:, -1 - trim]
        self.box = np.array([low, high, 253 / np.maximum(high - low, 1e-300)])
        self.centre = (sample / sample.shape[1]).sum(axis=1)
        codes = np.zeros((n + -n % GROUP, d), np.uint8)
        _encode(X, self.box, codes)
        self.groups = aligned((len(codes) // GROUP, d, GROUP), np.uint8)
        self.groups[:] = codes.reshape(-1, GROUP, d).transpose(0, 2, 1)

    def __call__(self, queries: Array, keys: Array, best: Array, stop: Array) -> None:
        """Fill `keys` and `best` for a block of float64 queries."""
        m, d = queries.shape
        # A float's top bits sort as it does, and sorting integers is far quicker than argsort.
        top = (np.abs(queries - self.centre).view(np.uint64) >> 31).astype(np.uint32)
        bits = d.bit_length()
        marks = np.sort(~top >> bits << bits | np.arange(d, dtype=np.uint32), axis=1)
        orders = marks.take(np.arange(d + -d % ROUND) % d, axis=1) & (2**bits - 1)
        windows = np.zeros((m, 2, d), np.uint8)
        windows[:, 1] = 255
        scratch = (windows, np.empty(GROUP + 2 * BATCH, np.intp), workspace(d))
        _scan(self.X, (self.groups, self.box), self.p, queries, orders, keys, best, scratch, stop)
