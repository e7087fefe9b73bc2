"""The inner step of fitting feature weights, with the bits of its NumPy form."""

from __future__ import annotations

import numpy as np

from .runtime import Array, kernel


@kernel
def _pulls(chances: Array, same: Array, right: Array, factors: Array, out: Array) -> None:
    for i in range(len(chances)):
        factor, share = factors[i], right[i]
        for j in range(chances.shape[1]):
            out[i, j] = factor * chances[i, j] * (same[i, j] - share)


def pulls(chances: Array, same: Array, right: Array, factors: Array) -> Array:
    """Return factors × chances × (same − right) in float32. The last two are one value a row."""
    out = np.empty(chances.shape, np.float32)
    _pulls(chances, same, right, factors, out)
    return out
