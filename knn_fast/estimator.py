"""What scikit-learn expects of an estimator, beyond the method itself."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import ClassVar, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from .arrays import Floats, Found, Matrix
from .checks import TIE_BREAKS, WEIGHTS, check_choice, check_count, check_k
from .metric import Metric, PairFunction
from .search import NeighborSearch, without_self
from .stored import upgrade_search

Weights: TypeAlias = str | Callable[[Floats], ArrayLike] | None
AS_FLOATS = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
SMALL_INTEGERS = [np.bool_, np.uint8, np.int8, np.uint16, np.int16]
AS_GIVEN = {"dtype": [np.float64, np.float32, *SMALL_INTEGERS], "ensure_all_finite": False}


def compact(X: Matrix) -> Matrix:
    """Return rows in the smallest of uint8, float32 and float64 that holds their type exactly."""
    if X.dtype.kind == "f" or X.dtype == np.uint8:
        return X
    return X.astype(np.uint8 if X.dtype == np.bool_ else np.float32)


def as_matrices(X: ArrayLike, Y: ArrayLike | None) -> tuple[Matrix, Matrix]:
    """Return two sets of rows with the same features. Y defaults to X."""
    first = check_array(X, accept_sparse="csr", **AS_FLOATS)
    second = first if Y is None else check_array(Y, accept_sparse="csr", **AS_FLOATS)
    if first.shape[1] != second.shape[1]:
        raise ValueError(f"X has {first.shape[1]} features, but Y has {second.shape[1]}")
    return first, second


class Estimator(BaseEstimator):
    """Checks what goes in, and offers the neighbours that a subclass's `find` finds."""

    metrics: ClassVar[Mapping[str, Metric]]
    weightings: ClassVar[tuple[str, ...]] = WEIGHTS
    takes_sparse: ClassVar[bool] = True

    n_neighbors: int
    metric: str | PairFunction
    weights: Weights
    n_jobs: int | None
    search_: NeighborSearch

    def find(self, X: Matrix | slice, k: int) -> Found:
        """Return the k nearest training rows of checked rows, or of a slice of those rows."""
        raise NotImplementedError

    def check_training(self, X: ArrayLike, y: ArrayLike) -> tuple[Matrix, np.ndarray]:
        """Check the settings and the training data, and return the data as arrays."""
        self._check_settings()
        rows, targets = validate_data(
            self,
            X,
            y,
            accept_sparse=self.takes_sparse and "csr",
            multi_output=True,
            y_numeric=not isinstance(self, ClassifierMixin),
            **AS_GIVEN,
        )
        if isinstance(self, ClassifierMixin):
            if sparse.issparse(targets) or (targets.ndim == 2 and targets.shape[1] > 1):
                raise ValueError(
                    "y has several columns, which is not supported; "
                    "wrap the classifier in sklearn.multioutput.MultiOutputClassifier"
                )
            targets = column_or_1d(targets, warn=True)
            check_classification_targets(targets)
        self.n_samples_fit_ = rows.shape[0]
        return compact(rows), targets

    def _check_settings(self) -> None:
        settings = vars(self)
        check_count("n_neighbors", self.n_neighbors)
        if "leaf_size" in settings:
            check_count("leaf_size", settings["leaf_size"])
        if "tie_break" in settings:
            check_choice("tie_break", settings["tie_break"], TIE_BREAKS)
        if self.weights is not None and not callable(self.weights):
            check_choice("weights", self.weights, self.weightings)
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or not self.n_jobs):
            raise ValueError(f"n_jobs must be None or a non-zero integer, got {self.n_jobs!r}")

    @overload
    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: Literal[True] = True,
    ) -> Found: ...

    @overload
    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        *,
        return_distance: Literal[False],
    ) -> np.ndarray: ...

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Found | np.ndarray:
        """Return (distances, indices), each (m, k), nearest first.

        With X=None each training row is matched against all the others.
        """
        check_is_fitted(self, "search_")
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if X is None:
            check_k(k, self.n_samples_fit_, leave_out=True)
            found = without_self(self.find(slice(None), k + 1), np.arange(self.n_samples_fit_))
        else:
            queries = self.check_queries(X)
            check_k(k, self.n_samples_fit_, leave_out=False)
            found = self.find(queries, k)
        return found if return_distance else found[1]

    def check_queries(self, X: ArrayLike) -> Matrix:
        """Return new rows as an array, if they have the features of the training rows."""
        formats = self.takes_sparse and "csr"
        return compact(validate_data(self, X, reset=False, accept_sparse=formats, **AS_GIVEN))

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> sparse.csr_matrix | sparse.csr_array:
        """Return the sparse (m, n) matrix with a 1, or the distance, at each neighbour."""
        check_choice("mode", mode, ("connectivity", "distance"))
        distances, indices = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(distances.size)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        as_array = get_config().get("sparse_interface") == "sparray"
        kind = sparse.csr_array if as_array else sparse.csr_matrix
        return kind((values, indices.ravel(), starts), (len(indices), self.n_samples_fit_))

    @property
    def effective_metric_(self) -> str | PairFunction:
        """The metric in use, as in scikit-learn: minkowski with p = 1 is manhattan."""
        check_is_fitted(self, "search_")
        if self.metric != "minkowski":
            return self.metric
        same = (name for name, metric in self.metrics.items() if metric == self.search_.metric)
        return next(same, "minkowski")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        precomputed = self.metric == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = precomputed
        stays_sparse = self.metric not in ("precomputed", "mahalanobis")
        tags.input_tags.sparse = self.takes_sparse and stays_sparse
        tags.target_tags.multi_output = not isinstance(self, ClassifierMixin)
        return tags

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        if "search_" in state:
            upgrade_search(self.search_, self.metrics)
