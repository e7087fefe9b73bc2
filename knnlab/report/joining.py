"""The chapters of a report as one notebook, which the exporters then set."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from nbformat import NotebookNode, v4

from knnlab.export.outline import KEY, LEFT_OUT, SET_UP, Part, language_of
from knnlab.report.appendices import stand_in_title
from knnlab.report.chapters import Chapter


def _names(code: ast.AST, context: type[ast.expr_context]) -> set[str]:
    names = (node for node in ast.walk(code) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, context)}


def _set_up(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Return the cells of parameters, and the cell of imports that follows them."""
    return cells[: 1 + next(i for i, cell in enumerate(cells) if "import " in cell.source)]


def add_preamble(cells: Sequence[NotebookNode]) -> None:
    """Make the chapter's hidden cell of imports a printed one, with just what is needed."""
    code = [cell for cell in cells if cell.cell_type == "code"]
    hidden = {"hide", "injected-parameters"}
    printed = [cell for cell in code if not hidden & set(cell.metadata.get("tags", []))]
    if not printed:
        return
    needed = _names(ast.parse("\n".join(cell.source for cell in printed)), ast.Load)
    imports: list[str] = []
    values: list[str] = []
    assigned: set[str] = set()
    before = _set_up(code)
    statements = [statement for cell in before for statement in ast.parse(cell.source).body]
    for statement in reversed(statements):  # so that an injected parameter hides its default
        if isinstance(statement, ast.Assign):
            names = _names(statement, ast.Store)
            if names & needed - assigned:
                values.insert(0, ast.unparse(statement))
                needed, assigned = needed | _names(statement, ast.Load), assigned | names
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            kept = copy.copy(statement)
            kept.names = [a for a in statement.names if (a.asname or a.name) in needed]
            imports += [ast.unparse(kept)] if kept.names else []
    cell = before[-1]
    cell.source = "\n\n".join(filter(None, ["\n".join(imports), "\n".join(values)]))
    cell.metadata["tags"] = [SET_UP]


def without_absent(markdown: str, absent: list[str]) -> str:
    """Drop each sentence that links to one of these notebooks, or a list's whole item."""
    if not absent:
        return markdown
    link = rf"\]\((?:{'|'.join(map(re.escape, absent))})\)"
    item = re.sub(rf"(?m)^(?:-|\d+\.) [^。\n]*{link}.*\n?", "", markdown)
    return re.sub(rf"[^。\n]*{link}[^。\n]*。", "", item)


def _carried(cell: NotebookNode) -> Iterator[tuple[NotebookNode, NotebookNode]]:
    """Yield each output of `story`, and what it carries for the report."""
    for output in cell.get("outputs", []):
        if KEY in output.get("metadata", {}):
            yield output, output.metadata[KEY]


def carried_files(cell: NotebookNode) -> dict[str, bytes]:
    """Return the figures and results that a cell's outputs carry, by file name."""
    files: dict[str, str] = {}
    for output, carried in _carried(cell):
        files |= carried.get("files", {})
        if "figure" in carried:
            files[carried["figure"]] = output.data["image/svg+xml"]
    # Saved outputs can hold any name, and these become paths.
    names = [name for name in files if re.fullmatch(r"(figures|results)/\w[\w.-]*", name)]
    return {name: files[name].encode() for name in names}


@dataclass
class Joined:
    """The cells of all chapters, and what their outputs carry."""

    exercises: str
    absent: list[str]  # our notebooks that are not in the report
    notebook: NotebookNode = field(default_factory=lambda: v4.new_notebook(nbformat_minor=4))
    parts: list[Part] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)  # figures and results, to be published
    datasets: dict[str, dict[str, str]] = field(default_factory=dict)  # those that were used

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
        before, cells = set(self.files), copy.deepcopy(executed.cells)
        if chapter.missing and cells[0].source.startswith("# "):
            heading, line_break, rest = cells[0].source.partition("\n")
            cells[0].source = stand_in_title(heading, chapter.missing) + line_break + rest
        left_out = LEFT_OUT[self.exercises]
        shown = [cell for cell in cells if not left_out & set(cell.metadata.get("tags", []))]
        for cell in shown:
            self._keep_files(cell)
            if chapter.is_ours_or_a_copy:
                self._drop_absent(cell)
        if chapter.is_ours:
            add_preamble(shown)
        language = language_of(executed)
        self._add_cells(Part(chapter.source, chapter.title, language, chapter.is_ours), cells)
        return {name: content for name, content in self.files.items() if name not in before}

    def _drop_absent(self, cell: NotebookNode) -> None:
        if cell.cell_type == "markdown":
            cell.source = without_absent(cell.source, self.absent)
        for _, carried in _carried(cell):
            carried["markdown"] = without_absent(carried["markdown"], self.absent)

    def _keep_files(self, cell: NotebookNode) -> None:
        """A figure or a result whose name is taken gets a number."""
        for name, content in carried_files(cell).items():
            path, free, count = PurePosixPath(name), name, 1
            while free in self.files:
                count += 1
                free = str(path.with_stem(f"{path.stem}-{count}"))
            self.files[free] = content
        for _, carried in _carried(cell):
            self.datasets |= carried.get("datasets", {})
