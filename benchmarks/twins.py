"""What each piece of compiled code gains: a user's whole call with it, and without it.

A piece stays only if it gains 1.5 times, and the answers have the same bits.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy import sparse

from knn_core import KNNClassifier, Search, pairwise_distances
from knn_fast import fallback, weighted_search
from knn_fast.compiled import index
from knn_fast.dense_search import DenseSearch
from knnlab import ImageKNNClassifier, load_dataset
from knnlab.images import distances
from knnlab.system.timing import race

from .contenders import Array

Work = Callable[[], object]
Row = tuple[str, str, Work, AbstractContextManager]  # the piece, the call, and what turns it off

ALL_OFF = patch.object(fallback, "failures", ["turned off"])
NUMPY_TRANSFORM = patch.object(DenseSearch, "_transform", Search.transform)
NO_SKETCH = patch.object(index, "sketch_may_pay", return_value=False)
NO_TREE = patch.object(index, "tree_pays", return_value=False)
NOT_TWO_VALUED = patch.object(DenseSearch, "_are_two_valued", return_value=False)
NUMPY_PRODUCT = patch.object(weighted_search, "attempt", return_value=None)
NUMPY_DISTORTION = patch.object(distances, "attempt", return_value=None)


def search(X: Array, queries: Array, kind: Callable = KNNClassifier, **options: object) -> Work:
    y = np.arange(X.shape[0]) % 3
    return lambda: kind(n_neighbors=5, **options).fit(X, y).kneighbors(queries)


def on_usps() -> Iterator[Row]:
    usps = load_dataset("usps")
    X, queries = np.split(usps.data, [usps.n_train])
    call = partial(search, X, queries)
    yield "integer codes", "USPS, L2", call(), ALL_OFF
    yield "integer codes", "USPS, L1", call(metric="manhattan"), ALL_OFF
    yield "integer codes", "200 queries of USPS, p = 3", search(X, queries[:200], p=3), ALL_OFF
    yield "bit masks", "USPS, L∞", call(metric="chebyshev"), ALL_OFF
    yield "rows of length 1", "USPS, cosine", call(metric="cosine"), NUMPY_TRANSFORM
    yield "whitening", "USPS, Mahalanobis", call(metric="mahalanobis"), NUMPY_TRANSFORM
    given = call(metric="mahalanobis", metric_params={"V": np.cov(X.T)})
    yield "whitening", "the same with `V` given", given, NUMPY_PRODUCT
    table = partial(pairwise_distances, queries[:500], X)
    yield "all pairs", "`pairwise_distances`, 500 × 7291 × 256", table, ALL_OFF
    yield "all pairs", "USPS, Hamming", call(metric="hamming"), ALL_OFF
    binary = search(X > 0.5, queries > 0.5, metric="hamming")
    yield "Hamming as L1", "USPS in black and white", binary, NOT_TWO_VALUED
    images = search(X, queries[:200], ImageKNNClassifier, metric="idm")
    yield "distortion", '200 queries of USPS, `"idm"`', images, NUMPY_DISTORTION


def on_others(rng: np.random.Generator) -> Iterator[Row]:
    mnist = load_dataset("mnist")
    X, queries = np.split(mnist.data, [mnist.n_train])
    yield "sketches", "MNIST, L2", search(X, queries), NO_SKETCH
    yield "sketches", "MNIST, L1", search(X, queries, metric="manhattan"), NO_SKETCH
    wide = search(*rng.normal(size=(2, 150, 20_000)))
    yield "wide rows", "150 rows and queries of 20,000 features", wide, ALL_OFF
    points = search(rng.random((300_000, 3)), rng.random((30_000, 3)))
    yield "kd-tree", "300,000 × 3, 30,000 queries", points, NO_TREE
    words = sparse.random_array((5500, 20_000), density=0.005, format="csr", rng=rng)
    documents = search(words[:5000], words[5000:], metric="cosine")
    yield "sparse rows", "5,000 × 20,000, 500 queries, cosine", documents, ALL_OFF


def print_row(piece: str, name: str, work: Work, turned_off: AbstractContextManager) -> None:
    def without() -> object:
        with turned_off:
            return work()

    np.testing.assert_array_equal(work(), without())
    seconds, _ = race({"on": work, "off": without}, repeats=5, pause=0.1, finalists=2)
    ratio = seconds.off / seconds.on
    print(
        f"| {piece} | {name} | {1e3 * seconds.on.median():,.0f} | **{ratio.median():.1f}×** "
        f"| {ratio.min():.1f}–{ratio.max():.1f} |",
        flush=True,
    )


if __name__ == "__main__":
    print("| piece | call | ms | gain | range |\n|---|---|--:|--:|--:|")
    for row in (*on_usps(), *on_others(np.random.default_rng(0))):
        print_row(*row)
