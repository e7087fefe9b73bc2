"""Finding the table among rows of text: its header, its rows, and the notes around it."""

from __future__ import annotations

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from knnlab.system.arrays import Floats
from knnlab.system.errors import InputError
from knnlab.tables.header import Profile, find_header, unique_names
from knnlab.tables.records import NEXT_CELL, Records
from knnlab.tables.source import Source
from knnlab.tables.values import NO_NUMBER, clean, looks_numeric, number_in, same_key

TOTAL = re.compile(r"(合\s?计|总\s?计|小\s?计|(sub-?|grand )totals?)[:：]?")
STATISTIC = re.compile(
    r"(总和|平均[值数分]?|均值|标准差|方差|中位数|最[大小高低][值分]?|计数|totals?|sum|mean|average|avg"
    r"|median|std|sd|st(an)?d(ard)?\.? ?dev(iation)?|var(iance)?|count|max(imum)?|min(imum)?"
    rf"|25%|50%|75%)[:：]?|{TOTAL.pattern}"
)
NAMES_TOO = ("max", "min")  # people are called so


@dataclass
class Layout:
    """A file's table, indexed by row number, and what else the file says."""

    frame: pd.DataFrame  # text as it stands, or numbers where the format has them
    header: list[str] | None = None  # as it stands in the file
    skipped: Sequence[int] = ()  # the rows of titles, notes, totals and repeated headers
    blank: Sequence[int] = ()  # the empty rows
    # How the table was stored:
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None  # named only if the file has a choice
    # If the rows are images:
    image_shape: tuple[int, int] | None = None
    files: Sequence[str] = ()  # the image that each row came from
    other_files: Sequence[str] = ()  # beside the images, and not read
    resized: int = 0
    is_transposed: bool = False  # files of images, whose rows and columns were swapped
    # What the format itself declares about the columns:
    label: str | None = None
    label_is_last: bool = False  # by custom, if none is declared
    categorical: list[str] = field(default_factory=list)  # in these, only an empty cell is missing
    ignored: list[str] = field(default_factory=list)
    omits_zeros: bool = False  # a column that is absent is all zeros
    column_major: bool = False  # a flattened image lists its pixels column by column

    @property
    def is_encoding_unsure(self) -> bool:
        """Whether it is an encoding that only chardet would have found."""
        return self.encoding not in (None, "utf_8", "gbk")


def _first_cell(row: list[str]) -> tuple[int, str]:
    return next(((i, text) for i, cell in enumerate(row) if (text := clean(cell))), (0, ""))


def _names_a_statistic(row: list[str], records: Records) -> bool:
    """A row that starts with a word like Total or Std, which no other row has there."""
    i, text = _first_cell(row)
    if not STATISTIC.fullmatch(same_key(text)):
        return False
    # The whole column is counted, for a sample could miss a rare class of that name.
    return list(map(clean, records.column(i))).count(text) <= 1


def _numbers_among(cells: list[str]) -> Floats:
    """Return the values of the cells that are numbers, in any order."""
    bare = pd.to_numeric(cells, errors="coerce").astype(float)
    others = (number_in(clean(cells[i])) for i in np.flatnonzero(~np.isfinite(bare)))
    return np.r_[bare[np.isfinite(bare)], [value for value in others if value is not None]]


def _adds_up(records: Records, first: int, last: int) -> bool:
    """A last row, under any name or none, whose numbers are their columns' sums or means."""
    matches = []
    for i, cell in enumerate(records[last]):
        if (shown := number_in(clean(cell))) is None:
            continue
        values = _numbers_among(records.column(i, first, last))
        if len(values) < 5 or not values.std():
            continue
        slack = values.std() / 100
        is_mean = "." in cell and abs(shown - values.mean()) < slack
        is_sum = abs(shown - values.sum()) < slack < abs(shown) - np.abs(values).max()
        if not (is_sum or is_mean):
            return False
        matches.append(is_sum)
    return len(matches) >= (2 if any(matches) else 3)


def _is_footnote(row: list[str], profile: Profile) -> bool:
    """A source or a signature: words that no row of data has, with no number beside them."""
    i, text = _first_cell(row)
    is_repeated = i < len(profile.counts) and profile.counts[i][text] > 1
    if text and (text in NO_NUMBER or looks_numeric(text) or is_repeated):
        return False
    texts = {i: text for i, cell in enumerate(row) if (text := clean(cell))}
    wordy = not any(looks_numeric(text) or text in NO_NUMBER for text in texts.values())
    over_numbers = any(profile.numeric[i] for i in texts if i < len(profile.numeric))
    return profile.is_sparse(row) or (wordy and over_numbers and profile.is_worded(row))


def _end_of_data(rows: Records, first: int, profile: Profile, footnotes: bool) -> int:
    """Return the index after the last row of data."""
    last, summaries = len(rows), 0
    while last > first:
        if _names_a_statistic(rows[last - 1], rows):
            summaries += 1
        elif not (footnotes and _is_footnote(rows[last - 1], profile)):
            break
        last -= 1
    lone_name = summaries == 1 and same_key(_first_cell(rows[last])[1]) in NAMES_TOO
    if lone_name and all(map(clean, rows[last][: profile.width])):
        return last + 1
    return last - 1 if last > first and _adds_up(rows, first, last - 1) else last


def _is_aside(line: str) -> bool:
    """A comment or a subtotal between rows of data, going by the row's first two cells."""
    start = line.split(NEXT_CELL, 2)[:2]
    if len(start) == 1 and line.startswith("#"):
        return True
    has_words = "".join(start).strip("-.0123456789")
    return bool(has_words) and any(TOTAL.fullmatch(cell.strip().lower()) for cell in start)


def _with_unnamed_column(header: list[str], rows: list[list[str]]) -> list[str]:
    """A header one cell short: it leaves out R's row names, or the classes at either end."""

    def is_plain(cells: set[str]) -> bool:  # words or whole numbers, and not measurements
        return all(cell and (number_in(cell) or 0) % 1 == 0 for cell in cells)

    def could_be_classes(cells: set[str]) -> bool:
        words = not any(map(looks_numeric, cells))
        return is_plain(cells) and (words or 3 * len(cells) <= len(rows))

    first, last = ({clean(row[end]) for row in rows} for end in (0, -1))
    if not any(last):  # the rows only end in a separator
        return header
    if len(first) == len(rows) > 1 and is_plain(first):
        return ["", *header]
    if could_be_classes(first) != could_be_classes(last):
        return ["", *header] if could_be_classes(first) else [*header, ""]
    raise InputError(
        f"the header has {len(header)} names, but the rows have {len(header) + 1} values; "
        "add the missing name"
    )


def find_table(
    rows: Records, source: Source, may_fill: bool = True, parses_numbers: bool = False
) -> Layout:
    """Cut the table out. Each row of the file ends up as data, the header, a skip or a blank."""
    profile = Profile(rows)
    at, header, first = find_header(rows, profile, source)
    last = _end_of_data(rows, first, profile, footnotes=not source.expected)
    lines, front = rows.lines, set(rows.lines[:first])  # a header may be repeated
    body = [i for i in range(first, last) if not (_is_aside(lines[i]) or lines[i] in front)]
    width = statistics.mode(rows.lengths[i] for i in body) if body else 0
    if header is not None and len(header) == width - 1:
        header = _with_unnamed_column(header, [rows[i] for i in body])
    titles = header or [""] * width
    frame = rows.frame(body, len(titles), may_fill, parses_numbers)
    if len(titles) not in source.widths:
        used = [
            i for i in frame if titles[i].strip() or any(str(cell).strip() for cell in frame[i])
        ]
        frame, titles = frame[used], [titles[i] for i in used]
    frame.columns = unique_names(titles)
    skipped = [rows.numbers[i] for i in sorted(set(range(len(rows))) - {at, *body})]
    return Layout(frame, header and titles, skipped, rows.blank)
