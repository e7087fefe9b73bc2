"""The compiled form of the distortion model, with the bits of `move_costs`. It loads Numba."""

import numpy as np
from llvmlite import ir

from knn_fast.compiled.runtime import Array, kernel
from knn_fast.compiled.vectors import I32, I64, Emitter, Value, emitted
from knnlab.images import LANES


@emitted
def _try_shift(
    e: Emitter, query: Value, image: Value, plane: Value, stride: Value, count: Value, work: Value
) -> None:
    """Lower work[2] to the cost of each pixel's 3×3 context under one shift."""
    vector, bits = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(I32, LANES)
    squares, columns, least = (e.at(work, e.mul(plane, I64(row))) for row in range(3))

    def three(start: Value, j: Value, step: Value | int) -> Value:
        a, b, c = (e.read(vector, start, j, *[step] * i) for i in range(3))
        return e.fadd(e.fadd(a, b), c)

    with e.loop(count, LANES) as j:
        a, b = (
            e.fsub(e.read(vector, query, j, start), e.read(vector, image, j, start))
            for start in (0, plane)
        )
        e.write(e.fadd(e.fmul(a, a), e.fmul(b, b)), squares, j)
    inner = e.sub(count, e.add(stride, stride))
    with e.loop(inner, LANES) as j:
        e.write(three(squares, j, stride), columns, j)
    with e.loop(inner, LANES) as j:
        # Floats of at least 0 sort as their bits do. A comparison would become a slow masked store.
        old, new = e.read(bits, least, j), e.bitcast(three(columns, j, 1), bits)
        e.write(e.llvm(f"smin.v{LANES}i32", bits, old, new), least, j)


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
