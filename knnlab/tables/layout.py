"""Finding the table among the cells: its header, its rows, and the notes around it."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from ..errors import InputError
from .cells import Cells
from .limits import check_limit
from .values import NO_NUMBER, clean, looks_numeric, readings

HEAD = 60  # rows searched for the header
TOTALS = re.compile(r"(合计|总计|平均值?|均值|totals?|sum|mean|average)[:：]?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The table's cells as they stand in the file, indexed by row number."""

    frame: pd.DataFrame  # column names are made unique
    header: list[str] | None  # as it stands in the file
    skipped: list[int]  # titles, notes, totals and repeated headers


class _Profile:
    """What the columns hold, judged by rows from all over the file."""

    def __init__(self, rows: list[list[str]]) -> None:
        step = max(1, len(rows) // min(2000, 1 + 200_000 // len(rows[-1])))
        sample = [list(map(clean, row)) for row in rows[:HEAD] + rows[HEAD::step]]
        self.counts = [
            Counter(cell for cell in column if cell not in NO_NUMBER)
            for column in itertools.zip_longest(*sample, fillvalue="")
        ]
        self.twins = Counter(map(tuple, sample))
        self.numeric = [
            2 * sum(n for cell, n in counts.items() if looks_numeric(cell))
            >= max(1, counts.total())
            for counts in self.counts
        ]
        self.repeats = [4 * len(counts) <= 3 * counts.total() for counts in self.counts]
        self.width = sum(2 * counts.total() > len(sample) for counts in self.counts)

    def is_data(self, row: list[str]) -> bool:
        """Say whether a row is like the rest, and not a header or a note."""
        numbers, words, known, novel = [], 0, 0, 0
        row = list(map(clean, row))
        for i, cell in enumerate(row[: len(self.counts)]):
            if cell in NO_NUMBER:
                continue
            if self.numeric[i]:
                numbers += list(readings(cell)[0].values())[:1]
                words += not looks_numeric(cell)
            elif self.counts[i][cell] > self.twins[tuple(row)]:
                known += 1
            else:
                novel += self.repeats[i]
        if known > novel:
            return words <= len(numbers) + known
        if self.is_sparse(row):
            return False
        # Columns named 0, 1, 2 by pandas, or by year or wavelength.
        rising = len(numbers) > 1 and all(a < b for a, b in itertools.pairwise(numbers))
        counted = len(numbers) > 2 and numbers == list(range(len(numbers)))
        if not known and ((rising and novel + words) or counted):
            return False
        return len(numbers) + known > words

    def is_sparse(self, row: list[str]) -> bool:
        """Say whether a row has too few cells to be anything but a note."""
        return sum(map(bool, map(clean, row))) <= min(self.width - 1, max(1, self.width // 3))


def _unique_names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for i, cell in enumerate(header, 1):
        stem = " ".join(clean(cell).split()) or f"column {i}"
        tries = itertools.chain([stem], (f"{stem} ({n})" for n in itertools.count(2)))
        names[next(name for name in tries if name not in names)] = None
    return list(names)


def _find_header(
    rows: list[list[str]], profile: _Profile, has_header: bool | None, expected: Collection[str]
) -> tuple[int | None, int]:
    """Return the position of the header, if there is one, and of the first row of data."""
    head = rows[:HEAD]
    wide = [i for i, row in enumerate(head) if not profile.is_sparse(row)] or [0]
    named = [len(set(_unique_names(row)) & set(expected)) for row in head]
    if any(named):
        at = named.index(max(named))
        return at, at + 1
    if has_header is False:
        return None, wide[0]
    first = next((i for i, row in enumerate(head) if profile.is_data(row)), wide[0] + 1)
    above = [i for i in wide if i < first]
    if not above:
        return (first, first + 1) if has_header else (None, first)
    # A row of units or of merged headings says fewer different things than the header.
    width = len(rows[min(first, len(rows) - 1)])
    at = max(above, key=lambda i: (len(rows[i]) == width, len(set(rows[i]) - {""}), i))
    return at, max(above) + 1


def find_table(
    cells: Cells, has_header: bool | None = None, expected: Collection[str] = ()
) -> Layout:
    """Cut the table out. `expected` are column names by which the header can be known."""
    numbers, rows = list(cells.records), list(cells.records.values())
    profile = _Profile(rows)
    at, first = _find_header(rows, profile, has_header, expected)
    header = None if at is None else rows[at]

    def is_note(row: list[str]) -> bool:
        texts = [(i, text) for i, cell in enumerate(row) if (text := clean(cell))]
        if not texts:
            return True
        i, text = texts[0]
        if text in NO_NUMBER or looks_numeric(text) or profile.counts[i][text] > 1:
            return False
        return bool(TOTALS.fullmatch(text)) or (profile.is_sparse(row) and not expected)

    last = len(rows)
    while last > first and is_note(rows[last - 1]):
        last -= 1
    front = rows[:first]
    body = {
        number: row
        for number, row in zip(numbers[first:last], rows[first:last], strict=True)
        if row not in front and not (row[0].startswith("#") and is_note(row[:1]) and len(row) == 1)
    }
    if not body:
        raise InputError("it has no rows of data")
    check_limit("rows", len(body))
    width = Counter(map(len, body.values())).most_common(1)[0][0]
    if (
        header is not None
        and len(header) == width - 1
        and any(r[-1].strip() for r in body.values())
    ):
        header = ["", *header]  # R writes no name over its row names
    width = width if header is None else len(header)
    for number, row in body.items():
        # Between spaces a missing value leaves no trace, so nobody can tell which it is.
        if any(map(str.strip, row[width:])) or (cells.separator == " " and len(row) < width):
            raise InputError(
                f"row {number} has {len(row)} values, but the table has {width} columns"
            )
    check_limit("cells", len(body) * width)
    padded = [row[:width] + [""] * (width - len(row)) for row in body.values()]
    frame = pd.DataFrame(padded, index=list(body), dtype=object)
    titles = header or [""] * width
    used = [i for i in range(width) if titles[i].strip() or any(map(str.strip, frame[i]))]
    titles = [titles[i] for i in used]
    skipped = [n for i, n in enumerate(numbers) if n not in body and i != at]
    return Layout(frame[used].set_axis(_unique_names(titles), axis=1), header and titles, skipped)
