"""The compiled form of the distortion model, with the bits of `move_costs`. It loads Numba."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from llvmlite import ir

from knn_fast.compiled.runtime import Array, kernel
from knn_fast.compiled.vectors import I32, I64, Emitter, Value, emitted
from knnlab.images import LANES


def _smaller(e: Emitter, a: Value, b: Value) -> Value:
    """Floats of at least 0 sort as their bits do. A comparison would become a slow masked store."""
    bits = ir.VectorType(I32, a.type.count)
    return e.bitcast(
        e.llvm(f"smin.v{bits.count}i32", bits, e.bitcast(a, bits), e.bitcast(b, bits)), a.type
    )


@emitted
def _try_shift(
    e: Emitter, query: Value, image: Value, plane: Value, stride: Value, count: Value, work: Value
) -> None:
    """Lower work[2] to the cost of each pixel's 3×3 context under one shift."""
    vector = ir.VectorType(ir.FloatType(), LANES)
    squares, columns, least = (e.at(work, e.mul(plane, I64(row))) for row in range(3))

    @contextmanager
    def over(length: Value) -> Iterator[Value]:
        with e.repeat(e.sdiv(e.add(length, I64(LANES - 1)), I64(LANES))) as loop:
            yield e.mul(loop.index, I64(LANES))

    def three(start: Value, step: Value) -> Value:
        a, b, c = (e.read(e.at(start, *[step] * i), vector) for i in range(3))
        return e.fadd(e.fadd(a, b), c)

    with over(count) as j:
        a, b = (
            e.fsub(e.read(e.at(query, j, start), vector), e.read(e.at(image, j, start), vector))
            for start in (0, plane)
        )
        e.write(e.at(squares, j), e.fadd(e.fmul(a, a), e.fmul(b, b)))
    inner = e.sub(count, e.add(stride, stride))
    with over(inner) as j:
        e.write(e.at(columns, j), three(e.at(squares, j), stride))
    with over(inner) as j:
        old, new = e.read(e.at(least, j), vector), three(e.at(columns, j), I64(1))
        e.write(e.at(least, j), _smaller(e, old, new))


@kernel
def distortions(
    queries: Array,
    X_train: Array,
    rows: Array,
    shape: tuple[int, int, int],
    out: Array,
    work: Array,
) -> None:
    """Sum, over the pixels, the best match of their 3×3 contexts within ±warp."""
    height, width, warp = shape
    stride, plane, least = width + 2 * warp + 2, queries.shape[2], work[2]
    count = (height + 1) * stride + width + 2
    for i in range(len(rows)):
        own = queries[i, 0, warp * stride + warp :]
        for j in range(rows.shape[1]):
            for at in range(count):
                least[at] = np.inf
            for dy in range(2 * warp + 1):
                for dx in range(2 * warp + 1):
                    other = X_train[rows[i, j], 0, dy * stride + dx :]
                    _try_shift((own, other, plane, stride, count, work))
            for y in range(1, height):  # down each column, and then across
                line = least[y * stride :]
                for x in range(width):
                    least[x] += line[x]
            total = np.float32(0)
            for x in range(width):
                total += least[x]
            out[i, j] = total
