"""The L1, L2 and small-p search: score every row cheaply, measure only a few.

For a chunk of training rows and one query:

1. score all rows on their integer codes;
2. measure about k rows with the best scores, which gives a distance to beat;
3. measure every other row whose score `coding.score_limit` cannot rule out.

Given a sketcher, the codes are of the rows' sketches, and `thin_out` comes before step 3.
"""

from __future__ import annotations

import numpy as np

from ..threads import round_up, run_over_rows
from .coding import BYTES_L1, BYTES_L2, SHORTS_L2, TOP, Codes, Quantizer, score_limit
from .ranking import BATCH, finish, rank, workspace
from .runtime import Array, aligned, kernel
from .scoring import TILE, keep_minima, scores_within, tile_bytes_l1, tile_bytes_l2, tile_shorts_l2
from .sketch import CODED, Sketcher, Sketches, thin_out
from .transforms import DenseRows, UnitRows
from .vectors import lowest_bit

CHUNK = 8192  # training rows scored before any is measured
GROUP = 2 * TILE  # queries whose scores are held at once


@kernel
def _score_powers(query: Array, panel: Array, powers: Array, scores: Array) -> None:
    for row in range(0, 64, 4):
        a = b = c = d = 0
        for j in range(len(query)):
            at, shift = np.uint64(64 * j + row), np.uint64(255 - query[j])
            a += powers[shift + panel[at]]
            b += powers[shift + panel[at + np.uint64(1)]]
            c += powers[shift + panel[at + np.uint64(2)]]
            d += powers[shift + panel[at + np.uint64(3)]]
        scores[row], scores[row + 1], scores[row + 2], scores[row + 3] = a, b, c, d


@kernel
def _score(
    kind: int, queries: Array, own: Array, panels: Array, terms: Array, powers: Array, out: Array
) -> None:
    """Score the queries against the panels, a panel at a time so that it stays in L1."""
    length = queries.shape[1]
    size = panels.shape[1] // length
    for i in range(len(panels)):
        for q in range(0, len(queries), TILE):
            at = i * size
            tile = (queries[q], length, panels[i], own[q:], terms[at:], out[q, at:], out.shape[1])
            if kind == BYTES_L2:
                tile_bytes_l2(tile)
            elif kind == SHORTS_L2:
                tile_shorts_l2(tile)
            elif kind == BYTES_L1:
                tile_bytes_l1(tile)
            else:
                for one in range(q, q + TILE):
                    _score_powers(queries[one], panels[i], powers, out[one, at:])


@kernel
def _collect(scores: Array, low: int, high: int, first: int, rows: Array) -> int:
    """List the rows with low <= score <= high, and return how many there are."""
    count = 0
    for start in range(0, len(scores) if low <= high else 0, 64):
        mask = scores_within((scores, start, low, high))
        while mask:
            rows[count] = first + start + lowest_bit((mask,))
            count += 1
            mask &= mask - 1
    return count


@kernel
def _shortlist_limit(scores: Array, k: int, minima: Array) -> int:
    """Return a score that at least k rows, and seldom many more, do not exceed."""
    size = min(len(scores), (3 * k + 63) // 64 * 64)
    minima = minima[:size]
    for i in range(size):
        minima[i] = TOP
    at = 0
    for start in range(0, len(scores), 64):
        keep_minima((minima, at, scores, start))
        at = at + 64 if at + 64 < size else 0
    low, high = TOP, 0
    for i in range(size):
        low, high = min(low, minima[i]), max(high, minima[i])
    while low < high:  # bisect for the k-th smallest of the minima
        middle, count = np.int32((low + high) // 2), np.int32(0)
        for i in range(size):
            count = np.int32(count + (minima[i] <= middle))
        if count == k:
            return int(middle)
        low, high = (int(middle) + 1, high) if count < k else (low, int(middle))
    return high


@kernel
def _scan(
    X: Array,
    scales: Array | None,
    coded: Codes,
    sketches: tuple[Sketches, Sketches] | None,
    settings: tuple[int, float, float, Array],
    queries: Array,
    query_codes: Codes,
    distances: Array,
    indices: Array,
    scratch: tuple[Array, Array, Array, Array],
    stop: Array,
) -> None:
    kind, p, scale, powers = settings
    table, minima, rows, work = scratch
    n, d, k = len(X), queries.shape[1], distances.shape[1]
    size = coded.data.shape[1] // query_codes.data.shape[1]
    for first in range(0, n, CHUNK):
        count = min(CHUNK, n - first)
        panels = coded.data[first // size : (first + CHUNK) // size]
        for group in range(0, len(queries), GROUP):
            codes, own = query_codes.data[group : group + GROUP], query_codes.terms[group:]
            _score(kind, codes, own, panels, coded.terms[first:], powers, table)
            for i in range(group, min(group + GROUP, len(queries))):
                if stop[0]:
                    return
                scores = table[i - group, : (count + 63) // 64 * 64]
                for padding in range(count, len(scores)):
                    scores[padding] = TOP + 1
                errors = query_codes.errors[i] + coded.errors[first // CHUNK]
                low, high = np.int64(0), score_limit(distances[i, 0], p, d, scale, errors)
                alive = count if high == TOP else _collect(scores, low, high, first, rows)
                if sketches is not None and high < TOP:
                    alive = thin_out(sketches, i, distances[i, 0], p, d, rows, alive)
                if high == TOP or alive > 2 * k + 4 * BATCH:  # find a better distance to beat first
                    short = min(high, _shortlist_limit(scores, k, minima))
                    alive = _collect(scores, low, short, first, rows)
                    rank(X, scales, queries[i], p, rows, alive, distances[i], indices[i], work)
                    high = score_limit(distances[i, 0], p, d, scale, errors)
                    alive = _collect(scores, short + 1, high, first, rows)
                    if sketches is not None:
                        alive = thin_out(sketches, i, distances[i, 0], p, d, rows, alive)
                rank(X, scales, queries[i], p, rows, alive, distances[i], indices[i], work)
    finish(distances, indices)


def _panels(X: DenseRows, quantizer: Quantizer, n_jobs: int | None) -> Codes:
    """Code the rows in panels. The errors are the worst of each chunk."""
    (word, size), padded = quantizer.panel_shape, round_up(len(X), 64)
    words = quantizer.row_bytes // word
    panels = aligned((padded // size, words, size), f"u{word}")
    terms, errors = np.empty(padded, np.int32), np.empty(padded)

    def encode(block: slice) -> None:
        codes = quantizer.encode(np.ascontiguousarray(X[block]), 64, queries=False)
        by_row = codes.data.view(panels.dtype).reshape(-1, size, words)
        panels[block.start // size : block.stop // size] = by_row.transpose(0, 2, 1)
        terms[block], errors[block] = codes.terms, codes.errors

    run_over_rows(encode, X.shape, n_jobs)
    worst = np.maximum.reduceat(errors, np.arange(0, len(X), CHUNK))
    return Codes(panels.reshape(len(panels), -1).view(np.uint8), terms, worst)


class CodedScan:
    """Training rows, or their sketches, as panels of codes."""

    def __init__(
        self, X: DenseRows, p: float, n_jobs: int | None, sketcher: Sketcher | None = None
    ) -> None:
        self.values = X.values if isinstance(X, UnitRows) else X
        self.scales = X.scales if isinstance(X, UnitRows) else None
        self.sketcher = sketcher
        self.sketches = sketcher(X, n_jobs) if sketcher else None
        coded = X if self.sketches is None else self.sketches.values[:, :CODED]
        self.quantizer = Quantizer(coded, p)
        self.codes = _panels(coded, self.quantizer, n_jobs)

    def __call__(self, queries: Array, distances: Array, indices: Array, stop: Array) -> None:
        """Fill `distances` and `indices` for a block of float64 queries."""
        quantizer, scale, sketches = self.quantizer, self.quantizer.scale, None
        if self.sketcher is None or self.sketches is None:
            query_codes = quantizer.encode(queries, TILE, queries=True)
        else:
            sketched = self.sketcher(queries, 1)
            query_codes = quantizer.encode(sketched.values[:, :CODED].copy(), TILE, queries=True)
            query_codes.errors[:] += (self.sketches.error + sketched.error) * quantizer.scale
            scale, sketches = quantizer.scale * sketched.scale, (self.sketches, sketched)
        width = min(CHUNK, round_up(len(self.values), 64)) + 16  # no aliasing in the cache
        scratch = (
            aligned((GROUP, width), np.int32),
            np.empty(width, np.int32),
            np.empty(width + BATCH, np.intp),
            workspace(queries.shape[1], spare=0 if self.scales is None else BATCH),
        )
        settings = (quantizer.kind, quantizer.p, scale, quantizer.powers)
        training = (self.values, self.scales, self.codes, sketches, settings)
        _scan(*training, queries, query_codes, distances, indices, scratch, stop)
