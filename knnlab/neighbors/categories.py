"""Columns of categories as numbers, which scikit-learn's encoder takes far quicker than text."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from knnlab.neighbors.frames import category_text
from knnlab.system.arrays import Ints

MAX_CATEGORIES = 50  # a column's rarer categories share one number


def _factorized(column: pd.Series) -> tuple[Ints, list[str]]:
    """Return each row's place among the column's values, -1 if it is missing, and their texts."""
    places, values = pd.factorize(column)
    return places, list(map(category_text, np.asarray(values, object)))


class Categories(NamedTuple):
    """The number of each category of one column."""

    names: list[str]
    missing: int  # the number that a missing value gets; -1 if the column is empty and unmarked
    unknown: int  # the number of any other category; -1 unless the rare ones are pooled

    @classmethod
    def of(cls, column: pd.Series, mark_missing: bool) -> Self:
        """A missing value counts as the commonest category, or if it is marked as one more."""
        places, texts = _factorized(column)
        counts = pd.Series(np.bincount(places[places >= 0], minlength=len(texts)), texts)
        ranked = counts.groupby(level=0).sum().sort_values(ascending=False, kind="stable").index
        is_pooled = len(ranked) > MAX_CATEGORIES
        names = sorted(ranked[: MAX_CATEGORIES - is_pooled])
        missing = names.index(ranked[0]) if names else -1
        if mark_missing and (places < 0).any():
            missing = len(names) + is_pooled
        return cls(names, missing, unknown=len(names) if is_pooled else -1)

    @property
    def width(self) -> int:
        """How many numbers are in use."""
        return max(len(self.names), self.missing + 1, self.unknown + 1)

    def numbers(self, column: pd.Series) -> Ints:
        """Return each row's number."""
        places, texts = _factorized(column)
        number_of = {name: number for number, name in enumerate(self.names)}
        numbers = [number_of.get(text, self.unknown) for text in texts]
        return np.array([*numbers, self.missing])[places]
