"""What the image distances see of an image. Images are (n, h, w) with background 0."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from knn_fast.threads import one_blas_thread, run_blocks
from knnlab.system.arrays import Floats

TANGENTS, DIRECTIONS = 7, 8
CACHED_PIXELS = 2**15  # whose planes of directions stay in the CPU's cache


def smooth(images: Floats, sigma: float, order: tuple[int, int] = (0, 0)) -> Floats:
    """Blur each image with a Gaussian, or with one of its derivatives."""
    return ndimage.gaussian_filter(images, sigma, order=order, mode="constant", axes=(1, 2))


def shifted(images: Floats, down: int, right: int) -> Floats:
    """Move each image by whole pixels, filling in with background."""
    margin = max(abs(down), abs(right))
    framed = np.pad(images, ((0, 0), (margin, margin), (margin, margin)))
    top, left = margin - down, margin - right
    return framed[:, top : top + images.shape[1], left : left + images.shape[2]]


def tangent_vectors(images: Floats, sigma: float) -> Floats:
    """Return Simard's seven tangents, (n, 7, h, w).

    They are: shift across, shift down, rotation, scaling, stretch along the axes,
    stretch along the diagonals, and thickening.
    """
    height, width = images.shape[1:]
    y = (np.arange(height, dtype=images.dtype) - (height - 1) / 2)[:, None]
    x = np.arange(width, dtype=images.dtype) - (width - 1) / 2
    dx, dy = smooth(images, sigma, (0, 1)), smooth(images, sigma, (1, 0))
    moves = [y * dx - x * dy, x * dx + y * dy, x * dx - y * dy, y * dx + x * dy]
    return np.stack([dx, dy, *moves, dx * dx + dy * dy], axis=1)


def tangent_planes(images: Floats, sigma: float) -> Floats:
    """Return (n, 8, pixels): orthonormal tangents, then the smoothed image.

    A tangent that the earlier ones already span, as in a blank image, becomes zero.
    """
    n = len(images)
    planes = np.empty((n, TANGENTS + 1, images[0].size), np.float32)
    planes[:, :TANGENTS] = tangent_vectors(images, sigma).reshape(n, TANGENTS, -1)
    planes[:, TANGENTS] = smooth(images, sigma).reshape(n, -1)
    for i in range(TANGENTS):
        tangent, earlier = planes[:, i], planes[:, :i]
        before = np.einsum("np,np->n", tangent, tangent)
        tangent -= np.einsum("nt,ntp->np", np.einsum("ntp,np->nt", earlier, tangent), earlier)
        after = np.einsum("np,np->n", tangent, tangent)
        tangent /= np.sqrt(np.where(after > 1e-4 * before + 1e-30, after, np.inf))[:, None]
    return planes


def gradients(images: Floats, warp: int) -> Floats:
    """Return the two Sobel gradients, (n, 2, h, w) with a margin of warp + 1."""
    margin = (warp + 2, warp + 2)
    framed = np.pad(images, ((0, 0), margin, margin))
    dx, dy = framed[:, :, 2:] - framed[:, :, :-2], framed[:, 2:] - framed[:, :-2]
    across = dx[:, :-2] + 2 * dx[:, 1:-1] + dx[:, 2:]
    down = dy[:, :, :-2] + 2 * dy[:, :, 1:-1] + dy[:, :, 2:]
    return np.stack([across, down], axis=1).astype(np.float32, copy=False)


def move_costs(query: Floats, others: Floats, warp: int) -> tuple[Floats, Floats]:
    """Return the moves (down, right), shortest first, and their (moves, n, h, w) costs.

    A move's cost at a pixel is the squared difference of the `gradients` in the 3 × 3 square
    around that pixel in the query, and around the moved pixel in one of the others.
    """
    span, (height, width) = range(-warp, warp + 1), np.subtract(query.shape[-2:], 2 * warp)
    moves = sorted(((y, x) for y in span for x in span), key=lambda move: np.hypot(*move))

    def window(some: Floats, y: int, x: int) -> Floats:
        return some[..., warp + y : warp + y + height, warp + x : warp + x + width]

    differences = np.array([window(query, 0, 0) - window(others, *move) for move in moves])
    squares = (differences**2).sum(axis=2)
    columns = squares[:, :, :-2] + squares[:, :, 1:-1] + squares[:, :, 2:]
    return np.array(moves), columns[..., :-2] + columns[..., 1:-1] + columns[..., 2:]


def warp_field(image: Floats, reference: Floats, warp: int) -> tuple[Floats, Floats]:
    """Return each pixel's best move (down, right), (h, w, 2), and its cost, (h, w).

    The costs add up to the distortion model's squared distance. Of equally good moves the
    shortest is taken.
    """
    both = gradients(np.stack([image, reference]), warp).astype(np.float64)
    moves, costs = move_costs(both[:1], both[1:], warp)
    return moves[costs[:, 0].argmin(axis=0)], costs[:, 0].min(axis=0)


def pooling_weights(length: int) -> Floats:
    """Return (points, length): a Gaussian around each point of a grid along one side."""
    points = min(length, int(np.clip(round(length / 4), 5, 8)))
    step = length / points
    centres = (np.arange(points) + 0.5) * step - 0.5
    sigma = np.sqrt(2) * step / np.pi  # wide enough that nothing falls between the points
    return np.exp(-0.5 * ((np.arange(length) - centres[:, None]) / sigma) ** 2)


def _directions(images: Floats) -> Iterator[Floats]:
    """Split each gradient into so much along the nearer axis, and so much along the diagonal."""
    dx, dy = gradients(images, warp=-1).swapaxes(0, 1)
    for _ in range(DIRECTIONS // 2):
        yield dx - abs(dy)
        yield 2**0.5 * np.minimum(dx, dy)
        dx, dy = dy, -dx  # a quarter turn


@one_blas_thread()
def gradient_features(images: Floats, n_jobs: int | None = None) -> Floats:
    """Return how much edge of each of eight directions lies around each point of a grid.

    A square root evens out strong and weak edges, and each image's features have length 1
    (after Liu, Nakashima, Sako and Fujisawa, 2003).

    Parameters
    ----------
    images : ndarray of shape (n, height, width)
        Grey images whose background is 0.
    n_jobs : int, optional
        The number of threads. None means every core.

    Returns
    -------
    ndarray of shape (n, 8, rows, columns)
        The grid has 5 to 8 points along each side.

    Examples
    --------
    >>> gradient_features(np.eye(16)[None]).shape
    (1, 8, 5, 5)
    """
    images = np.asarray(images)
    if images.ndim != 3 or images.dtype.kind not in "biuf":
        raise ValueError(f"images must be numbers of shape (n, height, width), got {images.shape}")
    down, across = (pooling_weights(side).astype(np.float32) for side in images.shape[1:])
    pooled = np.empty((len(images), DIRECTIONS, len(down), len(across)), np.float32)

    def pool(block: slice) -> None:
        for i, plane in enumerate(_directions(images[block].astype(np.float32))):
            pooled[block, i] = down @ np.maximum(plane, 0) @ across.T

    pixels = math.prod(images.shape[1:])
    run_blocks(pool, len(images), max(1, CACHED_PIXELS // pixels), 200 * pixels, n_jobs)
    totals = pooled.sum(axis=(1, 2, 3), keepdims=True)
    pooled /= np.where(totals > 0, totals, 1)
    return np.sqrt(pooled, out=pooled)
