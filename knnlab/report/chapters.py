"""A chapter of a report: a notebook, a Markdown file or a listing, and what it takes to run."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import nbformat
from nbformat import NotebookNode, v4

from knnlab.export.outline import tags_of
from knnlab.present import KEY
from knnlab.present.reruns import names_in
from knnlab.report.appendices import environment
from knnlab.system.errors import InputError, did_you_mean
from knnlab.system.places import NOTEBOOKS
from knnlab.tables.source import Source

ONE_CELL = {".md": v4.new_markdown_cell, ".py": v4.new_raw_cell}  # a raw cell is never run
SUFFIXES = (".ipynb", *ONE_CELL)
ENVIRONMENT = Path("environment")  # a chapter that the build writes
PATHS = ("path", "test")  # the parameters of the table chapter that name files


def our_notebooks() -> dict[str, Path]:
    """Return our notebooks by name: "iris" for 04-iris.ipynb."""
    paths = sorted(NOTEBOOKS.glob("*.ipynb"))
    return {re.sub(r"^\d+[a-z]?-", "", path.stem): path for path in paths}


def find_chapter(name: str, folder: Path) -> Path:
    """Return a file in a folder, or one of our notebooks by name, with or without its number."""
    path = folder / Path(name).expanduser()
    if path.suffix.lower() in SUFFIXES and path.is_file():
        return path
    if name == ENVIRONMENT.name:
        return ENVIRONMENT
    ours = our_notebooks()
    for short, notebook in ours.items():
        if name in (short, notebook.stem, notebook.name):
            return notebook
    if path.suffix.lower() in SUFFIXES:
        raise InputError(f"there is no file {path}")
    raise InputError(
        f"there is no notebook {name!r}{did_you_mean(name, ours)}; "
        f"give an .ipynb, .md or .py file, or one of {', '.join([*ours, ENVIRONMENT.name])}"
    )


@dataclass(eq=False)
class Chapter:
    """One entry of a report. Paths among its parameters are absolute."""

    source: Path
    parameters: dict[str, object] = field(default_factory=dict)
    title: str | None = None  # instead of its own first heading
    run: bool = True  # False takes its saved outputs
    missing: Sequence[str] = ()  # those of its data sets that cannot be had

    @property
    def is_ours(self) -> bool:
        return self.source.resolve().parent == NOTEBOOKS and self.source.suffix == ".ipynb"

    @property
    def is_ours_or_a_copy(self) -> bool:
        """Whether its parameters mean what they mean in our chapters."""
        return KEY in self.notebook.metadata

    def check(self, name: str, value: object) -> None:
        """Refuse a value that it cannot use. What a user's notebook can use is not known."""
        if self.is_ours_or_a_copy and name in self.defaults:
            from knnlab.present.parameters import check_value  # it loads scikit-learn

            check_value(name, value, self.defaults)

    def takes(self, parameters: dict[str, object]) -> dict[str, object]:
        """Return those of some parameters that it has."""
        return {name: value for name, value in parameters.items() if name in self.defaults}

    @cached_property
    def notebook(self) -> NotebookNode:
        """The file as a notebook, not yet run."""
        if self.source == ENVIRONMENT:
            return v4.new_notebook(cells=[v4.new_markdown_cell(environment())])
        source = Source.from_file(self.source)
        try:
            content = "".join(source.lines())
        except InputError:  # no option gives a chapter's encoding
            raise InputError(f"{self.source} is not in UTF-8; please save it as that") from None
        if new_cell := ONE_CELL.get(self.source.suffix.lower()):
            return v4.new_notebook(cells=[new_cell(content)])
        try:
            return nbformat.reads(content, 4)
        except (ValueError, AttributeError, nbformat.ValidationError) as error:
            raise InputError(f"{self.source} is not a notebook ({error})"[:300]) from None

    @property
    def has_code(self) -> bool:
        return any(cell.cell_type == "code" for cell in self.notebook.cells)

    @property
    def has_outputs(self) -> bool:
        return any(cell.get("outputs") for cell in self.notebook.cells)

    @cached_property
    def defaults(self) -> dict[str, object]:
        """The names in the cell tagged `parameters`, with their values where those are literal."""
        code = "\n".join(c.source for c in self.notebook.cells if "parameters" in tags_of(c))
        try:
            statements = ast.parse(re.sub(r"(?m)^[%!].*", "", code)).body  # without magics
        except SyntaxError as error:
            raise InputError(f"{self.source.name}, parameters cell: {error}") from None
        found: dict[str, object] = {}
        for statement in statements:
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
                try:
                    value = ast.literal_eval(statement.value)
                except ValueError:
                    value = None
                del statement.value  # a comprehension in it sets names of its own
                found |= dict.fromkeys(names_in(statement, ast.Store), value)
        return found

    @property
    def runs_alone(self) -> bool:
        """Whether one of ours measures time, or needs most of the memory."""
        return self.notebook.metadata.get(KEY, {}).get("alone", False)

    @property
    def inputs(self) -> list[Path]:
        """The tables that its parameters name."""
        return [Path(str(self.parameters[name])) for name in PATHS if self.parameters.get(name)]

    @property
    def data(self) -> list:
        """The named data sets that it loads when it runs."""
        if not (self.run and self.is_ours_or_a_copy):
            return []
        values = self.defaults | self.parameters
        names = [*self.notebook.metadata[KEY].get("data", []), values.get("dataset")]
        if isinstance(several := values.get("datasets"), list):
            names += several
        return names


def with_absolute_paths(parameters: dict[str, object], folder: Path) -> dict[str, object]:
    """Make the files that parameters name absolute: a kernel starts in another folder."""
    absolute = dict(parameters)
    for name in PATHS:
        if isinstance(path := parameters.get(name), str):
            absolute[name] = str((folder / Path(path).expanduser()).absolute())
    return absolute
