"""Where the kd-tree overtakes the scan: the measurement behind `tree_pays`."""

from __future__ import annotations

import itertools
from functools import partial

import numpy as np

from knn_core import make_search
from knn_fast.compiled.index import tree_pays
from knnlab.system.timing import race

from .contenders import CDIST, Array

DIMENSIONS = (2, 3, 4, 6, 8, 10, 12)


def _search(X: Array, queries: Array, metric: str, algorithm: str) -> None:
    make_search(X, metric, algorithm=algorithm).kneighbors(queries, 5)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("Scan time over tree time, building included; * where auto takes the tree.\n")
    print(f"| metric | rows | queries | {' | '.join(f'd = {d}' for d in DIMENSIONS)} |")
    print("|---" * (3 + len(DIMENSIONS)) + "|")
    for metric, n, m in itertools.product(CDIST, (3000, 30_000, 300_000), (1000, 10_000)):
        cells = []
        for d in DIMENSIONS:
            work = partial(_search, rng.normal(size=(n, d)), rng.normal(size=(m, d)), metric)
            times = race({a: partial(work, a) for a in ("brute", "kd_tree")}, 3, budget=0.3)[0]
            ratio = times.brute.median() / times.kd_tree.median()
            cells.append(f"{ratio:.1f}{'*' * tree_pays(n, d, m)}")
        print(f"| {metric} | {n:,} | {m:,} | {' | '.join(cells)} |", flush=True)
