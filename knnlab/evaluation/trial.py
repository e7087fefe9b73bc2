"""The trial of suspects: does the table do as well without them?

If it does, they are left out. If not, the data cannot tell a leak from the real signal, and only
the user can.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from knnlab.evaluation.folds import assign_folds, group_numbers
from knnlab.evaluation.grid import Grid
from knnlab.evaluation.nesting import FOLDS, Folds
from knnlab.evaluation.protocol import is_lopsided
from knnlab.evaluation.settings import Distance
from knnlab.evaluation.stats import ALPHA, paired_p
from knnlab.neighbors.frames import check_rows
from knnlab.neighbors.votes import class_weights
from knnlab.system.arrays import Bools, Ints
from knnlab.system.errors import Advice, InputError
from knnlab.tables.copies import find_copies, join_groups
from knnlab.tables.table import Table, Trial

DISTANCES = [Distance("z-score", reduce, "manhattan") for reduce in ("none", "weighted")]
KS = (1, 5, 15)
MOST_ROWS = 2000
MOST_TRIED_ALONE = 8  # suspects
SMALL_LOSS = 0.02  # of accuracy: a smaller one is not worth a question
LARGE_LOSS = 0.09  # a larger one is, even if the rows are too few to prove it
LOOKS = {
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

    def __init__(self, table: Table, suspects: pd.DataFrame) -> None:
        groups = group_numbers(table.groups, len(table.target))
        rows = _sample(groups)
        self.features, self.suspects = table.data.iloc[rows], suspects.iloc[rows]
        self.labels = pd.factorize(table.target.iloc[rows])[0]
        self.groups = pd.factorize(groups[rows])[0]
        self.group_name = getattr(table.groups, "name", None)
        self.balanced = is_lopsided(table)
        self.weights = class_weights(self.labels) if self.balanced else None
        self.source = np.arange(len(rows))
        if table.features:
            self.source = find_copies(check_rows(self.features), self.labels)

    def score(self, hits: Bools) -> float:
        return float(np.average(hits, weights=self.weights))

    def hits(self, used: Sequence[str], left_out: Sequence[str]) -> Bools:
        """Return the best setting's hits. A suspect gives the groups only while it is left out."""
        is_grouped = self.group_name in left_out or self.group_name not in self.suspects
        groups = self.groups if is_grouped else np.arange(len(self.labels))
        sets = join_groups(self.source, groups)
        X = pd.concat([self.features, self.suspects[list(used)]], axis=1)
        if X.empty or not sets.any():
            return self.labels == np.bincount(self.labels).argmax()
        fold = assign_folds(self.labels, sets, min(FOLDS, sets.max() + 1), 0)
        ks = [k for k in KS if k <= len(fold) - np.bincount(fold).max()]
        grid, splits = Grid(DISTANCES, ["uniform"], ks, balanced=self.balanced), Folds(fold)
        hits = np.empty((len(grid.settings()), len(fold)), bool)
        outcomes = grid.predict(check_rows(X), self.labels, splits)
        for outcome, (_, test) in zip(outcomes, splits, strict=True):
            hits[:, test] = outcome.y_pred == self.labels[test]
        return max(hits, key=self.score)

    def trial(self, names: list[str]) -> tuple[Trial, bool]:
        """Return the scores with and without some suspects, and whether the table needs them."""
        with_them, without = self.hits(names, left_out=[]), self.hits([], left_out=names)
        loss = self.score(with_them) - self.score(without)
        is_proven = paired_p(with_them, without, weights=self.weights) < ALPHA
        is_needed = loss > (SMALL_LOSS if is_proven else LARGE_LOSS)
        return Trial(names, self.score(with_them), self.score(without)), is_needed


def _question(trials: list[Trial], table: Table) -> InputError:
    parts: list[str | Advice] = []
    for names, score_with, score_without in trials:
        subject = " together with ".join(map(repr, names))
        parts += [
            f"{subject} looks like {LOOKS[table.left_out[names[0]]]}, but a quick "
            f"cross-validation scores {score_with:.2f} with it, and {score_without:.2f} without\n",
        ]
        value = names[0] if len(names) == 1 else names
        parts += ["  if it is an honest feature, give ", Advice("keep", value)]
        parts += ["\n  if it gives the answer away, give ", Advice("ignore", value)]
        parts += [
            "\n  if its rows come from one subject or batch, give ",
            Advice("group", names[0]),
        ]
        parts.append("\n")
    return InputError(*parts[:-1])


def settle(table: Table, suspects: pd.DataFrame) -> Table:
    """Return the table, which lacks the suspects, with the trial's scores; or ask about them."""
    if suspects.empty:
        return table
    validation = _CrossValidation(table, suspects)
    names = list(suspects.columns)
    trial, is_needed = validation.trial(names)
    if not is_needed:
        return replace(table, trial=trial)
    alone = [validation.trial([name]) for name in names[:MOST_TRIED_ALONE]] if names[1:] else []
    raise _question([one for one, is_needed in alone if is_needed] or [trial], table)
