"""Finding the table among the cells: its header, its rows, and the notes around it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from knnlab.data.cells import Cells
from knnlab.data.header import Profile, find_header, unique_names
from knnlab.data.limits import check_limit
from knnlab.data.values import NO_NUMBER, clean, looks_numeric
from knnlab.system.errors import InputError

TOTALS = re.compile(r"(合计|总计|平均值?|均值|totals?|sum|mean|average)[:：]?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The table's cells as they stand in the file, indexed by row number."""

    frame: pd.DataFrame  # column names are made unique
    header: list[str] | None  # as it stands in the file
    skipped: list[int]  # titles, notes, totals and repeated headers


def _has_row_names(header: list[str], rows: Collection[list[str]], width: int) -> bool:
    """Whether this is R's form, in which the header has no cell over the row names."""
    names = {row[0] for row in rows}
    named = len(names) == len(rows) > 1 and not any(re.fullmatch(r"-?\d*\.\d+", n) for n in names)
    return len(header) == width - 1 and named and any(row[-1].strip() for row in rows)


def find_table(
    cells: Cells,
    has_header: bool | None = None,
    expected: Collection[str] = (),
    widths: Collection[int] = (),
) -> Layout:
    """Cut the table out.

    `expected` are column names by which the header can be known. A table of one of the
    `widths` keeps its empty columns.
    """
    numbers, rows = list(cells.records), list(cells.records.values())
    profile = Profile(rows)
    at, header, first = find_header(rows, profile, has_header, expected)

    def is_note(row: list[str]) -> bool:
        texts = [(i, text) for i, cell in enumerate(row) if (text := clean(cell))]
        if not texts:
            return True
        i, text = texts[0]
        if text in NO_NUMBER or looks_numeric(text) or profile.counts[i][text] > 1:
            return False
        wordy = not any(looks_numeric(text) or text in NO_NUMBER for _, text in texts)
        signed = wordy and any(profile.numeric[i] for i, _ in texts) and not profile.is_data(row)
        return bool(TOTALS.fullmatch(text)) or (not expected and (profile.is_sparse(row) or signed))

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
    if header is not None and _has_row_names(header, body.values(), width):
        header = ["", *header]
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
    used = list(range(width)) if width in widths else used
    titles = [titles[i] for i in used]
    skipped = [n for i, n in enumerate(numbers) if n not in body and i != at]
    return Layout(frame[used].set_axis(unique_names(titles), axis=1), header and titles, skipped)
