"""The PDF, set by Typst."""

from __future__ import annotations

import re
import shutil
import unicodedata
from pathlib import Path

import typst

from knnlab.export.document import Document
from knnlab.export.pandoc import run_pandoc
from knnlab.present.fonts import ROLES, font_file, substitute
from knnlab.system.errors import BuildError


def _place(error: typst.TypstError, source: str) -> str:
    """Return the cell that an error lies in, by the comments that typst.lua leaves."""
    line = re.search(r"report\.typ:(\d+)", getattr(error, "diagnostic", ""))
    above = source.split("\n")[: int(line[1])] if line else []
    places = [text.removeprefix("// in ") for text in above if text.startswith("// in ")]
    return places[-1] if places else "the report"


def _with_our_glyphs(document: Document) -> str:
    """Return the document with only such characters as our fonts have."""
    source = unicodedata.normalize("NFC", document.files["document.json"].decode())
    changes = {c: substitute(c, ("sans", "extra", "math")) for c in set(source) if not c.isascii()}
    if lacking := sorted(
        c for c in changes if c.isprintable() and changes[c] != c and c != "\ufe0f"
    ):
        document.warnings.append(f"the PDF's fonts lack {' '.join(lacking[:20])}")
    return source.translate(str.maketrans(changes))


def write(document: Document, folder: Path) -> bytes:
    (folder / "document.json").write_bytes(_with_our_glyphs(document).encode())
    options = ["--to=typst", "-L", "typst.lua", "--template=template.typ"]
    source = run_pandoc(document.pandoc, folder, "document.json", *options).decode()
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
