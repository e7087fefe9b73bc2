"""Telling accidental copies of rows from rows that are equal by chance.

A copy in the training rows gives its twin away, so the two must share a fold. In coarse
data equal rows are ordinary, and holding them all out together would be as wrong.
Equal rows, labels included, count as copies on any of three kinds of evidence:

1. the table is too fine for them to be equal by chance;
2. they lie in a run of rows that repeats an earlier run, in order;
3. every row of the table occurs a multiple of some number of times;
4. their class was oversampled.

Copies that were jittered are found in `near_duplicates`.
"""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, issparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import poisson

from knn_core import to_dense
from knnlab.neighbors.frames import Rows
from knnlab.system.arrays import Bools, Floats, Ints
from knnlab.tables.near_duplicates import near_duplicates

FEW_PATTERNS = 10  # a table with fewer different rows is coarse, whatever their order
MOST_DENSE = 20_000_000  # values of a sparse table; a larger one is too fine for chance twins
LONGEST_RUN = 256  # rows compared at a time


def patterns(X: Rows, labels: Ints) -> Ints:
    """Number the different rows, labels included, in order of first appearance."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(X), index=False).to_numpy()
    return pd.factorize(hashes + labels.astype(np.uint64))[0]


def _likelihood(distinct: pd.DataFrame, labels: Ints) -> tuple[Floats, Bools]:
    """Return each row's log chance if columns were independent, and whether a row is near it.

    Correlated columns make twins likelier than that chance says. But where chance makes twins,
    it also makes rows of a class that differ in just one column.
    """
    m = len(distinct)
    rng, log_chance, hashes = np.random.default_rng(0), np.zeros(m), []
    for _, column in distinct.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        counts = np.bincount(codes)
        log_chance += np.log(counts[codes] / m)
        hashes.append(rng.integers(2**64, size=len(counts), dtype=np.uint64)[codes])
    whole, near = sum(hashes, labels.astype(np.uint64)), np.zeros(m, bool)
    for part in hashes:
        near |= pd.Index(whole - part).duplicated(keep=False)
    return log_chance, near


def _too_fine(distinct: pd.DataFrame, labels: Ints, n: int) -> Bools:
    """Say for each distinct row whether a twin among n rows would be a surprise."""
    m = len(distinct)
    unique = np.zeros(m, bool)
    for _, column in distinct.items() if 4 * m >= n else []:
        if column.nunique(dropna=False) > 0.9 * m:  # a measurement that hardly ever repeats
            unique |= ~column.duplicated(keep=False).to_numpy()
    log_chance, near = _likelihood(distinct, labels)
    return unique | (~near & (log_chance + math.log(n) < math.log(0.05)))


def _repeated_runs(pattern: Ints, labels: Ints) -> Ints:
    """Return for each row the row that it repeats as part of a long run, or itself."""
    n = len(pattern)
    surprise = np.log(np.bincount(labels)[labels] / np.bincount(pattern)[pattern])
    surprise[1:][pattern[1:] == pattern[:-1]] = 0  # sorting puts equal rows side by side
    total = np.concatenate([[0], surprise.cumsum()])
    ends = np.searchsorted(total, total[:-1] + 2 * math.log(n) + 7)  # chance: e^-7 in the table
    source = np.arange(n)
    seen: dict[int, int] = {}
    for start, end in enumerate(ends.tolist()):
        if end <= min(n, start + LONGEST_RUN):
            earlier = seen.setdefault(hash(pattern[start:end].tobytes()), start)
            if earlier < start:
                source[start:end] = np.arange(earlier, earlier + end - start)
    return source


def _oversampled(distinct: pd.DataFrame, labels: Ints, counts: Ints) -> Bools:
    """Say for each distinct row whether its class was padded with copies.

    In a table where most rows occur once, such a class repeats most of its own, far more often
    than its columns' frequencies explain, and not because those rows are all much alike.
    """
    padded = np.zeros(len(distinct), bool)
    if np.mean(counts == 1) < 0.5:
        return padded
    for label in np.unique(labels[counts > 1]):
        own = np.flatnonzero(labels == label)
        size = counts[own].sum()
        if len(own) >= FEW_PATTERNS / 2 and size >= 1.5 * len(own):
            log_chance, near = _likelihood(distinct.iloc[own], labels[own])
            surprising = poisson.sf(counts[own] - 2, size * np.exp(log_chance)) < 0.1
            padded[own] = counts[own][surprising & ~near].sum() >= size / 3
    return padded


def exact_copies(X: Rows, labels: Ints) -> Ints:
    """Return for each row an earlier row that it is a copy of, or the row itself."""
    if issparse(X):
        if math.prod(X.shape) <= MOST_DENSE:
            X = to_dense(X)
        else:  # equal rows, and no others, have equal products with a random vector
            X = X @ np.random.default_rng(0).random((X.shape[1], 1))
    pattern, rows = patterns(X, labels), np.arange(len(labels))
    _, first, counts = np.unique(pattern, return_index=True, return_counts=True)
    if not FEW_PATTERNS <= len(first) < len(rows):
        return rows
    source = _repeated_runs(pattern, labels)
    times = int(np.gcd.reduce(counts))
    if times > 1 and (source != rows).sum() < len(rows) - len(rows) // times:
        sets = np.argsort(pattern, kind="stable").reshape(-1, times)
        source[sets] = sets[:, :1]
    distinct = pd.DataFrame(X).iloc[first]
    fine = _too_fine(distinct, labels[first], len(rows))
    fine |= _oversampled(distinct, labels[first], counts)
    return np.where(fine[pattern], first[pattern], source)


def _components(n: int, starts: Ints, ends: Ints) -> Ints:
    links = coo_array((np.ones(len(starts)), (starts, ends)), (n, n))
    return connected_components(links, directed=False)[1]


def find_copies(X: Rows, labels: Ints) -> Ints:
    """Return for each row the first of its copies, exact or jittered, which may be itself."""
    rows = np.arange(len(labels))
    starts, ends = near_duplicates(X, labels)
    sets = _components(len(rows), np.r_[rows, starts], np.r_[exact_copies(X, labels), ends])
    return np.unique(sets, return_index=True)[1][sets]


def join_groups(source: Ints, groups: Ints) -> Ints:
    """Number the sets of rows that are tied together by copying or by a group."""
    rows = np.arange(len(source))
    leader = np.unique(groups, return_index=True)[1][groups]
    return _components(len(rows), np.r_[rows, rows], np.r_[source, leader])
