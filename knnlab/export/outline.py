"""What an exporter must know of a report, beside the cells of its notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode

SET_UP = "knnlab-set-up"  # the tag of a cell that holds a chapter's imports and parameters
NUMBERINGS = ("decimal", "chinese", "none")
LEFT_OUT = {  # the tags of the cells that each choice of `exercises` leaves out
    "none": {"notebook-only", "exercise", "answer"},
    "questions": {"notebook-only", "check", "answer"},
    "answers": {"notebook-only", "blank"},
}


def tags_of(cell: NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", []))


def is_injected(cell: NotebookNode) -> bool:
    """Say whether papermill added the cell, to set parameters."""
    return "injected-parameters" in tags_of(cell)


def language_of(notebook: NotebookNode) -> str:
    """Return the language of a notebook's kernel."""
    stated = notebook.metadata.get("kernelspec", {}).get("language")
    return (stated or notebook.metadata.get("language_info", {}).get("name") or "python").lower()


@dataclass(frozen=True)
class Part:
    """The file that some of the cells came from."""

    source: Path
    title: str | None = None  # instead of its own first heading
    language: str = "python"
    is_ours: bool = False


@dataclass(frozen=True, kw_only=True)
class Outline:
    """The title, the cover and the references are plain text."""

    parts: Sequence[Part] = ()
    folder: Path = Path()  # the project's: pictures are looked for there, and downloaded ones kept
    title: str | None = None  # None takes it from the only part
    cover: Mapping[str, str] = field(default_factory=dict)
    references: Mapping[str, str] = field(default_factory=dict)  # the user's, by key
    numbering: str = "decimal"  # one of NUMBERINGS
    logo: Path | None = None
    template: Path | None = None  # the school's form, for the Word file
    is_confined: bool = False  # whether pictures may come only from the folder
