"""Columns that may describe the row and not the thing: identifiers, clocks and groups.

Where name and values agree, that is certain. Any other such column is only a suspect, since its
values could as well be the real signal. `knnlab.evaluation.trial` settles those.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from knnlab.system.arrays import Floats, Ints
from knnlab.tables import names
from knnlab.tables.columns import Column

SELDOM_REPEATS = 0.8  # different values, as a share of the rows
FEW_VALUES, MANY_VALUES = 5, 10
FEW_VISITS = 20  # rows for each subject
LONGEST_CYCLE = 31  # up to this many numbers can be hours or days
LONG_NUMBER = 10_000
_SENTENCE = re.compile(
    r"[\u4e00-\u9fff]{4}|[a-zà-ÿа-я] [a-zà-ÿа-я]|(\S+ ){4}"
)  # and no person's name


class Verdict(NamedTuple):
    role: str
    is_certain: bool = False


def counts_rows(values: Floats) -> bool:
    """Row numbers, even if sorted another way since, or with some rows deleted."""
    distinct = len(np.unique(values))
    return distinct > max(FEW_VALUES, 0.95 * len(values)) and bool(np.ptp(values) < 2 * distinct)


def _follows_the_rows(values: Floats, labels: Ints) -> bool:
    """In a table sorted by class, it rises or falls inside each class too, as a clock does."""
    is_same_class = np.diff(labels) == 0
    if len(labels) < MANY_VALUES or np.sum(~is_same_class) > max(labels.max(), len(labels) / 25):
        return False
    if (np.diff(values)[is_same_class] == 1).all():  # it counts each class's rows
        return True
    ranks = pd.DataFrame({"row": np.arange(len(values)), "value": values}).rank()
    within = ranks - ranks.groupby(labels).transform("mean")
    if not within.value.any():
        return False
    return abs(ranks.row.corr(ranks.value)) > 0.95 and abs(within.row.corr(within.value)) > 0.8


def _looks_like_subjects(values: np.ndarray, labels: Ints) -> bool:
    """Each value has rows of one class. They stand together, or the values are arbitrary codes."""
    codes, distinct = pd.factorize(values, sort=True)
    others = 1 - np.bincount(labels).max() / len(labels)
    mixed = len(np.unique(codes * (labels.max() + 1) + labels)) - len(distinct)
    if len(distinct) < max(FEW_VALUES, 2 * (labels.max() + 1)) or len(values) < 2 * len(distinct):
        return False
    if mixed > others * len(distinct) / 10:
        return False
    if np.count_nonzero(np.diff(codes)) < 1.1 * len(distinct):
        return True
    if values.dtype == object:
        stems = {re.sub(r"\d+", "#", value) for value in distinct}
        return len(distinct) >= MANY_VALUES and len(stems) == 1
    changes = np.count_nonzero(np.diff(labels[np.argsort(codes)]))  # few, if its size tells
    return len(distinct) > LONGEST_CYCLE and changes > others * len(distinct) / 2


def _as_identifier(name: str, values: np.ndarray, labels: Ints) -> Verdict:
    """Judge a column that is named like an identifier."""
    distinct = len(pd.unique(values))
    if distinct == len(values):
        return Verdict("identifier", is_certain=True)
    is_subject = bool(names.SUBJECT.fullmatch(name))
    most_rows = FEW_VISITS * distinct if is_subject else distinct / SELDOM_REPEATS
    if distinct >= max(MANY_VALUES, 2 * (labels.max() + 1)) and len(values) <= most_rows:
        return Verdict("group", is_certain=True)
    has_many = distinct >= (FEW_VALUES if is_subject else MANY_VALUES)
    return Verdict("group" if has_many or _looks_like_subjects(values, labels) else "feature")


def _as_words(values: np.ndarray, labels: Ints, rows: int) -> Verdict:
    """Text that hardly ever repeats is of no use as a category, whatever it is."""
    distinct = pd.unique(values)
    sentences = np.mean([bool(_SENTENCE.search(text[:200])) for text in distinct[:100]])
    role = "free text" if sentences > 0.5 else "identifier"
    if len(distinct) >= min(rows, max(MANY_VALUES, SELDOM_REPEATS * rows)):
        return Verdict(role, is_certain=True)
    if _looks_like_subjects(values, labels):
        return Verdict("group")
    return Verdict(role if len(distinct) >= max(5 * MANY_VALUES, rows / 2) else "feature")


def _as_whole_numbers(name: str, values: Floats, labels: Ints) -> Verdict:
    is_nameless, is_hinted = (
        names.NAMELESS.fullmatch(name),
        names.PERHAPS_IDENTIFIER.fullmatch(name),
    )
    if counts_rows(values):
        is_plain = np.ptp(values) == len(values) - 1 or bool((np.diff(values) > 0).all())
        is_named = bool(is_nameless or is_hinted)
        return Verdict("identifier", is_certain=bool(is_named and is_plain and values.min() <= 1))
    if len(np.unique(values)) < max(FEW_VALUES, SELDOM_REPEATS * len(values)) or values.min() < 0:
        return Verdict("group" if _looks_like_subjects(values, labels) else "feature")
    has_one_length = len(f"{values.min():.0f}") == len(f"{values.max():.0f}")
    if np.median(values) >= LONG_NUMBER and (is_nameless or has_one_length):
        return Verdict("long number")
    return Verdict("identifier" if is_hinted else "feature")


def judge(column: Column, labels: Ints, originals: Ints) -> Verdict:
    """Return what a column seems to be, going by the `originals`, the rows that are no copies."""
    rows = originals[~pd.isna(column.values[originals])]
    name, values, labels = column.name, column.values[rows], labels[rows]
    if column.is_date:
        return Verdict("date")
    if len(pd.unique(values[:100])) <= 2 and len(pd.unique(values)) <= 2:
        return Verdict("feature")
    if names.names_an_identifier(name) and (column.is_whole or not column.is_numeric):
        return _as_identifier(name, values, labels)
    if not column.is_numeric:
        return _as_words(values, labels, len(originals))
    if names.QUANTITY.fullmatch(name) and not names.PERHAPS_IDENTIFIER.fullmatch(name):
        return Verdict("feature")
    verdict = _as_whole_numbers(name, values, labels) if column.is_whole else Verdict("feature")
    is_fine = column.distinct >= 2 * (labels.max() + 1)
    if verdict.role == "feature" and is_fine and _follows_the_rows(values, labels):
        return Verdict("row order")
    return verdict
