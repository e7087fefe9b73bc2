"""Classifying new rows by a table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline, make_pipeline

from knn_core import blocks
from knnlab.evaluation.protocol import image_classifier, image_hits, sets_of, with_defaults
from knnlab.evaluation.scores import Scores
from knnlab.evaluation.selection import GridSearch, Selection
from knnlab.neighbors.preparer import Preparer
from knnlab.options import Protocol
from knnlab.system.arrays import Floats
from knnlab.tables.newrows import NewRows, row_notes
from knnlab.tables.table import Table


@dataclass(frozen=True)
class Prediction:
    """The model that was used, and what it says of each new row."""

    selection: Selection
    image_accuracy: float | None  # set if the image classifier did better, and was used instead
    columns: dict[str, list[str]]  # to add to the file
    scores: Scores | None  # if the new rows came with their classes


def _better_for_images(
    table: Table, new: NewRows, chosen: Selection
) -> tuple[Pipeline, float | None]:
    hits = None if new.data.isna().any(axis=None) else image_hits(table, chosen.splits)
    if hits is None or hits.mean() <= chosen.accuracy:
        return chosen.model, None
    model = make_pipeline(Preparer("none"), image_classifier(table))
    return model.fit(table.data, table.target), float(hits.mean())


def _written(shares: Floats) -> list[str]:
    return [f"{share:.4g}" for share in np.round(shares, 4)]


def _classify(
    model: Pipeline, rows: pd.DataFrame, table: Table, shares: bool, neighbours: int
) -> pd.DataFrame:
    votes = model.predict_proba(rows)
    columns = {
        "predicted": model.classes_[votes.argmax(axis=1)],
        "vote_share": _written(votes.max(axis=1)),
    }
    if shares:
        columns |= {f"share_{name}": _written(votes[:, i]) for i, name in enumerate(model.classes_)}
    if neighbours:
        distances, found = model[-1].kneighbors(model[:-1].transform(rows), neighbours)
        numbers, files = table.data.index.to_numpy()[found], table.layout.images.files
        for i in range(neighbours):
            names = [files[n - 1] if files else str(n) for n in numbers[:, i]]
            columns[f"neighbour_{i + 1}_row"] = names
            columns[f"neighbour_{i + 1}_class"] = table.target.to_numpy()[found[:, i]]
            columns[f"neighbour_{i + 1}_distance"] = [f"{d:.6g}" for d in distances[:, i]]
    return pd.DataFrame(columns, rows.index, dtype=object)


def predict(
    table: Table, new: NewRows, protocol: Protocol, shares: bool = False, neighbours: int = 0
) -> Prediction:
    """Choose a model on the table, and classify each new row that has any feature."""
    filled, sets = with_defaults(table, protocol), sets_of(table, protocol)
    chosen = GridSearch(table.data, table.target, filled, sets, protocol.seed).selection()
    model, image_accuracy = chosen.model, None
    if table.image_shape and not protocol.names_settings and not chosen.balanced:
        model, image_accuracy = _better_for_images(table, new, chosen)
    width = max(len(table.classes), len(table.features))
    results = pd.concat(
        _classify(model, new.data.iloc[block], table, shares, neighbours)
        for block in blocks(len(new.data), width, 2**23)
    )
    results[new.data.isna().all(axis=1)] = ""
    if notes := row_notes(new.data, table):
        results["note"] = [notes.get(row, "") for row in results.index]
    scores = None
    if new.target is not None:
        given = new.target.notna()
        scores = Scores(new.target[given], results.predicted[given].to_numpy())
    return Prediction(chosen, image_accuracy, results.map(str).to_dict("list"), scores)
