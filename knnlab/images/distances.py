"""Tangent and distortion distances from each query i to the training images rows[i].

Each is written here in NumPy. The compiled form agrees with it to float32's precision, and runs
instead wherever it can.
"""

from __future__ import annotations

import numpy as np

from knn_fast.fallback import attempt
from knnlab.images import LANES, RIDGE, TANGENTS
from knnlab.images.features import gradients, move_costs
from knnlab.system.arrays import Floats, Ints


def tangent_squares(queries: Floats, X_train: Floats, rows: Ints, n_jobs: int | None) -> Floats:
    """Return the squared distances between images given as `tangent_planes`."""

    def compiled() -> Floats:
        from knnlab.images import compiled as kernels

        return kernels.tangent_squares(queries, X_train, rows, n_jobs)

    if (squares := attempt(compiled)) is not None:
        return squares
    squares = np.empty(rows.shape)
    ridge = np.diag([0] * TANGENTS + [RIDGE] * TANGENTS)
    for i, query in enumerate(queries):
        others = X_train[rows[i]].astype(np.float64)
        own = np.broadcast_to(query[:TANGENTS], others[:, :TANGENTS].shape)
        tangents = np.hstack([own, others[:, :TANGENTS]])
        difference = others[:, TANGENTS] - query[TANGENTS]
        products, along = tangents @ tangents.mT, tangents @ difference[:, :, None]
        products[:, range(2 * TANGENTS), range(2 * TANGENTS)] = 1  # a tangent may be all zeros
        explained = (along * np.linalg.solve(products + ridge, along)).sum(axis=(1, 2))
        squares[i] = np.maximum(np.vecdot(difference, difference) - explained, 0)
    return squares


def flat_gradients(images: Floats, warp: int) -> Floats:
    """Return the `gradients` in lines, so that a move is an offset and loops can overrun."""
    lines = gradients(images, warp).reshape(len(images), 2, -1)
    return np.pad(lines, ((0, 0), (0, 0), (0, LANES)))


def distortion_squares(
    queries: Floats,
    X_train: Floats,
    rows: Ints,
    shape: tuple[int, ...],
    warp: int,
    n_jobs: int | None,
) -> Floats:
    """Return the squared distortions between images of `shape`, given as `flat_gradients`."""
    height, width = shape

    def compiled() -> Floats:
        from knnlab.images import compiled as kernels

        return kernels.distortion_squares(
            queries, X_train, rows, (height, width, int(warp)), n_jobs
        )

    if (squares := attempt(compiled)) is not None:
        return squares
    squares, framed = np.empty(rows.shape), (-1, 2, height + 2 * warp + 2, width + 2 * warp + 2)
    for i in range(len(queries)):
        query = queries[i, :, :-LANES].reshape(framed)
        _, costs = move_costs(query, X_train[rows[i], :, :-LANES].reshape(framed), warp)
        squares[i] = costs.min(axis=0).sum(axis=(1, 2))
    return squares
