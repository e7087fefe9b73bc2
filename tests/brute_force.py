"""A search that shares nothing with ours, and data that is made to break error bounds."""

import platform

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from knn_core import KNNClassifier

CDIST = {"euclidean": "sqeuclidean", "manhattan": "cityblock", "chebyshev": "chebyshev"}


QUERIES = 14


def one_outlier(rng, shape):
    rows = rng.normal(size=shape)
    rows[rng.integers(shape[0])] *= 1e12
    return rows


def far_queries(rng, shape):
    rows = rng.random(shape)
    rows[-QUERIES:] = rng.normal(size=(QUERIES, shape[1])) * 10.0 ** rng.integers(
        9, size=(QUERIES, 1)
    )
    return rows


def clusters(rng, shape):
    """Distances spread widely, which is when byte codes are chosen for L2."""
    return (
        rng.random(shape) / 20 + rng.integers(2, size=(5, shape[1]))[rng.integers(5, size=shape[0])]
    )


KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "float32": lambda rng, shape: rng.random(shape, np.float32),
    "grid of ties": lambda rng, shape: rng.integers(3, size=shape).astype(float),
    "opposite corners": lambda rng, shape: rng.integers(2, size=(shape[0], 1)) * np.ones(shape),
    "huge offset": lambda rng, shape: rng.normal(size=shape) + 1e12,
    "mixed scales": lambda rng, shape: (
        rng.normal(size=shape) * 10.0 ** rng.integers(-8, 9, shape[1])
    ),
    "near 1e150": lambda rng, shape: rng.normal(size=shape) * 1e150,
    "near 1e-150": lambda rng, shape: rng.normal(size=shape) * 1e-150,
    "squares underflow": lambda rng, shape: rng.normal(size=shape) * 1e-162,
    "subnormal": lambda rng, shape: rng.integers(50, size=shape) * 5e-324,
    "one ulp apart": lambda rng, shape: (
        rng.integers(2, size=shape) + rng.integers(3, size=shape) * 2.0**-52
    ),
    "all equal": lambda rng, shape: np.full(shape, 0.1),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "one outlier": one_outlier,
    "far queries": far_queries,
    "clusters": clusters,
}


def plain_distances(queries, train, metric):
    """SciPy's reduced distances; but on ARM it fuses each square with its addition."""
    queries, train = queries.astype(float), train.astype(float)
    if metric == "euclidean" and platform.machine() in ("arm64", "aarch64", "ARM64"):
        return sum(
            (ours[:, None] - theirs) ** 2 for ours, theirs in zip(queries.T, train.T, strict=True)
        )
    return cdist(queries, train, CDIST[metric])


def brute_force(train, queries, k, metric, leave_out=False):
    distances = plain_distances(queries, train, metric)
    if leave_out:
        np.fill_diagonal(distances, np.inf)
    found = distances.argsort(axis=1, kind="stable")[:, :k]
    distances = np.take_along_axis(distances, found, axis=1)
    return np.sqrt(distances) if metric == "euclidean" else distances, found


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours[1], theirs[1])
    np.testing.assert_array_equal(ours[0], theirs[0])


def neighbours(train, queries, k, **options):
    return KNNClassifier(k, **options).fit(train, np.zeros(train.shape[0])).kneighbors(queries)


@st.composite
def problems(draw, kind):
    n, d = draw(st.integers(2, 400)), draw(st.sampled_from([1, 2, 3, 7, 8, 9, 33, 70, 300]))
    rows = KINDS[kind](np.random.default_rng(draw(st.integers(0, 999))), (n + QUERIES, d))
    return rows[:n], rows[n:], draw(st.integers(1, min(n - 1, 60)))
