"""A column's values, and what the column is: numbers, categories, dates or identifiers."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError
from .values import DATE, MISSING, NO_NUMBER, category, clean, readings

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|(row|sample|case|serial)[\W_]?(id|no\.?|num(ber)?))"
    r"|.*[^A-Z]I[Dd]|.*(序号|编号|学号|工号|行号|卡号|账号|单号|证号|样本号|序列号|姓名)"
)
_COUNTER_NAME = re.compile(r"(?i)index|idx|no\.?|nr\.?|row|#|unnamed: \d+|索引")
_PLAIN = re.compile(r"-?\d+(\.\d+)?")


class Column:
    """One column's cells. Each different text is looked at once."""

    def __init__(self, cells: pd.Series, decimal: str | None) -> None:
        self.name, self.rows, self.decimal = str(cells.name), cells.index, decimal
        self.codes, raw = pd.factorize(cells.to_numpy())
        self.texts = [clean(text) for text in raw]
        self.counts = np.bincount(self.codes)

    @cached_property
    def _readings(self) -> tuple[NDArray[np.float64], list[str], NDArray[np.bool_]]:
        """Each text's value, its unit, and whether its decimal mark is in doubt."""
        values, units = np.full(len(self.texts), np.nan), [""] * len(self.texts)
        doubtful = np.zeros(len(self.texts), bool)
        for i, text in enumerate(self.texts):
            if self.decimal != "," and len(text) < 300 and _PLAIN.fullmatch(text):
                values[i] = float(text)
                continue
            found, units[i] = readings(text)
            if found:
                values[i] = found.get(self.decimal or ".", next(iter(found.values())))
                doubtful[i] = not self.decimal and "," in text and len(set(found.values())) > 1
        return values, units, doubtful

    @cached_property
    def unit(self) -> str:
        """The unit, such as cm, that most of the numbers carry."""
        values, units, _ = self._readings
        weights: Counter[str] = Counter()
        for i in np.flatnonzero(~np.isnan(values)):
            weights[units[i]] += self.counts[i]
        return weights.most_common(1)[0][0] if weights else ""

    def _values(self, unit: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Each text's value, and whether it is a word instead."""
        values, units, _ = self._readings
        values = np.where([u in ("", unit) for u in units], values, np.nan)
        return values, np.isnan(values) & np.array([t not in NO_NUMBER for t in self.texts])

    @cached_property
    def is_numeric(self) -> bool:
        """Whether numbers prevail. A stray word does not change that; many codes do."""
        values, words = self._values(self.unit)
        numbers = ~np.isnan(values)
        codes = words.sum() > 20 and 4 * words.sum() > numbers.sum()
        prevail = (
            self.counts[numbers].sum() >= self.counts[words].sum() or numbers.sum() > words.sum()
        )
        return bool(numbers.any() and prevail and not codes)

    def numbers(self, unit: str | None = None) -> NDArray[np.float64]:
        """Return the values, NaN where missing. A word is an error that names its place."""
        values, words = self._values(self.unit if unit is None else unit)
        for faults, advice in (
            (words, "is not a number; mend or empty it, or use --ignore or --categorical"),
            (self._readings[2], "can be read two ways; give --decimal . or --decimal ,"),
        ):
            rows = np.flatnonzero(faults[self.codes])
            if len(rows):
                text = self.texts[self.codes[rows[0]]]
                more = f" ({len(rows) - 1} more in this column)" * (len(rows) > 1)
                raise InputError(
                    f"row {self.rows[rows[0]]}, column {self.name!r}: {text[:40]!r} {advice}{more}"
                )
        return values[self.codes]

    def categories(self) -> NDArray[np.object_]:
        """Return the texts, None where missing."""
        return np.array([category(text) for text in self.texts], object)[self.codes]

    @cached_property
    def present(self) -> NDArray[np.float64] | NDArray[np.object_]:
        """The values that are there, in order, less any stray words."""
        values = self._values(self.unit)[0][self.codes] if self.is_numeric else self.categories()
        return values[~pd.isna(values)]

    @cached_property
    def distinct(self) -> int:
        """The number of different values."""
        return len(pd.unique(self.present))

    @property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers."""
        return self.is_numeric and not (self.present % 1).any()

    def _counts_rows(self, rows: int, first: bool) -> bool:
        """Whether whole numbers run like row numbers, in order or not."""
        values, steps = self.present, np.diff(self.present)
        if self.distinct < 4:
            return False
        # Counting may start again for each class, or where the table was pasted again.
        if (steps == 1).mean() >= 0.8 and self.distinct >= min(rows, 8):
            return True
        if self.distinct < max(rows - len(self.rows) + len(values), 8):
            return False
        order = np.diff(pd.unique(values))
        in_order = (order > 0).all() or (order < 0).all()
        long = np.log10(np.abs(values) + 0.5).astype(int)
        dense = float(np.ptp(values.astype(float))) < self.distinct * (3 if in_order else 1.1)
        return bool(dense or (first and (in_order or long.min() == long.max() >= 6)))

    def why_no_feature(self, rows: int, first: bool) -> str | None:
        """Return why this should not be a feature in a table of so many different rows."""
        if not self.distinct:
            return "empty"
        if self.distinct == 1 and not (self.is_numeric and self._values(self.unit)[1].any()):
            return "constant"
        if _ID_NAME.fullmatch(self.name) and (self.is_whole or not self.is_numeric):
            return "identifier"
        if self.is_numeric:
            counter = _COUNTER_NAME.fullmatch(self.name) and 2 * self.distinct > rows
            return (
                "identifier"
                if self.is_whole and (counter or self._counts_rows(rows, first))
                else None
            )
        texts = [text for text in self.texts if text not in MISSING]
        if 2 * sum(bool(DATE.match(text)) for text in texts) > len(texts):
            return "date"
        return "identifier" if self.distinct >= min(rows, max(20, rows / 2)) else None

    def looks_like_classes(self) -> bool:
        """Whether a few values each cover several rows."""
        n = len(self.present)
        if self.is_numeric:
            return self.is_whole and 2 <= self.distinct <= max(2, min(n / 4, max(10, n**0.5 / 2)))
        return 2 <= self.distinct <= max(2, n * 2 / 3)

    def is_continuous(self) -> bool:
        """Whether it holds measurements, which cannot be classes."""
        n = len(self.present)
        if self.is_whole:
            return self.distinct > max(2, min(n / 2, max(20, n / 8)))
        return self.is_numeric and self.distinct > max(2, min(10, n / 4))
