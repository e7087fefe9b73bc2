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
from knnlab.system.arrays import Ints

LARGEST = 50  # rows in a cluster
SEPARATION = 3  # the nearest row outside a cluster is this many times as far as the farthest inside
SAMPLE = 500  # rows tried before all are searched
FEW = 0.03  # as a share of the rows: too few to move an estimate
FEWEST_CLUSTERS = 5  # in a class. With fewer, the clusters are the class, and no copies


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


def _has_measurements(X: Rows) -> bool:
    if sparse.issparse(X):
        return False
    frame = pd.DataFrame(X[:: max(1, X.shape[0] // SAMPLE)])
    numbers = frame.drop(columns=frame.columns[text_columns(X)])
    return any(column.nunique() > len(frame) / 4 for _, column in numbers.items())


def near_duplicates(X: Rows, labels: Ints) -> tuple[Ints, Ints]:
    """Return pairs of rows that are jittered copies of each other, as two arrays.

    Chance makes clusters too, above all in few dimensions. So they count only if they agree on
    the class nearly always, and clearly more often than with the nearest row outside.
    """
    n, none = len(labels), (np.arange(0), np.arange(0))
    if n < 4 * FEWEST_CLUSTERS or not _has_measurements(X):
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
    return linked, first[linked]
