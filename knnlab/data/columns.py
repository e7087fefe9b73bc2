"""A column's values, and what they are: numbers, categories or ticks."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knnlab.data.values import MISSING, NO_NUMBER, category, clean, readings
from knnlab.system.errors import InputError

_PLAIN = re.compile(r"-?\d+(\.\d+)?")


class Kind(NamedTuple):
    """How a feature is read: as a number, a category or a tick."""

    name: str
    unit: str = ""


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
        # A bare 45 among percentages could be either 45% or 4500%.
        fits = np.isin(units, ["%"] if self.unit == "%" and unit in "%" else ["", unit.strip("%")])
        values = np.where(fits | (values == 0), values, np.nan)
        return values, np.isnan(values) & np.array([t not in NO_NUMBER for t in self.texts])

    @cached_property
    def is_numeric(self) -> bool:
        """Whether numbers prevail. A stray word does not change that; many codes do."""
        values, words = self._values(self.unit)
        numbers = ~np.isnan(values)
        plain_words = words & np.isnan(self._readings[0])  # not numbers in another unit
        codes = plain_words.sum() > 20 and 4 * plain_words.sum() > numbers.sum()
        # In a scale like 2, 3, 4, "5more" the word is a level, and as common as the rest.
        share = [
            0.05 if any(map(str.isdigit, t)) else 0.25
            for t in np.array(self.texts, object)[words][:9]
        ]
        if 0 < len(share) == words.sum() and len(self.texts) <= 10:
            codes = (self.counts[words] >= np.maximum(5, np.multiply(share, len(self.rows)))).all()
        prevail = (
            self.counts[numbers].sum() >= self.counts[words].sum() or numbers.sum() > words.sum()
        )
        return bool(numbers.any() and prevail and not codes)

    def numbers(self, unit: str) -> NDArray[np.float64]:
        """Return the values, NaN where missing. A word is an error that names its place."""
        values, words = self._values(unit)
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

    @property
    def is_tick(self) -> bool:
        """Whether its cells are either one mark, such as √, or blank."""
        return self.distinct == 1 and "" in self.texts and not self.has_strays

    @property
    def has_strays(self) -> bool:
        """Whether it is a column of numbers with a word among them."""
        return self.is_numeric and bool(self._values(self.unit)[1].any())

    def feature(self, kind: Kind) -> pd.Series:
        """Return the cells as numbers in a unit, as ticks (1 or 0), or as categories."""
        if kind.name == "number":
            return pd.Series(self.numbers(kind.unit), self.rows)
        if kind.name == "tick":
            marks = [0 if t in ("", "0") else np.nan if t in MISSING else 1 for t in self.texts]
            return pd.Series(np.array(marks, float)[self.codes], self.rows)
        # Excel spells its truth values in capitals, and pandas does not.
        texts = pd.Series(self.categories(), self.rows, "str")
        return texts.mask(texts.str.upper().isin(["TRUE", "FALSE"]), texts.str.upper()).astype(
            "category"
        )

    def kind(self, categorical: bool) -> Kind:
        """Return how this column is read as a feature."""
        if self.is_tick:
            return Kind("tick")
        return (
            Kind("number", self.unit) if self.is_numeric and not categorical else Kind("category")
        )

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
