"""A file's rows of cells. Each row is kept as one string, so that a long file stays small."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from knn_core import blocks
from knn_fast.threads import map_on_threads
from knnlab.system.errors import InputError
from knnlab.tables.source import LIMITS, check_limit
from knnlab.tables.values import MISSING, decimal_shown

NEXT_CELL, NEXT_ROW = "\x1f", "\x1e"  # ASCII's own separators, which no cell may hold
ROOM_FOR_NOTES = 100  # rows
SAMPLE_ROWS = 40
ROWS_AT_ONCE = 5000
# Before 3.1 pandas may misread a float's last bit unless it is told not to.
PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
EXACTLY = {"float_precision": "round_trip"} if PANDAS < (3, 1) else {}


def _measured(lines: list[str]) -> list[int]:
    """Return the columns of numbers that have a decimal point and seldom repeat.

    How those are spelt does not matter.
    """
    found = []
    for j, texts in enumerate(zip(*(line.split(NEXT_CELL) for line in lines), strict=True)):
        present = [text for text in texts if text not in MISSING]
        numbers = pd.to_numeric(present, errors="coerce")
        is_fine = np.isfinite(numbers).all() and 2 * len(set(present)) > len(texts)
        if is_fine and (numbers % 1).any() and decimal_shown(present[:20]) == ".":
            found.append(j)
    return found


def _parse(lines: list[str], width: int, measured: list[int]) -> pd.DataFrame:
    """Return rows of one width. A word among the measurements is a ValueError."""
    frame = pd.read_csv(
        io.BytesIO(NEXT_ROW.join([*lines, ""]).encode()),
        sep=NEXT_CELL,
        lineterminator=NEXT_ROW,
        quoting=csv.QUOTE_NONE,
        names=range(width),
        dtype=dict.fromkeys(range(width), object) | dict.fromkeys(measured, float),
        na_values=dict.fromkeys(measured, MISSING),
        keep_default_na=False,
        low_memory=False,
        **EXACTLY,
    )
    # pandas also takes "inf" for a number, and a column of nothing but True and False.
    numbers = frame[measured].to_numpy(float)
    has_others = ((numbers != 0) & (numbers != 1) & ~np.isnan(numbers)).any(axis=0)
    if np.isinf(numbers).any() or not (has_others | np.isnan(numbers).all(axis=0)).all():
        raise ValueError("the cells must be read as text")
    return frame


class Records(Sequence[list[str]]):
    """The rows that are filled. They are cut into cells only while they are looked at."""

    def __init__(self, numbered: Iterable[tuple[int, list[str]]]) -> None:
        self.lines: list[str] = []
        self.numbers: list[int] = []  # of the rows in the file
        self.lengths: list[int] = []
        self.blank: list[int] = []  # the numbers of the other rows
        for number, row in numbered:
            if not any(map(str.strip, row)):
                self.blank.append(number)
                continue
            line = NEXT_CELL.join(row)
            if "\0" in line or NEXT_ROW in line or line.count(NEXT_CELL) >= len(row):
                raise InputError(f"row {number} holds a control character; delete it")
            self.lines.append(line)
            self.numbers.append(number)
            self.lengths.append(len(row))
            check_limit("rows", len(self.lines) - ROOM_FOR_NOTES)
            if len(row) > LIMITS["columns"]:  # counting the empty cells of every row is slow
                check_limit("columns", len(row) - row.count(""))
        if not self.lines:
            raise InputError("it is empty")

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, i: int) -> list[str]:  # type: ignore[override]
        return self.lines[i].split(NEXT_CELL)

    def column(self, j: int, first: int = 0, last: int | None = None) -> list[str]:
        """Return cell j of those rows from `first` to `last` that have one."""
        rows = (line.split(NEXT_CELL, j + 1) for line in self.lines[first:last])
        return [row[j] for row in rows if j < len(row)]

    def _fitted(self, i: int, width: int, may_fill: bool) -> str:
        """Return a row with just so many cells."""
        if self.lengths[i] == width:
            return self.lines[i]
        row = self[i]
        if any(map(str.strip, row[width:])) or (len(row) < width and not may_fill):
            raise InputError(
                f"row {self.numbers[i]} has {len(row)} values, but the table has {width} columns"
            )
        return NEXT_CELL.join([*row, *[""] * width][:width])

    def frame(
        self, indices: list[int], width: int, may_fill: bool = True, parses_numbers: bool = False
    ) -> pd.DataFrame:
        """Return some rows as text. Measurements can be floats, if they hold no stray word."""
        if not indices:
            raise InputError("it has no rows of data")
        check_limit("rows", len(indices))
        check_limit("cells", len(indices) * width)
        lines = [self._fitted(i, width, may_fill) for i in indices]
        measured = _measured(lines[:SAMPLE_ROWS]) if parses_numbers else []
        parts = [lines[block] for block in blocks(len(lines), 1, ROWS_AT_ONCE)]
        try:
            frames = map_on_threads(partial(_parse, width=width, measured=measured), parts, None)
        except ValueError:
            frames = [_parse(part, width, measured=[]) for part in parts]
        return pd.concat(frames).set_axis([self.numbers[i] for i in indices])
