"""What kNN is compared with, on the same splits: an SVM, a forest, the majority class."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from knn_fast.arrays import Bools, Ints
from knnlab.evaluation.folds import Split
from knnlab.evaluation.stats import interval, paired_p
from knnlab.neighbors.frames import as_rows
from knnlab.neighbors.prepare import prepare
from knnlab.system.errors import InputError
from knnlab.system.progress import progress_bar

METHODS = ("svm", "forest", "majority")
Hits = dict[str, Bools]


def training_limit(columns: int) -> int:
    """Return how many training rows of a fold the SVM and the forest use at most."""
    return int(np.clip(2_000_000 // columns, 1000, 8000))


def baseline_hits(
    X: ArrayLike, y: ArrayLike, splits: Sequence[Split], scale: str, seed: int
) -> Hits:
    """Return, for each baseline, whether it gets each row right while that row is held out.

    The SVM is RBF with C = 1 and gamma = "scale"; the forest has 100 trees. Neither is tuned.
    """
    rows, _, labels = as_rows(X, y)
    if not (np.bincount(np.concatenate([t for _, t in splits]), minlength=len(labels)) == 1).all():
        raise InputError("the splits must hold each row out exactly once")
    hits = {method: np.zeros(len(labels), bool) for method in METHODS}

    def run(method: str, train: Ints, test: Ints) -> None:
        said = np.bincount(labels[train]).argmax()
        if method != "majority":
            sample = np.random.default_rng(seed).permutation(train)
            train = np.sort(sample[: training_limit(rows.shape[1])])
            if np.ptp(labels[train]):
                known, asked = prepare(rows, train, test, scale)
                model = SVC() if method == "svm" else RandomForestClassifier(random_state=seed)
                said = model.fit(known, labels[train]).predict(asked)
        hits[method][test] = said == labels[test]

    jobs = [(method, *split) for method in METHODS for split in splits]
    with (
        progress_bar(len(jobs), "baselines") as bar,
        ThreadPoolExecutor(min(joblib.cpu_count(), len(splits))) as pool,
    ):
        for _ in pool.map(lambda job: run(*job), jobs):
            bar.update()
    return hits


def compare(hits: Hits, groups: Ints | None = None) -> pd.DataFrame:
    """Tabulate each method's accuracy, its interval, and its paired p against the first."""
    first = next(iter(hits.values()))
    rows = [
        (method, right.mean(), *interval(right, groups), paired_p(first, right, groups))
        for method, right in hits.items()
    ]
    return pd.DataFrame(rows, columns=["method", "accuracy", "low", "high", "p"])
