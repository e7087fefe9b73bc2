"""Columns that describe the row and not the thing: identifiers, dates, constants.

In a table sorted by class they give the answer away.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from knn_fast.arrays import Ints
from knnlab.data.columns import Column
from knnlab.data.copies import find_copies
from knnlab.data.values import DATE, MISSING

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


def _counts_rows(column: Column, rows: int, first: bool, labels: Ints) -> bool:
    """Whether whole numbers run like row numbers, or are long codes."""
    values, distinct = column.present.astype(float), column.distinct
    breaks = np.flatnonzero(np.diff(values) != 1)
    per_class = np.array_equal(breaks, np.flatnonzero(np.diff(labels)))
    if distinct >= 4 and per_class and 3 * len(breaks) < len(values):
        return True
    share = distinct / max(1, rows * len(values) / len(column.rows))  # of what could differ
    if _ID_HINT.fullmatch(column.name) and share > 0.8:
        return True
    if distinct < 6 or share < 0.85:
        return False
    low, middle, high = np.percentile(values, [0, 50, 100])
    same_length = low > 0 and len(f"{low:.0f}") == len(f"{high:.0f}")
    if (same_length and low >= 1e7) or (middle >= 1e5 and (first or high - low < low / 100)):
        return True
    if share < 1:
        return len(breaks) < 0.2 * len(values)
    steps = np.diff(pd.unique(values))
    in_order = (steps > 0).all() or (steps < 0).all()
    dense = high - low < 1.1 * distinct or len(breaks) < 0.2 * len(values)
    # With rows deleted, numbering still starts near 1 or is long. Sorted ages do neither.
    gappy = in_order and (first or high - low < 3 * distinct) and not 5 < low < 1000
    return bool(dense or gappy)


def _reason(column: Column, rows: int, first: bool, labels: Ints) -> str | None:
    if not column.distinct:
        return "empty"
    if column.distinct == 1 and not column.is_tick and not column.has_strays:
        return "constant"
    if column.is_numeric and not column.is_whole:
        return None
    texts = [text for text in column.texts if text not in MISSING]
    if sum(bool(DATE.match(text)) for text in texts) > len(texts) * (
        0.9 if column.is_numeric else 0.5
    ):
        return "date"
    if _ID_NAME.fullmatch(column.name) and column.distinct > 2:
        return "identifier"
    if column.is_numeric:
        return "identifier" if _counts_rows(column, rows, first, labels) else None
    seldom_repeats = column.distinct >= min(rows, max(10, 0.8 * rows), max(50, rows / 2))
    return "identifier" if seldom_repeats else None


def unusable(columns: Mapping[str, Column], labels: Ints) -> dict[str, str]:
    """Return the columns that should not be features, each with its reason."""
    first, n = next(iter(columns)), len(labels)

    def reasons(rows: int) -> dict[str, str]:
        found = {name: _reason(c, rows, name == first, labels) for name, c in columns.items()}
        return {name: reason for name, reason in found.items() if reason}

    # In a table pasted twice even an identifier repeats, so count the rows less their copies.
    plain = reasons(n)
    codes = {name: c.codes for name, c in columns.items() if name not in plain}
    rows = int(np.sum(find_copies(pd.DataFrame(codes), labels) == np.arange(n))) if codes else n
    return plain if rows == n else plain | reasons(rows)
