"""Exporting some cells, and reading the three formats back."""

import html
import io
import re
from dataclasses import dataclass
from pathlib import Path

import docx
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from pypdf import PdfReader

from knnlab.export.document import Document
from knnlab.export.exporters import HTMLExporter, PDFExporter, WordExporter


def pdf_pages(content):
    pages = PdfReader(io.BytesIO(content)).pages
    return ["".join(page.extract_text().split()).replace("\u200b", "") for page in pages]


def visible(page):
    unseen = r"<(style|script|title|annotation)\b.*?</\1>|<[^>]*>"
    return html.unescape(re.sub(unseen, "", page, flags=re.DOTALL))


def word_text(file):
    return "".join(node.text or "" for node in docx.Document(file).element.iter("{*}t"))


def showing(data, source="", **metadata):
    """Return a code cell with one saved output."""
    return new_code_cell(source, outputs=[new_output("display_data", data, metadata=metadata)])


def printing(text, name="stdout"):
    return new_code_cell("", outputs=[new_output("stream", name=name, text=text)])


@dataclass
class Exported:
    document: Document

    @property
    def warnings(self):
        return self.document.warnings

    @property
    def html(self):
        return HTMLExporter().write(self.document).decode()

    @property
    def body(self):
        return self.html.partition("<main>")[2]

    @property
    def text(self):
        return visible(self.body)

    @property
    def pdf(self):
        return PDFExporter().write(self.document)

    @property
    def word(self):
        return io.BytesIO(WordExporter().write(self.document))


def exported(*cells, folder=Path()):
    """Read cells as a lone notebook. A string is a cell of Markdown."""
    notebook = new_notebook(
        cells=[new_markdown_cell(c) if isinstance(c, str) else c for c in cells]
    )
    file = {"metadata": {"name": "mine", "path": str(folder)}}
    return Exported(HTMLExporter().read(notebook, file)[0])
