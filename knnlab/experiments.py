"""Measurements that single chapters make."""

from __future__ import annotations

import io
import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from knn_core import Floats, Ints, KNNClassifier, pairwise_distances

from .selection import select
from .sweeps import Split
from .timing import race


def noise_trials(repeats: int, seed: int, rows: int = 100, **grid: Any) -> pd.DataFrame:
    """Run `select` on labels that are coin tosses; return its summary for each trial."""
    rng = np.random.default_rng(seed)
    tables = ((rng.normal(size=(rows, 5)), rng.integers(2, size=rows)) for _ in range(repeats))
    found = [select(X, y, scales=["none"], random_state=seed, **grid).summary() for X, y in tables]
    return pd.concat(found, ignore_index=True)


def tie_counts(train: Floats, queries: Floats, metrics: Sequence[str]) -> pd.DataFrame:
    """Return, for each metric, how many distances from a query differ, tie, or are maximal."""
    rows = []
    for metric in metrics:
        distances = pairwise_distances(queries, train, metric)
        counts = [np.unique(row, return_counts=True)[1] for row in distances]
        tied = np.mean([count[count > 1].sum() for count in counts]) / len(train)
        at_most = (distances == distances.max()).mean()
        rows.append((metric, np.mean([len(count) for count in counts]), tied, at_most))
    return pd.DataFrame(rows, columns=["metric", "different", "tied", "at_maximum"])


def as_headerless_csv(X: Floats, y: Any) -> io.StringIO:
    """Return the rows in the form of sonar.all-data: no header, the label last."""
    return io.StringIO(pd.DataFrame(X).assign(label=y).to_csv(header=False, index=False))


def holdouts(n: int, repeats: int, seed: int) -> list[Split]:
    """Return 80/20 splits with the seeds seed, seed + 1, ..."""
    cut = partial(train_test_split, np.arange(n), test_size=0.2)
    return [tuple(cut(random_state=seed + i)) for i in range(repeats)]


def holdout_scores(
    X: Floats, y: Ints, splits: Sequence[Split], k: int, metrics: Sequence[str], **vote: Any
) -> tuple[pd.DataFrame, pd.Series]:
    """Return each split's hits and the mean seconds, by metric and for scikit-learn's default."""
    models = {metric: KNNClassifier(k, metric=metric, **vote) for metric in metrics}
    models["scikit-learn"] = KNeighborsClassifier(5)

    def run(model: Any) -> list[int]:
        return [np.sum(model.fit(X[a], y[a]).predict(X[b]) == y[b]) for a, b in splits]

    seconds, correct = race({name: partial(run, m) for name, m in models.items()}, 3, pause=0.02)
    rows = [
        (name, i, correct[name][i], len(splits[i][1]))
        for name, i in itertools.product(models, range(len(splits)))
    ]
    scores = pd.DataFrame(rows, columns=["metric", "split", "correct", "total"])
    return scores.assign(accuracy=scores.correct / scores.total), seconds.median() / len(splits)
