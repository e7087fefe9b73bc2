"""What an assignment prescribes for a table: the settings to try, and how to score them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from knn_core import check_choice
from knnlab.evaluation.folds import group_numbers
from knnlab.evaluation.selection import Selection, select
from knnlab.evaluation.settings import CLASSIC_METRICS
from knnlab.images.classifier import ImageKNNClassifier
from knnlab.neighbors.frames import as_rows
from knnlab.system.arrays import Bools
from knnlab.system.errors import InputError
from knnlab.system.progress import progress_bar
from knnlab.tables.copies import find_copies, join_groups
from knnlab.tables.newrows import NewRows
from knnlab.tables.table import Table

LOPSIDED = 0.85  # with more of the rows in one class, accuracy rewards ignoring the others
SCORES = {"accuracy": "accuracy", "balanced": "balanced_accuracy"}


@dataclass(frozen=True)
class Protocol:
    """None leaves a choice to `select`."""

    ks: Iterable[int] | None = None
    metrics: Iterable[str] | None = None
    scales: Iterable[str] | None = None
    reduce: Iterable[str] | None = None
    weights: Iterable[str] | None = None
    score: str | None = None  # accuracy or balanced
    cv: int | float | str | None = None  # folds, "loo", or a share to hold out
    seed: int = 0

    @property
    def held_share(self) -> float | None:
        return self.cv if isinstance(self.cv, float) and 0 < self.cv < 1 else None

    @property
    def names_settings(self) -> bool:
        named = (self.ks, self.metrics, self.scales, self.reduce, self.weights)
        return any(values is not None for values in named)

    def scoring(self, table: Table) -> str:
        """Return what to choose by: the stated score, or the one that suits the classes' sizes."""
        if self.score is None:
            lopsided = max(table.classes.values()) > LOPSIDED * len(table.target)
            return "balanced_accuracy" if lopsided else "accuracy"
        if self.score not in SCORES.values():
            check_choice("score", self.score, SCORES)
        return SCORES.get(self.score, self.score)

    def choose(self, table: Table) -> Selection:
        """Run `select` on a table. Pixels share a unit, so by default they are not scaled."""
        scales, metrics = self.scales, self.metrics
        if table.image_shape:
            scales, metrics = scales or ["none"], metrics or CLASSIC_METRICS[:2]
        if isinstance(self.cv, float) and self.held_share is None:
            raise InputError(f"a held-out share must lie between 0 and 1, got {self.cv}")
        return select(
            table.data,
            table.target,
            self.ks,
            metrics,
            scales,
            self.seed,
            reduce=self.reduce,
            weights=self.weights,
            groups=table.groups,
            scoring=self.scoring(table),
            cv=None if isinstance(self.cv, float) else self.cv,
        )


def hold_out(table: Table, share: float, seed: int) -> tuple[Table, NewRows]:
    """Set a share of each class aside for testing. Groups and copies stay on one side."""
    rows, _, labels = as_rows(table.data, table.target)
    sets = join_groups(find_copies(rows, labels), group_numbers(table.groups, len(labels)))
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
    known = replace(table, data=table.data[~test], target=table.target[~test], groups=groups[~test])
    return known, NewRows(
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
