"""The commands on reports and notebooks. Each imports what it needs when it runs."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from pathlib import Path

from knnlab.cli.tables import PROTOCOL, READING, SECOND_FILE, given, read_files
from knnlab.system.errors import InputError
from knnlab.system.files import handling_stops, write_together
from knnlab.system.places import CHECKOUT, NOTEBOOKS


def report(args: argparse.Namespace) -> None:
    """build the lab report, or the report on a table"""
    from knnlab.report.build import lab_report, table_report

    cover = {"title": args.title, "author": args.author, "student_id": args.student_id}
    options = given(args, READING + PROTOCOL + SECOND_FILE + ("test",))
    if args.file is None:
        if options:
            raise InputError(f"--{next(iter(options))} needs a FILE")
        out = args.out or Path("build")
        lab_report(out, cover | {"title": args.title or "k 近邻分类实验报告"}, args.figures)
    else:
        read_files(args, args.file, args.test, sys.stderr)
        if args.test:
            options["test"] = str(args.test.absolute())
        out = args.out or Path("build", f"{args.file.stem}-report")
        title = args.title or f"{args.file.stem} 的 k 近邻分类报告"
        table_report(args.file, options, out, cover | {"title": title})
    print(f"wrote {out / 'report.html'} and {out / 'report.pdf'}")


def _spell_floats(value: str) -> str:
    """Write 1e8 as 1.0e+8, without which YAML takes it for a word."""
    return f"{float(value):.17e}" if re.fullmatch(r"-?\d+\.?\d*[eE][-+]?\d+", value) else value


def run(args: argparse.Namespace) -> None:
    """run one notebook with other parameters"""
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


def notebooks(args: argparse.Namespace) -> None:
    """copy the notebooks out, keeping any that are already there"""
    sources = {args.folder / path.name: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    new = {target: path.read_bytes() for target, path in sources.items() if not target.exists()}
    write_together(new)
    print(f"copied {len(new)} notebooks to {args.folder}; {len(sources) - len(new)} were there")


def lab(args: argparse.Namespace) -> None:
    """open the notebooks in JupyterLab"""
    args.folder = NOTEBOOKS if CHECKOUT else Path("notebooks")
    if not CHECKOUT:
        notebooks(args)
    command = [sys.executable, "-m", "jupyterlab", str(args.folder / "lab.ipynb"), *args.rest]
    with subprocess.Popen(command) as server, handling_stops(lambda *_: server.terminate()):
        sys.exit(server.wait())
