"""Text with a separator between the values.

It may have Orange's headers: rows of names, types and roles; or one row of names like cD#iris.
"""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from knnlab.system.errors import Advice, InputError
from knnlab.tables.header import unique_names
from knnlab.tables.layout import Layout, find_table
from knnlab.tables.records import NEXT_CELL, Records
from knnlab.tables.source import Source, check_limit
from knnlab.tables.values import looks_numeric

NUMBERS = {"c", "continuous", "n", "numeric", "t", "time", ""}
STRINGS = {"s", "string", "text"}
CATEGORIES = {"d", "discrete", "categorical"}  # or a list of the values
LABEL, UNUSED = {"class", "c"}, {"meta", "m", "ignore", "i", "weight", "w"}
UNKNOWN = ["?", "~", ".", "NA", "nan"]
_FLAGGED = re.compile(r"^([cmiw][CNDTS]?|[CNDTS][cmiw]?)#(\S.*)")  # a role, a type, or both


def _declare(layout: Layout, names: list[str], types: list[str], roles: list[set[str]]) -> None:
    """Apply an Orange header. A string is never a feature, and of several classes one is taken."""
    layout.frame = layout.frame.set_axis(unique_names(names), axis=1).replace(UNKNOWN, "")
    for name, kind, flags in zip(layout.frame, types, roles, strict=False):
        if kind not in NUMBERS | STRINGS:
            layout.categorical.append(name)
        if flags & UNUSED or kind in STRINGS or (flags & LABEL and layout.label):
            layout.ignored.append(name)
        elif flags & LABEL:
            layout.label = name


def _orange_table(records: Records) -> Layout | None:
    """Return the table, if rows 2 and 3 hold types and roles. A key=value is no role."""
    head = dict(zip(records.numbers[:3], records, strict=False))
    names = head.get(1, [])
    blank = [""] * len(names)
    types = [cell.strip() for cell in head.get(2, []) + blank]
    roles = [
        {w for w in re.split(r"(?<!\\) ", cell.strip()) if w and "=" not in w}
        for cell in head.get(3, []) + blank
    ]
    words, flags = {kind for kind in types if kind and " " not in kind}, set().union(*roles)
    are_known = words <= NUMBERS | STRINGS | CATEGORIES and flags <= LABEL | UNUSED
    # A row of data can be all letters, but a row of roles is seldom full.
    is_data = "class" not in flags and all(roles[: len(names)])
    if is_data or not (names and are_known and (words or flags)):
        return None
    body = [i for i, number in enumerate(records.numbers) if number > 3]
    layout = Layout(records.frame(body, len(names)), names, blank=records.blank)
    _declare(layout, names, types, roles)
    return layout


def _apply_flags(layout: Layout) -> None:
    """Apply the flags of a one-row header. A lone name like C#skill is taken as it stands."""
    found = [_FLAGGED.fullmatch(name) for name in layout.frame]
    if all(found) or any(m and not m[1].isupper() and not m[2].isdecimal() for m in found):
        flags = [m[1] if m else "" for m in found]
        names = [_FLAGGED.sub(r"\2", name) for name in layout.frame]
        types = [flag.strip("cmiw").lower() for flag in flags]
        _declare(layout, names, types, list(map(set, flags)))


SEPARATORS = ("\t", ";", "；", ",", "，", "|", " ")  # of equally good ones the first is taken
NARROW = {"，": ",", "；": ";"}
SAMPLE_LINES, FEWEST_SAMPLE_LINES, SAMPLE_CHARACTERS = 200, 20, 1_000_000
ALL_ALIKE = 1.25  # a header that agrees with the rows says more than one more row does
LONG_FILE = 200_000  # bytes
NOT_TABLES = {
    rb"(?i)<(!doctype html|html|table|meta|head|body|style)": "a web page",
    rb"<\?xml": "XML",
    rb"\x89HDF": "an HDF5 file",
    rb"%PDF": "a PDF",
    rb"\x89PNG|\xff\xd8\xff": "one image, not text (give the folder of images)",
    rb"Rar!|7z\xbc\xaf": "a RAR or 7z archive (unpack it first)",
}


def _split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the number of its first line."""
    if separator == " ":
        lines = (re.sub(r"[^\S\n ]", " ", line).strip() + "\n" for line in lines)
    delimiter = NARROW.get(separator, separator)
    if separator in NARROW:  # a Chinese keyboard types both widths; quoted text stays as it is
        pattern = re.compile(f'("[^"]*")|{separator}')
        lines = (pattern.sub(lambda found: found[1] or delimiter, line) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=separator == " ")
    number = 1
    for row in reader:
        yield number, row
        number = reader.line_num + 1


def _is_torn(cell: str, separator: str) -> bool:
    """Say whether a cell looks like several, between which another separator stands."""
    if cell.endswith(","):
        return True
    if separator == " " and " " not in cell:  # so it is no quoted text
        return any(s in cell for s in SEPARATORS) and not looks_numeric(cell)
    return any(s in cell for s in ";；\t，" if s != separator) and any(map(str.isdigit, cell))


def _fit(sample: list[str], separator: str) -> tuple[float, int]:
    """Rate a separator by the rows that it cuts alike and the numbers it frees; and the width."""
    try:
        rows = [row for _, row in _split(sample, separator) if any(map(str.strip, row))]
    except csv.Error:
        return 0, 1
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or 2 * widths.total() < len(rows[len(rows) // 2 :]):
        return 0, 1
    width, alike = max(widths.items(), key=lambda item: item[::-1])
    cells = [cell.strip() for row in rows if len(row) == width for cell in row][-2000:]
    torn = sum(_is_torn(cell, separator) for cell in cells)
    numbers = sum(map(looks_numeric, cells))
    evenness = ALL_ALIKE if alike == len(rows) else alike / len(rows)
    return evenness + (numbers / 2 - torn) / len(cells), width


def _records(source: Source, separator: str, width: int) -> Records:
    """Return the rows. What is far too large is refused by its bytes, which is quick."""
    delimiter = NARROW.get(separator, separator)
    lines, cuts = source.data.count(b"\n"), source.data.count(delimiter.encode())
    check_limit("rows", lines // 10)  # far too long even if most lines are empty
    check_limit("cells", min(lines * width, lines + cuts) - width)
    try:
        records = Records(_split(source.lines(), separator))
    except csv.Error:
        raise InputError("a quotation mark is opened and never closed") from None
    for number, line in zip(records.numbers, records.lines, strict=True):
        if "\n" in line:  # a stray mark, as in 12", joins lines that are each a row of their own
            parts = line.replace(NEXT_CELL, delimiter).strip("\n").split("\n")
            whole = sum(part.count(delimiter) == width - 1 for part in parts)
            if whole >= 2 and 2 * whole > len(parts):
                raise InputError(
                    f"row {number} opens a quotation mark that swallows the next rows; "
                    "delete the mark"
                )
    return records


def read(source: Source) -> Layout:
    """Read a table whose separator is not known beforehand."""
    for start, what in NOT_TABLES.items():
        if re.match(start, source.head()):
            raise InputError(f"it is really {what}; save its table as .xlsx or CSV")
    filled = (line for line in source.lines() if line.strip())
    sample = list(itertools.islice(filled, SAMPLE_LINES))
    if any("\0" in line for line in sample):
        raise InputError("it is not text; if it is UTF-16, give ", Advice("encoding", "utf-16-le"))
    sample = sample[: max(FEWEST_SAMPLE_LINES, SAMPLE_CHARACTERS // max(map(len, [" ", *sample])))]
    fits = {separator: _fit(sample, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda s: fits[s][0])
    records = _records(source, separator, width=fits[separator][1])
    options = source.options
    layout = None if options.header is False else _orange_table(records)
    if layout is None:
        may_fill = separator != " "  # between spaces a missing value leaves no trace
        # A second file is written out again as it stands, and two options read numbers as text.
        needs_text = source.widths or options.decimal or options.categorical
        parses_numbers = len(source.data) > LONG_FILE and not needs_text
        layout = find_table(records, source, may_fill, parses_numbers)
        _apply_flags(layout)
    layout.separator, layout.encoding = separator, source.encoding
    return layout
