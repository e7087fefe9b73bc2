"""Excel and OpenDocument workbooks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import closing

import openpyxl
from python_calamine import CalamineWorkbook

from knnlab.system.errors import InputError
from knnlab.tables.layout import Layout, find_table
from knnlab.tables.records import Records
from knnlab.tables.source import Source, check_limit, opening_as
from knnlab.tables.values import cell_text

XLS, XLSX, XLSB, ODS = b"\xd0\xcf\x11\xe0", "xl/workbook.xml", "xl/workbook.bin", "content.xml"
LEAST_XML = 10  # bytes that any cell of an .xlsx takes
SMALL_AREA = 2_000_000  # cells
Sheet = dict[int, list[str]]  # the rows that are filled, by their numbers


def recognises(source: Source) -> bool:
    return source.data.startswith(XLS) or any(n in source.members for n in (XLSX, XLSB, ODS))


def _filled(rows: Iterable[Sequence[object]]) -> Sheet:
    return {
        number: list(map(cell_text, row))
        for number, row in enumerate(rows, 1)
        if any(value not in (None, "") for value in row)
    }


def _scattered_rows(source: Source, name: str) -> Sheet | None:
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
        rows = _filled(sheet.values)
    used = sorted({i for row in rows.values() for i, cell in enumerate(row) if cell})
    return {n: [row[i] if i < len(row) else "" for i in used] for n, row in rows.items()}


def _sheet_rows(source: Source, book: CalamineWorkbook, name: str) -> Sheet:
    if (scattered := _scattered_rows(source, name)) is not None:
        return scattered
    has_merges = ODS not in source.members  # calamine cannot list those of an .ods
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    check_limit("cells", sheet.total_height * sheet.total_width)
    rows = sheet.to_python(skip_empty_area=False)
    merged = sheet.merged_cell_ranges if has_merges else None
    for (top, left), (bottom, right) in merged or []:
        if rows and left == right < len(rows[0]):  # merged downwards: it holds for each row
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return _filled(rows)


def _first_table(source: Source, book: CalamineWorkbook, names: list[str]) -> tuple[str, Sheet]:
    """Return the first sheet that has three rows of several cells, or else the longest."""
    others = []
    for name in names:
        rows = _sheet_rows(source, book, name)
        if sum(len(row) - row.count("") > 1 for row in rows.values()) >= 3:
            return name, rows
        others.append((name, rows))
    return max(others, key=lambda other: len(other[1]))


def read(source: Source) -> Layout:
    """Read the named sheet, or the first that holds a table."""
    check_limit("bytes of XML", source.unpacked_size)
    with opening_as("a workbook"), CalamineWorkbook.from_filelike(source.stream()) as book:
        names, wanted = book.sheet_names, source.options.sheet
        if wanted is not None and wanted not in names:
            raise InputError(f"there is no sheet {wanted!r}; choose from {', '.join(names)}")
        name, rows = _first_table(source, book, [wanted] if wanted else names)
    layout = find_table(Records(rows.items()), source)
    layout.blank = [n for n in range(1, layout.frame.index[-1]) if n not in rows]
    if len(names) > 1:
        layout.sheet = name
    return layout
