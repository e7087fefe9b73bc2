"""The Word file, to be edited further: its appearance lies in styles, and its equations are Word's.

What pandoc writes is mended against Word's schema, ECMA-376, and where WPS shows it badly.
"""

import io
from pathlib import Path

import docx
import typst
from bs4 import Tag
from docx.document import Document as WordFile
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.table import WD_TABLE_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph

from knnlab.export.document import Document
from knnlab.export.markup import HEADINGS, element, fitting_size
from knnlab.export.pandoc import STRICT, run_pandoc
from knnlab.export.writers.word_fields import fields_of, fill_cover
from knnlab.export.writers.word_form import (
    has_pages,
    has_place_for,
    open_form,
    remove,
    write_on,
)
from knnlab.export.writers.word_labels import heading_labels, label_in
from knnlab.export.writers.word_page import TITLE_BLOCK, prepare
from knnlab.present.escaping import one_line
from knnlab.present.fonts import font_file
from knnlab.system.errors import BuildError

W = nsdecls("w")
# The schema's order of the properties of a matrix's column, of brackets, and of a brace.
ORDER = [
    "count",
    "mcJc",
    "begChr",
    "sepChr",
    "endChr",
    "grow",
    "shp",
    "chr",
    "pos",
    "vertJc",
    "ctrlPr",
]
AFTER_COMPAT = ["w:docVars", "w:rsids", "m:mathPr", "w:themeFontLang", "w:clrSchemeMapping"]
WORD_2013 = (
    f'<w:compatSetting {W} w:name="compatibilityMode" w:val="15" '
    'w:uri="http://schemas.microsoft.com/office/word"/>'
)


def _mend_formulas(body: BaseOxmlElement) -> None:
    for properties in body.xpath(".//m:mcPr | .//m:dPr | .//m:groupChrPr"):
        for name in ORDER:
            properties.extend(properties.findall(qn(f"m:{name}")))
    for style in body.xpath(".//m:rPr[m:nor]/m:sty | .//m:rPr[m:nor]/m:scr"):
        face = style.get(qn("m:val"))
        if face in ("b", "i", "bi"):  # normal text takes it from an ordinary run's properties
            faces = "".join(f"<w:{letter}/>" for letter in face)
            style.getparent().addnext(parse_xml(f"<w:rPr {W}>{faces}</w:rPr>"))
        remove(style)
    for text in body.xpath(".//m:t[contains(., '\u200b')]"):  # it fills an empty place
        text.text = text.text.replace("\u200b", "") or " "
        text.set(qn("xml:space"), "preserve")
        run = text.getparent()  # LibreOffice takes a bare space for a missing operand
        remove(*run.findall(qn("m:rPr")))
        run.insert(0, parse_xml(f"<m:rPr {nsdecls('m')}><m:nor/></m:rPr>"))


def _leave_compatibility_mode(settings: BaseOxmlElement) -> None:
    if not settings.xpath("w:compat"):
        settings.insert_element_before(parse_xml(f"<w:compat {W}/>"), *AFTER_COMPAT)
    remove(*settings.xpath('w:compat/w:compatSetting[@w:name="compatibilityMode"]'))
    settings.xpath("w:compat")[0].append(parse_xml(WORD_2013))


INDENT = 26  # points, for the number of a line
GREY = RGBColor(0x88, 0x88, 0x88)


CODE_SIZE = 8.5  # points, as are the widths of our text and of a usual form's
TEXT_ROOM, FORM_ROOM = 453, 395


def _marked(word: WordFile, kind: str) -> list[BaseOxmlElement]:
    """Return the paragraphs that `word_page` has put a mark before, and drop the marks."""
    marks = word.element.xpath(f'.//w:p[w:pPr/w:pStyle/@w:val="{kind}Follows"]')
    paragraphs = [next(mark.itersiblings(qn("w:p"))) for mark in marks]
    remove(*marks)
    return paragraphs


def _fit_outputs(word: WordFile, room: float) -> None:
    for output in _marked(word, "Output"):
        paragraph = Paragraph(output, word)
        if (size := fitting_size(paragraph.text, CODE_SIZE, room)) < CODE_SIZE:
            for run in paragraph.runs:
                run.font.size = Pt(size)


def _number_lines(word: WordFile) -> None:
    """Give each line a paragraph, so that a long one wraps beside its number."""
    for listing in _marked(word, "Listing"):
        lines: list[list[BaseOxmlElement]] = [[]]
        for run in listing.r_lst:
            if run.xpath("w:br"):
                lines.append([])
            else:
                lines[-1].append(run)
        for number, runs in enumerate(lines, 1):
            line = Paragraph(listing.add_p_before(), word)
            line._p.style = listing.style
            layout = line.paragraph_format
            layout.left_indent, layout.first_line_indent = Pt(INDENT), Pt(-INDENT)
            layout.space_before = layout.space_after = Pt(0)
            line.add_run(f"{number}\t").font.color.rgb = GREY
            line._p.extend(runs)
        remove(listing)


SONG, HEI, CODE = ("Times New Roman", "宋体"), ("Arial", "黑体"), ("Consolas", "宋体")
BODY = (SONG, 10.5, "both", 3, 3)
# fonts, size, alignment as Word names it, and the space before and after; in points
STYLES = {
    "Normal": (SONG, 10.5, "left", 0, 0),
    "Body Text": BODY,
    "First Paragraph": BODY,
    "Compact": (SONG, 10.5, "left", 1, 1),
    "Title": (HEI, 24, "center", 110, 40),
    "Logo": (SONG, 10.5, "center", 60, 0),
    "Cover": (SONG, 14, "left", 4, 4),
    "Front Heading": (HEI, 15, "center", 24, 10),
    "Heading 1": (HEI, 16, "left", 22, 10),
    "Heading 2": (HEI, 13, "left", 14, 6),
    "Heading 3": (HEI, 11, "left", 10, 4),
    "Heading 4": (HEI, 10.5, "left", 8, 4),
    "Heading 5": (HEI, 10.5, "left", 6, 3),
    "Heading 6": (HEI, 10.5, "left", 6, 3),
    "Centred": (SONG, 10.5, "center", 3, 3),
    "Flush Right": (SONG, 10.5, "right", 3, 3),
    "toc 1": (HEI, 10.5, "left", 4, 0),
    "toc 2": (SONG, 10.5, "left", 0, 0),
    "Figure": (SONG, 10.5, "center", 8, 0),
    "Image Caption": (SONG, 9, "center", 4, 10),
    "Table Caption": (SONG, 9, "center", 10, 4),
    "Table Text": (SONG, 9, "left", 2, 2),
    "Equation": (SONG, 10.5, "center", 4, 4),
    "Bibliography": (SONG, 9, "left", 2, 2),
    "Source Code": (CODE, CODE_SIZE, "left", 6, 6),
}
RUNNING_TEXT = ("Body Text", "First Paragraph", "Compact", "Centred", "Flush Right")
KEPT_WITH_NEXT = ("Figure", "Table Caption", "Front Heading")
SHORT_TABLE = 16  # rows, which stay on one page


def _rasterise(folder: Path) -> None:
    """Draw each SVG as a PNG beside it, which every version of Word can show."""
    compiler = typst.Compiler(
        root=folder, font_paths=[font_file("sans").parent], ignore_system_fonts=True
    )
    for path in folder.glob("*.svg"):
        page = f'#set page(width: auto, height: auto, margin: 0pt)\n#image("/{path.name}")'
        try:
            compiler.compile(page.encode(), path.with_suffix(".png"), ppi=200)  # type: ignore[type-var]
        except typst.TypstError as error:
            raise BuildError(f"an SVG picture cannot be drawn; save it as PNG ({error})") from None


def _set_styles(word: WordFile, has_form: bool) -> None:
    """On a form, the running text takes the form's own type."""
    known = {style.name.lower(): style for style in word.styles}
    for name, ((latin, chinese), size, alignment, before, after) in STYLES.items():
        style = known.get(name.lower()) or word.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        layout = style.paragraph_format
        if not (has_form and name in RUNNING_TEXT):
            style.element.get_or_add_rPr().get_or_add_rFonts().attrib.clear()  # a theme's would win
            style.font.name, style.font.size, style.font.italic = latin, Pt(size), False
            style.element.rPr.rFonts.set(qn("w:eastAsia"), chinese)
            style.font.color.rgb = RGBColor(0, 0, 0)
            layout.line_spacing = 1.3 if size == 10.5 and name not in ("Figure", "Logo") else 1
        layout.alignment = WD_ALIGN_PARAGRAPH.from_xml(alignment)
        layout.space_before, layout.space_after = Pt(before), Pt(after)
        layout.left_indent = {"toc 2": Pt(21), "Cover": Mm(45)}.get(name)
        if name in ("Body Text", "First Paragraph"):
            layout.first_line_indent = Pt(2 * size)
        else:
            layout.first_line_indent = 0
            style.element.pPr.ind.set(qn("w:firstLineChars"), "0")  # or a form's would win
        if size < 10.5:  # on a form's grid, each line of small type would take a whole row
            grid = parse_xml(f'<w:snapToGrid {W} w:val="0"/>')
            style.element.pPr.insert_element_before(grid, "w:spacing")
        if name in KEPT_WITH_NEXT:
            layout.keep_with_next = True
    for name, style in known.items():
        if name.startswith("colour "):  # `word_page` names it after its colour
            style.font.color.rgb = RGBColor.from_string(name.removeprefix("colour ").upper())
    if word.element.xpath('.//w:pStyle[@w:val="Logo"]'):
        known["title"].paragraph_format.space_before = Pt(18)
    elif not word.element.xpath('.//w:br[@w:type="page"]'):  # there is no cover
        known["title"].paragraph_format.space_before = 0
    known["verbatim char"].font.size = Pt(CODE_SIZE)
    for language in word.styles.element.iter(qn("w:lang")):
        language.set(qn("w:eastAsia"), "zh-CN")


RULE = '<w:{} w:val="single" w:sz="{}" w:space="0" w:color="000000"/>'  # in eighths of a point


def _three_line_tables(word: WordFile) -> None:
    """A heavy rule above and below, a light one under the header, and no others."""
    text_style = word.styles["Table Text"].style_id
    for table in word.tables:
        rules = (
            f"<w:tblBorders {W}>{RULE.format('top', 12)}{RULE.format('bottom', 12)}</w:tblBorders>"
        )
        after = ("w:shd", "w:tblLayout", "w:tblCellMar", "w:tblLook")
        table._tbl.tblPr.insert_element_before(parse_xml(rules), *after)
        table.alignment = WD_TABLE_ALIGNMENT.CENTER
        for cell in table._tbl.xpath("w:tr[w:trPr/w:tblHeader][last()]/w:tc"):
            rule = parse_xml(f"<w:tcBorders {W}>{RULE.format('bottom', 6)}</w:tcBorders>")
            cell.get_or_add_tcPr().insert_element_before(rule, "w:shd", "w:vAlign")
        rows = table._tbl.tr_lst
        for i, row in enumerate(rows):
            for paragraph in row.xpath("w:tc/w:p"):
                paragraph.style = text_style
                paragraph.pPr.keepNext_val = i < min(len(rows) - 1, SHORT_TABLE)


def _set_pages(word: WordFile) -> None:
    (section,) = word.sections
    section.page_width, section.page_height = Mm(210), Mm(297)
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Mm(25)
    section.header_distance = section.footer_distance = Mm(15)
    section.gutter = Mm(0)
    section.different_first_page_header_footer = True
    footer = section.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(
        parse_xml(f'<w:fldSimple {W} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>')
    )


def _styled(page: Tag, folder: Path, has_form: bool) -> WordFile:
    prepare(page)
    word = docx.Document(io.BytesIO(run_pandoc(str(page), folder, STRICT, "--to=docx", "-o", "-")))
    for mark in word.element.xpath(".//w:bookmarkStart[starts-with(@w:name, '_Ref_')]"):
        mark.set(qn("w:name"), mark.get(qn("w:name"))[1:])  # pandoc 3.12 adds that underscore
    _set_styles(word, has_form)
    _number_lines(word)
    _fit_outputs(word, FORM_ROOM if has_form else TEXT_ROOM)
    for line in _marked(word, "Lead"):
        line.get_or_add_pPr().keepNext_val = True
    _three_line_tables(word)
    return word


def _on_the_form(document: Document, folder: Path, template: Path) -> WordFile:
    form, page = open_form(template), document.page()
    labels = ", ".join(heading_labels(form)) or "not known"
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
        fields = fields_of(form)
        for name in fill_cover(form, cover):
            label = label_in(name)
            filled = fields.get(label) or fields.get(f"学生{label}")
            if not filled:
                document.warnings.append(
                    f"{template.name} has no blank for {name}, so the Word file lacks it"
                )
            elif filled != cover[name]:
                document.warnings.append(
                    f"in {template.name}, {name} is filled in already, with {filled!r}; "
                    "the Word file keeps that, unless you delete it in the form"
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
        _leave_compatibility_mode(word.settings.element)  # a form's mode is part of its look
    _mend_formulas(word.element)
    word.save(stream := io.BytesIO())
    return stream.getvalue()
