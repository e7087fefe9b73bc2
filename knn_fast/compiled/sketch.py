"""A shorter L2 search for long rows that lie near a subspace, as images do.

A row's sketch is its projection on LENGTH orthonormal directions, close to the principal ones.
Projecting lengthens no vector, so the distance between two sketches is a lower bound on that
between their rows. The scan codes the sketches, and measures the rows that they cannot rule out.

Proof that rounding does no harm. Let z(x) be the row, centred, divided by `unit` and clipped,
so that |z(q) - z(x)| <= |q - x| / unit. The stored basis B lengthens a vector by at most
`stretch`, by Gershgorin's bound on BᵀB. Each value of the float32 product z(x) B, summed in any
order, is within (d + 4) 2^-23 |z(x)| of the truth for d <= MOST_FEATURES, the rounding of z
included. So the sketch is within sqrt(LENGTH) times that, which is added to the code's e(x).
"""

from __future__ import annotations

import math

import numpy as np

from .coding import Codes, Grid, sample_rows
from .runtime import Array, loose_kernel, run_blocks

LENGTH = 128
LEAST_FEATURES, MOST_FEATURES = 3 * LENGTH, 2**16
LEAST_QUERIES, LEAST_ROWS = 1500, 10_000  # fewer do not earn back the projection
ROWS_PER_NEIGHBOUR = 500  # with fewer, measuring outweighs scoring
FITTED, PROBES = 1024, 64  # sampled rows that the basis is fitted to, and that try it out
MOST_ALIVE = 0.02  # the share of sampled rows that a useful bound leaves to be measured
EDGE = 4.0  # in units of the sample's largest deviation; values beyond it are clipped


def sketch_may_pay(n: int, d: int, m: int, k: int) -> bool:
    """Say whether a search of m queries is large enough to try a sketch."""
    enough_rows = n >= max(LEAST_ROWS, ROWS_PER_NEIGHBOUR * k)
    return enough_rows and m >= LEAST_QUERIES and LEAST_FEATURES <= d <= MOST_FEATURES


@loose_kernel
def _centre(X: Array, centre: Array, factor: float, out: Array, lengths: Array) -> None:
    for i in range(len(X)):
        row, centred, squares = X[i], out[i], 0.0
        for j in range(len(row)):
            value = min(max((row[j] - centre[j]) * factor, -EDGE), EDGE)
            centred[j] = value
            squares += value * value
        lengths[i] = math.sqrt(squares)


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
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    # A random turn gives each value of a sketch the same spread, which suits one grid.
    return basis @ np.linalg.qr(rng.standard_normal((LENGTH, LENGTH), np.float32))[0]


def _squared_distances(A: Array, B: Array) -> Array:
    return (A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - 2 * A @ B.T


class Sketcher:
    """Codes rows by their sketches. Its methods are to be called under `one_blas_thread`."""

    def __init__(self, centre: Array, unit: float, basis: Array) -> None:
        self.centre, self.unit, self.basis = centre, unit, basis
        exact = basis.astype(np.float64)
        self.stretch = math.sqrt(np.abs(exact.T @ exact).sum(axis=1).max()) * (1 + 1e-6)

    def project(self, X: Array, n_jobs: int | None) -> tuple[Array, Array]:
        """Return the sketches of C-ordered rows, and a bound on the error of each."""
        n, d = X.shape
        sketches, lengths = np.empty((n, LENGTH), np.float32), np.empty(n)

        def task(block: slice, _: Array) -> None:
            centred = np.empty(X[block].shape, np.float32)
            _centre(X[block], self.centre, 1 / self.unit, centred, lengths[block])
            np.matmul(centred, self.basis, out=sketches[block])

        step = max(256, 2**19 // d)
        run_blocks(task, n, step, d * LENGTH if n > step else 0, n_jobs)
        # The last term covers values that underflow.
        return sketches, math.sqrt(LENGTH) * (d + 4) * 2.0**-23 * lengths + 1e-30


def coded_sketches(
    grid: Grid, projected: tuple[Array, Array], multiple: int, *, queries: bool
) -> Codes:
    """Code sketches, with their own errors added to those of the codes."""
    sketches, errors = projected
    codes = grid.encode(sketches, multiple, queries=queries)
    codes.errors[: len(errors)] += errors * grid.scale
    return codes


def fit_sketcher(X: Array) -> Sketcher | None:
    """Return a sketcher for the rows, or None if a sample shows that its bound is too loose."""
    few = sample_rows(X, PROBES).astype(np.float64)
    centre = few.mean(axis=0)
    unit = float(np.abs(few - centre).max())
    if not 1e-100 < unit < 1e100:
        return None
    if _effective_dimensions((few - centre) / unit) > LENGTH:  # noise stops here, at no cost
        return None
    picked = sample_rows(X, PROBES + FITTED)
    sample = np.empty(picked.shape, np.float32)
    _centre(picked, centre, 1 / unit, sample, np.empty(len(picked)))
    probes, fitted = sample[:PROBES], sample[PROBES:]
    basis = _principal_basis(fitted)
    nearest = _squared_distances(probes, fitted).min(axis=1, keepdims=True)
    alive = _squared_distances(probes @ basis, fitted @ basis) <= nearest
    return Sketcher(centre, unit, basis) if alive.mean() <= MOST_ALIVE else None
