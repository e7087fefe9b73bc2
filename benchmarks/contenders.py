"""Each library's fit plus predict, set up as its fastest exact search."""

from __future__ import annotations

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from knn_core import KNNClassifier

Array = np.ndarray
OURS = "knnlab"
LARGE = 10**7  # values; brute force is slow on so many, and checks fewer queries
CDIST = {"euclidean": "sqeuclidean", "manhattan": "cityblock", "chebyshev": "chebyshev"}


def _faiss(X: Array, y: Array, queries: Array, k: int, metric: str) -> Array:
    import faiss

    kinds = dict(zip(CDIST, (faiss.METRIC_L2, faiss.METRIC_L1, faiss.METRIC_Linf), strict=True))
    if metric == "cosine":
        _, found = faiss.knn(normalize(queries), normalize(X), k, faiss.METRIC_INNER_PRODUCT)
    else:
        _, found = faiss.knn(queries, X, k, metric=kinds[metric])
    classes = y.max() + 1
    slots = y[found] + classes * np.arange(len(queries))[:, None]
    votes = np.bincount(slots.ravel(), minlength=classes * len(queries))
    return votes.reshape(-1, classes).argmax(axis=1)


def contenders(
    X: Array, y: Array, queries: Array, k: int, metric: str
) -> dict[str, Callable[[], Array]]:
    """Return knnlab and every peer that is installed."""

    def run(kind: type, **options: object) -> Callable[[], Array]:
        return lambda: kind(k, metric=metric, **options).fit(X, y).predict(queries)

    calls = {
        OURS: run(KNNClassifier),
        "scikit-learn": run(KNeighborsClassifier, algorithm="brute", n_jobs=-1),
    }
    if X.shape[1] <= 15:
        calls["scikit-learn kd-tree"] = run(KNeighborsClassifier, algorithm="kd_tree", n_jobs=-1)
    if find_spec("faiss"):
        calls["faiss"] = lambda: _faiss(X, y, queries, k, metric)
    if find_spec("sklearnex"):
        from sklearnex.neighbors import KNeighborsClassifier as Intel

        calls["intelex"] = run(Intel, algorithm="brute")
    return calls


def check_exact(X: Array, y: Array, queries: Array, k: int, metric: str) -> None:
    """Hold knnlab's neighbours of a sample of the queries against SciPy's brute force."""
    step = max(1, len(queries) // (25 if X.size >= LARGE else 200))
    found = KNNClassifier(k, metric=metric).fit(X, y).kneighbors(queries, return_distance=False)
    rows = X.astype(np.float64)
    for query, indices in zip(queries[::step], found[::step], strict=True):
        distances = cdist(query[None].astype(np.float64), rows, CDIST[metric])[0]
        near = np.flatnonzero(distances <= np.partition(distances, k - 1)[k - 1])
        if not np.array_equal(indices, near[distances[near].argsort(kind="stable")[:k]]):
            raise AssertionError(f"wrong neighbours for {metric}, k = {k}")
