"""Rows of pixels as images whose background is 0 and whose strongest ink is 1."""

from __future__ import annotations

import math
from typing import NamedTuple, Self

import numpy as np

from knn_core import blocks, check_count, check_values
from knnlab.system.arrays import Floats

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
        shape = shape_of(image_shape, check_values(X, measure=2).shape[1])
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
        images = np.empty(check_values(X, measure=2).shape, np.float32)
        for block in blocks(len(X), X.shape[1], 2**16):
            levels = np.subtract(X[block], self.background, dtype=np.float64) / self.ink
            if np.abs(levels).max() > MOST_INK:
                raise ValueError("X has a grey level over 1e6 times the training images' range")
            images[block] = levels
        return images.reshape(-1, *self.shape)
