"""The school's own form: finding its labels, and writing a report under them.

A label is the text of a paragraph, without its number, brackets, hints and colon. A chapter goes to
the label that it is named after, and a value of the cover to the blank after its label.
"""

import copy
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import docx
from docx.document import Document as WordFile
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement as Element
from docx.shared import Twips
from docx.text.run import Run
from docxcompose.composer import Composer

from knnlab.export.markup import width_of
from knnlab.system.errors import InputError

MAIN_PARTS = (b"wordprocessingml.template.main+xml", b"wordprocessingml.document.main+xml")
OLD_WORD = b"\xd0\xcf\x11\xe0"  # how a .doc starts, and a .docx with a password
P, CELL = qn("w:p"), qn("w:tc")
A4_WIDTH, CELL_MARGINS = Twips(11906), Twips(400)
GAP_KEPT = 2  # characters of a blank, before the next label
Span = tuple[int, int]  # in a paragraph's text
LONGEST_LABEL = 20  # characters; or 10, if nothing but its words marks it

_HINT = r"[(（][^()（）]*[)）]"
_WORDS = r"((?:\w +)+\w|[^\s_:：【】(（]+)"  # a word, or single characters with spaces between
_CHINESE_NUMBER = r"第?[一二三四五六七八九十]+(?:[、.\s]|章|部分)"
_NUMBER = re.compile(rf"^\s*(?:{_CHINESE_NUMBER}|\d+(?:\.\d+)*[、.)\s]|附录\s*[A-Z]\s)")
# These words serve to find a form's labels. A chapter or a field can be named after any other.
_TEACHERS = re.compile("评语|评分|得分|总分|成绩|签字|签名|批阅|评阅|评价$|意见$|表现|提交说明")
_FIELDS = re.compile(
    "(?i)(姓名|学号|班级|年级|专业|学院|院系|日期|时间|地点|教师|老师|助教|名称|题目|课程|学时"
    r"|name|date)\d?$"
)
_SENTENCE = re.compile(r"[\d,.。;]|^(请|写出|描述|简述|概述|列举|本次)")
_SECTIONS = re.compile(
    "(?i)目的|原理|内容|要求|步骤|过程|方案|方法|结果|分析|结论|总结|小结|心得|体会|讨论|思考"
    "|环境|器材|设备|代码|优化|参考|purpose|objective|method|result|discussion|conclusion"
)


def remove(*elements: Element) -> None:
    """Take elements out of their file."""
    for element in elements:
        element.getparent().remove(element)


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
    return form


def has_pages(form: WordFile) -> bool:
    """Say whether a form holds anything but its styles and its page set-up."""
    return bool(form.element.xpath(".//w:t | .//w:drawing | .//w:pict | .//w:tbl"))


# Labels.
def _runs(paragraph: Element) -> list[Element]:
    """Return a paragraph's own runs, but not those of a text box in it."""
    return [run for run in paragraph.iter(qn("w:r")) if next(run.iterancestors(P)) is paragraph]


def _text(paragraph: Element) -> str:
    """Return a paragraph's text, in which a line to write on is all underscores."""
    parts = []
    for run in _runs(paragraph):
        is_underlined = run.xpath('w:rPr/w:u[not(@w:val="none")]')
        parts.append(re.sub(r"[^\S\n]|＿" if is_underlined else "＿", "_", run.text))
    return "".join(parts)


def label_in(text: str) -> str:
    """Return the label that a text starts with.

    >>> label_in("二、实 验 原 理（公式）："), label_in("【小结】__"), label_in("2. Results")
    ('实验原理', '小结', 'Results')
    """
    text = re.sub(_HINT, "", unicodedata.normalize("NFKC", text).replace("_", " "))
    text = re.split("[:】]", _NUMBER.sub("", text))[0].replace("【", "")
    return re.sub(r"(?<![a-zA-Z]) | (?![a-zA-Z])", "", " ".join(text.split()))


def _key(text: str) -> str:
    return label_in(text).casefold()


def _is_known(label: str) -> bool:
    """Say whether a label is that of a field, or is for the teacher."""
    return bool(_FIELDS.search(label) or _TEACHERS.search(label))


def _is_empty(element: Element) -> bool:
    filled = ".//w:drawing | .//w:pict | .//w:object | .//m:oMath | .//w:tbl"
    return not element.xpath(filled) and not "".join(element.xpath(".//w:t/text()")).strip()


def _is_marked(paragraph: Element) -> bool:
    return bool(re.match(rf"\s*(【|{_CHINESE_NUMBER})", _text(paragraph)))


def _paragraphs(form: WordFile) -> list[Element]:
    """Return the paragraphs under which there can be a chapter."""
    return form.element.xpath(".//w:p[not(ancestor::w:txbxContent or .//w:hyperlink)]")


def _asks_for_writing(paragraph: Element) -> bool:
    label = label_in(_text(paragraph))
    if not 0 < len(label) <= LONGEST_LABEL or _is_known(label):
        return False
    is_short = len(label) <= LONGEST_LABEL / 2 or paragraph.xpath("w:pPr/w:numPr")
    is_plain = is_short and _SECTIONS.search(label) and not _SENTENCE.search(label)
    return bool(is_plain) or _is_marked(paragraph)


def _sections(form: WordFile) -> list[Element]:
    """Return the labels that ask for some writing. If several are marked, only those count."""
    sections = list(filter(_asks_for_writing, _paragraphs(form)))
    marked = list(filter(_is_marked, sections))
    return marked if len(marked) > 1 else sections


def section_labels(form: WordFile) -> list[str]:
    """Return the labels under which a student is to write, in their order."""
    return list(dict.fromkeys(label_in(_text(paragraph)) for paragraph in _sections(form)))


def field_labels(form: WordFile) -> list[str]:
    """Return the labels that have a blank for a student's name or the like, in their order."""
    found, sections = [], section_labels(form)
    for paragraph in form.element.iter(P):
        text = re.sub(_HINT, "", _text(paragraph))
        for words, line in re.findall(rf"{_WORDS}\s*(?:[:：】]\s*(_?)|(?=_)|$)", text):
            label = label_in(words)
            if not label or label in sections or _TEACHERS.search(label):
                continue
            has_blank = (line or _FIELDS.search(label)) and any(_blanks(paragraph, label))
            if has_blank or _cell_for(paragraph, label) is not None:
                found.append(label)
    return list(dict.fromkeys(found))


# The values of the cover.
def _run_like(model: Element, text: str) -> Element:
    run = copy.deepcopy(model)
    run.text = text  # which leaves only its properties
    return run


def _runs_by_character(paragraph: Element, start: int, end: int) -> list[Element]:
    """Return each character's run. From `start` to `end`, each character gets a run of its own."""
    runs: list[Element] = []
    for run in _runs(paragraph):
        is_touched = start <= len(runs) + len(run.text) and len(runs) <= end
        if is_touched and run.text and not run.xpath("w:drawing | w:pict | w:br/@w:type"):
            for character in run.text:
                runs.append(_run_like(run, character))
                run.addprevious(runs[-1])
            remove(run)
        else:
            runs += [run] * len(run.text)
    return runs


def _write_in_line(paragraph: Element, start: int, end: int, value: str) -> None:
    """Write into a blank of a paragraph's text, which keeps its length."""
    line = _text(paragraph).find("_", start, end)
    runs = _runs_by_character(paragraph, start, end)
    if line < 0:
        runs[start - 1].addnext(_run_like(runs[start - 1], value))
    else:
        start = line + 1 if end - line > GAP_KEPT else line  # the line shows on both sides
        written = Run(_run_like(runs[start], value), paragraph)
        written.underline = written.underline or True
        runs[start].addprevious(written.element)
    to_give = width_of(value)
    for run in runs[start : max(start, end - GAP_KEPT)]:
        if to_give > 0 and run.text != "\t":
            to_give -= width_of(run.text)
            remove(run)


def _starts_with_a_label(text: str) -> bool:
    found = re.match(rf"{_WORDS}\s*(?:{_HINT})?([:：]|_)", text)
    return bool(found and (found[2] != "_" or _is_known(label_in(found[1]))))


def _blanks(paragraph: Element, label: str) -> Iterator[list[Span]]:
    """Yield the blank that belongs to each occurrence of a label. A date may have three."""
    text, gap = _text(paragraph), r"((?:[^\S\n]|_)*)"
    spaced = r"[\s_]*".join(map(re.escape, label.replace(" ", "")))
    name = rf"(?i)(?<![^\W_])(?:学生)?{spaced}(?:\s*{_HINT})?(\s*[:：】]+)?"
    for found in re.finditer(rf"{name}{gap}(?:年{gap}月{gap}(?=日))?", text):
        colon, blank, rest = found[1], found[2], text[found.end() :]
        line_before = re.search(r"_+$", text[: found.start()])
        if text.startswith("_") and line_before and not colon:  # as in ____学院____专业
            yield [line_before.span()]
        elif found[3] is not None:
            yield [found.span(2), found.span(3), found.span(4)]
        elif "_" in blank or colon or paragraph.xpath("w:pPr/w:numPr"):
            is_free = not rest or rest[0] == "\n" or (blank and _starts_with_a_label(rest))
            if is_free:
                yield [found.span(2)]


def _cell_for(paragraph: Element, label: str) -> Element | None:
    """Return the empty cell beside a cell that holds nothing but the label."""
    text = "".join(map(_text, paragraph.xpath("parent::w:tc/w:p")))
    is_alone = _key(text).removeprefix("学生") == label.casefold().removeprefix("学生")
    has_value = re.search(r"[:：]\s*\S", re.sub(_HINT, "", text))
    if is_alone and not has_value and _runs(paragraph):
        for cell in paragraph.xpath("parent::w:tc/following-sibling::w:tc[1]"):
            if _is_empty(cell) and cell.vMerge != "continue":
                return cell
    return None


def _write_value(paragraph: Element, label: str, value: str) -> bool:
    """Write a value after its label, and say whether there was room."""
    if (cell := _cell_for(paragraph, label)) is not None:
        cell.p_lst[0].append(_run_like(_runs(paragraph)[-1], value))
        return True
    is_written = False
    for blanks in reversed(list(_blanks(paragraph, label))):
        parts = re.findall(r"\d+", value) if len(blanks) > 1 else [value]
        if len(parts) == len(blanks):
            is_written = True
            for (start, end), part in reversed(list(zip(blanks, parts, strict=True))):
                text = _text(paragraph)
                is_bare = start == len(text) and text[-1].isalpha()
                _write_in_line(paragraph, start, end, f"：{part}" if is_bare else part)
    return is_written


def fill_cover(form: WordFile, cover: Mapping[str, str]) -> list[str]:
    """Write each value wherever its label has a blank. Return the labels that have none."""
    margins = [
        r.target_part for r in form.part.rels.values() if r.reltype.endswith(("/header", "/footer"))
    ]
    paragraphs = [p for part in [form.part, *margins] for p in part.element.iter(P)]
    unplaced = []
    for name, value in cover.items():
        if value and (label := label_in(name)):
            written = [_write_value(paragraph, label, value) for paragraph in paragraphs]
            if not any(written):
                unplaced.append(name)
    return unplaced


# The chapters.
def _place_under(label: Element, stops: set[Element]) -> Element:
    """Return the paragraph after which a label's text goes: the last hint before any stop."""
    last, cell = label, label.getparent()
    if cell.tag == CELL and not cell.xpath("w:p[position() > 1][not(.//w:t)]"):
        beside = "following-sibling::w:tc[1]"
        below = "parent::w:tr[count(w:tc) = 1]/following-sibling::w:tr[1][count(w:tc) = 1]/w:tc"
        for box in cell.xpath(f"{beside} | {below}"):
            if stops.isdisjoint(box.p_lst):
                last = box.p_lst[0]
    for other in last.itersiblings(P, qn("w:tbl")):
        ends_a_page = other.xpath('.//w:sectPr | .//w:br[@w:type="page"]')
        if other.tag != P or other in stops or ends_a_page or _is_empty(other) or _is_empty(last):
            break
        last = other
    return last


def _let_grow(place: Element) -> None:
    """Let the box round a paragraph break across pages, and drop the empty lines under it."""
    remove(*place.xpath("ancestor::w:tr/w:trPr/*[self::w:cantSplit or self::w:tblHeader]"))
    remove(*place.xpath("ancestor::w:tbl/w:tblPr/w:tblpPr"))
    for height in place.xpath("ancestor::w:tr/w:trPr/w:trHeight"):
        height.set(qn("w:hRule"), "atLeast")
    marks = ".//w:sectPr | .//w:br | .//w:bookmarkStart | .//w:bookmarkEnd"
    for other in list(place.itersiblings()):
        if other.tag != P or not _is_empty(other) or other.xpath(marks):
            break
        remove(other)


def _room(place: Element) -> int:
    """Return the width of the text at some place."""
    room: int = A4_WIDTH
    for page in place.xpath("(following::w:sectPr | .//w:sectPr)[1]"):
        room = (page.page_width or room) - (page.left_margin or 0) - (page.right_margin or 0)
    for cell in place.xpath("ancestor::w:tc[1]"):
        columns = cell.xpath("ancestor::w:tbl[1]/w:tblGrid/w:gridCol")[cell.grid_offset :]
        width = sum(column.w or 0 for column in columns[: cell.grid_span])
        room = (width or room) - CELL_MARGINS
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
    return any(_key(_text(paragraph)) in titles for paragraph in _paragraphs(form))


def _distribute(
    form: WordFile, blocks: list[Element], paragraphs: list[Element], sections: list[Element]
) -> list[str]:
    """Move each heading's blocks under its label. Return the chapters that have none."""
    names = {style.style_id: style.name for style in form.styles}
    by_key = {key: p for p in reversed(sections + paragraphs) if (key := _key(_text(p)))}
    moved: dict[Element, list[Element]] = {}
    above: list[tuple[str, Element]] = []  # the labels of the headings that a block stands under
    unplaced = []
    for block in blocks:
        style = str(names.get(getattr(block, "style", None))).lower()
        if re.fullmatch(r"heading \d", style):
            above = [(other, label) for other, label in above if other < style]
            if (label := by_key.get(_key(_text(block)))) is not None:
                above.append((style, label))
                moved.setdefault(label, [])
                label.extend(block.xpath("w:bookmarkStart | w:bookmarkEnd"))
                remove(block)
                continue
        if above:
            moved[above[-1][1]].append(block)
        elif style == "heading 1" and not re.match("附录|参考文献", _text(block)):
            unplaced.append(_text(block))

    others = (p for p in paragraphs if _is_known(label_in(_text(p))) or _is_marked(p))
    stops = {*sections, *moved, *others, *blocks}
    for label, content in moved.items():
        _let_grow(place := _place_under(label, stops))
        box = label.getparent()
        if box.tag != CELL or place.getparent() is not box:  # or it would hold the whole row
            label.get_or_add_pPr().keepNext_val = True
        for block in reversed(content):
            _fit(block, _room(place))
            place.addnext(block)
        if content and _is_empty(place):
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
    own, paragraphs, sections = set(body), _paragraphs(form), _sections(form)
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
