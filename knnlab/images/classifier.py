"""A kNN classifier for grey images, with distances that forgive small deformations."""

from __future__ import annotations

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from knn_core import METRICS, KNNClassifier, ballots
from knn_fast.arrays import Floats, Found, Ints, Matrix, blocks, spelt_out
from knn_fast.checks import WEIGHTS, check_choice, check_count, check_k, check_values
from knn_fast.estimator import Weights
from knn_fast.search import NeighborSearch
from knnlab.images.features import (
    gradient_features,
    gradients,
    shifted,
    smooth,
    tangent_planes,
)
from knnlab.images.hyperplanes import ClassScorer, ClassScores

IMAGE_METRICS = ("hyperplane", "tangent", "idm", "combined")
MOVES = ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0))  # (down, right) of the shifted copies
PIXELS = 2**18  # of images whose features are worked out at a time


def kernel_ballots(distances: Floats, weights: Weights, bandwidth: float) -> Floats:
    """Return the weights of `knn_core.ballots`, or a Gaussian kernel's.

    The kernel's width follows the nearest distance, so it needs no unit.
    """
    inverse = ballots(distances, "distance" if weights == "kernel" else weights)
    if weights != "kernel":
        return inverse
    with np.errstate(divide="ignore", over="ignore"):
        return np.exp((1 - (inverse[:, :1] / inverse) ** 2) / bandwidth)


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


def combine(tangent: Floats, idm: Floats) -> Floats:
    """Return the geometric mean of the two distances, which makes their units irrelevant."""
    return np.sqrt(tangent * idm)


def rerank(distances: Floats, rows: Ints, k: int) -> tuple[Floats, Ints]:
    """Return the k nearest of each shortlist. Copies of one image count once."""
    order = np.lexsort((distances, rows))
    distances, rows = np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)
    distances[:, 1:][rows[:, 1:] == rows[:, :-1]] = np.inf
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)


class ImageKNNClassifier(KNNClassifier):
    """kNN on flattened images of `image_shape`, with scikit-learn's interface.

    It is approximate: only a `shortlist` of the nearest training images is looked at closely.

    By default (metric="hyperplane") images are compared by their edges' directions. Each of the
    first classes in the shortlist is then scored by the distance to the hyperplane through its
    `n_neighbors` nearest images, times the three least distortions onto them; the lowest wins.
    The other metrics re-rank a shortlist of smoothed images, and the nearest vote.

    image_shape: (height, width), one of which may be -1; None means square.
    metric: hyperplane, tangent (two-sided), idm (image distortion model) or combined.
    sigma: of the Gaussian that smooths images for the re-ranking metrics, in pixels.
    warp: how far the distortion model may move a pixel.
    shifts: also compare with each training image moved by one pixel, in four directions.
    weights: uniform, distance, or kernel for exp((1 - d² / nearest d²) / bandwidth).
        Hyperplanes always take the kernel: with other weights, the nearest images vote instead.

    Grey levels may have any range. They are measured from the background, the median of
    the training images' borders, in units of the strongest ink.
    """

    weightings = (*WEIGHTS, "kernel")
    takes_sparse = False
    metric: str

    def __init__(
        self,
        image_shape: tuple[int, int] | None = None,
        metric: str = "hyperplane",
        *,
        n_neighbors: int = 20,
        weights: Weights = "kernel",
        bandwidth: float = 0.05,
        shortlist: int = 400,
        sigma: float = 0.75,
        warp: int = 2,
        shifts: bool = False,
        tie_break: str = "nearest",
        n_jobs: int | None = None,
    ) -> None:
        self.image_shape = image_shape
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.bandwidth = bandwidth
        self.shortlist = shortlist
        self.sigma = sigma
        self.warp = warp
        self.shifts = shifts
        self.tie_break = tie_break
        self.n_jobs = n_jobs

    def _check_image_settings(self) -> None:
        check_choice("metric", self.metric, IMAGE_METRICS)
        check_count("shortlist", self.shortlist)
        if not isinstance(self.warp, Integral) or self.warp < 0:
            raise ValueError(f"warp must be a whole number >= 0, got {self.warp!r}")
        for name, value in (("sigma", self.sigma), ("bandwidth", self.bandwidth)):
            if not isinstance(value, Real) or not 0 < value < math.inf:
                raise ValueError(f"{name} must be a number > 0, got {value!r}")

    def remember(self, rows: Matrix) -> None:
        """Store the (n, height × width) images and what the distances need of them."""
        self._check_image_settings()
        check_values(rows, squared=True)
        border = np.ones(shape_of(self.image_shape, rows.shape[1]), bool)
        border[1:-1, 1:-1] = False
        self.background_ = float(np.median(rows[:, border.ravel()]))
        ink = (float(rows.max()) - self.background_, float(rows.min()) - self.background_)
        self.ink_ = max(ink, key=abs) or 1.0
        self.images_ = self._images(rows)
        copies = (
            np.concatenate([shifted(self.images_, *move) for move in MOVES])
            if self.shifts
            else self.images_
        )
        self.search_ = NeighborSearch(self._coarse(copies), METRICS["euclidean"])
        self.features_ = self._features(copies)

    def _images(self, rows: Floats) -> Floats:
        images = np.empty(rows.shape, np.float32)
        for block in blocks(len(rows), rows.shape[1]):
            levels = np.subtract(rows[block], self.background_, dtype=np.float64) / self.ink_
            if np.abs(levels).max() > 1e6:
                raise ValueError("X has a grey level over 1e6 times the training images' range")
            images[block] = levels
        return images.reshape(-1, *shape_of(self.image_shape, rows.shape[1]))

    def _coarse(self, images: Floats) -> Floats:
        """Return the rows by whose Euclidean distance the shortlist is made."""
        if self.metric == "hyperplane":
            return gradient_features(images, self.n_jobs).reshape(len(images), -1)
        return smooth(images, self.sigma).reshape(len(images), -1)

    def _features(self, images: Floats) -> dict[str, Floats]:
        from knnlab.images.compiled.distances import flatten

        makers = {
            "tangent": lambda some: tangent_planes(some, self.sigma),
            "idm": lambda some: flatten(gradients(some, self.warp)),
        }
        features, step = {}, max(1, PIXELS // images[0].size)
        for name, make in makers.items():
            if self.metric in (name, "combined"):
                features[name] = np.empty((len(images), *make(images[:1]).shape[1:]), np.float32)
                for start in range(0, len(images), step):
                    features[name][start : start + step] = make(images[start : start + step])
        return features

    def _measure(self, images: Floats, length: int) -> tuple[dict[str, Floats], Ints]:
        """Return the distances to each shortlist and its training rows, in Euclidean order."""
        from knnlab.images.compiled.distances import distortion_squares, tangent_squares

        length = min(length, len(self.search_.rows))
        coarse, found = self.search_.nearest(self._coarse(images), length, self.n_jobs)
        height, width = images.shape[1:]
        distances, shape = {}, (int(height), int(width), int(self.warp))
        for name, ours in self._features(images).items():
            pair = (ours, self.features_[name], found)
            if name == "tangent":
                distances[name] = np.sqrt(tangent_squares(*pair, self.n_jobs))
            else:
                distances[name] = np.sqrt(distortion_squares(*pair, shape, self.n_jobs))
        if self.metric == "hyperplane":
            distances["hyperplane"] = coarse
        if self.metric == "combined":
            distances["combined"] = combine(**distances)
        return distances, found % len(self.images_)

    def find(self, X: Matrix | slice, k: int) -> Found:
        """Re-rank each query's shortlist by the image distance."""
        if not isinstance(X, slice):
            check_values(X, squared=True)
        images = self.images_[X] if isinstance(X, slice) else self._images(X)
        copies = len(self.search_.rows) // len(self.images_)
        own = copies if isinstance(X, slice) else 0  # places that a training image itself takes
        length = max(0 if self.metric == "hyperplane" else self.shortlist + own, k * copies)
        parts = []
        for block in blocks(len(images), max(images[0].size, length // 4), PIXELS):
            measured, rows = self._measure(images[block], length)
            parts.append(rerank(measured[self.metric], rows, k))
        return np.concatenate([d for d, _ in parts]), np.concatenate([i for _, i in parts])

    def poll(self, X: ArrayLike | None) -> tuple[Ints, Floats]:
        """Return the class numbers that get votes, best first, and their weights."""
        if self._by_hyperplanes:
            names, scores, _ = self.class_scores(X)
            return names, kernel_ballots(np.sqrt(scores), "kernel", self.bandwidth)
        distances, indices = self.kneighbors(X)
        return self.labels_[indices], kernel_ballots(distances, self.weights, self.bandwidth)

    @property
    def _by_hyperplanes(self) -> bool:
        return self.metric == "hyperplane" and self.weights == "kernel"

    def deciding_rows(self, X: ArrayLike | None) -> Ints:
        """Return the (m, k) training rows behind each verdict: the voters, or the winner's."""
        return self.class_scores(X).rows if self._by_hyperplanes else self.kneighbors(X)[1]

    def class_scores(self, X: ArrayLike | None) -> ClassScores:
        """Return each query's rival classes and their scores. X=None leaves each image out."""
        check_is_fitted(self, "search_")
        check_k(1, len(self.images_), leave_out=X is None)
        images = self.images_
        if X is not None:
            given = self.check_queries(X)
            check_values(given, squared=True)
            images = self._images(given)
        scorer = ClassScorer(
            self.images_,
            spelt_out(self.search_.rows),
            self.labels_,
            self.n_neighbors,
            self.warp,
            self.n_jobs,
        )
        parts = []
        for block in blocks(len(images), max(self.shortlist, images[0].size), 4 * PIXELS):
            features = self._coarse(images[block])
            own = np.arange(len(images))[block] if X is None else None
            parts.append(scorer(images[block], features, self._shortlist(features, own)))
        return ClassScores(*(np.concatenate(some) for some in zip(*parts, strict=True)))

    def _shortlist(self, features: Floats, own: Ints | None) -> Ints:
        """Return the nearest stored images, less each query's `own` and its copies."""
        stored, n = len(self.search_.rows), len(self.images_)
        spare = 0 if own is None else stored // n
        length = min(max(self.shortlist, self.n_neighbors) + spare, stored)
        found = self.search_.nearest(features, length, self.n_jobs)[1]
        if own is None:
            return found
        others_first = np.argsort(found % n == own[:, None], axis=1, kind="stable")
        return np.take_along_axis(found, others_first[:, : length - spare], axis=1)
