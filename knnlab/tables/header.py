"""Telling rows of data from headers and notes, by what the rest of each column holds."""

from __future__ import annotations

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from knnlab.tables.records import Records
from knnlab.tables.source import Source
from knnlab.tables.values import NO_NUMBER, clean, looks_numeric, number_in, readings, same_key

NAMELESS = re.compile(r"(?i)column \d+|unnamed: \d+")
HEAD = 60  # rows searched for the header
SAMPLE_ROWS, SAMPLE_CELLS = 2000, 50_000


class Evidence(NamedTuple):
    """How a row's cells stand to their columns."""

    numbers: list[float]  # in columns of numbers
    words: int  # in columns of numbers
    known: int  # words that other rows have too
    novel: int  # new words, in columns whose words repeat
    odd: int  # the only whole numbers in columns of decimals


def _rises_or_falls(numbers: list[float]) -> bool:
    steps = np.diff(numbers)
    return bool(len(steps) and ((steps > 0).all() or (steps < 0).all()))


def _is_half_numbers(counts: Counter[str]) -> bool:
    half = max(1, counts.total()) / 2
    numbers = (n for cell, n in counts.items() if looks_numeric(cell))
    return any(total >= half for total in itertools.accumulate(numbers))


def _has_a_unit_alone(cell: str, counts: Counter[str]) -> bool:
    """A name like 1007_at or 3rd, over bare numbers."""
    if not cell[-1].isalpha() or not readings(cell)[1]:
        return False
    return not any(other[-1].isalpha() for other in counts if other != cell)


class Profile:
    """What the columns hold, judged by rows from all over the file."""

    def __init__(self, rows: Records) -> None:
        middle = rows[len(rows) // 2]
        step = max(1, len(rows) // min(SAMPLE_ROWS, 1 + SAMPLE_CELLS // len(middle)))
        indices = range(len(rows))
        sample = [list(map(clean, rows[i])) for i in (*indices[:HEAD], *indices[HEAD::step])]
        self.last_rows = sample[-HEAD:]
        self.length = statistics.mode(map(len, self.last_rows[::-1]))  # of a row of data
        self.counts = [
            Counter(cell for cell in column if cell not in NO_NUMBER)
            for column in itertools.zip_longest(*sample, fillvalue="")
        ]
        self.twins = Counter(map(tuple, sample))
        self.numeric = list(map(_is_half_numbers, self.counts))
        self.repeats = [4 * len(counts) <= 3 * counts.total() for counts in self.counts]
        self.width = sum(2 * counts.total() > len(sample) for counts in self.counts)
        # A word that occurs only in rows without numbers is part of a header of several rows.
        measured = [row for row in sample if any(map(looks_numeric, row))]
        beside = measured if 2 * len(measured) > len(sample) else sample
        worded = [i for i, is_numeric in enumerate(self.numeric) if not is_numeric]
        self.beside_numbers = {(i, row[i]) for row in beside for i in worded if i < len(row)}

    def _evidence(self, row: list[str]) -> Evidence:
        numbers, words, known, novel, odd = [], 0, 0, 0, 0
        row = list(map(clean, row))
        for i, (cell, counts) in enumerate(zip(row, self.counts, strict=False)):
            if cell in NO_NUMBER:
                continue
            if not self.numeric[i]:
                if counts[cell] > self.twins[tuple(row)] and (i, cell) in self.beside_numbers:
                    known += 1
                elif self.repeats[i]:
                    novel += 1
            elif (number := number_in(cell)) is None or _has_a_unit_alone(cell, counts):
                words += 1
            else:
                numbers.append(number)
                if cell.isdigit() and counts.total() > 10:
                    odd += sum(n for text, n in counts.items() if text.isdigit()) == 1
        return Evidence(numbers, words, known, novel, odd)

    def _is_comment(self, row: list[str]) -> bool:
        """A line that starts with # is a header only if it has a name for each column."""
        filled = sum(bool(clean(cell)) for cell in row)
        return len(row) != self.length or filled < self.width - 1

    def is_sparse(self, row: list[str]) -> bool:
        """A title or a note: a comment, or a row that fills a third of the columns at most."""
        if row[0].startswith("#") and self._is_comment(row):
            return True
        most = min(self.width - 1, max(1, self.width // 3))
        return len(list(itertools.islice(filter(clean, row), most + 1))) <= most

    def is_worded(self, row: list[str]) -> bool:
        """A header or a row of units: words stand over numbers, or over other words."""
        seen = self._evidence(row)
        # A name may be one of its column's values, as in A, B, C; many other names outweigh that.
        has_many_names = not seen.numbers and len(set(row)) == len(row) > 3 * seen.known
        is_known = seen.known > seen.novel and not has_many_names
        if is_known or len(seen.numbers) + seen.known > seen.words:
            return False
        full = 2 * (len(seen.numbers) + seen.words + seen.known) > self.width
        return not (full and len(seen.numbers) >= max(1, seen.words + seen.novel))

    def is_numbered(self, row: list[str]) -> bool:
        """A header of numbers: pandas' 0, 1, 2, or years or wavelengths in order."""
        seen = self._evidence(row)
        if seen.known or len(seen.numbers) < 2:
            return False
        if len(seen.numbers) > 2 and seen.numbers == list(range(len(seen.numbers))):
            return True
        if 2 * seen.odd >= len(seen.numbers):
            return True
        if not (seen.novel + seen.words and _rises_or_falls(seen.numbers)):
            return False
        others = [_rises_or_falls(self._evidence(other).numbers) for other in self.last_rows]
        evenly_spaced = len(seen.numbers) > 2 and np.ptp(np.diff(seen.numbers)) == 0
        return bool(evenly_spaced or np.mean(others) < 0.1)


def _starts_with_counts(rows: Records) -> bool:
    """A first line like "150,4,setosa,…", which gives the numbers of rows and of features."""
    first, second, *_ = [*map(clean, rows[0]), ""]
    width = len(rows[-1])
    counts = range(1, len(rows))[-2:]  # with a header and without
    if first not in map(str, counts):
        return False
    return second in (str(width - 1), str(width)) if second else len(rows[0]) < width


def unique_names(header: Sequence[str]) -> list[str]:
    """Name each column once; one with no title is "column 3"."""
    names: dict[str, None] = {}
    for i, cell in enumerate(header, 1):
        name = stem = " ".join(clean(cell).split()) or f"column {i}"
        count = 1
        while name in names:
            count += 1
            name = f"{stem} ({count})"
        names[name] = None
    return list(names)


class Header(NamedTuple):
    """Where the header is, what it says, and where the data starts. Indices count from 0."""

    at: int | None
    cells: list[str] | None
    first: int


def _stacked(upper: list[str], lower: list[str]) -> list[str]:
    """Join a header's two rows, if the lower one names columns that the upper leaves blank."""
    pairs = list(itertools.zip_longest(upper, lower, fillvalue=""))
    fills = any(below.strip() and not above.strip() for above, below in pairs)
    return [below if below.strip() else above for above, below in pairs] if fills else upper


def _by_expected_names(rows: Records, expected: Collection[str]) -> Header | None:
    """A second file: its header is the row that holds most of the first file's names."""
    wanted = set(map(same_key, expected))
    head = itertools.islice(rows, HEAD)
    named = [len({same_key(clean(cell)) for cell in row} & wanted) for row in head]
    if not any(named):
        return None
    at = named.index(max(named))
    if sum(named[at + 1 : at + 2]) and rows[at + 1] != rows[at] and named[at] < len(wanted) - 1:
        return Header(at, _stacked(rows[at], rows[at + 1]), at + 2)
    return Header(at, rows[at], at + 1)


def _among(rows: Records, above: list[int]) -> Header:
    """Several rows over the data: units and merged headings say fewer different things."""
    first = above[-1] + 1
    width = len(rows[min(first, len(rows) - 1)])
    at = max(above, key=lambda i: (len(rows[i]) == width, len(set(rows[i]) - {""}), i))
    if at + 1 in above:
        return Header(at, _stacked(rows[at], rows[at + 1]), first)
    if at - 1 in above and len(rows[at - 1]) == len(rows[at]) and not rows[at][-1]:
        return Header(at, _stacked(rows[at - 1], rows[at]), first)
    return Header(at, rows[at], first)


def _holds_the_name(row: list[str], label: object, profile: Profile) -> bool:
    """Say whether the label is named after a cell of this row, which its column does not repeat."""
    if not isinstance(label, str) or looks_numeric(label):
        return False
    cells = zip(map(clean, row), profile.counts, strict=False)
    return any(same_key(cell) == same_key(label) and counts[cell] == 1 for cell, counts in cells)


def find_header(rows: Records, profile: Profile, source: Source) -> Header:
    """Find the header, under any titles."""
    stated, expected = source.options.header, source.expected
    start = 0
    if _starts_with_counts(rows):
        start = 0 if stated and not profile.is_worded(rows[1]) else 1
    wide = [i for i in range(start, min(HEAD, len(rows))) if not profile.is_sparse(rows[i])]
    top = wide[0] if wide else start
    if stated is False:  # a row of data may be nearly empty, but a title has no number
        others = (i for i in range(start, top) if not rows[i][0].startswith("#"))
        measured = (i for i in others if any(map(looks_numeric, rows[i])))
        return Header(None, None, next(measured, top))
    if expected and (found := _by_expected_names(rows, expected)):
        return found
    above = list(itertools.takewhile(lambda i: profile.is_worded(rows[i]), wide))
    if len(above) == len(wide):  # nothing looks like data, so only the top row is the header
        above = [top]
    # Under a full row of names, a row of numbers is data, whatever the numbers are.
    named = any(sum(map(bool, rows[i])) >= profile.width - 1 for i in above)
    after = wide[len(above) : len(above) + 1]
    if after and not named and profile.is_numbered(rows[after[0]]):
        above += after
    if above:
        return _among(rows, above)
    if stated or _holds_the_name(rows[top], source.options.label, profile):
        return Header(top, rows[top], top + 1)
    return Header(None, None, top)
