"""Numbering sections, figures, tables, equations and references, and resolving links to them."""

import itertools
import re
from collections import Counter
from string import ascii_uppercase
from typing import NamedTuple

from bs4 import Tag

from knnlab.export.headings import APPENDIX, drop_start, in_chinese
from knnlab.export.markup import HEADINGS, WEB_LINK, element, place_of
from knnlab.export.outline import Outline
from knnlab.present.escaping import one_line
from knnlab.present.references import REFERENCES

ABSTRACT = "摘要"
UNNUMBERED = (ABSTRACT, "目录", "参考文献")
GAP = "\u2003"
CHINESE_FORMS = {1: "{chinese}、", 2: "（{chinese}）", 3: "{last}. ", 4: "（{last}）"}  # by level
CAPTIONS = {"figure": ("图", "fig"), "table": ("表", "tbl")}  # the word, and how an id starts


class Target(NamedTuple):
    """What a link can lead to."""

    id: str
    name: str | None = None  # such as 图 2-1, which replaces the link's own words


def _next_count(before: int | None, own: str) -> int:
    """The writer's own number holds, as long as the numbers still rise."""
    last = int(own.rpartition(".")[2] or -1)
    return last if last > (-1 if before is None else before) else (before or 0) + 1


class Numbering:
    """Counts through the chapters of one report."""

    def __init__(self, outline: Outline) -> None:
        self.outline, self.style = outline, outline.numbering
        self.chapter = ""  # the present chapter's number, if it has one
        self.chapters: int | None = None
        self.sections: dict[int, int] = {}  # the count at each level below the chapter
        self.letters, self.ids = itertools.cycle(ascii_uppercase), itertools.count(1)
        self.counts: Counter[tuple[str, str]] = Counter()  # by chapter and kind
        self.targets: dict[str, Target] = {}  # those that any chapter can link to
        self.references = {**REFERENCES, **outline.references}
        self.cited: dict[str, int] = {}
        self.warnings: list[str] = []
        self.dead_links: list[str] = []

    def _chapter_number(self, heading: Tag, own: str, file: str) -> str:
        self.chapter, self.sections = "", {}
        title, name = heading.text.strip(), None
        if appendix := APPENDIX.match(heading.text):
            drop_start(heading, appendix.end())
            self.chapter = next(self.letters)
            return f"附录 {self.chapter}"
        if title in UNNUMBERED or (title == "引言" and not own):
            return ""
        if self.style != "none" and not heading.has_attr("plain"):
            own = own if len(self.outline.parts) == 1 else ""
            self.chapters = _next_count(self.chapters, own)
            self.chapter = own if "." in own else str(self.chapters)
            is_chinese = self.style == "chinese"
            name = f"第{in_chinese(self.chapters)}章" if is_chinese else f"第 {self.chapter} 章"
        self.targets.setdefault(file, Target(str(heading["id"]), name))
        return self.chapter

    def _section_number(self, heading: Tag, own: str, level: int) -> str:
        if not self.chapter or heading.has_attr("plain"):
            return own
        count = _next_count(self.sections.get(level), own)
        self.sections = {above: n for above, n in self.sections.items() if above < level}
        self.sections[level] = count
        return ".".join([self.chapter, *map(str, self.sections.values())])

    def _written(self, number: str, level: int) -> str:
        """Return "2.1" as the report writes it, with the space before the heading's text."""
        if self.style == "decimal" or number.startswith("附录"):
            return number + GAP
        last = int(number.rpartition(".")[2])
        form = CHINESE_FORMS.get(level, "{last}）")
        return form.format(last=last, chinese=in_chinese(last))

    def _number_heading(self, heading: Tag, file: str) -> str | None:
        """Number a heading, and say so if that changes the writer's own number."""
        level, own = int(heading.name[1]), str(heading.get("own", ""))
        if level == 1:
            number = self._chapter_number(heading, own, file)
        else:
            number = self._section_number(heading, own, level)
        if self.style == "none":
            self.chapter = ""  # figures are then counted through
        if number:
            heading.insert(0, self._written(number, level))
        heading.attrs = {"id": heading["id"]}
        is_changed = number and own and not f".{number}".endswith(f".{own}")
        return f"{own} is now {number}" if is_changed else None

    def _next_number(self, kind: str) -> str:
        self.counts[self.chapter, kind] += 1
        return f"{self.chapter}-{self.counts[self.chapter, kind]}".removeprefix("-")

    def _add_caption(self, block: Tag, kind: str) -> Target:
        """The last paragraph is the caption. A figure's stays below, and a table's goes above."""
        word, start = CAPTIONS[kind]
        name = f"{word}\xa0{self._next_number(kind)}"
        block["id"] = f"{start}-{next(self.ids)}"
        caption = block.find_all("p", recursive=False)[-1]
        caption.name, caption["class"] = "div", f"{kind}-caption"
        caption.insert(0, element("span", element("strong", name), GAP, kind="label"))
        if kind == "table":
            block.insert(0, caption)
        return Target(str(block["id"]), name)

    def _number_chapter(self, chapter: Tag) -> dict[str, Target]:
        """Number what one file holds. Return what its own links can lead to."""
        own, changes, file = {}, [], str(chapter["file"])
        for block in chapter.find_all([*HEADINGS, "div"]):
            kind, link = str(block.get("class")), f"#{block.get('id', '')}"
            if block.name in HEADINGS:
                block["id"] = f"sec-{next(self.ids)}"
                if block.name != "h1" or block.text.strip() != ABSTRACT:  # whose heading goes
                    own[link] = Target(str(block["id"]))
                if change := self._number_heading(block, file):
                    changes.append(change)
            elif kind == "equation":
                tag = block.select("span")[0].get("tag")
                number = self._next_number(kind) if tag is None else tag
                block["number"] = f"({number})" if number else ""
            elif kind in CAPTIONS:
                own[link] = self._add_caption(block, kind)
                self.targets.setdefault(link, own[link])
        if changes:
            self.warnings.append(f"{file}: headings were renumbered ({', '.join(changes[:3])})")
        return own

    def number(self, chapters: list[Tag]) -> None:
        """Number all that the chapters hold, and then point the links at it."""
        targets = list(map(self._number_chapter, chapters))
        for chapter, own in zip(chapters, targets, strict=True):
            for link in chapter.find_all("a"):
                self._resolve(link, self.targets | own)

    def _cite(self, key: str) -> int:
        return self.cited.setdefault(key, len(self.cited) + 1)

    def _resolve(self, link: Tag, targets: dict[str, Target]) -> None:
        """A link to a file on the writer's disk is dropped."""
        address = str(link["href"])
        key = address.removeprefix("#ref-")
        if key != address and key in self.references:
            mark = element("a", f"[{self._cite(key)}]", href=f"#ref-{self._cite(key)}")
            link.replace_with(*link.contents, element("sup", mark))
        elif target := targets.get(address):
            link.attrs = {"href": f"#{target.id}", "class": "label"}
            if target.name and not address.endswith(".md"):
                link.string = target.name
            if re.search(r"\d$", link.text) and re.match("[一-鿿]", str(link.next_sibling)):
                link.insert_after(" ")  # but not before punctuation
        elif not WEB_LINK.match(address):
            if address.startswith(("#ref-", "#fig-", "#tbl-")):
                self.dead_links.append(f"{place_of(link)}: nothing is labelled {address}")
            link.unwrap()

    def reference_list(self) -> Tag:
        """Return the works that were cited, and then the user's others."""
        for key in self.outline.references:
            self._cite(key)
        entries = element("div", kind="references")
        for key, number in self.cited.items():
            mark = element("span", f"[{number}]", id=f"ref-{number}")
            entries.append(element("p", mark, " ", one_line(self.references[key], 1000)))
        return entries
