"""Neighbours by tangent distance or by distortion, among a shortlist of smoothed images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from knn_core import Neighbors, blocks
from knnlab.images.distances import distortion_squares, tangent_squares
from knnlab.images.features import gradients, tangent_planes
from knnlab.images.search import PIXELS, ImageSearch, rerank
from knnlab.system.arrays import Floats, Ints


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
