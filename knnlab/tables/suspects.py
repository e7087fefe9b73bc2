"""Columns that may describe the row and not the thing: identifiers, clocks and groups.

Where name and values agree, that is certain. Any other such column is only a suspect, since its
values could as well be the real signal. `knnlab.evaluation.trial` settles those.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from knnlab.system.arrays import Floats, Ints
from knnlab.tables import names
from knnlab.tables.columns import Column
from knnlab.tables.values import NUMERAL

SELDOM_REPEATS = 0.8  # different values, as a share of the rows
FEW_VALUES, MANY_VALUES = 5, 10
FEW_VISITS = 20  # rows for each subject
LONGEST_CYCLE = 31  # up to this many numbers can be hours or days
FIVE_DIGITS = 10_000
FEWEST_MIXED = 4  # values that chance would spread over several classes
MOST_PARTS = 8  # words, numbers and separators at the start of a recording's name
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


def tells_the_class(values: pd.Series, target: pd.Series) -> bool:
    """Say whether a column tells anything about the class."""
    if values.dtype != "category" and values.nunique() > 4:
        values = pd.qcut(values, 4, duplicates="drop")
    counts = pd.crosstab(values, target)
    counts = counts.loc[counts.any(axis=1), counts.any()]
    return bool(min(counts.shape) > 1 and stats.chi2_contingency(counts).pvalue < 0.05)


def _is_sorted(labels: Ints) -> bool:
    """Whether the rows of each class stand together, or nearly so."""
    changes = np.count_nonzero(np.diff(labels))
    return len(labels) >= MANY_VALUES and bool(changes <= max(labels.max(), len(labels) / 25))


def _follows_the_rows(values: Floats, labels: Ints) -> bool:
    """It rises or falls through the table, and inside each class too, as a clock does."""
    ranks = pd.DataFrame({"row": np.arange(len(values)), "value": values}).rank()
    within = ranks - ranks.groupby(labels).transform("mean")
    if not within.value.any():
        return False
    return abs(ranks.row.corr(ranks.value)) > 0.95 and abs(within.row.corr(within.value)) > 0.8


def _has_one_class_each(values: np.ndarray, labels: Ints) -> bool:
    """Many values repeat, and the rows of each share a class, as chance would not have it."""
    codes, distinct = pd.factorize(values)
    if not max(FEW_VALUES, 2 * (labels.max() + 1)) <= len(distinct) <= len(values) / 2:
        return False
    shares = np.bincount(labels) / len(labels)
    by_chance = np.sum(1 - (shares ** np.bincount(codes)[:, None]).sum(axis=1))
    mixed = np.sum(pd.Series(labels).groupby(codes).nunique() > 1)
    return bool(by_chance > FEWEST_MIXED and mixed <= by_chance / 10)


def _looks_like_subjects(name: str, values: np.ndarray, labels: Ints) -> bool:
    """Each value has rows of one class, and something suggests that it names no category."""
    if not _has_one_class_each(values, labels):
        return False
    codes, distinct = pd.factorize(values, sort=True)
    stand_together = np.count_nonzero(np.diff(codes)) < 1.1 * len(distinct)
    if stand_together or names.PERHAPS_SUBJECT.fullmatch(name):
        return True
    if values.dtype == object:
        are_codes = len({NUMERAL.sub("#", value) for value in distinct}) == 1
        has_few_rows = len(values) <= MANY_VALUES * len(distinct)
        is_many = len(distinct) > LONGEST_CYCLE
        return len(distinct) >= MANY_VALUES and (are_codes or has_few_rows or is_many)
    others = 1 - np.bincount(labels).max() / len(labels)
    changes = np.count_nonzero(np.diff(labels[np.argsort(codes)]))  # few, if its size tells
    return len(distinct) > LONGEST_CYCLE and changes > max(FEWEST_MIXED, others * len(distinct) / 2)


def subjects_in(values: np.ndarray, labels: Ints) -> np.ndarray | None:
    """Return the subjects of names like voice_S01_3: the shortest start that has one class."""
    if values.dtype != object or len(pd.unique(values)) < SELDOM_REPEATS * len(values):
        return None
    parts = pd.Series(values).fillna("").str[:40].str.findall(r"\d+|[^\W\d_]+|[\W_]+")
    for count in range(1, MOST_PARTS):
        starts = parts.str[:count].str.join("").to_numpy(object)
        if _has_one_class_each(starts, labels):
            return starts
    return None


def _as_identifier(name: str, values: np.ndarray, labels: Ints) -> Verdict:
    """Judge a column that is an identifier by its name."""
    distinct = len(pd.unique(values))
    if distinct == len(values):
        return Verdict("identifier", is_certain=True)
    is_subject = names.SUBJECT.fullmatch(name) or names.PERHAPS_SUBJECT.fullmatch(name)
    most_rows = FEW_VISITS * distinct if is_subject else distinct / SELDOM_REPEATS
    if distinct >= max(MANY_VALUES, 2 * (labels.max() + 1)) and len(values) <= most_rows:
        return Verdict("group", is_certain=True)
    has_many = distinct >= (FEW_VALUES if is_subject else MANY_VALUES)
    return Verdict("group" if has_many or _looks_like_subjects(name, values, labels) else "feature")


def _as_words(column: Column, values: np.ndarray, labels: Ints, rows: int) -> Verdict:
    """Text that hardly ever repeats is of no use as a category, but numbers in it may be."""
    distinct = pd.unique(values)
    if _looks_like_subjects(column.name, values, labels):
        return Verdict("group")
    sentences = np.mean([bool(_SENTENCE.search(text[:200])) for text in distinct[:100]])
    role = "free text" if sentences > 0.5 else "identifier"
    if len(distinct) >= min(rows, max(MANY_VALUES, SELDOM_REPEATS * rows)):
        return Verdict(role, is_certain=not column.parts)
    return Verdict(role if len(distinct) >= max(5 * MANY_VALUES, rows / 2) else "feature")


def _as_whole_numbers(name: str, values: Floats, labels: Ints) -> Verdict:
    is_nameless = bool(names.NAMELESS.fullmatch(name))
    is_hinted = bool(names.PERHAPS_IDENTIFIER.fullmatch(name))
    if counts_rows(values):
        is_plain = np.ptp(values) == len(values) - 1 or bool((np.diff(values) > 0).all())
        is_named = is_nameless or is_hinted
        return Verdict("identifier", is_certain=bool(is_named and is_plain and values.min() <= 1))
    if is_hinted and np.mean(np.diff(values) == 1) > SELDOM_REPEATS:  # it starts again
        return Verdict("identifier")
    if len(np.unique(values)) < max(FEW_VALUES, SELDOM_REPEATS * len(values)) or values.min() < 0:
        return Verdict("group" if _looks_like_subjects(name, values, labels) else "feature")
    has_one_length = len(f"{values.min():.0f}") == len(f"{values.max():.0f}")
    middle = np.median(values)
    if middle >= FIVE_DIGITS and (is_nameless or has_one_length):
        may_measure = middle < 10 * FIVE_DIGITS and not _is_sorted(labels)
        if not (may_measure and tells_the_class(pd.Series(values), pd.Series(labels))):
            return Verdict("long number")
    return Verdict("identifier" if is_hinted else "feature")


def judge(column: Column, name: str, labels: Ints, originals: Ints) -> Verdict:
    """Return what a column seems to be, going by the `originals`, the rows that are no copies."""
    rows = originals[~pd.isna(column.values[originals])]
    values, labels = column.values[rows], labels[rows]
    if column.is_date:
        return Verdict("date")
    if len(pd.unique(values[:100])) <= 2 and len(pd.unique(values)) <= 2:
        return Verdict("feature")
    is_named = bool(names.IDENTIFIER.fullmatch(name))
    if not column.is_numeric:
        if subjects_in(values, labels) is not None:
            return Verdict("group")
        if is_named:
            return _as_identifier(name, values, labels)
        return _as_words(column, values, labels, len(originals))
    is_sorted = _is_sorted(labels)
    counts_each_class = is_sorted and (np.diff(values)[np.diff(labels) == 0] == 1).all()
    counts_subjects = names.PERHAPS_SUBJECT.fullmatch(name) and (np.diff(values) >= 0).all()
    if (is_named or counts_subjects) and column.is_whole:
        if counts_each_class:
            return Verdict("identifier", is_certain=True)
        return _as_identifier(name, values, labels)
    if names.QUANTITY.fullmatch(name) and not names.PERHAPS_IDENTIFIER.fullmatch(name):
        return Verdict("feature")
    verdict = _as_whole_numbers(name, values, labels) if column.is_whole else Verdict("feature")
    is_fine = column.distinct >= max(2 * (labels.max() + 1), len(values) / FEW_VISITS)
    may_be_a_clock = verdict.role == "feature" and is_sorted and is_fine
    if may_be_a_clock and (counts_each_class or _follows_the_rows(values, labels)):
        return Verdict("row order")
    return verdict
