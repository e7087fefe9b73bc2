"""The L1, L2 and small-p search: score every row cheaply, measure only a few.

For a chunk of training rows and one query:

1. score all rows on their integer codes;
2. measure about k rows with the best scores, which gives a distance to beat;
3. measure every other row whose score `coding.score_limit` cannot rule out.

Given a sketcher, the codes are of the rows' sketches, and `thin_out` comes before step 3.
"""

from __future__ import annotations

import numpy as np

from knn_core import Neighbors

from ..threads import round_up, run_over_rows
from .coding import BYTES_L1, BYTES_L2, SHORTS_L2, TOP, Codes, Quantizer, score_limit
from .ranking import BATCH, CHUNK, Block, nearest_first, new_block, rank
from .runtime import Array, aligned, kernel
from .scoring import TILE, keep_minima, scores_within, tile_bytes_l1, tile_bytes_l2, tile_shorts_l2
from .sketch import CODED, Sketcher, Sketches, thin_out
from .transforms import DenseRows, UnitRows
from .vectors import trailing_zeros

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
    if low > high:
        return 0
    count = 0
    for start in range(0, len(scores), 64):
        mask = scores_within((scores, start, low, high))
        while mask:
            rows[count] = first + start + trailing_zeros(mask)
            count += 1
            mask &= mask - 1
    return count


@kernel
def _shortlist_limit(scores: Array, k: int, minima: Array) -> int:
    """Return a score that at least k rows, and seldom many more, do not exceed."""
    size = min(len(scores), (3 * k + 63) // 64 * 64)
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
    block: Block,
    coded: Codes,
    query_codes: Codes,
    sketches: tuple[Sketches, Sketches] | None,
    kind: int,
    scale: float,
    powers: Array,
    table: Array,
) -> None:
    """`table` has a row for the scores of each query in a group, and one more for their minima."""
    (m, d), k, rows = block.queries.shape, block.distances.shape[1], block.candidates
    size = coded.data.shape[1] // query_codes.data.shape[1]
    for first in range(0, len(X), CHUNK):
        count = min(CHUNK, len(X) - first)
        panels = coded.data[first // size : (first + CHUNK) // size]
        for i in range(m):
            if block.stop[0]:
                return
            if i % GROUP == 0:
                codes, own = query_codes.data[i : i + GROUP], query_codes.terms[i:]
                _score(kind, codes, own, panels, coded.terms[first:], powers, table)
            scores = table[i % GROUP, : (count + 63) // 64 * 64]
            scores[count:] = TOP + 1
            errors = query_codes.errors[i] + coded.errors[first // CHUNK]
            low, high = np.int64(0), score_limit(block.distances[i, 0], block.p, d, scale, errors)
            alive = count if high == TOP else _collect(scores, low, high, first, rows)
            if sketches is not None and high < TOP:
                alive = thin_out(sketches, block, i, alive)
            if high == TOP or alive > 2 * k + 4 * BATCH:  # find a better distance to beat first
                short = min(high, _shortlist_limit(scores, k, table[GROUP]))
                alive = _collect(scores, low, short, first, rows)
                rank(X, scales, block, i, rows[:alive])
                high = score_limit(block.distances[i, 0], block.p, d, scale, errors)
                alive = _collect(scores, short + 1, high, first, rows)
                if sketches is not None:
                    alive = thin_out(sketches, block, i, alive)
            rank(X, scales, block, i, rows[:alive])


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

    def __call__(self, queries: Array, k: int) -> Neighbors:
        """Return the k nearest rows of some float64 queries."""
        quantizer, scale, sketches = self.quantizer, self.quantizer.scale, None
        if self.sketcher is None or self.sketches is None:
            query_codes = quantizer.encode(queries, TILE, queries=True)
        else:
            sketched = self.sketcher(queries, 1)
            query_codes = quantizer.encode(sketched.values[:, :CODED].copy(), TILE, queries=True)
            query_codes.errors[:] += (self.sketches.error + sketched.error) * quantizer.scale
            scale, sketches = quantizer.scale * sketched.scale, (self.sketches, sketched)
        width = min(CHUNK, round_up(len(self.values), 64)) + 16  # no aliasing in the cache
        table = aligned((GROUP + 1, width), np.int32)
        block = new_block(queries, quantizer.p, k)
        _scan(
            self.values,
            self.scales,
            block,
            self.codes,
            query_codes,
            sketches,
            quantizer.kind,
            scale,
            quantizer.powers,
            table,
        )
        return nearest_first(block.distances, block.indices)
