"""The commands. Each imports what it needs when it runs."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from knnlab.options import OPTIONS, Protocol, Reading, SecondFile
from knnlab.system.errors import Advice, InputError
from knnlab.system.files import handling_stops, write_together
from knnlab.system.places import CHECKOUT, NOTEBOOKS

if TYPE_CHECKING:
    from knnlab.report.manifest import Manifest
    from knnlab.tables.newrows import NewRows
    from knnlab.tables.table import Table

MANIFEST = "report.toml"


def given_options(args: argparse.Namespace) -> dict[str, object]:
    """Return the options for a table that were given."""
    return {n: value for n, value in vars(args).items() if n in OPTIONS and value not in (None, "")}


def _about_the_second_file(part: object) -> object:
    """Advice on how to read a file is for another option, if that file is the second."""
    if isinstance(part, Advice) and f"new_{part.option}" in OPTIONS:
        return Advice(f"new_{part.option}", part.value)
    return part


def read_files(
    args: argparse.Namespace, first: Path, log: TextIO, new: Path | None = None
) -> tuple[Table, NewRows | None]:
    """Read a table and, by its description, `new` or any test file. Say what was read."""
    from knnlab.evaluation.reading import read_quietly
    from knnlab.present.terminal import account, account_of_new
    from knnlab.tables.newrows import read_new

    options = given_options(args)
    reading, second = Reading.among(options), SecondFile.among(options)
    path = new or second.test
    if path is None and (unused := [name for name in second.declared() if name in options]):
        raise InputError(Advice(unused[0]), " needs ", Advice("test"))
    table = read_quietly(first, reading)
    print(account(table), file=log, flush=True)
    if path is None:
        return table, None
    try:
        rows = read_new(path, table, **second.reading(reading))
    except InputError as error:
        raise InputError(*map(_about_the_second_file, error.args)) from None
    for line in account_of_new(rows, table):
        print(line, file=log)
    return table, rows


def evaluate(args: argparse.Namespace) -> None:
    """choose a model for a table and estimate its accuracy"""
    from knnlab.evaluation.evaluate import evaluate as evaluate_table
    from knnlab.present.terminal import describe

    protocol = Protocol.among(given_options(args))
    table, test = read_files(args, args.file, sys.stderr if args.json else sys.stdout)
    evaluation = evaluate_table(table, protocol, test)
    print(json.dumps(evaluation.findings()) if args.json else describe(evaluation))


def predict(args: argparse.Namespace) -> None:
    """classify the rows of NEW by those of TRAIN"""
    from knnlab.evaluation.protocol import predict as predict_rows
    from knnlab.present.terminal import describe_prediction
    from knnlab.tables.writing import Output, with_columns

    output = Output(args.out, [args.train, args.new])
    protocol = Protocol.among(given_options(args))
    table, new = read_files(args, args.train, sys.stdout, args.new)
    if new is None or not 0 <= args.neighbours <= len(table.data):
        raise InputError(f"--neighbours must be from 0 to the {len(table.data)} training rows")
    found = predict_rows(table, new, protocol, args.shares, args.neighbours)
    output.write(with_columns(new.layout, found.columns))
    print(describe_prediction(found, table, protocol))
    print(f"wrote {args.out}; rows: {len(new.data)}")


def new(args: argparse.Namespace) -> None:
    """start a report of your own in a folder"""
    from knnlab.report.project import start_project

    names = start_project(args.folder, args.template)
    print(f"wrote {', '.join(names)} in {args.folder}; go there, and run: knnlab report")
    print("write your classifier in my_knn.py, and try it in experiment.ipynb with: knnlab lab")


def _manifest(args: argparse.Namespace) -> tuple[Manifest, Path]:
    """Return what is to be built, and its usual folder; and say which it is."""
    from knnlab.report.chapters import SUFFIXES, Chapter, our_notebooks
    from knnlab.report.manifest import Manifest, read_manifest

    file = args.file or Path()
    if args.file is None and not Path(MANIFEST).is_file():
        hint = "`knnlab new DIR` starts a report of your own"
        print(f"no {MANIFEST} here, so building knnlab's full report; {hint}", file=sys.stderr)
        return read_manifest(NOTEBOOKS / MANIFEST), Path("build")
    if (file / MANIFEST).is_file():
        file /= MANIFEST
    if not file.exists():
        raise InputError(f"{file}: there is no such file")
    print(f"building the report of {file}", file=sys.stderr)
    if file.name == MANIFEST:
        return read_manifest(file), file.parent / "build"
    name = file.resolve().stem
    out = Path("build", f"{name}-report")
    if file.suffix.lower() == ".toml":
        return read_manifest(file), file.parent / out
    if file.suffix.lower() in SUFFIXES:
        return Manifest([Chapter(file)], exercises="questions", folder=file.parent), out
    read_files(args, file, sys.stderr)  # a fault in the file shows before any kernel starts
    table = Chapter(our_notebooks()["table"], {"path": str(file.absolute())})
    return Manifest([table], title=f"{name} 的 k 近邻分类报告"), out


def report(args: argparse.Namespace) -> None:
    """build the report.toml here, or else the full lab report; or the report on a FILE"""
    from knnlab.export.exporters import EXPORTERS
    from knnlab.report.build import build
    from knnlab.report.chapters import with_absolute_paths

    manifest, usual = _manifest(args)
    options = given_options(args)
    if isinstance(votes := options.get("weights"), list) and len(votes) == 1:
        options["weights"] = votes[0]  # as the teaching chapters take it
    for name, value in options.items():
        if not any(name in chapter.defaults for chapter in manifest.chapters):
            raise InputError(
                Advice(name), f" would do nothing: no chapter has the parameter {name!r}"
            )
        for chapter in manifest.chapters:
            chapter.check(name, value)
    options = with_absolute_paths(options, Path())
    for chapter in manifest.chapters:
        chapter.parameters |= chapter.takes(options)
        if args.no_run:
            chapter.run = chapter.is_ours  # ours have no saved outputs
    fields = {"姓名": args.author, "学号": args.student_id}
    cover = {**manifest.cover, **{name: value for name, value in fields.items() if value}}
    manifest = replace(manifest, title=args.title or manifest.title, cover=cover)
    out = args.out or usual
    build(manifest, out, args.figures, args.fresh)
    print(f"wrote {', '.join(str(out / name) for name in EXPORTERS)}")


def _spell_floats(value: str) -> str:
    """Write 1e8 as 1.0e+8, without which YAML takes it for a word."""
    return f"{float(value):.17e}" if re.fullmatch(r"-?\d+\.?\d*[eE][-+]?\d+", value) else value


def run(args: argparse.Namespace) -> None:
    """run one notebook with other parameters"""
    import yaml

    from knnlab.report.build import run_notebook
    from knnlab.report.chapters import Chapter, find_chapter, with_absolute_paths

    parameters: dict[str, object] = {}
    for assignment in args.parameter:
        name, equals, value = assignment.partition("=")
        try:
            parameters[name] = yaml.safe_load(_spell_floats(value))
        except yaml.YAMLError:
            equals = ""
        if not (equals and name.isidentifier()):
            raise InputError(f"write a parameter as NAME=VALUE, like ks=[1,3]; got {assignment!r}")
    source = find_chapter(args.notebook, Path())
    out = args.out or Path("build", source.stem)
    if Chapter(source).is_ours_or_a_copy:
        parameters = with_absolute_paths(parameters, Path())
    run_notebook(Chapter(source, parameters), out)
    print(f"wrote {out / source.name}")


def notebooks(args: argparse.Namespace) -> None:
    """copy the notebooks out, keeping any that are already there"""
    sources = {args.folder / path.name: path for path in sorted(NOTEBOOKS.glob("[!.]*.*"))}
    new = {target: path.read_bytes() for target, path in sources.items() if not target.exists()}
    write_together(new)
    print(f"copied {len(new)} files to {args.folder}; {len(sources) - len(new)} were there")
    print(f"to build your edited copies: knnlab report {args.folder / MANIFEST}")


def lab(args: argparse.Namespace) -> None:
    """open the notebooks in JupyterLab"""
    from knnlab.report.execute import START_UP

    if Path(MANIFEST).exists():  # a project of the user's
        opened = Path()
    elif CHECKOUT:
        opened = NOTEBOOKS / "lab.ipynb"
    else:
        notebooks(argparse.Namespace(folder=Path("notebooks")))
        opened = Path("notebooks", "lab.ipynb")
    command = [sys.executable, "-m", "jupyterlab", str(opened), *args.rest]
    environment = os.environ | {"PYTHONSTARTUP": str(START_UP), "KNNLAB_START": str(Path.cwd())}
    with (
        subprocess.Popen(command, env=environment) as server,
        handling_stops(lambda *_: server.terminate()),
    ):
        sys.exit(server.wait())
