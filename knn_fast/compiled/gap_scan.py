"""The L∞ and large-p search: drop a row at the first feature that rules it out.

A row's key is at least any one of its computed gaps |q_j - x_j|. Rows are met in order,
so one that only equals the key to beat loses to an earlier row. Hence one gap >= that key
rules a row out. Each value has a byte code, and `_windows` turns the key into the range
of codes that a feature may have. (L2 comes here only when rows are too long for its own
scan; its key is a square, so `reach` stands in for it.)

A maximum can be taken in any order, so each query tries its most unusual features first, on many
rows at once; see `planes`. The rows that this leaves are tested singly, on all their features.
"""

from __future__ import annotations

import numpy as np

from .coding import sample_columns
from .planes import CHUNK, ROUND, doubtful_rows, empty_planes, fill_planes, fits
from .ranking import BATCH, finish, rank, reach, workspace
from .runtime import Array, kernel, run_over_rows

LEAST_ROWS = 256  # a plane has room for 512 rows; with far fewer it is mostly padding
GROWTH = 4  # a span is at most this many times the rows seen, so that its windows are fresh
STALE = 0.95  # within a span, windows are renewed once the key has fallen to this share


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
def _windows(query: Array, key: float, box: Array, least: Array, most: Array) -> None:
    """Write, for each feature, the codes outside which the gap is at least `key`.

    Proof. `far` is widened by more than the rounding of q ± far, so a value beyond those
    ends is truly `key` away or more, and rounding a gap cannot take it under a float that
    it reaches. Codes keep the order, so a code beyond an end's code is such a value. A
    value coded 0 or 255 is no nearer than the box's edge, whose gap is computed as in a
    key. That settles exact ties at the extremes, which saturated pixels make common.
    """
    low, high, scale = box[0], box[1], box[2]
    for j in range(len(query)):
        q = query[j]
        far = key + (abs(q) + key) * 1e-15
        floor = 1.0 if q - low[j] >= key else 0.0
        ceiling = 254.0 if high[j] - q >= key else 255.0
        lowest = max(_code(q - far, low[j], high[j], scale[j]), floor)
        highest = min(_code(q + far, low[j], high[j], scale[j]), ceiling)
        least[j], most[j] = np.int32(lowest), np.int32(highest)


@kernel
def _measure(
    X: Array,
    coded: tuple[Array, Array],
    p: float,
    query: Array,
    window: Array,
    doubtful: tuple[int, Array],
    heap: tuple[Array, Array],
    scratch: tuple[Array, Array],
) -> None:
    """Measure those of a chunk's doubtful rows that fit the windows, and narrow the windows."""
    (codes, box), (first, listed), (keys, best), (rows, work) = coded, doubtful, heap, scratch
    count, key, least, most = 0, keys[0], window[0], window[1]
    for at in range(len(listed)):
        row = rows[count] = first + listed[at]
        count += fits((codes[row], least, most, len(least)))
        last = at == len(listed) - 1
        if count == BATCH or last:
            rank(X, None, query, p, rows, count, keys, best, work)
            count = 0
            if keys[0] == 0:
                return
            if keys[0] < (key if last else STALE * key):
                key = keys[0]
                _windows(query, reach(key, p, len(query)) if p == 2 else key, box, least, most)


@kernel
def _scan(
    X: Array,
    coded: tuple[Array, Array, Array],
    p: float,
    asked: tuple[Array, Array, Array],
    keys: Array,
    best: Array,
    scratch: tuple[Array, Array, Array, Array, Array],
    stop: Array,
) -> None:
    (planes, codes, box), (queries, orders, windows) = coded, asked
    places, alive, listed, rows, work = scratch
    for first in range(0, len(X), CHUNK):
        chunk, count = planes[first // CHUNK], min(CHUNK, len(X) - first)
        for i in range(len(queries)):
            if stop[0]:
                return
            start, heap = 0, (keys[i], best[i])
            while start < count and keys[i, 0] > 0:  # no later row beats k exact matches
                end = min(count, max(64, GROWTH * (first + start)))
                left = doubtful_rows(
                    chunk, (start, end), orders[i], windows[i], (places, alive, listed)
                )
                doubtful = (first, listed[:left])
                _measure(X, (codes, box), p, queries[i], windows[i], doubtful, heap, (rows, work))
                start = end
    finish(keys, best)


class GapScan:
    """Training rows as byte codes, and as planes of bits."""

    def __init__(self, X: Array, p: float, n_jobs: int | None) -> None:
        self.X, self.p = X, p
        (n, d), sample = X.shape, sample_columns(X)[1]
        trim = sample.shape[1] // 256  # one outlier must not coarsen the codes
        low, high = sample[:, trim], sample[:, -1 - trim]
        self.box = np.array([low, high, 253 / np.maximum(high - low, 1e-300)])
        self.centre = (sample / sample.shape[1]).sum(axis=1)
        # `fits` reads on to a multiple of 64 codes, where the windows admit anything.
        self.codes = np.zeros((n + -n % 64 + 64 // d + 1, d), np.uint8)
        self.has_planes = n >= LEAST_ROWS
        self.planes = empty_planes(n, d if self.has_planes else 0)

        def encode(block: slice) -> None:
            codes = self.codes[: n + -n % 64][block]
            _encode(X[block], self.box, codes)
            if self.has_planes:
                fill_planes(codes.T.copy(), block.start, self.planes)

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
        return marks.take(np.arange(d + -d % ROUND) % d, axis=1) & (2**bits - 1)

    def __call__(self, queries: Array, keys: Array, best: Array, stop: Array) -> None:
        """Fill `keys` and `best` for a block of float64 queries."""
        m, d = queries.shape
        windows = np.zeros((m, 2, d + -d % 64), np.uint8)
        windows[:, 1] = 255
        lists = (np.empty(size, np.int64) for size in (2 * ROUND, CHUNK // 64, CHUNK, 2 * BATCH))
        coded, asked = (
            (self.planes, self.codes, self.box),
            (queries, self._orders(queries), windows),
        )
        _scan(self.X, coded, self.p, asked, keys, best, (*lists, workspace(d)), stop)
