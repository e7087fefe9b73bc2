"""Numbering sections, figures, tables, equations and references, and resolving links to them."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping
from string import ascii_uppercase
from typing import NamedTuple

from bs4 import Tag

from knnlab.export.headings import in_chinese
from knnlab.export.markup import HEADINGS, element
from knnlab.export.outline import Outline
from knnlab.present.escaping import one_line
from knnlab.present.references import REFERENCES

UNNUMBERED = ("摘要", "目录", "参考文献")
GAP = "\u2003"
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
        title, target = heading.get_text().strip(), Target(str(heading["id"]))
        if heading.has_attr("data-appendix"):
            self.chapter = next(self.letters)
            return f"附录 {self.chapter}"
        if heading.has_attr("data-plain"):
            self.targets.setdefault(file, target)
        elif title not in UNNUMBERED and (own or title != "引言"):
            own = own if len(self.outline.parts) == 1 else ""
            self.chapters = _next_count(self.chapters, own)
            self.chapter = own if "." in own else str(self.chapters)
            names = {
                "chinese": f"第{in_chinese(self.chapters)}章",
                "decimal": f"第 {self.chapter} 章",
            }
            self.targets.setdefault(file, target._replace(name=names.get(self.style)))
        return self.chapter

    def _section_number(self, heading: Tag, own: str, level: int) -> str:
        if not self.chapter or heading.has_attr("data-plain"):
            return own
        count = _next_count(self.sections.get(level), own)
        self.sections = {above: n for above, n in self.sections.items() if above < level}
        self.sections[level] = count
        return ".".join([self.chapter, *map(str, self.sections.values())])

    def _written(self, number: str, level: int) -> str:
        """Return "2.1" as the report writes it, with the space before the heading's text."""
        if self.style == "decimal" or number.startswith("附录"):
            return number + GAP
        if self.style == "none":
            return ""
        last = int(number.rpartition(".")[2])
        forms = {1: "{chinese}、", 2: "（{chinese}）", 3: "{last}. ", 4: "（{last}）"}
        return forms.get(level, "{last}）").format(last=last, chinese=in_chinese(last))

    def _number_heading(self, heading: Tag, file: str) -> str | None:
        """Number a heading, and say so if that changes the writer's own number."""
        level, own = int(heading.name[1]), str(heading.get("data-own", ""))
        if level == 1:
            number = self._chapter_number(heading, own, file)
        else:
            number = self._section_number(heading, own, level)
        if self.style == "none":
            self.chapter = ""  # figures are then counted through
        if number:
            heading.insert(0, self._written(number, level))
        is_changed = number and own and not f".{number}".endswith(f".{own}")
        return f"{own} is now {number}" if is_changed else None

    def _next_number(self, kind: str) -> str:
        self.counts[self.chapter, kind] += 1
        return f"{self.chapter}-{self.counts[self.chapter, kind]}".removeprefix("-")

    def _number_equation(self, block: Tag) -> None:
        tag = block.select("span")[0].get("data-tag")
        number = self._next_number("equation") if tag is None else tag
        block["data-number"] = f"({number})" if number else ""

    def _add_caption(self, block: Tag, kind: str) -> Target:
        """A figure's caption stands below it, and a table's above."""
        word, start = CAPTIONS[kind]
        target = Target(f"{start}-{next(self.ids)}", f"{word}\xa0{self._next_number(kind)}")
        label = element("span", element("strong", str(target.name)), GAP, kind="label")
        *body, words = block.find_all(True, recursive=False)
        caption = element("div", label, *words.extract().contents, kind="caption")
        block.insert(len(body) if kind == "figure" else 0, caption)
        for paragraph in block.find_all("p", recursive=False):  # round a picture
            paragraph.unwrap()
        block["id"] = target.id
        return target

    def number(self, chapter: list[Tag], file: str) -> dict[str, Target]:
        """Number what the cells of one file hold. Return what their own links can lead to."""
        own, changes = {}, []
        for block in (tag for cell in chapter for tag in cell.find_all([*HEADINGS, "div"])):
            kind = str(block.get("class"))
            if block.name in HEADINGS:
                block["id"] = f"sec-{next(self.ids)}"
                own[f"#{block.attrs.pop('data-anchor', '')}"] = Target(str(block["id"]))
                if change := self._number_heading(block, file):
                    changes.append(change)
            elif kind == "equation":
                self._number_equation(block)
            elif kind in CAPTIONS:
                link = f"#{block.get('id', '')}"
                own[link] = self._add_caption(block, kind)
                self.targets.setdefault(link, own[link])
        if changes:
            self.warnings.append(f"{file}: headings were renumbered ({', '.join(changes[:3])})")
        return own

    def _cite(self, key: str) -> int:
        return self.cited.setdefault(key, len(self.cited) + 1)

    def resolve(self, page: Tag, own: Mapping[str, Target], place: str) -> None:
        """Point each link at its numbered target. One to a file on the writer's disk is dropped."""
        for link in page.find_all("a"):
            address = str(link["href"])
            key, target = address.removeprefix("#ref-"), own.get(address, self.targets.get(address))
            if key != address and key in self.references:
                mark = element("a", f"[{self._cite(key)}]", href=f"#ref-{self._cite(key)}")
                link.replace_with(*link.contents, element("sup", mark))
            elif target:
                link.attrs = {"href": f"#{target.id}", "class": "label"}
                if target.name and not address.endswith(".md"):
                    link.string = target.name
                if re.search(r"\d$", link.text) and re.match("[一-鿿]", str(link.next_sibling)):
                    link.insert_after(" ")  # but not before punctuation
            elif not re.match("https?://|mailto:", address):
                link.unwrap()
                if address.startswith(("#ref-", "#fig-", "#tbl-")):
                    self.dead_links.append(f"{place}: nothing is labelled {address}")

    def reference_list(self) -> Tag:
        """Return the works that were cited, and then the user's others."""
        for key in self.outline.references:
            self._cite(key)
        entries = element("div", kind="references")
        for key, number in self.cited.items():
            mark = element("span", f"[{number}]", id=f"ref-{number}")
            entries.append(element("p", mark, " ", one_line(self.references[key], 1000)))
        return entries
