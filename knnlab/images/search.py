"""The training images on one scale of grey, and the quick search that picks a few of them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from knn_core import Neighbors, blocks, check_count, check_values, make_search
from knnlab.images.features import shifted, smooth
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
    height, width = shape
    for side in (width,) if height == -1 else (height,) if width == -1 else shape:
        check_count("each side of image_shape", side)
    if height == -1:
        height = max(1, pixels // width)
    if width == -1:
        width = max(1, pixels // height)
    if height * width != pixels:
        raise ValueError(
            f"image_shape {(height, width)} has {height * width} pixels, "
            f"but X has {pixels} features"
        )
    return int(height), int(width)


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
        self.search = make_search(self.coarse(self.stored), "euclidean")

    def coarse(self, images: Floats) -> Floats:
        """Return the rows by whose Euclidean distance a shortlist is made."""
        return smooth(images, self.sigma).reshape(len(images), -1)

    def queries(self, X: Floats | None) -> Floats:
        """Return rows as images. X=None stands for the training images."""
        return self.images if X is None else as_images(X, self.levels)

    def shortlist(self, coarse: Floats, length: int, n_jobs: int | None) -> Neighbors:
        return self.search.kneighbors(coarse, min(length, len(self.stored)), n_jobs)
