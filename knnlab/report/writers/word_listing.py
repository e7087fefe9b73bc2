"""Line numbers for a source file in Word, which pandoc writes as one paragraph."""

from __future__ import annotations

from docx.document import Document
from docx.oxml.ns import qn
from docx.shared import Pt, RGBColor
from docx.text.paragraph import Paragraph

INDENT = Pt(26)
GREY = RGBColor(0x88, 0x88, 0x88)


def _new_line(listing: Paragraph, number: int) -> Paragraph:
    line = listing.insert_paragraph_before()
    line._p.style = listing._p.style
    look = line.paragraph_format
    look.left_indent, look.first_line_indent = INDENT, Pt(-INDENT.pt)
    look.space_before = look.space_after = Pt(0)
    line.add_run(f"{number}\t").font.color.rgb = GREY
    return line


def number_lines(document: Document) -> None:
    """Give each line a paragraph, so that a long one wraps beside its number."""
    for mark in document.element.xpath('.//w:p[w:pPr/w:pStyle/@w:val="ListingFollows"]'):
        listing = Paragraph(mark.getnext(), document)
        line, number = _new_line(listing, 1), 1
        for run in listing._p.r_lst:
            if run.find(qn("w:br")) is None:
                line._p.append(run)
            else:
                number += 1
                line = _new_line(listing, number)
        mark.getparent().remove(listing._p)
        mark.getparent().remove(mark)
