"""The search among images: one scale of grey, a quick shortlist, and its re-ranking."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from knn_core import Neighbors, blocks, check_count, check_values, make_search
from knnlab.images.distances import distortion_squares, tangent_squares
from knnlab.images.features import gradients, shifted, smooth, tangent_planes
from knnlab.system.arrays import Floats, Ints

MOST_INK = 1e6  # of a new image; more could overflow the float32 distances


def shape_of(shape: tuple[int, int] | None, pixels: int) -> tuple[int, int]:
    """Return the height and the width of images with that many pixels."""
    if shape is None:
        side = math.isqrt(pixels)
        if side * side != pixels:
            raise ValueError(f"X has {pixels} features, which is no square; give image_shape")
        return side, side
    if np.shape(shape) != (2,):
        raise ValueError(f"image_shape must be (height, width), got {shape!r}")
    for side in shape:
        if side != -1:
            check_count("each side of image_shape", side)
    try:
        height, width = np.empty(pixels).reshape(shape).shape
    except ValueError:
        raise ValueError(f"image_shape {shape} does not fit the {pixels} features of X") from None
    return height, width


Levels = tuple[tuple[int, int], float, float]  # the images' shape, their background and their ink


def grey_levels(X: Floats, image_shape: tuple[int, int] | None) -> Levels:
    """The background is the median of the borders, and the ink the level furthest from it."""
    shape = shape_of(image_shape, check_values(X).shape[1])
    border = np.ones(shape, bool)
    border[1:-1, 1:-1] = False
    background = float(np.median(X[:, border.ravel()].astype(np.result_type(X, np.float32))))
    ink = max(float(X.max()) - background, float(X.min()) - background, key=abs)
    return shape, background, ink or 1.0


def as_images(X: Floats, levels: Levels) -> Floats:
    """Return (n, height × width) rows as (n, height, width) images in float32."""
    if not isinstance(X, np.ndarray):
        raise TypeError("sparse images are not supported; pass X.toarray()")
    shape, background, ink = levels
    images = np.empty(check_values(X).shape, np.float32)
    for block in blocks(len(X), X.shape[1], 2**16):
        scaled = np.subtract(X[block], background, dtype=np.float64) / ink
        if np.abs(scaled).max() > MOST_INK:
            raise ValueError("X has a grey level over 1e6 times the training images' range")
        images[block] = scaled
    return images.reshape(-1, *shape)


MOVES = ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0))  # (down, right) of the shifted copies
PIXELS = 2**18  # of images whose features are worked out at a time


def rerank(distances: Floats, rows: Ints, k: int) -> Neighbors:
    """Return the k nearest of each shortlist. Copies of one image count once."""
    order = np.lexsort((distances, rows))
    distances, rows = np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)
    distances[:, 1:][rows[:, 1:] == rows[:, :-1]] = np.inf
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)


@dataclass
class ImageSearch:
    """A quick search picks `length` stored images, among which a subclass decides."""

    images: Floats
    levels: Levels
    metric: str
    length: int
    sigma: float
    warp: int
    shifts: bool  # whether each image is also stored moved by a pixel in each direction
    n_jobs: int | None

    def __post_init__(self) -> None:
        self.copies = len(MOVES) if self.shifts else 1
        self.stored = self.images  # row i is a copy of image i % len(images)
        if self.shifts:
            self.stored = np.concatenate([shifted(self.images, *move) for move in MOVES])
        self.coarse_rows = self.coarse(self.stored)
        self.search = make_search(self.coarse_rows, "euclidean")

    def coarse(self, images: Floats) -> Floats:
        """Return the rows by whose Euclidean distance a shortlist is made."""
        return smooth(images, self.sigma).reshape(len(images), -1)

    def queries(self, X: Floats | None) -> Floats:
        """Return rows as images. X=None stands for the training images."""
        return self.images if X is None else as_images(X, self.levels)

    def shortlist(self, coarse: Floats, length: int, n_jobs: int | None) -> Neighbors:
        return self.search.kneighbors(coarse, min(length, len(self.stored)), n_jobs)


def _in_blocks(features_of: Callable[[Floats], Floats], images: Floats) -> Floats:
    features = np.empty((len(images), *features_of(images[:1]).shape[1:]), np.float32)
    for block in blocks(len(images), images[0].size, PIXELS):
        features[block] = features_of(images[block])
    return features


class RerankingSearch(ImageSearch):
    """The search under the metrics "tangent", "idm" and "combined"."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.metric != "idm":
            self.planes = _in_blocks(partial(tangent_planes, sigma=self.sigma), self.stored)
        if self.metric != "tangent":
            self.gradients = _in_blocks(partial(gradients, warp=self.warp), self.stored)

    def kneighbors(self, X: Floats | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k nearest images of each shortlist. X=None stands for the training images."""
        return self.for_each_length(X, k, [self.length], n_jobs)[0]

    def for_each_length(
        self, X: Floats | None, k: int, lengths: Sequence[int], n_jobs: int | None
    ) -> list[Neighbors]:
        """Return the neighbours for shortlists of some lengths. Only the longest is measured."""
        images = self.queries(X)
        own = self.copies if X is None else 0  # entries that a training image itself takes
        ends = [max(length + own, k * self.copies) for length in lengths]
        shape = (len(ends), len(images), k)
        distances, indices = np.empty(shape), np.empty(shape, np.intp)
        for block in blocks(len(images), max(images[0].size, max(ends) // 4), PIXELS):
            _, rows = self.shortlist(self.coarse(images[block]), max(ends), n_jobs)
            measured = self._measure(images[block], rows, n_jobs)
            rows = rows % len(self.images)
            for i, end in enumerate(ends):
                distances[i, block], indices[i, block] = rerank(measured[:, :end], rows[:, :end], k)
        return list(zip(distances, indices, strict=True))

    def _measure(self, images: Floats, rows: Ints, n_jobs: int | None) -> Floats:
        squares = []
        if self.metric != "idm":
            planes = tangent_planes(images, self.sigma)
            squares.append(tangent_squares(planes, self.planes, rows, n_jobs))
        if self.metric != "tangent":
            squares.append(distortion_squares(images, self.gradients, rows, self.warp, n_jobs))
        distances = np.sqrt(squares)
        if self.metric == "combined":  # a geometric mean makes the two units irrelevant
            return np.sqrt(distances[0] * distances[1])
        return distances[0]
