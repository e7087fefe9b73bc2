"""Classifying the rows of a second file, and writing them out for a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from sklearn.pipeline import Pipeline

from knnlab.data.cells import Cells, read_cells
from knnlab.data.columns import Column
from knnlab.data.layout import Layout, find_table
from knnlab.data.reader import Table, file_decimal, listing, reading
from knnlab.data.values import clean, looks_numeric
from knnlab.system.errors import InputError
from knnlab.system.files import write_together

ADDED = ["predicted", "vote_share"]
SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t"}


def _named(cells: Cells, table: Table, header: bool | None) -> tuple[Layout, list[str]]:
    """Return the new table, and the training table's name for each of its columns."""
    if table.has_header:
        layout = find_table(cells, header, [name for name in table.columns if name != "column 1"])
        found = list(layout.frame.columns)
        alike = {name.casefold(): name for name in table.features if name not in found}
        return layout, [n if n in table.columns else alike.pop(n.casefold(), n) for n in found]
    # No names to go by: the same columns, with or without the label.
    without = [name for name in table.columns if name != table.label]
    forms = {len(form): form for form in (table.columns, without)}
    layout = find_table(cells, header or False, widths=forms)
    if layout.frame.shape[1] not in forms:
        raise InputError(
            f"it has {layout.frame.shape[1]} columns, but TRAIN has no header: "
            f"it needs the same {len(table.columns)}, or {len(without)} without the label"
        )
    return layout, forms[layout.frame.shape[1]]


def read_new(
    path: Path, table: Table, sheet: str | None, header: bool | None, decimal: str | None
) -> tuple[Layout, pd.DataFrame, list[str]]:
    """Return the new file as it stands, its features read as in training, and remarks on it."""
    with reading(path) as file:
        cells = read_cells(file, sheet)
        layout, names = _named(cells, table, header)
        frame = layout.frame.set_axis(names, axis=1)
        if absent := [name for name in table.features if name not in frame]:
            hint = "; give it the header of TRAIN" * (layout.header is None)
            raise InputError(
                f"it lacks the column{'s' * (len(absent) > 1)} {listing(absent)}{hint}"
            )
        decimal = file_decimal(cells, layout, decimal)
        features = pd.DataFrame(
            {name: Column(frame[name], decimal).feature(kind) for name, kind in table.kinds.items()}
        )
    notes: dict[str, Sequence[object]] = {
        "read from the sheet (--new-sheet picks another)": [cells.sheet] if cells.sheet else [],
        "rows taken for titles or notes": layout.skipped,
        "empty rows, not written": [n for n in cells.blank if frame.index[0] < n < frame.index[-1]],
        "rows with missing values": frame.index[features.isna().any(axis=1)].tolist(),
    }
    for name in table.features_read_as("category"):
        unseen = sorted(set(features[name].dropna()) - set(table.data[name].dropna()))
        notes[f"values of {name!r} not seen in training"] = unseen
    return layout, features, [f"{note}: {listing(items)}" for note, items in notes.items() if items]


def predicted_rows(layout: Layout, features: pd.DataFrame, model: Pipeline) -> list[list[str]]:
    """Return the header and the rows, each with its class and that class's share of the vote.

    A row without any feature gets neither.
    """
    shares = model.predict_proba(features)
    known = features.notna().any(axis=1)
    classes = np.where(known, model.classes_[shares.argmax(axis=1)], "")
    votes = np.where(known, [f"{share:.4g}" for share in shares.max(axis=1)], "")
    header, added = layout.header or list(layout.frame.columns), ADDED
    while set(added) & set(header):
        added = [f"{name}_new" for name in added]
    rows = zip(layout.frame.to_numpy().tolist(), classes.tolist(), votes.tolist(), strict=True)
    return [header + added, *([*row, name, vote] for row, name, vote in rows)]


def check_output(out: Path, inputs: list[Path]) -> None:
    """Refuse to write over an input, or over anything but earlier predictions."""
    if out.suffix.lower() not in (*SEPARATORS, ".xlsx"):
        raise InputError(f"--out must end in .csv, .tsv, .txt or .xlsx, got {str(out)!r}")
    if not out.exists():
        return
    if any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input; choose another --out")
    if out.is_dir() or out.stat().st_size:
        try:
            header = next(iter(read_cells(out).records.values()))
        except InputError:
            header = []
        if [name.replace("_new", "") for name in header[-2:]] != ADDED:
            raise InputError(f"{out} exists and holds no earlier predictions; choose another --out")


def _as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    runs = re.match(r"\s*[=+\-@＝＋－＠]\s*\S", cell) and not looks_numeric(clean(cell))
    return f"'{cell}" if runs else cell


def _workbook(rows: list[list[str]]) -> bytes:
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


def write_rows(out: Path, rows: list[list[str]]) -> None:
    """Write a workbook, or text with the UTF-8 mark without which Excel assumes GBK."""
    if out.suffix.lower() == ".xlsx":
        write_together({out: _workbook(rows)})
        return
    text = io.StringIO()
    csv.writer(text, delimiter=SEPARATORS[out.suffix.lower()]).writerows(
        map(_as_text, row) for row in rows
    )
    write_together({out: text.getvalue().encode("utf-8-sig")})
