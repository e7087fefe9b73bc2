"""Dense rows: the choice between a scan and a tree, and the threads that run it."""

from __future__ import annotations

import math
import threading
from contextlib import nullcontext

import numpy as np

from ..blas import one_blas_thread
from ..threads import round_up, run_blocks, thread_count
from .bases import fit_sketcher, sketch_may_pay
from .chebyshev_scan import ChebyshevScan
from .coded_scan import CodedScan
from .coding import MAX_FEATURES
from .runtime import Array
from .scoring import TILE
from .tree import Scan, TreeSearch, crowded, tree_pays
from .unit_rows import DenseRows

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
