"""Reading a school's form: the text of its paragraphs, and which of them are headings.

A label is the text of a paragraph, without its number, brackets, hints and colon. A few words show
some of the headings. The others are those that are numbered, styled or placed like them.
"""

import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple

from docx.document import Document as WordFile
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement as Element

from knnlab.export.markup import width_of

P, CELL, CONTROL = qn("w:p"), qn("w:tc"), qn("w:sdt")
IN_PLACEHOLDER = "ancestor::w:sdt/w:sdtPr/w:showingPlcHdr"  # as in "Click here to enter text"
LONGEST_LABEL, LONGEST_PLAIN_LABEL = 50, 24  # Latin characters; a plain one has only its words
USUAL_SIZE = 21  # half points

HINT = r"[(（][^()（）]*[)）]"
_CHINESE = "[一二三四五六七八九十]+"
NUMBERS = {  # the ways of numbering, as they are typed
    "chinese": rf"第?{_CHINESE}(?:[、.,\s]|章|节|部分)",
    "bracketed chinese": rf"\({_CHINESE}\)",
    "section": r"\d+(?:\.\d+)+\.?",
    "decimal": r"\d+(?:[、.)\s]|(?=[一-鿿]{2}))",
    "bracketed decimal": r"\(\d+\)",
    "roman": r"(?:[IVX]+|[A-H])[.、]|(?i:part|section|task) \w{1,4}\b[.:]?",
    "lenticular": "(?=【)",
}
_NUMBER = re.compile(rf"^\s*(?:{'|'.join(NUMBERS.values())}|附录\s*[A-Z]\s(?=\s*\S))")
# These words serve to find a form's labels. A chapter or a field can be named after any other.
FIELD_WORDS = (
    "姓名|学号|班级|年级|专业|学院|院系|日期|时间|地点|教师|老师|助教|名称|题目|课程|学时|实验室"
    r"|编号|成员|组员|队友|同组人?|组别|邮箱|电话|name|date|class|course|student ?id|e-?mail"
)
_FIELD = re.compile(rf"(?i)({FIELD_WORDS})\d?$")
_SECTION = re.compile(
    "(?i)目的|目标|原理|内容|要求|步骤|过程|方案|方法|结果|分析|结论|总结|小结|心得|体会|感想|讨论"
    "|思考|环境|器材|设备|代码|优化|参考|附录|purpose|objective|overview|introduction|method|result"
    "|analysis|evaluation|discussion|conclusion|summary|references|appendix"
)
_TEACHERS = re.compile(
    "(?i)评语|评分|得分|总分|成绩|签字|签名|批阅|评阅|批改|表现|质量|等级|提交说明|师.*(评|意见)"
    "|^(评价|意见)$|^(grade|score|marks?|signature)$"
)
_SENTENCE = re.compile(
    r"(?i)[,。;!?]|\.$|(?<![a-z])\d|如下$|报告$|report$"
    r"|^(请|写出|描述|简述|列举|本次|掌握|了解|理解|熟悉|学会|please|describe)|^概述."
)
APPENDIX = re.compile("(?i)附录|附件|appendix")


def runs_of(paragraph: Element) -> list[Element]:
    """Return a paragraph's own runs, but not those of a text box in it."""
    return [run for run in paragraph.iter(qn("w:r")) if next(run.iterancestors(P)) is paragraph]


def text_of(paragraph: Element) -> str:
    """Return a paragraph's text, in which a line to write on is all underscores."""
    parts = []
    for run in runs_of(paragraph):
        blank = "＿"
        if run.xpath(IN_PLACEHOLDER):
            blank = "(?s)."
        elif run.xpath('w:rPr/w:u[not(@w:val="none")]'):
            blank = r"[^\S\n]|＿"
        parts.append(re.sub(blank, "_", run.text))
    return "".join(parts)


def is_empty(element: Element) -> bool:
    """Say whether a paragraph or a cell holds at most lines to write on."""
    if element.xpath(".//w:drawing | .//w:pict | .//w:object | .//m:oMath | .//w:tbl"):
        return False
    texts = element.xpath(f".//w:t[not({IN_PLACEHOLDER})]/text()")
    return not re.search(r"[^\s_＿]", "".join(texts))


def label_in(text: str) -> str:
    """Return the label that a text starts with.

    >>> label_in("二、实 验 原 理（公式）："), label_in("【小结】__"), label_in("2. Results")
    ('实验原理', '小结', 'Results')
    """
    text = _NUMBER.sub("", unicodedata.normalize("NFKC", text).replace("_", " "))
    text = re.split("[:】]", re.sub(HINT, "", re.sub(HINT, "", text)))[0].replace("【", "")
    text = " ".join(text.split()).rstrip("; ")
    return re.sub(r"(?<![a-zA-Z]) | (?![a-zA-Z])", "", text)


def cell_beside(cell: Element) -> Element | None:
    return next(cell.itersiblings(CELL), None)


def whole_text(paragraph: Element) -> str:
    """As `text_of`, but a label that runs down its cell is all given to the first line."""
    cell = paragraph.getparent()
    if cell.tag == CELL and cell_beside(cell) is not None:
        lines = [text_of(line).strip() for line in cell.p_lst]
        if 1 in map(len, lines) and width_of("".join(lines)) <= LONGEST_LABEL:
            return "".join(lines) if paragraph is cell.p_lst[0] else ""
    return text_of(paragraph)


def is_field(label: str) -> bool:
    return bool(_FIELD.search(label))


def is_for_the_teacher(label: str) -> bool:
    return bool(_TEACHERS.search(label))


def paragraphs_of(form: WordFile) -> list[Element]:
    """Return the paragraphs under which there can be a chapter. A table of contents has none."""
    in_contents = ".//w:hyperlink[@w:anchor] or .//w:instrText[contains(., 'PAGEREF')]"
    return form.element.xpath(f".//w:p[not(ancestor::w:txbxContent or {in_contents})]")


def typed_numbering(paragraph: Element) -> str | None:
    """Name the way in which a paragraph is numbered by hand, if it is."""
    text = unicodedata.normalize("NFKC", text_of(paragraph)).strip()
    return next((kind for kind, number in NUMBERS.items() if re.match(number, text)), None)


class Look(NamedTuple):
    style: str | None
    is_bold: bool
    size: int


class Family(NamedTuple):
    """Paragraphs that are numbered, placed or styled alike."""

    kind: str  # a key of NUMBERS, or "list", "outline", "row", "look" or "plain"
    detail: object = None


def _look(paragraph: Element) -> Look:
    """Return how a paragraph's first words are set."""
    for run in runs_of(paragraph):
        if re.search(r"[^\W\d]", run.text):
            is_bold = bool(run.xpath('w:rPr/w:b[not(@w:val="0" or @w:val="false")]'))
            size = run.xpath("number(w:rPr/w:sz/@w:val)")
            return Look(paragraph.style, is_bold, int(size) if size > 0 else USUAL_SIZE)
    return Look(paragraph.style, False, USUAL_SIZE)


def list_of(paragraph: Element, form: WordFile) -> tuple[str, str] | None:
    """Return the list and the level by which Word numbers a paragraph, itself or by its style."""
    style = form.styles.element.get_by_id(paragraph.style) if paragraph.style else None
    for owner in (paragraph, style):
        if owner is not None and (number := owner.xpath("string(w:pPr/w:numPr/w:numId/@w:val)")):
            level = owner.xpath("string(w:pPr/w:numPr/w:ilvl/@w:val)") or "0"
            return None if number == "0" else (number, level)
    return None


def _family(paragraph: Element, form: WordFile, smallest_size: int) -> Family:
    look, kind = _look(paragraph), typed_numbering(paragraph)
    if numbering := list_of(paragraph, form):
        return Family("list", numbering)
    if kind:  # the items of a list are numbered in digits too, but look different
        return Family(kind, look if "decimal" in kind else None)
    if (
        paragraph.xpath("parent::w:tc[not(preceding-sibling::w:tc)]")
        and paragraph is paragraph.getparent().p_lst[0]
    ):
        return Family("row", (look, len(paragraph.xpath("../../w:tc"))))
    style = form.styles.element.get_by_id(look.style) if look.style else None
    is_outlined = any(
        one is not None and one.xpath("w:pPr/w:outlineLvl") for one in (paragraph, style)
    )
    if is_outlined:
        return Family("outline", look.style)
    if look.is_bold or look.size > smallest_size:
        return Family("look", look)
    return Family("plain")


def _may_be_a_heading(paragraph: Element, family: Family) -> bool:
    text = whole_text(paragraph)
    label = label_in(text)
    longest = LONGEST_PLAIN_LABEL if family.kind == "plain" else LONGEST_LABEL
    if not 2 < width_of(label) <= longest or _SENTENCE.search(label) or is_for_the_teacher(label):
        return False
    is_numbered = family.kind not in ("row", "look", "plain")
    return not is_field(label) or (is_numbered and not re.search("[:：_]", re.sub(HINT, "", text)))


def _has_a_known_word(paragraph: Element, family: Family) -> bool:
    """In 1、Background（实验内容） the word may stand in the brackets."""
    text = whole_text(paragraph)
    label = label_in(text)
    return bool(_SECTION.search(text if label.isascii() and family.kind != "plain" else label))


def headings_of(form: WordFile) -> list[Element]:
    """Return the paragraphs that ask for some writing, in their order.

    The family with the most known words holds headings. So does any other in which half have one.
    """
    paragraphs = [p for p in paragraphs_of(form) if whole_text(p).strip(" _\t\n")]
    smallest_size = min((_look(paragraph).size for paragraph in paragraphs), default=0)
    families: dict[Family, list[Element]] = defaultdict(list)
    for paragraph in paragraphs:
        families[_family(paragraph, form, smallest_size)].append(paragraph)
    candidates, known = {}, {}
    for family, members in families.items():
        some = [p for p in members if _may_be_a_heading(p, family)]
        known[family] = [p for p in some if _has_a_known_word(p, family)]
        if family.kind == "plain" or not known[family]:
            candidates[family] = known[family]
        elif family.kind in ("row", "look"):  # those before belong to the cover
            candidates[family] = some[some.index(known[family][0]) :]
        else:
            candidates[family] = some

    def rank(family: Family) -> tuple[bool, int]:
        return family.kind != "plain" and len(known[family]) > 1, len(known[family])

    main = max(families, key=rank, default=None)
    found = {p for some in known.values() for p in some if APPENDIX.match(label_in(whole_text(p)))}
    for family, members in families.items():
        size = len(candidates[family] if family.kind == "row" else members)
        if family == main or (family.kind != "plain" and 2 * len(known[family]) >= size):
            found.update(candidates[family])
        elif family.kind == "plain" and main and len(known[main]) < 2:
            found.update(known[family])
    return [paragraph for paragraph in paragraphs if paragraph in found]


def heading_labels(form: WordFile) -> dict[str, str]:
    """Return the labels under which a student is to write, each with its whole text."""
    texts = map(whole_text, headings_of(form))
    return {label_in(text): text for text in texts}
