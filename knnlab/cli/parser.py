"""The commands' options. Nothing heavy is imported here, so that help is instant."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from knnlab.cli import reports, tables


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _words(text: str) -> list[str]:
    return [word.strip().lower() for word in re.split("[,，]", text)]


def _counts(text: str) -> list[int]:
    """Read "3", "1,3,5" or "1-15"."""
    found: list[int] = []
    for word in _words(text):
        first, _, last = word.partition("-")
        if not (first + last).isdecimal() or not 1 <= int(first or 0) <= int(last or first) < 10**6:
            raise argparse.ArgumentTypeError(f"write it like 3, 1,3,5 or 1-15; got {text!r}")
        found += range(int(first), int(last or first) + 1)
    return found


def _cv(text: str) -> int | float | str:
    if text.lower() == "loo":
        return "loo"
    if not re.fullmatch(r"\d+|0?\.\d+", text):
        raise argparse.ArgumentTypeError(
            f"write folds like 10, or loo, or a share like 0.3; got {text!r}"
        )
    return int(text) if text.isdecimal() else float(text)


def _reading_options() -> _Parser:
    parser = _Parser(add_help=False)
    add = parser.add_argument_group(
        "reading a table (COL is a name, or a number from 1)"
    ).add_argument
    several: dict = {"metavar": "COL,...", "action": "append"}
    add("--label", metavar="COL", help="the column of classes, or one-hot columns as FIRST..LAST")
    add("--features", help="use just these columns, whatever they look like", **several)
    add("--ignore", help="leave these columns out", **several)
    add("--categorical", help="read these columns as categories, not numbers", **several)
    add("--group", metavar="COL", help="keep rows with the same value in one fold")
    add("--no-group", dest="group", action="store_const", const=False, help="find no groups")
    add("--sheet", help="the sheet of a workbook, array of a .mat or .npz, or file of a zip")
    add("--header", action=argparse.BooleanOptionalAction, help="whether there is a header row")
    add("--names", metavar="A,B,...", help="names for the columns of a file with no header")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", help="of a text file, such as gbk or utf-8")
    add("--na", choices=["value", "missing"], help="what the text NA is")
    add("--image-shape", metavar="HxW", help="the features are pixels; image files are resized")
    return parser


def _protocol_options() -> _Parser:
    parser = _Parser(add_help=False)
    add = parser.add_argument_group(
        "what to try (name any, and only classic kNN is tried)"
    ).add_argument
    add("--k", dest="ks", type=_counts, metavar="K,...", help="like 3, 1,3,5 or 1-15")
    add("--metric", dest="metrics", type=_words, metavar="M,...", help="euclidean, manhattan, …")
    add("--scale", dest="scales", type=_words, metavar="S,...", help="none, z-score, min-max, rank")
    add("--reduce", type=_words, metavar="R,...", help="project first: pca, lda, or like pca:40")
    add("--weights", type=_words, metavar="W,...", help="uniform, distance or inverse-square")
    parser.add_argument("--score", choices=["accuracy", "balanced"], help="what to choose by")
    parser.add_argument("--seed", type=int, help="for dealing the folds (default 0)")
    parser.add_argument("--new-sheet", metavar="SHEET", help="--sheet, for the second file")
    parser.add_argument(
        "--new-encoding", metavar="ENCODING", help="if it differs in the second file"
    )
    return parser


def _scoring_options() -> _Parser:
    parser = _Parser(add_help=False)
    parser.add_argument("--test", type=_path, metavar="FILE", help="score the choice on this file")
    parser.add_argument(
        "--cv", type=_cv, help="folds like 10, or loo, or a share to hold out like 0.3"
    )
    return parser


def make_parser() -> argparse.ArgumentParser:
    """Return the parser. What it parses has the command's function as `action`."""
    table, scoring = (_reading_options(), _protocol_options()), _scoring_options()
    parser = _Parser(prog="knnlab", description="k-nearest-neighbour reports and baselines")
    parser.add_argument("--version", action="version", version=version("knnlab"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        action: Callable[[argparse.Namespace], None], *parents: _Parser
    ) -> Callable[..., argparse.Action]:
        summary = action.__doc__
        made = commands.add_parser(
            action.__name__, help=summary, description=summary, parents=parents
        )
        made.set_defaults(action=action)
        return made.add_argument

    add = command(reports.new)
    add("folder", type=_path, metavar="DIR")
    add = command(reports.report, *table, scoring)
    add("file", nargs="?", type=_path, metavar="FILE", help="a .toml, a notebook or a table")
    add("--out", type=_path, metavar="DIR", help="default: build, or build/FILE-report")
    add("--figures", type=_path, metavar="DIR", help="also copy the figures here")
    add("--fresh", action="store_true", help="run every chapter again")
    for option in ("--title", "--author", "--student-id"):
        add(option, help="for the cover")
    add = command(tables.evaluate, *table, scoring)
    add("file", type=_path, metavar="FILE")
    add("--json", action="store_true", help="print one JSON object")
    add = command(tables.predict, *table)
    add("train", type=_path, metavar="TRAIN")
    add("new", type=_path, metavar="NEW")
    add("--out", type=_path, metavar="FILE", required=True, help=".csv, .tsv, .txt or .xlsx")
    add("--shares", action="store_true", help="add each class's share of the vote")
    add(
        "--neighbours",
        "--neighbors",
        type=int,
        default=0,
        metavar="N",
        help="add the N nearest rows",
    )
    add = command(reports.run)
    add("notebook", metavar="NOTEBOOK", help="a name such as iris, or a path")
    add("-p", "--parameter", action="append", default=[], metavar="NAME=VALUE", help="as YAML")
    add("--out", type=_path, metavar="DIR", help="default: build/NOTEBOOK")
    add = command(reports.notebooks)
    add("folder", nargs="?", type=_path, default=Path("notebooks"), metavar="DIR")
    add = command(reports.lab)
    add("rest", nargs="*", metavar="-- OPTION", help="passed on to JupyterLab")
    return parser
