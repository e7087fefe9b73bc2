"""A user's file as features and labels, with an account of every row and column."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnlab.neighbors.preparer import MAX_CATEGORIES
from knnlab.options import Reading
from knnlab.system.arrays import Ints
from knnlab.system.errors import Advice, InputError
from knnlab.tables.formats import read_layout
from knnlab.tables.header import unique_names
from knnlab.tables.label import find_label
from knnlab.tables.layout import Layout
from knnlab.tables.source import check_limit
from knnlab.tables.stated import (
    Stated,
    Storage,
    find_column,
    find_columns,
    listing,
)
from knnlab.tables.suspects import IDENTIFIER, Roles, assign_roles, subjects_in, with_all_pixels
from knnlab.tables.table import Class, Column, Description, Table
from knnlab.tables.values import MISSING, WHOLE, clean, decimal_shown

SAMPLE_CELLS = 20_000  # looked at for the decimal mark


class Suspects(NamedTuple):
    values: dict[str, pd.DataFrame]  # as they would be, if they were kept
    groups: dict[str, pd.Series]  # of those that may be groups


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Put the file's name before any complaint about it."""
    try:
        yield Path(path).expanduser()
    except InputError as error:
        raise InputError(f"{path}: ", *error.args) from None


def _parsed_columns(layout: Layout) -> set[str]:
    """Return the columns of a text file that are floats already. They had a decimal point."""
    kinds = layout.frame.dtypes
    return set(kinds.index[kinds == "float64"]) if layout.origin.separator else set()


def decimal_in(layout: Layout) -> str | None:
    """Return the decimal mark that a sample of the file's cells shows, if it shows one."""
    cells = layout.frame.iloc[:: max(1, layout.frame.size // SAMPLE_CELLS)].to_numpy().ravel()
    texts = [clean(cell) for cell in pd.unique(cells) if isinstance(cell, str)]
    return decimal_shown(["0.5", *texts] if _parsed_columns(layout) else texts)


def _columns(layout: Layout, names: Sequence[str], stated: Stated) -> dict[str, Column]:
    # Between commas, and in a workbook, a point is the rule.
    usual = "." if layout.origin.separator in (",", "，", None) else None
    decimal = stated.decimal or decimal_in(layout) or usual
    parsed = _parsed_columns(layout)
    missing = MISSING - {"NA"} if stated.na == "value" else MISSING
    return {
        name: Column(
            layout.frame[name],
            "." if name in parsed else decimal,
            stated=stated.decimal is not None,
            categorical=name in layout.schema.categorical,
            missing=frozenset([""]) if name in layout.schema.categorical else missing,
        )
        for name in names
    }


def _groups(column: Column, labels: Ints) -> pd.Series:
    """Return each row's subject. A row that has none is a group of its own."""
    subjects = subjects_in(column.values, labels)
    groups = pd.Series(
        column.values if subjects is None else subjects, column.rows, object, column.name
    )
    return groups.mask(pd.isna(column.values), "row " + column.rows.astype(str))


def _target(label: Column, description: Description) -> pd.Series:
    target = label.parse(description).astype(object).rename(label.name)
    classes = target.nunique()
    if classes < 2:
        raise InputError(f"{label.name!r} has {classes} class; at least 2 are needed")
    check_limit("classes", classes)
    return target


def _holds_codes(column: Column) -> bool:
    """A few numbers under a name like region_id are categories."""
    is_few = column.is_whole and 2 < column.distinct <= MAX_CATEGORIES
    return (
        is_few and column.distinct < len(column.present) and bool(IDENTIFIER.fullmatch(column.name))
    )


def _features(
    layout: Layout, columns: dict[str, Column], roles: dict[str, str], stated: Stated
) -> tuple[pd.DataFrame, dict[str, Description]]:
    """Return the features, and the description of each column that has a role."""
    if layout.images.shape:
        pixels = layout.frame.drop(columns="label").astype(np.float32)
        return pixels, dict.fromkeys(pixels.columns, Description("feature"))
    described = {
        name: columns[name].describe(
            role, name in stated.categorical or _holds_codes(columns[name])
        )
        for name, role in roles.items()
    }
    features: dict[str, pd.Series] = {}
    for name in roles:
        if roles[name] == "feature":
            features |= columns[name].features(described[name])
    return pd.DataFrame(features, layout.frame.index), described


def _as_features(column: Column) -> pd.DataFrame:
    """Return a suspect as it would be if it were kept. A stray word counts as missing."""
    description = column.describe("feature", _holds_codes(column))
    if description.type == "number":
        return pd.DataFrame({column.name: column.values}, column.rows)
    return pd.DataFrame(column.features(description))


def _read(
    name: str, layout: Layout, stated: Stated, shape: tuple[int, int] | None
) -> tuple[Table, Suspects]:
    names = list(layout.frame.columns)
    if len(names) < 2:
        raise InputError("it has one column; a table needs features and a column of classes")
    named = {
        *stated.features,
        *stated.keep,
        *stated.ignore,
        *([stated.group] if stated.group else []),
    }
    if layout.images.shape and (
        named or stated.categorical or stated.label or not layout.schema.label
    ):
        raise InputError("it holds images, which need their classes and have no columns to choose")
    columns = _columns(layout, ["label"] if layout.images.shape else names, stated)
    label, label_columns, is_assumed, rivals = find_label(layout, columns, stated)
    if named & set(label_columns):
        raise InputError(
            f"{label.name!r} is the label, and cannot also be a feature, a group or ignored"
        )
    of_label = label.describe("label", as_category=True)
    target = _target(label, of_label)
    unlabelled, target = target.index[target.isna()].tolist(), target.dropna()
    if unlabelled:
        layout = replace(layout, frame=layout.frame.loc[target.index])
        columns = _columns(layout, list(columns), stated)

    labels = pd.factorize(target)[0]
    roles, group, suspects, as_groups = Roles({}, None, [], [])
    if not layout.images.shape:
        roles, group, suspects, as_groups = assign_roles(
            layout, columns, label_columns, labels, stated
        )
        if shape:
            roles, suspects = with_all_pixels(roles, shape), []
            group = group if group and roles[group] != "feature" else None
    data, descriptions = _features(layout, columns, roles, stated)
    if shape and layout.schema.column_major and not layout.images.shape:
        data = data.iloc[:, np.arange(data.shape[1]).reshape(shape, order="F").ravel()]
    images = layout.images._replace(shape=layout.images.shape or shape)
    table = Table(
        name=name,
        label=label.name,
        data=data,
        target=target,
        groups=_groups(columns[group], labels) if group else None,
        descriptions={name: descriptions.get(name, of_label) for name in names},
        label_columns=label_columns,
        unlabelled=unlabelled,
        is_label_assumed=is_assumed,
        rivals=rivals,
        layout=replace(layout, frame=pd.DataFrame(), images=images),
    )
    values = {name: _as_features(columns[name]) for name in suspects}
    return table, Suspects(values, {n: _groups(columns[n], labels) for n in as_groups})


def _renamed(layout: Layout, given: Sequence[str]) -> Layout:
    old = list(layout.frame.columns)
    if layout.header is not None:
        raise InputError(
            Advice("names"),
            " is for a file with no header; if this has none, add ",
            Advice("header", False),
        )
    if len(given) != len(old):
        raise InputError(
            Advice("names"), f" gives {len(given)} names, but there are {len(old)} columns"
        )
    new = unique_names(given)
    label = layout.schema.label and new[old.index(layout.schema.label)]
    schema = layout.schema._replace(label=label)
    return replace(layout, frame=layout.frame.set_axis(new, axis=1), schema=schema)


def _transposed(table: Table, is_of_files: bool) -> Table:
    if table.image_shape is None:
        raise InputError(
            Advice("transpose"), " is for images; give their size with ", Advice("image_shape")
        )
    height, width = table.image_shape
    order = np.arange(height * width).reshape(height, width).T.ravel()
    images = table.layout.images._replace(shape=(width, height), is_transposed=is_of_files)
    return replace(
        table, data=table.data.iloc[:, order], layout=replace(table.layout, images=images)
    )


def _with_classes(table: Table, given: Sequence[str] | None) -> Table:
    """Give the classes the user's names, if any. Whole numbers become numbers."""
    old = list(map(str, table.classes))
    names = given or old
    if len(names) != len(old) or len(set(names) - {""}) != len(old):
        raise InputError(
            Advice("class_names"), f" must give {len(old)} different names, for {listing(old, 30)}"
        )
    are_numbers = all(map(WHOLE.fullmatch, names)) and len(set(map(int, names))) == len(old)
    renamed: dict[str, Class] = {
        o: int(n) if are_numbers else n for o, n in zip(old, names, strict=True)
    }
    target = table.target.map(renamed).astype(np.int64 if are_numbers else object)
    return replace(table, target=target, class_names=renamed)


def read_with_suspects(file: Path, given: Reading) -> tuple[Table, Suspects]:
    """Return the table without its suspects, and their values. The table may lack features."""
    shape, group = given.image_shape, given.group
    parses_numbers = given.decimal is None and not given.categorical
    storage = Storage(
        given.sheet, given.header, given.encoding, shape, parses_numbers=parses_numbers
    )
    layout = read_layout(file, storage)
    if shape and layout.images.shape not in (None, shape):
        raise InputError(
            f"its images are {layout.images.shape}; leave ", Advice("image_shape"), " out"
        )
    if given.names is not None:
        layout = _renamed(layout, given.names)
    titles = list(layout.frame.columns)
    stated = Stated(
        given.label,
        features=find_columns(given.features, titles),
        keep=find_columns(given.keep, titles),
        ignore=find_columns(given.ignore, titles),
        categorical=find_columns(given.categorical, titles),
        group=group if group is None or group is False else find_column(group, titles),
        decimal=given.decimal,
        na=given.na,
    )
    try:
        table, suspects = _read(file.resolve().name, layout, stated, shape)
    except InputError as error:
        if given.encoding or layout.origin.other_encoding in (None, "gbk"):
            raise
        note = (
            f"\nits encoding was guessed to be {layout.origin.encoding}; if the text is garbled, "
        )
        raise InputError(
            *error.args, note, "save it as UTF-8, or give ", Advice("encoding")
        ) from None
    if given.transpose:
        table = _transposed(table, is_of_files=layout.images.shape is not None)
    return _with_classes(table, given.class_names), suspects
