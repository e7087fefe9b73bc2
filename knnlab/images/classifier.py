"""A kNN classifier for grey images, with distances that forgive small deformations."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from knn_core import (
    WEIGHTS,
    KNNClassifier,
    Queries,
    check_choice,
    check_count,
    check_n_jobs,
    neighbor_weights,
    vote,
)
from knnlab.images.hyperplanes import ClassScores, HyperplaneSearch
from knnlab.images.search import RerankingSearch, as_images, grey_levels
from knnlab.neighbors.votes import Weights
from knnlab.system.arrays import Floats, Ints

IMAGE_METRICS = ("hyperplane", "tangent", "idm", "combined")


def kernel_weights(distances: Floats, bandwidth: float) -> Floats:
    """Return a Gaussian kernel's weights. Its width is a share of the nearest distance."""
    inverse = neighbor_weights(distances, "distance")
    with np.errstate(divide="ignore", over="ignore"):
        return np.exp((1 - (inverse[:, :1] / inverse) ** 2) / bandwidth)


class ImageKNNClassifier(KNNClassifier):
    """kNN on flattened grey images. It is approximate: only a shortlist is looked at closely.

    Grey levels may have any range. They are measured from the background, which is the median
    of the training images' borders, in units of the strongest ink.

    Parameters
    ----------
    image_shape : (height, width), optional
        One side may be -1. None means that the images are square.
    metric : {"hyperplane", "tangent", "idm", "combined"}, default="hyperplane"
        "hyperplane" compares the directions of edges. Each of the first classes in the shortlist
        is scored by the distance to the hyperplane through its nearest images, times the three
        least distortions onto them, and the lowest score wins. The others re-rank a shortlist
        of smoothed images, by tangent distance, the image distortion model or both, and the
        nearest images vote.
    n_neighbors : int, default=20
        The number of images that span a class's hyperplane, or that vote.
    weights : {"kernel", "uniform", "distance"} or callable, default="kernel"
        The kernel is exp((1 - d² / nearest d²) / bandwidth). With any other weights the nearest
        images vote, even under "hyperplane".
    bandwidth : float, default=0.05
    shortlist : int, default=400
        The number of images that are looked at closely.
    sigma : float, default=0.75
        How much images are smoothed for the re-ranking metrics, in pixels.
    warp : int, default=2
        How far the distortion model may move a pixel.
    shifts : bool, default=False
        Whether to add copies of the training images, moved by one pixel in four directions.
    tie_break, n_jobs : see KNNClassifier

    Attributes
    ----------
    training_images_ : ndarray of shape (n, height, width)
        Their grey levels are measured from the background, in units of the strongest ink.
    y_train_, classes_, labels_ : see KNNClassifier

    Examples
    --------
    >>> from knnlab import load_dataset
    >>> digits = load_dataset("digits")
    >>> model = ImageKNNClassifier((8, 8)).fit(digits.data[10:], digits.target[10:])
    >>> model.predict(digits.data[:4]).tolist()
    [0, 1, 2, 3]
    """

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

    def _check_parameters(self) -> None:
        check_choice("metric", self.metric, IMAGE_METRICS)
        if self.weights is not None and not callable(self.weights):
            check_choice("weights", self.weights, (*WEIGHTS, "kernel"))
        check_count("n_neighbors", self.n_neighbors)
        check_count("shortlist", self.shortlist)
        if not isinstance(self.warp, Integral) or self.warp < 0:
            raise ValueError(f"warp must be a whole number >= 0, got {self.warp!r}")
        check_n_jobs(self.n_jobs)
        for name, value in (("sigma", self.sigma), ("bandwidth", self.bandwidth)):
            if not isinstance(value, Real) or not 0 < value < math.inf:
                raise ValueError(f"{name} must be a number > 0, got {value!r}")

    def _fit(self, X: ArrayLike, y: ArrayLike) -> np.ndarray:
        self._check_parameters()
        rows, classes = validate_data(self, X, y, multi_output=True, ensure_all_finite=False)
        levels = grey_levels(rows, self.image_shape)
        self.training_images_ = as_images(rows, levels)
        self.search_params_ = {
            "levels": levels,
            "metric": self.metric,
            "length": self.shortlist,
            "sigma": self.sigma,
            "warp": self.warp,
            "shifts": self.shifts,
        }
        self.search_ = self._new_search()
        self.effective_metric_ = self.metric
        self.n_samples_fit_ = len(rows)
        return classes

    def _new_search(self) -> HyperplaneSearch | RerankingSearch:
        is_hyperplane = self.search_params_["metric"] == "hyperplane"
        kind = HyperplaneSearch if is_hyperplane else RerankingSearch
        return kind(self.training_images_, n_jobs=self.n_jobs, **self.search_params_)

    @cached_property
    def search_(self) -> HyperplaneSearch | RerankingSearch:
        return self._new_search()

    @property
    def _scores_classes(self) -> bool:
        """Whether hyperplanes decide. Otherwise the nearest images vote."""
        return self.metric == "hyperplane" and self.weights == "kernel"

    def _voters(self, X: Queries) -> tuple[Ints, Floats]:
        if self._scores_classes:
            classes, scores, _ = self.class_scores(X)
            return classes, kernel_weights(np.sqrt(scores), self.bandwidth)
        return self._weighted(*self.kneighbors(X))

    def _weighted(self, distances: Floats, indices: Ints) -> tuple[Ints, Floats]:
        if self.weights == "kernel":
            return self.labels_[indices], kernel_weights(distances, self.bandwidth)
        return self.labels_[indices], neighbor_weights(distances, self.weights)

    def predict_by_shortlist(self, X: ArrayLike, lengths: Sequence[int]) -> np.ndarray:
        """Return the (lengths, m) predictions that these values of `shortlist` would give.

        Tangent and distortion distances are worked out once, for the longest shortlist.
        """
        check_is_fitted(self)
        lengths = [check_count("shortlist", length) for length in lengths]
        if isinstance(self.search_, HyperplaneSearch) or self.n_neighbors > self.n_samples_fit_:
            model, predictions = copy.copy(self), []
            model.search_ = copy.copy(self.search_)
            for length in lengths:
                model.search_.length = length
                predictions.append(model.predict(X))
            return np.array(predictions)
        rows = validate_data(self, X, reset=False, ensure_all_finite=False)
        found = self.search_.for_each_length(rows, self.n_neighbors, lengths, self.n_jobs)
        votes = (vote(*self._weighted(*one), len(self.classes_), self.tie_break) for one in found)
        return self.classes_[[winners for _, winners in votes]]

    def deciding_rows(self, X: Queries) -> Ints:
        """Return the (m, k) training rows behind each prediction: the voters, or the winner's."""
        return self.class_scores(X).rows if self._scores_classes else self.kneighbors(X)[1]

    def class_scores(self, X: Queries) -> ClassScores:
        """Return each query's best classes and their scores. X=None leaves each image out."""
        check_is_fitted(self)
        if not isinstance(self.search_, HyperplaneSearch):
            raise ValueError('only metric="hyperplane" scores classes; the others have kneighbors')
        if X is None and self.n_samples_fit_ == 1:
            raise ValueError("leaving one out needs two training images")
        rows = None if X is None else validate_data(self, X, reset=False, ensure_all_finite=False)
        return self.search_.class_scores(rows, self.labels_, self.n_neighbors)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
