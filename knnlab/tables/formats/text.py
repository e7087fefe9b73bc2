"""Text with a separator between the values.

It may have Orange's headers: rows of names, types and roles; or one row of names like cD#iris.
"""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from knnlab.system.errors import Advice, InputError
from knnlab.tables.header import unique_names
from knnlab.tables.layout import Layout, Origin, OtherRows, Schema, find_table
from knnlab.tables.source import LIMITS, Records, Source, check_limit
from knnlab.tables.stated import Storage
from knnlab.tables.values import looks_numeric

NUMBERS = {"c", "continuous", "n", "numeric", "t", "time", ""}
STRINGS = {"s", "string", "text"}
CATEGORIES = {"d", "discrete", "categorical"}  # or a list of the values
LABEL, UNUSED = {"class", "c"}, {"meta", "m", "ignore", "i", "weight", "w"}
UNKNOWN = ["?", "~", ".", "NA", "nan"]
_FLAGGED = re.compile(r"([cmiw][CNDTS]?|[CNDTS][cmiw]?)#(\S.*)")  # a role, a type, or both


def _head(records: Records) -> tuple[list[str], list[str], list[set[str]]]:
    """Return rows 1 to 3 as each column's name, type and roles. A key=value is no role."""
    rows = dict(zip(records.numbers[:3], records.rows, strict=False))
    names, types, flags = (rows.get(number, []) for number in (1, 2, 3))
    roles = [
        {w for w in re.split(r"(?<!\\) ", cell.strip()) if w and "=" not in w} for cell in flags
    ]
    blank = [""] * len(names)
    return names, [*map(str.strip, types), *blank], [*roles, *map(set, blank)]


def is_orange(records: Records) -> bool:
    """Say whether rows 2 and 3 hold types and roles."""
    names, types, roles = _head(records)
    words, flags = {kind for kind in types if kind and " " not in kind}, set().union(*roles)
    if not (words <= NUMBERS | STRINGS | CATEGORIES and flags <= LABEL | UNUSED):
        return False
    # A row of data can be all letters, but a row of roles is seldom full.
    return bool(names and (words or flags)) and ("class" in flags or not all(roles[: len(names)]))


def _declared(layout: Layout, names: list[str], types: list[str], roles: list[set[str]]) -> Layout:
    """A string is never a feature, and of several classes the first is taken."""
    columns = list(zip(unique_names(names), types, roles, strict=False))
    unused = [name for name, kind, flags in columns if flags & UNUSED or kind in STRINGS]
    labels = [name for name, _, flags in columns if flags & LABEL and name not in unused]
    schema = Schema(
        label=next(iter(labels), None),
        categorical=[name for name, kind, _ in columns if kind not in NUMBERS | STRINGS],
        ignored=unused + labels[1:],
    )
    frame = layout.frame.set_axis(unique_names(names), axis=1).replace(UNKNOWN, "")
    return replace(layout, frame=frame, schema=schema)


def _orange_table(records: Records) -> Layout:
    """Return the table, with what its header declares."""
    names, types, roles = _head(records)
    body = [i for i, number in enumerate(records.numbers) if number > 3]
    others = OtherRows(header=[1, 2, 3], blank=[number for number in records.blank if number > 3])
    layout = Layout(records.frame(body, len(names)), names, others)
    return _declared(layout, names, types, roles)


def without_flags(layout: Layout) -> Layout:
    """Apply the flags of a one-row header. A lone name like C#skill is taken as it stands."""
    found = [_FLAGGED.fullmatch(name) for name in layout.frame.columns]
    flags = [match[1] if match else "" for match in found]
    has_a_role = any(m and not m[1].isupper() and not m[2].isdecimal() for m in found)
    if not all(flags) and not has_a_role:
        return layout
    names = [m[2] if m else name for m, name in zip(found, layout.frame, strict=True)]
    types = [flag.strip("cmiw").lower() for flag in flags]
    return _declared(layout, names, types, list(map(set, flags)))


SEPARATORS = ("\t", ";", "；", ",", "，", "|", " ")  # of equally good ones the first is taken
NARROW = {"，": ",", "；": ";"}
SAMPLE_LINES, FEWEST_SAMPLE_LINES, SAMPLE_CHARACTERS = 200, 20, 1_000_000
LONG_FILE = 200_000  # bytes
NOT_TABLES = {
    rb"(?i)<(!doctype html|html|table|meta|head|body|style)": "a web page",
    rb"<\?xml": "XML",
    rb"\x89HDF": "an HDF5 file",
    rb"%PDF": "a PDF",
    rb"\x89PNG|\xff\xd8\xff": "one image, not text (give the folder of images)",
    rb"Rar!|7z\xbc\xaf": "a RAR or 7z archive (unpack it first)",
}


def _normalised(lines: Iterable[str], separator: str) -> Iterable[str]:
    if separator == " ":
        return (re.sub(r"[^\S\n ]", " ", line).strip() + "\n" for line in lines)
    if separator in NARROW:  # a Chinese keyboard types both widths; quoted text stays as it is
        pattern = re.compile(f'("[^"]*")|{separator}')
        return (pattern.sub(lambda found: found[1] or NARROW[separator], line) for line in lines)
    return lines


def _split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        _normalised(lines, separator),
        delimiter=NARROW.get(separator, separator),
        skipinitialspace=separator == " ",
    )
    number = 1
    for row in reader:
        yield number, row
        number = reader.line_num + 1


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
    others = [s for s in ";；\t，" if s != separator]
    torn = sum(
        cell.endswith(",") or (any(s in cell for s in others) and any(map(str.isdigit, cell)))
        for cell in cells
    )
    numbers = sum(map(looks_numeric, cells))
    return alike / len(rows) + (numbers / 2 - torn) / len(cells), width


def _swallows_rows(row: list[str], separator: str, width: int) -> bool:
    """A stray quotation mark, as in 12": the lines that it joins are each a row of their own."""
    separator = NARROW.get(separator, separator)
    lines = separator.join(row).strip("\n").split("\n")
    whole = sum(line.count(separator) == width - 1 for line in lines)
    return whole >= 2 and 2 * whole > len(lines)


def _refuse_large(source: Source, separator: str, width: int) -> None:
    """Count bytes, which is quick, to refuse what parsing would take a minute to refuse."""
    lines = source.data.count(b"\n")
    check_limit("rows", lines // 10)  # far too long even if most lines are empty
    if lines * width > LIMITS["cells"]:
        cuts = source.data.count(NARROW.get(separator, separator).encode())
        check_limit("cells", min(lines * width, lines + cuts) - width)


def _records(source: Source, separator: str, width: int) -> Records:
    try:
        records = Records(_split(source.lines(), separator))
    except csv.Error:
        raise InputError("a quotation mark is opened and never closed") from None
    for i, line in enumerate(records.rows.lines):
        if "\n" in line and _swallows_rows(records.rows[i], separator, width):
            raise InputError(
                f"row {records.numbers[i]} opens a quotation mark that swallows the next rows; "
                "delete the mark"
            )
    return records


def read(source: Source, storage: Storage) -> Layout:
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
    width = fits[separator][1]
    _refuse_large(source, separator, width)
    records = _records(source, separator, width)
    if is_orange(records) and storage.header is not False:
        layout = _orange_table(records)
    else:
        parses_numbers = storage.parses_numbers and len(source.data) > LONG_FILE
        layout = without_flags(find_table(records, storage, separator, parses_numbers))
    return replace(layout, origin=Origin(separator, source.encoding))
