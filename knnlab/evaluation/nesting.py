"""The splits of a nested cross-validation: no row has a say in the choice that it tests."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import overload

import numpy as np

from knnlab.evaluation.folds import Seed, Split, Splitter, assign_folds, listed_splits
from knnlab.system.arrays import Ints
from knnlab.system.errors import InputError

FOLDS, FEWEST_FOLDS = 5, 3  # one fold to test on, one to choose on, one to train on


class Folds(Sequence[Split]):
    """Each fold against the rest. A split is made when asked for, as there may be one a row."""

    def __init__(self, fold: Ints) -> None:
        self.fold = fold

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    @overload
    def __getitem__(self, i: int) -> Split: ...

    @overload
    def __getitem__(self, i: slice) -> list[Split]: ...

    def __getitem__(self, i: int | slice) -> Split | list[Split]:
        if isinstance(i, slice):
            return [self[j] for j in range(len(self))[i]]
        held = self.fold == range(len(self))[i]
        return np.flatnonzero(~held), np.flatnonzero(held)


def _folds_of(splits: list[Split], n: int) -> Ints:
    """Return each row's fold, if the splits are folds."""
    tested = np.concatenate([test for _, test in splits])
    is_partition = np.array_equal(np.sort(tested), np.arange(n))
    if not is_partition or any(
        len(np.setdiff1d(train, test)) + len(test) < n for train, test in splits
    ):
        raise InputError(
            "cv must test each row once, on all the others, or be a single split; "
            "for repeated splits use sweep"
        )
    fold = np.empty(n, np.intp)
    for number, (_, test) in enumerate(splits):
        fold[test] = number
    return fold


def _fold_count(cv: int | None, labels: Ints, sets: Ints) -> int:
    most = int(sets.max()) + 1
    if cv is None:
        classes = labels.max() + 1
        rarest = np.bincount(np.unique(sets * classes + labels) % classes).min()
        return min(most, int(np.clip(rarest, FEWEST_FOLDS, FOLDS)))
    if not 2 <= cv <= most:
        raise InputError(
            f"cv must be loo, or a number of folds from 2 to the {most} separate rows; got {cv!r}"
        )
    return cv


class Nesting:
    """The outer folds, and the inner splits by which each of them gets its setting.

    Folds are pooled into at most five blocks, and all the folds of a block share the setting
    that cross-validation among the other blocks prefers. Training without blocks i and j
    serves twice: it scores j for the choice that i will test, and i for the choice of j.
    """

    def __init__(self, labels: Ints, sets: Ints, cv: Splitter | None, seed: Seed) -> None:
        if (count := sets.max() + 1) < FEWEST_FOLDS:
            raise InputError(
                f"nested cross-validation needs {FEWEST_FOLDS} separate rows or groups, got {count}"
            )
        if cv is None or isinstance(cv, int):
            self.fold = assign_folds(labels, sets, _fold_count(cv, labels, sets), seed)
        elif cv == "loo":
            self.fold = sets
        else:
            self.fold = _folds_of(listed_splits(cv, labels, sets), len(labels))
        self.block = self.fold % FOLDS
        if cv == "loo":
            self.block = assign_folds(labels, sets, min(count, FOLDS), seed)
        self.outer = Folds(self.fold)
        self.blocks = int(self.block.max()) + 1
        self._halves = (
            assign_folds(labels + (labels.max() + 1) * self.fold, sets, 2, seed)
            if self.blocks == 2
            else None
        )

    def inner(self) -> Iterator[tuple[Split, tuple[int, ...]]]:
        """Yield each inner split, and the blocks whose choice its other test rows inform."""
        if self._halves is not None:  # of two folds, the one that is left is cut in two
            for tested, half in itertools.product((0, 1), repeat=2):
                others, held = self.block != tested, self._halves == half
                yield (np.flatnonzero(others & ~held), np.flatnonzero(others & held)), (tested,)
            return
        for pair in itertools.combinations(range(self.blocks), 2):
            held = np.isin(self.block, pair)
            yield (np.flatnonzero(~held), np.flatnonzero(held)), pair
