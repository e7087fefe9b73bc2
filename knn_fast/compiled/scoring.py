"""Integer distances between coded rows: the inner loops of the cheap pass.

Codes are grouped into words, and training rows into panels laid out [word][row].
One vector instruction then scores a query's word against a whole vector of rows,
and a tile of queries × rows stays in registers. x86 and ARM have such instructions
by name; every other CPU gets the same numbers from plain vector IR.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from llvmlite import ir

from .vectors import (
    I8,
    I16,
    I32,
    I64,
    NEON,
    NEON_DOT,
    VNNI,
    WIDTH,
    ZERO,
    Emitter,
    Routine,
    Value,
    emitted,
)

TILE = 6  # queries scored together
# AVX2 sums byte products in 16 bits. With codes up to 63, and queries centred to ±32, a
# burst of 8 words fits: 8 × 2 × 63 × 32 < 2^15.
BYTE_LEVELS = 255 if VNNI or NEON_DOT else 63 if WIDTH == 32 else 0
BURST = 8 if BYTE_LEVELS == 63 else 1
SIGNED_QUERIES = not NEON  # x86 multiplies unsigned bytes by signed ones, and ARM like by like
SCORES = ir.VectorType(I32, 64)
Step = Callable[[Emitter, Value, Value, Value], Value]


class PanelShape(NamedTuple):
    """How codes are stored. A panel has as many rows as leave a tile's sums in registers."""

    word: int  # bytes
    rows: int


_ROWS = 64 if WIDTH == 64 else 16 if NEON else WIDTH // 2
BYTES = PanelShape(4, _ROWS)
SHORTS = PanelShape(2, _ROWS) if NEON else BYTES
DIFFERENCES = BYTES if NEON else PanelShape(8, _ROWS // 2)


def _lanes(e: Emitter, vector: Value, element: ir.IntType) -> Value:
    return e.bitcast(vector, ir.VectorType(element, WIDTH * 8 // element.width))


def _add_pairs(e: Emitter, vector: Value) -> Value:
    count = vector.type.count
    return e.add(*(e.shuffle(vector, vector, range(first, count, 2)) for first in (0, 1)))


def _dot_bytes(e: Emitter, total: Value, rows: Value, query: Value) -> Value:
    """Add byte products: four to a lane, or under AVX2 two to a half lane."""
    if NEON_DOT:
        a, b = _lanes(e, rows, I8), _lanes(e, query, I8)
        return e.llvm("aarch64.neon.udot.v4i32.v16i8", total.type, total, a, b)
    if VNNI:
        return e.llvm("x86.avx512.vpdpbusd.512", total.type, total, rows, query)
    if not BYTE_LEVELS:
        return total  # never reached: `coding` picks 16-bit codes on this CPU
    halves = _lanes(e, total, I16)
    pairs = e.llvm("x86.avx2.pmadd.ub.sw", halves.type, _lanes(e, rows, I8), _lanes(e, query, I8))
    return e.bitcast(e.add(halves, pairs), total.type)


def _dot_shorts(e: Emitter, total: Value, rows: Value, query: Value) -> Value:
    """Add two 16-bit products to each lane, or on ARM one, which LLVM emits as smlal."""
    if NEON:
        return e.add(total, e.mul(e.sext(rows, total.type), e.sext(query, total.type)))
    if VNNI:
        return e.llvm("x86.avx512.vpdpwssd.512", total.type, total, rows, query)
    a, b = _lanes(e, rows, I16), _lanes(e, query, I16)
    if WIDTH > 16:
        name = "x86.avx512.pmaddw.d.512" if WIDTH == 64 else "x86.avx2.pmadd.wd"
        return e.add(total, e.llvm(name, total.type, a, b))
    wide = ir.VectorType(I32, a.type.count)
    return e.add(total, _add_pairs(e, e.mul(e.sext(a, wide), e.sext(b, wide))))


def _sum_differences(e: Emitter, total: Value, rows: Value, query: Value) -> Value:
    """Add a word's absolute byte differences to each lane."""
    a, b = _lanes(e, rows, I8), _lanes(e, query, I8)
    if NEON:
        differences = e.llvm("aarch64.neon.uabd.v16i8", a.type, a, b)
        if NEON_DOT:
            return _dot_bytes(e, total, differences, e.splat(I8(1), WIDTH))
        pairs = e.llvm("aarch64.neon.uaddlp.v8i16.v16i8", ir.VectorType(I16, 8), differences)
        return e.add(total, e.llvm("aarch64.neon.uaddlp.v4i32.v8i16", total.type, pairs))
    if WIDTH > 16:
        name = "x86.avx512.psad.bw.512" if WIDTH == 64 else "x86.avx2.psad.bw"
        return e.add(total, e.llvm(name, total.type, a, b))
    above = e.icmp_unsigned(">", a, b)
    differences = e.sub(e.select(above, a, b), e.select(above, b, a))
    for element in (I16, I32, I64):  # add neighbouring lanes into one of twice the width
        differences, half = _lanes(e, differences, element), element.width // 2
        low = e.and_(differences, e.splat(element(2**half - 1), differences.type.count))
        differences = e.add(
            low, e.lshr(differences, e.splat(element(half), differences.type.count))
        )
    return e.add(total, differences)


def _tile(step: Step, panel_shape: PanelShape, burst: int = 1) -> Routine:
    """Make the routine that scores TILE queries against one panel."""
    size, word = panel_shape.word, ir.IntType(8 * panel_shape.word)
    lanes = WIDTH // size
    vector, narrow = ir.VectorType(word, lanes), ir.VectorType(I32, lanes)
    pairs = list(product(range(TILE), range(0, panel_shape.rows, lanes)))  # query, first row

    def emit(
        e: Emitter,
        queries: Value,
        length: Value,
        panel: Value,
        query_terms: Value,
        row_terms: Value,
        scores: Value,
        stride: Value,
    ) -> None:
        def add_words(start: Value, stop: Value) -> list[Value]:
            """Return each pair's sum over the words between two of a row's bytes."""
            sums = [e.variable(vector if word == I64 else narrow) for _ in pairs]
            with e.loop(stop, size, start) as j:
                for (q, row), total in zip(pairs, sums, strict=True):
                    rows = e.read(vector, panel, e.mul(j, I64(panel_shape.rows)), row * size)
                    query = e.splat(e.read(word, queries, e.mul(length, I64(q)), j), lanes)
                    e.store(step(e, e.load(total), rows, query), total)
            return sums

        if burst == 1:
            totals = add_words(ZERO, length)
        else:
            totals = [e.variable(narrow) for _ in pairs]
            with e.loop(length, size * burst) as start:
                # An end that LLVM cannot see: unrolled, the loop would spill its sums.
                stop = e.llvm("smin.i64", I64, length, e.add(start, I64(size * burst)))
                ones = e.splat(I32(0x10001), lanes)
                for total, halves in zip(totals, add_words(start, stop), strict=True):
                    e.store(_dot_shorts(e, e.load(total), e.load(halves), ones), total)
        for (q, row), total in zip(pairs, totals, strict=True):
            score = e.trunc(e.load(total), narrow)
            if step is not _sum_differences:
                # |a|² + |b|² − 2a·b, exact modulo 2³² and known to fit 31 bits
                own = e.splat(e.read(I32, query_terms, q), lanes)
                score = e.sub(e.add(own, e.read(narrow, row_terms, row)), e.add(score, score))
            e.write(score, scores, e.mul(stride, I64(q)), row)

    return emitted(emit)


tile_bytes_l2 = _tile(_dot_bytes, BYTES, BURST)
tile_shorts_l2 = _tile(_dot_shorts, SHORTS)
tile_bytes_l1 = _tile(_sum_differences, DIFFERENCES)


@emitted
def scores_within(e: Emitter, scores: Value, start: Value, low: Value, high: Value) -> Value:
    """Return a bit for each of 64 scores from `start`, set where low <= score <= high."""
    low, span = (e.splat(e.trunc(bound, I32), 64) for bound in (low, e.sub(high, low)))
    return e.bitcast(e.icmp_unsigned("<=", e.sub(e.read(SCORES, scores, start), low), span), I64)


@emitted
def keep_minima(e: Emitter, minima: Value, at: Value, scores: Value, start: Value) -> None:
    """Lower minima[at:at+64] to scores[start:start+64] where those are smaller."""
    old, new = e.read(SCORES, minima, at), e.read(SCORES, scores, start)
    e.write(e.llvm("smin.v64i32", SCORES, old, new), minima, at)
