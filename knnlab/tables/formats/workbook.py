"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import openpyxl
from python_calamine import CalamineWorkbook

from knnlab.system.errors import InputError
from knnlab.tables.layout import Layout, Origin, find_table
from knnlab.tables.source import Records, Source, check_limit, opening_as
from knnlab.tables.stated import Storage
from knnlab.tables.values import cell_text

XLS, XLSX, XLSB, ODS = b"\xd0\xcf\x11\xe0", "xl/workbook.xml", "xl/workbook.bin", "content.xml"
LEAST_XML = 10  # bytes that any cell of an .xlsx takes
SMALL_AREA = 2_000_000  # cells
Rows = dict[int, list[str]]


def is_workbook(source: Source) -> bool:
    return source.data.startswith(XLS) or any(n in source.members for n in (XLSX, XLSB, ODS))


def _filled(rows: Iterable[Sequence[object]]) -> Iterator[tuple[int, list[str]]]:
    for number, row in enumerate(rows, 1):
        if any(value not in (None, "") for value in row):
            yield number, list(map(cell_text, row))


def _scattered_rows(source: Source, name: str) -> Rows | None:
    """Read a sheet with a stray cell far from its table, or return None for any other sheet.

    calamine is much the quicker, but it allocates the whole rectangle that the cells span.
    """
    if XLSX not in source.members:
        return None
    with closing(openpyxl.load_workbook(source.stream(), read_only=True, data_only=True)) as book:
        if name not in [sheet.title for sheet in book.worksheets]:
            return {}  # a chart
        sheet = book[name]
        area = (sheet.max_row or 0) * (sheet.max_column or 0)
        if area <= max(SMALL_AREA, source.unpacked_size // LEAST_XML):
            check_limit("cells", area)
            return None
        sheet.reset_dimensions()
        rows = dict(_filled(sheet.iter_rows(values_only=True)))
    used = sorted({i for row in rows.values() for i, cell in enumerate(row) if cell})
    return {n: [row[i] if i < len(row) else "" for i in used] for n, row in rows.items()}


def _sheet_rows(source: Source, book: CalamineWorkbook, name: str) -> Rows:
    if (scattered := _scattered_rows(source, name)) is not None:
        return scattered
    merges = ODS not in source.members
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    check_limit("cells", sheet.total_height * sheet.total_width)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in (sheet.merged_cell_ranges or []) if merges else []:
        if rows and left == right < len(rows[0]):  # merged downwards: it holds for each row
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return dict(_filled(rows))


def _holds_a_table(rows: Rows) -> bool:
    wide = (row for row in rows.values() if len(row) - row.count("") > 1)
    return len(list(itertools.islice(wide, 3))) == 3


def read(source: Source, storage: Storage) -> Layout:
    """Read the named sheet, or the first that holds a table."""
    check_limit("bytes of XML", source.unpacked_size)
    rows: Rows = {}
    with opening_as("a workbook"), CalamineWorkbook.from_filelike(source.stream()) as book:
        names, chosen = book.sheet_names, None
        if storage.sheet is not None and storage.sheet not in names:
            raise InputError(f"there is no sheet {storage.sheet!r}; choose from {', '.join(names)}")
        for name in [storage.sheet] if storage.sheet else names:
            found = _sheet_rows(source, book, name)
            if len(found) > len(rows) or _holds_a_table(found):
                rows, chosen = found, name
            if _holds_a_table(found):
                break
    layout = find_table(Records(rows.items()), storage)
    blank = [n for n in range(1, layout.frame.index[-1]) if n not in rows]
    origin = Origin(sheet=chosen if len(names) > 1 else None)
    return replace(layout, other_rows=layout.other_rows._replace(blank=blank), origin=origin)
