"""Short stand-ins for long rows, whose distances are lower bounds on those of the rows.

A row's sketch is its product with a basis that lengthens no vector; `bases` finds one. The scan
codes the first CODED values of the sketches, checks what they leave on the uncoded sketches, which
for L2 are longer, and measures only the rows that are left then.

Proof that rounding does no harm. Let z(x) be the row, centred, divided by `unit` and clipped, so
that |z(q) - z(x)| <= |q - x| / unit in L1 and in L2. The stored basis B lengthens a vector by at
most `stretch`: in L1 by its largest row sum, and in L2 by Gershgorin's bound on BᵀB. Each value
of the float32 product z(x) B, summed in any order, is within (d + 4) 2^-23 Σ|z_j B_j| of the truth
for d <= MOST_FEATURES, the rounding of z included. Over a sketch, those sums come to at most
`stretch` |z| in L1, and by Cauchy–Schwarz to sqrt(LENGTH) times that in L2. Dropping values of a
sketch lengthens neither a distance nor this error.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..threads import run_over_rows
from .ranking import reach
from .runtime import Array, kernel, loose_kernel
from .unit_rows import DenseRows
from .vectors import prefetch

CODED, LENGTH = 64, 128
MOST_FEATURES = 2**16
AHEAD = 8  # sketches that are fetched before their turn
EDGE = 4.0  # in units of the sample's largest deviation; values beyond it are clipped


class Sketches(NamedTuple):
    """Sketched rows."""

    values: Array  # (n, at most LENGTH) float32
    error: float  # no sketch is further from its true value
    scale: float  # the most that sketches can be apart, if their rows are 1 apart


@loose_kernel
def _length(row: Array, p: float) -> float:
    absolute = squared = np.float32(0)
    for j in range(len(row)):
        absolute += abs(row[j])
        squared += row[j] * row[j]
    return float(absolute) if p == 1 else math.sqrt(squared)


@kernel
def _centre(X: Array, centre: Array, factor: float, p: float, out: Array) -> float:
    longest = 0.0
    for i in range(len(X)):
        row, moved = X[i], out[i]
        for j in range(len(row)):
            moved[j] = min(max((row[j] - centre[j]) * factor, -EDGE), EDGE)
        longest = max(longest, _length(moved, p))
    return longest * 1.01  # float32 sums of MOST_FEATURES terms are within 0.4%


def centred(X: Array, centre: Array, unit: float, p: float) -> tuple[Array, float]:
    """Return z(x) for C-ordered rows, and a bound on their lengths."""
    out = np.empty(X.shape, np.float32)
    return out, _centre(X, centre, 1 / unit, p, out)


class Sketcher:
    """Sketches rows for p = 1 or p = 2. It is to be used under `one_blas_thread`."""

    def __init__(self, p: float, centre: Array, unit: float, basis: Array) -> None:
        self.p, self.centre, self.unit, self.basis = p, centre, unit, basis
        exact = basis.astype(np.float64)
        if p == 1:
            self.stretch = np.abs(exact).sum(axis=1).max() * (1 + 1e-6)
        else:
            self.stretch = math.sqrt(np.abs(exact.T @ exact).sum(axis=1).max()) * (1 + 1e-6)

    def __call__(self, X: DenseRows, n_jobs: int | None) -> Sketches:
        """Return the sketches of C-ordered rows."""
        n, d = X.shape
        values, lengths = np.empty((n, self.basis.shape[1]), np.float32), []

        def project(block: slice) -> None:
            rows, longest = centred(X[block], self.centre, self.unit, self.p)
            np.matmul(rows, self.basis, out=values[block])
            lengths.append(longest)

        run_over_rows(project, X.shape, n_jobs)
        rounding = (d + 4) * 2.0**-23 * self.stretch * (1 if self.p == 1 else math.sqrt(LENGTH))
        underflow = 1e-15  # more than float32 can lose, even in a sum of squares
        return Sketches(values, rounding * max(lengths) + underflow, self.stretch / self.unit)


@loose_kernel
def _sketch_distance(a: Array, b: Array, p: float) -> float:
    total = np.float32(0)
    if p == 1:
        for j in range(len(a)):
            total += abs(a[j] - b[j])
    else:
        for j in range(len(a)):
            total += (a[j] - b[j]) * (a[j] - b[j])
    return float(total)


@kernel
def thin_out(
    sketches: tuple[Sketches, Sketches],
    i: int,
    distance: float,
    p: float,
    d: int,
    rows: Array,
    count: int,
) -> int:
    """Keep those of rows[:count] that may be within `distance` of query i, and return how many."""
    of_rows, of_queries = sketches
    radius = reach(distance, p, d) * of_rows.scale + of_rows.error + of_queries.error
    limit = (radius if p == 1 else radius * radius) * (1 + 1e-4)  # for float32's LENGTH roundings
    kept, query = 0, of_queries.values[i]
    for at in range(min(AHEAD, count)):
        prefetch((of_rows.values[rows[at]], query.nbytes))
    for at in range(count):
        if at + AHEAD < count:
            prefetch((of_rows.values[rows[at + AHEAD]], query.nbytes))
        row = rows[kept] = rows[at]  # it stays if `kept` moves on; an `if` would be mispredicted
        kept += _sketch_distance(of_rows.values[row], query, p) <= limit
    return kept
