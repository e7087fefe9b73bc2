"""Other ways to weigh the neighbours."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from knn_core import KNNClassifier, Queries, neighbor_weights
from knnlab.system.arrays import Floats, Ints

Weights: TypeAlias = str | Callable[[Floats], ArrayLike] | None


def inverse_square(distances: Floats) -> Floats:
    """Return weights in proportion to 1 / distance²."""
    exponents = np.frexp(distances[:, :1].clip(5e-324))[1]  # so that no square overflows
    with np.errstate(over="ignore"):
        return neighbor_weights(np.ldexp(distances, -exponents), "distance") ** 2


VOTES: dict[str, Weights] = {
    "uniform": "uniform",
    "distance": "distance",
    "inverse-square": inverse_square,
}


def class_weights(labels: Ints) -> Floats:
    """Return for each row one over the size of its class, so that all classes weigh the same."""
    return 1 / np.bincount(labels)[labels]


class BalancedKNNClassifier(KNNClassifier):
    """kNN in which a neighbour's vote is divided by the size of its class.

    It finds rare classes that a plain vote would always outvote.

    Parameters
    ----------
    n_neighbors, metric, p, metric_params, weights, tie_break, algorithm, leaf_size, n_jobs
        As for `KNNClassifier`.

    Examples
    --------
    >>> rows, classes = [[0], [1], [2], [3], [4], [5]], list("aaaaab")
    >>> BalancedKNNClassifier(3).fit(rows, classes).predict([[4]]).tolist()
    ['b']
    """

    def _voters(self, X: Queries) -> tuple[Ints, Floats]:
        """Return the class number and the corrected weight of each neighbour."""
        labels, weight = super()._voters(X)
        return labels, weight * (1 / np.bincount(self.labels_))[labels]
