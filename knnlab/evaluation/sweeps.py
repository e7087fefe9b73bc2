"""Cross-validation of every setting of a grid."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from knnlab.evaluation.folds import Splitter, as_splits
from knnlab.evaluation.grid import Grid
from knnlab.evaluation.settings import KS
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
) -> pd.DataFrame:
    """Cross-validate every scale, metric and k; return a row for each such setting.

    `cv` is a scikit-learn splitter, a number of stratified folds, or a list of
    (train, test) index pairs. `correct` and `total` are summed over the splits.

    >>> from sklearn.model_selection import LeaveOneOut
    >>> sweep([[0], [1], [5], [6]], list("aabb"), ks=[1, 3], cv=LeaveOneOut()).correct.tolist()
    [4, 0]
    """
    rows, classes, labels = as_rows(X, y)
    protocol = Protocol(ks, metrics, scales, reduce, [weights])
    grid = Grid.of(protocol, rows, len(classes), tie_break=tie_break, p=p, n_jobs=n_jobs)
    splits = as_splits(cv, labels, groups)
    if splits is None:
        hits = grid.predict_left_out(rows, labels).y_pred == labels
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
