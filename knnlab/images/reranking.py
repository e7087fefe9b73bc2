"""Neighbours by tangent distance or by distortion, among a shortlist of smoothed images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knn_core import Neighbors, blocks
from knnlab.images.distances import distortion_squares, flat_gradients, tangent_squares
from knnlab.images.features import smooth, tangent_planes
from knnlab.images.search import PIXELS, Shortlists, rerank
from knnlab.system.arrays import Floats, Ints


def smoothed_rows(images: Floats, sigma: float) -> Floats:
    """Return the rows by whose Euclidean distance the shortlist is made."""
    return smooth(images, sigma).reshape(len(images), -1)


def fine_features(images: Floats, metric: str, sigma: float, warp: int) -> dict[str, Floats]:
    """Return what each distance in the metric needs to know about the images."""
    makers = {
        "tangent": lambda some: tangent_planes(some, sigma),
        "idm": lambda some: flat_gradients(some, warp),
    }
    features = {}
    for name, make in makers.items():
        if metric in (name, "combined"):
            features[name] = np.empty((len(images), *make(images[:1]).shape[1:]), np.float32)
            for block in blocks(len(images), images[0].size, PIXELS):
                features[name][block] = make(images[block])
    return features


@dataclass
class RerankingSearch:
    """The search under the metrics "tangent", "idm" and "combined"."""

    shortlists: Shortlists
    features: dict[str, Floats]  # the `fine_features` of the stored images
    metric: str
    sigma: float
    warp: int

    def kneighbors(self, X: Floats | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k nearest images of each shortlist. X=None stands for the training images."""
        return self.for_each_length(X, k, [self.shortlists.length], n_jobs)[0]

    def for_each_length(
        self, X: Floats | None, k: int, lengths: Sequence[int], n_jobs: int | None
    ) -> list[Neighbors]:
        """Return the neighbours for shortlists of some lengths. Only the longest is measured."""
        shortlists, images = self.shortlists, self.shortlists.queries(X)
        own = shortlists.copies if X is None else 0  # places that a training image itself takes
        ends = [max(length + own, k * shortlists.copies) for length in lengths]
        shape = (len(images), k)
        found: list[Neighbors] = [(np.empty(shape), np.empty(shape, np.intp)) for _ in ends]
        for block in blocks(len(images), max(images[0].size, max(ends) // 4), PIXELS):
            features = smoothed_rows(images[block], self.sigma)
            _, rows = shortlists.nearest(features, max(ends), n_jobs)
            measured = self._measure(images[block], rows, n_jobs)
            rows = rows % len(shortlists.images)
            for end, (distances, indices) in zip(ends, found, strict=True):
                distances[block], indices[block] = rerank(measured[:, :end], rows[:, :end], k)
        return found

    def _measure(self, images: Floats, rows: Ints, n_jobs: int | None) -> Floats:
        queries, squares = fine_features(images, self.metric, self.sigma, self.warp), []
        if "tangent" in queries:
            pairs = (queries["tangent"], self.features["tangent"], rows)
            squares.append(tangent_squares(*pairs, n_jobs))
        if "idm" in queries:
            pairs = (queries["idm"], self.features["idm"], rows)
            squares.append(
                distortion_squares(*pairs, self.shortlists.levels.shape, self.warp, n_jobs)
            )
        distances = np.sqrt(squares)
        if self.metric == "combined":  # a geometric mean makes the two units irrelevant
            return np.sqrt(distances[0] * distances[1])
        return distances[0]
