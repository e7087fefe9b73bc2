"""Tangent and distortion distances from each query i to the training images rows[i]."""

import numpy as np

from knn_fast.fallback import attempt
from knn_fast.threads import one_blas_thread, run_blocks
from knnlab.images.features import TANGENTS, gradients, move_costs
from knnlab.system.arrays import Floats, Ints

RIDGE = 1e-4  # keeps the solve stable when the two tangent planes nearly coincide
PAIRS = 2**11  # of images that are solved for at a time, in the CPU's cache


def _between_planes(of_query: Floats, of_other: Floats) -> Floats:
    """Return the squared distances, given the products that `tangent_squares` takes.

    With r the difference between two images and P, Q their orthonormal tangents, a = P r, b = Q r
    and G = Q P', it is |r|² - |a|² - v' (I - G G')⁻¹ v for v = b - G a. Pairs lie along the last
    axis, so that Gaussian elimination treats them all at once.
    """
    G, a = of_query[:TANGENTS], of_query[TANGENTS]
    v = of_other[:TANGENTS] - np.einsum("icn,cn->in", G, a)
    system = (1 + RIDGE) * np.eye(TANGENTS)[..., None] - np.einsum("icn,jcn->ijn", G, G)
    squares = of_other[TANGENTS] - (a**2).sum(axis=0)
    for _ in range(TANGENTS):
        pivot = np.maximum(system[0, 0], RIDGE)
        squares -= v[0] ** 2 / pivot
        factors = system[1:, 0] / pivot
        v = v[1:] - factors * v[0]
        system = system[1:, 1:] - factors[:, None] * system[0, 1:]
    return np.maximum(squares, 0)


@one_blas_thread()
def tangent_squares(queries: Floats, X_train: Floats, rows: Ints, n_jobs: int | None) -> Floats:
    """Return the squared distances between images given as `tangent_planes`."""
    (m, length), pixels = rows.shape, queries.shape[2]

    def measure(block: slice) -> Floats:
        of_query, of_other = [], []
        for query, shortlist in zip(queries[block], rows[block], strict=True):
            others = X_train.take(shortlist, axis=0)
            others[:, TANGENTS] -= query[TANGENTS]
            # BLAS is three times as quick on all eight columns as on the seven that are needed.
            of_query.append((others @ query.T.copy())[..., :TANGENTS])
            of_other.append(np.vecdot(others, others[:, TANGENTS:]))
        products = (np.moveaxis(np.concatenate(some), 0, -1) for some in (of_query, of_other))
        return _between_planes(*(some.astype(np.float64, "C") for some in products))

    squares = run_blocks(measure, m, max(1, PAIRS // length), length * pixels * 600, n_jobs)
    return np.concatenate(squares).reshape(rows.shape)


def distortion_squares(
    images: Floats, X_train: Floats, rows: Ints, warp: int, n_jobs: int | None
) -> Floats:
    """Return the squared distortions of some images onto those given as `gradients`."""
    (m, height, width), queries = images.shape, gradients(images, warp)
    squares = np.empty(rows.shape)
    cost = rows.shape[1] * queries[0].size * (2 * warp + 1) ** 2 * 10

    def task(block: slice) -> None:
        from knnlab.images.compiled import distortions

        # From the first pixel of the first context to the last one of the last:
        length = (height + 1) * queries.shape[3] + width + 2
        work = np.zeros((3, length), np.float32)
        lines = (some.reshape(len(some), 2, -1) for some in (queries[block], X_train))
        distortions(*lines, rows[block], (height, width, int(warp)), squares[block], work)

    if attempt(lambda: run_blocks(task, m, max(1, 2**30 // cost), cost, n_jobs)) is not None:
        return squares
    for i in range(m):
        _, costs = move_costs(queries[[i]], X_train[rows[i]], warp)
        columns = costs.min(axis=0).cumsum(axis=1)[:, -1]  # np.sum would not go in order
        squares[i] = columns.cumsum(axis=1)[:, -1]
    return squares
