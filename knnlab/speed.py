"""The steps from a plain loop to the project's kernel, for the speed chapter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from knn_core import Floats, Ints, NeighborSearch

from .timing import peak_megabytes, race

Search = Callable[[Floats, Floats, int], Ints]


def smallest(keys: Floats, k: int) -> Ints:
    """Return the positions of the k smallest keys, in no particular order."""
    return np.argpartition(keys, k - 1, axis=-1)[..., :k].copy()


def by_loop(train: Floats, test: Floats, k: int) -> Ints:
    """One test row at a time."""
    return np.array([smallest(((train - row) ** 2).sum(axis=1), k) for row in test])


def by_product(train: Floats, test: Floats, k: int) -> Ints:
    """All pairs in one matrix product."""
    keys = (test**2).sum(axis=1)[:, None] - 2 * test @ train.T + (train**2).sum(axis=1)
    return smallest(keys, k)


def by_blocks(train: Floats, test: Floats, k: int) -> Ints:
    """The product, 128 test rows at a time. A row's own norm changes no order."""
    norms, blocks = (train**2).sum(axis=1), np.split(test, range(128, len(test), 128))
    return np.concatenate([smallest(norms - 2 * block @ train.T, k) for block in blocks])


def by_kernel(train: Floats, test: Floats, k: int) -> Ints:
    """The project's search, with all its preparation."""
    return NeighborSearch(train).nearest(test, k)[1]


STEPS: dict[str, Search] = {
    "loop": by_loop,
    "product": by_product,
    "blocks": by_blocks,
    "kernel": by_kernel,
}


def agreement(found: Ints, truth: Ints) -> float:
    """Return the share of queries whose neighbours are the same set."""
    return float((np.sort(found) == np.sort(truth)).all(axis=1).mean())


def ladder(train: Floats, test: Floats, k: int, repeats: int) -> pd.DataFrame:
    """Return each step's median seconds and peak memory, on the same float64 rows."""
    train, test = train.astype(np.float64), test.astype(np.float64)
    work = {name: partial(step, train, test, k) for name, step in STEPS.items()}
    some = test[::8]  # the loop's time is in proportion to the rows, and its memory is one row's
    work["loop"] = partial(by_loop, train, some, k)
    seconds = race(work, repeats, pause=0.15, budget=1)[0].median()
    seconds["loop"] *= len(test) / len(some)
    memory = pd.Series({name: peak_megabytes(run) for name, run in work.items()})
    return pd.DataFrame({"seconds": seconds, "megabytes": memory}).rename_axis("step").reset_index()


def tree_against_brute(
    train: Floats, labels: Ints, test: Floats, k: int, repeats: int
) -> dict[str, float]:
    """Time scikit-learn's two searches on one thread, and compare their predictions."""

    def run(algorithm: str) -> Ints:
        return KNeighborsClassifier(k, algorithm=algorithm).fit(train, labels).predict(test)

    with threadpool_limits(1):
        seconds, said = race(
            {a: partial(run, a) for a in ("kd_tree", "brute")}, repeats, budget=0.3
        )
    return {**seconds.median(), "same": np.mean(said["kd_tree"] == said["brute"])}


def crossover(n: int, dimensions: Sequence[int], k: int, seed: int, repeats: int) -> pd.DataFrame:
    """Time both searches on n uniform training points and n / 8 queries in each dimension."""
    rng, rows = np.random.default_rng(seed), []
    for d in sorted(dimensions):
        points = (rng.random((n, d)), rng.integers(2, size=n), rng.random((n // 8, d)))
        rows.append({"d": d, **tree_against_brute(*points, k, repeats)})
    return pd.DataFrame(rows)


def under_shift(offsets: Sequence[float], k: int, seed: int) -> pd.DataFrame:
    """Return how often the product and the kernel are right on shifted normal rows."""
    points, rows = np.random.default_rng(seed).normal(size=(1000, 20)), []
    for offset in offsets:
        train, test = np.split(points + offset, 2)
        truth = by_loop(train, test, k)  # it subtracts first, and loses nothing
        shares = [agreement(step(train, test, k), truth) for step in (by_product, by_kernel)]
        rows.append((offset, *shares))
    return pd.DataFrame(rows, columns=["offset", "product", "kernel"])
