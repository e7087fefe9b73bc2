"""The Word file, to be edited further: its look lies in styles, and its equations are Word's.

What pandoc writes is mended against Word's schema, ECMA-376, and where WPS shows it badly.
"""

import io
from pathlib import Path
from typing import cast

import docx
import typst
from bs4 import Tag
from docx.document import Document as WordFile
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.table import WD_TABLE_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH as Align
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph

from knnlab.export.document import Document
from knnlab.export.markup import HEADINGS, element
from knnlab.export.pandoc import STRICT, run_pandoc
from knnlab.export.writers.word_form import (
    fill_cover,
    has_pages,
    has_place_for,
    open_form,
    section_labels,
    write_on,
)
from knnlab.export.writers.word_page import TITLE_BLOCK, prepare
from knnlab.present.escaping import one_line
from knnlab.present.fonts import font_file
from knnlab.system.errors import BuildError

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
        for properties in body.iter(qn(name)):
            properties[:] = sorted(properties, key=lambda child: places.get(child.tag, 0))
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


def mend(document: WordFile) -> None:
    """Make the formulas valid, and keep Word out of its compatibility mode."""
    _mend_formulas(document.element)
    settings = document.settings.element
    if settings.find(qn("w:compat")) is None:
        settings.insert_element_before(parse_xml(f"<w:compat {nsdecls('w')}/>"), *AFTER_COMPAT)
    for old in settings.xpath('w:compat/w:compatSetting[@w:name="compatibilityMode"]'):
        old.getparent().remove(old)
    settings.find(qn("w:compat")).append(parse_xml(WORD_2013))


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


def number_lines(document: WordFile) -> None:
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


SONG, HEI, CODE = ("Times New Roman", "宋体"), ("Arial", "黑体"), ("Consolas", "宋体")
BODY = (SONG, 10.5, Align.JUSTIFY, 3, 3)
# fonts, size, alignment, and the space before and after; in points
STYLES = {
    "Normal": (SONG, 10.5, Align.LEFT, 0, 0),
    "Body Text": BODY,
    "First Paragraph": BODY,
    "Compact": (SONG, 10.5, Align.LEFT, 1, 1),
    "Title": (HEI, 24, Align.CENTER, 110, 40),
    "Logo": (SONG, 10.5, Align.CENTER, 60, 0),
    "Cover": (SONG, 14, Align.LEFT, 4, 4),
    "Front Heading": (HEI, 15, Align.CENTER, 24, 10),
    "Heading 1": (HEI, 16, Align.LEFT, 22, 10),
    "Heading 2": (HEI, 13, Align.LEFT, 14, 6),
    "Heading 3": (HEI, 11, Align.LEFT, 10, 4),
    "Heading 4": (HEI, 10.5, Align.LEFT, 8, 4),
    "Heading 5": (HEI, 10.5, Align.LEFT, 6, 3),
    "Heading 6": (HEI, 10.5, Align.LEFT, 6, 3),
    "Centred": (SONG, 10.5, Align.CENTER, 3, 3),
    "Flush Right": (SONG, 10.5, Align.RIGHT, 3, 3),
    "toc 1": (HEI, 10.5, Align.LEFT, 4, 0),
    "toc 2": (SONG, 10.5, Align.LEFT, 0, 0),
    "Figure": (SONG, 10.5, Align.CENTER, 8, 0),
    "Image Caption": (SONG, 9, Align.CENTER, 4, 10),
    "Table Caption": (SONG, 9, Align.CENTER, 10, 4),
    "Table Text": (SONG, 9, Align.LEFT, 2, 2),
    "Equation": (SONG, 10.5, Align.CENTER, 4, 4),
    "Bibliography": (SONG, 9, Align.LEFT, 2, 2),
    "Source Code": (CODE, 8.5, Align.LEFT, 6, 6),
}
RUNNING_TEXT = ("Body Text", "First Paragraph", "Compact", "Centred", "Flush Right")
KEPT_WITH_NEXT = ("Figure", "Table Caption", "Front Heading")
SHORT_TABLE = 16  # rows, which stay on one page
W = nsdecls("w")


def _rasterise(folder: Path) -> None:
    """Draw each SVG as a PNG beside it, which every version of Word can show."""
    compiler = typst.Compiler(
        root=folder, font_paths=[font_file("sans").parent], ignore_system_fonts=True
    )
    for path in sorted(folder.glob("*/*.svg")):
        page = "#set page(width: auto, height: auto, margin: 0pt)\n#image(sys.inputs.path)"
        inputs = {"path": f"/{path.relative_to(folder).as_posix()}"}
        try:
            image = compiler.compile(page.encode(), format="png", ppi=200, sys_inputs=inputs)
        except typst.TypstError as error:
            raise BuildError(f"an SVG picture cannot be drawn; save it as PNG ({error})") from None
        path.with_suffix(".png").write_bytes(cast(bytes, image))


def _set_styles(document: WordFile, has_form: bool) -> None:
    """On a form, the running text takes the form's own type."""
    known = {style.name.lower(): style for style in document.styles}
    for name, ((latin, chinese), size, alignment, before, after) in STYLES.items():
        style = known.get(name.lower()) or document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.font.size, style.font.italic = Pt(size), False
        style.font.color.rgb = RGBColor(0, 0, 0)
        fonts = style.element.get_or_add_rPr().get_or_add_rFonts()
        fonts.attrib.clear()  # a theme's fonts would win over these
        for script, family in (("ascii", latin), ("hAnsi", latin), ("eastAsia", chinese)):
            fonts.set(qn(f"w:{script}"), family)
        if has_form and name in RUNNING_TEXT:
            style.element.remove(style.element.rPr)
        look = style.paragraph_format
        look.alignment, look.space_before, look.space_after = alignment, Pt(before), Pt(after)
        look.first_line_indent = Pt(2 * size if name in ("Body Text", "First Paragraph") else 0)
        look.line_spacing = 1.3 if size == 10.5 and name not in ("Figure", "Logo") else 1
        if has_form and name in RUNNING_TEXT:
            look.line_spacing = None
        if name not in ("Body Text", "First Paragraph"):  # a form's indent in characters would win
            style.element.pPr.ind.set(qn("w:firstLineChars"), "0")
        if size < 10.5:  # on a form's grid, each line of small type would take a whole row
            grid = parse_xml(f'<w:snapToGrid {W} w:val="0"/>')
            style.element.pPr.insert_element_before(grid, "w:spacing")
        look.left_indent = {"toc 2": Pt(21), "Cover": Mm(45)}.get(name)
        if name in KEPT_WITH_NEXT:
            look.keep_with_next = True
        known[name.lower()] = style
    for name, style in known.items():
        if name.startswith("colour "):  # `word_page` names it after its colour
            style.font.color.rgb = RGBColor.from_string(name.removeprefix("colour ").upper())
    has_cover = document.element.xpath('.//w:br[@w:type="page"]')
    has_logo = document.element.xpath('.//w:pStyle[@w:val="Logo"]')
    if has_logo or not has_cover:
        known["title"].paragraph_format.space_before = Pt(18 if has_logo else 0)
    known["verbatim char"].font.size = Pt(8.5)
    for language in document.styles.element.iter(qn("w:lang")):
        language.set(qn("w:eastAsia"), "zh-CN")


def _rule(side: str, eighths: int) -> str:
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="0" w:color="000000"/>'


def _three_line_tables(document: WordFile) -> None:
    """A heavy rule above and below, a light one under the header, and no others."""
    text_style = document.styles["Table Text"].style_id
    for table in document.tables:
        rules = f"<w:tblBorders {W}>{_rule('top', 12)}{_rule('bottom', 12)}</w:tblBorders>"
        after = ("w:shd", "w:tblLayout", "w:tblCellMar", "w:tblLook")
        table._tbl.tblPr.insert_element_before(parse_xml(rules), *after)
        table.alignment = WD_TABLE_ALIGNMENT.CENTER
        for cell in table._tbl.xpath("w:tr[w:trPr/w:tblHeader][last()]/w:tc"):
            rule = parse_xml(f"<w:tcBorders {W}>{_rule('bottom', 6)}</w:tcBorders>")
            cell.get_or_add_tcPr().insert_element_before(rule, "w:shd", "w:vAlign")
        rows = table._tbl.tr_lst
        for i, row in enumerate(rows):
            for paragraph in row.xpath("w:tc/w:p"):
                paragraph.style = text_style
                paragraph.pPr.keepNext_val = i < min(len(rows) - 1, SHORT_TABLE)


def _set_pages(document: WordFile) -> None:
    (section,) = document.sections
    section.page_width, section.page_height = Mm(210), Mm(297)
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Mm(25)
    section.header_distance = section.footer_distance = Mm(15)
    section.gutter = Mm(0)
    section.different_first_page_header_footer = True
    footer = section.footer.paragraphs[0]
    footer.alignment = Align.CENTER
    footer._p.append(
        parse_xml(f'<w:fldSimple {W} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>')
    )


def _styled(page: Tag, folder: Path, has_form: bool) -> WordFile:
    prepare(page)
    word = docx.Document(io.BytesIO(run_pandoc(str(page), folder, STRICT, "--to=docx", "-o", "-")))
    _set_styles(word, has_form)
    number_lines(word)
    _three_line_tables(word)
    return word


def _on_the_form(document: Document, folder: Path, template: Path) -> WordFile:
    form, page = open_form(template), document.page()
    labels = ", ".join(section_labels(form)) or "not known"
    abstract = page.find_all(variable="abstract")
    headings = [heading.text for heading in page.find_all(HEADINGS)]
    fills_in = has_place_for(form, [*headings, "摘要"] if abstract else headings)
    if fills_in:
        for block in abstract:  # it is a chapter like the others
            block.replace_with(element("h1", "摘要"), *block.contents)
        for block in page.find_all(variable=["has_cover", "has_contents"]):
            block.extract()
    if has_pages(form):  # they are the cover
        for block in page.find_all(variable=list(TITLE_BLOCK)):
            block.extract()
        cover = {name: one_line(text, 1000) for name, text in document.outline.cover.items()}
        for name in fill_cover(form, cover):
            document.warnings.append(
                f"{template.name} has no blank for {name}, so the Word file lacks it"
            )
    report = _styled(page, folder, has_form=True)
    for title in write_on(form, report, fills_in):
        document.warnings.append(
            f"{template.name} has no place for {title}, so that comes last in the Word file; "
            f"its labels are {labels}"
        )
    return form


def write(document: Document, folder: Path) -> bytes:
    _rasterise(folder)
    if document.outline.template:
        word = _on_the_form(document, folder, document.outline.template)
    else:
        word = _styled(document.page(), folder, has_form=False)
        _set_pages(word)
    mend(word)
    word.save(stream := io.BytesIO())
    return stream.getvalue()
