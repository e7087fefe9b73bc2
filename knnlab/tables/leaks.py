"""Columns that give the answer away, found in the data. Each rule names the case it is for."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from knnlab.system.arrays import Floats, Ints
from knnlab.tables.columns import Column
from knnlab.tables.identifiers import is_named_as_id, is_named_as_quantity

_SUBJECT = re.compile(
    r"(?i)(subject|subj|patient|participant|person|speaker|writer|user|customer|student|animal"
    r"|donor|volunteer)[\W_]?(id|no\.?|num(ber)?|code|name)?"
    r"|(受试者|被试|患者|病人|用户|客户|学生|说话人)(id|编号|号|姓名)?|姓名|病历号|住院号"
)
_CLOCK = re.compile(r"(?i)time|date|day|week|batch|session|run|plate|时间|日期|批")
FEWEST_ROWS = 10  # for a pattern in them to be more than chance
FEW_VISITS = 10  # rows for each subject
FEWEST_SUBJECTS, MANY_SUBJECTS = 5, 10  # with a name that says so, and without


def _pairs(a: np.ndarray, b: np.ndarray) -> int:
    """Count the different pairs of values."""
    return len(pd.unique(pd.factorize(a)[0] * (len(b) + 1) + pd.factorize(b)[0]))


def recodes(column: Column, classes: np.ndarray) -> bool:
    """A code beside the class's name: each value goes with one class, and each class with one."""
    both = ~pd.isna(column.values) & ~pd.isna(classes)
    values, classes = column.values[both], classes[both]
    if len(values) < max(FEWEST_ROWS, len(both) / 2, 2 * column.distinct):
        return False
    return 1 < len(pd.unique(classes)) == len(pd.unique(values)) == _pairs(values, classes)


def class_indicators(columns: Mapping[str, Column], labels: Ints) -> list[str]:
    """Dummy columns made from the label: one for each class, or for all but one.

    One such column alone is an honest feature, as feathers are for birds.
    """
    sizes, marked = np.bincount(labels), {}
    for name, column in columns.items() if len(labels) >= FEWEST_ROWS else []:
        if len(column.counts) == 2:
            for side in (0, 1):
                inside = labels[column.codes == side]
                if not np.ptp(inside) and len(inside) == sizes[inside[0]]:
                    marked[name] = inside[0]
    return list(marked) if len(set(marked.values())) >= max(2, len(sizes) - 1) else []


def is_sorted_by_class(labels: Ints) -> bool:
    """The classes come in a few long blocks."""
    changes = np.count_nonzero(np.diff(labels))
    return bool(len(labels) >= FEWEST_ROWS and changes <= max(labels.max(), len(labels) / 25))


def _is_sorted_measurement(values: Floats) -> bool:
    """Sorted measurements thin out at an end, or repeat unevenly. A clock or a batch does not."""
    distinct, repeats = np.unique(values, return_counts=True)
    if len(distinct) < 0.9 * len(values):
        return bool(repeats.std() > 0.3 * repeats.mean())
    steps = np.diff(distinct)
    end = max(4, len(steps) // 10)
    return bool(max(np.median(steps[:end]), np.median(steps[-end:])) > 3 * np.median(steps))


def follows_row_order(column: Column, labels: Ints) -> bool:
    """A clock or a running number in a table sorted by class.

    It rises through the table and inside each class too, which a petal's length does not.
    """
    if not column.is_numeric or is_named_as_quantity(column.name):
        return False
    rows = np.flatnonzero(~np.isnan(column.values))
    if len(rows) < FEWEST_ROWS or column.distinct < 2 * (labels.max() + 1):
        return False
    ranks = pd.DataFrame({"row": rows, "value": column.values[rows]}).rank()
    within = ranks - ranks.groupby(labels[rows]).transform("mean")
    if not within.value.any() or abs(ranks.row.corr(ranks.value)) < 0.95:
        return False
    if abs(within.row.corr(within.value)) < 0.8:
        return False
    return bool(_CLOCK.search(column.name)) or not _is_sorted_measurement(column.present)


def _acts_as_subject(column: Column, labels: Ints) -> bool:
    """Unnamed subjects: many codes, each with a few rows of one class.

    They stand together or are numbered, unlike cities that tell the country; and their size
    says nothing of the class, unlike an age that tells who is retired.
    """
    is_present = ~pd.isna(column.values)
    values, labels = column.values[is_present], labels[is_present]
    if column.distinct < MANY_SUBJECTS or len(values) < 2 * column.distinct:
        return False
    mixed = _pairs(values, labels) - column.distinct
    commonest = np.bincount(labels).max() / len(labels)
    if mixed > column.distinct * (1 - commonest) / 10 or is_named_as_quantity(column.name):
        return False
    together = np.count_nonzero(values[1:] != values[:-1]) < 1.1 * column.distinct
    if not together and len(values) > FEW_VISITS * column.distinct:
        return False  # categories that tell the class
    if not column.is_numeric:
        stems = {re.sub(r"\d+", "#", value) for value in pd.unique(values)}
        return bool(together) or len(stems) == 1
    changes = np.count_nonzero(np.diff(labels[np.argsort(values, kind="stable")]))
    if changes > max(2 * (labels.max() + 1), column.distinct * (1 - commonest) / 2):
        return column.is_whole
    numbered = values.min() <= 1 and np.ptp(values) == column.distinct - 1
    return bool(together and numbered and column.is_whole)


def find_subject(columns: Mapping[str, Column], labels: Ints) -> str | None:
    """Return the column whose repeats mark rows from one patient, speaker or the like."""

    def can_group(column: Column, fewest: int) -> bool:
        if not fewest <= column.distinct < len(column.present):
            return False
        if column.is_numeric and not column.is_whole:
            return False
        return _pairs(column.values, labels) >= 2 * (labels.max() + 1)  # a class can be held out

    by_name = [
        n for n, c in columns.items() if _SUBJECT.fullmatch(n) and can_group(c, FEWEST_SUBJECTS)
    ]
    others = [
        name
        for name, column in columns.items()
        if can_group(column, MANY_SUBJECTS)
        and (is_named_as_id(name) or _acts_as_subject(column, labels))
    ]
    return min(by_name or others, key=lambda name: columns[name].distinct, default=None)
