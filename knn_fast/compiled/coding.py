"""Rows as small integers on a grid, and the bound that makes them safe to use.

A row x is shifted, stretched by `scale`, clipped to the box [0, levels]^d and
rounded to its code c(x). Let e(x) be the Lp length of that last rounding. Then

    |c(q) - c(x)|  <=  scale * |q - x| + e(q) + e(x).

Proof. Clipping moves no two values further apart, so the clipped rows are at most
scale * |q - x| apart in any Lp norm; the triangle inequality adds the roundings.
The float64 errors in a clipped value, under levels * 2^-51 < 10^-10, are added to e.

This holds for any box. A poor one keeps more rows alive, and loses none.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..threads import round_up
from .ranking import reach
from .runtime import Array, kernel, loose_kernel
from .scoring import BURST, BYTE_LEVELS, BYTES, DIFFERENCES, SHORTS, SIGNED_QUERIES, PanelShape
from .transforms import DenseRows

BYTES_L1, BYTES_L2, SHORTS_L2, BYTES_LP = range(4)
PANEL_SHAPES = {
    BYTES_L1: DIFFERENCES,
    BYTES_L2: BYTES,
    SHORTS_L2: SHORTS,
    BYTES_LP: PanelShape(1, 64),
}
TOP = 2**31 - 2  # no score is higher
MAX_FEATURES = TOP // 255  # so that a sum of byte differences is a score
SAMPLE = 256  # rows that the box is fitted to


class Codes(NamedTuple):
    """Coded rows, padded with zeros to whole tiles and words."""

    data: Array  # (rows, bytes) uint8
    terms: Array  # each row's own part of an L2 score
    errors: Array  # e(x)


@loose_kernel
def _term_and_error(codes: Array, rests: Array, p: float, bias: float) -> tuple[float, float]:
    """Return a row's part of an L2 score, and an upper bound on its e(x)."""
    term = absolute = squared = 0.0
    for j in range(len(codes)):
        term += codes[j] * (codes[j] - bias)  # whole numbers under 2^53: exact in any order
        absolute += abs(rests[j])
        squared += rests[j] * rests[j]
    # An Lp length shrinks as p grows, so L1 bounds it for p < 2 and L2 for the rest.
    return term, (absolute if p < 2 else math.sqrt(squared)) * (1 + 1e-6) + len(codes) * 1e-9


@kernel
def _encode(
    X: Array,
    low: Array,
    scale: float,
    levels: int,
    p: float,
    bias: float,
    out: Array,
    codes: Codes,
    work: Array,
) -> None:
    whole, rests = work[0], work[1]
    for i in range(len(X)):
        row, coded = X[i], out[i]
        for j in range(len(row)):
            value = min(max((row[j] - low[j]) * scale, 0.0), levels)
            code = np.rint(value)
            whole[j], rests[j] = code, value - code
        for j in range(len(row)):
            coded[j] = np.int32(whole[j])
        term, codes.errors[i] = _term_and_error(whole, rests, p, bias)
        codes.terms[i] = np.int64(term)


def sample_rows(X: DenseRows, count: int) -> Array:
    """Return `count` rows from all over X, the same ones each time."""
    return X[np.arange(count) * 2654435761 % len(X)]  # a prime: no period matches it


def sample_columns(X: DenseRows) -> tuple[Array, Array]:
    """Return a few rows, and each column's values in those rows, sorted."""
    picked = sample_rows(X, min(len(X), SAMPLE))
    return picked, np.sort(picked.T.copy(), axis=1).astype(np.float64)


def _bytes_suffice(sample: Array, low: Array, width: float) -> bool:
    """Say whether byte codes, which halve the work of L2, would keep few rows alive.

    They do if their rounding is small beside the spread of the distances between rows.
    """
    if not BYTE_LEVELS:
        return False
    values = np.clip(sample - low, 0, width) / width * BYTE_LEVELS
    rounding = np.linalg.norm(values - np.rint(values), axis=1).mean()
    spread = np.linalg.norm(values - np.roll(values, 1, axis=0), axis=1).std()
    return bool(rounding < 0.3 * spread)


class Quantizer:
    """A box and a number format, fitted to a sample of the training rows."""

    def __init__(self, X: DenseRows, p: float) -> None:
        d, (picked, sample) = X.shape[1], sample_columns(X)
        trim = len(picked) // 64
        least, most = sample[:, 0], sample[:, -1]
        inner = sample[:, -1 - trim] - sample[:, trim]
        width = float((most - least).max())
        if inner.max() > 0:  # an outlier is clipped, and does not coarsen the grid
            width = min(width, 4 * float(inner.max()))
        width = width if width > 1e-290 else 1.0
        centred = sample[:, len(picked) // 2] - width / 2
        self.low = np.clip(centred, least, np.maximum(least, most - width))
        self.p, self.levels = p, 255
        self.kind = BYTES_L1 if p == 1 else BYTES_L2 if p == 2 else BYTES_LP
        if p == 2 and 32 <= d <= TOP // 255**2 and _bytes_suffice(picked, self.low, width):
            self.levels = BYTE_LEVELS
        elif p == 2:
            self.kind, self.levels = SHORTS_L2, min(2**15 - 1, math.isqrt(TOP // d))
            if self.levels > 2000:  # there are bits to spare for what the sample missed
                self.low, width = self.low - width / 2, 2 * width
        self.scale = self.levels / width
        self.panel_shape = PANEL_SHAPES[self.kind]
        self.dtype = np.dtype(np.int16 if self.kind == SHORTS_L2 else np.uint8)
        self.signed = self.kind == BYTES_L2 and SIGNED_QUERIES
        together = self.panel_shape.word * (BURST if self.signed else 1)
        self.row_bytes = round_up(d * self.dtype.itemsize, together)
        # What each difference from -255 on adds to a general Lp score, rounded down for the bound.
        self.powers = ((abs(np.arange(-255, 256)) / 255) ** p * (TOP // d)).astype(np.int32)

    def encode(self, X: Array, multiple: int, *, queries: bool) -> Codes:
        """Code C-ordered rows, padded to a multiple of `multiple` rows."""
        n, d = X.shape
        padded = round_up(n, multiple)
        out = np.zeros((padded, self.row_bytes // self.dtype.itemsize), self.dtype)
        codes = Codes(out.view(np.uint8), np.zeros(padded, np.int32), np.zeros(padded))
        # x86's byte product wants signed queries: x·q = x·(q − middle) + middle Σx.
        middle = (self.levels + 1) // 2
        bias = 2.0 * middle if self.signed and not queries else 0.0
        _encode(X, self.low, self.scale, self.levels, self.p, bias, out, codes, np.empty((2, d)))
        if self.signed and queries:
            out -= middle
        return codes


@kernel
def score_limit(distance: float, p: float, d: int, scale: float, errors: float) -> int:
    """Return the highest score that a row can have if its distance is at most `distance`."""
    radius = (reach(distance, p, d) * scale + errors) * (1 + 1e-9)
    if p == 2:
        radius *= radius
    elif p != 1:
        radius = (radius / 255) ** p * (TOP // d)
    return int(radius) if radius < TOP else TOP
