"""Carrying a `Protocol` out on a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from knnlab.datasets.named import DATASETS, Dataset
from knnlab.evaluation.folds import Sets, Split
from knnlab.evaluation.grid import CLASSIC_METRICS
from knnlab.images.classifier import ImageKNNClassifier
from knnlab.neighbors.frames import as_rows
from knnlab.options import Protocol
from knnlab.system.arrays import Bools
from knnlab.system.progress import progress_bar
from knnlab.tables.columns import Description
from knnlab.tables.layout import Images, Layout
from knnlab.tables.newrows import NewRows
from knnlab.tables.table import Table

LOPSIDED = 0.85  # with more of the rows in one class, accuracy rewards ignoring the others


def is_lopsided(table: Table) -> bool:
    return max(table.classes.values()) > LOPSIDED * len(table.target)


def with_defaults(table: Table, protocol: Protocol, is_own: bool = False) -> Protocol:
    """Fill in what suits the table's classes and its kind. A user's own kNN gets the plainest."""
    if is_own:
        scales, metrics = protocol.scales or ["none"], protocol.metrics or ["euclidean"]
        return replace(protocol, scales=scales, metrics=metrics)
    if protocol.scoring is None and is_lopsided(table):
        protocol = replace(protocol, scoring="balanced_accuracy")
    if table.image_shape:  # pixels share a unit, so by default they are not scaled
        scales, metrics = protocol.scales or ["none"], protocol.metrics or CLASSIC_METRICS[:2]
        protocol = replace(protocol, scales=scales, metrics=metrics)
    return protocol


def sets_of(table: Table, protocol: Protocol) -> Sets:
    """Return the sets of a table's rows that must be held out together."""
    rows, _, labels = as_rows(table.data, table.target)
    return Sets.of(rows, labels, table.groups, protocol.copies is not False)


def divided(table: Table, split: Split, sets: Sets) -> tuple[Table, NewRows]:
    """Return a split's training rows as a table, and its test rows."""
    train, test = split
    groups = pd.Series(sets.numbers, table.data.index, name=getattr(table.groups, "name", None))
    data, target = table.data, table.target
    training = replace(
        table, data=data.iloc[train], target=target.iloc[train], groups=groups.iloc[train]
    )
    return training, NewRows(
        table.name, table.layout, data.iloc[test], target.iloc[test], groups.iloc[test]
    )


def as_table(dataset: Dataset) -> Table:
    """Return a named data set as a table, whose rows are numbered from 0."""
    descriptions = dict.fromkeys(dataset.feature_names, Description("feature"))
    return Table(
        name=DATASETS[dataset.name].title,
        label="target",
        data=pd.DataFrame(dataset.data, columns=dataset.feature_names),
        target=pd.Series(dataset.target, name="target"),
        groups=None,
        descriptions=descriptions | {"target": Description("label", "category")},
        label_columns=["target"],
        unlabelled=[],
        is_label_assumed=False,
        rivals=[],
        layout=Layout(
            pd.DataFrame(), [*descriptions, "target"], images=Images(dataset.image_shape)
        ),
    )


def image_classifier(table: Table) -> ImageKNNClassifier | None:
    """Return the unfitted image classifier, if the table suits it."""
    if table.image_shape is None or table.data.isna().any(axis=None):
        return None
    return ImageKNNClassifier(table.image_shape)


def image_hits(table: Table, splits: Sequence[Split]) -> Bools | None:
    """Return whether the image classifier gets each row right, on these folds."""
    model = image_classifier(table)
    if model is None:
        return None
    X, y = table.data.to_numpy(), table.target.to_numpy()
    if len(splits) == len(y):  # it fits nothing but the range of the grey levels
        return model.fit(X, y).predict(None) == y
    hits = np.zeros(len(y), bool)
    with progress_bar(len(splits), "image classifier") as bar:
        for train, test in splits:
            hits[test] = clone(model).fit(X[train], y[train]).predict(X[test]) == y[test]
            bar.update()
    return hits
