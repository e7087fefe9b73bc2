"""Cross-validation of every setting of a grid."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from knnlab.checking.shapes import OwnKnn
from knnlab.evaluation.folds import Splitter, as_splits
from knnlab.evaluation.grid import Grid, OwnPrediction
from knnlab.evaluation.left_out import predict_left_out
from knnlab.evaluation.settings import KS
from knnlab.neighbors.frames import as_rows
from knnlab.options import Protocol
from knnlab.system.arrays import Floats, Ints
from knnlab.system.errors import InputError


def _own_prediction(knn: OwnKnn, grid: Grid, classes: np.ndarray) -> OwnPrediction:
    """It sees the user's own labels. An option that it cannot take would mislabel its results."""
    metrics = {distance.metric for distance in grid.distances}
    options: dict[str, object] = {
        "weights": grid.votes[0],
        "tie_break": grid.tie_break,
        "p": grid.p,
    }
    usual = {"weights": "uniform", "tie_break": "nearest", "p": 2}
    options = {name: value for name, value in options.items() if value != usual[name]}
    for name in [*options, *(["metric"] if len(metrics) > 1 else [])]:
        if not knn.takes(name):
            raise InputError(f"the classifier has no parameter {name!r}, so that cannot be varied")

    def predict(X_train: Floats, y_train: Ints, X_test: Floats, k: int, metric: str) -> Ints:
        labels = knn(X_train.copy(), classes[y_train], X_test.copy(), k, metric=metric, **options)
        numbers = pd.Index(classes, object).get_indexer(labels)
        if numbers.min() < 0:
            raise InputError(
                f"the classifier returned {labels[numbers.argmin()]!r}, which is no class"
            )
        return numbers

    return predict


def sweep(
    X: ArrayLike,
    y: ArrayLike,
    ks: Iterable[int] = KS,
    metrics: Iterable[str] = ("euclidean",),
    cv: Splitter = 5,
    tie_break: str = "nearest",
    *,
    scales: Iterable[str] = ("none",),
    reduce: Iterable[str] = ("none",),
    weights: str = "uniform",
    p: float = 2,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
    classifier: Callable[..., Any] | None = None,
) -> pd.DataFrame:
    """Cross-validate every scale, metric and k. One search serves all values of k.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix of shape (n, d)
        The features. Values may be missing, and a DataFrame may have columns of categories.
    y : array-like of shape (n,)
        The classes.
    ks : iterable of int, default=1, 3, ..., 49
    metrics : iterable of str, default=("euclidean",)
    cv : int, splitter or list of (train, test), default=5
        A number of stratified folds, one of scikit-learn's splitters, or the row numbers of each
        split.
    scales, reduce : iterables of str, default=("none",)
        The scalings and the projections to try, as for `Protocol`. They are fitted in each split.
    weights : {"uniform", "distance", "inverse-square"}, default="uniform"
    groups : array-like of shape (n,), optional
        No split may put a group on both sides.
    tie_break : {"nearest", "lowest"}, default="nearest"
        As for `KNNClassifier`.
    p : float, default=2
        The power of the metric "minkowski".
    n_jobs : int, optional
        The number of threads. None means every core.
    classifier : function or class, optional
        Your own `knn(X_train, y_train, X_test, k)`, or a class like `KNNClassifier`. It is called
        for each k in each split, with the scaled and projected rows. It is given `metric`,
        `weights`, `tie_break` and `p` if it has such parameters.

    Returns
    -------
    DataFrame
        A row for each setting: scale, metric, k, correct, total, accuracy, mean_fold_accuracy and
        std_fold_accuracy. `correct` and `total` are summed over the splits.

    Examples
    --------
    >>> from sklearn.model_selection import LeaveOneOut
    >>> sweep([[0], [1], [5], [6]], list("aabb"), ks=[1, 3], cv=LeaveOneOut()).correct.tolist()
    [4, 0]
    """
    rows, classes, labels = as_rows(X, y)
    protocol = Protocol(ks, metrics, scales, reduce, [weights])
    grid = Grid.of(protocol, rows, len(classes), tie_break=tie_break, p=p, n_jobs=n_jobs)
    if classifier is not None:
        grid = replace(grid, own=_own_prediction(OwnKnn(classifier), grid, classes))
    splits = as_splits(cv, labels, groups)
    if splits is None:
        hits = predict_left_out(grid, rows, labels).y_pred == labels
        sizes = np.ones(len(labels), int)
    else:
        results = zip(grid.predict(rows, labels, splits), splits, strict=True)
        hits = np.column_stack(
            [(outcome.y_pred == labels[test]).sum(axis=1) for outcome, (_, test) in results]
        )
        sizes = np.array([len(test) for _, test in splits])
    correct, shares = hits.sum(axis=1), hits / sizes
    return grid.table().assign(
        correct=correct,
        total=sizes.sum(),
        accuracy=correct / sizes.sum(),
        mean_fold_accuracy=shares.mean(axis=1),
        std_fold_accuracy=shares.std(axis=1),
    )
