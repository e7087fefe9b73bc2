"""The `knnlab` command. Each subcommand imports what it needs, so that help is instant."""

from __future__ import annotations

import argparse
import io
import json
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from knnlab.system.errors import BuildError, InputError, MissingData
from knnlab.system.files import handling_stops, write_together
from knnlab.system.places import CHECKOUT, NOTEBOOKS

READING = ("label", "features", "ignore", "categorical", "group", "sheet", "header", "decimal")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _reading(args: argparse.Namespace) -> dict:
    """Return the options of `read_table` that were given."""
    return {name: value for name in READING if (value := getattr(args, name)) not in (None, "")}


def _report(args: argparse.Namespace) -> None:
    from knnlab.data.reader import read_table
    from knnlab.present.terminal import account
    from knnlab.report.build import lab_report, table_report

    cover = {"title": args.title, "author": args.author, "student_id": args.student_id}
    if args.file is None:
        if options := _reading(args):
            raise InputError(f"--{next(iter(options))} needs a FILE")
        out = args.out or Path("build")
        lab_report(out, cover | {"title": args.title or "k 近邻分类实验报告"}, args.figures)
    else:
        table = read_table(args.file, **_reading(args))
        print(*account(table), sep="\n", file=sys.stderr)
        out = args.out or Path("build", f"{args.file.stem}-report")
        title = args.title or f"{args.file.stem} 的 k 近邻分类报告"
        table_report(
            args.file,
            _reading(args) | {"seed": args.seed},
            out,
            cover | {"title": title},
        )
    print(f"wrote {out / 'report.html'} and {out / 'report.pdf'}")


def _evaluate(args: argparse.Namespace) -> None:
    from knnlab.data.reader import read_table
    from knnlab.evaluation.tables import evaluate
    from knnlab.present.terminal import describe

    evaluation = evaluate(read_table(args.file, **_reading(args)), args.seed)
    print(json.dumps(evaluation.findings()) if args.json else describe(evaluation))


def _predict(args: argparse.Namespace) -> None:
    from knnlab.data.predict import check_output, predicted_rows, read_new, write_rows
    from knnlab.data.reader import read_table
    from knnlab.evaluation.selection import select
    from knnlab.present.terminal import account

    check_output(args.out, [args.train, args.new])
    table = read_table(args.train, **_reading(args))
    layout, features, remarks = read_new(args.new, table, args.new_sheet, args.header, args.decimal)
    print(*account(table), sep="\n")
    chosen = select(table.data, table.target, random_state=args.seed, groups=table.groups)
    write_rows(args.out, predicted_rows(layout, features, chosen.model))
    print(
        f"chosen: k = {chosen.k}, {chosen.metric}, scaling {chosen.scale}; nested accuracy "
        f"{chosen.accuracy:.4f} [{chosen.interval[0]:.4f}, {chosen.interval[1]:.4f}]"
    )
    for remark in remarks:
        print(f"{args.new}: {remark}")
    print(f"wrote {args.out}; rows: {len(features)}")


def _spell_floats(value: str) -> str:
    """Write 1e8 as 1.0e+8, without which YAML takes it for a word."""
    return f"{float(value):.17e}" if re.fullmatch(r"-?\d+\.?\d*[eE][-+]?\d+", value) else value


def _run(args: argparse.Namespace) -> None:
    import yaml

    from knnlab.report.build import find_notebook, run_notebook

    parameters = {}
    for assignment in args.parameter:
        name, equals, value = assignment.partition("=")
        try:
            parameters[name] = yaml.safe_load(_spell_floats(value))
        except yaml.YAMLError:
            equals = ""
        if not (equals and name.isidentifier()):
            raise InputError(f"write a parameter as NAME=VALUE, like ks=[1,3]; got {assignment!r}")
    source = find_notebook(args.notebook)
    out = args.out or Path("build", source.stem)
    run_notebook(source, parameters, out)
    print(f"wrote {out / source.name}")


def _notebooks(args: argparse.Namespace) -> None:
    sources = {args.folder / path.name: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    new = {target: path.read_bytes() for target, path in sources.items() if not target.exists()}
    write_together(new)
    print(f"copied {len(new)} notebooks to {args.folder}; {len(sources) - len(new)} were there")


def _lab(args: argparse.Namespace) -> None:
    args.folder = NOTEBOOKS if CHECKOUT else Path("notebooks")
    if not CHECKOUT:
        _notebooks(args)
    command = [sys.executable, "-m", "jupyterlab", str(args.folder / "lab.ipynb"), *args.rest]
    with subprocess.Popen(command) as server, handling_stops(lambda *_: server.terminate()):
        sys.exit(server.wait())


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    table = _Parser(add_help=False)
    add = table.add_argument_group(
        "reading a table (COL is a name, or a number from 1)"
    ).add_argument
    add("--label", metavar="COL", help="the column of classes")
    several: dict = {"metavar": "COL,...", "action": "append"}
    add("--features", help="use just these columns, whatever they look like", **several)
    add("--ignore", help="leave these columns out", **several)
    add("--categorical", help="read these columns as categories, not numbers", **several)
    add("--group", metavar="COL", help="keep rows with the same value in one fold")
    add("--sheet", help="the sheet of a workbook")
    add("--header", action=argparse.BooleanOptionalAction, help="whether there is a header row")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--seed", type=int, default=0, help="for dealing the table's folds (default 0)")

    parser = _Parser(prog="knnlab", description="k-nearest-neighbour reports and baselines")
    parser.add_argument("--version", action="version", version=version("knnlab"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        action: Callable[[argparse.Namespace], None], summary: str, *parents: _Parser
    ) -> Callable[..., argparse.Action]:
        name = action.__name__.lstrip("_")
        made = commands.add_parser(name, help=summary, description=summary, parents=parents)
        made.set_defaults(action=action)
        return made.add_argument

    add = command(_report, "build the lab report, or the report on a table", table)
    add("file", nargs="?", type=_path, metavar="FILE")
    add("--out", type=_path, metavar="DIR", help="default: build, or build/FILE-report")
    add("--figures", type=_path, metavar="DIR", help="also copy the lab report's figures here")
    for option in ("--title", "--author", "--student-id"):
        add(option, help="for the cover")
    add = command(_evaluate, "choose a model for a table and estimate its accuracy", table)
    add("file", type=_path, metavar="FILE")
    add("--json", action="store_true", help="print one JSON object")
    add = command(_predict, "classify the rows of NEW by those of TRAIN", table)
    add("train", type=_path, metavar="TRAIN")
    add("new", type=_path, metavar="NEW")
    add("--new-sheet", metavar="SHEET", help="the sheet of NEW; --sheet is that of TRAIN")
    add("--out", type=_path, metavar="FILE", required=True, help=".csv, .tsv, .txt or .xlsx")
    add = command(_run, "run one notebook with other parameters")
    add("notebook", metavar="NOTEBOOK", help="a name such as iris, or a path")
    add("-p", "--parameter", action="append", default=[], metavar="NAME=VALUE", help="as YAML")
    add("--out", type=_path, metavar="DIR", help="default: build/NOTEBOOK")
    add = command(_notebooks, "copy the notebooks out, keeping any that are already there")
    add("folder", nargs="?", type=_path, default=Path("notebooks"), metavar="DIR")
    add = command(_lab, "open the notebooks in JupyterLab")
    add("rest", nargs="*", metavar="-- OPTION", help="passed on to JupyterLab")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command; return its exit status."""
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the console cannot show
    try:
        with handling_stops(signal.default_int_handler):
            args.action(args)
    except (ValueError, OSError, MemoryError, MissingData, BuildError) as error:
        print("knnlab:", str(error) or "out of memory", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("knnlab: interrupted; earlier results are untouched", file=sys.stderr)
        return 130
    return 0
