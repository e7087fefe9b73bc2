"""What a user should look at before handing a report in."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from nbformat import NotebookNode

from knnlab.checking import FAILED
from knnlab.report.chapters import Chapter

PROMPT = "待写"
_NUMBER = re.compile(r"(?<![A-Za-z_\d.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
# These change from run to run, or from version to version, and no prose quotes them.
_UNQUOTED = re.compile(r"(?m)0x[0-9a-fA-F]+|<Figure size.*|^(CPU times|Wall time).*|.* per loop .*")


def _text(output: NotebookNode) -> str:
    if output.get("name") == "stdout":
        return output.text
    return output.get("data", {}).get("text/plain", "")


def _numbers(cell: NotebookNode) -> list[str]:
    text = "".join(map(_text, cell.get("outputs", [])))
    return _NUMBER.findall(_UNQUOTED.sub("", text))


def changed_numbers(chapter: Chapter, executed: NotebookNode) -> Iterator[str]:
    """Name each cell that now prints other numbers than it had saved, with the first of them."""
    saved, run = (
        [
            cell
            for cell in notebook.cells
            if "injected-parameters" not in cell.metadata.get("tags", [])
        ]
        for notebook in (chapter.notebook, executed)
    )
    for number, (before, now) in enumerate(zip(saved, run, strict=False), 1):
        pairs = itertools.zip_longest(_numbers(before), _numbers(now), fillvalue="nothing")
        changes = [(old, new) for old, new in pairs if old != new]
        if changes and _numbers(before):
            yield (
                f"{chapter.source.name}, cell {number}: it now prints {changes[0][1]} where "
                f"{changes[0][0]} was saved; check that your text quotes the new numbers"
            )


def unfinished(chapter: Chapter, notebook: NotebookNode) -> Iterator[str]:
    """Name the starter's prompts that are still there, and a check that failed."""
    printed = [c for c in notebook.cells if "notebook-only" not in c.metadata.get("tags", [])]
    if count := sum(cell.source.count(PROMPT) for cell in printed if cell.cell_type == "markdown"):
        yield f"{chapter.source.name} still holds 待写 ({count}); write your own text there"
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            lines = [*output.get("traceback", []), *_text(output).splitlines()]
            if found := [i for i, line in enumerate(lines) if line.startswith(FAILED)]:
                diagnosis = "".join(lines[found[0] : found[0] + 2])
                yield f"{chapter.source.name}: your kNN fails its check: {diagnosis}"
