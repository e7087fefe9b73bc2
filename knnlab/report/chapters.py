"""A chapter of a report: a notebook, a Markdown file or a listing, and what it takes to run."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import nbformat
from nbformat import NotebookNode, v4

from knnlab.export.outline import KEY
from knnlab.report.appendices import environment
from knnlab.system.errors import InputError, did_you_mean
from knnlab.system.places import NOTEBOOKS
from knnlab.tables.source import Source

SUFFIXES = (".ipynb", ".md", ".py")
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


@dataclass(frozen=True)
class Chapter:
    """One entry of a report. Paths among its parameters are absolute."""

    source: Path
    parameters: Mapping[str, object] = field(default_factory=dict)
    title: str | None = None  # instead of its own first heading
    run: bool = True  # False takes its saved outputs
    missing: tuple[str, ...] = ()  # those of its data sets that cannot be had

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

    @cached_property
    def notebook(self) -> NotebookNode:
        """The file as a notebook, not yet run."""
        if self.source == ENVIRONMENT:
            return v4.new_notebook(cells=[v4.new_markdown_cell(environment())])
        content = "".join(Source.from_file(self.source).lines())
        if self.source.suffix.lower() == ".md":
            return v4.new_notebook(cells=[v4.new_markdown_cell(content)])
        if self.source.suffix.lower() == ".py":  # a raw cell is never run
            return v4.new_notebook(cells=[v4.new_raw_cell(content)])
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

    @property
    def runs_alone(self) -> bool:
        """Whether it measures time, or needs most of the memory."""
        return bool(self.notebook.metadata.get(KEY, {}).get("alone"))

    @cached_property
    def defaults(self) -> dict[str, object]:
        """The names in the cell tagged `parameters`, with their values where those are literal."""
        found: dict[str, object] = {}
        for cell in self.notebook.cells:
            if "parameters" in cell.metadata.get("tags", []):
                lines = [
                    line for line in cell.source.splitlines() if not line.startswith(("%", "!"))
                ]
                try:
                    found |= _assignments(ast.parse("\n".join(lines)))
                except SyntaxError as error:
                    raise InputError(f"{self.source.name}, parameters cell: {error}") from None
        return found

    @property
    def data(self) -> list[str]:
        """The named data sets that it loads."""
        if not self.is_ours_or_a_copy:
            return []
        values = {**self.defaults, **self.parameters}
        several = values.get("datasets")
        names = [values.get("dataset"), *(several if isinstance(several, list) else [])]
        return [*self.notebook.metadata[KEY].get("data", []), *map(str, filter(None, names))]

    def identity(self) -> bytes:
        """Return what tells this run from another, apart from the code and the data."""
        settings = json.dumps([self.parameters, self.missing], sort_keys=True, default=str)
        return self.source.read_bytes() + settings.encode()


def _assignments(module: ast.Module) -> dict[str, object]:
    found: dict[str, object] = {}
    for node in module.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            try:
                value = ast.literal_eval(node.value)
            except ValueError:
                value = None
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names = (
                n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)
            )
            found |= dict.fromkeys(names, value)
    return found


def with_absolute_paths(parameters: Mapping[str, object], folder: Path) -> dict[str, object]:
    """Make the files that parameters name absolute: a kernel starts in another folder."""
    paths = {
        name: str((folder / Path(value).expanduser()).absolute())
        for name, value in parameters.items()
        if name in PATHS and isinstance(value, str | Path)
    }
    return {**parameters, **paths}
