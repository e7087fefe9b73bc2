"""Executed notebooks as one document in Markdown, cell by cell, with its figures and results."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from nbconvert import MarkdownExporter
from nbconvert.filters import strip_ansi
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat import NotebookNode

from knnlab.present.escaping import code_block, number, text
from knnlab.present.fonts import drawable
from knnlab.report.chapters import KEY, Chapter, our_notebooks
from knnlab.report.maths import respell_all
from knnlab.report.pictures import Pictures, decoded
from knnlab.system.errors import BuildError, InputError

LEFT_OUT = {  # the tags of the cells that each choice of `exercises` leaves out
    "none": {"notebook-only", "exercise", "answer"},
    "questions": {"notebook-only", "check", "answer"},
    "answers": {"notebook-only", "blank"},
}
MOST_LINES, LONGEST_LINE = 60, 600  # of printed output
CELL_BREAK = "\n\x1e\n"
TEMPLATE = "{% for cell in nb.cells %}{{ cell.source }}" + CELL_BREAK + "{% endfor %}"
_LONG_FLOAT = re.compile(r"(?<![\w.])\d+\.\d{10,}(?![\w.])")
# Markdown does not end bold type between a punctuation mark and a letter, as in **结论：**文字.
_BOLD_THEN_MARK = re.compile(r"\*\*([^*\n，。]+)([：。，；！？])\*\*(?=\w)")
_BARE_OBJECT = re.compile(r"\[?<[\w.]+[ :][^\n]*>,?\]?|Text\(.*\)|<Figure size .*>", re.DOTALL)


def printed(output: str, exact: bool) -> str:
    """Return what a cell printed as a block that fits a page."""
    lines = [
        line.rpartition("\r")[2] for line in strip_ansi(output).replace("\r\n", "\n").split("\n")
    ]
    if not exact:
        lines = [_LONG_FLOAT.sub(lambda found: number(float(found[0])), line) for line in lines]
    if len(lines) > MOST_LINES:
        kept = MOST_LINES // 3
        lines = [*lines[:kept], f"……（省略 {len(lines) - 2 * kept} 行）", *lines[-kept:]]
    shown = "\n".join(s if len(s) <= LONGEST_LINE else f"{s[:LONGEST_LINE]}……" for s in lines)
    return code_block(shown, "output") if shown.strip() else ""


def without_absent(markdown: str, absent: list[str]) -> str:
    """Drop each sentence that links to one of these notebooks, or a list's whole item."""
    if not absent:
        return markdown
    link = rf"\]\((?:{'|'.join(map(re.escape, absent))})\)"
    item = re.sub(rf"(?m)^(?:-|\d+\.) [^。\n]*{link}.*\n?", "", markdown)
    return re.sub(rf"[^。\n]*{link}[^。\n]*。", "", item)


@dataclass
class Document:
    """What the writers are given."""

    exercises: str = "none"
    absent: list[str] = field(default_factory=list)  # our notebooks that are not in it
    parts: list[dict[str, object]] = field(default_factory=list)  # a chapter each
    files: dict[str, bytes] = field(default_factory=dict)  # figures and results, to be published
    pictures: Pictures = field(default_factory=Pictures)
    datasets: dict[str, dict[str, str]] = field(default_factory=dict)  # those that were used

    def add_text(self, name: str, markdown: str) -> None:
        """Add Markdown of our own making as a chapter."""
        self.parts.append({"file": name, "cells": [{"place": name, "text": markdown}]})

    def add(self, chapter: Chapter, executed: NotebookNode) -> dict[str, bytes]:
        """Add a chapter; return its figures and results."""
        before, shown = set(self.files), self._shown(executed)
        for place, cell in shown.items():
            try:
                cell.source = self._cell(cell, chapter)
            except InputError as error:
                raise BuildError(f"{_place(chapter, place)}: {error}") from None
        flat = NotebookNode({**executed, "cells": list(shown.values())})
        body, _ = MarkdownExporter(
            raw_template=TEMPLATE, default_preprocessors=[]
        ).from_notebook_node(flat)
        texts = zip(shown, body.split(CELL_BREAK.strip("\n")), strict=False)
        self.parts.append(
            {
                "file": chapter.source.name,
                "title": chapter.title and text(chapter.title, 120),
                "stem": text(chapter.source.stem),
                "cells": [{"place": _place(chapter, n), "text": markdown} for n, markdown in texts],
            }
        )
        return {name: content for name, content in self.files.items() if name not in before}

    def _shown(self, executed: NotebookNode) -> dict[int, NotebookNode]:
        """Return copies of the cells that reach the report, by their number in the source."""
        notebook, _ = CoalesceStreamsPreprocessor().preprocess(copy.deepcopy(executed), {})
        shown: dict[int, NotebookNode] = {}
        number = 0
        for cell in notebook.cells:
            tags = set(cell.metadata.get("tags", []))
            if "injected-parameters" in tags:  # it follows the cell whose values it replaces
                if number in shown:
                    shown[number].source = _with_values(shown[number].source, cell.source)
                continue
            number += 1
            if cell.cell_type != "raw" and not tags & LEFT_OUT[self.exercises]:
                shown[number] = cell
        return shown

    def _cell(self, cell: NotebookNode, chapter: Chapter) -> str:
        if cell.cell_type == "markdown":
            return self._prose(cell.source, chapter, cell.get("attachments", {}))
        tags, parts = set(cell.metadata.get("tags", [])), []
        folded = cell.metadata.get("jupyter", {}).get("source_hidden") and "answer" not in tags
        if cell.source.strip() and "hide" not in tags and not folded:
            parts.append(code_block(cell.source, "python"))
        renamed = dict(self._keep_files(cell))
        for output in cell.outputs:
            parts.append(self._output(output, chapter, renamed, "exact" in tags))
        return "\n\n".join(filter(None, parts))

    def _keep_files(self, cell: NotebookNode) -> Iterator[tuple[str, str]]:
        """Keep a cell's figures and results. One whose name is taken gets a number."""
        for name, content in carried_files(cell).items():
            path, free, count = PurePosixPath(name), name, 1
            while free in self.files:
                count += 1
                free = str(path.with_stem(f"{path.stem}-{count}"))
            self.files[free] = self.pictures.files[free] = content
            yield name, free

    def _output(
        self, output: NotebookNode, chapter: Chapter, renamed: dict[str, str], exact: bool
    ) -> str:
        if output.output_type == "stream":  # standard error holds warnings and progress bars
            return printed(output.text, exact) if output.name == "stdout" else ""
        if output.output_type == "error":
            return printed(f"{output.ename}: {output.evalue}", exact=True)
        if (ours := output.metadata.get(KEY)) is not None:
            self.datasets |= ours.get("datasets", {})
            markdown = ours["markdown"]
            for old, new in renamed.items():
                markdown = markdown.replace(f"]({old})", f"]({new})")
            return self._prose(markdown, chapter, {})
        for kind in ("image/png", "image/jpeg", "image/svg+xml"):
            if kind in output.data:
                return f"![]({self.pictures.add(decoded(kind, output.data[kind]))})"
        for kind in ("text/markdown", "text/latex"):
            if kind in output.data:
                return self._prose(output.data[kind], chapter, {})
        plain = output.data.get("text/plain", "")
        if plain.startswith("<IPython.core.display.HTML"):
            return self._prose(output.data["text/html"], chapter, {})
        is_widget = any("widget" in kind for kind in output.data)
        return "" if is_widget or _BARE_OBJECT.fullmatch(plain) else printed(plain, exact)

    def _prose(self, markdown: str, chapter: Chapter, pasted: dict[str, dict[str, str]]) -> str:
        if chapter.is_ours_or_a_copy:
            markdown = without_absent(markdown, self.absent)
        markdown = _BOLD_THEN_MARK.sub(r"**\1**\2", markdown)
        markdown = respell_all(self.pictures.gather(markdown, chapter.source.parent, pasted))
        return "\n".join(drawable(line.expandtabs(4)) for line in markdown.splitlines())


def _with_values(defaults: str, injected: str) -> str:
    """Return a cell of parameters, followed by those that this report changed."""
    same = {line.partition("#")[0].strip() for line in defaults.splitlines()}
    changed = [line for line in injected.splitlines()[1:] if line not in same]
    return "\n".join([defaults, "# 本报告采用：", *changed]) if changed else defaults


def _place(chapter: Chapter, number: int) -> str:
    name = chapter.source.name
    return name if chapter.source.suffix == ".md" else f"{name}, cell {number}"


def carried_files(cell: NotebookNode) -> dict[str, bytes]:
    """Return the figures and results that a cell's outputs carry, by file name."""
    files: dict[str, str] = {}
    for output in cell.get("outputs", []):
        carried = output.get("metadata", {}).get(KEY, {})
        files |= carried.get("files", {})
        if "figure" in carried:
            files[carried["figure"]] = output.data["image/svg+xml"]
    return {name: content.encode() for name, content in files.items()}


def absent_notebooks(chapters: list[Chapter]) -> list[str]:
    """Return the file names of our notebooks that are not among these chapters."""
    present = {chapter.source.name for chapter in chapters}
    return [path.name for path in our_notebooks().values() if path.name not in present]
