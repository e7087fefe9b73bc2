"""Sobel gradients of images, split into eight directions and pooled on a grid."""

from __future__ import annotations

import math

import numpy as np

from knn_fast.compiled.runtime import Array, loose_kernel
from knn_fast.threads import round_up, run_blocks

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
