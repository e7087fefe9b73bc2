"""What kNN is compared with, on the same splits: an SVM, a forest, the majority class."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from knn_core import blocks
from knn_fast.threads import map_on_threads
from knnlab.evaluation.folds import Split
from knnlab.evaluation.scores import interval, paired_p
from knnlab.neighbors.frames import Rows, as_rows, take
from knnlab.neighbors.preparer import Preparer, encoded_width
from knnlab.system.arrays import Bools, Floats, Ints, Matrix
from knnlab.system.timing import progress_bar

METHODS = ("svm", "forest")  # they can be skipped, unlike the majority class
MOST_CLASSES = 100  # the SVM fits each pair of classes, and each node of the forest counts all
MOST_SPLITS = 250  # the forest is fitted once for each
Hits = dict[str, Bools]


def training_limit(X: Rows, classes: int) -> int:
    """Return how many training rows of a fold the SVM and the forest use at most."""
    return int(np.clip(min(2_000_000 // encoded_width(X), 250_000 // classes), 1000, 8000))


def _for_scikit_learn(rows: Matrix) -> Matrix:
    if isinstance(rows, np.ndarray):
        return rows
    indices = (rows.indices.astype(np.int32), rows.indptr.astype(np.int32))  # it takes no others
    return sparse.csr_array((rows.data, *indices), rows.shape)


def _predict(
    method: str, X_train: Rows, labels: Ints, X_test: Rows, scale: str, seed: int, balanced: bool
) -> Ints:
    steps = Preparer(scale, mark_gaps=True).fit(X_train)
    model = RandomForestClassifier(random_state=seed)
    if method == "svm":
        model = SVC(class_weight="balanced" if balanced else None)
    model.fit(_for_scikit_learn(steps.transform(X_train)), labels)
    y_pred = []
    for block in blocks(X_test.shape[0], X_test.shape[1], 2**20):
        rows = _for_scikit_learn(steps.transform(X_test[block]))
        if balanced and method == "forest":  # its vote is corrected just as the neighbours' is
            votes = model.predict_proba(rows) / np.bincount(labels)[model.classes_]
            y_pred.append(model.classes_[votes.argmax(axis=1)])
        else:
            y_pred.append(model.predict(rows))
    return np.concatenate(y_pred)


def baseline_hits(
    X: ArrayLike,
    y: ArrayLike,
    splits: Sequence[Split],
    scale: str = "z-score",
    seed: int = 0,
    balanced: bool = False,
) -> Hits:
    """Return, for each baseline, whether it gets each held-out row right, in the rows' order.

    The SVM is RBF with C = 1 and gamma = "scale"; the forest has 100 trees. Neither is tuned.
    One that would cost too much, or that runs out of memory, is absent from the result.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix of shape (n, d)
        The features. Values may be missing, and a DataFrame may have columns of categories.
    y : array-like of shape (n,)
        The classes.
    splits : sequence of (train, test)
        The row numbers of each split.
    scale : str, default="z-score"
        How the numbers are scaled, as for `Preparer`.
    seed : int, default=0
    balanced : bool, default=False
        Whether the methods are corrected for the sizes of the classes, as kNN is under
        scoring="balanced_accuracy".

    Returns
    -------
    dict of str to ndarray of bool
        For "svm", "forest" and "majority", a value for each held-out row.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [8], [9], [10]], list("aaabbb")
    >>> baseline_hits(X, y, [([0, 1, 4, 5], [2, 3])])["svm"].tolist()
    [True, True]
    """
    rows, classes, labels = as_rows(X, y)
    limit = training_limit(rows, len(classes))
    is_affordable = len(classes) <= MOST_CLASSES and len(splits) <= MOST_SPLITS
    hits = {method: np.zeros(len(labels), bool) for method in METHODS if is_affordable}
    jobs, failed = [(method, *split) for method in hits for split in splits], set()
    with progress_bar(len(jobs), "baselines") as bar:

        def run(job: tuple[str, Ints, Ints]) -> None:
            method, train, test = job
            test = np.asarray(test)
            train = np.sort(np.random.default_rng(seed).permutation(train)[:limit])
            y_pred = labels[train[0]]
            if np.ptp(labels[train]):
                X_train, X_test = take(rows, train), take(rows, test)
                try:
                    y_pred = _predict(method, X_train, labels[train], X_test, scale, seed, balanced)
                except (MemoryError, ValueError):  # the forest refuses values beyond float32
                    failed.add(method)
            hits[method][test] = y_pred == labels[test]
            bar.update()

        map_on_threads(run, jobs, None)
    # One class for all splits: in a fold's own training rows, the held-out class is the rarer.
    is_trained_on = np.zeros(len(labels), bool)
    for train, _ in itertools.islice(splits, MOST_SPLITS):
        is_trained_on[np.asarray(train)] = True
    hits["majority"] = labels == np.bincount(labels[is_trained_on]).argmax()
    tested = np.unique(np.concatenate([test for _, test in splits]))
    return {method: right[tested] for method, right in hits.items() if method not in failed}


def compare(hits: Hits, groups: Ints | None = None, weights: Floats | None = None) -> pd.DataFrame:
    """Tabulate each method's accuracy, its 95% interval, and its paired test against the first.

    Parameters
    ----------
    hits : dict of str to ndarray of bool
        For each method, whether it predicted each row rightly.
    groups : ndarray of int, shape (n,), optional
        Each row's group, numbered from 0. Rows of one group are not independent.
    weights : ndarray of shape (n,), optional
        One over the size of each row's class, for the balanced accuracy.

    Returns
    -------
    DataFrame
        The columns are method, accuracy, low, high and p.

    Examples
    --------
    >>> compare({"knn": np.arange(10) < 9, "svm": np.arange(10) < 7}).accuracy.tolist()
    [0.9, 0.7]
    """
    first, rows = next(iter(hits.values())), []
    for method, right in hits.items():
        score, p = np.average(right, weights=weights), paired_p(first, right, groups, weights)
        rows.append((method, score, *interval(right, groups, weights), p))
    return pd.DataFrame(rows, columns=["method", "accuracy", "low", "high", "p"])
