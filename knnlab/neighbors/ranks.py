"""Scaling that outliers and skew do not upset."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from knnlab.system.arrays import Floats

KNOTS = 1000  # values kept of each feature


class RankScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replaces a value by its rank among the training values, scaled to a deviation of 1.

    Equal values share their mean rank, and a new value falls between its neighbours' ranks.

    Attributes
    ----------
    values_, ranks_ : lists of ndarray
        For each feature, up to 1000 of its training values and their scaled ranks.

    Examples
    --------
    >>> RankScaler().fit_transform([[1], [2], [1000]]).round(2).ravel().tolist()
    [-1.22, 0.0, 1.22]
    """

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn each feature's values and their ranks."""
        self.values_, self.ranks_ = [], []
        for column in validate_data(self, X, dtype=np.float64).T:
            values, counts = np.unique(column, return_counts=True)
            ranks = counts.cumsum() - counts / 2 - len(column) / 2
            spread = np.sqrt(np.average(ranks**2, weights=counts)) or 1.0
            kept = np.unique(np.linspace(0, len(values) - 1, KNOTS).round().astype(int))
            self.values_.append(values[kept])
            self.ranks_.append(ranks[kept] / spread)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return the scaled ranks."""
        check_is_fitted(self)
        columns = validate_data(self, X, reset=False, dtype=np.float64).T
        each = zip(columns, self.values_, self.ranks_, strict=True)
        return np.column_stack([np.interp(column, values, ranks) for column, values, ranks in each])
