"""Assigning rows to folds, plain and nested, in the ways in which a caller can describe them."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import (
    BaseCrossValidator,
    BaseShuffleSplit,
    LeaveOneGroupOut,
    StratifiedGroupKFold,
    check_cv,
    train_test_split,
)
from sklearn.utils import check_random_state

from knnlab.neighbors.frames import Rows
from knnlab.system.arrays import Bools, Ints
from knnlab.system.errors import InputError
from knnlab.tables.copies import find_copies, join_groups

Split: TypeAlias = tuple[Ints, Ints]  # the training rows and the test rows
Splitter: TypeAlias = int | float | str | BaseCrossValidator | BaseShuffleSplit | Iterable[Split]
Seed: TypeAlias = int | np.random.RandomState | None


def group_numbers(groups: ArrayLike | None, n: int) -> Ints:
    """Number the groups from 0. Without groups each row is its own."""
    if groups is None:
        return np.arange(n)
    if np.shape(groups) != (n,):
        raise InputError(f"X has {n} rows, but groups has shape {np.shape(groups)}")
    numbers = pd.factorize(pd.Series(groups))[0]
    if numbers.min() < 0:
        raise InputError(f"groups has no value at row {numbers.argmin()}")
    return numbers


class Sets(NamedTuple):
    """The sets of rows that are held out together: groups, and copies of a row."""

    numbers: Ints  # of each row's set, from 0
    is_copy: Bools

    @classmethod
    def of(cls, X: Rows, labels: Ints, groups: ArrayLike | None, copies: bool) -> Sets:
        rows = np.arange(len(labels))
        source = find_copies(X, labels) if copies else rows
        return cls(join_groups(source, group_numbers(groups, len(rows))), source != rows)

    @property
    def copies(self) -> int:
        return int(self.is_copy.sum())

    def among(self, rows: Ints) -> Sets:
        return Sets(pd.factorize(self.numbers[rows])[0], self.is_copy[rows])


def assign_folds(labels: Ints, groups: Ints, folds: int, random_state: Seed) -> Ints:
    """Return each row's fold. Groups stay whole, and each class is spread evenly.

    With fewer groups than folds, the last folds are not used.
    """
    labels = pd.factorize(labels)[0]  # by first appearance: names of classes change nothing
    members = np.split(labels[np.argsort(groups, kind="stable")], np.bincount(groups).cumsum()[:-1])
    shuffled = check_random_state(random_state).permutation(len(members))
    load, fold_of = np.zeros((labels.max() + 1, folds), int), np.empty(len(members), int)
    sizes = np.zeros(folds, int)
    for group in sorted(shuffled, key=lambda g: -len(members[g])):
        fold = fold_of[group] = np.lexsort((sizes, load[members[group]].sum(axis=0)))[0]
        np.add.at(load[:, fold], members[group], 1)
        sizes[fold] += len(members[group])
    return fold_of[groups]


def _split(is_tested: Bools) -> Split:
    return np.flatnonzero(~is_tested), np.flatnonzero(is_tested)


def held_out(labels: Ints, sets: Ints, share: float, seed: Seed) -> Split:
    """Set a share of each class aside for testing. A set of rows stays on one side."""
    of_set = labels[np.unique(sets, return_index=True)[1]]
    sizes = np.bincount(of_set)
    can_stratify = 1 not in sizes and min(share, 1 - share) * len(of_set) >= len(sizes) + 1
    _, held = train_test_split(
        np.arange(len(of_set)),
        test_size=share,
        random_state=seed,
        stratify=of_set if can_stratify else None,
    )
    return _split(np.isin(sets, held))


def splits_as_given(cv: Splitter | None, labels: Ints, sets: Ints) -> list[Split]:
    """Return the splits of a splitter, or of a list, as positions."""
    rows = np.arange(len(labels))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        pairs = list(check_cv(cv, labels, classifier=True).split(rows[:, None], labels, sets))
    try:
        splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except IndexError as error:
        raise InputError(f"cv must list rows of X on both sides of a split: {error}") from None
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise InputError("cv gave no split, or a split with an empty side")
    return splits


def rows_on_both_sides(splits: list[Split], sets: Ints) -> int:
    """Count the test rows whose set also has rows among the training rows."""
    if sets.max() + 1 == len(sets):
        return 0
    return sum(int(np.isin(sets[test], sets[train]).sum()) for train, test in splits)


def listed_splits(cv: Splitter | None, labels: Ints, sets: Ints) -> list[Split]:
    """As `splits_as_given`, but each set must stay whole."""
    splits = splits_as_given(cv, labels, sets)
    if rows_on_both_sides(splits, sets):
        raise InputError(
            "cv puts a group on both sides, or copies of a row; "
            "give a number of folds, 'loo', a share or a group splitter"
        )
    return splits


def single_split(cv: Splitter | None, labels: Ints, sets: Ints, seed: Seed) -> Split | None:
    """Return the one split that `cv` stands for, or None if it stands for several."""
    if isinstance(cv, float):
        return held_out(labels, sets, cv, seed)
    if cv is None or isinstance(cv, int | str):
        return None
    splits = listed_splits(cv, labels, sets)
    if len(splits) > 1:
        return None
    if np.isin(*splits[0]).any():
        raise InputError("cv has a row among both the training rows and the test rows")
    return splits[0]


def as_splits(cv: Splitter | None, labels: Ints, groups: ArrayLike | None) -> list[Split] | None:
    """Return the splits of a sweep, or None if they leave each row out in turn."""
    rows, sets = np.arange(len(labels)), group_numbers(groups, len(labels))
    if isinstance(cv, float):
        return [held_out(labels, sets, cv, seed=0)]
    if isinstance(cv, str):
        if groups is None:
            return None
        cv = LeaveOneGroupOut()
    if isinstance(cv, int) and groups is not None:
        cv = StratifiedGroupKFold(cv)
    splits = listed_splits(cv, labels, sets)
    one_by_one = len(splits) == len(rows) and all(
        np.array_equal(test, [i]) and np.array_equal(train, np.delete(rows, i))
        for i, (train, test) in enumerate(splits)
    )
    return None if one_by_one else splits


FOLDS, FEWEST_FOLDS = 5, 3  # one fold to test on, one to choose on, one to train on


class Folds(Sequence[Split]):
    """Each fold against the rest. A split is made when asked for, as there may be one a row."""

    def __init__(self, fold: Ints) -> None:
        self.fold = fold

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def __getitem__(self, i: int | slice) -> Any:
        if isinstance(i, slice):
            return [self[j] for j in range(len(self))[i]]
        return _split(self.fold == range(len(self))[i])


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
        if cv is None:
            rarest = pd.Series(sets).groupby(labels).nunique().min()
            cv = int(np.clip(rarest, FEWEST_FOLDS, FOLDS))
        if isinstance(cv, int):
            if not 2 <= cv <= count:
                raise InputError(
                    f"cv must be loo, or a number of folds from 2 to the {count} separate rows; "
                    f"got {cv!r}"
                )
            fold = assign_folds(labels, sets, cv, seed)
        elif cv == "loo":
            fold = sets
        else:
            fold = _folds_of(listed_splits(cv, labels, sets), len(labels))
        self.outer = Folds(fold)
        self.block = assign_folds(labels, sets, FOLDS, seed) if cv == "loo" else fold % FOLDS
        self.blocks = self.block.max() + 1

        pairs = itertools.combinations(range(self.blocks), 2)
        self.inner = [_split(np.isin(self.block, pair)) for pair in pairs]
        if self.blocks == 2:  # that leaves nothing to train on, so each fold is cut in two
            halves = assign_folds(labels + (labels.max() + 1) * fold, sets, 2, seed)
            self.inner = []
            for number in (1, 0):
                first, second = (np.flatnonzero((fold == number) & (halves == i)) for i in (0, 1))
                self.inner += [(second, first), (first, second)]
