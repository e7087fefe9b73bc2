"""A weight for each feature, learned so that rows' neighbours share their class."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, minimize
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from knn_core import without_self
from knn_fast.sparse_search import canonical, search_rows
from knn_fast.threads import one_blas_thread
from knnlab.neighbors.projections import class_means
from knnlab.system.arrays import Floats, Ints, Matrix

QUERIES = 800  # rows that are fitted
MOST_DIFFERENCES = 2**24  # values held at a time; wide tables get fewer queries
MOST_FEATURES, KEPT_FEATURES = 2000, 1000  # of more than the first, only so many are weighted
ROUNDS = 2  # the neighbours are found anew in each round
# The nearest rows that each query picks from, and the optimiser's steps in a round. The smaller
# pair loses about 0.1 points of accuracy, which is worth the time only beyond FEW_ROWS.
THOROUGH, QUICK, FEW_ROWS = (100, 25), (50, 10), 400
FLOOR = 0.01  # added to a chance, so that a mislabelled row has only so much say
LARGEST_VALUE = 1e6  # of scaled features; it keeps the sums within float32


def _most_telling(rows: Floats, labels: Ints) -> Ints:
    """Return the features whose class means differ most, for their spread."""
    centred = rows - rows.mean(axis=0)
    between = np.bincount(labels) @ class_means(centred, labels) ** 2
    share = between / np.maximum(np.sum(centred**2, axis=0), 1e-300)  # of the feature's variance
    return np.sort(np.argsort(-share, kind="stable")[:KEPT_FEATURES])


def _differences(rows: Matrix, queries: Ints, neighbours: Ints) -> Matrix:
    """Return |query − neighbour|, a row for each such pair."""
    if isinstance(rows, np.ndarray):
        differences = rows.take(neighbours, axis=0)
        differences -= rows[queries, None]
        return np.abs(differences, out=differences).reshape(neighbours.size, -1)
    return abs(rows[neighbours.ravel()] - rows[queries.repeat(neighbours.shape[1])])


def _cost(
    weights: Floats, differences: Matrix, same: Floats, importance: Floats
) -> tuple[float, Floats]:
    """Return −log of the chances of being right, plus a penalty, and the gradient of that.

    A query picks one of its neighbours with a chance in proportion to exp(−distance).
    """
    distances = (differences @ weights.astype(np.float32)).reshape(same.shape)
    np.subtract(distances.min(axis=1, keepdims=True), distances, out=distances)
    chances = np.exp(distances, out=distances)
    chances /= chances.sum(axis=1, keepdims=True)
    right = (chances * same).sum(axis=1)
    factors = importance / (right + FLOOR)
    slopes = factors[:, None] * chances  # of the cost, along each distance
    slopes *= same - right[:, None]
    cost = weights @ weights - importance @ np.log(right + FLOOR)
    return float(cost), slopes.astype(np.float32).ravel() @ differences + 2 * weights


class FeatureWeighter(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Multiplies each feature by a learned weight, for kNN under the Manhattan distance.

    This is neighbourhood components analysis (Goldberger et al., 2004) with a diagonal matrix
    and a squared penalty (Yang, Wang and Zuo, 2012). Irrelevant features end at or near 0. The
    cost hardly grows with the rows. Of more than 2000 dense features, only the 1000 whose class
    means differ most are weighted, and the others get 0. Scale the features first.

    Parameters
    ----------
    balanced : bool, default=False
        Whether each class counts the same, whatever its size.
    random_state : int or None, default=0
        For sampling the rows that are fitted.

    Attributes
    ----------
    weights_ : ndarray of shape (d,)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> int(FeatureWeighter().fit(X, X[:, 1] > 0).weights_.argmax())
    1
    """

    def __init__(self, balanced: bool = False, random_state: int | None = 0) -> None:
        self.balanced = balanced
        self.random_state = random_state

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn `weights_`."""
        rows, classes = validate_data(
            self, X, y, accept_sparse="csr", dtype=np.float64, ensure_min_samples=2
        )
        check_classification_targets(classes)
        labels = np.unique(classes, return_inverse=True)[1]
        rows = canonical(rows)
        self.weights_ = np.zeros(rows.shape[1])
        fitted: Ints | slice = slice(None)
        if isinstance(rows, np.ndarray):
            rows = np.clip(rows - np.median(rows[:QUERIES], axis=0), -LARGEST_VALUE, LARGEST_VALUE)
            if rows.shape[1] > MOST_FEATURES:
                fitted = _most_telling(rows, labels)
                rows = rows.take(fitted, axis=1)
        self.weights_[fitted] = self._fit_weights(rows, labels)
        return self

    def _fit_weights(self, rows: Matrix, labels: Ints) -> Floats:
        rows = rows.astype(np.float32)
        count, steps = THOROUGH if len(labels) <= FEW_ROWS else QUICK
        count = min(count, len(labels) - 1)
        width = rows.shape[1] if isinstance(rows, np.ndarray) else 4 * rows.nnz // len(labels) + 1
        queries, importance = self._queries(labels, max(50, MOST_DIFFERENCES // (count * width)))
        weights = np.ones(rows.shape[1])
        for _ in range(ROUNDS):
            search = search_rows(canonical(rows * weights.astype(np.float32)), "manhattan")
            with_self = search.kneighbors(search.X_train[queries], count + 1)
            _, neighbours = without_self(*with_self, queries)
            same = (labels[neighbours] == labels[queries, None]).astype(np.float32)
            data = _differences(rows, queries, neighbours), same, importance
            bounds, limit = Bounds(0, np.inf), {"maxiter": steps}
            weights = minimize(
                _cost, weights, data, "L-BFGS-B", jac=True, bounds=bounds, options=limit
            ).x
            if not weights.any():  # nothing helps, so nothing is preferred
                return np.ones(len(weights))
        return weights

    def _queries(self, labels: Ints, most: int) -> tuple[Ints, Floats]:
        """Return the rows to fit, and how much each counts. The mean of that is 1."""
        shuffled = check_random_state(self.random_state).permutation(len(labels))
        if self.balanced:  # take from the classes in turn
            turn = pd.Series(shuffled).groupby(labels[shuffled]).cumcount().to_numpy()
            shuffled = shuffled[np.argsort(turn, kind="stable")]
        queries = shuffled[: min(QUERIES, most)]
        importance = np.ones(len(queries))
        if self.balanced:
            importance /= np.bincount(labels[queries])[labels[queries]]
        return queries, importance / importance.mean()

    def transform(self, X: ArrayLike) -> Matrix:
        """Return the weighted features. Sparse rows stay sparse."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64)
        rows = canonical(rows)  # `*` would multiply an old sparse matrix as a matrix
        return canonical(rows * self.weights_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags
