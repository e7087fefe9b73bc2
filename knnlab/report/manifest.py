"""`report.toml`: a report's title, cover, parameters and chapters."""

from __future__ import annotations

import datetime
import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from knnlab.export.outline import LEFT_OUT, NUMBERINGS, Outline
from knnlab.export.pictures import Pictures
from knnlab.export.writers.word_form import open_form
from knnlab.report.chapters import Chapter, find_chapter, with_absolute_paths
from knnlab.stored import upgraded_parameters
from knnlab.system.errors import InputError, did_you_mean

APPENDICES = ("setup", "source")
# The keys at the top of the file, its tables, and a chapter's keys; each with its value's type.
TOP_KEYS = {
    "title": str,
    "exercises": str,
    "appendices": list,
    "numbering": str,
    "logo": str,
    "template": str,
}
KEYS = TOP_KEYS | {"cover": dict, "parameters": dict, "references": dict, "chapter": list}
CHAPTER_KEYS = {"use": str, "title": str, "parameters": dict, "run": bool}
TYPE_NAMES = {str: "text in quotes", list: "a list", dict: "a table", bool: "true or false"}


@dataclass(frozen=True)
class Manifest(Outline):
    """A report's outline, and what its parts are made from."""

    chapters: list[Chapter]
    exercises: str = "none"
    appendices: Sequence[str] = ()  # names among APPENDICES, and .py files in the folder


class _Fault(Exception):
    """Its arguments are a key of the file, and what is wrong there."""


@contextmanager
def _blaming(key: str, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _Fault(key, f"{prefix}{error}") from None


@contextmanager
def _locating(path: Path, chapter: int = 0) -> Iterator[None]:
    """Give a fault its line: the first that sets its key, from the start of the chapter on."""
    try:
        yield
    except _Fault as fault:
        key, problem = fault.args
        lines = list(enumerate(path.read_text("utf-8-sig").splitlines(), 1))
        starts = [number for number, line in lines if re.match(r"\s*\[\[chapter", line)]
        start = starts[chapter - 1] if 0 < chapter <= len(starts) else 1
        sets_key = rf"""([^#]*[{{,.\[])?\s*["']?{re.escape(key)}["']?\s*[=\].]"""
        found = (number for number, line in lines[start - 1 :] if re.match(sets_key, line))
        where = f", chapter {chapter}" if chapter else ""
        raise InputError(f"{path}, line {next(found, start)}{where}: {problem}") from None


def _check_names(names: Iterable[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name in known:
            continue
        if name in KEYS:
            raise _Fault(name, f"{name!r} belongs at the top of the file, above any [heading]")
        choices = f"choose from {', '.join(known)}" if known else "there are none to set"
        raise _Fault(name, f"unknown {what} {name!r}{did_you_mean(name, known)}; {choices}")


def _check_keys(table: dict, types: dict) -> None:
    _check_names(table, types, "key")
    for key, value in table.items():
        if not isinstance(value, types[key]):
            raise _Fault(key, f"{key} must be {TYPE_NAMES[types[key]]}, got {value!r}")


def _texts(table: dict[str, object]) -> dict[str, str]:
    _check_names(table, table.keys() - TOP_KEYS, "key")
    for key, value in table.items():
        if not isinstance(value, str | int | float | datetime.date):
            raise _Fault(key, f"{key} must be text in quotes, got {value!r}")
    return {key: str(value) for key, value in table.items()}


def _file(name: str, folder: Path) -> Path:
    if not (path := folder / Path(name).expanduser()).is_file():
        raise InputError(f"there is no file {path}")
    return path


def _parameters(values: dict, chapters: list[Chapter], folder: Path) -> dict[str, object]:
    """Check names and, for our chapters and their copies, values."""
    names = dict.fromkeys(name for chapter in chapters for name in chapter.defaults)
    if any(c.is_ours_or_a_copy and "scoring" in c.defaults for c in chapters):
        values = upgraded_parameters(values, names)
    _check_names(values, names, "parameter")
    for name, value in values.items():
        with _blaming(name):
            for chapter in chapters:
                chapter.check(name, value)
    return with_absolute_paths(values, folder)


def _chapter(entry: object, folder: Path) -> Chapter:
    if not isinstance(entry, dict):
        raise _Fault("chapter", "start each chapter with a line [[chapter]]")
    _check_keys(entry, CHAPTER_KEYS)
    use = entry.get("use", "")
    if use == "lab":
        raise _Fault("use", "the lab is interactive, and cannot be a chapter")
    with _blaming("use"):
        source = find_chapter(use, folder)
    chapter = Chapter(source, title=entry.get("title") or None, run=entry.get("run", True))
    chapter.parameters = _parameters(entry.get("parameters", {}), [chapter], folder)
    if chapter.is_ours and not chapter.run:
        raise _Fault("run", f"the built-in chapter {use!r} has no saved outputs")
    return chapter


def _check_settings(settings: dict, folder: Path) -> None:
    """Check what the manifest keeps, and put each value into the form that it has there.

    The logo and the template are opened now, so that a fault shows before the long run.
    """
    for key, choices in (("exercises", LEFT_OUT), ("numbering", NUMBERINGS)):
        if key in settings and settings[key] not in choices:
            raise _Fault(key, f"{key} must be one of {', '.join(choices)}")
    with _blaming("appendices"):
        for name in settings.get("appendices", []):
            if str(name).lower().endswith(".py"):
                _file(name, folder)
            elif name not in APPENDICES:
                raise InputError(f"appendices may list {', '.join(APPENDICES)} and .py files")
    for key in ("cover", "references"):
        settings[key] = _texts(settings.get(key, {}))
    if "logo" in settings:
        with _blaming("logo", "logo: "):
            settings["logo"] = _file(settings["logo"], folder)
            Pictures(folder).add(settings["logo"].read_bytes())
    if "template" in settings:
        with _blaming("template", "template: "):
            settings["template"] = _file(settings["template"], folder)
            open_form(settings["template"])


def read_manifest(path: Path) -> Manifest:
    """Read and check a report.toml. Paths in it are relative to its folder."""
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} must be saved as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: {error}\nText and Chinese keys need straight quotes, as in "
            '"姓名" = "张三"; write paths with /'
        ) from None
    settings.setdefault("title", "k 近邻分类实验报告")
    folder = path.parent
    chapters = []
    with _locating(path):
        _check_keys(settings, KEYS)
        for number, entry in enumerate(settings.pop("chapter", []), 1):
            with _locating(path, number):
                chapters.append(_chapter(entry, folder))
        if not chapters:
            raise InputError(f'{path} has no chapter; add the lines [[chapter]] and use = "iris"')
        shared = _parameters(settings.pop("parameters", {}), chapters, folder)
        _check_settings(settings, folder)
    for chapter in chapters:
        chapter.parameters = chapter.takes(shared) | chapter.parameters
    return Manifest(chapters, folder=folder, **settings)
