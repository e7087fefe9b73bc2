"""The L2 search that needs no compiler gives the definition's bits."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import knn_core
from knn_fast.uncompiled import SPAN, Products


@given(
    seed=st.integers(0, 999),
    d=st.sampled_from([1, 3, 40, SPAN + 7]),
    unit=st.sampled_from([1, 1, 1e-21, 1e-44, 1e-170, 1e15, 1e18, 1e100]),
    apart=st.sampled_from([0, 1e2, 1e4, 1e9]),
    dtype=st.sampled_from([np.float32, np.float64]),
    k=st.sampled_from([1, 7, 60]),
)
def test_clusters_that_float32_cannot_tell_apart(seed, d, unit, apart, dtype, k):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 3, (76, d)) + apart * rng.normal(size=(6, d))[np.arange(76) % 6]
    rows = (unit * rows).astype(dtype if 1e-30 < unit < 1e20 else float)
    X, queries = np.split(rows, [60])
    expected = knn_core.nearest(
        queries.astype(float), X.astype(float), knn_core.squared_euclidean, k
    )
    np.testing.assert_array_equal(Products(X, None).search(queries, k, None), expected)


def test_small_integers_do_not_wrap_round():
    for dtype in (np.uint8, np.int16, bool):
        X = np.random.default_rng(0).integers(-30_000, 30_000, (90, 9)).astype(dtype)
        expected = knn_core.nearest(X.astype(float), X.astype(float), knn_core.squared_euclidean, 4)
        np.testing.assert_array_equal(Products(X, 1).search(X, 4, 1), expected)


def test_few_candidates_are_left():
    X = np.random.default_rng(0).normal(1e6, 1, (500, 30))
    assert Products(X[:400], 1).candidates(X[400:], 5).sum(axis=1).mean() < 6
