"""The engines for whole tables, wide rows and two-valued rows give NumPy's bits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knn_core
from knn_core import KNNClassifier, pairwise_distances
from knn_fast import dense_search, fallback


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    monkeypatch.setattr(fallback, "TINY", 0)
    yield
    assert fallback.failures == []


def assert_same_neighbours(X, queries, metric):
    fast, plain = (
        KNNClassifier(7, metric=metric, algorithm=algorithm).fit(X, np.zeros(len(X)))
        for algorithm in ("auto", "numpy")
    )
    np.testing.assert_array_equal(fast.kneighbors(queries), plain.kneighbors(queries))


@pytest.mark.parametrize("metric", knn_core.METRICS)
@pytest.mark.parametrize(("m", "n", "d"), [(1, 3, 1), (5, 13, 7), (131, 77, 300), (9, 301, 3)])
def test_pairwise_distances(metric, m, n, d):
    rng = np.random.default_rng(0)
    queries, X = np.split(rng.normal(size=(m + n, d)) * rng.lognormal(0, 5, d), [m])
    plain = knn_core.Search(X, metric, 2).distances(queries)
    np.testing.assert_array_equal(pairwise_distances(queries, X, metric), plain)


@pytest.mark.parametrize("metric", knn_core.LP_NAMES.values())
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_few_wide_rows_with_ties(metric, dtype):
    rows = (3 * np.random.default_rng(0).random((20, dense_search.MANY_FEATURES + 1))).astype(dtype)
    assert_same_neighbours(np.vstack([rows[5:], rows[5:]]), rows[:10], metric)


@pytest.mark.parametrize(
    ("values", "of_queries"),
    [
        ([False, True], [False, True]),
        ([-1.5, 4.0], [-1.5, 4.0]),
        ([0, 1], [0, 1, 2]),
        ([0, 1, 2], [0, 2]),
        ([3], [3, 4]),
    ],
)
def test_hamming(values, of_queries):
    rng = np.random.default_rng(0)
    X, queries = rng.choice(values, (200, 23)), rng.choice(of_queries, (40, 23))
    assert_same_neighbours(X, queries, "hamming")


def test_hamming_searches_again_with_other_queries():
    rng = np.random.default_rng(0)
    X = rng.choice([2, 5], (200, 23))
    fast, plain = (knn_core.make_search(X, "hamming", algorithm=name) for name in ("auto", "numpy"))
    for values in ([2, 5], [2, 5, 7], [5]):
        queries = np.asfortranarray(rng.choice(values, (40, 23)))
        np.testing.assert_array_equal(fast.kneighbors(queries, 3), plain.kneighbors(queries, 3))


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999),
    unit=st.sampled_from([1, 1, 1e-21, 1e-44, 1e-170, 1e18, 1e100]),
    apart=st.sampled_from([0, 1e2, 1e5, 1e9]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_float32_products_lose_no_neighbour_of_wide_rows(seed, unit, apart, dtype):
    """The rows lie in clusters, whose members float32 cannot tell apart."""
    rng, d = np.random.default_rng(seed), dense_search.MANY_FEATURES + 5
    rows = rng.integers(0, 3, (76, d)) + apart * rng.normal(size=(6, d))[np.arange(76) % 6]
    rows = (unit * rows).astype(dtype if 1e-30 < unit < 1e20 else float)
    assert_same_neighbours(rows[:60], rows[60:], "euclidean")


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e160])
@pytest.mark.parametrize("metric", knn_core.LP_NAMES.values())
def test_a_bad_value_among_wide_queries_is_named(bad, metric):
    X, queries = np.random.default_rng(0).normal(size=(2, 20, dense_search.MANY_FEATURES))
    queries[17, 9] = bad if metric == "euclidean" else bad * 1e148
    with pytest.raises(ValueError, match="at row 17, column 9"):
        knn_core.make_search(X, metric).kneighbors(queries, 3)
