"""Choosing which training rows to keep."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.utils.validation import check_X_y

from knn_core import KNNClassifier
from knnlab.system.arrays import Ints


def edited_rows(X: ArrayLike, y: ArrayLike, k: int = 3) -> Ints:
    """Return the rows that their k nearest others classify rightly (Wilson, 1972).

    Returns
    -------
    ndarray of int
        The numbers of the rows to keep, in order.

    Examples
    --------
    >>> edited_rows([[0], [1], [2], [3], [4]], list("aabaa")).tolist()
    [0, 1, 3, 4]
    """
    return np.flatnonzero(KNNClassifier(k).fit(X, y).predict(None) == np.asarray(y))


def condensed_rows(X: ArrayLike, y: ArrayLike) -> Ints:
    """Return a subset whose nearest row classifies all the other rows rightly (Hart, 1968).

    Rows are met in order, and the distance is Euclidean.

    Returns
    -------
    ndarray of int
        The numbers of the rows to keep, in order.

    Examples
    --------
    >>> condensed_rows([[0], [1], [2], [8], [9]], list("aaabb")).tolist()
    [0, 3]
    """
    rows, classes = check_X_y(X, y, dtype=np.float64)
    labels = np.unique(classes, return_inverse=True)[1]
    kept = np.zeros(len(rows), bool)
    least, y_pred = np.full(len(rows), np.inf), np.full(len(rows), -1)  # by the nearest kept row
    position = 0
    while len(misread := np.flatnonzero((y_pred != labels) & ~kept)):
        position = misread[np.searchsorted(misread, position) % len(misread)]
        kept[position] = True
        squares = cdist(rows[position : position + 1], rows, "sqeuclidean")[0]
        nearer = squares < least
        least[nearer], y_pred[nearer] = squares[nearer], labels[position]
    return np.flatnonzero(kept)
