"""Scoring a class by the flat piece that its nearest images span, and by their distortion."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from knn_core import Neighbors, blocks
from knn_fast.threads import one_blas_thread, run_blocks
from knnlab.images.distances import distortion_squares
from knnlab.images.features import gradient_features, gradients
from knnlab.images.search import PIXELS, ImageSearch, rerank
from knnlab.system.arrays import Bools, Floats, Ints

SCORED_CLASSES = 3  # those whose images come first in a shortlist
RIDGE = 0.1  # of a hyperplane, for features of length 1
FLOOR = 1e-6  # without it, images that differ only in contrast would score 0 in every class
CLEAR = 2  # a class whose squared distance is this many times the best one's is out
DISTORTED = 3  # of a class's nearest images, the least distorted ones count
VALUES = 2**19  # gathered at a time


def by_class(found: Ints, labels: Ints, classes: int, members: int) -> tuple[Ints, Ints, Bools]:
    """Sort each query's (m, n) neighbours, nearest first, into the classes that come first.

    Return the (m, classes) class numbers, each one's (m, classes, members) nearest rows, and
    which of those are real: a class with fewer repeats its nearest, and a class that is
    lacking repeats another with none real.
    """
    queries, left = np.arange(len(found))[:, None], np.ones(found.shape, bool)
    of_found, names, rows, real = labels[found], [], [], []
    for _ in range(classes):
        name = of_found[queries, left.argmax(axis=1, keepdims=True)]
        inside = left & (of_found == name)
        indices = np.argsort(~inside, axis=1, kind="stable")[:, :members]
        is_real = inside[queries, indices]
        names.append(name[:, 0])
        rows.append(found[queries, np.where(is_real, indices, indices[:, :1])])
        real.append(is_real)
        left &= ~inside
    return np.stack(names, axis=1), np.stack(rows, axis=1), np.stack(real, axis=1)


def hyperplane_squares(
    queries: Floats, members: Floats, real: Bools | None = None, ridge: float = RIDGE
) -> Floats:
    """Return each query's squared distance to the affine hull of its (m, k, d) `members`.

    With c their mean and V their offsets from it, that is the least |q − c − Vα|² + ridge |α|²
    (Vincent and Bengio, 2001). The ridge keeps the query from being matched far out on the plane.

    Parameters
    ----------
    queries : ndarray of shape (m, d)
    members : ndarray of shape (m, k, d)
        For each query, the rows that span its hyperplane.
    real : ndarray of bool, shape (m, k), optional
        Which members count. By default all do.
    ridge : float, default=0.1

    Returns
    -------
    ndarray of shape (m,)

    Examples
    --------
    >>> line = np.array([[[-1.0, 0], [1, 0]]])
    >>> hyperplane_squares(np.array([[0.0, 3]]), line).tolist()
    [9.0]
    """
    real = np.ones(members.shape[:2], bool) if real is None else real
    differences = members - queries[:, None]
    products = (differences @ differences.transpose(0, 2, 1)).astype(np.float64)
    share = real / np.maximum(real.sum(axis=1, keepdims=True), 1)
    to_centre = np.einsum("mij,mj->mi", products, share)
    centre = np.einsum("mi,mi->m", to_centre, share)  # |c − q|²
    along = (to_centre - centre[:, None]) * real  # V'(c − q)
    spans = products - to_centre[:, :, None] - to_centre[:, None] + centre[:, None, None]
    spans = spans * real[:, :, None] * real[:, None] + ridge * np.eye(real.shape[1])
    steps = np.linalg.solve(spans, along[:, :, None])[:, :, 0]
    return np.maximum(centre - np.einsum("mi,mi->m", along, steps), 0)


class ClassScores(NamedTuple):
    """A row for each query. Classes stand best first, and a lower score is better."""

    classes: Ints
    scores: Floats
    rows: Ints  # the best class's nearest training images


class HyperplaneSearch(ImageSearch):
    """The search under the metric "hyperplane". Its shortlists go by gradient features."""

    def coarse(self, images: Floats) -> Floats:
        return gradient_features(images, self.n_jobs).reshape(len(images), -1)

    def kneighbors(self, X: Floats | None, k: int, n_jobs: int | None = None) -> Neighbors:
        """Return the k nearest images by their features. X=None stands for the training images."""
        distances, rows = self.shortlist(self.coarse(self.queries(X)), k * self.copies, n_jobs)
        return rerank(distances, rows % len(self.images), k)

    def class_scores(self, X: Floats | None, y_train: Ints, k: int) -> ClassScores:
        """Score the first classes in each shortlist by k images. X=None leaves each image out."""
        images, labels, parts = self.queries(X), np.tile(y_train, self.copies), []
        length = max(self.length, k) + (self.copies if X is None else 0)
        for block in blocks(len(images), max(length, images[0].size), 4 * PIXELS):
            features = self.coarse(images[block])
            _, rows = self.shortlist(features, length, self.n_jobs)
            if X is None:  # drop the image itself, and its copies
                is_own = rows % len(images) == np.arange(len(images))[block, None]
                others_first = np.argsort(is_own, axis=1, kind="stable")
                rows = np.take_along_axis(rows, others_first[:, : -self.copies], axis=1)
            classes = by_class(rows, labels, min(SCORED_CLASSES, labels.max() + 1), k)
            parts.append(self._score(images[block], features, *classes))
        return ClassScores(*map(np.concatenate, zip(*parts, strict=True)))

    def _score(
        self, images: Floats, features: Floats, classes: Ints, rows: Ints, real: Bools
    ) -> ClassScores:
        n = len(self.images)
        squares = np.maximum(self._hyperplanes(features, rows, real), FLOOR)
        scores = np.where(real[:, :, 0], squares, np.inf)
        scores[scores > CLEAR * scores.min(axis=1, keepdims=True)] = np.inf
        close = np.isfinite(scores)
        close[close.sum(axis=1) == 1] = False  # a class that is left alone needs no closer look
        if close.any():
            distortions = self._distortions(images[np.nonzero(close)[0]], rows[close] % n)
            least = np.sort(np.where(real[close], distortions, np.nan), axis=1)[:, :DISTORTED]
            scores[close] *= np.nanmean(least, axis=1)
        order = scores.argsort(axis=1, kind="stable")
        queries = np.arange(len(rows))[:, None]
        return ClassScores(
            classes[queries, order], scores[queries, order], rows[queries[:, 0], order[:, 0]] % n
        )

    @one_blas_thread()
    def _hyperplanes(self, features: Floats, rows: Ints, real: Bools) -> Floats:
        squares = np.empty(rows.shape[:2])
        for block in blocks(len(rows), rows.shape[2] * features.shape[1], VALUES):
            for c in range(rows.shape[1]):
                members = self.coarse_rows[rows[block, c]]
                squares[block, c] = hyperplane_squares(features[block], members, real[block, c])
        return squares

    def _distortions(self, images: Floats, rows: Ints) -> Floats:
        """Return each image's squared distortion onto the training images in its row of `rows`."""
        pixels = rows.shape[1] * images[0].size

        def measure(block: slice) -> Floats:
            needed, indices = np.unique(rows[block], return_inverse=True)
            X_train = gradients(self.images[needed], self.warp)
            return distortion_squares(
                images[block], X_train, indices.reshape(-1, rows.shape[1]), self.warp, 1
            )

        step = max(1, VALUES // 4 // pixels)
        return np.vstack(run_blocks(measure, len(images), step, 500 * pixels, self.n_jobs))
