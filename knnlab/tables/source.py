"""A user's file: its bytes, its text, and its rows of cells.

Each row is kept as one string, so that a long file stays small.
"""

from __future__ import annotations

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from encodings import normalize_encoding
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from knn_core import blocks
from knn_fast.threads import map_on_threads
from knnlab.system.errors import Advice, InputError
from knnlab.tables.values import MISSING, decimal_shown

LIMITS = {
    "bytes": 500_000_000,  # of a file, and of what a .gz or .zip unpacks to
    "bytes of XML": 2_000_000_000,  # inside a workbook
    "rows": 200_000,
    "columns": 10_000,
    "cells": 60_000_000,
    "classes": 1000,
    "pixels in a file": 25_000_000,
    "pixels an image": 65_536,  # as features, after any shrinking
}


def check_limit(what: str, count: float, *advice: str | Advice) -> None:
    """Refuse more of something than its limit."""
    if count > LIMITS[what]:
        raise InputError(f"it has more than the limit of {LIMITS[what]:,} {what}", *advice)


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is too long, too wide or too large."""
    check_limit("rows", rows)
    check_limit("columns", columns)
    check_limit("cells", rows * columns)


UTF8_NAME = 0x800  # the flag by which a zip says that a name is UTF-8


def guess_encoding(data: bytes, stated: str | None = None) -> str:
    """Return the first that fits: the stated one, a byte order mark's, UTF-8, GB2312, chardet's.

    Most Western text is valid GBK too, but not GB2312. The latter is read as Windows writes it.
    """
    found = UnicodeDammit(data, [stated] if stated else [], user_encodings=["utf-8", "gb2312"])
    return (found.original_encoding or "utf-8").replace("gb2312", "gbk")


@contextmanager
def opening_as(what: str) -> Iterator[None]:
    """Turn a library's complaint about a damaged file, of whatever class, into ours."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"it cannot be opened as {what} ({error})") from None


def is_clutter(name: str) -> bool:
    """Say whether a path is something that a system leaves in folders and archives."""
    parts = PurePosixPath(name).parts
    return any(p.startswith(".") or p in ("__MACOSX", "Thumbs.db", "desktop.ini") for p in parts)


@dataclass(frozen=True)
class Source:
    """The content of a file, or of what was packed in it."""

    path: Path
    data: bytes
    stated_encoding: str | None = None

    @classmethod
    def from_file(cls, path: Path, encoding: str | None = None) -> Source:
        if not path.is_file():
            raise InputError(f"there is no such file in {path.absolute().parent}")
        check_limit("bytes", path.stat().st_size)
        return cls(path, path.read_bytes(), encoding)

    def stream(self) -> io.BytesIO:
        return io.BytesIO(self.data)

    @cached_property
    def _zip(self) -> zipfile.ZipFile:
        """Chinese Windows stores names in GBK and macOS in UTF-8, and neither says so."""
        with opening_as("a workbook or a zip"):
            entries = zipfile.ZipFile(self.stream()).infolist()
            names = [
                e.orig_filename.encode("cp437") for e in entries if not e.flag_bits & UTF8_NAME
            ]
            encoding = guess_encoding(b"\n".join([*names, b""]), self.stated_encoding)
            return zipfile.ZipFile(self.stream(), metadata_encoding=encoding)

    @cached_property
    def members(self) -> dict[str, zipfile.ZipInfo]:
        """The files in a zip, named with forward slashes. Anything else has none."""
        if not self.data.startswith(b"PK\x03\x04"):
            return {}
        named = {entry.filename.replace("\\", "/"): entry for entry in self._zip.infolist()}
        return {n: entry for n, entry in named.items() if not n.endswith("/") and not is_clutter(n)}

    @property
    def unpacked_size(self) -> int:
        return sum(entry.file_size for entry in self.members.values())

    def read_member(self, name: str) -> bytes:
        with opening_as("a zip"):
            return self._zip.read(self.members[name])

    def head(self) -> bytes:
        """The first few lines, by which a text format is known."""
        return self.data[:100_000].removeprefix(b"\xef\xbb\xbf").lstrip()

    @cached_property
    def encoding(self) -> str:
        """The stated or the guessed encoding, spelt as Python's module for it is."""
        return normalize_encoding(self.stated_encoding or guess_encoding(self.data)).lower()

    def lines(self) -> Iterator[str]:
        """Yield the lines of text, each ending in a newline of one kind."""
        try:
            for line in io.TextIOWrapper(self.stream(), self.encoding):
                yield line.replace("\ufeff", "").rstrip("\x1a")
        except (UnicodeError, LookupError) as error:
            raise InputError(
                "it cannot be read with ",
                Advice("encoding", self.encoding),
                f" ({error}); save it as UTF-8",
            ) from None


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
