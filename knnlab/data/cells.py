"""From a file to rows of text cells, each with its row number in the file."""

from __future__ import annotations

import csv
import io
import itertools
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
from python_calamine import CalamineError, CalamineWorkbook

from knnlab.data.limits import check_limit
from knnlab.data.values import looks_numeric
from knnlab.system.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ENCODINGS = ["utf_8", "gb18030", "utf_16"]
SEPARATORS = ("\t", ";", "；", ",", "，", "|", " ")  # of equally good ones the first is taken
Records = dict[int, list[str]]


class Cells(NamedTuple):
    """The rows that hold anything, and how they were stored."""

    records: Records
    blank: Sequence[int] = ()  # the numbers of the other rows
    separator: str | None = None
    sheet: str | None = None  # named only if the workbook has a choice


def _collect(rows: Iterable[tuple[int, list[str]]]) -> tuple[Records, list[int]]:
    records, blank, cells = {}, [], 0
    for number, row in rows:
        if any(map(str.strip, row)):
            records[number] = list(map(sys.intern, row))
            cells += len(row)
            check_limit("rows", len(records) - 100)  # room for titles and a header
            check_limit("columns", len(row) - row.count(""))
            check_limit("cells", cells)
        else:
            blank.append(number)
    return records, blank


def _split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    if separator == " ":
        lines = (re.sub(r"[^\S\n]", " ", line).strip() + "\n" for line in lines)
    elif separator in "，；":  # a Chinese keyboard types both widths; quoted text stays as it is
        wide, separator = separator, {"，": ",", "；": ";"}[separator]
        pattern = re.compile(f'("[^"]*")|{wide}')
        lines = (pattern.sub(lambda found: found[1] or separator, line) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ", strict=False)
    number = 1
    for row in reader:
        yield number, row
        number = reader.line_num + 1


def _fit(sample: list[str], separator: str) -> tuple[float, float]:
    """Rate a separator by how many rows it cuts alike, then by the numbers it frees."""
    try:
        rows = [row for _, row in _split(sample, separator) if any(map(str.strip, row))]
    except csv.Error:
        return 0, 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or 2 * widths.total() < len(rows[len(rows) // 2 :]):
        return 0, 0
    width, alike = max(widths.items(), key=lambda item: item[::-1])
    cells = [cell.strip() for row in rows if len(row) == width for cell in row][-2000:]
    others = [s for s in ";；\t，" if s != separator]
    torn = sum(
        cell.endswith(",") or (any(s in cell for s in others) and any(map(str.isdigit, cell)))
        for cell in cells
    )
    return alike / len(rows) - torn / len(cells), sum(map(looks_numeric, cells)) / len(cells)


def _read_text(path: Path) -> Cells:
    data = path.read_bytes()
    check_limit("rows", data.count(b"\n") // 10)  # far too long even if most lines are empty
    # A few names among digits are too little to score, and much UTF-8 is also valid GBK.
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=9)
    match = min(matches, key=lambda m: m.encoding == "gb18030", default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError("it is not text in UTF-8, GBK or UTF-16; save it as CSV UTF-8 or .xlsx")
    lines = io.StringIO(text.replace("\ufeff", "").rstrip("\x1a"), newline=None).readlines()
    sample = list(itertools.islice((line for line in lines if line.strip()), 200))
    fits = {separator: _fit(sample, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda s: fits[s][0] + fits[s][1] / 2)
    try:
        records, blank = _collect(_split(lines, separator))
    except csv.Error:
        raise InputError("a quotation mark is opened and never closed") from None
    for number, row in records.items():
        if any(cell.count("\n") and cell.count(separator) > len(row) for cell in row):
            raise InputError(f"row {number} opens a quotation mark that swallows the next rows")
    return Cells(records, blank, separator)


def _cell_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return str(value)


def _read_workbook(path: Path, sheet: str | None) -> Cells:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if sheet is not None and sheet not in names:
                raise InputError(f"there is no sheet {sheet!r}; choose from {', '.join(names)}")
            wanted, merges = [sheet] if sheet else names, path.suffix.lower() != ".ods"
            sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in wanted]
    except CalamineError as error:
        raise InputError(f"it cannot be opened as a workbook ({error})") from None
    if not sheets:
        return Cells({})
    found = next((s for s in sheets if s.height > 2 and s.width > 1), None)
    found = found or max(sheets, key=lambda s: s.height)
    check_limit("cells", found.total_height * found.total_width)
    rows = found.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in found.merged_cell_ranges if merges else []:
        if rows and left == right < len(
            rows[0]
        ):  # a cell merged downwards holds for each of its rows
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    records, blank = _collect((n, list(map(_cell_text, row))) for n, row in enumerate(rows, 1))
    return Cells(
        records, blank, sheet=found.name if sum(s.height > 0 for s in sheets) > 1 else None
    )


def read_cells(path: Path, sheet: str | None = None) -> Cells:
    """Read a text table, or the first sheet of a workbook that holds a table."""
    if not path.is_file():
        raise InputError("it is a folder, not a file" if path.is_dir() else "there is no such file")
    check_limit("bytes", path.stat().st_size)
    cells = _read_workbook(path, sheet) if path.suffix.lower() in WORKBOOKS else _read_text(path)
    if not cells.records:
        raise InputError("it is empty")
    return cells
