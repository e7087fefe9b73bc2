"""Text with a separator between the values."""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from knnlab.system.errors import Advice, InputError
from knnlab.tables.formats import orange
from knnlab.tables.layout import Layout, Origin, find_table
from knnlab.tables.records import Records
from knnlab.tables.source import LIMITS, Source, check_limit
from knnlab.tables.stated import Storage
from knnlab.tables.values import looks_numeric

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
    if orange.is_orange(records) and storage.header is not False:
        layout = orange.find_table(records)
    else:
        parses_numbers = storage.parses_numbers and len(source.data) > LONG_FILE
        layout = orange.without_flags(find_table(records, storage, separator, parses_numbers))
    return replace(layout, origin=Origin(separator, source.encoding))
