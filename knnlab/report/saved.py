"""A user's saved outputs, held against those of a run."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from nbformat import NotebookNode

from knnlab.report.chapters import Chapter

_NUMBER = re.compile(r"(?<![A-Za-z_\d.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
# These change from run to run, or from version to version, and no prose quotes them.
_UNQUOTED = re.compile(r"(?m)0x[0-9a-fA-F]+|<Figure size.*|^(CPU times|Wall time).*|.* per loop .*")


def _numbers(cell: NotebookNode) -> list[str]:
    texts = [
        output.text
        if output.get("name") == "stdout"
        else output.get("data", {}).get("text/plain", "")
        for output in cell.get("outputs", [])
    ]
    return _NUMBER.findall(_UNQUOTED.sub("", "".join(texts)))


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
