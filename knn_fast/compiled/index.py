"""Dense rows: the choice between a scan and a tree, and the threads that run it."""

from __future__ import annotations

import threading

import numpy as np

from .coded_scan import CodedScan
from .coding import MAX_FEATURES
from .gap_scan import GapScan
from .runtime import Array, kernel, run_blocks, thread_count
from .tree import Scan, TreeSearch, crowded, tree_pays

LARGE_P = 8  # beyond it the largest gap says more about a distance than byte codes do


class Index:
    """C-ordered float32 or float64 rows, with search structures built on first use."""

    def __init__(self, X: Array, p: float, algorithm: str) -> None:
        self.X, self.p, self.algorithm = X, p, algorithm
        self._scan: Scan | None = None
        self._tree: Scan | None = None
        self._lock = threading.Lock()

    def scan(self) -> Scan:
        """Return the exhaustive search for this p."""
        with self._lock:
            if self._scan is None:
                coded = self.p <= LARGE_P and self.X.shape[1] <= MAX_FEATURES
                self._scan = (CodedScan if coded else GapScan)(self.X, self.p)
            return self._scan

    def tree(self) -> Scan:
        """Return the kd-tree search."""
        with self._lock:
            if self._tree is None:
                self._tree = TreeSearch(self.X, self.p, self.scan)
            return self._tree

    def search(self, queries: Array, k: int, n_jobs: int | None) -> tuple[Array, Array]:
        """Return the keys and the indices of the k nearest rows, each (m, k)."""
        (n, d), m = self.X.shape, len(queries)
        by_tree = self.algorithm in ("kd_tree", "ball_tree") or (
            self.algorithm == "auto"
            and (self._tree is not None or (tree_pays(n, d, m) and not crowded(self.X)))
        )
        engine = self.tree() if by_tree else self.scan()
        keys, best = np.full((m, k), np.inf), np.zeros((m, k), np.intp)

        def task(block: slice, stop: Array) -> None:
            engine(np.array(queries[block], np.float64, order="C"), keys[block], best[block], stop)

        # Four blocks a thread even out the load; their float64 copies stay a few MB.
        step = min(m // (4 * thread_count(n_jobs)), 2048 if by_tree else 256, 2**19 // d)
        run_blocks(task, m, step + 12 - step % 12, n * max(d, 16), n_jobs)
        return keys, best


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
    out = np.zeros((len(rows), matrix.shape[1]))
    step = max(1, 2**26 // matrix.size)
    for start in range(0, len(rows), step):  # Ctrl-C is heard between blocks
        _project(rows[start : start + step], matrix, out[start : start + step])
    return out
