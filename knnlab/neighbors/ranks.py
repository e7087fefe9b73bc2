"""Scaling that outliers and skew do not upset."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from knnlab.system.arrays import Bools, Floats, Ints

KNOTS = 1000  # values kept of each feature


def _knots(is_last: Bools) -> tuple[Ints, Floats]:
    """Return the places to keep of a sorted column, and their scaled ranks."""
    ends, n = np.flatnonzero(is_last) + 1, len(is_last)
    counts = ends - np.concatenate([[0], ends[:-1]])
    ranks = ends - counts / 2 - n / 2
    ranks /= np.sqrt((ranks**2 * counts).sum() / n) or 1.0
    if len(ends) <= KNOTS:
        return ends - 1, ranks
    kept = np.linspace(0, len(ends) - 1, KNOTS).round().astype(int)
    return ends[kept] - 1, ranks[kept]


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
        columns = np.sort(validate_data(self, X, dtype=np.float64).T)
        is_last = np.ones(columns.shape, bool)  # of its equals
        is_last[:, :-1] = columns[:, :-1] != columns[:, 1:]
        without_ties = _knots(np.ones(columns.shape[1], bool))
        for column, ends in zip(columns, is_last, strict=True):
            places, ranks = without_ties if ends.all() else _knots(ends)
            self.values_.append(column[places])
            self.ranks_.append(ranks)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return the scaled ranks."""
        check_is_fitted(self)
        columns = validate_data(self, X, reset=False, dtype=np.float64).T
        each = zip(columns, self.values_, self.ranks_, strict=True)
        scaled = np.array([np.interp(column, values, ranks) for column, values, ranks in each])
        return np.ascontiguousarray(scaled.T)
