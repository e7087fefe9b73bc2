"""Tangent and distortion distances between listed pairs of images, in float32."""

from __future__ import annotations

import math

import numpy as np

from .runtime import Array, kernel, loose_kernel, run_blocks

TANGENTS = 7
RIDGE = 1e-4  # keeps the solve stable when the two tangent planes nearly coincide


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
def _tangent(ours: Array, theirs: Array, gap: Array, work: Array) -> float:
    """Return the squared distance between two tangent planes.

    An image is seven orthonormal tangents and then its pixels. With r the gap between
    the images and P, Q their tangents, a = P r, b = Q r and G = Q P', it is
    |r|² - |a|² - v' (I - G G')⁻¹ v for v = b - G a.
    """
    for j in range(len(gap)):
        gap[j] = theirs[TANGENTS, j] - ours[TANGENTS, j]
    a, v, G, L = work[0], work[1], work[2 : 2 + TANGENTS], work[2 + TANGENTS :]
    _project(ours, gap, a)
    _project(theirs, gap, v)
    squared = a[TANGENTS]
    for i in range(TANGENTS):
        _project(ours, theirs[i], G[i])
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
def _tangents(ours: Array, theirs: Array, rows: Array, out: Array, gap: Array, work: Array) -> None:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            out[i, j] = _tangent(ours[i], theirs[rows[i, j]], gap, work)


def tangent_squares(ours: Array, theirs: Array, rows: Array, n_jobs: int | None) -> Array:
    """Return the squared tangent distance of ours[i] to theirs[rows[i, j]]."""
    out, pixels = np.empty(rows.shape), ours.shape[2]

    def task(block: slice, _: Array) -> None:
        gap, work = np.empty(pixels, np.float32), np.empty((2 + 2 * TANGENTS, TANGENTS + 1))
        _tangents(ours[block], theirs, rows[block], out[block], gap, work)

    cost = rows.shape[1] * pixels * 600
    run_blocks(task, len(rows), max(1, 2**29 // cost), cost, n_jobs)
    return out


@loose_kernel
def _distortion(ours: Array, theirs: Array, stride: int, warp: int, work: Array) -> float:
    """Return the sum over pixels of the best match of their 3×3 contexts within ±warp.

    An image is two flattened gradient planes with a margin of warp + 1, so that a
    shift is an offset and every loop runs over contiguous memory.
    """
    corner = warp * stride + warp
    count = ours.shape[1] - 2 * corner
    inner = count - 2 * stride - 2
    gaps, columns, least = work[0], work[1], work[2]
    below, lowest, beside, furthest = gaps[stride:], gaps[2 * stride :], columns[1:], columns[2:]
    across, down = ours[0, corner:], ours[1, corner:]
    for j in range(inner):
        least[j] = np.inf
    for dy in range(2 * warp + 1):
        for dx in range(2 * warp + 1):
            their_across, their_down = theirs[0, dy * stride + dx :], theirs[1, dy * stride + dx :]
            for j in range(count):
                a, b = across[j] - their_across[j], down[j] - their_down[j]
                gaps[j] = a * a + b * b
            for j in range(inner + 2):
                columns[j] = gaps[j] + below[j] + lowest[j]
            for j in range(inner):
                least[j] = min(least[j], columns[j] + beside[j] + furthest[j])
    total = 0.0
    for start in range(0, inner, stride):
        line = least[start:]
        for j in range(stride - 2 * warp - 2):
            total += line[j]
    return total


@kernel
def _distortions(
    ours: Array, theirs: Array, rows: Array, stride: int, warp: int, out: Array, work: Array
) -> None:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            out[i, j] = _distortion(ours[i], theirs[rows[i, j]], stride, warp, work)


def distortion_squares(
    ours: Array, theirs: Array, rows: Array, warp: int, n_jobs: int | None
) -> Array:
    """Return the distortion of ours[i] onto theirs[rows[i, j]]; images are (2, h, w)."""
    out, stride = np.empty(rows.shape), ours.shape[3]
    ours, theirs = ours.reshape(len(ours), 2, -1), theirs.reshape(len(theirs), 2, -1)

    def task(block: slice, _: Array) -> None:
        work = np.empty((3, ours.shape[2]), np.float32)
        _distortions(ours[block], theirs, rows[block], stride, warp, out[block], work)

    cost = rows.shape[1] * ours.shape[2] * (2 * warp + 1) ** 2 * 40
    run_blocks(task, len(rows), max(1, 2**29 // cost), cost, n_jobs)
    return out
