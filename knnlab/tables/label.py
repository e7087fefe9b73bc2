"""Which column holds the classes. Where the evidence is even, the user is asked."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from knnlab.options import Reading
from knnlab.system.arrays import Ints
from knnlab.system.errors import Advice, InputError, first_few
from knnlab.tables.header import NAMELESS
from knnlab.tables.layout import Layout
from knnlab.tables.stated import find_column
from knnlab.tables.table import Column
from knnlab.tables.values import cell_text

FEWEST_ROWS = 10  # for a pattern in them to be more than chance
NamedColumns = Mapping[str, Column]


def recodes(column: Column, classes: np.ndarray) -> bool:
    """A code beside the class's name: each value goes with one class, and each class with one."""
    both = ~pd.isna(column.values) & ~pd.isna(classes)
    values, classes = column.values[both], classes[both]
    if len(values) < max(FEWEST_ROWS, len(both) / 2, 2 * column.distinct):
        return False
    count = len(pd.unique(classes))
    return 1 < count == len(pd.unique(values)) == len(set(zip(values, classes, strict=True)))


def class_indicators(columns: NamedColumns, labels: Ints) -> list[str]:
    """Dummy columns made from the label: one for each class, or for all but one.

    One such column alone is an honest feature, as feathers are for birds.
    """
    sizes, marked = np.bincount(labels), {}
    for name, column in columns.items():
        if len(column.counts) == 2 and len(labels) >= FEWEST_ROWS:
            for side in (0, 1):
                inside = labels[column.codes == side]
                if not np.ptp(inside) and len(inside) == sizes[inside[0]]:
                    marked[name] = inside[0]
    return list(marked) if len(set(marked.values())) >= max(2, len(sizes) - 1) else []


_LABEL_NAME = re.compile(
    r"(?i)(class|cls|label|target)(es|s)?([\W_]?(label|name))?|y|outcome|类别?|類別|标签|分类|类别标签"
)
_REMARKS = re.compile(r"(?i)remarks?|notes?|comments?|备注|说明")
MOST_CANDIDATES = 8  # that are shown


def looks_like_classes(column: Column) -> bool:
    """A few words, or very few whole numbers, that each cover several rows."""
    n = len(column.present)
    if column.is_numeric:
        return column.is_whole and 2 <= column.distinct <= max(2, min(n / 4, max(10, n**0.5 / 2)))
    return 2 <= column.distinct <= max(2, n * 2 / 3)


def is_continuous(column: Column) -> bool:
    """Measurements, which cannot be classes."""
    n = len(column.present)
    if column.is_whole:
        return column.distinct > max(2, min(n / 2, max(20, n / 4)))
    return column.is_numeric and column.distinct > max(2, min(10, n / 4))


def one_hot_blocks(columns: NamedColumns) -> list[list[str]]:
    """Runs of neighbouring 0/1 columns in which every row has exactly one 1."""
    names = list(columns)
    binary = [
        c.is_whole and c.distinct == 2 and bool(np.isin(c.values, (0, 1)).all())
        for c in columns.values()
    ]
    blocks, end = [], len(names)
    while end > 1 and len(columns[names[0]].rows) >= FEWEST_ROWS:
        start, total = end, np.zeros(1)
        while start and binary[start - 1] and total.max() <= 1 and not total.all():
            start -= 1
            total = total + columns[names[start]].values
        if (total == 1).all():
            blocks.append(names[start:end])
        end = start if (total == 1).all() else end - 1
    return blocks


def block_name(block: Sequence[str]) -> str:
    """Name a block of one-hot columns, as `--label` takes it."""
    return f"{block[0]}..{block[-1]}"


def block_classes(cells: pd.DataFrame) -> pd.Series:
    """Return, for each row of a block, the name of the column that holds its 1.

    Columns without names are numbered from 0.
    """
    ones = cells.apply(lambda column: Column(column).values == 1)
    if all(map(NAMELESS.fullmatch, cells)):
        ones.columns = map(str, range(cells.shape[1]))
    classes = ones.idxmax(axis=1).where(ones.sum(axis=1) == 1, "")
    return classes.rename(block_name(cells.columns))


def _candidates(columns: NamedColumns) -> list[str]:
    """The columns that look like classes, likeliest first. Of a name and its code, the name."""
    names = list(columns)
    found = [
        name
        for name, column in columns.items()
        if (looks_like_classes(column) and not column.is_date and not _REMARKS.fullmatch(name))
        or (_LABEL_NAME.fullmatch(name) and column.distinct > 1 and not is_continuous(column))
    ]
    found.sort(
        key=lambda name: (
            not _LABEL_NAME.fullmatch(name),
            columns[name].is_numeric,
            name != names[-1],
        )
    )
    found[1:] = [n for n in found[1:] if not recodes(columns[n], columns[found[0]].values)]

    def rank(name: str) -> tuple[bool, bool, bool, int]:
        is_named = bool(_LABEL_NAME.fullmatch(name))
        return not is_named, name != names[-1], name != names[0], columns[name].distinct

    return sorted(found, key=rank)


def _ask(problem: str, columns: NamedColumns, candidates: list[str]) -> InputError:
    """List the first of the candidates with their values."""
    if not candidates:
        return InputError(
            f"{problem}\nname the classes with ",
            Advice("label"),
            f"; the columns are {first_few(columns)}",
        )
    parts: list[str | Advice] = [f"{problem}; name the classes with one of these:"]
    for name in candidates[:MOST_CANDIDATES]:
        short = re.sub(r"column (\d+)", r"\1", name)
        advice = Advice("label", int(short) if short != name and short.isdecimal() else short)
        values = first_few(map(cell_text, pd.unique(columns[name].present).tolist()), 4)
        parts += ["\n  ", advice, f" for {name!r}, which holds {values}"]
    if more := candidates[MOST_CANDIDATES:]:
        parts.append(f"\n  or one of {first_few(more)}")
    return InputError(*parts)


def _by_name(columns: NamedColumns, candidates: list[str]) -> str:
    """With a header: the one candidate; or the first or the last, if it is named like a label."""
    names = list(columns)
    in_order = [name for name in names if name in candidates]
    ends = {names[0], names[-1], *in_order[:1], *in_order[-1:]}
    named = [name for name in names if _LABEL_NAME.fullmatch(name)]
    if len(named) == 1 and named[0] in ends and (named[0] in candidates or named[0].lower() != "y"):
        return named[0]
    if len(candidates) == 1:
        return candidates[0]
    problem = "several columns look like classes" if candidates else "no column looks like classes"
    raise _ask(problem, columns, candidates)


def _by_position(columns: NamedColumns, candidates: list[str]) -> str:
    """With no header: the one candidate; or the last column, if its claim beats the first's."""
    if len(candidates) == 1:
        return candidates[0]
    first, *middle, last = columns

    def claim(name: str) -> int:
        if name not in candidates:
            return 0
        if ".." in name:  # a one-hot block
            return 3 if name == last else 2
        own = set(columns[name].present)
        if len(middle) > 2 and all(set(columns[other].present) <= own for other in middle):
            return 1  # one of a row of pixels or board squares
        return 2 if columns[name].is_numeric else 3  # words outrank numbers

    if claim(last) > claim(first) or not candidates:
        return last
    if claim(first) and claim(last):
        problem = "there is no header, and the first column looks as much like classes as the last"
        ends = [first, last]
        raise _ask(problem, columns, ends + [name for name in candidates if name not in ends])
    raise _ask("there is no header, and several columns look like classes", columns, candidates)


def _check_label(label: str, columns: NamedColumns) -> None:
    """Refuse a column that cannot be classes."""
    column = columns[label]
    if is_continuous(column):
        problem = (
            f"{label!r} is continuous, with {column.distinct} different numbers in "
            f"{len(column.present)} rows: this is not classification (to predict a number, "
            "use knn_core.KNNRegressor in Python)"
        )
    elif column.distinct > max(2, 0.8 * len(column.present)):
        problem = f"{label!r} gives nearly every row a class of its own"
    else:
        return
    raise _ask(problem, columns, [name for name in _candidates(columns) if name != label])


def _check_na(column: Column) -> None:
    """NA among words, and as common as a class: it may be North America, or missing."""
    count = sum(n for text, n in zip(column.texts, column.counts, strict=True) if text == "NA")
    if column.is_numeric or "NA" not in column.missing or not column.distinct:
        return
    smallest = pd.Series(column.present).value_counts().min()
    if count >= max(3, smallest / 2, len(column.rows) / 20):
        raise InputError(
            f"{count} rows have NA in {column.name!r}, which may be a class or a missing label\n"
            "give ",
            Advice("na", "value"),
            " to make it a class, or ",
            Advice("na", "missing"),
            " to set those rows aside",
        )


def find_label(
    layout: Layout, columns: dict[str, Column], options: Reading, taken: set[str]
) -> tuple[Column, list[str], list[str]]:
    """Find the classes: the stated column, the declared one, or the likeliest that is not `taken`.

    Return it, the file's columns that it is made from, and any others that looked like classes.
    """
    names = list(layout.frame)
    blocks = {block_name(block): block for block in one_hot_blocks(columns)}
    choices = {}
    for name, column in columns.items():  # a block stands in for its columns
        block = next((title for title in blocks if name in blocks[title]), None)
        if block is None:
            choices[name] = column
        elif block not in choices:
            choices[block] = Column(block_classes(layout.frame[blocks[block]]))
    candidates = []
    wanted = layout.label if options.label is None else options.label
    if wanted is None:
        free = {n: c for n, c in choices.items() if taken.isdisjoint(blocks.get(n, [n]))}
        if not free:
            raise InputError("no column is left for the classes; name it with ", Advice("label"))
        candidates = _candidates(free)
        if layout.label_is_last:
            label = [name for name in free if name not in layout.ignored][-1]
        elif layout.header is None:
            label = _by_position(free, candidates)
        else:
            label = _by_name(free, candidates)
    elif isinstance(wanted, str) and ".." in wanted and wanted not in names:
        label = block_name([find_column(end, names) for end in wanted.split("..", 1)])
        if label not in blocks:
            raise InputError(f"the columns {label} do not have exactly one 1 in every row")
    else:
        label = find_column(wanted, names)
    columns = columns | choices
    _check_label(label, columns)
    if options.na is None:
        _check_na(columns[label])
    others = [name for name in choices if name in candidates and name != label]
    return columns[label], blocks.get(label, [label]), others
