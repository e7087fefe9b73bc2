"""Earlier runs of our own chapters. We know all their inputs, and none of a user's notebook."""

from __future__ import annotations

import hashlib
import sys
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from knnlab.report.chapters import PATHS, Chapter
from knnlab.system.files import write_together
from knnlab.system.places import KNN_CORE, PACKAGE, SONAR
from knnlab.system.timing import hardware

FOLDER = ".knnlab-cache"


@cache
def _code() -> bytes:
    """A digest of our source, of every installed package's version, and of the machine.

    The data sets that are downloaded are covered too: that source holds their checksums.
    """
    folders = (PACKAGE, PACKAGE.with_name("knn_fast"))
    files = [KNN_CORE, SONAR, *sorted(p for f in folders for p in f.rglob("*.py"))]
    versions = sorted(f"{package.name} {package.version}" for package in distributions())
    digest = hashlib.sha256(repr((sys.version, hardware(), versions)).encode())
    for path in files:
        digest.update(path.read_bytes())
    return digest.digest()


class Cache:
    """A folder of executed notebooks, each named by a digest of all that went into it."""

    def __init__(self, out: Path) -> None:
        self.folder = out / FOLDER
        self.used: set[Path] = set()

    def place(self, chapter: Chapter) -> Path:
        """Return where a run of the chapter, on its files as they are now, is kept."""
        digest = hashlib.sha256(_code() + chapter.identity())
        for name in filter(chapter.parameters.get, PATHS):
            from knnlab.tables.formats import files_of  # it loads every reader

            for path in files_of(Path(str(chapter.parameters[name]))):
                with path.open("rb") as file:
                    digest.update(bytes(path) + hashlib.file_digest(file, "sha256").digest())
        self.used.add(place := self.folder / f"{digest.hexdigest()}.json")
        return place

    def load(self, chapter: Chapter) -> NotebookNode | None:
        place = self.place(chapter)
        return nbformat.read(place, 4) if place.is_file() else None

    def save(self, chapter: Chapter, notebook: NotebookNode) -> None:
        """Keep a run, unless its files changed while it ran."""
        before = set(self.used)
        if (place := self.place(chapter)) in before:
            write_together({place: nbformat.writes(notebook).encode()})

    def prune(self) -> None:
        """Remove the runs that this build had no use for."""
        for path in set(self.folder.glob("?" * 64 + ".json")) - self.used:
            path.unlink(missing_ok=True)  # another build may have removed it
