"""Interfaces beside the plain search, each against what a user would call instead."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from knn_core import KNNClassifier, pairwise_distances
from knnlab import load_dataset, read_table, select, sweep
from knnlab.system.timing import race

from .contenders import Array

Work = Callable[[], object]
Row = tuple[str, Work, str, Work]  # the work, our way to do it, the peer, and its way
USPS_TRAIN = 7291


def classify(model: BaseEstimator, X: Array, y: Array, queries: Array) -> Array:
    return model.fit(X, y).predict(queries)


def search(name: str, X: Array, y: Array, queries: Array, metric: str) -> Row:
    ours = partial(classify, KNNClassifier(metric=metric), X, y, queries)
    peer = partial(classify, KNeighborsClassifier(metric=metric, n_jobs=-1), X, y, queries)
    return name, ours, "scikit-learn", peer


def searches(rng: np.random.Generator) -> Iterator[Row]:
    usps = load_dataset("usps")
    X, queries = np.split(usps.data.astype(float), [USPS_TRAIN])
    y = usps.target[:USPS_TRAIN]
    for metric in ("euclidean", "cosine", "manhattan"):
        ours = partial(pairwise_distances, queries[:500], X, metric)
        peer = partial(metrics.pairwise_distances, queries[:500], X, metric)
        yield f"`pairwise_distances`, 500 × 7291 × 256, {metric}", ours, "scikit-learn", peer
    wide, others = rng.normal(size=(2, 150, 20_000))
    yield search("150 rows and queries of 20,000 features", wide, y[:150], others, "euclidean")
    among, to = (metrics.pairwise_distances(rows, X[:4000]) for rows in (X[:4000], queries))
    yield search("`precomputed`, 2007 × 4000", among, y[:4000], to, "precomputed")
    yield search("Hamming, USPS in black and white", X > 0.5, y, queries > 0.5, "hamming")
    mnist = load_dataset("mnist")
    X, queries = np.split(mnist.data.astype(np.float32) / 255, [mnist.n_train])
    cosine, l2 = (
        partial(classify, KNNClassifier(3, metric=metric), X, mnist.target[: len(X)], queries)
        for metric in ("cosine", "euclidean")
    )
    yield "cosine, MNIST as float32", cosine, "our own L2", l2


def experiments(rng: np.random.Generator, folder: Path) -> Iterator[Row]:
    numbers = pd.DataFrame(rng.normal(size=(50_000, 50)).round(4)).add_prefix("x")
    file = folder / "numbers.csv"
    numbers.assign(label=rng.integers(0, 3, len(numbers))).to_csv(file, index=False)
    ours, peer = partial(read_table, file), partial(pd.read_csv, file)
    yield "`read_table`, 50,000 × 50", ours, "`pandas.read_csv`", peer

    X, y = make_classification(1000, 20, random_state=0)
    forest = partial(cross_val_score, RandomForestClassifier(), X, y, cv=5)
    yield "`select`, 1000 × 20", partial(select, X, y), "five folds of a forest", forest

    digits = load_dataset("digits")
    X, y = digits.data, digits.target
    scaled = partial(sweep, X, y, [5], ["euclidean"], LeaveOneOut(), scales=["z-score"])
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    refitted = partial(cross_val_score, pipeline, X, y, cv=LeaveOneOut())
    yield "leaving one out with z-scores, digits", scaled, "scikit-learn's pipeline", refitted


def print_row(name: str, ours: Work, peer_name: str, peer: Work) -> None:
    seconds, _ = race({"ours": ours, "peer": peer}, repeats=5, pause=0.1, finalists=2)
    ratio = seconds.peer / seconds.ours
    print(
        f"| {name} | {1e3 * seconds.ours.median():,.0f} | {peer_name} "
        f"{1e3 * seconds.peer.median():,.0f} | **{ratio.median():.2f}×** "
        f"| {ratio.min():.2f}–{ratio.max():.2f} |",
        flush=True,
    )


if __name__ == "__main__":
    print("| work | knnlab, ms | peer, ms | ratio | range |\n|---|--:|---|--:|--:|")
    for row in searches(np.random.default_rng(0)):
        print_row(*row)
    with tempfile.TemporaryDirectory() as scratch:
        for row in experiments(np.random.default_rng(0), Path(scratch)):
            print_row(*row)
