"""Assigning rows to folds, and reading the ways in which a caller can describe splits."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import (
    BaseCrossValidator,
    BaseShuffleSplit,
    LeaveOneOut,
    StratifiedGroupKFold,
    check_cv,
)
from sklearn.utils import check_random_state

from knnlab.system.arrays import Ints
from knnlab.system.errors import InputError

Split: TypeAlias = tuple[Ints, Ints]  # the training rows and the test rows
Splitter: TypeAlias = int | BaseCrossValidator | BaseShuffleSplit | Iterable[Split]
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


def assign_folds(labels: Ints, groups: Ints, folds: int, random_state: Seed) -> Ints:
    """Return each row's fold. Groups stay whole, and each class is spread evenly."""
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


def as_splits(cv: Splitter, labels: Ints, groups: ArrayLike | None) -> list[Split] | None:
    """Return the splits as positions, or None if they leave each row out in turn."""
    if isinstance(cv, LeaveOneOut) and groups is None:
        return None
    if isinstance(cv, Integral) and groups is not None:
        cv = StratifiedGroupKFold(cv)
    rows = np.arange(len(labels))
    pairs = check_cv(cv, labels, classifier=True).split(rows[:, None], labels, groups)
    try:
        splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except IndexError as error:
        raise InputError(f"cv must list rows of X on both sides of a split: {error}") from None
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise InputError("cv gave no split, or a split with an empty side")
    if groups is not None:
        group = group_numbers(groups, len(labels))
        if any(np.isin(group[test], group[train]).any() for train, test in splits):
            raise InputError("cv puts a group on both sides; use a number or a group splitter")
    one_by_one = len(splits) == len(rows) and all(
        np.array_equal(test, [i]) and np.array_equal(train, np.delete(rows, i))
        for i, (train, test) in enumerate(splits)
    )
    return None if one_by_one else splits
