"""Columns that describe the row and not the thing: identifiers, dates, constants."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from scipy import stats

from knnlab.system.arrays import Floats, Ints
from knnlab.tables.columns import Column
from knnlab.tables.values import DATE, MISSING

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|(row|sample|case|serial)[\W_]?(id|no\.?|num(ber)?))"
    r"|.*[^A-Z]I[Dd]|.*(序号|编号|学号|考号|工号|行号|卡号|账号|单号|证号|样本号|序列号|姓名)"
)
# These names count only if the values seldom repeat.
_ID_HINT = re.compile(
    r"(?i:index|idx|row|#|unnamed: \d+|(.*[\W_])?(no|nr|num|number|code)\.?"
    r"|(user|patient|student|customer|sample|subject|employee|record|person)(id|no|number))"
    r"|.*[a-z](No|Num|Number|Code)|.*(号|码|电话|索引)"
)
_QUANTITY = re.compile(
    r"(?i)(?<![a-z])(age|height|weight|length|width|size|area|price|cost|income|salary|revenue"
    r"|amount|score|pressure|temp(erature)?|population)s?(?![a-z])"
    r"|年龄|身高|体重|长度|宽度|面积|价|收入|工资|额|成绩|分数|总分|压|温度|人口|量"
)
FEWEST_VALUES = 6  # for a run of numbers to be more than chance


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def is_named_as_quantity(name: str) -> bool:
    """A name like age or 价格. No rule that goes by values leaves such a column out."""
    return bool(_QUANTITY.search(name)) and not _ID_HINT.fullmatch(name)


def _is_date(column: Column) -> bool:
    if column.typed or (column.is_numeric and not column.is_whole):
        return False
    texts = [text for text in column.texts[:1000] if text not in MISSING]
    dates = sum(bool(DATE.match(text)) for text in texts)
    return dates > len(texts) * (0.9 if column.is_numeric else 0.5)


def counts_rows(values: Floats) -> bool:
    """Row numbers, even if sorted another way since, or with a few rows deleted."""
    distinct = np.unique(values)
    if len(distinct) < max(FEWEST_VALUES, 0.85 * len(values)):
        return False
    unit_steps = np.mean(np.diff(distinct) == 1)
    in_order = (np.diff(values) > 0).all() or (np.diff(values) < 0).all()
    # Numbering starts near 1, or is long. Sorted ages do neither.
    numbered = in_order and not 5 < distinct[0] < 1000
    return bool(unit_steps >= (0.5 if numbered else 0.9))


def _counts_each_class(values: Floats, labels: Ints) -> bool:
    """Row numbers that start again, or jump, just where the class changes."""
    breaks = np.flatnonzero(np.diff(values) != 1)
    same_places = np.array_equal(breaks, np.flatnonzero(np.diff(labels)))
    return same_places and 3 * len(breaks) < len(values)


def _is_long_code(values: Floats, labels: Ints) -> bool:
    """Telephone or registration numbers: long, all different, and alike in their first digits.

    A pressure is long and narrow too, but it is bell-shaped or tells the classes apart.
    """
    if len(np.unique(values)) < max(FEWEST_VALUES, 0.98 * len(values)) or values.min() < 1e4:
        return False
    digits = np.floor(np.log10(values)).astype(int) + 1
    bands = [values[digits == length] for length in np.unique(digits)]
    spread = max(np.ptp(band) / band.min() for band in bands)
    if digits.min() >= 8 and spread < 0.001:  # nothing is measured so finely
        return True
    is_bell = stats.kurtosis(max(bands, key=len)) > -0.5
    if is_bell or not (spread < 0.05 or (len(bands) == 1 and digits[0] >= 10)):
        return False
    by_class = [values[labels == c] for c in np.unique(labels)]
    return len(by_class) < 2 or bool(stats.kruskal(*by_class).pvalue > 0.01)


def _is_identifier(column: Column, labels: Ints, originals: Ints) -> bool:
    if column.is_numeric and not column.is_whole:
        return False
    if is_named_as_id(column.name):
        return column.distinct > 2
    rows = originals[~pd.isna(column.values[originals])]
    distinct = len(pd.unique(column.values[rows]))
    if not column.is_numeric:  # names, or free text
        n = len(originals)
        return distinct >= min(n, max(10, 0.8 * n), max(50, n / 2))
    if _ID_HINT.fullmatch(column.name) and distinct > 0.8 * len(rows):
        return True
    if is_named_as_quantity(column.name) or distinct < 4:
        return False
    values, labels = column.values[rows], labels[rows]
    return (
        counts_rows(values) or _counts_each_class(values, labels) or _is_long_code(values, labels)
    )


def reason_to_leave_out(column: Column, labels: Ints, originals: Ints) -> str | None:
    """Return why a column says nothing about the thing, going by the rows that are no copies."""
    if not column.distinct:
        return "empty"
    if column.distinct == 1 and not column.is_tick and not column.has_strays:
        # A number that is either there or not is a tick in all but name.
        return "constant" if len(column.present) == len(column.rows) or not column.typed else None
    if _is_date(column):
        return "date"
    return "identifier" if _is_identifier(column, labels, originals) else None
