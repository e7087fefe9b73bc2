"""The maps of `spaces` for many rows. They give the bits that the NumPy forms give."""

from __future__ import annotations

import math

import numpy as np

from .runtime import Array, kernel, run_blocks


@kernel
def _project(rows: Array, matrix: Array, out: Array) -> None:
    for i in range(len(rows)):
        total = out[i]
        for j in range(len(matrix)):
            value, weights = rows[i, j], matrix[j]
            for c in range(len(total)):
                total[c] += value * weights[c]


def project(rows: Array, matrix: Array) -> Array:
    """Return rows @ matrix in float64, with every sum taken in feature order."""
    out = np.zeros((len(rows), matrix.shape[1]))
    step = max(1, 2**26 // matrix.size)
    for start in range(0, len(rows), step):  # Ctrl-C is heard between blocks
        _project(rows[start : start + step], matrix, out[start : start + step])
    return out


@kernel
def _unit_rows(X: Array, out: Array) -> None:
    d = X.shape[1]
    for i in range(len(X)):
        row, unit = X[i], out[i]
        bits, top = unit.view(np.int64), 0
        for j in range(d):
            unit[j] = row[j]
        for j in range(d):  # without its sign, a float's bits sort as it does, and vectorise
            top = max(top, bits[j] & 0x7FFF_FFFF_FFFF_FFFF)
        unit[d], unit[d + 1] = top == 0, 0.0
        if top == 0:
            continue
        largest, squares = np.int64(top).view(np.float64), 0.0
        for j in range(d):
            unit[j] /= largest
        for j in range(d):
            squares += unit[j] * unit[j]
        length = math.sqrt(squares)
        for j in range(d):
            unit[j] /= length


def unit_rows(X: Array) -> Array:
    """Return C-ordered rows as `UnitLength` maps them."""
    n, d = X.shape
    out = np.empty((n, d + 2))
    run_blocks(lambda block, _: _unit_rows(X[block], out[block]), n, 1 + 2**20 // d, 30 * d, None)
    return out
