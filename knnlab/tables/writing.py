"""Writing predictions for a spreadsheet, without losing anything of the user's."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from knnlab.system.errors import InputError
from knnlab.system.files import OutputFolder
from knnlab.tables.layout import Layout
from knnlab.tables.values import cell_text, for_a_spreadsheet

SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t"}
RECORD_FILE = ".knnlab-predictions.json"  # apart from a report's, which removes what it lists


def with_columns(layout: Layout, added: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Return the header and the rows of a file as they stood, with more columns at the end."""
    if layout.image_shape:  # pixels would only hide the answer
        header = ["file" if layout.files else "image"]
        rows = [[str(name)] for name in layout.files or layout.frame.index]
    else:
        header = layout.header or list(layout.frame.columns)
        rows = [list(map(cell_text, row)) for row in layout.frame.to_numpy(object).tolist()]
    names = list(added)
    while set(names) & set(header):
        names = [f"{name}_new" for name in names]
    more = zip(*added.values(), strict=True)
    return [header + names, *([*row, *cells] for row, cells in zip(rows, more, strict=True))]


def _text(rows: Iterable[list[str]], separator: str) -> bytes:
    """Text has the UTF-8 mark, without which Excel assumes GBK."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(map(for_a_spreadsheet, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _workbook(rows: Iterable[list[str]]) -> bytes:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(text: str) -> WriteOnlyCell | float | None:
        if re.fullmatch(r"-?(0|[1-9]\d{0,10})(\.\d+)?", text):  # not 007, nor a long identifier
            return float(text)
        typed = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
        typed.data_type = "s"
        return typed if text else None

    for row in rows:
        sheet.append(list(map(cell, row)))
    book.save(stream := io.BytesIO())
    return stream.getvalue()


class Output:
    """The file for predictions. It is checked when made, so make it before the work."""

    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        if path.suffix.lower() not in (*SEPARATORS, ".xlsx"):
            raise InputError(f"--out must end in .csv, .tsv, .txt or .xlsx, got {str(path)!r}")
        if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
            raise InputError(f"{path} is an input; choose another --out")
        self.path, self.folder = path, OutputFolder(path.parent, RECORD_FILE)
        self.folder.check([path.name])

    def write(self, rows: list[list[str]]) -> None:
        """Write the rows. An earlier result that was edited since is kept under another name."""
        suffix = self.path.suffix.lower()
        content = _workbook(rows) if suffix == ".xlsx" else _text(rows, SEPARATORS[suffix])
        self.folder.publish({self.path.name: content}, {}, whole=False)
