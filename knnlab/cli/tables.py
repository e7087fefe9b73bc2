"""The commands on a user's table. Each imports what it needs when it runs."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from knnlab.options import OPTIONS, Protocol, Reading, SecondFile, usual_name
from knnlab.system.errors import Advice, InputError

if TYPE_CHECKING:
    from knnlab.tables.newrows import NewRows
    from knnlab.tables.table import Table


def given_options(args: argparse.Namespace) -> dict[str, object]:
    """Return the options for a table that were given, under the names that they were given by."""
    values = {name: value for name, value in vars(args).items() if usual_name(name) in OPTIONS}
    return {name: value for name, value in values.items() if value not in (None, "")}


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
    print(*account(table), sep="\n", file=log, flush=True)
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
    from knnlab.evaluation import prediction
    from knnlab.present.terminal import describe_prediction
    from knnlab.tables.writing import Output, with_columns

    output = Output(args.out, [args.train, args.new])
    protocol = Protocol.among(given_options(args))
    table, new = read_files(args, args.train, sys.stdout, args.new)
    if new is None or not 0 <= args.neighbours <= len(table.data):
        raise InputError(f"--neighbours must be from 0 to the {len(table.data)} training rows")
    found = prediction.predict(table, new, protocol, args.shares, args.neighbours)
    output.write(with_columns(new.layout, found.columns))
    print(describe_prediction(found, table, protocol))
    print(f"wrote {args.out}; rows: {len(new.data)}")
