"""The training images on one scale of grey, and the quick search that picks a few of them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from knn_core import Neighbors, Search, blocks, check_count, check_values
from knnlab.images.features import shifted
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


class GreyLevels(NamedTuple):
    """The shape and the range of the training images."""

    shape: tuple[int, int]
    background: float  # the median of the images' borders
    ink: float  # the level furthest from it, measured from it

    @classmethod
    def of(cls, X: Floats, image_shape: tuple[int, int] | None) -> Self:
        """Measure the training rows."""
        shape = shape_of(image_shape, check_values(X).shape[1])
        border = np.ones(shape, bool)
        border[1:-1, 1:-1] = False
        border_levels = X[:, border.ravel()]
        background = float(np.median(border_levels.astype(np.result_type(X, np.float32))))
        ink = max(float(X.max()) - background, float(X.min()) - background, key=abs)
        return cls(shape, background, ink or 1.0)

    def images(self, X: Floats) -> Floats:
        """Return (n, height × width) rows as (n, height, width) images in float32."""
        if not isinstance(X, np.ndarray):
            raise TypeError("sparse images are not supported; pass X.toarray()")
        images = np.empty(check_values(X).shape, np.float32)
        for block in blocks(len(X), X.shape[1], 2**16):
            levels = np.subtract(X[block], self.background, dtype=np.float64) / self.ink
            if np.abs(levels).max() > MOST_INK:
                raise ValueError("X has a grey level over 1e6 times the training images' range")
            images[block] = levels
        return images.reshape(-1, *self.shape)


MOVES = ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0))  # (down, right) of the shifted copies
PIXELS = 2**18  # of images whose features are worked out at a time


def with_shifts(images: Floats) -> Floats:
    """Return the images, followed by their copies moved by one pixel in each direction."""
    return np.concatenate([shifted(images, *move) for move in MOVES])


def rerank(distances: Floats, rows: Ints, k: int) -> Neighbors:
    """Return the k nearest of each shortlist. Copies of one image count once."""
    order = np.lexsort((distances, rows))
    distances, rows = np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)
    distances[:, 1:][rows[:, 1:] == rows[:, :-1]] = np.inf
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)


@dataclass
class Shortlists:
    """`search` holds a row of features for each image, and then for each shifted copy."""

    levels: GreyLevels
    images: Floats
    search: Search
    length: int  # of a shortlist

    @property
    def copies(self) -> int:
        """The number of times that each image is stored."""
        return len(self.search.X_train) // len(self.images)

    def queries(self, X: Floats | None) -> Floats:
        """Return rows as images. X=None stands for the training images."""
        return self.images if X is None else self.levels.images(X)

    def nearest(self, features: Floats, length: int, n_jobs: int | None) -> Neighbors:
        """Return the nearest stored rows. Row i is a copy of image i % len(images)."""
        return self.search.kneighbors(features, min(length, len(self.search.X_train)), n_jobs)
