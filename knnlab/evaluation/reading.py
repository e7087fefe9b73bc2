"""`read_table`: reading a user's file, and settling its suspect columns."""

from __future__ import annotations

import os
import warnings
from typing import Any

from knnlab.evaluation.trial import settle
from knnlab.options import Name, Reading
from knnlab.system.errors import Advice, InputError
from knnlab.tables.reader import read_with_suspects, reading
from knnlab.tables.stated import listing
from knnlab.tables.table import Table

MOST_NAMED = 40  # columns


def _check_features(table: Table) -> None:
    if table.features:
        return
    if texts := [name for name, role in table.left_out.items() if role == "free text"]:
        raise InputError(
            f"no feature is left, as {listing(texts)} is free text, which must be turned into "
            "numbers first; docs/tables.md#free-text has a recipe"
        )
    reasons = listing(f"{name}: {role}" for name, role in table.left_out.items())
    advice = " overrules this, and docs/tables.md#free-text has a recipe for sentences"
    raise InputError(f"no feature is left ({reasons}); ", Advice("keep"), advice)


def read_quietly(path: str | os.PathLike[str], given: Reading) -> Table:
    """Read a table for a caller who will say what was left out."""
    with reading(path) as file:
        table = settle(*read_with_suspects(file, given))
        _check_features(table)
    return table


def read_table(path: str | os.PathLike[str], label: Name | None = None, **options: Any) -> Table:
    """Read a table, or a folder of images, as features and classes.

    A column is given by its name, or by its number counted from 1. What is not stated is judged
    from the file; docs/tables.md says how.

    Parameters
    ----------
    path : str or path
        Text, a workbook, ARFF, LIBSVM, .mat, .npz, a zip of one of those, or a folder of images.
    {options}

    Returns
    -------
    Table
        Its `data`, `target` and `groups` go to `select`. `left_out` lists the columns that are
        not used, each with the reason. A warning names those that you did not leave out yourself.

    Raises
    ------
    ValueError
        If the file can be read in two ways, or if it needs a column that looks like an identifier,
        a clock or a group. The message names the parameters that settle it.

    Examples
    --------
    >>> table = read_table("flowers.csv", label="species", ignore=[1])  # doctest: +SKIP
    >>> select(table.data, table.target, groups=table.groups)  # doctest: +SKIP
    """
    given = Reading(label, **options)
    table = read_quietly(path, given)
    unasked = [
        f"{name!r} ({role})"
        for name, role in table.left_out.items()
        if not (role == "ignored" and (given.ignore or given.features))
        and not (role == "group" and given.group)
    ]
    if not given.encoding and table.layout.origin.other_encoding not in (None, "gbk"):
        guess = f"its encoding was guessed to be {table.layout.origin.encoding}"
        warnings.warn(f"{table.name}: {guess}; encoding=… overrules that", stacklevel=2)
    if unasked:
        shown = ", ".join(unasked[:MOST_NAMED]) + (", …" if unasked[MOST_NAMED:] else "")
        advice = "keep=[…]" if table.groups is None else "keep=[…] or group=False"
        warnings.warn(f"{table.name}: left out {shown}; {advice} overrules that", stacklevel=2)
    return table


read_table.__doc__ = Reading.documented(read_table.__doc__)
