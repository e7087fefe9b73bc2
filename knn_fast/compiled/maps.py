"""The product of `knn_core.Whitener` for many rows. It gives the bits that NumPy gives there."""

from __future__ import annotations

import numpy as np

from .runtime import Array, kernel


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
    step = max(1, 2**26 // matrix.size)
    for start in range(0, len(rows), step):  # Ctrl-C is heard between blocks
        _project(rows[start : start + step], matrix, out[start : start + step])
    return out
