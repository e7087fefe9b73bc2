"""Copies of rows that were jittered. They form clusters, far tighter than the rest of the data."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import binomtest

from knn_core import Search, blocks
from knnlab.neighbors.frames import Rows, text_columns
from knnlab.neighbors.prepare import Preparer
from knnlab.neighbors.sparse_search import search_rows
from knnlab.system.arrays import Floats, Ints, Matrix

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
    if sparse.issparse(X):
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


def near_duplicates(X: Rows, labels: Ints) -> tuple[Ints, Ints]:
    """Return pairs of rows that are jittered copies of each other, as two arrays.

    Chance makes clusters too, above all in few dimensions. So they count only if they agree on
    the class nearly always, and clearly more often than with the nearest row outside.
    """
    n, none = len(labels), (np.arange(0), np.arange(0))
    if n < 4 * FEWEST_CLUSTERS or not _measurements(X):
        return none
    search = search_rows(Preparer().fit_transform(X), "euclidean")
    sample = np.random.default_rng(0).permutation(n)[:SAMPLE]
    if np.mean(_around(search, sample)[1] > 1) < FEW:
        return none
    indices, sizes = _around(search, np.arange(n))
    inside = np.arange(indices.shape[1]) < sizes[:, None]
    first = np.where(inside, indices, n).min(axis=1)
    agrees = labels[indices] == labels[:, None]
    pure, outside = (agrees | ~inside).all(axis=1), agrees[np.arange(n), sizes]
    clusters = np.flatnonzero((sizes > 1) & (first == np.arange(n)))  # one row speaks for each
    wins, losses = (
        np.sum(pure[clusters] & ~outside[clusters]),
        np.sum(~pure[clusters] & outside[clusters]),
    )
    if not wins or pure[clusters].mean() < 0.9 or wins - losses < FEW * len(clusters):
        return none
    if binomtest(wins, wins + losses, alternative="greater").pvalue > 0.001:
        return none
    separate = np.bincount(labels, first == np.arange(n))
    linked = np.flatnonzero((sizes > 1) & pure & (separate[labels] >= FEWEST_CLUSTERS))
    if not len(linked) or not _are_too_close_for_chance(X, labels, linked, int(separate.sum())):
        return none
    return linked, first[linked]
