"""knnlab against its peers. Prints Markdown; a word on the command line picks one table."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib.metadata import distributions

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier

from knn_core import KNNClassifier
from knn_fast.compiled.vectors import VNNI, WIDTH
from knnlab import load_dataset, sweep
from knnlab.evaluation.grid import KS
from knnlab.system.timing import hardware, race

from .contenders import CDIST, OURS, Array, check_exact, contenders

SHORT = dict(zip(CDIST, ("L2", "L1", "L∞"), strict=True))
FLOOR = "float32 product"


def report(
    work: str, calls: Mapping[str, Callable[[], object]], repeats: int = 9, times: int = 1
) -> None:
    """Print one row: median times, and the ratio to the fastest peer round by round."""
    seconds, _ = race(calls, repeats, pause=0.25, budget=4, finalists=2)
    peers = [name for name in calls if name not in (OURS, FLOOR)]
    seconds[peers] *= times
    medians = seconds.median()
    fastest = medians[peers].idxmin()
    ratios = (seconds[fastest] / seconds[OURS]).dropna()
    others = ", ".join(f"{name} {1e3 * t:,.0f}" for name, t in medians.drop(OURS).items())
    print(
        f"| {work} | {1e3 * medians[OURS]:,.1f} | {others} "
        f"| **{ratios.median():,.1f}×** "
        f"| {ratios.min():,.1f}–{ratios.max():,.1f} |",
        flush=True,
    )


def usps() -> None:
    """The official split, and one query on a fitted model."""
    data = load_dataset("usps")
    X, queries = np.split(data.data, [data.n_train])
    y = data.target[: data.n_train]
    for metric, name in SHORT.items():
        check_exact(X, y, queries, 5, metric)
        floor = {FLOOR: lambda: queries @ X.T} if metric == "euclidean" else {}
        report(f"USPS, k = 5, {name}", contenders(X, y, queries, 5, metric) | floor)
    alone = {
        OURS: lambda: KNNClassifier(algorithm="numpy").fit(X, y).predict(queries),
        "scikit-learn": contenders(X, y, queries, 5, "euclidean")["scikit-learn"],
    }
    report("USPS, k = 5, L2, by `knn_core.py` alone", alone)

    def one_by_one(model: KNNClassifier | KNeighborsClassifier) -> list[Array]:
        return [model.predict(query[None]) for query in queries[:100]]

    models = {OURS: KNNClassifier(), "scikit-learn": KNeighborsClassifier()}
    calls = {name: partial(one_by_one, model.fit(X, y)) for name, model in models.items()}
    report("100 single queries, fitted USPS model", calls)


def mnist() -> None:
    """The official split. Under L1 the peers answer one query in 25, and their time is scaled."""
    data = load_dataset("mnist")
    X, queries = np.split(data.data, [data.n_train])
    y = data.target[: data.n_train]
    # float32 is the peers' quickest input.
    floats, float_queries = X.astype(np.float32), queries.astype(np.float32)
    for metric, share in (("euclidean", 1), ("cosine", 1), ("manhattan", 25)):
        if metric in CDIST:
            check_exact(X, y, queries, 3, metric)
        peers = contenders(floats, y, float_queries[::share], 3, metric)
        ours = contenders(X, y, queries, 3, metric)[OURS]
        report(f"MNIST, k = 3, {SHORT.get(metric, metric)}", peers | {OURS: ours}, 3, share)


def text() -> None:
    """TF-IDF rows of made-up documents, whose words follow Zipf's law."""
    rng, documents, words, length = np.random.default_rng(0), 12_000, 50_000, 150
    frequency = 1 / np.arange(1, words + 1)
    tokens = rng.choice(words, documents * length, p=frequency / frequency.sum())
    entries = (np.repeat(np.arange(documents), length), tokens)
    counts = sparse.csr_matrix((np.ones(len(tokens)), entries), (documents, words))
    rows, y = TfidfTransformer().fit_transform(counts), rng.integers(10, size=10_000)
    calls = contenders(rows[: len(y)], y, rows[len(y) :], 5, "cosine")
    pair = {name: calls[name] for name in (OURS, "scikit-learn")}
    report("TF-IDF, 10,000 × 50,000, 2,000 queries, cosine", pair, 5)


def sweeps() -> None:
    """75 settings against GridSearchCV, which is timed for k = 5 and multiplied by 25."""
    grid = {"n_neighbors": [5], "metric": list(CDIST)}
    for name, cv, work in (("usps", KFold(5), "5 folds"), ("iris", LeaveOneOut(), "leave one out")):
        data = load_dataset(name)
        search = GridSearchCV(KNeighborsClassifier(), grid, cv=cv, refit=False)
        calls = {
            OURS: partial(sweep, data.data, data.target, KS, list(CDIST), cv),
            "GridSearchCV": partial(search.fit, data.data, data.target),
        }
        report(f"{name}, 75 settings, {work}", calls, repeats=5, times=len(KS))


def unfriendly_rows() -> Iterator[tuple[str, Array]]:
    """Yield sets of 12,000 rows, with their names."""
    rng, n = np.random.default_rng(0), 12_000
    for d in (8, 64, 784):
        yield f"noise, d = {d}", rng.standard_normal((n, d), np.float32)
    yield "noise, d = 64, float64", rng.standard_normal((n, 64))
    yield "binary, d = 64", rng.integers(2, size=(n, 64)).astype(np.float32)
    yield "25 grid points, d = 2", rng.integers(5, size=(n, 2)).astype(np.float32)
    yield "20 rows repeated, d = 64", rng.random((20, 64), np.float32)[rng.integers(20, size=n)]


def unfriendly() -> None:
    """10,000 × 2,000 rows that give a bound little to work with."""
    y = np.random.default_rng(1).integers(10, size=10_000)
    for name, rows in unfriendly_rows():
        X, queries = np.split(rows, [len(y)])
        for metric, k in itertools.product(CDIST, (1, 49)):
            check_exact(X, y, queries, k, metric)
            report(f"{name}, {SHORT[metric]}, k = {k}", contenders(X, y, queries, k, metric), 5)


def tree() -> None:
    """A million points in three dimensions."""
    rng = np.random.default_rng(0)
    X, y, queries = rng.random((10**6, 3)), rng.integers(10, size=10**6), rng.random((10**5, 3))
    check_exact(X, y, queries, 5, "euclidean")
    calls = contenders(X, y, queries, 5, "euclidean")
    pair = {name: calls[name] for name in (OURS, "scikit-learn kd-tree")}
    report("1,000,000 × 3, 100,000 queries", pair, 5)


if __name__ == "__main__":
    wanted = ("numba", "scikit-learn", "faiss-cpu", "scikit-learn-intelex")
    versions = sorted(f"{d.name} {d.version}" for d in distributions() if d.name in wanted)
    print(f"{hardware()}; {8 * WIDTH}-bit vectors{' with VNNI' * VNNI}; {', '.join(versions)}\n")
    print("| work | knnlab, ms | peers, ms | against the fastest | range |\n|---|--:|---|--:|--:|")
    for table in (usps, mnist, text, sweeps, tree, unfriendly):
        if sys.argv[1:] in ([], [table.__name__]):
            table()
