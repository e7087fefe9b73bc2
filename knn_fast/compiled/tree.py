"""The low-dimensional search: SciPy's kd-tree proposes, and exact distances decide.

The tree breaks ties as it likes and rounds in its own way. So it is asked for more
than k rows, and its answer stands only if the last of them is clearly too far.

Proof. The tree measures in Lt with t >= p, and an Lt length is at most the Lp length.
Every row it did not return is at least as far as its last one, to within its own
rounding and underflow, for which a margin is added. If that distance is beyond the
reach of the k-th distance, no such row can equal or beat that distance.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from .coding import sample_columns
from .ranking import BATCH, finish, rank, reach, workspace
from .runtime import Array, kernel
from .unit_rows import DenseRows

Scan = Callable[[Array, Array, Array, Array], None]
PROPOSALS = 2**17  # held at a time


@kernel
def _decide(
    X: Array,
    queries: Array,
    p: float,
    proposed: Array,
    distances: Array,
    indices: Array,
    radii: Array,
    scratch: tuple[Array, Array],
) -> None:
    """Rank the proposed rows, and write how far a rival of the k-th could be."""
    rows, work = scratch
    for i in range(len(queries)):
        for j in range(proposed.shape[1]):
            rows[j] = proposed[i, j]
        rank(X, None, queries[i], p, rows, proposed.shape[1], distances[i], indices[i], work)
        radii[i] = reach(distances[i, 0], p, X.shape[1])
    finish(distances, indices)


class TreeSearch:
    """A kd-tree, with a scan to fall back on where ties are too many for it."""

    def __init__(self, X: Array, p: float, fallback: Callable[[], Scan]) -> None:
        X = X.astype(np.float32) if X.dtype == np.uint8 else X
        self.X, self.p, self.fallback = X, p, fallback
        # SciPy raises differences to other powers unscaled, which can overflow.
        self.t = p if p in (1, 2) else 2 if p < 2 else math.inf
        self.tree = KDTree(X, leafsize=32, balanced_tree=False, compact_nodes=False)

    def __call__(self, queries: Array, distances: Array, indices: Array, stop: Array) -> None:
        """Fill `distances` and `indices` for a block of float64 queries."""
        n, k = len(self.X), distances.shape[1]
        unsure, count = np.arange(len(queries)), k + 1
        while len(unsure) and count <= min(n, max(4 * k + 4, n // 1024)):
            still = []
            for part in np.array_split(unsure, math.ceil(len(unsure) / max(1, PROPOSALS // count))):
                if stop[0]:
                    return
                distances[part], indices[part], sure = self._propose(queries[part], k, count)
                still.append(part[~sure])
            unsure, count = np.concatenate(still), 4 * count
        if len(unsure):
            fresh = np.full((len(unsure), k), np.inf), np.zeros((len(unsure), k), np.intp)
            self.fallback()(queries[unsure], *fresh, stop)
            distances[unsure], indices[unsure] = fresh

    def _propose(self, queries: Array, k: int, count: int) -> tuple[Array, Array, Array]:
        m, d = queries.shape
        by_tree, proposed = self.tree.query(queries, count, p=self.t)
        # Where SciPy's squares overflow it finds no row, and says so with the index n.
        complete = np.isfinite(by_tree[:, -1])
        proposed[~complete] = 0
        distances, indices, radii = np.full((m, k), np.inf), np.zeros((m, k), np.intp), np.empty(m)
        scratch = (np.empty(count + BATCH, np.intp), workspace(d))
        _decide(self.X, queries, self.p, proposed, distances, indices, radii, scratch)
        underflow = math.sqrt(d) * 1e-153 if self.t == 2 else 0.0
        return distances, indices, complete & (by_tree[:, -1] > radii * (1 + 1e-6) + underflow)


def crowded(X: DenseRows) -> bool:
    """Say whether rows repeat so often that a tree would mostly propose ties."""
    sample = sample_columns(X)[0]
    return len(np.unique(sample, axis=0)) < 0.97 * len(sample)


def tree_pays(n: int, d: int, m: int) -> bool:
    """Say whether a tree beats a scan for m queries on n rows of d features.

    The constants come from `benchmarks/crossover.py`.
    """
    return d <= 12 and n >= 300 * 3**d and m >= 1500
