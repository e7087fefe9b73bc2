"""Dense rows: the kd-tree, the choice between it and a scan, and the threads that run them.

SciPy's kd-tree proposes, and exact distances decide.
The tree breaks ties as it likes and rounds in its own way. So it is asked for more
than k rows, and its answer stands only if the last of them is clearly too far.

Proof. The tree measures in Lt with t >= p, and an Lt length is at most the Lp length.
Every row it did not return is at least as far as its last one, to within its own
rounding and underflow, for which a margin is added. If that distance is beyond the
reach of the k-th distance, no such row can equal or beat that distance.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
from scipy.spatial import KDTree

from ..threads import one_blas_thread, round_up, run_blocks, thread_count
from .chebyshev_scan import ChebyshevScan
from .coded_scan import CodedScan
from .coding import MAX_FEATURES, sample_columns
from .ranking import BATCH, finish, rank, reach, workspace
from .runtime import Array, kernel
from .scoring import TILE
from .sketch import fit_sketcher, sketch_may_pay
from .transforms import DenseRows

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
    """Rank the proposed rows, and write how far a row that ties the k-th could be."""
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


LARGE_P = 8  # beyond it the largest difference says more about a distance than byte codes do


class Index:
    """C-ordered uint8, float32 or float64 rows, with search structures built on first use."""

    def __init__(self, X: DenseRows, p: float, algorithm: str) -> None:
        self.X = X  # `UnitRows` come only with p = 2
        self.p, self.algorithm = p, algorithm
        self._scan: Scan | None = None
        self._tree: Scan | None = None
        self._sketch: Scan | None = None
        self._sketch_tried = False
        self._lock = threading.Lock()

    def scan(self, n_jobs: int | None = 1) -> Scan:
        """Return the exhaustive search for this p."""
        with self._lock:
            if self._scan is None:
                if self.p <= LARGE_P and self.X.shape[1] <= MAX_FEATURES:
                    self._scan = CodedScan(self.X, self.p, n_jobs)
                else:
                    self._scan = ChebyshevScan(self.X[:], self.p, n_jobs)
            return self._scan

    def tree(self) -> Scan:
        """Return the kd-tree search."""
        with self._lock:
            if self._tree is None:
                self._tree = TreeSearch(self.X[:], self.p, self.scan)
            return self._tree

    def sketch(self, n_jobs: int | None) -> Scan | None:
        """Return the search by sketches, or None if they do not suit these rows."""
        with self._lock, one_blas_thread():
            if not self._sketch_tried:
                sketcher = fit_sketcher(self.X, self.p)
                self._sketch = CodedScan(self.X, self.p, n_jobs, sketcher) if sketcher else None
                self._sketch_tried = True
            return self._sketch

    def search(self, queries: Array, k: int, n_jobs: int | None) -> tuple[Array, Array]:
        """Return the distances and the indices of the k nearest rows, each (m, k)."""
        (n, d), m = self.X.shape, len(queries)
        by_tree = self.algorithm in ("kd_tree", "ball_tree") or (
            self.algorithm == "auto"
            and (self._tree is not None or (tree_pays(n, d, m) and not crowded(self.X)))
        )
        try_sketch = self.p in (1, 2) and not by_tree and sketch_may_pay(n, d, m, k)
        sketch = self.sketch(n_jobs) if try_sketch else None
        engine = sketch or (self.tree() if by_tree else self.scan(n_jobs))
        distances, indices = np.full((m, k), np.inf), np.zeros((m, k), np.intp)

        def task(block: slice, stop: Array) -> None:
            some = np.array(queries[block], np.float64, order="C")
            engine(some, distances[block], indices[block], stop)

        # Four blocks a thread even out the load; their float64 copies stay a few MB.
        share = math.ceil(m / (4 * thread_count(n_jobs)))
        step = max(2 * TILE, min(share, 2048 if by_tree else 256, 2**19 // d))
        with one_blas_thread() if sketch else nullcontext():
            run_blocks(task, m, round_up(step, TILE), n * max(d, 16), n_jobs)
        return distances, indices
