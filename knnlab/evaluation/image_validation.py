"""Choosing the image classifier's settings from training rows alone."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from knn_fast.arrays import Floats, Ints
from knn_fast.checks import check_count
from knn_fast.voting import RunningVote
from knnlab.neighbors.images import RERANKING, ImageKNNClassifier, kernel_ballots, rerank
from knnlab.system.progress import progress_bar

# (n_neighbors, weights, bandwidth), simplest first
VOTES = (
    (1, "uniform", 0.05),
    (3, "uniform", 0.05),
    (4, "distance", 0.05),
    (15, "kernel", 0.05),
    (15, "kernel", 0.1),
    (15, "kernel", 0.2),
)
SETTINGS = ["shifts", "metric", "shortlist", "n_neighbors", "weights", "bandwidth"]


def validate_images(
    X: Floats, y: Ints, shortlists: Sequence[int], folds: int = 5, **fixed: object
) -> pd.DataFrame:
    """Count the errors of every setting over unshuffled folds; the cheapest come first.

    The folds are not shuffled because neighbouring rows tend to share a writer.
    """
    for length in shortlists:
        check_count("a shortlist's length", length)
    errors: Counter[tuple[object, ...]] = Counter()
    runs = list(itertools.product((False, True), KFold(folds).split(X)))
    most = max(k for k, *_ in VOTES)
    with progress_bar(len(runs), "validating") as bar:
        for shifts, (train, test) in runs:
            model = ImageKNNClassifier(metric="combined", shortlist=max(shortlists), shifts=shifts)
            model.set_params(**fixed)
            measured, rows = model.fit(X[train], y[train]).measure_shortlist(X[test])
            for metric, length in itertools.product(RERANKING, sorted(set(shortlists))):
                distances, found = rerank(measured[metric][:, :length], rows[:, :length], most)
                for k, weights, bandwidth in VOTES:
                    ballots = kernel_ballots(distances[:, :k], weights, bandwidth)
                    said = model.classes_[
                        RunningVote(model.labels_[found[:, :k]]).winners(ballots)[:, -1]
                    ]
                    errors[shifts, metric, length, k, weights, bandwidth] += np.sum(said != y[test])
            del model  # its features are the largest thing held
            bar.update()
    return pd.DataFrame([(*key, n) for key, n in errors.items()], columns=[*SETTINGS, "errors"])


def best_settings(table: pd.DataFrame) -> dict[str, object]:
    """Return the first of the settings with the fewest errors."""
    return table.nsmallest(1, "errors", keep="first")[SETTINGS].to_dict("records")[0]
