"""Telling accidental copies of rows from rows that are equal by chance.

A copy in the training rows gives its twin away, so the two must share a fold. In coarse
data equal rows are ordinary, and holding them all out together would be as wrong.
Equal rows, labels included, count as copies on any of three kinds of evidence:

1. the table is too fine for them to be equal by chance;
2. they lie in a run of rows that repeats an earlier run, in order;
3. every row of the table occurs a multiple of some number of times.
"""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array, issparse
from scipy.sparse.csgraph import connected_components

from knn_fast.arrays import Ints, dense
from knnlab.neighbors.frames import Rows

FEW_PATTERNS = 10  # a table with fewer different rows is coarse, whatever their order
MOST_SPELT_OUT = 20_000_000  # values of a sparse table; a larger one is too fine for chance twins
LONGEST_RUN = 256  # rows compared at a time


def patterns(X: Rows, labels: Ints) -> Ints:
    """Number the different rows, labels included, in order of first appearance."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(X), index=False).to_numpy()
    return pd.factorize(hashes + labels.astype(np.uint64))[0]


def _too_fine(distinct: pd.DataFrame, labels: Ints, n: int) -> NDArray[np.bool_]:
    """Say for each distinct row whether a twin among n rows would be a surprise."""
    m = len(distinct)
    rng, log_chance, unique = np.random.default_rng(0), np.zeros(m), np.zeros(m, bool)
    hashes = []
    for _, column in distinct.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        counts = np.bincount(codes)
        log_chance += np.log(counts[codes] / m)
        if len(counts) > 0.9 * m and 4 * m >= n:  # a measurement that hardly ever repeats
            unique |= counts[codes] == 1
        hashes.append(rng.integers(2**64, size=len(counts), dtype=np.uint64)[codes])
    # Correlated columns make twins likelier than the product of their frequencies says.
    # But where chance makes twins, it also makes rows of a class that differ in one column.
    whole, near = np.sum(hashes, axis=0) + labels.astype(np.uint64), np.zeros(m, bool)
    for part in hashes:
        near |= pd.Index(whole - part).duplicated(keep=False)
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


def find_copies(X: Rows, labels: Ints) -> Ints:
    """Return for each row an earlier row that it is a copy of, or the row itself."""
    if issparse(X):
        if math.prod(X.shape) <= MOST_SPELT_OUT:
            X = dense(X)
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
    fine = _too_fine(pd.DataFrame(X).iloc[first], labels[first], len(rows))
    return np.where(fine[pattern], first[pattern], source)


def join_groups(source: Ints, groups: Ints) -> Ints:
    """Number the sets of rows that are tied together by copying or by a group."""
    n = len(source)
    leader = np.unique(groups, return_index=True)[1][groups]
    links = (np.tile(np.arange(n), 2), np.concatenate([source, leader]))
    return connected_components(coo_array((np.ones(2 * n), links), (n, n)), directed=False)[1]
