"""Carrying a `Protocol` out on a table, and classifying new rows by it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline, make_pipeline

from knn_core import blocks
from knnlab.evaluation.folds import Sets, Split
from knnlab.evaluation.scores import Scores
from knnlab.evaluation.selection import GridSearch, Selection
from knnlab.images.classifier import ImageKNNClassifier
from knnlab.neighbors.frames import as_rows, check_labels
from knnlab.neighbors.preparer import Preparer
from knnlab.options import Protocol
from knnlab.system.arrays import Bools, Floats
from knnlab.system.timing import progress_bar
from knnlab.tables.newrows import NewRows, row_notes
from knnlab.tables.table import Table

LOPSIDED = 0.85  # with more of the rows in one class, accuracy rewards ignoring the others


def is_lopsided(table: Table) -> bool:
    return max(table.classes.values()) > LOPSIDED * len(table.target)


def with_defaults(table: Table, protocol: Protocol, is_own: bool = False) -> Protocol:
    """Fill in what suits the table's classes and its kind. A user's own kNN gets the plainest."""
    if protocol.scoring is None and is_lopsided(table) and not is_own:
        protocol = replace(protocol, scoring="balanced_accuracy")
    if is_own or table.image_shape:  # pixels share a unit, so by default they are not scaled
        plain = ["euclidean"] if is_own else ["euclidean", "manhattan"]
        scales, metrics = protocol.scales or ["none"], protocol.metrics or plain
        protocol = replace(protocol, scales=scales, metrics=metrics)
    return protocol


def sets_of(table: Table, protocol: Protocol) -> Sets:
    """Return the sets of a table's rows that must be held out together."""
    rows, _, labels = as_rows(table.data, table.target)
    return Sets.of(rows, labels, table.groups, protocol.copies is not False)


def image_hits(
    shape: tuple[int, int], X: pd.DataFrame, y: ArrayLike, splits: Sequence[Split]
) -> Bools:
    """Return whether the image classifier gets each held-out row right, in the rows' order."""
    model, images = ImageKNNClassifier(shape), X.to_numpy()
    _, labels = check_labels(y, len(X))
    if len(splits) == len(X):  # it fits nothing but the range of the grey levels
        return model.fit(images, labels).predict(None) == labels
    y_pred = np.full(len(X), -1)  # for the rows that no split tests
    with progress_bar(len(splits), "image classifier") as bar:
        for train, test in splits:
            y_pred[test] = model.fit(images[train], labels[train]).predict(images[test])
            bar.update()
    return (y_pred == labels)[y_pred >= 0]


@dataclass(frozen=True)
class Prediction:
    """The model that was used, and what it says of each new row."""

    selection: Selection
    image_accuracy: float | None  # set if the image classifier did better, and was used instead
    columns: dict[str, list[str]]  # to add to the file
    scores: Scores | None  # if the new rows came with their classes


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
        numbers, files = table.data.index.to_numpy()[found], table.layout.files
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
    chosen = GridSearch(
        table.data, table.target, filled, sets, protocol.seed, file_y=table.file_target
    ).nested()
    model, image_accuracy = chosen.model, None
    shape = table.image_shape
    is_free = not protocol.names_settings and not chosen.balanced  # to use another classifier
    if shape and is_free and table.data.notna().all(axis=None) and new.data.notna().all(axis=None):
        accuracy = image_hits(shape, table.data, table.file_target, chosen.splits).mean()
        if accuracy > chosen.accuracy:
            image_accuracy = accuracy
            model = make_pipeline(Preparer("none"), ImageKNNClassifier(shape))
            model.fit(table.data, table.target)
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
