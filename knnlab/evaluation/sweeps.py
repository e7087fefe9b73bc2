"""Cross-validation of every setting of a grid."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from knnlab.evaluation.folds import Splitter, as_splits
from knnlab.evaluation.grid import KS, Grid
from knnlab.evaluation.left_out import predict_left_out
from knnlab.neighbors.frames import as_rows
from knnlab.options import Protocol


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
    cv : int, "loo", float, splitter or list of (train, test), default=5
        A number of stratified folds, leaving one row or group out, a share to hold out, one of
        scikit-learn's splitters, or the row numbers of each split.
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
        Your own kNN, in a shape that `check_knn` takes. It is called for each k in each split,
        with the scaled and projected rows. If its answers under some metric are not those of the
        definition, there is a warning, and those rows get the metric "own".

    Returns
    -------
    DataFrame
        A row for each setting: scale, metric, k, correct, total, accuracy, mean_fold_accuracy and
        std_fold_accuracy. `correct` and `total` are summed over the splits.

    Examples
    --------
    >>> sweep([[0], [1], [5], [6]], list("aabb"), ks=[1, 3], cv="loo").correct.tolist()
    [4, 0]
    """
    rows, classes, labels = as_rows(X, y)
    protocol = Protocol(ks, metrics, scales, reduce, [weights], cv=cv)
    grid = Grid.of(protocol, rows, len(classes), tie_break=tie_break, p=p, n_jobs=n_jobs)
    if classifier is not None:
        grid = grid.with_classifier(classifier, classes, on_fault="rename")
    splits = as_splits(protocol.cv, labels, groups)
    if splits is None:
        hits = predict_left_out(grid, rows, labels).y_pred == labels
        sizes = np.ones(len(labels), int)
    else:
        results = zip(grid.predict(rows, labels, splits), splits, strict=True)
        hits = np.column_stack(
            [(outcome.y_pred == labels[test]).sum(axis=1) for outcome, (_, test) in results]
        )
        sizes = np.array([len(test) for _, test in splits])
    for metric, name in grid.own.names(grid.metrics).items() if grid.own else []:
        warnings.warn(
            f"the classifier's answers are not those of {metric} kNN with {weights} votes, so its "
            f"rows get the metric {name!r}; check_knn, with that metric and weights, says why",
            stacklevel=2,
        )
    correct, shares = hits.sum(axis=1), hits / sizes
    return grid.table().assign(
        correct=correct,
        total=sizes.sum(),
        accuracy=correct / sizes.sum(),
        mean_fold_accuracy=shares.mean(axis=1),
        std_fold_accuracy=shares.std(axis=1),
    )
