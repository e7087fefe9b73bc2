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

from ..threads import run_blocks, thread_count
from .ranking import admit, finish, general_distance, workspace
from .runtime import Array, kernel

MISMATCHES = 0.0  # the p of the Hamming distance
COMMON = 1 / 3  # a feature in more of the rows is quicker to read with its zeros


class Entries(NamedTuple):
    """A compressed matrix: line i holds values[starts[i]:starts[i + 1]], at those indices."""

    starts: Array
    indices: Array
    values: Array


def _entries(matrix: sparse.csr_array | sparse.csc_array) -> Entries:
    return Entries(matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data)


class ByFeature(NamedTuple):
    """The training rows by feature. Common ones, such as the word "the", are also held dense."""

    entries: Entries
    common: Array  # (features, n)
    common_row: Array  # each feature's row in `common`, or -1


def _columns(X: sparse.csr_array) -> ByFeature:
    by_column = X.tocsc()
    common = np.flatnonzero(np.diff(by_column.indptr) > COMMON * X.shape[0])
    common_row = np.full(X.shape[1], -1, np.int32)
    common_row[common] = np.arange(len(common))
    return ByFeature(_entries(by_column), by_column[:, common].T.toarray(order="C"), common_row)


@kernel
def _term(difference: float, p: float) -> float:
    if p == 2:
        return difference * difference
    if p == MISMATCHES:
        return 1.0 if difference else 0.0
    return abs(difference)


@kernel
def _sizes(rows: Entries, p: float, sizes: Array) -> None:
    for i in range(len(sizes)):
        for at in range(rows.starts[i], rows.starts[i + 1]):
            sizes[i] += _term(rows.values[at], p)


@kernel
def _distance(
    queries: Entries, i: int, rows: Entries, row: int, p: float, limit: float, scratch: Array
) -> float:
    """Return the exact distance, or infinity as soon as it cannot get under `limit`."""
    a, a_end = np.int64(queries.starts[i]), np.int64(queries.starts[i + 1])
    b, b_end = np.int64(rows.starts[row]), np.int64(rows.starts[row + 1])
    differences, zeros = scratch[4], scratch[5]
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
        if p == 1 or p == 2 or p == MISMATCHES:
            distance += _term(difference, p)
        else:  # any other distance is at least the largest difference
            distance = max(distance, abs(difference))
            differences[count] = difference
            count += 1
        if distance >= limit:
            return math.inf
    if count and p != math.inf:
        return general_distance(differences[:count], zeros, distance, p, scratch)
    return distance


@kernel
def _overlap(value: float, other: float, p: float) -> float:
    if p == 2:
        return 2 * value * other
    return _term(value, p) + _term(other, p) - _term(value - other, p)


@kernel
def _estimate(queries: Entries, i: int, columns: ByFeature, p: float, out: Array) -> None:
    """Subtract each row's overlap with query i from `out`."""
    entries = columns.entries
    for at in range(queries.starts[i], queries.starts[i + 1]):
        value, j = queries.values[at], queries.indices[at]
        if columns.common_row[j] >= 0:
            whole = columns.common[columns.common_row[j]]
            for row in range(len(out)):
                out[row] -= _overlap(value, whole[row], p)
        else:
            for entry in range(entries.starts[j], entries.starts[j + 1]):
                out[entries.indices[entry]] -= _overlap(value, entries.values[entry], p)


@kernel
def _scan(
    training: tuple[Entries, ByFeature, Array],
    block: tuple[Entries, Array],
    settings: tuple[float, float, bool],
    distances: Array,
    indices: Array,
    work: tuple[Array, Array],
    stop: Array,
) -> None:
    (rows, columns, sizes), (queries, own) = training, block
    (p, slack, estimated), (least, scratch) = settings, work
    n, k = len(sizes), distances.shape[1]
    for i in range(len(distances)):
        if stop[0]:
            return
        heap, heap_rows, ceiling = distances[i], indices[i], math.inf
        if estimated:
            for row in range(n):
                least[row] = (own[i] + sizes[row]) * (1 - slack) - 1e-300
            _estimate(queries, i, columns, p, least)
            for row in range(n):  # k distances are no higher than the k-th lowest upper bound
                most = least[row] + 2 * ((own[i] + sizes[row]) * slack + 1e-300)
                if most < heap[0]:
                    admit(heap, heap_rows, most, row)
            ceiling = heap[0]
            for j in range(k):
                heap[j] = math.inf
        for row in range(n):  # in order, so a row that only equals the k-th distance loses
            if least[row] <= ceiling and heap[0] > 0:
                distance = _distance(queries, i, rows, row, p, heap[0], scratch)
                if distance < heap[0]:
                    admit(heap, heap_rows, distance, row)
    finish(distances, indices)


class SparseIndex:
    """Sparse training rows, by row and by column."""

    def __init__(self, X: sparse.csr_array, p: float) -> None:
        self.p, self.shape, self.longest = p, X.shape, int(np.diff(X.indptr).max())
        self.rows, self.columns = _entries(X), _columns(X)
        self.sizes = np.zeros(X.shape[0])
        _sizes(self.rows, p, self.sizes)

    def search(self, queries: sparse.csr_array, k: int, n_jobs: int | None) -> tuple[Array, Array]:
        """Return the distances and the indices of the k nearest rows, each (m, k)."""
        (n, d), m = self.shape, queries.shape[0]
        distances, indices = np.full((m, k), np.inf), np.zeros((m, k), np.intp)
        entries = self.longest + int(np.diff(queries.indptr).max())
        settings = (self.p, 1e-14 * (entries + 1), self.p in (MISMATCHES, 1, 2))

        def task(block: slice, stop: Array) -> None:
            some = _entries(queries[block])
            own = np.zeros(len(some.starts) - 1)
            _sizes(some, self.p, own)
            # The two spare rows hold the differences, and zeros.
            work = (np.zeros(n), workspace(entries, spare=2))
            training = (self.rows, self.columns, self.sizes)
            _scan(training, (some, own), settings, distances[block], indices[block], work, stop)

        step = max(1, min(512, m // (4 * thread_count(n_jobs))))
        run_blocks(task, m, step, 100 * n, n_jobs)
        return (distances / d if self.p == MISMATCHES else distances), indices
