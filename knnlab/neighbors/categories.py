"""Columns of categories as numbers, which scikit-learn's encoder takes far quicker than text."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from knnlab.neighbors.frames import category_text
from knnlab.system.arrays import Ints


def _factorized(column: pd.Series) -> tuple[Ints, list[str]]:
    """Return each row's place among the column's values, -1 if it is missing, and their texts."""
    places, values = pd.factorize(column)
    return places, list(map(category_text, np.asarray(values, object)))


class Categories(NamedTuple):
    """The number of each category of one column."""

    names: list[str]
    missing: int  # the number that a missing value gets; -1 if the column is empty and unmarked
    unknown: int = -1  # the number of a category that the training rows lack

    @classmethod
    def of(cls, column: pd.Series, mark_missing: bool) -> Self:
        """A missing value counts as the commonest category, or if it is marked as one more."""
        places, texts = _factorized(column)
        names, numbers = np.unique(np.array(texts, object), return_inverse=True)
        present = numbers[places[places >= 0]]
        if mark_missing and len(present) < len(column):
            return cls(names.tolist(), missing=len(names))
        return cls(
            names.tolist(), missing=int(np.bincount(present).argmax()) if len(present) else -1
        )

    def numbers(self, column: pd.Series) -> Ints:
        """Return each row's number."""
        places, texts = _factorized(column)
        number_of = {name: number for number, name in enumerate(self.names)}
        numbers = [number_of.get(text, self.unknown) for text in texts]
        return np.array([*numbers, self.missing])[places]
