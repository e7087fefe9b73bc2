"""Dividing what `evaluate` is given into training, validation and test rows."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from knnlab.datasets.named import DATASETS, Dataset
from knnlab.evaluation.folds import (
    Sets,
    Split,
    Splitter,
    held_out,
    rows_on_both_sides,
    single_split,
    splits_as_given,
)
from knnlab.evaluation.protocol import sets_of
from knnlab.neighbors.frames import check_labels
from knnlab.options import Protocol
from knnlab.system.arrays import Ints
from knnlab.system.errors import InputError
from knnlab.tables.layout import Layout
from knnlab.tables.newrows import NewRows
from knnlab.tables.pairs import Pair, is_pair, rows_of_pair, table_of_pair
from knnlab.tables.table import Description, Table

OtherRows: TypeAlias = NewRows | Table | Dataset | Pair


def _divided(table: Table, split: Split, sets: Sets) -> tuple[Table, NewRows]:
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


def _table_of_dataset(dataset: Dataset) -> Table:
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
        class_titles=dict(
            zip(np.unique(dataset.target).tolist(), dataset.target_names, strict=False)
        ),
    )


def as_table(rows: Table | Dataset | Pair) -> Table:
    """Return the first argument of `evaluate` as a table."""
    if isinstance(rows, Table):
        return rows
    if isinstance(rows, Dataset):
        return _table_of_dataset(rows)
    if is_pair(rows):
        return table_of_pair(rows)
    raise InputError(
        "evaluate takes the rows and their classes as one pair, as in evaluate((X, y), protocol), "
        "or the result of read_table or load_dataset"
    )


def _as_new_rows(rows: OtherRows, table: Table, what: str) -> NewRows:
    if isinstance(rows, NewRows):
        return _labelled(rows, table)
    if isinstance(rows, Table | Dataset):
        other = as_table(rows)
        found = rows_of_pair((other.data, other.target), table, what)
        return replace(found, name=other.name, groups=other.groups)
    if is_pair(rows):
        return rows_of_pair(rows, table, what)
    raise InputError(f"{what} must be a pair, as in {what}=(X, y), or the result of read_new")


def _labelled(rows: NewRows, table: Table) -> NewRows:
    """Return those of some new rows whose class is given."""
    if rows.target is None:
        raise InputError(
            f"{rows.name} has no column {table.label!r} with the same classes to score by; "
            "rows without classes go to knnlab predict, or to a result's model.predict"
        )
    given = rows.target.notna()
    groups = None if rows.groups is None else rows.groups[given]
    target = rows.target[given]
    if table.target.dtype != object:
        target = target.infer_objects()
    return replace(rows, data=rows.data[given], target=target, groups=groups)


@dataclass(frozen=True)
class Division:
    """The parts of an experiment's rows. What the user has divided stays as it is."""

    training: Table
    sets: Sets  # of the training rows
    cv: Splitter | None  # the folds of the training rows, unless there are validation rows
    validation: NewRows | None = None
    test: NewRows | None = None
    is_hold_out: bool = False  # whether the test rows were taken from the table
    by_share: tuple[str, ...] = ()  # which of "validation" and "test" we drew
    across_folds: int = 0  # rows that the user's folds part from their group, or from a copy


def _labels(table: Table) -> Ints:
    return check_labels(table.file_target, len(table.target))[1]


def _by_cv(table: Table, protocol: Protocol, official: int | None, runs_folds: bool) -> Division:
    """Hold out any test rows that `cv`, or else the official split, stands for."""
    cv, sets, labels = protocol.cv, sets_of(table, protocol), _labels(table)
    if cv is not None and not isinstance(cv, int | float | str):
        cv = splits_as_given(cv, labels, sets.numbers)
    is_one_split = isinstance(cv, float) or (isinstance(cv, list) and len(cv) == 1)
    if not (runs_folds or is_one_split):
        cv = None
    whole = sets.numbers
    across_folds = rows_on_both_sides(cv, sets.numbers) if isinstance(cv, list) else 0
    if across_folds:
        warnings.warn(
            f"cv is used as you gave it, but it tests {across_folds} rows whose group or copy "
            "is among the training rows; that can flatter the accuracy",
            stacklevel=4,
        )
        whole = np.arange(len(labels))
    split = single_split(cv, labels, whole, protocol.seed)
    if official and cv is None:
        split = np.arange(official), np.arange(official, len(labels))
    if split is None:
        return Division(table, sets._replace(numbers=whole), cv, across_folds=across_folds)
    training, test = _divided(table, split, sets)
    by_share = ("test",) if isinstance(cv, float) else ()
    return Division(training, sets.among(split[0]), None, None, test, True, by_share)


def _with_validation_share(parts: Division, share: float, protocol: Protocol) -> Division:
    """Both shares are of the whole table, so 0.2 and 0.2 leave 60% for training."""
    rest = 1 - protocol.cv if isinstance(protocol.cv, float) else 1
    if not 0 < share < rest:
        raise InputError(
            f"validation must be rows, or a share between 0 and {rest:g}; got {share!r}"
        )
    if rest < 1:
        share = share / rest - 1e-12  # or rounding could add a row
    table = parts.training
    split = held_out(_labels(table), parts.sets.numbers, share, protocol.seed)
    training, validation = _divided(table, split, parts.sets)
    groups = None if table.groups is None else table.groups.iloc[split[0]]
    return replace(
        parts,
        training=replace(training, groups=groups),
        sets=parts.sets.among(split[0]),
        validation=validation,
        by_share=(*parts.by_share, "validation"),
    )


def divide(
    table: Table,
    protocol: Protocol,
    test: OtherRows | None,
    validation: OtherRows | float | None,
    official: int | None,
) -> Division:
    """Divide the rows. `official` is the number of training rows that a data set prescribes."""
    parts = _by_cv(table, protocol, official if test is None else None, validation is None)
    if test is not None:
        if parts.test:
            raise InputError("give either test rows or a share to hold out, not both")
        parts = replace(parts, test=_as_new_rows(test, table, "test"))
    if validation is None:
        return parts
    if isinstance(validation, int | float | np.floating):
        return _with_validation_share(parts, float(validation), protocol)
    return replace(parts, validation=_as_new_rows(validation, table, "validation"))


def _hashes(data: pd.DataFrame) -> pd.Series:
    numbers = dict.fromkeys(data.select_dtypes("float32"), float)  # a hash depends on the dtype
    return pd.util.hash_pandas_object(data.astype(numbers) if numbers else data, index=False)


def rows_in_training(table: Table | NewRows, test: NewRows) -> int:
    """Count the test rows that equal a training row, or belong to one of its groups."""
    seen = _hashes(test.data).isin(_hashes(table.data)).to_numpy()
    if table.groups is not None and test.groups is not None:
        seen = seen | test.groups.isin(table.groups).to_numpy()
    return int(seen.sum())
