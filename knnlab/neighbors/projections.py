"""Projections to a few directions, the best first, so that fewer are a prefix of more."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.decomposition import PCA
from sklearn.utils import Tags
from sklearn.utils.extmath import svd_flip
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from knn_core import check_count
from knn_fast.threads import one_blas_thread
from knnlab.system.arrays import Floats, Ints

LEAST_SHRINKAGE = 1e-4  # keeps the within-class covariance invertible
WIDE = 1000  # features


def principal_axes(centred: Floats) -> Floats:
    """Return the directions of falling variance, as columns."""
    solver = "full" if len(centred) < centred.shape[1] else "covariance_eigh"
    with np.errstate(invalid="ignore", divide="ignore"):  # constant rows have no shares of variance
        return PCA(svd_solver=solver).fit(centred).components_.T


class _Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    def __init__(self, n_components: int | None = None) -> None:
        self.n_components = n_components

    def _keep(self, mean: Floats, axes: Floats) -> Self:
        if self.n_components is not None:
            check_count("n_components", self.n_components)
        kept = np.array(axes[:, : self.n_components]).T
        _, self.components_ = svd_flip(None, kept, u_based_decision=False)  # settles their signs
        self.mean_, self._n_features_out = mean, len(kept)
        return self

    @one_blas_thread()
    def transform(self, X: ArrayLike) -> Floats:
        """Return the rows' coordinates along the directions."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float64)
        return (rows - self.mean_) @ self.components_.T


class PrincipalProjection(_Projection):
    """PCA: projects the rows onto their directions of most variance.

    Parameters
    ----------
    n_components : int, optional
        The number of directions to keep. If it is None or too large, all are kept.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, d)
        The directions, the best first.
    mean_ : ndarray of shape (d,)

    Examples
    --------
    >>> PrincipalProjection(1).fit_transform([[0, 0], [3, 4]]).round(2).tolist()
    [[-2.5], [2.5]]
    """

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Find the directions. The classes play no part."""
        rows = validate_data(self, X, dtype=np.float64)
        mean = rows.mean(axis=0)
        return self._keep(mean, principal_axes(rows - mean))


def class_means(rows: Floats, labels: Ints) -> Floats:
    """Return the (classes, d) means."""
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    return members @ rows / np.bincount(labels)[:, None]


def _shrinkage(residuals: Floats) -> float:
    """Return Ledoit and Wolf's estimate. scikit-learn's costs d², so wide rows go by n²."""
    n, d = residuals.shape
    if d <= max(n, WIDE):
        return ledoit_wolf_shrinkage(residuals, assume_centered=True)
    products = residuals @ residuals.T / n  # it has the covariance's eigenvalues
    squares, lengths = np.sum(products**2), products.diagonal()
    distance = squares - lengths.sum() ** 2 / d  # of the covariance from a multiple of I
    noise = lengths @ lengths - squares / n
    return min(noise / distance, 1.0) if distance > 0 else 0.0


class FisherProjection(_Projection):
    """Fisher's discriminant: the directions that part the class means most, for their spread.

    There is at most one fewer than there are classes. The within-class covariance is shrunk
    towards its diagonal (Ledoit and Wolf, 2004), so it also works with few rows.

    Parameters
    ----------
    n_components : int, optional
        The number of directions to keep. If it is None or too large, all are kept.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, d)
        The directions, the best first.
    mean_ : ndarray of shape (d,)

    Examples
    --------
    >>> FisherProjection().fit_transform([[0, 1], [1, 0], [5, 1], [6, 0]], list("aabb")).shape
    (4, 1)
    """

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the directions. Along each, a class's spread is about 1."""
        rows, classes = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(classes)
        labels, mean = np.unique(classes, return_inverse=True)[1], rows.mean(axis=0)
        spread = rows.std(axis=0)
        spread[spread <= 1e-12 * np.abs(mean)] = np.inf  # a constant counts for nothing
        scaled = (rows - mean) / spread
        means = class_means(scaled, labels)
        residuals = scaled - means[labels]
        shrinkage = max(LEAST_SHRINKAGE, _shrinkage(residuals))
        ridge = shrinkage * max(np.mean(residuals**2), LEAST_SHRINKAGE)
        basis = principal_axes(scaled)  # all that follows lies in the span of the rows
        residuals, means = residuals @ basis, means @ basis
        variances, axes = np.linalg.eigh((1 - shrinkage) * residuals.T @ residuals / len(rows))
        whiten = axes / np.sqrt(np.maximum(variances, 0) + ridge)
        apart = (means @ whiten) * np.sqrt(np.bincount(labels))[:, None]
        best = np.linalg.svd(apart, full_matrices=False).Vh[: max(1, len(means) - 1)].T
        return self._keep(mean, basis @ whiten @ best / spread[:, None])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
