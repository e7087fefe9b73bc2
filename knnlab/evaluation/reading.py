"""`read_table`: reading a user's file, and settling its suspect columns by a quick trial.

The trial asks whether the table does as well without them.
If it does, they are left out. If not, the data cannot tell a leak from the real signal, and only
the user can.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from knnlab.evaluation.folds import FOLDS, Folds, assign_folds, group_numbers
from knnlab.evaluation.grid import Distance, Grid
from knnlab.evaluation.protocol import is_lopsided
from knnlab.evaluation.scores import ALPHA, paired_p
from knnlab.evaluation.selection import cross_validate
from knnlab.neighbors.frames import check_rows
from knnlab.neighbors.votes import class_weights
from knnlab.options import Name, Reading
from knnlab.system.arrays import Bools, Ints
from knnlab.system.errors import Advice, InputError, first_few
from knnlab.tables.copies import find_copies, first_rows, join_groups
from knnlab.tables.reader import Suspects, read_with_suspects, reading
from knnlab.tables.table import Table, Trial

DISTANCES = [Distance("z-score", reduce, "manhattan") for reduce in ("none", "weighted")]
KS = (1, 5, 15)
MOST_ROWS = 2000
MOST_TRIED_ALONE = 8  # suspects
SMALL_LOSS = 0.02  # of accuracy: a smaller one is not worth a question
LARGE_LOSS = 0.09  # a larger one is, even if the rows are too few to prove it
DESCRIPTIONS = {
    "identifier": "a row number or an identifier",
    "free text": "free text",
    "date": "a date or a time",
    "row order": "a clock that follows the order of the rows",
    "group": "a code for subjects that have several rows each",
}


def _sample(groups: Ints) -> Ints:
    """Return at most `MOST_ROWS` rows. Small groups stay whole, so that their leak shows."""
    rng = np.random.default_rng(0)
    if np.bincount(groups).max() > MOST_ROWS / 50:
        groups = np.arange(len(groups))
    turn = rng.permutation(groups.max() + 1)[groups]
    return np.sort(np.argsort(turn, kind="stable")[:MOST_ROWS])


class _CrossValidation:
    """Five folds of a sample of the rows, for any choice of the suspects."""

    def __init__(self, table: Table, suspects: Suspects) -> None:
        groups = group_numbers(table.groups, len(table.target))
        rows = _sample(groups)
        self.features = table.data.iloc[rows]
        self.suspects = {name: values.iloc[rows] for name, values in suspects.values.items()}
        self.labels = pd.factorize(table.target.iloc[rows])[0]
        self.groups = {name: pd.factorize(g.iloc[rows])[0] for name, g in suspects.groups.items()}
        self.balanced = is_lopsided(table)
        self.weights = class_weights(self.labels) if self.balanced else None
        self.source = np.arange(len(rows))  # of each row, among those that must share its fold
        if table.features:
            self.source = find_copies(check_rows(self.features), self.labels)
        if getattr(table.groups, "name", None) not in suspects.groups:
            sets = join_groups(self.source, pd.factorize(groups[rows])[0])
            self.source = first_rows(sets)

    def score(self, hits: Bools) -> float:
        return float(np.average(hits, weights=self.weights))

    def hits(self, used: Sequence[str], groups: Ints | None = None) -> Bools:
        """Return the best setting's hits, with the features and some of the suspects."""
        sets = join_groups(self.source, np.arange(len(self.labels)) if groups is None else groups)
        X = pd.concat([self.features, *(self.suspects[name] for name in used)], axis=1)
        if X.empty or not sets.any():
            return self.labels == np.bincount(self.labels).argmax()
        fold = assign_folds(self.labels, sets, FOLDS, 0)
        ks = [k for k in KS if k <= len(fold) - np.bincount(fold).max()]
        grid = Grid(DISTANCES, ["uniform"], ks, balanced=self.balanced)
        y_pred = cross_validate(grid, check_rows(X), self.labels, Folds(fold)).y_pred
        return max(y_pred == self.labels, key=self.score)

    def trial(self, names: list[str]) -> tuple[Trial, bool]:
        """Return the scores with and without some suspects, and whether the table needs them."""
        groups = self.groups.get(names[0]) if len(names) == 1 else None
        with_them, without = self.hits(names), self.hits([], groups)
        loss = self.score(with_them) - self.score(without)
        is_proven = paired_p(with_them, without, weights=self.weights) < ALPHA
        is_needed = loss > (SMALL_LOSS if is_proven else LARGE_LOSS)
        return Trial(names, self.score(with_them), self.score(without)), is_needed


def _question(trials: list[Trial], table: Table, suspects: Suspects) -> InputError:
    parts: list[str | Advice] = []
    for names, score_with, score_without in trials:
        subject = " together with ".join(map(repr, names))
        value = names[0] if len(names) == 1 else names
        kind = DESCRIPTIONS["group" if names[0] in suspects.groups else table.left_out[names[0]]]
        parts.append(
            f"\n{subject} looks like {kind}, but a quick cross-validation scores "
            f"{score_with:.2f} with it, and {score_without:.2f} without"
        )
        parts += ["\n  if it is an honest feature, give ", Advice("keep", value)]
        parts += ["\n  if it gives the answer away, give ", Advice("ignore", value)]
        parts += ["\n  if it names subjects or batches, give ", Advice("group", names[0])]
    return InputError(str(parts[0]).lstrip(), *parts[1:])


def settle(table: Table, suspects: Suspects) -> Table:
    """Return the table, which lacks the suspects, with the trial's scores; or ask about them."""
    names = list(suspects.values)
    if not names:
        return table
    with warnings.catch_warnings(action="ignore"):  # `select` gives them, once
        validation = _CrossValidation(table, suspects)
        together, is_needed = validation.trial(names)
        doubtful = [name for name in names if is_needed or name in suspects.groups]
        alone = [validation.trial([n]) for n in doubtful[:MOST_TRIED_ALONE] if len(names) > 1]
    if needed := [trial for trial, is_needed_alone in alone if is_needed_alone]:
        raise _question(needed, table, suspects)
    if is_needed:
        raise _question([together], table, suspects)
    return replace(table, trial=together)


MOST_NAMED = 40  # columns
FOR_TEXT = (
    "in Python, put scikit-learn's TfidfVectorizer before knn_core.KNNClassifier(metric='cosine')"
)


def _check_features(table: Table) -> None:
    if table.features:
        return
    if texts := [name for name, role in table.left_out.items() if role == "free text"]:
        raise InputError(
            f"no feature is left, as {first_few(texts)} is free text, which must be turned into "
            f"numbers first; {FOR_TEXT}"
        )
    reasons = first_few(f"{name}: {role}" for name, role in table.left_out.items())
    advice = f" overrules this; for sentences, {FOR_TEXT}"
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
    from the file. A warning names whatever was left out.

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
    if not given.encoding and table.layout.is_encoding_unsure:
        guess = f"its encoding was guessed to be {table.layout.encoding}"
        warnings.warn(f"{table.name}: {guess}; encoding=… overrules that", stacklevel=2)
    if table.unlabelled and given.na is None:
        warnings.warn(
            f"{table.name}: set aside the rows {first_few(table.unlabelled)}, which have no label; "
            'na="value" reads NA and null as classes',
            stacklevel=2,
        )
    if unasked:
        shown = ", ".join(unasked[:MOST_NAMED]) + (", …" if unasked[MOST_NAMED:] else "")
        advice = "keep=[…]" if table.groups is None else "keep=[…] or group=False"
        warnings.warn(f"{table.name}: left out {shown}; {advice} overrules that", stacklevel=2)
    return table


read_table.__doc__ = Reading.documented(read_table.__doc__)
