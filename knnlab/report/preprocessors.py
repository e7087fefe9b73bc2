"""The one step that nbconvert's own preprocessors lack."""

from __future__ import annotations

from collections import Counter
from typing import Any

from nbconvert.preprocessors import Preprocessor
from nbformat import NotebookNode

from knnlab.report.outline import KEY


def _with_values(defaults: str, injected: str) -> str:
    """Return a cell of parameters, followed by those that this report changed."""
    same = {line.partition("#")[0].strip() for line in defaults.splitlines()}
    changed = [line for line in injected.splitlines()[1:] if line not in same]
    return "\n".join([defaults, "# 本报告采用：", *changed]) if changed else defaults


class NumberCells(Preprocessor):
    """Notes each cell's part and its number there, so that a message can name it.

    The cell that papermill injects has no number. It joins the cell whose values it replaces.
    """

    def preprocess(
        self, nb: NotebookNode, resources: dict[str, Any]
    ) -> tuple[NotebookNode, dict[str, Any]]:
        counts: Counter[int] = Counter()
        cells: list[NotebookNode] = []
        for cell in nb.cells:
            part = cell.metadata[KEY]["part"] if resources.get(KEY) else 0
            if "injected-parameters" not in cell.metadata.get("tags", []):
                counts[part] += 1
                cell.metadata[KEY] = {"part": part, "number": counts[part]}
                cells.append(cell)
            elif counts[part]:
                cells[-1].source = _with_values(cells[-1].source, cell.source)
        nb.cells = cells
        return nb, resources
