"""Telling rows of data from headers and notes, by what the rest of each column holds."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection

import numpy as np

from knnlab.data.values import NO_NUMBER, clean, looks_numeric, readings

HEAD = 60  # rows searched for the header


class Profile:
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
        # A word that occurs only in rows without numbers is part of a header of several rows.
        measured = [row for row in sample if any(map(looks_numeric, row))]
        beside = measured if 2 * len(measured) > len(sample) else sample
        self.beside_numbers = {cell for row in beside for cell in enumerate(row)}

    def _stands_out(self, i: int, cell: str) -> bool:
        """Whether a cell is the only whole number in a column of decimals."""
        whole = (n for text, n in self.counts[i].items() if text.isdigit())
        return cell.isdigit() and self.counts[i].total() > 10 and sum(whole) == 1

    def is_data(self, row: list[str]) -> bool:
        """Say whether a row is like the rest, and not a header or a note."""
        numbers, words, known, novel, odd = [], 0, 0, 0, 0
        row = list(map(clean, row))
        for i, cell in enumerate(row[: len(self.counts)]):
            if cell in NO_NUMBER:
                continue
            if self.numeric[i]:
                numbers += list(readings(cell)[0].values())[:1]
                words += not looks_numeric(cell)
                odd += self._stands_out(i, cell)
            elif self.counts[i][cell] > self.twins[tuple(row)] and (i, cell) in self.beside_numbers:
                known += 1
            else:
                novel += self.repeats[i]
        if known > novel:
            return True
        if self.is_sparse(row):
            return False
        # Columns named 0, 1, 2 by pandas, or by year or wavelength.
        steps = np.diff(numbers)
        ordered = len(steps) and ((steps > 0).all() or (len(steps) > 4 and (steps < 0).all()))
        counted = len(numbers) > 2 and numbers == list(range(len(numbers)))
        if not known and ((ordered and novel + words) or counted or 2 * odd >= len(numbers) > 1):
            return False
        full = 2 * (len(numbers) + words + known) > self.width
        return len(numbers) + known > words or (full and len(numbers) >= max(1, words + novel))

    def is_sparse(self, row: list[str]) -> bool:
        """Say whether a row has too few cells to be anything but a note."""
        return sum(map(bool, map(clean, row))) <= min(self.width - 1, max(1, self.width // 3))


def unique_names(header: list[str]) -> list[str]:
    """Name each column once; one with no title is "column 3"."""
    names: dict[str, None] = {}
    for i, cell in enumerate(header, 1):
        stem = " ".join(clean(cell).split()) or f"column {i}"
        tries = itertools.chain([stem], (f"{stem} ({n})" for n in itertools.count(2)))
        names[next(name for name in tries if name not in names)] = None
    return list(names)


def _stacked(upper: list[str], lower: list[str]) -> list[str]:
    """Join a header's two rows, if the lower one names columns that the upper leaves blank."""
    pairs = list(itertools.zip_longest(upper, lower, fillvalue=""))
    fills = any(below.strip() and not above.strip() for above, below in pairs)
    return [below if below.strip() else above for above, below in pairs] if fills else upper


def find_header(
    rows: list[list[str]], profile: Profile, has_header: bool | None, expected: Collection[str]
) -> tuple[int | None, list[str] | None, int]:
    """Return the header's position and cells, if there is one, and the first row of data."""
    head, wanted = rows[:HEAD], {name.casefold() for name in expected}
    wide = [i for i, row in enumerate(head) if not profile.is_sparse(row)] or [0]
    if has_header is False:
        return (
            None,
            None,
            next((i for i in range(wide[0]) if any(map(looks_numeric, rows[i]))), wide[0]),
        )
    named = [len({name.casefold() for name in unique_names(row)} & wanted) for row in head]
    if any(named):
        at = max(range(len(head)), key=named.__getitem__)
        first = at + 1
        if first < len(head) and named[first] and rows[first] != rows[at]:
            return at, _stacked(rows[at], rows[first]), first + 1
        return at, rows[at], first
    first = next((i for i, row in enumerate(head) if profile.is_data(row)), wide[0] + 1)
    above = [i for i in wide if i < first]
    if not above:
        return (first, rows[first], first + 1) if has_header else (None, None, first)
    # A row of units or of merged headings says fewer different things than the header.
    width = len(rows[min(first, len(rows) - 1)])
    at = max(above, key=lambda i: (len(rows[i]) == width, len(set(rows[i]) - {""}), i))
    if at + 1 in above:
        return at, _stacked(rows[at], rows[at + 1]), above[-1] + 1
    if at - 1 in above and len(rows[at - 1]) == len(rows[at]) and "" in rows[at][-1:]:
        return at, _stacked(rows[at - 1], rows[at]), at + 1
    return at, rows[at], above[-1] + 1
