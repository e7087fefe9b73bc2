"""The compiled form of the distortion model, with the bits of `move_costs`. It loads Numba.

Gradients are laid out in one line each, so that a move is an offset and every loop is a long one.
"""

import numpy as np

from knn_fast.compiled.runtime import Array, kernel


@kernel
def _try_move(query: Array, own: int, image: Array, other: int, stride: int, work: Array) -> None:
    """Lower work[2] to the cost of each pixel's 3×3 context, with the lines at those offsets."""
    squares, columns, least = work[0], work[1], work[2].view(np.int32)
    dx, dy = query[0, own:], query[1, own:]
    other_dx, other_dy = image[0, other:], image[1, other:]
    for j in range(len(squares)):
        squares[j] = (dx[j] - other_dx[j]) ** 2 + (dy[j] - other_dy[j]) ** 2
    below, further = squares[stride:], squares[2 * stride :]
    for j in range(len(further)):
        columns[j] = squares[j] + below[j] + further[j]
    for j in range(len(further) - 2):
        # Floats of at least 0 sort as their bits do. A comparison would become a slow masked store.
        cost = np.float32(columns[j] + columns[j + 1] + columns[j + 2])
        least[j] = min(least[j], cost.view(np.int32))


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
    stride, least = width + 2 * warp + 2, work[2]
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            query, image = queries[i], X_train[rows[i, j]]
            least[:] = np.inf
            for dy in range(2 * warp + 1):
                for dx in range(2 * warp + 1):
                    _try_move(query, warp * stride + warp, image, dy * stride + dx, stride, work)
            for y in range(1, height):  # down each column, and then across
                line = least[y * stride :]
                for x in range(width):
                    least[x] += line[x]
            total = np.float32(0)
            for x in range(width):
                total += least[x]
            out[i, j] = total
