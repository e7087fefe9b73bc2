"""A notebook as one numbered document, from which every format is written.

Each cell becomes the HTML that Jupyter shows for it. pandoc reads that, and numbers the whole.
"""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode

from knnlab.export.cells import CellReader
from knnlab.export.headings import arrange_headings, title_lines
from knnlab.export.outline import KEY, Outline
from knnlab.export.pandoc import find_pandoc, run_pandoc
from knnlab.export.pictures import Pictures
from knnlab.present.escaping import one_line
from knnlab.present.references import REFERENCES

TEMPLATES = Path(__file__).parent / "templates"
LOGO_HEIGHT = "1in"


@dataclass
class Document:
    """What a writer is given."""

    pandoc: str  # the program
    files: dict[str, bytes]  # the pictures, and document.json in pandoc's own form
    template: Path | None  # for the Word file
    cover: Mapping[str, str]  # for its blanks
    warnings: list[str] = field(default_factory=list)  # what is not shown as Jupyter shows it
    dead_references: list[str] = field(default_factory=list)

    @contextmanager
    def in_a_folder(self) -> Iterator[Path]:
        """Lay the files out beside the templates, in a folder that is removed afterwards."""
        with tempfile.TemporaryDirectory(prefix="knnlab-") as scratch:
            folder = Path(scratch)
            (folder / "pictures").mkdir()
            for template in TEMPLATES.glob("*.*"):
                shutil.copyfile(template, folder / template.name)
            for name, content in self.files.items():
                (folder / name).write_bytes(content)
            yield folder


def _logo(path: Path | None, pictures: Pictures) -> dict[str, str]:
    if path is None:
        return {}
    name = pictures.add(path.read_bytes())
    return {"src": name, "inches": pictures.width(name, {"height": LOGO_HEIGHT}) or "1.2"}


def _front_matter(outline: Outline, own_title: str | None) -> dict[str, object]:
    title = outline.title or own_title or outline.parts[0].source.stem
    is_replaced = own_title not in (None, title) and not outline.parts[0].is_ours
    references = {**REFERENCES, **outline.references}
    return {
        "title": one_line(title, 200),
        "title_lines": title_lines(one_line(title, 200)),
        "numbering": outline.numbering,
        "subtitle": one_line(own_title, 200) if is_replaced else "",
        "cover": [
            [one_line(name, 20), one_line(text, 120)] for name, text in outline.cover.items()
        ],
        "references": {key: one_line(entry, 1000) for key, entry in references.items()},
        "always_listed": list(outline.references),
    }


def read_notebook(notebook: NotebookNode, outline: Outline) -> Document:
    """Read a notebook whose cells `NumberCells` has numbered."""
    pictures = Pictures(outline.folder, outline.is_confined)
    warnings, chapters, own_title = [], [], None
    is_alone = len(outline.parts) == 1 and not outline.template  # a form has its own title
    for i, part in enumerate(outline.parts):
        reader = CellReader(part, pictures)
        cells = [cell for cell in notebook.cells if cell.metadata[KEY]["part"] == i]
        places = [part.place(cell.metadata[KEY]["number"]) for cell in cells] or [part.source.name]
        pages = [reader.read(cell) for cell in cells] or [reader.empty()]
        own_title = arrange_headings(pages, part, is_alone, outline.numbering != "none")
        warnings += reader.warnings
        as_html = [{"place": p, "html": str(page)} for p, page in zip(places, pages, strict=True)]
        chapters.append({"file": part.source.name, "cells": as_html})
    rest = {"chapters": chapters, "logo": _logo(outline.logo, pictures)}
    source = json.dumps(_front_matter(outline, own_title) | rest)
    cover = {name: one_line(text, 1000) for name, text in outline.cover.items()}
    document = Document(find_pandoc(), {"source.json": source.encode()}, outline.template, cover)
    with document.in_a_folder() as folder:
        filters = ["-L", "read.lua", "-L", "number.lua"]
        numbered = run_pandoc(document.pandoc, folder, "--from=html", "--to=json", *filters)
        faults = [json.loads(line) for line in (folder / "faults").read_bytes().splitlines()]
    document.files = {**pictures.files, "document.json": numbered}
    document.warnings = [*dict.fromkeys(warnings), *(f["text"] for f in faults if not f["dead"])]
    document.dead_references = [fault["text"] for fault in faults if fault["dead"]]
    return document
