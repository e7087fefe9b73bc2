"""The PDF, set by Typst."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

import typst

from knnlab.present.fonts import ROLES, font_file
from knnlab.report.pandoc import run_pandoc
from knnlab.system.errors import BuildError


def _place(error: typst.TypstError, source: str) -> str:
    """Return the cell that an error lies in, by the comments that typst.lua leaves."""
    line = re.search(r"report\.typ:(\d+)", getattr(error, "diagnostic", ""))
    above = source.split("\n")[: int(line[1])] if line else []
    places = [text.removeprefix("// in ") for text in above if text.startswith("// in ")]
    return places[-1] if places else "the report"


def write(pandoc: str, folder: Path) -> bytes:
    options = ["--to=typst", "-L", "typst.lua", "--template=template.typ"]
    source = run_pandoc(pandoc, folder, "document.json", *options).decode()
    (folder / "report.typ").write_text(source, "utf-8", newline="")
    (folder / "fonts").mkdir()
    for path in map(font_file, ROLES):
        shutil.copyfile(path, folder / "fonts" / path.name)
    try:
        return typst.compile(
            folder / "report.typ",
            root=folder,
            font_paths=[folder / "fonts"],
            ignore_system_fonts=True,
            pdf_standards=["a-2u"],  # this standard makes a missing glyph an error
            timestamp=0,
        )
    except typst.TypstError as error:
        raise BuildError(f"{_place(error, source)}: it cannot be set in the PDF: {error}") from None
