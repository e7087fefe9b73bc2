"""Carrying a `Protocol` out on a table."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from knnlab.evaluation.folds import group_numbers
from knnlab.evaluation.selection import Selection, select
from knnlab.evaluation.settings import CLASSIC_METRICS
from knnlab.images.classifier import ImageKNNClassifier
from knnlab.neighbors.frames import as_rows
from knnlab.options import Protocol
from knnlab.system.arrays import Bools
from knnlab.system.progress import progress_bar
from knnlab.tables.copies import find_copies, join_groups
from knnlab.tables.newrows import NewRows
from knnlab.tables.table import Table

LOPSIDED = 0.85  # with more of the rows in one class, accuracy rewards ignoring the others


def is_lopsided(table: Table) -> bool:
    return max(table.classes.values()) > LOPSIDED * len(table.target)


def choose(table: Table, protocol: Protocol) -> Selection:
    """Run `select` on a table, with the defaults that suit its classes and its kind."""
    if protocol.scoring is None:
        scoring = "balanced_accuracy" if is_lopsided(table) else "accuracy"
        protocol = replace(protocol, scoring=scoring)
    if table.image_shape:  # pixels share a unit, so by default they are not scaled
        scales, metrics = protocol.scales or ["none"], protocol.metrics or CLASSIC_METRICS[:2]
        protocol = replace(protocol, scales=scales, metrics=metrics)
    options = vars(replace(protocol, cv=None) if protocol.held_share else protocol).copy()
    seed, options["copies"] = options.pop("seed"), protocol.copies is not False
    return select(table.data, table.target, random_state=seed, groups=table.groups, **options)


def hold_out(table: Table, share: float, seed: int, copies: bool = True) -> tuple[Table, NewRows]:
    """Set a share of each class aside for testing. Groups and copies stay on one side."""
    rows, _, labels = as_rows(table.data, table.target)
    source = find_copies(rows, labels) if copies else np.arange(len(labels))
    sets = join_groups(source, group_numbers(table.groups, len(labels)))
    of_set = labels[np.unique(sets, return_index=True)[1]]
    sizes = np.bincount(of_set)
    can_stratify = 1 not in sizes and min(share, 1 - share) * len(of_set) >= len(sizes) + 1
    _, held = train_test_split(
        np.arange(len(of_set)),
        test_size=share,
        random_state=seed,
        stratify=of_set if can_stratify else None,
    )
    test = np.isin(sets, held)
    groups = pd.Series(sets, table.data.index, name=getattr(table.groups, "name", None))
    training = replace(
        table, data=table.data[~test], target=table.target[~test], groups=groups[~test]
    )
    return training, NewRows(
        table.name, table.layout, table.data[test], table.target[test], groups[test]
    )


def image_classifier(table: Table) -> ImageKNNClassifier | None:
    """Return the unfitted image classifier, if the table suits it."""
    if table.image_shape is None or table.data.isna().any(axis=None):
        return None
    return ImageKNNClassifier(table.image_shape)


def image_hits(table: Table, chosen: Selection) -> Bools | None:
    """Return whether the image classifier gets each row right, on the folds of `chosen`."""
    model = image_classifier(table)
    if model is None:
        return None
    X, y = table.data.to_numpy(), table.target.to_numpy()
    if len(chosen.splits) == len(y):  # it fits nothing but the range of the grey levels
        return model.fit(X, y).predict(None) == y
    hits = np.zeros(len(y), bool)
    with progress_bar(len(chosen.splits), "image classifier") as bar:
        for train, test in chosen.splits:
            hits[test] = clone(model).fit(X[train], y[train]).predict(X[test]) == y[test]
            bar.update()
    return hits
