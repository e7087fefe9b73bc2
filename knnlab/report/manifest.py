"""`report.toml`: a report's title, cover, parameters and chapters."""

from __future__ import annotations

import datetime
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from knnlab.export.outline import NUMBERINGS, Outline
from knnlab.export.pictures import Pictures
from knnlab.export.writers.word_form import open_form
from knnlab.report.chapters import Chapter, find_chapter, with_absolute_paths
from knnlab.stored import upgraded_parameters
from knnlab.system.errors import InputError, did_you_mean

EXERCISES = ("none", "questions", "answers")
APPENDICES = ("setup", "source")
TOP_KEYS = ("title", "exercises", "appendices", "numbering", "logo", "template")
KEYS = (*TOP_KEYS, "cover", "parameters", "references", "chapter")
KINDS = {str: "text in quotes", list: "a list", dict: "a table", bool: "true or false"}
Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Manifest(Outline):
    """A report's outline, and what its parts are made from."""

    chapters: list[Chapter]
    exercises: str = "none"
    appendices: Sequence[str] = ()  # names among APPENDICES, and .py files in the folder

    def without_running(self) -> Manifest:
        """Take the saved outputs of the user's notebooks. Ours have none, and still run."""
        return replace(self, chapters=[replace(c, run=c.is_ours) for c in self.chapters])

    def with_parameters(self, parameters: Mapping[str, object], win: bool) -> Manifest:
        """Give parameters to each chapter that has them. If they `win`, they replace its own."""
        chapters = []
        for chapter in self.chapters:
            shared = {name: parameters[name] for name in parameters if name in chapter.defaults}
            merged = {**chapter.parameters, **shared} if win else {**shared, **chapter.parameters}
            chapters.append(replace(chapter, parameters=merged))
        return replace(self, chapters=chapters)


class _Reader:
    """Checks the parsed file, and says where a fault is."""

    def __init__(self, path: Path, text: str) -> None:
        self.path, self.lines = path, text.splitlines()
        self.starts = [i for i, line in enumerate(self.lines) if re.match(r"\s*\[\[chapter", line)]

    def fault(self, key: str, problem: str, chapter: int | None = None) -> InputError:
        start = self.starts[chapter] if chapter is not None and chapter < len(self.starts) else 0
        pattern = re.compile(rf"""(^|[{{,.\[])\s*["']?{re.escape(key)}["']?\s*[=\].]""")
        found = (
            n
            for n, line in enumerate(self.lines[start:], start + 1)
            if pattern.search(line.partition("#")[0])
        )
        place = f"line {next(found, start + 1)}"
        if chapter is not None:
            place += f", chapter {chapter + 1}"
        return InputError(f"{self.path}, {place}: {problem}")

    def known(
        self,
        table: Mapping[str, object],
        keys: Collection[str],
        what: str,
        chapter: int | None = None,
    ) -> None:
        for key in table:
            if key not in keys:
                choices = f"choose from {', '.join(keys)}" if keys else "there are none to set"
                problem = f"unknown {what} {key!r}{did_you_mean(key, keys)}; {choices}"
                if key in KEYS:
                    problem = f"{key!r} belongs at the top of the file, above any [heading]"
                raise self.fault(key, problem, chapter)

    def get(
        self, table: Mapping[str, object], key: str, default: Kind, chapter: int | None = None
    ) -> Kind:
        value = table.get(key, default)
        if not isinstance(value, type(default)):
            raise self.fault(key, f"{key} must be {KINDS[type(default)]}, got {value!r}", chapter)
        return value

    def texts(self, table: Mapping[str, object], name: str) -> dict[str, str]:
        found: dict[str, object] = self.get(table, name, {})
        self.known({key: 0 for key in found if key in TOP_KEYS}, (), "key")
        for key, value in found.items():
            if not isinstance(value, str | int | float | datetime.date):
                raise self.fault(key, f"{key} must be text in quotes, got {value!r}")
        return {key: str(value) for key, value in found.items()}

    def file(self, key: str, name: str) -> Path:
        if not (path := self.path.parent / Path(name).expanduser()).is_file():
            raise self.fault(key, f"there is no file {path}")
        return path

    def look(self, table: Mapping[str, object]) -> dict:
        """The logo and the template are opened now, so that a fault shows before the long run."""
        numbering = self.get(table, "numbering", "decimal")
        if numbering not in NUMBERINGS:
            raise self.fault("numbering", f"numbering must be one of {', '.join(NUMBERINGS)}")
        files = {
            k: self.file(k, self.get(table, k, "")) for k in ("logo", "template") if k in table
        }
        for key, path in files.items():
            try:
                if key == "logo":
                    Pictures(path.parent).add(path.read_bytes())
                else:
                    open_form(path)
            except InputError as error:
                raise self.fault(key, f"{key}: {error}") from None
        return {"numbering": numbering, **files}

    def parameters(
        self, values: dict[str, object], chapters: list[Chapter], number: int | None = None
    ) -> dict[str, object]:
        """Check names and, for our chapters and their copies, values."""
        names = dict.fromkeys(name for chapter in chapters for name in chapter.defaults)
        if any(c.is_ours_or_a_copy and "scoring" in c.defaults for c in chapters):
            values = upgraded_parameters(values, names)
        self.known(values, names, "parameter", number)
        for name, value in values.items():
            try:
                for chapter in chapters:
                    chapter.check(name, value)
            except InputError as error:
                raise self.fault(name, str(error), number) from None
        return with_absolute_paths(values, self.path.parent)

    def chapter(self, entry: object, number: int) -> Chapter:
        if not isinstance(entry, dict):
            raise self.fault("chapter", "start each chapter with a line [[chapter]]")
        self.known(entry, ("use", "title", "parameters", "run"), "key", number)
        use = self.get(entry, "use", "", number)
        if use == "lab":
            raise self.fault("use", "the lab is interactive, and cannot be a chapter", number)
        try:
            chapter = Chapter(find_chapter(use, self.path.parent))
        except InputError as error:
            raise self.fault("use", str(error), number) from None
        parameters = self.parameters(self.get(entry, "parameters", {}, number), [chapter], number)
        title = self.get(entry, "title", "", number) or None
        run = self.get(entry, "run", True, number)
        if not run and chapter.is_ours:
            raise self.fault("run", f"the built-in chapter {use!r} has no saved outputs", number)
        return Chapter(chapter.source, parameters, title, run)


def read_manifest(path: Path) -> Manifest:
    """Read and check a report.toml. Paths in it are relative to its folder."""
    try:
        text = path.read_text("utf-8-sig")
        found = tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"{path} must be saved as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: {error}\nText and Chinese keys need straight quotes, as in "
            '"姓名" = "张三"; write paths with /'
        ) from None
    reader = _Reader(path, text)
    reader.known(found, KEYS, "key")
    entries: list[object] = reader.get(found, "chapter", [])
    if not entries:
        raise InputError(f'{path} has no chapter; add the lines [[chapter]] and use = "iris"')
    chapters = [reader.chapter(entry, number) for number, entry in enumerate(entries)]
    exercises = reader.get(found, "exercises", "none")
    if exercises not in EXERCISES:
        raise reader.fault("exercises", f"exercises must be one of {', '.join(EXERCISES)}")
    appendices: list[str] = reader.get(found, "appendices", [])
    for name in appendices:
        if str(name).lower().endswith(".py"):
            reader.file("appendices", name)
        elif name not in APPENDICES:
            raise reader.fault(
                "appendices", f"appendices may list {', '.join(APPENDICES)} and .py files"
            )
    title = reader.get(found, "title", "k 近邻分类实验报告")
    cover, references = reader.texts(found, "cover"), reader.texts(found, "references")
    shared = reader.parameters(reader.get(found, "parameters", {}), chapters)
    manifest = Manifest(
        chapters,
        exercises,
        appendices,
        folder=path.parent,
        title=title,
        cover=cover,
        references=references,
        **reader.look(found),
    )
    return manifest.with_parameters(shared, win=False)
