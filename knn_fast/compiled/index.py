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
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from knn_core import Neighbors

from ..threads import check_stop, one_blas_thread, round_up, thread_count
from ..uncompiled import search_blocks, search_widening
from .chebyshev_scan import ChebyshevScan
from .coded_scan import CodedScan
from .coding import MAX_FEATURES, sample_columns
from .ranking import Block, nearest_first, new_block, rank, reach
from .runtime import Array, kernel
from .scoring import TILE
from .sketch import fit_sketcher, sketch_may_pay
from .transforms import DenseRows

Scan = Callable[[Array, int], Neighbors]  # finds the k nearest rows of some float64 queries
PROPOSALS = 2**17  # held at a time


@kernel
def _rank_proposed(X: Array, block: Block, proposed: Array, radii: Array) -> None:
    """Rank the proposed rows, and write how far a row that ties the k-th could be."""
    for i in range(len(proposed)):
        rank(X, None, block, i, proposed[i])
        radii[i] = reach(block.distances[i, 0], block.p, X.shape[1])


class TreeSearch:
    """A kd-tree, with a scan to fall back on where ties are too many for it."""

    def __init__(self, X: Array, p: float, fallback: Callable[[], Scan]) -> None:
        self.X, self.p, self.fallback = X, p, fallback
        # SciPy raises differences to other powers unscaled, which can overflow.
        self.t = p if p in (1, 2) else 2 if p < 2 else math.inf
        self.tree = KDTree(X, leafsize=32, balanced_tree=False, compact_nodes=False)

    def __call__(self, queries: Array, k: int) -> Neighbors:
        """Return the k nearest rows of some float64 queries."""
        n, d = self.X.shape
        underflow = math.sqrt(d) * 1e-153 if self.t == 2 else 0.0

        def decide(some: Array, count: int) -> tuple:
            check_stop()
            if count > min(n, max(4 * k + 4, n // 1024)):
                return *self.fallback()(queries[some], k), True
            block, radii = new_block(queries[some], self.p, k), np.empty(len(some))
            by_tree, proposed = self.tree.query(block.queries, count, p=self.t)
            # Where SciPy's squares overflow it finds no row, and says so with the index n.
            complete = np.isfinite(by_tree[:, -1])
            proposed[~complete] = 0
            _rank_proposed(self.X, block, proposed, radii)
            is_sure = complete & (by_tree[:, -1] > radii * (1 + 1e-6) + underflow)
            return *nearest_first(block.distances, block.indices), is_sure

        return search_widening(decide, len(queries), k, 0, PROPOSALS)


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
        self.engines: dict[str, Scan | None] = {}
        self._lock = threading.Lock()

    def _build(self, name: str, n_jobs: int | None) -> Scan | None:
        if name == "tree":
            return TreeSearch(self.X[:], self.p, lambda: self.engine("scan", 1))
        if name == "sketch":
            with one_blas_thread():
                sketcher = fit_sketcher(self.X, self.p)
                return CodedScan(self.X, self.p, n_jobs, sketcher) if sketcher else None
        if self.p <= LARGE_P and self.X.shape[1] <= MAX_FEATURES:
            return CodedScan(self.X, self.p, n_jobs)
        return ChebyshevScan(self.X[:], self.p, n_jobs)

    def engine(self, name: str, n_jobs: int | None) -> Any:
        """Return the "tree", "sketch" or "scan" search. The sketch is None if it would not pay."""
        with self._lock:
            if name not in self.engines:
                self.engines[name] = self._build(name, n_jobs)
            return self.engines[name]

    def search(self, queries: Array, k: int, n_jobs: int | None) -> Neighbors:
        """Return the distances and the indices of the k nearest rows, each (m, k)."""
        (n, d), m = self.X.shape, len(queries)
        by_tree = self.algorithm in ("kd_tree", "ball_tree") or (
            self.algorithm == "auto"
            and ("tree" in self.engines or (tree_pays(n, d, m) and not crowded(self.X)))
        )
        try_sketch = self.p in (1, 2) and not by_tree and sketch_may_pay(n, d, m, k)
        sketch = self.engine("sketch", n_jobs) if try_sketch else None
        engine = sketch or self.engine("tree" if by_tree else "scan", n_jobs)

        def search(block: slice) -> Neighbors:
            return engine(np.array(queries[block], np.float64, order="C"), k)

        # Four blocks a thread even out the load; their float64 copies stay a few MB.
        share = math.ceil(m / (4 * thread_count(n_jobs)))
        step = max(2 * TILE, min(share, 2048 if by_tree else 256, 2**19 // d))
        with one_blas_thread() if sketch else nullcontext():
            return search_blocks(search, m, k, round_up(step, TILE), n * max(d, 16), n_jobs)
