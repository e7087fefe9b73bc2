"""A second file, parsed by the description of the first and checked against it.

An unusual row gets a class and a note. Only many rows can show that a whole column is in another
unit or spelling, and only that is refused.
"""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from knnlab.options import Reading
from knnlab.system.arrays import Ints
from knnlab.system.errors import Advice, InputError, first_few
from knnlab.tables.formats import read_layout
from knnlab.tables.label import block_classes
from knnlab.tables.layout import Layout
from knnlab.tables.reader import decimal_in, reading
from knnlab.tables.source import Source
from knnlab.tables.suspects import counts_rows, tells_the_class
from knnlab.tables.table import Class, Column, Table
from knnlab.tables.values import WHOLE, same_key


@dataclass(frozen=True)
class NewRows:
    """Rows to classify, indexed by their row number in the file."""

    name: str
    layout: Layout  # the file as it stands
    data: pd.DataFrame  # the training table's features
    target: pd.Series | None  # the true classes, NaN where not given; None if the file has none
    groups: pd.Series | None

    @property
    def group_numbers(self) -> Ints:
        """Each row's group, numbered from 0. Without groups each row is its own."""
        if self.groups is None:
            return np.arange(len(self.data))
        return pd.factorize(self.groups, use_na_sentinel=False)[0]


def _by_name(layout: Layout, table: Table) -> list[str]:
    found = layout.frame.columns
    alike = {same_key(name): name for name in table.columns if name not in found}
    return [
        name if name in table.descriptions else alike.pop(same_key(name), name) for name in found
    ]


def _by_position(layout: Layout, table: Table) -> list[str]:
    """No names to go by: the same columns, with or without the label."""
    without = [name for name in table.columns if name not in table.label_columns]
    width, first = layout.frame.shape[1], Column(layout.frame.iloc[:, 0])
    names = {len(table.columns): table.columns, len(without): without}.get(width)
    numbered = first.is_whole and counts_rows(first.present) and (np.diff(first.present) == 1).all()
    if numbered and (names is None or table.descriptions[names[0]].role in ("feature", "label")):
        raise InputError("its first column numbers the rows, and TRAIN's does not; delete it")
    if names is None:
        raise InputError(
            f"it has {width} columns, and no header says which: "
            f"it needs TRAIN's {len(table.columns)}, or {len(without)} without the label"
        )
    return names


def _target(frame: pd.DataFrame, table: Table, by_position: bool) -> pd.Series | None:
    """Return the true classes, unless the column is absent or holds placeholders."""
    if not set(table.label_columns) <= set(frame):
        return None
    if table.label in frame:
        column = Column(frame[table.label])
    else:
        column = Column(block_classes(frame[table.label_columns]))
    target = column.parse(table.descriptions[table.label_columns[0]]).astype(object)
    are_numbers = table.target.dtype != object
    names: dict[str, Class] = {
        n: int(n) for n in target.dropna().unique() if are_numbers and WHOLE.fullmatch(n)
    }
    names |= table.class_names
    target = pd.Series([names.get(name, name) for name in target], target.index, object)
    given = target.dropna()
    if len(given) and given.isin(table.classes).mean() >= 0.5:
        return target.infer_objects() if are_numbers and len(given) == len(target) else target
    is_placeholder = given.nunique() <= 1 and (len(given) != 1 or not column.is_numeric)
    if by_position and not is_placeholder:  # the columns have probably moved along by one
        raise InputError(
            f"{table.label!r} should hold classes or be empty, but it has "
            f"{first_few(given.unique(), 3)}; give it TRAIN's columns, with or without the label"
        )
    return None


def _features(layout: Layout, table: Table, options: Reading) -> pd.DataFrame:
    frame = layout.frame
    used = [name for name, how in table.descriptions.items() if how.role == "feature"]
    if absent := [name for name in used if name not in frame]:
        if not layout.omits_zeros or not table.layout.omits_zeros:
            hint = "; give it the header of TRAIN" if layout.header is None else ""
            columns = "columns" if len(absent) > 1 else "column"
            raise InputError(f"it lacks the {columns} {first_few(absent)}{hint}")
        frame = frame.reindex(columns=used, fill_value=0.0)
    if layout.image_shape:
        return frame[table.features].astype(np.float32)
    # TRAIN's mark holds, unless this file has cells that can be read with the other one alone.
    shown = decimal_in(layout) or ("." if layout.separator is None else None)
    parsed: dict[str, pd.Series] = {}
    for name in used:
        description = table.descriptions[name]
        column = Column(frame[name], options, shown or description.decimal)
        parsed |= column.features(description)
    return pd.DataFrame(parsed)[table.features]


def read_new(
    path: str | os.PathLike[str],
    table: Table,
    *,
    sheet: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    allow_far: bool = False,
) -> NewRows:
    """Read a file of new rows or test rows as `table` was read.

    Parameters
    ----------
    path : str or path
    table : Table
        What `read_table` gave for the training file. The columns are matched to its columns by
        name, or by position if it has no header.
    sheet, header, decimal, encoding : optional
        As for `read_table`.
    allow_far : bool, default=False
        Whether a whole column may lie far from the training rows, as with added noise. By default
        that is refused, as it mostly means another unit or spelling.

    Returns
    -------
    NewRows
        `data` has the table's features. `target` has the classes, or is None if the file has none.

    Examples
    --------
    >>> table = read_table("train.csv")  # doctest: +SKIP
    >>> evaluate(table, test=read_new("test.csv", table)).scores.accuracy  # doctest: +SKIP
    """
    if not isinstance(table, Table):
        raise InputError("read_new needs the training file's table, from read_table")
    names = [name for name in table.columns if not name.startswith("column ")]
    widths = (len(table.columns), len(table.columns) - len(table.label_columns))
    if not table.has_header and not names:
        header = header or False
    shape, pixels = table.image_shape, table.features
    if shape and table.layout.is_transposed:  # new files lie as the training files did
        shape, pixels = shape[::-1], table.columns[:-1]
    options = Reading(
        sheet=sheet, header=header, decimal=decimal, encoding=encoding, image_shape=shape
    )
    with reading(path) as file:
        usual_encoding = table.layout.encoding
        if usual_encoding and usual_encoding.startswith("utf"):  # UTF-16 would fit almost any file
            usual_encoding = None
        layout = read_layout(Source(file, options, names, widths, usual_encoding))
        if layout.image_shape not in (None, shape):
            raise InputError(f"it holds images of {layout.image_shape}, and TRAIN does not")
        by_name = bool(names) and layout.header is not None
        if layout.image_shape:
            label = [table.label] if layout.label else []
            titles = [*pixels, *label]
            by_name = True
        elif by_name or (table.has_header and not table.image_shape):
            titles = _by_name(layout, table)
        else:
            titles = _by_position(layout, table)
        named = replace(layout, frame=layout.frame.set_axis(titles, axis=1))
        target = _target(named.frame, table, by_position=not by_name)
        data = _features(named, table, options)
        if not allow_far:
            _check_columns(data, table)
    groups = None
    if table.groups is not None and table.groups.name in named.frame:
        column = Column(named.frame[table.groups.name])
        groups = pd.Series(column.values, data.index, object, column.name)
    return NewRows(file.resolve().name, layout, data, target, groups)


ENOUGH_ROWS = 10  # to judge a column by
GREY_LEVEL = "mean grey level"
IF_MEANT = ("; if it is meant, give ", Advice("allow_far", True))
WAY_OUT = ("mend it, or leave the column out with ", Advice("ignore"), *IF_MEANT)


def _is_outside(new: pd.Series, training: pd.Series, margin: float) -> pd.Series:
    """Say which values lie beyond the training range, by more than this share of that range."""
    low, high = training.min(), training.max()
    return (new < low - margin * (high - low)) | (new > high + margin * (high - low))


def _is_in_another_unit(new: pd.Series, training: pd.Series) -> bool:
    """Most values are a whole range away, or ten times as small as small training values."""
    if training.nunique() > 1 and _is_outside(new, training, margin=1).mean() > 0.5:
        return True
    small = training.abs().quantile(0.1)
    return bool(((new.abs() < small / 10) & (new != 0)).mean() > 0.5 and new.abs().max() < small)


def _check_column(name: str, new: pd.Series, table: Table) -> None:
    training, given = table.data[name], new.dropna()
    if given.empty and training.notna().mean() > 0.8 and tells_the_class(training, table.target):
        raise InputError(f"column {name!r} matters, and is empty; ", *WAY_OUT)
    if len(given) < ENOUGH_ROWS or table.type_of(name) == "date":  # later days will come
        return
    if training.dtype == "category":
        is_respelt = given.nunique() > 1 and not given.isin(training.cat.categories).any()
        if is_respelt and (len(table.features) == 1 or tells_the_class(training, table.target)):
            raise InputError(
                f"column {name!r} holds only values that TRAIN lacks, "
                f"{first_few(given.unique(), 3)}, where TRAIN has "
                f"{first_few(training.cat.categories, 3)}; ",
                *WAY_OUT,
            )
    elif _is_in_another_unit(given, training):
        raise InputError(
            f"column {name!r} runs from {given.min():g} to {given.max():g}, but in TRAIN from "
            f"{training.min():g} to {training.max():g}; is it in another unit? Then ",
            *WAY_OUT,
        )


def _check_pixels(new: pd.DataFrame, training: pd.DataFrame) -> None:
    """Grey levels on another scale, or light on dark where training has dark on light."""
    top, training_top = np.nanmax(new.abs()), np.nanmax(training.abs())
    means, training_means = new.mean(axis=1), training.mean(axis=1)
    is_outside = _is_outside(means, training_means, margin=0.5)
    if top > 10 * training_top or 0 < top < training_top / 10 or is_outside.mean() > 0.5:
        raise InputError(
            f"its {GREY_LEVEL} is {means.mean():.3g}, but TRAIN's is {training_means.mean():.3g}; "
            "give them the same range of levels, and the same background",
            *IF_MEANT,
        )


def _check_columns(new: pd.DataFrame, table: Table) -> None:
    """Refuse new rows that are enough to show a column in another unit or spelling."""
    if len(new) < ENOUGH_ROWS:
        return
    if table.image_shape:
        _check_pixels(new, table.data)
        return
    for name in table.features:
        _check_column(name, new[name], table)


def row_notes(new: pd.DataFrame, table: Table) -> dict[int, str]:
    """Return, for each unusual row, what it holds that the training rows do not."""
    known = table.data
    if table.image_shape:
        new, known = (rows.mean(axis=1).to_frame(GREY_LEVEL) for rows in (new, known))
    notes = defaultdict(list)
    for name, training in known.items():
        given = new[name].dropna()
        if training.dtype == "category":
            unusual = given[~given.isin(training.cat.categories)]
            note = "{!r} is not in TRAIN"
        else:
            unusual = given[_is_outside(given, training, margin=0.5)]
            note = f"{{:g}} is far outside TRAIN's {training.min():g} to {training.max():g}"
        if table.type_of(name) == "date":
            note = "is far outside TRAIN's period"
        for row, value in unusual.items():
            notes[row].append(f"{name} {note.format(value)}")
    return {row: "; ".join(notes[row]) for row in sorted(notes)}
