"""The school's own form: its styles, its page set-up and its pages, with the report after them."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

import docx
from docx.document import Document
from docx.oxml.ns import qn
from docx.shared import Length
from docxcompose.composer import Composer

from knnlab.system.errors import InputError

MAIN_PARTS = (b"wordprocessingml.template.main+xml", b"wordprocessingml.document.main+xml")


class _Composer(Composer):
    def renumber_bookmarks(self) -> None:
        """Leave them. docxcompose counts starts and ends apart, which mispairs nested ones."""


def _number_bookmarks_after(report: Document, form: Document) -> None:
    taken = map(int, form.element.body.xpath(".//w:bookmarkStart/@w:id"))
    first = max(taken, default=0) + 1
    for mark in report.element.body.xpath(".//w:bookmarkStart | .//w:bookmarkEnd"):
        mark.set(qn("w:id"), str(first + int(mark.get(qn("w:id")))))


def open_form(path: Path) -> Document:
    """Open a .docx, or a .dotx, which differs only in the type that it declares."""
    try:
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
            for name in old.namelist():
                is_types = name == "[Content_Types].xml"
                new.writestr(
                    name, old.read(name).replace(*MAIN_PARTS) if is_types else old.read(name)
                )
        return docx.Document(stream)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError):
        raise InputError(
            f"{path} is no .docx or .dotx; open it in Word, and save it as one"
        ) from None


def has_pages(form: Document) -> bool:
    """Say whether a form holds anything but its styles and its page set-up."""
    return bool(form.element.body.xpath(".//w:t | .//w:drawing | .//w:pict | .//w:tbl"))


def _fit_pictures(report: Document, form: Document) -> None:
    page = form.sections[-1]
    if page.page_width and page.left_margin is not None and page.right_margin is not None:
        room = page.page_width - page.left_margin - page.right_margin
        for picture in report.inline_shapes:
            if picture.width > room:
                picture.height = Length(picture.height * room // picture.width)
                picture.width = Length(room)


def on_the_form(report: Document, form: Document) -> Document:
    """Return the form with the report after it. Where both have a style, the form's holds."""
    _fit_pictures(report, form)
    _number_bookmarks_after(report, form)
    numbered = form.styles.element.xpath("w:style[w:pPr/w:numPr]/w:name/@w:val")
    composer, start = _Composer(form), len(form.paragraphs)
    if not has_pages(form):
        form.element.body.clear_content()
        start = 0
    is_after_a_break = bool(form.element.body.xpath("w:p[last()]/w:pPr/w:sectPr"))
    composer.append(report, remove_property_fields=False)
    paragraphs = form.paragraphs[start:]
    if start and paragraphs and not is_after_a_break:
        paragraphs[0].paragraph_format.page_break_before = True
    styles = {s.style_id for s in form.styles if s.element.name_val in numbered}
    for paragraph in paragraphs:
        if paragraph._p.style in styles:  # a heading has its number already
            paragraph._p.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = 0
    return form
