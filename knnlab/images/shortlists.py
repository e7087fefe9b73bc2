"""The training images, and the quick Euclidean search that picks a few for a closer look."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from knn_core import Neighbors, Search
from knnlab.images.features import shifted
from knnlab.images.levels import GreyLevels
from knnlab.system.arrays import Floats, Ints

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
