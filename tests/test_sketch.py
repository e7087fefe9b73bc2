"""The L2 search by sketches, and rows kept in their own small type."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_exactness import KINDS, QUERIES, assert_same, brute_force

from knn_core import KNNClassifier, KNNRegressor
from knn_fast import spaces
from knn_fast.compiled import sketch
from knn_fast.compiled.coded_scan import SketchScan


def near_a_subspace(rng, n, d=400):
    return rng.normal(size=(n, 6)) @ rng.normal(size=(6, d)) + rng.normal(size=(n, d)) / 20


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from(list(KINDS)), st.integers(1, 9), st.booleans(), st.integers(0, 2**32 - 1))
def test_any_sketch_gives_the_exact_neighbours(kind, k, keeps_all, seed):
    """With as many features as a sketch has, the bound is tight, and only its slack saves it."""
    rng, d = np.random.default_rng(seed), sketch.LENGTH if keeps_all else 150
    X, queries = np.split(KINDS[kind](rng, (200 + QUERIES, d)), [200])
    basis = np.linalg.qr(rng.normal(size=(d, sketch.LENGTH)))[0].astype(np.float32)
    centre = X[0].astype(float)
    unit = max(float(np.abs(X - centre).max()), 1e-100)
    scan = SketchScan(X, sketch.Sketcher(centre, unit, basis), 1)
    keys, best = np.full((QUERIES, k), np.inf), np.zeros((QUERIES, k), np.intp)
    scan(queries.astype(float), keys, best, np.zeros(1, np.uint8))
    assert_same((np.sqrt(keys), best), brute_force(X, queries, k, "euclidean"))


def test_a_large_search_takes_the_sketch_and_stays_exact():
    rows = near_a_subspace(np.random.default_rng(0), 11_500).astype(np.float32)
    rows[5000:5100] = rows[:100]  # ties
    rows[-1] *= 1e9
    X, queries = np.split(rows, [10_000])
    model = KNNClassifier(3, algorithm="brute").fit(X, np.zeros(len(X)))
    distances, found = model.kneighbors(queries)
    assert isinstance(model.search_._index.sketch(None), SketchScan)
    assert_same((distances[-100:], found[-100:]), brute_force(X, queries[-100:], 3, "euclidean"))


def test_a_sample_shows_where_the_bound_would_not_pay():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(3000, 400))
    assert sketch.fit_sketcher(near_a_subspace(rng, 3000)) is not None
    assert sketch.fit_sketcher(noise) is None
    assert sketch.fit_sketcher(np.ones((3000, 400))) is None
    two_far_clouds = noise + 5 * rng.integers(2, size=(3000, 1))
    assert sketch.fit_sketcher(two_far_clouds) is None


@pytest.mark.parametrize("algorithm", ["auto", "numpy", "brute", "kd_tree"])
@pytest.mark.parametrize("metric", ["l2", "l1", "chebyshev", "cosine", "hamming", "mahalanobis"])
@pytest.mark.parametrize(("dtype", "size"), [("bool", 1), ("uint8", 1), ("int8", 4), ("uint16", 4)])
def test_small_integers_stay_small_and_give_the_same_bits(dtype, size, metric, algorithm):
    rng = np.random.default_rng(0)
    rows = rng.integers(2 if dtype == "bool" else 2**16, size=(220, 11)).astype(dtype)
    X, queries, y = rows[:200], rows[200:], rng.random(200)
    small = KNNRegressor(4, metric=metric, algorithm=algorithm).fit(X, y)
    wide = KNNRegressor(4, metric=metric, algorithm="numpy").fit(X.astype(float), y)
    assert_same(small.kneighbors(queries), wide.kneighbors(queries.astype(float)))
    if metric not in ("cosine", "mahalanobis"):
        assert small.search_.rows.itemsize == size


@pytest.mark.parametrize("kind", KINDS)
def test_compiled_unit_rows_have_the_bits_of_numpys(kind, monkeypatch):
    X = KINDS[kind](np.random.default_rng(0), (40, 19))
    X[3] = 0
    expected = spaces.UnitLength(X)(X)
    monkeypatch.setattr(spaces, "FEW_VALUES", 0)
    np.testing.assert_array_equal(spaces.UnitLength(X)(X), expected)
