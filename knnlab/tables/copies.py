"""Telling accidental copies of rows from rows that are equal by chance.

A copy in the training rows gives its twin away, so the two must share a fold. In coarse
data equal rows are ordinary, and holding them all out together would be as wrong.
Equal rows, labels included, count as copies on any of four kinds of evidence:

1. the table is too fine for them to be equal by chance;
2. they lie in a run of rows that repeats an earlier run, in order;
3. every row of the table occurs a multiple of some number of times;
4. their class was oversampled.

Copies that were jittered form clusters, far tighter than the rest of the data.
"""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, issparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom, binomtest, poisson

from knn_core import Search, blocks, to_dense
from knn_fast.sparse_search import search_rows
from knnlab.neighbors.frames import Rows, text_columns
from knnlab.neighbors.preparer import Preparer
from knnlab.system.arrays import Bools, Floats, Ints, Matrix

FEW_PATTERNS = 10  # a table with fewer different rows is coarse, whatever their order
MOST_DENSE = 20_000_000  # values of a sparse table; a larger one is too fine for chance twins
NO_CHANCE = 0.001  # a probability
LONGEST_RUN = 256  # rows compared at a time


def patterns(X: Rows, labels: Ints) -> Ints:
    """Number the different rows, labels included, in order of first appearance."""
    if not X.shape[1]:
        return pd.factorize(labels)[0]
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


def _tied_in_a_measurement(frame: pd.DataFrame, labels: Ints) -> bool:
    """Rows that tie in the finest column agree in all else, as rows that nearly tie do not."""
    shuffled = np.random.default_rng(0).permutation(len(frame))
    frame = frame.iloc[shuffled]
    finest = frame.nunique().idxmax()
    codes = pd.factorize(frame[finest], sort=True, use_na_sentinel=False)[0]
    rest = patterns(frame.drop(columns=finest), labels[shuffled])
    order = np.argsort(codes, kind="stable")
    is_tied, agrees = np.diff(codes[order]) == 0, np.diff(rest[order]) == 0
    chance = (agrees[~is_tied].sum() + 1) / ((~is_tied).sum() + 1)
    return bool(binom.sf(agrees[is_tied].sum() - 1, is_tied.sum(), chance) < NO_CHANCE)


def _ties_by_rounding(column: pd.Series) -> bool:
    """By chance, twice as many pairs of values lie one step apart as are equal."""
    if column.dtype.kind not in "iuf" or column.nunique() < FEW_PATTERNS:
        return False
    values, counts = np.unique(column.dropna(), return_counts=True)
    steps = np.diff(values)
    is_next = steps < 1.5 * steps.min()
    apart, equal = np.sum((counts[:-1] * counts[1:])[is_next]), np.sum(counts * (counts - 1)) / 2
    return bool(is_next.mean() > 0.25 and equal < apart)


def _too_fine(frame: pd.DataFrame, labels: Ints, first: Ints, counts: Ints) -> Bools:
    """Say for each distinct row whether its twins are more than chance can give."""
    distinct = frame.iloc[first]
    log_chance, near = _likelihood(distinct, labels[first])
    expected = len(frame) * np.exp(log_chance)  # twins of each row
    is_fine = ~near & (expected < 0.05)
    if poisson.sf(np.sum(counts[is_fine] - 1) - 1, expected[is_fine].sum() / 2) >= NO_CHANCE:
        is_fine[:] = False
    measurements = distinct.columns[distinct.nunique() > 0.9 * len(first)]
    if any(_ties_by_rounding(frame[name]) for name in measurements):
        return np.zeros(len(first), bool)  # the other columns may just follow from this one
    if len(measurements) and 4 * len(first) >= len(frame) and _tied_in_a_measurement(frame, labels):
        is_fine |= ~distinct[measurements[0]].duplicated(keep=False).to_numpy()
    return is_fine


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
    frame = pd.DataFrame(X)
    fine = _too_fine(frame, labels, first, counts)
    fine |= _oversampled(frame.iloc[first], labels[first], counts)
    return np.where(fine[pattern], first[pattern], source)


def _joined(one: Ints, other: Ints) -> Ints:
    """Number the sets of rows that are tied together, if each row is tied to two others."""
    n = len(one)
    links = coo_array((np.ones(2 * n), (np.r_[:n, :n], np.r_[one, other])), (n, n))
    return connected_components(links, directed=False)[1]


def first_rows(sets: Ints) -> Ints:
    """Return for each row the first row of its set."""
    return np.unique(sets, return_index=True)[1][sets]


def find_copies(X: Rows, labels: Ints) -> Ints:
    """Return for each row the first of its copies, exact or jittered, which may be itself."""
    return first_rows(_joined(exact_copies(X, labels), jittered_copies(X, labels)))


def join_groups(source: Ints, groups: Ints) -> Ints:
    """Number the sets of rows that are tied together by copying or by a group."""
    return _joined(source, first_rows(groups))


LARGEST = 50  # rows in a cluster
SEPARATION = 3  # the nearest row outside a cluster is this many times as far as the farthest inside
SAMPLE = 500  # rows tried before all are searched
FEW = 0.03  # as a share of the rows: too few to move an estimate
FEWEST_CLUSTERS = 5  # in a class. With fewer, the clusters are the class, and no copies
BY_CHANCE = 0.25  # half the rows are within their median distance; chance may give half of that
MOST_STRATA = 10


def _around(search: Search, rows: Ints) -> tuple[Ints, Ints]:
    """Return the rows' neighbours, themselves included, and how many of those form a cluster."""
    k = min(LARGEST + 1, search.X_train.shape[0] // 4)
    parts = [
        search.kneighbors(search.X_train[rows[b]], k)
        for b in blocks(len(rows), search.X_train.shape[1], 2**24)
    ]
    distances, indices = (np.vstack(some) for some in zip(*parts, strict=True))
    is_apart = (distances[:, :-1] > 0) & (distances[:, 1:] > SEPARATION * distances[:, :-1])
    sizes = is_apart.shape[1] - is_apart[:, ::-1].argmax(axis=1)  # up to the outermost jump
    return indices, np.where(is_apart.any(axis=1), sizes, 1)


def _measurements(X: Rows) -> list[int]:
    """Return the positions of the columns with many different numbers."""
    if issparse(X):
        return []
    frame, text = pd.DataFrame(X[:: max(1, X.shape[0] // SAMPLE)]), text_columns(X)
    return [i for i in np.flatnonzero(frame.nunique() > len(frame) / 4).tolist() if i not in text]


def _to_the_nearest(Z: Matrix, rows: Ints) -> Floats:
    return search_rows(Z, "euclidean").kneighbors(Z[rows], 2)[0][:, 1]


def _are_too_close_for_chance(X: Rows, labels: Ints, rows: Ints, clusters: int) -> bool:
    """Rows that share their categories lie close together even if their numbers are shuffled.

    The numbers may depend on the class or on a category, so they are also shuffled within those.
    """
    frame, measured, rng = pd.DataFrame(X), _measurements(X), np.random.default_rng(0)
    preparer = Preparer().fit(frame)
    rows = rng.permutation(rows)[:SAMPLE]
    radius = np.median(_to_the_nearest(preparer.transform(frame), rows))
    coarse = [frame.iloc[:, i] for i in range(frame.shape[1]) if i not in measured]
    strata = [column for column in coarse if FEWEST_CLUSTERS * column.nunique() <= clusters]
    for stratum in [labels, *strata[:MOST_STRATA]]:
        codes, shuffled = pd.factorize(stratum)[0], frame.copy()
        for i in measured:
            source = np.empty(len(codes), np.intp)
            source[codes.argsort()] = np.lexsort((rng.random(len(codes)), codes))
            shuffled.isetitem(i, frame.iloc[source, i].to_numpy())
        if np.mean(_to_the_nearest(preparer.transform(shuffled), rows) <= radius) > BY_CHANCE:
            return False
    return True


def jittered_copies(X: Rows, labels: Ints) -> Ints:
    """Return for each row the first row of its cluster of jittered copies, or the row itself.

    Chance makes clusters too, above all in few dimensions. So they count only if they agree on
    the class nearly always, and clearly more often than with the nearest row outside.
    """
    n = len(labels)
    rows = np.arange(n)
    if n < 4 * FEWEST_CLUSTERS or not _measurements(X):
        return rows
    search = search_rows(Preparer().fit_transform(X), "euclidean")
    sample = np.random.default_rng(0).permutation(n)[:SAMPLE]
    if np.mean(_around(search, sample)[1] > 1) < FEW:
        return rows
    indices, sizes = _around(search, rows)
    inside = np.arange(indices.shape[1]) < sizes[:, None]
    first = np.where(inside, indices, n).min(axis=1)
    agrees = labels[indices] == labels[:, None]
    pure, outside = (agrees | ~inside).all(axis=1), agrees[rows, sizes]
    clusters = np.flatnonzero((sizes > 1) & (first == rows))  # one row speaks for each
    wins = np.sum((pure & ~outside)[clusters])
    losses = np.sum((~pure & outside)[clusters])
    if not wins or pure[clusters].mean() < 0.9 or wins - losses < FEW * len(clusters):
        return rows
    if binomtest(wins, wins + losses, alternative="greater").pvalue > NO_CHANCE:
        return rows
    separate = np.bincount(labels, first == rows)
    linked = np.flatnonzero((sizes > 1) & pure & (separate[labels] >= FEWEST_CLUSTERS))
    if len(linked) and _are_too_close_for_chance(X, labels, linked, int(separate.sum())):
        rows[linked] = first[linked]
    return rows
