"""The commands on a user's table. Each imports what it needs when it runs."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from knnlab.system.errors import InputError

if TYPE_CHECKING:
    from knnlab.tables.newrows import NewRows
    from knnlab.tables.table import Table

READING = (
    *("label", "features", "ignore", "categorical", "group", "sheet", "header", "names"),
    *("decimal", "encoding", "na", "image_shape"),
)
PROTOCOL = ("ks", "metrics", "scales", "reduce", "weights", "score", "cv", "seed")
SECOND_FILE = ("new_sheet", "new_encoding")


def given(args: argparse.Namespace, names: tuple[str, ...]) -> dict:
    """Return those of the options that were given."""
    values = {name: getattr(args, name, None) for name in names}
    return {name: value for name, value in values.items() if value not in (None, "")}


def read_files(
    args: argparse.Namespace, first: Path, second: Path | None, log: TextIO
) -> tuple[Table, NewRows | None]:
    """Read a table, and a second file by its description, and say what was read."""
    from knnlab.present.terminal import account, account_of_new
    from knnlab.tables.newrows import read_new
    from knnlab.tables.reader import read_table

    if second is None and (unused := given(args, SECOND_FILE)):
        raise InputError(f"--{next(iter(unused)).replace('_', '-')} needs --test")
    table = read_table(first, **given(args, READING))
    print(*account(table), sep="\n", file=log, flush=True)
    if second is None:
        return table, None
    rows = read_new(
        second,
        table,
        sheet=args.new_sheet,
        header=args.header,
        decimal=args.decimal,
        encoding=args.new_encoding or args.encoding,
    )
    for line in account_of_new(rows, table):
        print(line, file=log)
    return table, rows


def evaluate(args: argparse.Namespace) -> None:
    """choose a model for a table and estimate its accuracy"""
    from knnlab.evaluation import tables
    from knnlab.evaluation.protocol import Protocol
    from knnlab.present.terminal import describe

    table, test = read_files(args, args.file, args.test, sys.stderr if args.json else sys.stdout)
    evaluation = tables.evaluate(table, Protocol(**given(args, PROTOCOL)), test)
    print(json.dumps(evaluation.findings()) if args.json else describe(evaluation))


def predict(args: argparse.Namespace) -> None:
    """classify the rows of NEW by those of TRAIN"""
    from knnlab.evaluation import prediction
    from knnlab.evaluation.protocol import Protocol
    from knnlab.present.terminal import describe_prediction
    from knnlab.tables.writing import Output, with_columns

    output = Output(args.out, [args.train, args.new])
    table, new = read_files(args, args.train, args.new, sys.stdout)
    if new is None or not 0 <= args.neighbours <= len(table.data):
        raise InputError(f"--neighbours must be from 0 to the {len(table.data)} training rows")
    protocol = Protocol(**given(args, PROTOCOL))
    found = prediction.predict(table, new, protocol, args.shares, args.neighbours)
    output.write(with_columns(new.layout, found.columns))
    print(describe_prediction(found, table, protocol))
    print(f"wrote {args.out}; rows: {len(new.data)}")
