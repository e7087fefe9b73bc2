"""Which columns a chosen model relies on, and which give the class alone."""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from knn_fast.sparse_search import canonical
from knnlab.evaluation.folds import FOLDS, Folds, assign_folds
from knnlab.evaluation.selection import Selection
from knnlab.neighbors.votes import class_weights
from knnlab.system.arrays import Floats, Ints, Matrix
from knnlab.system.timing import progress_bar

MOST_ROWS, FEWEST_ROWS = 1000, 50  # held-out rows that each column is tried on
MOST_WORK = 2e11  # subtractions; a table that needs more for the fewest rows is not examined
DECISIVE = 0.05  # a column's errors, as a share of those of always guessing the largest class
DECISIVE_SAMPLE, FEWEST_ERRORS = 5000, 10  # rows


def _true_shares(model: Pipeline, rows: Matrix, y_true: np.ndarray) -> np.ndarray:
    return (model.predict_proba(rows) * (model.classes_ == y_true[:, None])).sum(axis=1)


def column_importance(X: pd.DataFrame, y: pd.Series, chosen: Selection, seed: int = 0) -> pd.Series:
    """Return, largest first, the share of the vote that the true class loses without a column.

    The column is shuffled among held-out rows. Two columns that say the same can both score low.
    """
    rng, classes, labels = np.random.default_rng(seed), y.to_numpy(), pd.factorize(y)[0]
    budget = min(MOST_ROWS, int(MOST_WORK / X.shape[1] / chosen.model[-1].search_.X_train.size))
    if budget < FEWEST_ROWS:
        return pd.Series(dtype=float)
    weights = class_weights(labels) if chosen.balanced else np.ones(len(y))
    folds = Folds(assign_folds(labels, chosen.groups, FOLDS, seed))
    losses, counted = np.zeros(X.shape[1]), 0.0
    with progress_bar(min(budget, len(y)) * X.shape[1], "weighing columns") as bar:
        for train, test in folds:
            if not len(test := rng.permutation(test)[:budget]):
                break
            model = clone(chosen.model).set_params(knn__n_neighbors=min(chosen.k, len(train)))
            model.fit(X.iloc[train], classes[train])
            rows, origins, rest = model[0].transform(X.iloc[test]), model[0].origins(), model[1:]
            before = _true_shares(rest, rows, classes[test])
            for j in range(X.shape[1]):
                shuffled = rows[rng.permutation(len(test))]
                mixed = canonical(rows * (origins != j) + shuffled * (origins == j))
                losses[j] += weights[test] @ (before - _true_shares(rest, mixed, classes[test]))
                bar.update(len(test))
            budget, counted = budget - len(test), counted + weights[test].sum()
    return pd.Series(losses / counted, X.columns).sort_values(ascending=False, kind="stable")


def _nearest_labels(values: Floats, labels: Ints) -> Ints:
    """Return the class of each row's nearest other row by one column."""
    order = np.argsort(values, kind="stable")
    steps = np.nan_to_num(np.diff(values[order]))
    is_next = np.r_[steps, np.inf] < np.r_[np.inf, steps]
    nearest = np.empty_like(order)
    nearest[order] = order[np.arange(len(order)) + np.where(is_next, 1, -1)]
    return labels[nearest]


def decisive_columns(X: pd.DataFrame, y: pd.Series) -> dict[str, float]:
    """Return the columns that give the class alone, each with the share that it gets right."""
    rows = np.random.default_rng(0).permutation(len(y))[:DECISIVE_SAMPLE]
    labels = pd.factorize(y)[0][rows]
    blind_errors = len(rows) - np.bincount(labels).max()
    if blind_errors < FEWEST_ERRORS:
        return {}
    found = {}
    for name, column in X.iloc[rows].items():
        values = column.cat.codes if column.dtype == "category" else column
        errors = np.sum(_nearest_labels(values.to_numpy(float), labels) != labels)
        if errors <= DECISIVE * blind_errors:
            found[name] = float(1 - errors / len(rows))
    return found
