"""Finding a basis for sketches, and whether they would pay, from a sample of the rows.

They pay where features move together, as the pixels of images do. For L2 the basis is close to
the principal directions. For L1 it adds up groups of features: |Σq − Σx| <= Σ|q − x|.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from .coding import sample_rows
from .runtime import Array
from .sketch import CODED, LENGTH, MOST_FEATURES, Sketcher, centred
from .unit_rows import DenseRows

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


def _shares_left(probes: Array, fitted: Array, basis: Array, p: float) -> tuple[float, float]:
    """Return the shares of rows that a near row leaves in doubt: by coded values, and by all."""
    near = fitted[((fitted * fitted).sum(axis=1) - 2 * probes @ fitted.T).argmin(axis=1)]
    radii = np.linalg.norm(probes - near, p, axis=1, keepdims=True)
    probe_sketches, row_sketches, metric = (
        probes @ basis,
        fitted @ basis,
        "cityblock" if p == 1 else "euclidean",
    )
    by_coded = cdist(probe_sketches[:, :CODED], row_sketches[:, :CODED], metric) <= radii
    return by_coded.mean(), (cdist(probe_sketches, row_sketches, metric) <= radii).mean()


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
    checked, alive = _shares_left(probes, fitted, basis, p)
    if checked > MOST_CHECKED or alive > MOST_ALIVE:
        return None
    return Sketcher(p, centre, unit, basis)
