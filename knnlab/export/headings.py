"""Headings: their levels, the writer's own numbers, the title, and where a long title breaks."""

import re
from typing import NamedTuple

from bs4 import Tag

from knnlab.export.markup import HEADINGS, element, width_of
from knnlab.export.outline import Part

OPENINGS = ("摘要", "引言", "前言", "目录")
MOST_AUTHORS_LINES = 4  # headings, at the start
CHINESE = "一二三四五六七八九十"
_NUMERAL = rf"\d{{1,2}}(?:\.\d{{1,2}})*|[{CHINESE}]{{1,3}}"
_MARKED = re.compile(
    rf"\s*(?:[（(]({_NUMERAL})[)）]|第\s*({_NUMERAL})\s*(?:章|节|部分)[：:]?"
    rf"|({_NUMERAL})(?:[.．](?!\d)|、(?!\d+[、 ]|二类)|[)）])|([{CHINESE}]{{1,3}})\s)[、.]?\s*"
)
_BARE = re.compile(r"\s*(\d{1,2}(?:\.\d{1,2})*)(?:\s+|(?=[\u4e00-\u9fff])|(?<=\.\d)(?=[A-Za-z]))")
_UNIT = re.compile(
    "[%倍的个折次维类种年月日层组张条行列轮万秒阶]|范数|近邻|分钟|小时|(?i:fold|NN|vs|x\\b)"
)
_NO_UNIT = re.compile(
    "个[人体]|折线|次数|维[度数]|类[别型]|种类|年龄|日志|层次|组合|张量|条[件形]|行为|列表|轮廓|阶段"
)
_COUNTED = re.compile(  # numbered by a word or a Roman numeral, which is part of the title
    rf"(?i)\s*(第\s*({_NUMERAL})\s*[题问步关]|(问题?|题目?|习题|任务|实验|作业|步骤|练习|Q|question|problem"
    rf"|task|step|exercise|part)\s*({_NUMERAL})(?!\w)|(?-i:[IVX]{{1,4}})\.\s"
    r"|ex\.?\s*\d|\(?\d{1,2}([.-]\d+)*[.)题]?\s*$)"
)
_AUTHOR = re.compile(  # a student's number, or a label that a name follows
    r"(?i)(?<![\d.])\d{8,}|^\W*(姓\s*名|学\s*号|班\s*级|作\s*者|author|name|student id)\s*[:：]"
)
APPENDIX = re.compile(rf"\s*附录\s*(?:[A-Z](?![A-Za-z])|{_NUMERAL})?\s*[：:.、]?\s*")


class OwnNumber(NamedTuple):
    parts: tuple[int, ...]
    length: int  # of its text, with the punctuation after it
    is_marked: bool  # as 1. or （一） is. A bare 2.5 may be a quantity.
    has_unit: bool  # what follows it may be a unit


def in_chinese(number: int) -> str:
    if not 0 < number < 100:
        return str(number)
    tens, units = divmod(number, 10)
    digits = ["", *CHINESE]
    return (digits[tens] if tens > 1 else "") + ("十" if tens else "") + digits[units]


_VALUES = {in_chinese(number): number for number in range(100)}


def _value(numeral: str) -> int:
    return int(numeral) if numeral.isdecimal() else _VALUES.get(numeral, 0)


def _own_number(text: str) -> OwnNumber | None:
    found = _MARKED.match(text) or _BARE.match(text)
    if found is None or found.end() == len(text):
        return None
    rest = text[found.end() :]
    parts = tuple(map(_value, next(filter(None, found.groups())).split(".")))
    is_marked = found.re is _MARKED or len(parts) > 2
    has_unit = not is_marked and bool(_UNIT.match(rest)) and not _NO_UNIT.match(rest)
    if has_unit and len(parts) == 1:
        return None
    return OwnNumber(parts, found.end(), is_marked, has_unit)


def _follows(before: tuple[int, ...], number: tuple[int, ...], step: int) -> bool:
    """2.4 may be followed by 2.5, 2.4.1, 3 or 3.1."""
    for i, (old, new) in enumerate(zip([*before, *[0] * len(number)], number, strict=False)):
        if old != new:
            return 0 < new - old <= step and all(part <= 1 for part in number[i + 1 :])
    return False


def drop_start(heading: Tag, length: int) -> None:
    """Remove the first characters of a heading, whatever tags they lie in."""
    for text in heading.find_all(string=True):
        text.replace_with(text[length:])
        length = max(0, length - len(text))


def _drop_own_numbers(headings: list[Tag]) -> None:
    """The report's numbers replace them. A bare one must fit in with those around it."""
    numbered = [(h, own) for h in headings if (own := _own_number(h.text))]
    last: dict[str, tuple[int, ...]] = {}  # at each level, and under "" at any
    for i, (heading, own) in enumerate(numbered):
        after = numbered[i + 1][1].parts if i + 1 < len(numbered) else ()
        before = [last.get(level, ()) for level in ("", heading.name)]
        if own.has_unit or (own.parts[0] == 0 and len(own.parts) > 1):  # as in 2.5 倍, or 0.1
            fits = any(some and _follows(some, own.parts, step=1) for some in before)
        else:
            starts = own.parts[-1] == 1 or own.parts == (0,)
            goes_on = len(after) >= len(own.parts) and _follows(own.parts, after, step=1)
            fits = starts or goes_on or any(_follows(some, own.parts, step=2) for some in before)
        if own.is_marked or fits:
            drop_start(heading, own.length)
            heading["own"] = ".".join(map(str, own.parts))
            last[""] = last[heading.name] = own.parts
        elif len(own.parts) > 1 and own.parts[0] and not own.has_unit:  # an exercise's, as in 3.5
            heading["plain"] = "yes"


def _is_title(headings: list[Tag], chapter: Tag) -> bool:
    """The first is the title if it opens the notebook, and has no equal. A numbered one is none."""
    first, *others = headings
    text = chapter.find(string=re.compile(r"\S"))  # a logo may come before
    opens = text is not None and text.find_parent(HEADINGS) is first
    is_plain = not _own_number(first.text) and first.text not in OPENINGS
    return opens and all(
        other.name > first.name
        or (is_plain and other.name == first.name and _own_number(other.text))
        for other in others
    )


def _is_authors_line(heading: Tag, follows_the_title: bool) -> bool:
    """It names a student; or it is a small heading between the title and the first section."""
    if _AUTHOR.search(heading.text):
        return True
    after = heading.find_next_sibling() or heading.find_next(["img", "p", "pre", *HEADINGS])
    is_empty = after is not None and after.name in HEADINGS and after.name < heading.name
    return follows_the_title and is_empty and not _own_number(heading.text)


def arrange_headings(chapter: Tag, part: Part, is_alone: bool, renumbers: bool) -> str | None:
    """Make a chapter open with a first-level heading. A lone chapter's is returned as the title.

    A heading gets the id that Jupyter gives it. It may also get `own`, the number that its writer
    gave it, or `plain`, if it is to have none.
    """
    headings, title = [], None
    for heading in chapter.find_all(HEADINGS):
        if words := heading.text.strip():
            heading["id"] = words.replace(" ", "-")
            headings.append(heading)
        else:
            heading.name = "p"
    if not is_alone:
        if not headings or headings[0].name != "h1":
            name = part.source.name if part.source.suffix.lower() == ".py" else part.source.stem
            headings.insert(0, element("h1", name))
            chapter.insert(0, headings[0])
        if part.title:
            headings[0].string = part.title
    elif headings and _is_title(headings, chapter):
        first = headings.pop(0).extract()
        for formula in first.find_all(tex=True):
            formula.string = str(formula["tex"])
        title = first.text.strip()
    authors = [
        heading
        for i, heading in enumerate(headings[:MOST_AUTHORS_LINES])
        if _is_authors_line(heading, follows_the_title=bool(title) and i == 0)
    ]
    top = min((heading.name for heading in headings), default="")
    as_written = [heading for heading in headings if _COUNTED.match(heading.text)]
    if is_alone and any(heading.name == top for heading in as_written):
        as_written = headings  # our numbers on the others would count something else
    for heading in [*as_written, *authors]:
        heading["plain"] = "yes"
    if renumbers:
        _drop_own_numbers([heading for heading in headings if not heading.has_attr("plain")])
    above: list[str] = []
    for heading in headings:  # each is one level below the one above it, whatever was skipped
        above = [*(name for name in above if name < heading.name), heading.name]
        heading.name = f"h{len(above)}"
    return (part.title or title) if is_alone else None


LINE = 32  # Latin characters of a title's type; a Chinese one counts twice
_STARTS = (
    "基于|实验|报告|研究|分析|算法|分类|识别|方法|设计|实现|应用|比较|数据|课程|作业|模型|近邻|及其"
    "|手写|模式|机器|学习|特征|性能|距离|度量|图像|人脸"
)
_AFTER_A_WORD = r"(?<=[\s、，：；）》的与和—])(?![\s、，：；）》的—])"
_BEFORE_A_WORD = rf"(?=[（《]|{_STARTS})(?<![（《最])(?<!实验)"
_BREAK = re.compile(f"(?:{_AFTER_A_WORD}|{_BEFORE_A_WORD})(?!(?<=[kK] )近邻|(?<=[kK])近邻)")


def _filled(words: list[str], room: int) -> list[str]:
    lines = [""]
    for word in words:
        if lines[-1] and width_of(lines[-1] + word.rstrip()) > room:
            lines.append("")
        lines[-1] += word
    return lines


def title_lines(title: str) -> list[str]:
    """Return as few lines as can be, of about equal length, which joined give the title.

    >>> title_lines("基于近邻法的手写数字识别与距离度量比较实验报告")
    ['基于近邻法的手写数字识别与', '距离度量比较实验报告']
    """
    words = _BREAK.split(title)
    fewest = len(_filled(words, LINE))
    return next(lines for room in range(LINE + 1) if len(lines := _filled(words, room)) <= fewest)
