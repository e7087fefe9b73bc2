"""A file's rows of text cells. Each is kept as one string, so that a long file stays small."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from knn_core import blocks
from knn_fast.threads import map_on_threads
from knnlab.system.errors import InputError
from knnlab.tables.source import check_limit
from knnlab.tables.values import MISSING, decimal_shown

NEXT_CELL, NEXT_ROW = "\x1f", "\x1e"  # ASCII's own separators, which no cell may hold
ROOM_FOR_NOTES = 100  # rows
SAMPLE_ROWS = 40
ROWS_AT_ONCE = 5000
# Before 3.1 pandas may misread a float's last bit unless it is told not to.
PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
EXACTLY = {"float_precision": "round_trip"} if PANDAS < (3, 1) else {}


class Rows(Sequence[list[str]]):
    """Rows that are cut into cells only while they are looked at."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, i: int | slice) -> Any:
        return Rows(self.lines[i]) if isinstance(i, slice) else self.lines[i].split(NEXT_CELL)


def _holds_measurements(texts: Sequence[str]) -> bool:
    """Numbers with a decimal point that seldom repeat. How they are spelt does not matter."""
    present = [text for text in texts if text not in MISSING]
    numbers = pd.to_numeric(present, errors="coerce")
    if not np.isfinite(numbers).all() or 2 * len(set(present)) <= len(texts):
        return False
    return bool((numbers % 1).any()) and decimal_shown(present[:20]) == "."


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


class Records:
    """The rows that are filled, with their numbers and lengths; and the numbers of the others."""

    def __init__(self, numbered: Iterable[tuple[int, list[str]]]) -> None:
        self.rows = Rows([])
        self.numbers: list[int] = []
        self.lengths: list[int] = []
        self.blank: list[int] = []
        cells = 0
        for number, row in numbered:
            if not any(map(str.strip, row)):
                self.blank.append(number)
                continue
            line = NEXT_CELL.join(row)
            if "\0" in line or NEXT_ROW in line or line.count(NEXT_CELL) >= len(row):
                raise InputError(f"row {number} holds a control character; delete it")
            self.rows.lines.append(line)
            self.numbers.append(number)
            self.lengths.append(len(row))
            cells += len(row)
            check_limit("rows", len(self.numbers) - ROOM_FOR_NOTES)
            check_limit("columns", len(row) - row.count(""))
            check_limit("cells", cells)
        if not self.rows:
            raise InputError("it is empty")

    def starts(self, count: int, places: slice) -> Iterator[list[str]]:
        """Yield the first `count` cells of some rows."""
        return (line.split(NEXT_CELL, count)[:count] for line in self.rows.lines[places])

    def _fitted(self, i: int, width: int, may_fill: bool) -> str:
        """Return a row with just so many cells."""
        row = self.rows[i]
        if any(map(str.strip, row[width:])) or (len(row) < width and not may_fill):
            raise InputError(
                f"row {self.numbers[i]} has {len(row)} values, but the table has {width} columns"
            )
        return NEXT_CELL.join([*row, *[""] * width][:width])

    def frame(
        self, places: list[int], width: int, may_fill: bool = True, parses_numbers: bool = False
    ) -> pd.DataFrame:
        """Return some rows as text. Measurements can be floats, if they hold no stray word."""
        if not places:
            raise InputError("it has no rows of data")
        check_limit("rows", len(places))
        check_limit("cells", len(places) * width)
        lines = [
            self.rows.lines[i] if self.lengths[i] == width else self._fitted(i, width, may_fill)
            for i in places
        ]
        sample = zip(*Rows(lines[:SAMPLE_ROWS]), strict=True) if parses_numbers else []
        measured = [i for i, texts in enumerate(sample) if _holds_measurements(texts)]
        parts = [lines[block] for block in blocks(len(lines), 1, ROWS_AT_ONCE)]
        try:
            frames = map_on_threads(partial(_parse, width=width, measured=measured), parts, None)
        except ValueError:
            frames = [_parse(part, width, measured=[]) for part in parts]
        return pd.concat(frames).set_axis([self.numbers[i] for i in places])
