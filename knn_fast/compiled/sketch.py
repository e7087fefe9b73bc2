"""Short stand-ins for long rows, whose distances are lower bounds on those of the rows.

A row's sketch is its product with a basis that lengthens no vector. The scan
codes the first CODED values of the sketches, checks what they leave on the uncoded sketches, which
for L2 are longer, and measures only the rows that are left then.

Proof that rounding does no harm. Let z(x) be the row, centred, divided by `unit` and clipped, so
that |z(q) - z(x)| <= |q - x| / unit in L1 and in L2. The stored basis B lengthens a vector by at
most `stretch`: in L1 by its largest row sum, and in L2 by Gershgorin's bound on BᵀB. Each value
of the float32 product z(x) B, summed in any order, is within (d + 4) 2^-23 Σ|z_j B_j| of the truth
for d <= MOST_FEATURES, the rounding of z included. Over a sketch, those sums come to at most
`stretch` |z| in L1, and by Cauchy–Schwarz to sqrt(LENGTH) times that in L2. Dropping values of a
sketch lengthens neither a distance nor this error.

A sample of the rows gives the basis, and shows whether sketches would pay.
They pay where features move together, as the pixels of images do. For L2 the basis is close to
the principal directions. For L1 it adds up groups of features: |Σq − Σx| <= Σ|q − x|.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ..threads import run_over_rows
from .coding import sample_rows
from .ranking import Block, reach
from .runtime import Array, kernel, loose_kernel
from .transforms import DenseRows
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
def _distance(a: Array, b: Array, p: float) -> float:
    """Return the L1 distance of two float32 rows, or the square of their L2 distance."""
    total = np.float32(0)
    if p == 1:
        for j in range(len(a)):
            total += abs(a[j] - b[j])
    else:
        for j in range(len(a)):
            total += (a[j] - b[j]) * (a[j] - b[j])
    return float(total)


@kernel
def _centre(X: Array, centre: Array, factor: float, p: float, zeros: Array, out: Array) -> float:
    longest = 0.0
    for i in range(len(X)):
        row, moved = X[i], out[i]
        for j in range(len(row)):
            moved[j] = min(max((row[j] - centre[j]) * factor, -EDGE), EDGE)
        longest = max(longest, _distance(moved, zeros, p))
    return longest ** (1 / p) * 1.01  # float32 sums of MOST_FEATURES terms are within 0.4%


def centred(X: Array, centre: Array, unit: float, p: float) -> tuple[Array, float]:
    """Return z(x) for C-ordered rows, and a bound on their lengths."""
    out = np.empty(X.shape, np.float32)
    return out, _centre(X, centre, 1 / unit, p, np.zeros_like(out[0]), out)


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
        values = np.empty((n, self.basis.shape[1]), np.float32)

        def project(block: slice) -> float:
            rows, longest = centred(X[block], self.centre, self.unit, self.p)
            np.matmul(rows, self.basis, out=values[block])
            return longest

        lengths = run_over_rows(project, X.shape, n_jobs)
        rounding = (d + 4) * 2.0**-23 * self.stretch * (1 if self.p == 1 else math.sqrt(LENGTH))
        underflow = 1e-15  # more than float32 can lose, even in a sum of squares
        return Sketches(values, rounding * max(lengths) + underflow, self.stretch / self.unit)


@kernel
def thin_out(sketches: tuple[Sketches, Sketches], block: Block, i: int, count: int) -> int:
    """Of `count` candidates, keep those that may be near enough to query i. Return how many."""
    of_rows, of_queries = sketches
    p, rows = block.p, block.candidates
    radius = reach(block.distances[i, 0], p, block.queries.shape[1]) * of_rows.scale
    radius = radius + of_rows.error + of_queries.error
    limit = (radius if p == 1 else radius * radius) * (1 + 1e-4)  # for float32's LENGTH roundings
    kept, query = 0, of_queries.values[i]
    for ahead in range(count + AHEAD):
        if ahead < count:
            prefetch((of_rows.values[rows[ahead]], query.nbytes))
        if ahead >= AHEAD:
            # It stays if `kept` moves on. An `if` would be mispredicted.
            row = rows[kept] = rows[ahead - AHEAD]
            kept += _distance(of_rows.values[row], query, p) <= limit
    return kept


LEAST_FEATURES = 3 * LENGTH
LEAST_QUERIES, LEAST_ROWS = 1500, 10_000  # fewer do not earn back the projection
ROWS_PER_NEIGHBOUR = 500  # with fewer, measuring outweighs scoring
FITTED, PROBES = 1024, 64  # sampled rows that the basis is fitted to, and that try it out
MOST_ALIVE = 0.02  # the share of sampled rows that a useful bound leaves to be measured
MOST_CHECKED = 0.1  # the same for the coded values alone; checking a sketch is quicker


def sketch_may_pay(n: int, d: int, m: int, k: int) -> bool:
    """Say whether a search of m queries is large enough to try a sketch."""
    enough_rows = n >= max(LEAST_ROWS, ROWS_PER_NEIGHBOUR * k)
    return enough_rows and m >= LEAST_QUERIES and LEAST_FEATURES <= d <= MOST_FEATURES


def _effective_dimensions(rows: Array) -> float:
    """Return the d at which random directions would be as nearly at right angles as these rows."""
    products = rows @ rows.T
    typical = products.diagonal().mean()
    np.fill_diagonal(products, 0)
    return float(typical**2 / max((products**2).mean(), 1e-300))


def _principal_basis(rows: Array) -> Array:
    """Return orthonormal columns that span most of the rows' variance, by subspace iteration."""
    rng = np.random.default_rng(0)
    basis = rng.standard_normal((rows.shape[1], LENGTH), np.float32)
    for _ in range(3):  # the first columns settle on the strongest directions
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    # A random turn gives each coded value the same spread, which suits one grid.
    basis[:, :CODED] @= np.linalg.qr(rng.standard_normal((CODED, CODED), np.float32))[0]
    return basis


def _pooling_basis(rows: Array) -> Array:
    """Return columns of 0 and ±1. Each feature joins the leader that it correlates with most."""
    d, spread = rows.shape[1], np.abs(rows).mean(axis=0).cumsum()
    leaders = rows[:, np.searchsorted(spread, (np.arange(CODED) + 0.5) / CODED * spread[-1])]
    affinity = rows.T @ (leaders / np.maximum(np.linalg.norm(leaders, axis=0), 1e-30))
    joined = (np.arange(d), np.abs(affinity).argmax(axis=1))
    basis = np.zeros((d, CODED), np.float32)
    basis[joined] = np.where(affinity[joined] < 0, -1, 1)
    return basis


def fit_sketcher(X: DenseRows, p: float) -> Sketcher | None:
    """Return a sketcher for p = 1 or p = 2, or None if a sample shows that it would not pay."""
    few = sample_rows(X, PROBES).astype(np.float64)
    centre = few.mean(axis=0)
    unit = float(np.abs(few - centre).max())
    if not 1e-100 < unit < 1e100:
        return None
    if _effective_dimensions((few - centre) / unit) > LENGTH:  # noise stops here, at no cost
        return None
    sample = centred(sample_rows(X, PROBES + FITTED), centre, unit, p)[0]
    probes, fitted = sample[:PROBES], sample[PROBES:]
    basis = _pooling_basis(fitted) if p == 1 else _principal_basis(fitted)
    near = fitted[((fitted * fitted).sum(axis=1) - 2 * probes @ fitted.T).argmin(axis=1)]
    radii = np.linalg.norm(probes - near, p, axis=1, keepdims=True)
    for columns, most in ((basis[:, :CODED], MOST_CHECKED), (basis, MOST_ALIVE)):
        bounds = cdist(probes @ columns, fitted @ columns, "minkowski", p=p)
        if (bounds <= radii).mean() > most:
            return None
    return Sketcher(p, centre, unit, basis)
