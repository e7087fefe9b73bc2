"""The `knnlab` command. Nothing heavy is imported here, so that help is instant."""

from __future__ import annotations

import argparse
import io
import re
import signal
import sys
from collections.abc import Callable, Collection, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from knnlab.cli import commands
from knnlab.options import Options, Protocol, Reading, SecondFile, command_words, flag_of
from knnlab.system.errors import Advice, BuildError, UserError
from knnlab.system.files import handling_stops, in_plain_words
from knnlab.system.imports import start_quickly

HEADINGS: dict[type[Options], str] = {
    Reading: "reading a table (COL is a name, or a number from 1)",
    SecondFile: "the second file",
    Protocol: "what to try (name any setting, and only classic kNN is tried)",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _table_options(without: Collection[str] = ()) -> _Parser:
    parser = _Parser(add_help=False)
    for group, heading in HEADINGS.items():
        section = parser.add_argument_group(heading)
        for name, option in group.declared().items():
            if name in without:
                continue
            add = partial(section.add_argument, dest=name, help=option.help)
            flag = flag_of(name)
            if option.metavar:
                action = "append" if option.repeats else "store"
                add(f"--{flag}", action=action, type=option.type.parse, metavar=option.metavar)
            else:
                add(f"--{flag}", action="store_const", const=True)
            if option.if_false:
                add(f"--no-{flag}", action="store_const", const=False, help=option.if_false)
    return parser


def make_parser() -> argparse.ArgumentParser:
    """Return the parser. What it parses has the command's function as `action`."""
    parser = _Parser(prog="knnlab", description="k-nearest-neighbour reports and baselines")
    parser.add_argument("--version", action="version", version=version("knnlab"))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        action: Callable[[argparse.Namespace], None], *parents: _Parser
    ) -> Callable[..., argparse.Action]:
        summary = action.__doc__
        made = subparsers.add_parser(
            action.__name__, help=summary, description=summary, parents=parents
        )
        made.set_defaults(action=action)
        return made.add_argument

    add = command(commands.new)
    add("folder", type=_path, metavar="DIR")
    add("--template", type=_path, metavar="FORM", help="the school's Word form, to be filled in")
    add = command(commands.report, _table_options())
    add("file", nargs="?", type=_path, metavar="FILE", help="a .toml, a notebook or a table")
    add("--out", type=_path, metavar="DIR", help="default: build, or build/FILE-report")
    add("--figures", type=_path, metavar="DIR", help="also copy the figures here")
    add("--no-run", action="store_true", help="print the outputs that are saved in your notebooks")
    add("--fresh", action="store_true", help="run every chapter again")
    for option in ("--title", "--author", "--student-id"):
        add(option, help="for the cover")
    add = command(commands.evaluate, _table_options())
    add("file", type=_path, metavar="FILE")
    add("--json", action="store_true", help="print one JSON object")
    add = command(commands.predict, _table_options(without=("test", "cv")))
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
    add = command(commands.run)
    add("notebook", metavar="NOTEBOOK", help="a name such as iris, or a path")
    add("-p", "--parameter", action="append", default=[], metavar="NAME=VALUE", help="as YAML")
    add("--out", type=_path, metavar="DIR", help="default: build/NOTEBOOK")
    add = command(commands.notebooks)
    add("folder", nargs="?", type=_path, default=Path("notebooks"), metavar="DIR")
    add = command(commands.lab)
    add("rest", nargs="*", metavar="-- OPTION", help="passed on to JupyterLab")
    return parser


def as_flag(advice: Advice) -> str:
    """Word an error's advice for the command line."""
    if advice.value is None:
        return f"--{flag_of(advice.option)}"
    words = command_words(advice.option, advice.value)
    return " ".join(word if re.fullmatch(r"[\w.,=-]+", word) else f'"{word}"' for word in words)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command; return its exit status."""
    start_quickly()
    args = make_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the console cannot show
    try:
        with handling_stops(signal.default_int_handler):
            args.action(args)
        return 0
    except OSError as error:
        message = in_plain_words(error)
    except MemoryError:
        message = "out of memory; earlier results are untouched"
    except UserError as error:
        message = error.message(as_flag)
    except (ValueError, BuildError) as error:
        message = str(error)
    except KeyboardInterrupt:
        print("knnlab: interrupted; earlier results are untouched", file=sys.stderr)
        return 130
    print("knnlab:", message, file=sys.stderr)
    return 1
