"""The rows that a model got wrong, with their neighbours."""

from __future__ import annotations

import numpy as np
import pandas as pd

from knnlab.evaluation.scores import Scores
from knnlab.evaluation.selection import Selection
from knnlab.tables.newrows import NewRows
from knnlab.tables.table import Table

MOST_EXAMINED = 2000  # wrong rows whose neighbours are looked at
EXAMINED, SHOWN = 15, 3  # neighbours of each


def worst_mistakes(
    training: Table, test: NewRows | None, chosen: Selection, scores: Scores, count: int
) -> pd.DataFrame:
    """Return the wrong rows that the fewest neighbours support, each with its nearest rows."""
    X_scored, y_true = (test or training).data, scores.truth.to_numpy()
    mistakes = np.flatnonzero(~scores.hits)[:MOST_EXAMINED]
    models = chosen.refitted_folds(training.data, training.target, mistakes)
    if test and len(mistakes):
        models = iter([(chosen.model, np.arange(len(training.data)), mistakes)])
    rows: list[tuple[object, ...]] = []
    for model, train, wrong in models:
        queries = model[:-1].transform(X_scored.iloc[wrong])
        near = train[model[-1].kneighbors(queries, min(EXAMINED, len(train)))[1]]
        support = (training.target.to_numpy()[near] == y_true[wrong, None]).mean(axis=1)
        rows += zip(
            X_scored.index[wrong],
            y_true[wrong],
            scores.predicted[wrong],
            support,
            training.data.index.to_numpy()[near[:, :SHOWN]].tolist(),
            strict=True,
        )
    found = pd.DataFrame(rows, columns=["row", "truth", "predicted", "support", "neighbours"])
    return found.sort_values(["support", "row"]).head(count)
