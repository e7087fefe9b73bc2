"""The L∞ and large-p search: drop a row at the first feature that rules it out.

A row's distance is at least any one of its computed differences |q_j - x_j|. Rows are met in
order, so one that only equals the distance to beat loses to an earlier row. Hence one difference
as large as that distance rules a row out. Each value has a byte code, and `_windows` turns the
distance into the range of codes that a feature may have. (L2 comes here only when rows are too
long for its own scan. Its distance is kept as a square, so `reach` stands in for it.)

A maximum can be taken in any order, so each query tries its most unusual features first, on many
rows at once; see `planes`. The rows that this leaves, or all of a small set, are tested singly.
"""

from __future__ import annotations

import math

import numpy as np

from knn_core import Neighbors

from ..threads import round_up, run_over_rows
from .coding import sample_columns
from .planes import ROUND, candidates, empty_planes, fill_planes, fits
from .ranking import BATCH, CHUNK, Block, nearest_first, new_block, rank, reach
from .runtime import Array, kernel

FEW_ROWS = 512  # a plane has room for so many rows; fewer get no planes
GROWTH = 4  # a span is at most this many times the rows seen, so that its windows are fresh
STALE = 0.95  # within a span, windows are renewed once the distance has fallen to this share


@kernel
def _code(x: float, low: float, high: float, scale: float) -> float:
    """Return 0 if x <= low, 255 if x >= high, and else what lies between. It never falls with x."""
    inside = min(max((x - low) * scale + 1, 1.0), 254.0)
    return 0.0 if x <= low else 255.0 if x >= high else inside


@kernel
def _encode(X: Array, box: Array, codes: Array) -> None:
    low, high, scale = box[0], box[1], box[2]
    for i in range(len(X)):
        row, coded = X[i], codes[i]
        for j in range(len(row)):
            coded[j] = np.int32(_code(row[j], low[j], high[j], scale[j]))


@kernel
def _windows(block: Block, i: int, box: Array, least: Array, most: Array) -> None:
    """Write, for each feature, the codes outside which a row cannot beat query i's distance.

    Proof. `far` is widened by more than the rounding of q ± far, so a value beyond those ends is
    truly `distance` away or more, and rounding a difference cannot take it under a float that it
    reaches. Codes keep the order, so a code beyond an end's code is such a value. A value coded 0
    or 255 is no nearer than the box's edge, whose difference is computed as in a distance. That
    settles exact ties at the extremes, which saturated pixels make common.
    """
    query, distance = block.queries[i], block.distances[i, 0]
    if block.p == 2:
        distance = reach(distance, block.p, len(query))
    low, high, scale = box[0], box[1], box[2]
    for j in range(len(query)):
        q = query[j]
        far = distance + (abs(q) + distance) * 1e-15
        floor = 1.0 if q - low[j] >= distance else 0.0
        ceiling = 254.0 if high[j] - q >= distance else 255.0
        lowest = max(_code(q - far, low[j], high[j], scale[j]), floor)
        highest = min(_code(q + far, low[j], high[j], scale[j]), ceiling)
        least[j], most[j] = np.int32(lowest), np.int32(highest)


@kernel
def _scan(
    X: Array,
    box: Array,
    codes: Array,
    planes: Array,
    block: Block,
    orders: Array,
    windows: Array,
    offsets: Array,
    alive: Array,
) -> None:
    least, most, rows = windows[0], windows[1], block.candidates
    start = 0
    while start < len(X):  # a span of rows, within one chunk
        chunk = start // CHUNK
        end = min(len(X), (chunk + 1) * CHUNK, max(64, GROWTH * start))
        for i in range(len(orders)):
            if block.stop[0]:
                return
            distance = block.distances[i, 0]
            if distance == 0:  # no later row beats k exact matches
                continue
            _windows(block, i, box, least, most)
            left = candidates(planes[chunk], start, end, orders[i], windows, offsets, alive, rows)
            count = 0
            for row in rows[:left]:
                rows[count] = row  # it stays if `count` moves on; an `if` would be mispredicted
                count += fits((codes[row], least, most, len(least)))
                if count == BATCH:
                    rank(X, None, block, i, rows[:count])
                    count = 0
                    if block.distances[i, 0] == 0:
                        break
                    if block.distances[i, 0] < STALE * distance:
                        distance = block.distances[i, 0]
                        _windows(block, i, box, least, most)
            rank(X, None, block, i, rows[:count])
        start = end


class ChebyshevScan:
    """Training rows as byte codes, and as planes of bits."""

    def __init__(self, X: Array, p: float, n_jobs: int | None) -> None:
        (n, d), sample = X.shape, sample_columns(X)[1]
        trim = sample.shape[1] // 256  # one outlier must not coarsen the codes
        low, high = sample[:, trim], sample[:, -1 - trim]
        # Each feature's low end, high end, and codes in a unit:
        self.box = np.array([low, high, 253 / np.maximum(high - low, 1e-300)])
        self.X, self.p, self.has_planes = X, p, n >= FEW_ROWS
        self.centre = (sample / sample.shape[1]).sum(axis=1)
        padded = round_up(n, 64)
        spare = math.ceil(64 / d)  # rows that `fits` may read on into
        self.codes = np.zeros((padded + spare, d), np.uint8)
        self.planes = empty_planes(n, d if self.has_planes else 0)

        def encode(block: slice) -> None:
            some = self.codes[:padded][block]
            _encode(X[block], self.box, some)
            if self.has_planes:
                fill_planes(some.T.copy(), block.start, self.planes)

        run_over_rows(encode, X.shape, n_jobs)

    def _orders(self, queries: Array) -> Array:
        """Return each query's features, the most unusual first, in whole rounds."""
        m, d = queries.shape
        if not self.has_planes:
            return np.empty((m, 0), np.uint32)
        # A float's top bits sort as it does, and sorting integers is far quicker than argsort.
        top = (np.abs(queries - self.centre).view(np.uint64) >> 31).astype(np.uint32)
        bits = d.bit_length()
        marks = np.sort(~top >> bits << bits | np.arange(d, dtype=np.uint32), axis=1)
        return marks.take(np.arange(round_up(d, ROUND)) % d, axis=1) & (2**bits - 1)

    def __call__(self, queries: Array, k: int) -> Neighbors:
        """Return the k nearest rows of some float64 queries."""
        block = new_block(queries, self.p, k)
        # The least and the greatest code that a neighbour can have, for each feature:
        windows = np.zeros((2, round_up(queries.shape[1], 64)), np.uint8)
        windows[1] = 255
        offsets, alive = np.empty(2 * ROUND, np.int64), np.empty(CHUNK // 64, np.int64)
        orders = self._orders(queries)
        _scan(self.X, self.box, self.codes, self.planes, block, orders, windows, offsets, alive)
        return nearest_first(block.distances, block.indices)
