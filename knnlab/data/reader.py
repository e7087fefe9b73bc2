"""`read_table`: a user's file as features and labels, with an account of every row and column."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from knnlab.data.cells import Cells, read_cells
from knnlab.data.columns import Column, Kind
from knnlab.data.identifiers import unusable
from knnlab.data.layout import Layout, find_table
from knnlab.data.limits import check_limit
from knnlab.data.values import MISSING, NO_NUMBER, clean, decimal_mark
from knnlab.system.errors import InputError

Name = str | int  # a column's name, or its number counted from 1
Names = Name | Iterable[Name] | None


@dataclass(frozen=True)
class Table:
    """What was read. Rows are indexed by their row number in the file."""

    name: str
    label: str
    data: pd.DataFrame = field(repr=False)  # floats and text, NaN where missing
    target: pd.Series = field(repr=False)  # text
    groups: pd.Series | None = field(repr=False)
    columns: list[str] = field(repr=False)  # all of them, in the file's order
    kinds: dict[str, Kind] = field(repr=False)  # how each feature was read
    left_out: dict[str, str]  # column → identifier, date, constant, empty, group or ignored
    unlabelled: list[int]  # rows set aside for want of a label
    skipped: list[int]  # titles, notes, totals and repeated headers
    rivals: list[str]  # other columns that look like classes, if the label was a guess
    has_header: bool
    sheet: str | None

    @property
    def features(self) -> list[str]:
        """The names of the columns used."""
        return list(self.data.columns)

    def features_read_as(self, kind: str) -> list[str]:
        """Return the names of the features of one kind: number, category or tick."""
        return [name for name, how in self.kinds.items() if how.name == kind]

    @property
    def classes(self) -> dict[str, int]:
        """Each class's number of rows, in order of first appearance."""
        return {str(name): int(n) for name, n in self.target.value_counts(sort=False).items()}


def listing(items: Iterable[object], most: int = 8) -> str:
    """Name the first few of some items on one line."""
    texts = list(map(repr, items))
    return ", ".join(texts[:most]) + f" and {len(texts) - most} more" * (len(texts) > most)


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Put the file's name before any complaint about it."""
    try:
        yield Path(path).expanduser()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def file_decimal(cells: Cells, layout: Layout, decimal: str | None) -> str | None:
    """Return the decimal mark that was given, or that a sample of the cells shows."""
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark must be '.' or ',', got {decimal!r}")
    values = layout.frame.to_numpy()
    sample = pd.unique(values[:: max(1, values.size // 20_000)].ravel())
    return decimal or decimal_mark(map(clean, sample), cells.separator)


def _find(wanted: Name, names: Sequence[str]) -> str:
    text = " ".join(clean(str(wanted)).split())
    alike = [name for name in names if name.casefold() == text.casefold()]
    if isinstance(wanted, str) and (text in names or len(alike) == 1):
        return text if text in names else alike[0]
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    raise InputError(
        f"there is no column {wanted!r}; the {len(names)} columns are {listing(names)}"
    )


def _find_all(wanted: Names, names: Sequence[str]) -> list[str]:
    found = []
    for item in [wanted] if isinstance(wanted, str | int) else wanted or []:
        parts = (
            [item] if item in names or isinstance(item, int) else item.replace("，", ",").split(",")
        )
        found += [_find(part, names) for part in parts]
    return found


def _choose_label(
    columns: dict[str, Column], wanted: Name | None, taken: Sequence[str], has_header: bool
) -> str:
    names = list(columns)

    def candidates() -> list[str]:
        return [name for name in names if name not in taken and columns[name].looks_like_classes()]

    def advice() -> str:
        found = candidates()
        some = (
            f"the candidates are {listing(found)}" if found else f"the columns are {listing(names)}"
        )
        return f"name the classes with --label NAME or --label NUMBER; {some}"

    if wanted is not None:
        label = _find(wanted, names)
    elif not has_header:
        label = names[-1]
    elif len(found := candidates()) == 1:
        label = found[0]
    else:
        problem = "several columns look" if found else "no column looks"
        raise InputError(f"{problem} like classes\n{advice()}")
    column = columns[label]
    if column.is_continuous():
        raise InputError(
            f"{label!r} is continuous, with {column.distinct} different numbers in "
            f"{len(column.present)} rows: this is not classification\n{advice()}"
        )
    if column.distinct > max(2, 0.8 * len(column.present)):
        raise InputError(f"{label!r} gives nearly every row a class of its own\n{advice()}")
    return label


def _read(
    path: Path,
    label: Name | None,
    chosen: tuple[Names, Names, Names],
    group: Name | None,
    sheet: str | None,
    header: bool | None,
    decimal: str | None,
) -> Table:
    cells = read_cells(path, sheet)
    layout = find_table(cells, header)
    frame, names = layout.frame, list(layout.frame.columns)
    if len(names) < 2:
        raise InputError("it has one column; a table needs features and a column of classes")
    decimal = file_decimal(cells, layout, decimal)
    features, ignore, categorical = (_find_all(some, names) for some in chosen)
    group = None if group is None else _find(group, names)
    columns = {name: Column(frame[name], decimal) for name in names}
    taken = [*features, *ignore, *categorical, *filter(None, [group])]
    guessed = label is None and layout.header is None
    label = _choose_label(columns, label, taken, layout.header is not None)
    if label in (*features, *ignore, group):
        raise InputError(
            f"{label!r} is the label, and cannot also be a feature, a group or ignored"
        )

    target = pd.Series(columns[label].categories(), frame.index, "str", label)
    if columns[label].is_numeric and columns[label].distinct > 1:
        target = target.mask(target.isin(NO_NUMBER - MISSING))
    unlabelled, target = list(target.index[target.isna()]), target.dropna()
    if target.nunique() < 2:
        raise InputError(f"{label!r} has {target.nunique()} class; at least 2 are needed")
    check_limit("classes", target.nunique())
    if unlabelled:
        frame = frame.loc[target.index]
        columns = {name: Column(frame[name], decimal) for name in names}

    others = {name: column for name, column in columns.items() if name != label}
    left_out = unusable(others, pd.factorize(target)[0])
    unnamed = layout.header is not None and not layout.header[0].strip()
    if unnamed and names[0] != label and columns[names[0]].is_whole:  # an index saved by pandas
        left_out[names[0]] = "identifier"
    for name in others:
        if name in ignore or (features and name not in features):
            left_out[name] = "ignored"
        elif name in features or name in categorical:
            left_out.pop(name, None)
        if name == group and name not in features:
            left_out[name] = "group"
    left_out = {name: left_out[name] for name in others if name in left_out}
    kinds = {n: c.kind(n in categorical) for n, c in others.items() if n not in left_out}
    data = {name: others[name].feature(kind) for name, kind in kinds.items()}
    if not data:
        reasons = listing(f"{name}: {reason}" for name, reason in left_out.items())
        raise InputError(f"no feature is left ({reasons}); --features overrules this")

    groups = None
    if group is not None:
        groups = pd.Series(columns[group].categories(), frame.index, "str", group)
        if groups.isna().any():
            raise InputError(
                f"row {groups.isna().idxmax()}, column {group!r}: the group is missing"
            )
    return Table(
        name=path.name,
        label=label,
        data=pd.DataFrame(data),
        target=target,
        groups=groups,
        columns=names,
        kinds=kinds,
        left_out=left_out,
        unlabelled=np.asarray(unlabelled, int).tolist(),
        skipped=layout.skipped,
        rivals=[n for n, c in others.items() if guessed and c.looks_like_classes()],
        has_header=layout.header is not None,
        sheet=cells.sheet,
    )


def read_table(
    path: str | os.PathLike[str],
    label: Name | None = None,
    *,
    features: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    group: Name | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
) -> Table:
    """Read a CSV, text or Excel table; `.data`, `.target` and `.groups` go to `select`.

    Columns are given by name, or by number counted from 1. Without `label`, the only
    column that looks like classes is taken, or the last one of a file with no header.
    `features` names all the columns to use, whatever they look like.
    """
    with reading(path) as file:
        return _read(file, label, (features, ignore, categorical), group, sheet, header, decimal)
