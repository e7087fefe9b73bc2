"""Dividing what `evaluate` is given into training, validation and test rows."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from knnlab.datasets.named import DATASETS, Dataset
from knnlab.evaluation.folds import Sets, Split
from knnlab.system.errors import InputError
from knnlab.tables.layout import Layout
from knnlab.tables.newrows import NewRows
from knnlab.tables.table import Description, Table


def divided(table: Table, split: Split, sets: Sets) -> tuple[Table, NewRows]:
    """Return a split's training rows as a table, and its test rows."""
    train, test = split
    groups = pd.Series(sets.numbers, table.data.index)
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
        descriptions=descriptions | {"target": Description("label", "category")},
        label_columns=["target"],
        layout=Layout(pd.DataFrame(), [*descriptions, "target"], image_shape=dataset.image_shape),
    )


def labelled(rows: NewRows, table: Table) -> NewRows:
    """Return those of some new rows whose class is given."""
    if rows.target is None:
        raise InputError(
            f"{rows.name} has no column {table.label!r} with the same classes to score by"
        )
    given = rows.target.notna()
    groups = None if rows.groups is None else rows.groups[given]
    target = rows.target[given]
    if table.target.dtype != object:
        target = target.infer_objects()
    return replace(rows, data=rows.data[given], target=target, groups=groups)


def rows_in_training(table: Table, test: NewRows) -> int:
    """Count the test rows that equal a training row, or belong to one of its groups."""
    training_hashes, test_hashes = (
        pd.util.hash_pandas_object(t.data, index=False) for t in (table, test)
    )
    seen = test_hashes.isin(training_hashes)
    if table.groups is not None and test.groups is not None:
        seen |= test.groups.isin(table.groups)
    return int(seen.sum())
