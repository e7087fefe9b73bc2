"""The school's own form: opening it, and writing each chapter under the label of its name."""

import copy
import io
import re
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import docx
from docx.document import Document as WordFile
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement as Element
from docx.shared import Twips
from docxcompose.composer import Composer

from knnlab.export.writers.word_labels import (
    APPENDIX,
    CELL,
    P,
    cell_beside,
    headings_of,
    is_empty,
    label_in,
    list_of,
    paragraphs_of,
    runs_of,
    text_of,
    typed_numbering,
    whole_text,
)
from knnlab.system.errors import InputError

MAIN_PARTS = (b"wordprocessingml.template.main+xml", b"wordprocessingml.document.main+xml")
OLD_WORD = b"\xd0\xcf\x11\xe0"  # how a .doc starts, and a .docx with a password
A4_WIDTH, CELL_MARGINS = Twips(11906), Twips(400)
LENGTHS = ("w", "h", "top", "bottom", "left", "right", "header", "footer", "gutter")  # attributes
_PLAINLY_A_HINT = re.compile(
    r"(?is)\s*([(（\[<].*[)）\]>]。?"
    r"|(提示|说明|注意?|备注|举例|例如?|要求|hint|note)\s*[:：].*"
    r"|(//|请|写出|描述|简述|简要|列出|列举|此处|这里|在此|please |describe ).*"
    r"|.*(删除|删去)[此本该].*"
    r"|.*[宋黑楷]体.*号.*)(?<![:：])\s*"
)


def remove(*elements: Element) -> None:
    """Take elements out of their file."""
    for element in elements:
        element.getparent().remove(element)


def _round_lengths(form: WordFile) -> None:
    """Google Docs writes fractions of a twip, which python-docx cannot read."""
    for element in form.element.iter():
        for name in map(qn, (f"w:{length}" for length in LENGTHS)):
            if re.fullmatch(r"-?\d+\.\d+", element.get(name, "")):
                element.set(name, str(round(float(element.get(name)))))


def _move_controls_into_lines(form: WordFile) -> None:
    """Let a content control hold only text, so that rows, cells and paragraphs stand as usual."""
    around_paragraphs = ".//w:sdt[not(ancestor::w:p or w:sdtPr/w:docPartObj)]"
    for control in reversed(form.element.xpath(around_paragraphs)):  # the inner ones first
        content = control.find(qn("w:sdtContent"))
        blocks = [] if content is None else list(content)
        paragraphs = list(control.iter(P))
        for block in blocks:
            control.addprevious(block)
        remove(control)
        if control.find(f"{qn('w:sdtPr')}/{qn('w:showingPlcHdr')}") is None:
            continue
        for number, paragraph in enumerate(paragraphs):
            inline = copy.deepcopy(control)
            if number:  # an id may be used only once
                remove(*inline.findall(f"{qn('w:sdtPr')}/{qn('w:id')}"))
            inline.find(qn("w:sdtContent")).extend(paragraph.r_lst)
            paragraph.append(inline)


def open_form(path: Path) -> WordFile:
    """Open a .docx, or a .dotx, which differs only in the type that it declares."""
    if path.read_bytes().startswith(OLD_WORD):
        raise InputError(
            f"{path} is an old .doc, or has a password; in Word, save it as a .docx without one"
        )
    try:
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
            for name in old.namelist():
                new.writestr(name, old.read(name).replace(*MAIN_PARTS))
        form = docx.Document(stream)
        locks = form.settings.element.xpath("w:documentProtection/@w:enforcement")
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError, AttributeError):
        raise InputError(
            f"{path} is no .docx or .dotx, or is damaged; open it in Word, and save it as one"
        ) from None
    if {"1", "true", "on"} & set(locks):
        raise InputError(f"{path} is protected; in Word, lift that under 审阅 → 限制编辑")
    _round_lengths(form)
    _move_controls_into_lines(form)
    return form


def has_pages(form: WordFile) -> bool:
    """Say whether a form holds anything but its styles and its page set-up."""
    return bool(form.element.xpath(".//w:t | .//w:drawing | .//w:pict | .//w:tbl"))


def _key(text: str) -> str:
    return label_in(text).casefold()


def _is_hint(paragraph: Element, form: WordFile) -> bool:
    """Say whether a paragraph plainly tells what to write. One that could be a heading does not."""
    if typed_numbering(paragraph) or list_of(paragraph, form) or is_empty(paragraph):
        return False
    if paragraph.xpath('.//w:sectPr | .//w:br[@w:type="page"]'):
        return False
    text = text_of(paragraph)
    is_a_sentence = bool(re.search(r"[。.]\s*$", text))
    faint = 'w:rPr/w:i | w:rPr/w:color[@w:val!="000000" and @w:val!="auto"]'
    is_faint = all(run.xpath(faint) for run in runs_of(paragraph) if run.text.strip())
    return bool(_PLAINLY_A_HINT.fullmatch(text)) or (is_a_sentence and is_faint)


def _width(cell: Element) -> int:
    columns = cell.xpath("ancestor::w:tbl[1]/w:tblGrid/w:gridCol")[cell.grid_offset :]
    return sum(column.w or 0 for column in columns[: cell.grid_span])


def _box_for(label: Element, form: WordFile) -> Element | None:
    """Return the cell beside or below a label's own, if that is where its text belongs."""
    cell = label.getparent()
    if cell.tag != CELL:
        return None
    box = cell_beside(cell)
    if box is not None and _width(box) > 1.5 * _width(cell) and cell.p_lst[0] is label:
        return box
    if any(map(is_empty, label.itersiblings(P))):  # its own cell has lines to write on
        return None
    if box is None and len(cell.getparent().tc_lst) == 1:
        box = next(iter(cell.xpath("../following-sibling::w:tr[1][count(w:tc) = 1]/w:tc")), None)
    if box is not None and (is_empty(box.p_lst[0]) or _is_hint(box.p_lst[0], form)):
        return box
    return None


def _place_under(label: Element, form: WordFile, ours: set[Element]) -> Element:
    """Return the paragraph after which a label's text goes: itself, or the last of its hints."""
    place = label
    if (box := _box_for(label, form)) is not None:
        place = box.p_lst[0].add_p_before()
    for other in list(place.itersiblings(P, qn("w:tbl"))):
        if other.tag != P or other in ours or not _is_hint(other, form):
            break
        if is_empty(place):
            remove(place)
        place = other
    return place


def _let_grow(place: Element) -> None:
    """Let the box round a paragraph break across pages, and drop the empty lines under it."""
    remove(*place.xpath("ancestor::w:tr/w:trPr/*[self::w:cantSplit or self::w:tblHeader]"))
    remove(*place.xpath("ancestor::w:tbl/w:tblPr/w:tblpPr"))
    for height in place.xpath("ancestor::w:tr/w:trPr/w:trHeight"):
        height.set(qn("w:hRule"), "atLeast")
    marks = ".//w:sectPr | .//w:br | .//w:bookmarkStart | .//w:bookmarkEnd"
    for other in list(place.itersiblings()):
        if other.tag != P or not is_empty(other) or other.xpath(marks):
            break
        remove(other)


def _room(place: Element) -> int:
    """Return the width of the text at some place."""
    room: int = A4_WIDTH
    for page in place.xpath("(following::w:sectPr | .//w:sectPr)[1]"):
        room = (page.page_width or room) - (page.left_margin or 0) - (page.right_margin or 0)
    for cell in place.xpath("ancestor::w:tc[1]"):
        room = (_width(cell) or room) - CELL_MARGINS
    return room


def _fit(block: Element, room: int) -> None:
    for extent in block.iter(qn("wp:extent"), qn("a:ext")):  # a picture states its size twice
        if extent.cx > room:
            extent.cx, extent.cy = room, extent.cy * room // extent.cx
    for grid in block.iter(qn("w:tblGrid")):
        total = sum(column.w for column in grid)
        if total > room:
            for column in grid:
                column.w = column.w * room // total


def has_place_for(form: WordFile, headings: Iterable[str]) -> bool:
    """Say whether any of a report's headings is one of the form's labels."""
    titles = set(map(_key, headings)) - {""}
    return any(_key(whole_text(paragraph)) in titles for paragraph in paragraphs_of(form))


def _as_a_plain_line(heading: Element) -> None:
    """Under the form's own 附录, our heading "附录 A my_knn.py" keeps only the file's name."""
    title = re.sub(r"^附录\s*[A-Z]?\s*", "", text_of(heading))
    remove(*runs_of(heading))
    heading.style = None
    heading.pPr.keepNext_val = True
    heading.add_r().text = title


def _distribute(
    form: WordFile, blocks: list[Element], paragraphs: list[Element], sections: list[Element]
) -> list[str]:
    """Move each heading's blocks under its label. Return the chapters that have none."""
    names = {style.style_id: style.name for style in form.styles}
    by_key = {key: p for p in reversed(sections + paragraphs) if (key := _key(whole_text(p)))}
    appendix = next((p for p in sections if APPENDIX.match(label_in(whole_text(p)))), None)
    moved: dict[Element, list[Element]] = {}
    above: list[tuple[str, Element]] = []  # the labels of the headings that a block stands under
    unplaced = []
    for block in blocks:
        style = str(names.get(getattr(block, "style", None))).lower()
        if re.fullmatch(r"heading \d", style):
            above = [(other, label) for other, label in above if other < style]
            if (label := by_key.get(_key(text_of(block)))) is not None:
                above.append((style, label))
                moved.setdefault(label, [])
                label.extend(block.xpath("w:bookmarkStart | w:bookmarkEnd"))
                remove(block)
                continue
            if appendix is not None and style == "heading 1" and text_of(block).startswith("附录"):
                above.append((style, appendix))
                moved.setdefault(appendix, [])
                _as_a_plain_line(block)
        if above:
            moved[above[-1][1]].append(block)
        elif style == "heading 1" and not re.match("附录|参考文献", text_of(block)):
            unplaced.append(text_of(block))

    ours = set(blocks)
    places = {label: _place_under(label, form, ours) for label in moved}
    for label, content in moved.items():
        _let_grow(place := places[label])
        rows = [one.xpath("ancestor::w:tr[1]") for one in (label, place)]
        if not rows[0] or rows[0] != rows[1]:  # or it would hold the whole row
            label.get_or_add_pPr().keepNext_val = True
        for block in reversed(content):
            _fit(block, _room(place))
            place.addnext(block)
        if is_empty(place):
            remove(place)
    for cell in form.element.xpath(".//w:tc[not(*[last()][self::w:p])]"):
        cell.add_p()
    return unplaced


class _Composer(Composer):
    def renumber_bookmarks(self) -> None:
        """Leave them. docxcompose counts starts and ends apart, which mispairs nested ones."""

    def restart_first_numbering(self, *_: object) -> None:
        """Each of pandoc's lists starts anew already. This would add a tenth level to it."""


def _link_styles(report: WordFile, form: WordFile, known: set[Element]) -> None:
    """Base our styles on the form's, which are found by name. Their ids vary."""
    ids = {style.name.lower(): style.style_id for style in form.styles if style.name}
    added = [style for style in form.styles.element.style_lst if style not in known]
    for style in added:
        style.attrib.pop(qn("w:default"), None)  # Word takes the last default of each kind
        for link in style.xpath("w:basedOn | w:next | w:link"):
            target = report.styles.element.get_by_id(link.get(qn("w:val")))
            if target is None:
                style.remove(link)
                continue
            if (name := target.name_val.lower()) not in ids:
                form.styles.element.append(target := copy.deepcopy(target))
                added.append(target)
                ids[name] = target.styleId
            link.set(qn("w:val"), ids[name])


def write_on(form: WordFile, report: WordFile, fills_in: bool) -> list[str]:
    """Put a report under the form's labels, or else after its pages. Return what had no label.

    Where both have a style, the form's holds.
    """
    first = max(map(int, form.element.xpath(".//w:bookmarkStart/@w:id")), default=0) + 1
    for mark in report.element.xpath(".//w:bookmarkStart | .//w:bookmarkEnd"):
        mark.set(qn("w:id"), str(first + int(mark.get(qn("w:id")))))
    body, styles = form.element.body, set(form.styles.element.style_lst)
    if not has_pages(form):
        body.clear_content()
    own, paragraphs, sections = set(body), paragraphs_of(form), headings_of(form)
    is_after_a_break = not paragraphs or body.xpath("w:p[last()]/w:pPr/w:sectPr")
    _Composer(form).append(report, remove_property_fields=False)
    _link_styles(report, form, styles)
    blocks = [block for block in body if block not in own]
    numbered = form.styles.element.xpath("w:style[w:pPr/w:numPr]/@w:styleId")
    for block in blocks:
        _fit(block, _room(block))
        if block.tag == P and block.style in numbered:  # a heading has its number already
            block.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = 0
    if fills_in:
        return _distribute(form, blocks, paragraphs, sections)
    if blocks and blocks[0].tag == P and not is_after_a_break:
        blocks[0].get_or_add_pPr().pageBreakBefore_val = True
    return []
