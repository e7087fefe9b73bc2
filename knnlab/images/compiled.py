"""The compiled forms of the gradient features and of the distances. Importing it loads Numba."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from llvmlite import ir

from knn_fast.compiled.runtime import Array, kernel, loose_kernel
from knn_fast.compiled.vectors import I32, I64, Emitter, Value, emitted
from knn_fast.threads import round_up, run_blocks
from knnlab.images import LANES, RIDGE, TANGENTS

DIRECTIONS = 8


@loose_kernel
def _split_row(above: Array, row: Array, below: Array, planes: Array) -> None:
    """Write each gradient as so much along the nearer axis plus so much along the diagonal."""
    zero, root = np.float32(0), np.float32(math.sqrt(2))
    for x in range(planes.shape[1]):
        dx = above[x + 2] - above[x] + 2 * (row[x + 2] - row[x]) + below[x + 2] - below[x]
        dy = below[x] - above[x] + 2 * (below[x + 1] - above[x + 1]) + below[x + 2] - above[x + 2]
        planes[0, x], planes[4, x] = max(dx - abs(dy), zero), max(-dx - abs(dy), zero)
        planes[2, x], planes[6, x] = max(dy - abs(dx), zero), max(-dy - abs(dx), zero)
        planes[1, x], planes[5, x] = root * max(min(dx, dy), zero), root * max(min(-dx, -dy), zero)
        planes[3, x], planes[7, x] = root * max(min(-dx, dy), zero), root * max(min(dx, -dy), zero)


@loose_kernel
def _pool(
    framed: Array, down: Array, across: Array, out: Array, work: tuple[Array, Array, Array]
) -> None:
    planes, flat, strips = work  # `flat` is `planes` as one line
    width = planes.shape[1]
    for i in range(len(framed)):
        for strip in strips:
            for j in range(len(strip)):
                strip[j] = 0
        for y in range(down.shape[1]):
            _split_row(framed[i, y], framed[i, y + 1], framed[i, y + 2], planes)
            for g in range(len(down)):
                weight, strip = down[g, y], strips[g]
                for j in range(len(flat)):
                    strip[j] += weight * flat[j]
        for direction in range(DIRECTIONS):
            for g in range(len(down)):
                line = strips[g, direction * width :]
                for h in range(len(across)):
                    total = np.float32(0)
                    for x in range(width):
                        total += across[h, x] * line[x]
                    out[i, direction, g, h] = total


def pooled_directions(images: Array, down: Array, across: Array, n_jobs: int | None) -> Array:
    """Return (n, 8, rows, columns): each direction's plane P as down @ P @ across.T."""
    n, height, width = images.shape
    padded = round_up(width, 16)  # whole vectors
    across = np.pad(across, ((0, 0), (0, padded - width))).astype(np.float32)
    down, out = (
        down.astype(np.float32),
        np.empty((n, DIRECTIONS, len(down), len(across)), np.float32),
    )

    def task(block: slice, _: Array) -> None:
        framed = np.pad(images[block].astype(np.float32), ((0, 0), (1, 1), (1, 1 + padded - width)))
        planes = np.empty((DIRECTIONS, padded), np.float32)
        strips = np.empty((len(down), planes.size), np.float32)
        _pool(framed, down, across, out[block], (planes, planes.ravel(), strips))

    run_blocks(task, n, max(1, 2**18 // (height * width)), 200 * height * width, n_jobs)
    return out


@loose_kernel
def _project(basis: Array, vector: Array, out: Array) -> None:
    """Write the products of `vector` with the seven tangents and with itself."""
    a = b = c = d = e = f = g = own = np.float32(0)
    for j in range(len(vector)):
        value = vector[j]
        a += basis[0, j] * value
        b += basis[1, j] * value
        c += basis[2, j] * value
        d += basis[3, j] * value
        e += basis[4, j] * value
        f += basis[5, j] * value
        g += basis[6, j] * value
        own += value * value
    out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = a, b, c, d, e, f, g, own


@kernel
def _tangent(query: Array, image: Array, difference: Array, work: Array) -> float:
    """Return the squared distance between two tangent planes.

    An image is seven orthonormal tangents and then its pixels. With r the difference between
    the images and P, Q their tangents, a = P r, b = Q r and G = Q P', it is
    |r|² - |a|² - v' (I - G G')⁻¹ v for v = b - G a.
    """
    for j in range(len(difference)):
        difference[j] = image[TANGENTS, j] - query[TANGENTS, j]
    a, v, G, L = work[0], work[1], work[2 : 2 + TANGENTS], work[2 + TANGENTS :]
    _project(query, difference, a)
    _project(image, difference, v)
    squared = a[TANGENTS]
    for i in range(TANGENTS):
        _project(query, image[i], G[i])
        squared -= a[i] * a[i]
        for c in range(TANGENTS):
            v[i] -= G[i, c] * a[c]
        for j in range(i + 1):  # a row of the Cholesky factor L, then of L⁻¹ v
            entry = 1 + RIDGE if i == j else 0.0
            for c in range(TANGENTS):
                entry -= G[i, c] * G[j, c]
            for c in range(j):
                entry -= L[i, c] * L[j, c]
            L[i, j] = math.sqrt(max(entry, RIDGE)) if i == j else entry / L[j, j]
        for c in range(i):
            v[i] -= L[i, c] * v[c]
        v[i] /= L[i, i]
        squared -= v[i] * v[i]
    return max(squared, 0.0)


@kernel
def _tangents(
    queries: Array, X_train: Array, rows: Array, out: Array, difference: Array, work: Array
) -> None:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            out[i, j] = _tangent(queries[i], X_train[rows[i, j]], difference, work)


def tangent_squares(queries: Array, X_train: Array, rows: Array, n_jobs: int | None) -> Array:
    """Return the squared tangent distance of queries[i] to X_train[rows[i, j]]."""
    out, pixels = np.empty(rows.shape), queries.shape[2]

    def task(block: slice, _: Array) -> None:
        difference, work = np.empty(pixels, np.float32), np.empty((2 + 2 * TANGENTS, TANGENTS + 1))
        _tangents(queries[block], X_train, rows[block], out[block], difference, work)

    cost = rows.shape[1] * pixels * 600
    run_blocks(task, len(rows), max(1, 2**29 // cost), cost, n_jobs)
    return out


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


@loose_kernel
def _distortions(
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
            total = 0.0
            for y in range(height):
                line = least[y * stride :]
                for x in range(width):
                    total += line[x]
            out[i, j] = total


def distortion_squares(
    queries: Array, X_train: Array, rows: Array, shape: tuple[int, int, int], n_jobs: int | None
) -> Array:
    """Return the distortion of queries[i] onto X_train[rows[i, j]].

    `shape` is (height, width, warp). Images are given as `flat_gradients`.
    """
    out, plane = np.empty(rows.shape), queries.shape[2]

    def task(block: slice, _: Array) -> None:
        work = np.zeros((3, plane), np.float32)
        _distortions(queries[block], X_train, rows[block], shape, out[block], work)

    cost = rows.shape[1] * plane * (2 * shape[2] + 1) ** 2 * 20
    run_blocks(task, len(rows), max(1, 2**30 // cost), cost, n_jobs)
    return out
