"""Mending what pandoc writes against Word's schema, ECMA-376, or that WPS shows badly."""

from __future__ import annotations

from docx.document import Document
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.oxml.xmlchemy import BaseOxmlElement

ORDERS = {  # the children of an element, in the order that the schema requires
    "m:mcPr": ["m:count", "m:mcJc"],
    "m:dPr": ["m:begChr", "m:sepChr", "m:endChr", "m:grow", "m:shp", "m:ctrlPr"],
    "m:groupChrPr": ["m:chr", "m:pos", "m:vertJc", "m:ctrlPr"],
}
AFTER_COMPAT = ["w:docVars", "w:rsids", "m:mathPr", "w:themeFontLang", "w:clrSchemeMapping"]
WORD_2013 = (
    f'<w:compatSetting {nsdecls("w")} w:name="compatibilityMode" w:val="15" '
    'w:uri="http://schemas.microsoft.com/office/word"/>'
)


def _mend_formulas(body: BaseOxmlElement) -> None:
    for name, order in ORDERS.items():
        places = {qn(child): place for place, child in enumerate(order)}
        for element in body.iter(qn(name)):
            element[:] = sorted(element, key=lambda child: places.get(child.tag, 0))
    for style in body.xpath(".//m:rPr[m:nor]/m:sty | .//m:rPr[m:nor]/m:scr"):
        properties, face = style.getparent(), style.get(qn("m:val"))
        properties.remove(style)  # normal text takes its face from an ordinary run's properties
        if face in ("b", "i", "bi"):
            faces = "".join(f"<w:{letter}/>" for letter in face)
            properties.addnext(parse_xml(f"<w:rPr {nsdecls('w')}>{faces}</w:rPr>"))
    for text in body.iter(qn("m:t")):
        if "\u200b" in (text.text or ""):  # it fills an empty place, as a space does too
            text.text = text.text.replace("\u200b", "") or " "
            text.set(qn("xml:space"), "preserve")
            _as_normal_text(text.getparent())


def _as_normal_text(run: BaseOxmlElement) -> None:
    """LibreOffice takes a bare space for a missing operand."""
    for properties in run.findall(qn("m:rPr")):
        run.remove(properties)
    run.insert(0, parse_xml(f"<m:rPr {nsdecls('m')}><m:nor/></m:rPr>"))


def mend(document: Document) -> None:
    """Make the formulas valid, and keep Word out of its compatibility mode."""
    _mend_formulas(document.element)
    settings = document.settings.element
    if settings.find(qn("w:compat")) is None:
        settings.insert_element_before(parse_xml(f"<w:compat {nsdecls('w')}/>"), *AFTER_COMPAT)
    for old in settings.xpath('w:compat/w:compatSetting[@w:name="compatibilityMode"]'):
        old.getparent().remove(old)
    settings.find(qn("w:compat")).append(parse_xml(WORD_2013))
