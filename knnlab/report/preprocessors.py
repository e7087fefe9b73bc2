"""The steps that nbconvert's own preprocessors lack."""

from __future__ import annotations

from collections import Counter
from typing import Any

from nbconvert.exporters import HTMLExporter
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


class LeaveOutAsHTML(Preprocessor):
    """Removes what the templates of `--to html` leave out, as under `exclude_output`."""

    def preprocess(
        self, nb: NotebookNode, resources: dict[str, Any]
    ) -> tuple[NotebookNode, dict[str, Any]]:
        html = HTMLExporter(config=self.config)
        excluded = {
            "code": html.exclude_code_cell,
            "markdown": html.exclude_markdown,
            "raw": html.exclude_raw,
        }
        nb.cells = [cell for cell in nb.cells if not excluded[cell.cell_type]]
        for cell in nb.cells:
            is_code = cell.cell_type == "code"
            is_for_html = cell.metadata.get("raw_mimetype", "").lower() in html.raw_mimetypes
            is_removed = cell.metadata.get("transient", {}).get("remove_source")
            if is_removed or not is_for_html or (is_code and html.exclude_input):
                cell.source = ""
            if is_code and html.exclude_output:
                cell.outputs = []
        return nb, resources
