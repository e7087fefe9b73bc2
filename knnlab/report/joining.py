"""The chapters of a report as one notebook, which the exporters then set."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from nbformat import NotebookNode, v4

from knnlab.export.outline import LEFT_OUT, SET_UP, Part, language_of, tags_of
from knnlab.present import KEY
from knnlab.present.reruns import names_in
from knnlab.report.chapters import Chapter


def add_preamble(cells: list[NotebookNode]) -> None:
    """Make the chapter's hidden cell of imports a printed one, with just what is needed."""
    code = [cell for cell in cells if cell.cell_type == "code"]
    printed = [cell.source for cell in code if not tags_of(cell) & {"hide", "injected-parameters"}]
    if not printed:
        return
    needed = set(names_in(ast.parse("\n".join(printed)), ast.Load))
    last = next(i for i, cell in enumerate(code) if "import " in cell.source)
    set_up = ast.parse("\n".join(cell.source for cell in code[: last + 1]))
    imports = values = ""
    # Going backwards, a name is met where it is used before where it is set, and an injected
    # parameter before its default.
    for statement in reversed(set_up.body):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            statement.names = [a for a in statement.names if (a.asname or a.name) in needed]
            if statement.names:
                imports = f"{ast.unparse(statement)}\n{imports}"
        assigned = set(names_in(statement, ast.Store))
        if isinstance(statement, ast.Assign) and assigned & needed:
            values = f"{ast.unparse(statement)}\n{values}"
            needed -= assigned
            needed.update(names_in(statement, ast.Load))
    code[last].source = f"{imports}\n{values}".strip()
    code[last].metadata["tags"] = [SET_UP]


def without_absent(markdown: str, absent: list[str]) -> str:
    """Drop each sentence that links to one of these notebooks, or a list's whole item."""
    if not absent:
        return markdown
    link = rf"\]\((?:{'|'.join(map(re.escape, absent))})\)"
    item = re.sub(rf"(?m)^(?:-|\d+\.) [^。\n]*{link}.*\n?", "", markdown)
    return re.sub(rf"[^。\n]*{link}[^。\n]*。", "", item)


def _carried(cells: list[NotebookNode]) -> Iterator[tuple[NotebookNode, NotebookNode]]:
    """Yield each output of `story`, and what it carries for the report."""
    for cell in cells:
        for output in cell.get("outputs", []):
            if KEY in output.get("metadata", {}):
                yield output, output.metadata[KEY]


def carried_files(cells: list[NotebookNode]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of each figure and result that the outputs carry."""
    for output, carried in _carried(cells):
        files = carried.get("files", {})
        if "figure" in carried:
            files = {carried["figure"]: output.data["image/svg+xml"]}
        for name, content in files.items():
            # Saved outputs can hold any name, and these become paths.
            if re.fullmatch(r"(figures|results)/\w[\w.-]*", name):
                yield (
                    name,
                    content.encode("utf-8-sig" if name.endswith(".csv") else "utf-8"),
                )  # for Excel


class Joined:
    """The cells of all chapters, and what their outputs carry."""

    def __init__(self, exercises: str, absent: list[str]) -> None:
        self.left_out = LEFT_OUT[exercises]
        self.absent = absent  # our notebooks that are not in the report
        self.notebook = v4.new_notebook(nbformat_minor=4)
        self.parts: list[Part] = []
        self.files: dict[str, bytes] = {}  # figures and results, to be published
        self.datasets: dict[str, dict[str, str]] = {}  # those that were used

    def _add_cells(self, part: Part, cells: list[NotebookNode]) -> None:
        for cell in cells:
            cell.pop("id", None)  # two chapters may have the same
            cell.metadata[KEY] = {"part": len(self.parts)}
        self.notebook.cells += cells
        self.parts.append(part)

    def add_text(self, name: str, markdown: str) -> None:
        """Add Markdown of our own making as a chapter."""
        cell = v4.new_code_cell()
        cell.outputs = [v4.new_output("display_data", {}, metadata={KEY: {"markdown": markdown}})]
        self._add_cells(Part(Path(name), is_ours=True), [cell])

    def add(self, chapter: Chapter, executed: NotebookNode) -> dict[str, bytes]:
        """Add a chapter; return its figures and results."""
        cells = copy.deepcopy(executed.cells)
        if chapter.missing and cells[0].source.startswith("# "):
            heading, line_break, rest = cells[0].source.partition("\n")
            names = "、".join(chapter.missing).upper()
            heading = heading.replace(f"{names} ", "")
            cells[0].source = f"{heading}（以 Digits 代替 {names}）{line_break}{rest}"
        shown = [cell for cell in cells if not self.left_out & tags_of(cell)]
        absent = self.absent if chapter.is_ours_or_a_copy else []
        for cell in shown:
            if cell.cell_type == "markdown":
                cell.source = without_absent(cell.source, absent)
        for _, carried in _carried(shown):
            carried["markdown"] = without_absent(carried["markdown"], absent)
            self.datasets |= carried.get("datasets", {})
        if chapter.is_ours:
            add_preamble(shown)
        part = Part(chapter.source, chapter.title, language_of(executed), chapter.is_ours)
        self._add_cells(part, cells)
        own = {}
        for name, content in carried_files(shown):
            path, count = PurePosixPath(name), 1
            while name in self.files:  # a name that is taken gets a number
                count += 1
                name = str(path.with_stem(f"{path.stem}-{count}"))
            self.files[name] = own[name] = content
        return own
