"""The L∞ and large-p search: drop a row at the first feature that rules it out.

Proof. A row's key is at least any one of its gaps |q_j - x_j|, computed here exactly
as the key computes them. Rows are met in order, so a row that only equals the key to
beat loses to the earlier row. Hence one gap >= that key rules the row out.

A maximum can be taken in any order, so each query tries its most unusual features first.
"""

from __future__ import annotations

import numpy as np
from llvmlite import ir

from .ranking import BATCH, finish, rank, workspace
from .runtime import Array, aligned, kernel
from .vectors import F64, I64, Emitter, Value, emitted, lowest_bit

GROUP = 32  # rows tested together, stored [feature][row]
ROUND = 8  # features tested between two looks at who is left
FEW = 1  # so few rows left are cheaper to measure one by one
CACHED = 2**18  # bytes of groups that all queries of a block visit before moving on


@emitted
def _survivors(
    e: Emitter, group: Value, order: Value, query: Value, rounds: Value, key: Value
) -> Value:
    """Return a bit for each row of the group that no tested feature ruled out."""
    largest = e.variable(ir.VectorType(F64, GROUP)(None))
    alive = e.variable(I64(0))
    with e.repeat(rounds) as loop:
        gaps = e.load(largest)
        for step in range(ROUND):
            j = e.zext(e.load(e.at(order, e.mul(loop.index, I64(ROUND)), step)), I64)
            theirs = e.doubles(e.at(group, e.mul(j, I64(GROUP))), GROUP)
            ours = e.splat(e.load(e.at(query, j)), GROUP)
            gaps = e.larger(gaps, e.absolute(e.fsub(theirs, ours)))
        e.store(gaps, largest)
        e.store(e.bits(e.fcmp_ordered("<", gaps, e.splat(key, GROUP))), alive)
        with e.if_then(e.icmp_signed("<=", e.ctpop(e.load(alive)), I64(FEW))):
            loop.do_break()
    return e.load(alive)


@kernel
def _scan(
    X: Array,
    groups: Array,
    p: float,
    queries: Array,
    orders: Array,
    keys: Array,
    best: Array,
    scratch: tuple[Array, Array],
    stop: Array,
) -> None:
    rows, work = scratch
    rounds = orders.shape[1] // ROUND
    span = max(1, CACHED // (groups[0].size * groups.itemsize))
    for first in range(0, len(groups), span):
        last = min(first + span, len(groups))
        for i in range(len(queries)):
            if stop[0]:
                return
            count = 0
            for g in range(first, last):
                mask = _survivors((groups[g], orders[i], queries[i], rounds, keys[i, 0]))
                while mask:
                    rows[count] = g * GROUP + lowest_bit((mask,))
                    count += rows[count] < len(X)
                    mask &= mask - 1
                if count >= BATCH - FEW or (count and g == last - 1):
                    rank(X, queries[i], p, rows, count, keys[i], best[i], work)
                    count = 0
    finish(keys, best)


class GapScan:
    """Training rows in groups, feature by feature."""

    def __init__(self, X: Array, p: float) -> None:
        self.X, self.p = X, p
        (n, d), whole = X.shape, len(X) // GROUP
        self.groups = aligned((-(-n // GROUP), d, GROUP), X.dtype)
        self.groups[:whole] = X[: whole * GROUP].reshape(whole, GROUP, d).transpose(0, 2, 1)
        self.groups[whole:] = X[np.minimum(whole * GROUP + np.arange(GROUP), n - 1)].T
        sample = X[:: max(1, n // 256)].astype(np.float64)
        self.centre = (sample / len(sample)).sum(axis=0)

    def __call__(self, queries: Array, keys: Array, best: Array, stop: Array) -> None:
        """Fill `keys` and `best` for a block of float64 queries."""
        d = queries.shape[1]
        orders = np.argsort(-np.abs(queries - self.centre), axis=1)
        orders = orders.take(np.arange(d + -d % ROUND) % d, axis=1).astype(np.uint32)
        scratch = (np.empty(GROUP + 2 * BATCH, np.intp), workspace(d))
        _scan(self.X, self.groups, self.p, queries, orders, keys, best, scratch, stop)
