"""Which rows may have byte codes within a window for each feature, at a bit a row.

Codes fall into 16 levels, of which 0 and 255 have their own. For a feature, plane t has a bit for
each row whose level is over t. Two planes thus rule out the rows below and above a window, but for
those that share a level with its ends. One vector instruction does so for hundreds of rows.
"""

from __future__ import annotations

import math

import numpy as np
from llvmlite import ir

from .ranking import CHUNK
from .runtime import Array, aligned, kernel
from .vectors import I8, I64, ZERO, Emitter, Value, emitted, trailing_zeros

LINE = 8  # words of 64 rows that are tested at once: a cache line
ROUND = 8  # features tested between two counts of who is left
ROW_OVERHEAD = 2  # listing a row takes as long as reading so many cache lines
PLANES = 15  # of a feature: one fewer than the levels
_INNER_CODES = np.arange(1, 255)
LEVEL = np.array([0, *(1 + _INNER_CODES * (PLANES - 1) // 255), PLANES], np.uint8)  # of each code
FLOORS = np.searchsorted(LEVEL, 1 + np.arange(PLANES)).astype(np.uint8)  # each plane's least code
ALL, NONE, FIRST = range(3)  # two constant planes stand before those of the features
BYTES, BITS = ir.VectorType(I8, 64), ir.VectorType(I64, LINE)


def empty_planes(n: int, d: int) -> Array:
    """Return room for the planes of n rows, as (chunks, planes, words)."""
    lines = math.ceil(min(n, CHUNK) / 64 / LINE)
    if lines % 2 == 0:  # planes a power of two apart would compete for the same slots in the cache
        lines += 1
    planes = aligned((math.ceil(n / CHUNK), FIRST + PLANES * d, lines * LINE), np.int64)
    planes[:, ALL], planes[:, NONE] = -1, 0
    return planes


@emitted
def _at_least(e: Emitter, codes: Value, start: Value, floor: Value) -> Value:
    floors = e.splat(e.trunc(floor, I8), 64)
    return e.bitcast(e.icmp_unsigned(">=", e.read(BYTES, codes, start), floors), I64)


@kernel
def fill_planes(columns: Array, first: int, planes: Array) -> None:
    """Write the bits of the rows from `first` on, given as (d, a multiple of 64) codes."""
    for j in range(len(columns)):
        for word in range(columns.shape[1] // 64):
            row = first + 64 * word
            chunk, at = planes[row // CHUNK], row % CHUNK // 64
            for t in range(PLANES):
                chunk[FIRST + PLANES * j + t, at] = _at_least((columns[j], 64 * word, FLOORS[t]))


@emitted
def _narrow(
    e: Emitter, planes: Value, offsets: Value, alive: Value, first: Value, last: Value
) -> Value:
    """Keep the rows that are in one plane of each pair and not in the other; return how many."""
    starts = [e.at(planes, e.read(I64, offsets, i)) for i in range(2 * ROUND)]
    counts = e.variable(BITS)
    with e.loop(last, LINE, first) as word:
        bits = e.read(BITS, alive, word)
        for inside, beyond in zip(starts[::2], starts[1::2], strict=True):
            bits = e.and_(bits, e.read(BITS, inside, word))
            bits = e.and_(bits, e.not_(e.read(BITS, beyond, word)))
        e.write(bits, alive, word)
        e.store(e.add(e.load(counts), e.llvm(f"ctpop.v{LINE}i64", BITS, bits)), counts)
    return e.llvm(f"vector.reduce.add.v{LINE}i64", I64, e.load(counts))


@kernel
def candidates(
    planes: Array,
    start: int,
    end: int,
    order: Array,
    windows: Array,
    offsets: Array,
    alive: Array,
    rows: Array,
) -> int:
    """List the rows from `start` to `end` that a chunk's planes leave, and return their number.

    `start` is a multiple of 64. Features are tried in `order`, for as long as that pays.
    `offsets` has room for where a round's planes start, and `alive` for a bit for each row.
    """
    least, most = windows[0], windows[1]
    offset = start // CHUNK * CHUNK
    start, end = start - offset, end - offset
    words = planes.shape[1]
    first, last = start // 64 // LINE * LINE, ((end - 1) // 64 // LINE + 1) * LINE  # whole lines
    for word in range(first, last):
        alive[word] = -1 if start <= 64 * word < end else 0
    if end % 64:
        alive[end // 64] = (1 << end % 64) - 1
    # A round pays while it drops rows that would cost more to test with `fits`.
    cost_of_a_row = ROW_OVERHEAD + len(least) // 64  # in cache lines read
    pays = (last - first) // LINE * ROUND // cost_of_a_row
    left = end - start
    for done in range(0, len(order), ROUND):
        for step in range(ROUND):
            j = np.int64(order[done + step])
            low, high, own = LEVEL[least[j]], LEVEL[most[j]], FIRST + PLANES * j
            offsets[2 * step] = words * (own + low - 1 if low > 0 else ALL)
            offsets[2 * step + 1] = words * (own + high if high < PLANES else NONE)
        before, left = left, _narrow((planes, offsets, alive, first, last))
        if min(left, before - left) <= pays:
            break
    count, word = 0, start // 64
    while count < left:
        mask = alive[word]
        while mask:
            rows[count] = offset + 64 * word + trailing_zeros(mask)
            count += 1
            mask &= mask - 1
        word += 1
    return count


@emitted
def fits(e: Emitter, codes: Value, least: Value, most: Value, length: Value) -> Value:
    """Return 1 if all of one row's codes lie in their windows.

    It reads `length` codes, a multiple of 64. The windows must admit those beyond the row's end.
    """
    excess = e.variable(BYTES)
    with e.loop(length, 64) as j:
        some, low, high = (e.read(BYTES, array, j) for array in (codes, least, most))
        for a, b in ((some, high), (low, some)):
            e.store(e.or_(e.load(excess), e.llvm("usub.sat.v64i8", BYTES, a, b)), excess)
    outside = e.bitcast(e.icmp_unsigned("!=", e.load(excess), BYTES(None)), I64)
    return e.zext(e.icmp_unsigned("==", outside, ZERO), I64)
