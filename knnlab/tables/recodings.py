"""Columns that are the label, written another way."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from knnlab.system.arrays import Ints
from knnlab.tables.columns import Column

FEWEST_ROWS = 10  # for a pattern in them to be more than chance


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
