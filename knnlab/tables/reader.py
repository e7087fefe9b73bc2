"""A user's file as features and labels, with an account of every row and column."""

from __future__ import annotations

import math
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
from knnlab.system.errors import Advice, InputError, first_few
from knnlab.tables.formats import read_layout
from knnlab.tables.header import unique_names
from knnlab.tables.label import find_label
from knnlab.tables.layout import Layout
from knnlab.tables.source import Source, check_limit
from knnlab.tables.stated import find_columns, stated_roles
from knnlab.tables.suspects import (
    IDENTIFIER,
    assign_roles,
    judge_columns,
    subjects_in,
    with_all_pixels,
)
from knnlab.tables.table import Class, Column, Description, Table, as_classes
from knnlab.tables.values import clean, decimal_shown, in_order, spelling_key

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


def decimal_in(layout: Layout) -> str | None:
    """Return the decimal mark that a sample of the file's cells shows, if it shows one."""
    cells = layout.frame.iloc[:: max(1, layout.frame.size // SAMPLE_CELLS)].to_numpy().ravel()
    texts = [clean(cell) for cell in pd.unique(cells) if isinstance(cell, str)]
    if layout.separator and (layout.frame.dtypes == "float64").any():
        texts.append("0.5")  # for the columns of a text file that were parsed, by their points
    return decimal_shown(texts)


def _columns(layout: Layout, options: Reading) -> dict[str, Column]:
    """Return the columns. Of files of images only the label is one."""
    # Between commas, and in a workbook, a point is the rule.
    usual = "." if layout.separator in (",", "，", None) else None
    decimal = decimal_in(layout) or usual
    names = ["label"] if layout.image_shape else layout.frame
    return {
        name: Column(layout.frame[name], options, decimal, name in layout.categorical)
        for name in names
    }


def _groups(column: Column, labels: Ints) -> pd.Series:
    """Return each row's subject. A row that has none is a group of its own."""
    subjects = subjects_in(column.values, labels)
    groups = pd.Series(
        column.values if subjects is None else subjects, column.rows, object, column.name
    )
    return groups.mask(pd.isna(column.values), "row " + column.rows.astype(str))


def _with_classes(
    texts: pd.Series, given: Sequence[str] | None
) -> tuple[pd.Series, dict[str, Class]]:
    """Return the target, and each text's class: the user's name for it, or its whole number."""
    old = in_order(texts.unique())
    if len(old) < 2:
        raise InputError(f"{texts.name!r} has {len(old)} class; at least 2 are needed")
    check_limit("classes", len(old))
    names = given or old
    if len(names) != len(old) or len(set(names) - {""}) != len(old):
        raise InputError(
            Advice("class_names"),
            f" must give {len(old)} different names, for {first_few(old, 30)}",
        )
    classes = dict(zip(old, as_classes(names), strict=True))
    are_numbers = isinstance(classes[old[0]], int)
    return texts.map(classes).astype(np.int64 if are_numbers else object), classes


def _holds_codes(column: Column) -> bool:
    """A few numbers under a name like region_id are categories."""
    is_few = column.is_whole and 2 < column.distinct <= MAX_CATEGORIES
    is_named = bool(IDENTIFIER.fullmatch(spelling_key(column.name)))
    return is_few and column.distinct < len(column.present) and is_named


def _as_features(column: Column) -> pd.DataFrame:
    """Return a suspect as it would be if it were kept. A stray word counts as missing."""
    description = column.describe("feature", _holds_codes(column))
    if description.type == "number":
        return pd.DataFrame({column.name: column.values}, column.rows)
    return pd.DataFrame(column.features(description))


def _rename(layout: Layout, given: Sequence[str]) -> None:
    if layout.header is not None:
        raise InputError(
            Advice("names"),
            " is for a file with no header; if this has none, add ",
            Advice("header", False),
        )
    if len(given) != layout.frame.shape[1]:
        raise InputError(
            Advice("names"),
            f" gives {len(given)} names, but there are {layout.frame.shape[1]} columns",
        )
    layout.frame.columns = unique_names(given)
    if layout.label:  # of arrays, where it comes last
        layout.label = layout.frame.columns[-1]


def _upright(data: pd.DataFrame, layout: Layout, options: Reading) -> pd.DataFrame:
    """Return any pixels row by row as they are to be seen, and note their shape in the layout."""
    if shape := layout.image_shape or options.image_shape:
        if data.shape[1] != math.prod(shape):  # a column like 120/80 gave several features
            raise InputError(Advice("image_shape"), " needs one number in each cell")
        order = np.arange(data.shape[1]).reshape(shape, order="F" if layout.column_major else "C")
        if options.transpose:
            order = order.T
        layout.is_transposed = bool(options.transpose and layout.image_shape)
        layout.image_shape = order.shape
        return data.iloc[:, order.ravel()]
    if options.transpose:
        raise InputError(
            Advice("transpose"), " is for images; give their size with ", Advice("image_shape")
        )
    return data


class _Label(NamedTuple):
    columns: list[str]  # of the file, from which it is made
    description: Description
    target: pd.Series  # of the rows that have a label
    numbers: Ints  # of those rows' classes
    class_names: dict[str, Class]
    unlabelled: list[int]
    others: list[str]  # columns that also look like classes


class _Roles(NamedTuple):
    of_column: dict[str, str]
    group: str | None
    suspects: Suspects


def _read_label(
    layout: Layout, columns: dict[str, Column], options: Reading, taken: set[str]
) -> _Label:
    """Find the label among the columns that are not `taken`, and read each row's class."""
    column, made_from, others = find_label(layout, columns, options, taken)
    description = column.describe("label", as_category=True)
    texts = column.parse(description).astype(object).rename(column.name)
    target, class_names = _with_classes(texts.dropna(), options.class_names)
    unlabelled = texts.index[texts.isna()].tolist()
    numbers = pd.factorize(target)[0]
    return _Label(made_from, description, target, numbers, class_names, unlabelled, others)


def _settle_roles(
    layout: Layout,
    columns: dict[str, Column],
    options: Reading,
    label: _Label,
    stated: dict[str, str],
    group: str | None,
) -> _Roles:
    """Say what each other column is for. What the user has stated comes first."""
    labels = label.numbers
    verdicts = judge_columns(layout, columns, label.columns, labels)
    roles, suspects, subjects = assign_roles(verdicts, stated)
    if options.group is not None:
        subjects = []
    if subjects:
        # The coarsest that is certain; but an identifier that hardly repeats comes last.
        count = {name: columns[name].distinct for name in subjects}
        group = min(count, key=lambda n: (2 * count[n] > len(labels), n in suspects, count[n]))
        roles[group] = "group"
    groups = {name: _groups(columns[name], labels) for name in subjects if name in suspects}
    if options.image_shape and not layout.image_shape:
        roles = with_all_pixels(roles, options.image_shape)
        suspects = []
        if group and roles[group] == "feature":
            group = None
    values = {name: _as_features(columns[name]) for name in suspects}
    return _Roles(roles, group, Suspects(values, groups))


def _read_features(
    layout: Layout, columns: dict[str, Column], roles: dict[str, str], categorical: list[str]
) -> tuple[pd.DataFrame, dict[str, Description]]:
    """Return the features, and how each column that has a role is read."""
    descriptions = {}
    features: dict[str, pd.Series] = {}
    for name, role in roles.items():
        column = columns[name]
        descriptions[name] = column.describe(role, name in categorical or _holds_codes(column))
        if role == "feature":
            features |= column.features(descriptions[name])
    if layout.image_shape:
        return layout.frame.drop(columns="label").astype(np.float32), descriptions
    return pd.DataFrame(features, layout.frame.index), descriptions


def _read(file: Path, layout: Layout, options: Reading) -> tuple[Table, Suspects]:
    names = list(layout.frame)
    if len(names) < 2:
        raise InputError("it has one column; a table needs features and a column of classes")
    stated, group = stated_roles(options, names)
    categorical = find_columns(options.categorical, names)
    if layout.image_shape and (stated or categorical or options.label or not layout.label):
        raise InputError("it holds images, which need their classes and have no columns to choose")

    columns = _columns(layout, options)
    label = _read_label(layout, columns, options, {*stated, *categorical})
    if stated.keys() & label.columns:
        raise InputError(
            f"{label.target.name!r} is the label, and cannot also be a feature, a group or ignored"
        )
    if label.unlabelled:
        layout.frame = layout.frame.loc[label.target.index]
        columns = _columns(layout, options)
    ignored = dict.fromkeys(names if options.features else layout.ignored, "ignored")
    stated = dict.fromkeys(categorical, "feature") | ignored | stated
    roles, group, suspects = _settle_roles(layout, columns, options, label, stated, group)
    data, of_features = _read_features(layout, columns, roles, categorical)

    descriptions = dict.fromkeys(names, Description("feature"))  # as pixels from image files are
    descriptions |= dict.fromkeys(label.columns, label.description) | of_features
    table = Table(
        name=file.resolve().name,
        label=str(label.target.name),
        data=_upright(data, layout, options),
        target=label.target,
        groups=_groups(columns[group], label.numbers) if group else None,
        descriptions=descriptions,
        label_columns=label.columns,
        unlabelled=label.unlabelled,
        is_label_assumed=options.label is None and layout.label is None,
        other_labels=label.others,
        layout=replace(layout, frame=pd.DataFrame()),
        class_names=label.class_names,
    )
    return table, suspects


def read_with_suspects(file: Path, options: Reading) -> tuple[Table, Suspects]:
    """Return the table without its suspects, and their values. The table may lack features."""
    layout = read_layout(Source(file, options))
    if options.image_shape and layout.image_shape not in (None, options.image_shape):
        raise InputError(
            f"its images are {layout.image_shape}; leave ", Advice("image_shape"), " out"
        )
    if options.names is not None:
        _rename(layout, options.names)
    try:
        return _read(file, layout, options)
    except InputError as error:
        if options.encoding or not layout.is_encoding_unsure:
            raise
        raise InputError(
            *error.args,
            f"\nits encoding was guessed to be {layout.encoding}; if the text is garbled, "
            "save it as UTF-8, or give ",
            Advice("encoding"),
        ) from None
