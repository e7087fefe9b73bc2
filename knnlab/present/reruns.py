"""Keeping a live kernel from showing what an earlier run left in it."""

from __future__ import annotations

import ast
import importlib
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

# A cell with a syntax error has no tree, so the names that it sets are read from its lines.
_SETS_NAMES = re.compile(
    r"(?m)^(?:def|class) (?P<defined>\w+)"
    r"|^(?P<assigned>\w[\w, ]*?) *=(?!=)(?P<value>.*)"
)


def names_set_by(source: str) -> list[str]:
    """Return the names that a cell sets at its top level, except as in `x = x + 1`."""
    names = []
    for found in _SETS_NAMES.finditer(source):
        written = found["defined"] or found["assigned"]
        read = re.findall(r"(?<![.\w])\w+\b(?!=)", found["value"] or "")
        names += [name for name in re.findall(r"\w+", written) if name not in read]
    return list(dict.fromkeys(names))


def _sources() -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in Path.cwd().glob("*.py") if path.is_file()}


def _is_loaded(path: Path) -> bool:
    file = getattr(sys.modules.get(path.stem), "__file__", None)
    return file is not None and Path(file).resolve() == path.resolve()


def _tell(message: str) -> None:
    print(f"knnlab: {message}", file=sys.stderr)


def names_in(code: ast.AST, context: type[ast.expr_context]) -> list[str]:
    """Return the names that some code reads (`ast.Load`) or sets (`ast.Store`)."""
    names = (node for node in ast.walk(code) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, context)]


def _names(code: ast.AST, context: type[ast.expr_context]) -> set[str]:
    """Return the names that some code reads or sets, except its comprehensions' own."""
    loops = (node.target for node in ast.walk(code) if isinstance(node, ast.comprehension))
    own = {name for target in loops for name in names_in(target, ast.Store)}
    return set(names_in(code, context)) - own


class Import(NamedTuple):
    module: str
    attribute: str | None  # None for the module itself

    def load(self) -> object:
        module = importlib.import_module(self.module)
        return module if self.attribute is None else getattr(module, self.attribute)


class Origins:
    """Where each of a notebook's names comes from, going by the cells that have been run."""

    def __init__(self) -> None:
        self.imports: dict[str, Import] = {}
        self.inputs: dict[str, set[str]] = {}  # the names that it was computed from
        self.definitions: set[str] = set()  # functions and classes, which look their inputs up anew

    def _note(self, name: str, inputs: set[str]) -> None:
        self.imports.pop(name, None)
        self.definitions.discard(name)
        earlier = self.inputs.get(name, set()) if name in inputs else set()
        self.inputs[name] = inputs | earlier

    def _imports_of(self, statement: ast.Import | ast.ImportFrom) -> dict[str, Import]:
        if isinstance(statement, ast.Import):
            return {one.asname or one.name: Import(one.name, None) for one in statement.names}
        module = statement.module or ""
        names = {one.asname or one.name: one.name for one in statement.names}
        if "*" in names:
            public = vars(sys.modules[module]) if module in sys.modules else {}
            names = {name: name for name in public if not name.startswith("_")}
        return {name: Import(module, attribute) for name, attribute in names.items()}

    def read(self, source: str) -> list[str]:
        """Take note of a cell of plain Python, and return the names that it sets."""
        try:
            statements = ast.parse(source).body
        except SyntaxError:
            return []
        names: list[str] = []
        for statement in statements:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                for name, origin in self._imports_of(statement).items():
                    self._note(name, set())
                    self.imports[name] = origin
                    names.append(name)
            elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
                parameters = {one.arg for one in ast.walk(statement) if isinstance(one, ast.arg)}
                local = parameters | _names(statement, ast.Store)
                self._note(statement.name, _names(statement, ast.Load) - local)
                self.definitions.add(statement.name)
                names.append(statement.name)
            else:
                for name in sorted(_names(statement, ast.Store)):
                    self._note(name, _names(statement, ast.Load))
                    names.append(name)
        return names

    def computed_from(self, sources: Iterable[str]) -> list[str]:
        """Return the other names whose values came from these, directly or not."""
        start = set(sources)
        reached = set(start)
        while more := {n for n, inputs in self.inputs.items() if inputs & reached} - reached:
            reached |= more
        return [name for name in self.inputs if name in reached - start - self.definitions]


class Freshness:
    """Handlers of IPython's events."""

    def __init__(self, shell: InteractiveShell) -> None:
        self.shell, self.variables = shell, shell.user_ns
        self.before: dict[str, int] = {}  # the id of each variable's value, as the cell starts
        self.sources = _sources()
        self.origins = Origins()
        for source in self.variables.get("In", []):
            self.origins.read(source)
        self.reasons: dict[str, str] = {}  # why each cleared name is gone

    def _clear(self, names: Iterable[str], reason: str) -> list[str]:
        """Delete some variables, and return those that there were."""
        reasons = dict.fromkeys(names, reason)
        self.reasons |= reasons
        cleared = [name for name in reasons if name in self.variables]
        for name in cleared:
            del self.variables[name]
        return cleared

    def pre_run_cell(self, _: ExecutionInfo) -> None:
        old, self.sources = self.sources, _sources()
        loaded = list(filter(_is_loaded, old))
        if any(old[path] != self.sources.get(path) for path in loaded):
            self._reload(loaded)
        self.before = {name: id(value) for name, value in self.variables.items()}

    def _reload(self, files: list[Path]) -> None:
        """Load the user's modules anew. If that fails, nothing of the old ones is left."""
        modules = [path.stem for path in files]
        for path in files:
            del sys.modules[path.stem]
            Path(cache_from_source(str(path))).unlink(missing_ok=True)  # it misses a quick edit
        imports = {n: one for n, one in self.origins.imports.items() if one.module in modules}
        for name, origin in imports.items():
            try:
                self.variables[name] = origin.load()
            except Exception as error:
                self._clear([name], f"{origin.module}.py has changed ({error}); mend it")
                _tell(f"{origin.module}.py has changed, and {name} is cleared ({error})")
        results = self.origins.computed_from(imports)
        if cleared := self._clear(results, "your code has changed; run the cells again"):
            _tell(
                f"your code has changed, so its earlier results are cleared: {', '.join(cleared)}"
            )

    def _reason_for(self, error: BaseException | None) -> str | None:
        """Return why a name is gone, if the error is about one that was cleared."""
        if type(error) is NameError and error.name not in self.variables:
            return self.reasons.get(error.name or "")
        return None

    def post_run_cell(self, result: ExecutionResult) -> None:
        if result.info is None:
            return
        source = result.info.raw_cell
        names = self.origins.read(self.shell.transform_cell(source))
        if result.success:
            return
        stale = [
            name
            for name in names_set_by(source)
            if name in self.variables and id(self.variables[name]) == self.before.get(name)
        ]
        unset = [name for name in [*names, *names_set_by(source)] if name not in self.variables]
        later = [name for name in self.origins.computed_from([*stale, *unset]) if name not in names]
        inherited = self._reason_for(result.error_in_exec)
        reason = inherited or f"cell [{result.execution_count}] failed; mend it, and run it again"
        if (cleared := self._clear([*stale, *unset, *later], reason)) and not inherited:
            _tell(f"this cell failed, so its earlier results are cleared: {', '.join(cleared)}")

    def show_name_error(
        self, kind: type, error: NameError, traceback: TracebackType, **options: int | None
    ) -> None:
        if reason := self._reason_for(error):
            line = f"knnlab: there is no {error.name}, because {reason}"
            vars(error)["_render_traceback_"] = lambda: [line]  # IPython shows this instead
        self.shell.showtraceback((kind, error, traceback), tb_offset=options.get("tb_offset"))


@cache
def watch(shell: InteractiveShell) -> None:
    """Register the handlers, once."""
    freshness = Freshness(shell)
    shell.events.register("pre_run_cell", freshness.pre_run_cell)
    shell.events.register("post_run_cell", freshness.post_run_cell)
    shell.set_custom_exc(
        (NameError,), lambda _, *error, **options: freshness.show_name_error(*error, **options)
    )
