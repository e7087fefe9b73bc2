"""Long text files, whose measurements pandas parses without making a string of each cell."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import overload

import numpy as np
import pandas as pd

from knn_core import blocks
from knnlab.system.engines import map_on_threads
from knnlab.tables.layout import ROOM_FOR_NOTES, Records
from knnlab.tables.limits import check_limit
from knnlab.tables.values import MISSING, decimal_shown

# Before 3.1 pandas may misread a float's last bit unless it is told not to.
PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
EXACTLY = {"float_precision": "round_trip"} if PANDAS < (3, 1) else {}
SAMPLE_ROWS = 40
ROWS_AT_ONCE = 5000
LONGEST_CELL = 100_000  # characters; the csv module refuses a cell of not many more


class Lines(Sequence[list[str]]):
    """Rows of one line each, which are cut into cells only while they are looked at."""

    def __init__(self, lines: list[str], separator: str) -> None:
        self.lines, self.separator = lines, separator

    def cells(self, line: str, wanted: int = -1) -> list[str]:
        """Return a line's cells. Beyond the `wanted` first ones, it may stay uncut."""
        if '"' in line:
            return next(csv.reader([line], delimiter=self.separator))
        return line.split(self.separator, wanted)

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[list[str]]:
        return map(self.cells, self.lines)

    @overload
    def __getitem__(self, i: int) -> list[str]: ...

    @overload
    def __getitem__(self, i: slice) -> Lines: ...

    def __getitem__(self, i: int | slice) -> list[str] | Lines:
        if isinstance(i, slice):
            return Lines(self.lines[i], self.separator)
        return self.cells(self.lines[i])


def rows_as_lines(lines: Iterable[str], separator: str) -> list[str] | None:
    """Return the lines without their ends, or None unless each is plainly one row."""
    cut = re.escape(separator)
    cell = f'(?:"(?:[^"]|""){{0,{LONGEST_CELL}}}+"|[^"{cut}]{{0,{LONGEST_CELL}}}+)'
    well_quoted = re.compile(f"{cell}(?:{cut}{cell})*+")
    rows = []
    for line in lines:
        row = line.removesuffix("\n")
        if "\0" in row or ('"' in row and (separator == " " or not well_quoted.fullmatch(row))):
            return None
        rows.append(" ".join(row.split()) if separator == " " else row)
    return rows


def _holds_measurements(texts: Sequence[str]) -> bool:
    """Numbers with a decimal point that seldom repeat. How they are spelt does not matter."""
    present = [text for text in texts if text not in MISSING]
    numbers = pd.to_numeric(present, errors="coerce")
    if not np.isfinite(numbers).all() or 2 * len(set(present)) <= len(texts):
        return False
    return bool((numbers % 1).any()) and decimal_shown(present[:20]) == "."


def _parse(rows: Lines, measured: list[int]) -> pd.DataFrame:
    """Return rows of one width. A word among the measurements is a ValueError."""
    columns = range(len(rows[0]))
    frame = pd.read_csv(
        io.BytesIO("\n".join(rows.lines).encode()),
        sep=rows.separator,
        names=columns,
        dtype=dict.fromkeys(columns, object) | dict.fromkeys(measured, float),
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


class LineRecords(Records):
    """The rows of a long file that has a row on each line."""

    rows: Lines

    def __init__(self, lines: list[str], separator: str) -> None:
        filled = re.compile(f'[^\\s"{re.escape(separator)}]')
        self.rows, self.numbers, self.blank = Lines([], separator), [], []
        for number, line in enumerate(lines, 1):
            if filled.search(line) or any(map(str.strip, self.rows.cells(line))):
                self.rows.lines.append(line)
                self.numbers.append(number)
            else:
                self.blank.append(number)
        check_limit("rows", len(self.rows) - ROOM_FOR_NOTES)
        for row in self.rows[:SAMPLE_ROWS]:
            check_limit("columns", len(row) - row.count(""))

    def starts(self, count: int, places: slice) -> Iterator[list[str]]:
        return (self.rows.cells(line, count)[:count] for line in self.rows.lines[places])

    def lengths(self) -> list[int]:
        return [
            len(self.rows.cells(line)) if '"' in line else line.count(self.rows.separator) + 1
            for line in self.rows.lines
        ]

    def frame(self, lengths: dict[int, int], width: int, separator: str | None) -> pd.DataFrame:
        """Return the table, with its measurements as floats if they hold no stray word."""
        if set(lengths.values()) != {width}:
            return super().frame(lengths, width, separator)
        body = Lines([self.rows.lines[i] for i in lengths], self.rows.separator)
        sample = zip(*body[:SAMPLE_ROWS], strict=True)
        measured = [i for i, texts in enumerate(sample) if _holds_measurements(texts)]
        parts = [body[block] for block in blocks(len(body), 1, ROWS_AT_ONCE)]
        try:
            frame = pd.concat(map_on_threads(partial(_parse, measured=measured), parts, None))
        except ValueError:
            return super().frame(lengths, width, separator)
        return frame.set_axis([self.numbers[i] for i in lengths])
