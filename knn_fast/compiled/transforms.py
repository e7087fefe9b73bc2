"""Rows at length 1, and whitened rows, with the bits that `knn_core.Search.transform` gives.

Many rows at length 1 are kept in their own type, and written out in float64 when they are needed.
"""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np

from knn_core import blocks

from ..threads import run_over_rows
from .runtime import Array, kernel, loose_kernel

SLACK = 1e-9


@kernel
def _write_scales(X: Array, scales: Array, work: Array) -> None:
    bits = work.view(np.int64)
    for i in range(len(X)):
        row, top = X[i], 0
        for j in range(len(row)):
            work[j] = row[j]
        for j in range(len(row)):  # without its sign, a float's bits sort as it does, and vectorise
            top = max(top, bits[j] & 0x7FFF_FFFF_FFFF_FFFF)
        if top == 0:
            scales[i, 0], scales[i, 1] = 1.0, 0.0
            continue
        largest, squares = np.int64(top).view(np.float64), 0.0
        for j in range(len(row)):
            value = work[j] / largest
            work[j] = value * value
        for j in range(len(row)):
            squares += work[j]
        scales[i, 0], scales[i, 1] = largest, 1 / math.sqrt(squares)


@kernel
def write_unit_row(row: Array, scales: Array, out: Array) -> None:
    """Write one row at length 1."""
    d, largest, factor = len(row), scales[0], scales[1]
    for j in range(d):
        out[j] = row[j] / largest * factor
    out[d], out[d + 1] = factor == 0, 0.0


@kernel
def _write_unit_rows(X: Array, scales: Array, out: Array) -> None:
    for i in range(len(X)):
        write_unit_row(X[i], scales[i], out[i])


@loose_kernel
def _rough_distance(row: Array, factor: float, query: Array) -> float:
    total = 0.0
    for j in range(len(row)):
        difference = row[j] * factor - query[j]
        total += difference * difference
    return math.sqrt(total)


@kernel
def keep_within(X: Array, scales: Array, query: Array, radius: float, rows: Array) -> int:
    """Move to the front the rows that may be within `radius` at length 1, and return how many.

    This spares writing the others out, which takes a division for each value. One product is
    within a few roundings of that value, so the rough distance is less than SLACK too long.
    """
    kept = 0
    for row in rows:
        rows[kept] = row
        rough = _rough_distance(X[row], scales[row, 1] / scales[row, 0], query)
        kept += not radius + SLACK < rough < math.inf  # the factor of a tiny row can overflow
    return kept


class UnitRows:
    """Stands for an (n, d + 2) float64 array, as far as picking rows goes."""

    def __init__(self, X: Array) -> None:
        n, d = X.shape
        self.shape = (n, d + 2)
        self.values = X
        self.scales = np.empty((n, 2))  # the largest value, and 1 / length after dividing by it

        def measure(block: slice) -> None:
            _write_scales(X[block], self.scales[block], np.empty(d))

        run_over_rows(measure, X.shape, None)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, picked: slice | Array) -> Array:
        values, scales = self.values[picked], self.scales[picked]
        out = np.empty((len(values), self.shape[1]))

        def write(block: slice) -> None:
            _write_unit_rows(values[block], scales[block], out[block])

        run_over_rows(write, out.shape, None)
        return out


DenseRows: TypeAlias = Array | UnitRows  # dense training rows, C-ordered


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
    rows, matrix = np.ascontiguousarray(rows), np.ascontiguousarray(matrix)
    out = np.zeros((len(rows), matrix.shape[1]))
    for block in blocks(len(rows), matrix.size, 2**26):  # Ctrl-C is heard between blocks
        _project(rows[block], matrix, out[block])
    return out
