"""A cell's loose text as paragraphs, with its displayed formulas and its figures between them."""

import itertools
import re

from bs4 import PageElement, Tag

from knnlab.export.markup import HEADINGS, OUR_BLOCKS, element, width_of
from knnlab.export.pictures import inches_in
from knnlab.export.tables import OWN_CAPTION

TIGHT = ["li", "dd", "th", "td"]  # whose text is no paragraph of its own
CONTAINERS = ["section", "p", "div", "blockquote", *TIGHT]
ONE_LINE = [*HEADINGS, "a", "strong", "sup", "sub", "dt"]  # in which a formula stays in the line
BLOCKS = {*CONTAINERS, *HEADINGS, "ul", "ol", "dl", "pre", "table", "hr"}
WIDE = 3.1  # inches: half a line
LONGEST_LABEL = 160  # Latin characters: two lines
_HAN, _MARKS = "[\u2e80-\U0010ffff]", "[\u3000-\u303f\uff01-\uff60]"
_LINE_BREAK = r"[ \t]*\n[ \t\n]*"
_NO_SPACE = re.compile(
    rf"(?<={_MARKS}){_LINE_BREAK}|{_LINE_BREAK}(?={_MARKS})|(?<={_HAN}){_LINE_BREAK}(?={_HAN})"
)
# Editors fill in a picture's description with its file's name, or with a prompt.
_NO_CAPTION = re.compile(r"(?ia)\.[a-z]+$|^image|^[\w-]*$|^alt text$|插入图片|图片描述")


def _join_chinese_lines(page: Tag) -> None:
    """A line break between Chinese characters, or beside Chinese punctuation, is no space."""
    page.smooth()
    for text in page.find_all(string=re.compile("\n")):
        if text.find_parent(["pre", "code"]):
            continue
        before = text.previous_sibling.text.strip()[-1:] if text.previous_sibling else ""
        after = text.next_sibling.text.strip()[:1] if text.next_sibling else ""
        joined = _NO_SPACE.sub("", before + text + after)
        text.replace_with(joined.removeprefix(before).removesuffix(after))


def _is_in_a_figure(tag: PageElement) -> bool:
    return tag.find_parent(class_=["figure", "table"]) is not None


def _is_blank(node: PageElement) -> bool:
    return node.name == "br" if isinstance(node, Tag) else not str(node).strip(" \t\n")


def _as_figure(picture: Tag) -> list[PageElement]:
    """A picture that is described becomes a numbered figure."""
    block, words = element("div", picture, kind="picture"), " ".join(str(picture["alt"]).split())
    if OWN_CAPTION.match(words):
        return [block, element("div", words, kind="center")]
    if not _NO_CAPTION.search(words):
        block["class"] = "figure"
        block.append(element("p", words))
    return [block]


def _paragraph(nodes: list[PageElement], parent: Tag) -> list[PageElement]:
    """Return what stands in the place of some text between two blocks."""
    for end in (0, -1):
        while nodes and _is_blank(nodes[end]):
            nodes.pop(end)
    if not nodes:
        return []
    first = nodes[0]
    is_alone = len(nodes) == 1 and not first.find_parent("table")
    if is_alone and isinstance(first, Tag) and first.name == "img":
        return nodes if _is_in_a_figure(first) else _as_figure(first)
    if parent.name in TIGHT:
        return nodes
    if isinstance(first, str):  # the paragraph is indented for the writer
        return [element("p", re.sub("^\\s*?(\u2003{2}|\u3000{2})", "", first), *nodes[1:])]
    return [element("p", *nodes)]


def _is_block(node: PageElement) -> bool:
    return isinstance(node, Tag) and node.name in BLOCKS


def _divide(parent: Tag) -> None:
    blocks: list[PageElement] = []
    for is_block, group in itertools.groupby(list(parent.children), _is_block):
        nodes = list(group)
        blocks += nodes if is_block else _paragraph(nodes, parent)
    parent.clear()
    parent.extend(blocks)
    if parent.name == "p":
        parent.unwrap()


def _settle(div: Tag) -> None:
    """A div leaves only its alignment, unless it is one of ours and ends in a paragraph."""
    kind, children = div.get("class"), div.find_all(True, recursive=False)
    if kind in OUR_BLOCKS and children and children[-1].name == "p":
        return
    for child in children:
        if child.name == "p" and kind in ("center", "right"):
            child.name, child["class"] = "div", kind
    if kind != "listing":
        div.unwrap()


def _mark_labels(page: Tag) -> None:
    """A short line before a picture stays with it, or it would read as the last one's caption."""
    for picture in page.find_all("div", class_="picture"):
        line = picture.find_previous_sibling()
        if line is None or line.name not in ("p", "pre") or OWN_CAPTION.match(line.text):
            continue
        is_code = line.name == "pre" and line.get("class") != "output"
        if not is_code and width_of(line.text) <= LONGEST_LABEL:
            line.wrap(element("div", kind="lead"))


def make_paragraphs(page: Tag) -> None:
    """Leave only blocks at the top of each cell. The class of a div then says what it is."""
    _join_chinese_lines(page)
    for picture in page.find_all("img"):
        if next(picture.parents).name in CONTAINERS and inches_in(str(picture["width"])) > WIDE:
            picture.wrap(element("div"))
    containers, divs = page.find_all(CONTAINERS), page.find_all("div")
    for formula in page.find_all(display=True):
        if formula.find_parent(ONE_LINE) or _is_in_a_figure(formula):
            del formula["display"]
        else:
            formula.wrap(element("div", kind="equation"))
    for parent in containers:
        _divide(parent)
    for div in reversed(divs):  # the inner ones first
        _settle(div)
    _mark_labels(page)
