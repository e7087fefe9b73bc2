"""The search among sparse rows. It gives the bits that their dense form would.

A feature that is zero in both rows adds exactly nothing to a distance, so merging the two rows'
entries in feature order gives the dense distance. For L1, L2 and mismatches few rows need that.
Their distance is a sum of terms t(q_j - x_j), so it equals

    size(q) + size(x) - Σ overlap_j,    overlap_j = t(q_j) + t(x_j) - t(q_j - x_j),

where size is the distance against a row of zeros, and only shared features have an overlap.
Those are reached through the columns, and give an estimate of every distance.

Proof that `slack` covers the estimate's error. The estimate and the true distance are each built by
fewer than 10 (r + 1) roundings, for r entries in the two rows, of values no greater than
4 (size(q) + size(x)). Each is within 2^-53 of its result, or 2^-1074 if it underflows.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from knn_core import Neighbors

from ..threads import stop_flag, thread_count
from ..uncompiled import search_blocks
from .ranking import admit, general_distance, nearest_first, new_heaps, workspace
from .runtime import Array, kernel

COMMON = 1 / 3  # a feature in more of the rows is quicker to read with its zeros


class Metric(NamedTuple):
    p: float
    is_hamming: bool  # p is then 1, and each difference counts as 1


class Entries(NamedTuple):
    """A compressed matrix: line i holds values[starts[i]:starts[i + 1]], at those indices."""

    starts: Array
    indices: Array
    values: Array
    sizes: Array  # of each line


def _entries(matrix: sparse.csr_array | sparse.csc_array, metric: Metric) -> Entries:
    starts, indices = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)
    entries = Entries(starts, indices, matrix.data, np.zeros(len(starts) - 1))
    _write_sizes(entries, metric)
    return entries


class Training(NamedTuple):
    """The training rows, by row and by feature. Common ones, like "the", are also held dense."""

    rows: Entries
    columns: Entries
    common: Array  # (features, n)
    common_row: Array  # each feature's row in `common`, or -1


@kernel
def _term(difference: float, metric: Metric) -> float:
    if metric.p == 2:
        return difference * difference
    if metric.is_hamming:
        return 1.0 if difference else 0.0
    return abs(difference)


@kernel
def _write_sizes(lines: Entries, metric: Metric) -> None:
    for i in range(len(lines.sizes)):
        size = 0.0
        for at in range(lines.starts[i], lines.starts[i + 1]):
            size += _term(lines.values[at], metric)
        lines.sizes[i] = size


@kernel
def _distance(
    queries: Entries, i: int, rows: Entries, row: int, metric: Metric, limit: float, work: Array
) -> float:
    """Return the exact distance, or infinity as soon as it cannot get under `limit`."""
    a, a_end = np.int64(queries.starts[i]), np.int64(queries.starts[i + 1])
    b, b_end = np.int64(rows.starts[row]), np.int64(rows.starts[row + 1])
    distance, count = 0.0, 0
    while a < a_end or b < b_end:
        if b == b_end or (a < a_end and queries.indices[a] < rows.indices[b]):
            difference = queries.values[a]
            a += 1
        elif a == a_end or rows.indices[b] < queries.indices[a]:
            difference = rows.values[b]
            b += 1
        else:
            difference = queries.values[a] - rows.values[b]
            a, b = a + 1, b + 1
        if metric.p == 1 or metric.p == 2:
            distance += _term(difference, metric)
        else:  # any other distance is at least the largest difference
            distance = max(distance, abs(difference))
            work[2, count] = difference
            count += 1
        if distance >= limit:
            return math.inf
    if count and metric.p != math.inf:
        return general_distance(work, count, distance, metric.p)
    return distance


@kernel
def _overlap(value: float, other: float, metric: Metric) -> float:
    if metric.p == 2:
        return 2 * value * other
    return _term(value, metric) + _term(other, metric) - _term(value - other, metric)


@kernel
def _estimate(queries: Entries, i: int, training: Training, metric: Metric, out: Array) -> None:
    """Subtract each row's overlap with query i from `out`."""
    columns = training.columns
    for at in range(queries.starts[i], queries.starts[i + 1]):
        value, j = queries.values[at], queries.indices[at]
        if training.common_row[j] >= 0:
            whole = training.common[training.common_row[j]]
            for row in range(len(out)):
                out[row] -= _overlap(value, whole[row], metric)
        else:
            for entry in range(columns.starts[j], columns.starts[j + 1]):
                out[columns.indices[entry]] -= _overlap(value, columns.values[entry], metric)


@kernel
def _scan(
    training: Training,
    queries: Entries,
    metric: Metric,
    slack: float,
    distances: Array,
    indices: Array,
    least: Array,
    work: Array,
    stop: Array,
) -> None:
    sizes = training.rows.sizes
    for i, own in enumerate(queries.sizes):
        if stop[0]:
            return
        heap, heap_rows, ceiling = distances[i], indices[i], math.inf
        if metric.p == 1 or metric.p == 2:
            for row in range(len(sizes)):
                least[row] = (own + sizes[row]) * (1 - slack) - 1e-300
            _estimate(queries, i, training, metric, least)
            for row in range(len(sizes)):  # k distances are no higher than the k-th upper bound
                most = least[row] + 2 * ((own + sizes[row]) * slack + 1e-300)
                if most < heap[0]:
                    admit(heap, heap_rows, most, row)
            ceiling = heap[0]
            heap[:] = math.inf
        for row in range(len(sizes)):  # in order, so a row that only equals the k-th distance loses
            if least[row] <= ceiling and heap[0] > 0:
                distance = _distance(queries, i, training.rows, row, metric, heap[0], work)
                if distance < heap[0]:
                    admit(heap, heap_rows, distance, row)


class SparseIndex:
    """Sparse training rows, by row and by column."""

    def __init__(self, X: sparse.csr_array, p: float, is_hamming: bool) -> None:
        self.metric = Metric(p, is_hamming)
        self.shape, self.longest = X.shape, int(np.diff(X.indptr).max())
        columns = X.tocsc()
        common = np.flatnonzero(np.diff(columns.indptr) > COMMON * X.shape[0])
        common_row = np.full(X.shape[1], -1, np.int32)
        common_row[common] = np.arange(len(common))
        dense = columns[:, common].T.toarray(order="C")
        self.training = Training(
            _entries(X, self.metric), _entries(columns, self.metric), dense, common_row
        )

    def search(self, queries: sparse.csr_array, k: int, n_jobs: int | None) -> Neighbors:
        """Return the distances and the indices of the k nearest rows, each (m, k)."""
        (n, d), m = self.shape, queries.shape[0]
        entries = self.longest + int(np.diff(queries.indptr).max())
        slack = 1e-14 * (entries + 1)

        def search(block: slice) -> Neighbors:
            some = _entries(queries[block], self.metric)
            heaps = new_heaps(len(some.sizes), k)
            least, work = np.zeros(n), workspace(entries)
            _scan(self.training, some, self.metric, slack, *heaps, least, work, stop_flag.get())
            return nearest_first(*heaps)

        step = min(512, m // (4 * thread_count(n_jobs)))
        distances, indices = search_blocks(search, m, k, step, 100 * n, n_jobs)
        return (distances / d if self.metric.is_hamming else distances), indices
