"""Keeping a live kernel from showing what an earlier run left in it."""

from __future__ import annotations

import importlib
import re
import sys
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from knnlab.evaluation.evaluate import Evaluation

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


class Freshness:
    """Two handlers of IPython's events."""

    def __init__(self, shell: InteractiveShell) -> None:
        self.variables = shell.user_ns
        self.before: dict[str, int] = {}  # the id of each variable's value, as the cell starts
        self.sources = _sources()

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
        for name, value in list(self.variables.items()):
            if isinstance(value, Evaluation) and value.is_own:
                del self.variables[name]
                _tell(f"your code has changed, so {name} is cleared; run its cell again")
            is_module = isinstance(value, ModuleType)
            home = value.__name__ if is_module else getattr(value, "__module__", None)
            if not isinstance(home, str) or home not in modules:
                continue
            del self.variables[name]
            try:
                module = importlib.import_module(home)
                self.variables[name] = module if is_module else getattr(module, value.__name__)
            except Exception as error:
                _tell(f"{home}.py has changed, and {name} is cleared ({error})")

    def post_run_cell(self, result: ExecutionResult) -> None:
        if result.success or result.info is None:
            return
        stale = []
        for name in names_set_by(result.info.raw_cell):
            if name in self.variables and id(self.variables[name]) == self.before.get(name):
                del self.variables[name]
                stale.append(name)
        if stale:
            _tell(f"this cell failed, so its earlier results are cleared: {', '.join(stale)}")


@cache
def watch(shell: InteractiveShell) -> None:
    """Register the handlers, once."""
    freshness = Freshness(shell)
    shell.events.register("pre_run_cell", freshness.pre_run_cell)
    shell.events.register("post_run_cell", freshness.post_run_cell)
