"""nbconvert's exporters knnlab-pdf, knnlab-html and knnlab-docx. They run nothing.

Jupyter imports this module to list its exporters, so the heavy ones are imported on first use.
"""

from __future__ import annotations

import copy
import re
import shutil
import tempfile
from collections import Counter
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import nbconvert
from nbconvert.exporters import Exporter, FilenameExtension
from nbconvert.preprocessors import CoalesceStreamsPreprocessor, TagRemovePreprocessor
from nbformat import NotebookNode
from traitlets import Bool, Enum, default
from traitlets.config import Config

from knnlab.export.outline import LEFT_OUT, Outline, Part, is_injected, language_of
from knnlab.export.pandoc import TEMPLATES
from knnlab.present import KEY

if TYPE_CHECKING:
    from knnlab.export.document import Document


_ESCAPE = re.compile(r"\\(?:\\|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})")


def _unescaped(found: re.Match[str]) -> str:
    r"""papermill writes 类 as \u7c7b."""
    character = found[0].encode().decode("unicode_escape")
    return character if character.isprintable() and not character.isascii() else found[0]


def _with_values(defaults: str, injected: str) -> str:
    """Return a cell of parameters, followed by those that this report changed."""
    same = {line.partition("#")[0].strip() for line in defaults.splitlines()}
    lines = (_ESCAPE.sub(_unescaped, line) for line in injected.splitlines()[1:])
    changed = [line for line in lines if line not in same]
    return "\n".join([defaults, "# 本报告采用：", *changed]) if changed else defaults


def _number_cells(notebook: NotebookNode, is_joined: bool) -> None:
    """Note each cell's part and its number there, so that a message can name it.

    The cell that papermill injects has no number. It joins the cell whose values it replaces.
    """
    counts: Counter[int] = Counter()
    cells: list[NotebookNode] = []
    for cell in notebook.cells:
        part = cell.metadata[KEY]["part"] if is_joined else 0
        if not is_injected(cell):
            counts[part] += 1
            cell.metadata[KEY] = {"part": part, "number": counts[part]}
            cells.append(cell)
        elif counts[part]:
            cells[-1].source = _with_values(cells[-1].source, cell.source)
    notebook.cells = cells


def _leave_out(notebook: NotebookNode, html: nbconvert.HTMLExporter) -> None:
    """Empty what the templates of `--to html` leave out, as under `exclude_output`."""
    excluded = {
        "code": html.exclude_code_cell or html.exclude_input,
        "markdown": html.exclude_markdown,
        "raw": html.exclude_raw,
    }
    for cell in notebook.cells:
        is_for_html = cell.metadata.get("raw_mimetype", "").lower() in html.raw_mimetypes
        is_removed = cell.metadata.get("transient", {}).get("remove_source")
        if is_removed or not is_for_html or excluded[cell.cell_type]:
            cell.source = ""
        if html.exclude_code_cell or html.exclude_output:
            cell.outputs = []


class ReportExporter(Exporter):
    """Sets a notebook as it was saved. `resources["knnlab"]` may hold a report's `Outline`."""

    writer = ""  # the module in knnlab.export.writers
    exercises = Enum(
        list(LEFT_OUT), "questions", help="Which cells of the exercises are printed."
    ).tag(config=True)
    optimistic_validation = Bool(True).tag(config=True)  # once, and not after each preprocessor

    @default("default_preprocessors")
    def _default_preprocessors(self) -> list[object]:
        """nbconvert's own stay off until configured."""
        return [
            "nbconvert.preprocessors.TagRemovePreprocessor",
            "nbconvert.preprocessors.RegexRemovePreprocessor",
            "nbconvert.preprocessors.ClearOutputPreprocessor",
            "nbconvert.preprocessors.ExecutePreprocessor",
            TagRemovePreprocessor(
                enabled=True, remove_cell_tags=LEFT_OUT[self.exercises], remove_input_tags={"hide"}
            ),
            CoalesceStreamsPreprocessor(enabled=True),
        ]

    @property
    def default_config(self) -> Config:
        """As for nbconvert's own exporters, these two do what they are configured to do."""
        enabled = {"enabled": True}
        return Config(TagRemovePreprocessor=enabled, RegexRemovePreprocessor=enabled)

    def read(self, nb: NotebookNode, resources: Any = None) -> tuple[Document, dict[str, Any]]:
        """Return the numbered document, which any of the three exporters can write."""
        from knnlab.export.document import read_notebook

        nb, outline = copy.deepcopy(nb), (resources or {}).get(KEY)
        _number_cells(nb, is_joined=bool(outline))  # before any is removed
        nb, resources = super().from_notebook_node(nb, resources)
        _leave_out(nb, nbconvert.HTMLExporter(config=self.config))
        if not outline:
            file = resources["metadata"]
            source = Path(file["path"] or "", f"{file['name'] or 'Notebook'}.ipynb")
            part = Part(source, language=language_of(nb), is_ours=KEY in nb.metadata)
            outline = Outline(parts=[part], folder=source.parent, is_confined=True)
        return read_notebook(nb, outline), resources

    @classmethod
    def load_writer(cls) -> ModuleType:
        """Import the module that writes this format."""
        return import_module(f"knnlab.export.writers.{cls.writer}")

    def write(self, document: Document) -> bytes:
        """Return the document in this exporter's format."""
        with tempfile.TemporaryDirectory(prefix="knnlab-") as scratch:
            folder = Path(scratch)
            for template in TEMPLATES.glob("*.*"):
                shutil.copyfile(template, folder / template.name)
            for name, content in document.files.items():
                (folder / name).write_bytes(content)
            return self.load_writer().write(document, folder)

    def from_notebook_node(  # type: ignore[override]
        self, nb: NotebookNode, resources: Any = None, **_: Any
    ) -> tuple[bytes | str, dict[str, Any]]:
        """Return the file's content. What cannot be shown is logged as a warning."""
        document, resources = self.read(nb, resources)
        content = self.write(document)
        for warning in [*document.dead_references, *document.warnings]:
            self.log.warning("%s", warning)
        return (content.decode() if self.writer == "html" else content), resources


class PDFExporter(ReportExporter):
    """A Chinese PDF, with no TeX."""

    writer, output_mimetype, export_from_notebook = "pdf", "application/pdf", "PDF (knnlab)"
    file_extension = FilenameExtension(".pdf").tag(config=True)


class HTMLExporter(ReportExporter):
    """One HTML file, with its fonts and pictures inside."""

    writer, output_mimetype, export_from_notebook = "html", "text/html", "HTML (knnlab)"
    file_extension = FilenameExtension(".html").tag(config=True)


class WordExporter(ReportExporter):
    """A Word file, to be edited further."""

    writer, export_from_notebook = "word", "Word (knnlab)"
    output_mimetype = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
    file_extension = FilenameExtension(".docx").tag(config=True)


EXPORTERS = {"report.pdf": PDFExporter, "report.html": HTMLExporter, "report.docx": WordExporter}
