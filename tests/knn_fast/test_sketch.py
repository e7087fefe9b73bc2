"""The searches by sketches and by planes, and rows kept in their own small type."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_core import KNNClassifier, KNNRegressor, unit_length
from knn_fast import dense_search
from knn_fast.compiled import planes, ranking
from knn_fast.compiled.coded_scan import CodedScan
from knn_fast.compiled.sketch import CODED, LENGTH, Sketcher, fit_sketcher
from knn_fast.compiled.transforms import UnitRows
from knnlab.system.timing import peak_megabytes
from tests.brute_force import KINDS, QUERIES, assert_same, brute_force

pytestmark = pytest.mark.slow


def near_a_subspace(rng, n, d=400):
    return rng.normal(size=(n, 6)) @ rng.normal(size=(6, d)) + rng.normal(size=(n, d)) / 20


def by_definition(X, queries, k, metric):
    model = KNNRegressor(k, metric=metric, algorithm="numpy")
    return model.fit(X, np.zeros(len(X))).kneighbors(queries)


@settings(max_examples=120)
@given(
    st.sampled_from(list(KINDS)),
    st.integers(1, 9),
    st.sampled_from([CODED, LENGTH, 150]),
    st.sampled_from([1.0, 2.0]),
    st.integers(0, 2**32 - 1),
)
def test_any_sketch_gives_the_exact_neighbours(kind, k, d, p, seed):
    """With no more features than a sketch has, the bound is tight, and only its slack saves it."""
    rng, length = np.random.default_rng(seed), min(d, LENGTH)
    X, queries = np.split(KINDS[kind](rng, (200 + QUERIES, d)), [200])
    if p == 2:
        basis = np.linalg.qr(rng.normal(size=(d, length)))[0]
    else:
        basis = np.eye(length)[np.arange(d) % length] * rng.choice([-1, 1], size=(d, 1))
    centre = X[0].astype(float)
    unit = max(float(np.abs(X - centre).max()), 1e-100)
    scan = CodedScan(X, p, 1, Sketcher(p, centre, unit, basis.astype(np.float32)))
    distances, indices = scan(queries.astype(float), k)
    if p == 2:
        assert_same((np.sqrt(distances), indices), brute_force(X, queries, k, "euclidean"))
    else:
        assert_same((distances, indices), brute_force(X, queries, k, "manhattan"))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_a_large_search_takes_the_sketch_and_stays_exact(metric):
    rows = near_a_subspace(np.random.default_rng(0), 11_600).astype(np.float32)
    rows[5000:5100] = rows[9000:9100] = rows[-100:]  # ties, in two chunks
    rows[-1] *= 1e9
    rows[[7, -2]] = 0
    X, queries = np.split(rows, [10_100])
    model = KNNClassifier(3, metric=metric, algorithm="brute").fit(X, np.zeros(len(X)))
    distances, found = model.kneighbors(queries)
    assert model.search_.index.engines["sketch"].sketcher is not None
    assert isinstance(model.search_.index.X, UnitRows) == (metric == "cosine")
    assert_same((distances[-150:], found[-150:]), by_definition(X, queries[-150:], 3, metric))


@pytest.mark.parametrize("p", [1.0, 2.0])
def test_a_sample_shows_where_the_bound_would_not_pay(p):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(3000, 400))
    assert fit_sketcher(near_a_subspace(rng, 3000), p) is not None
    assert fit_sketcher(noise, p) is None
    assert fit_sketcher(np.ones((3000, 400)), p) is None
    two_far_clouds = noise + 5 * rng.integers(2, size=(3000, 1))
    assert fit_sketcher(two_far_clouds, p) is None


@pytest.mark.parametrize("n", [63, 64, 65, 511, 512, 513, planes.CHUNK, planes.CHUNK + 1, 20_000])
@pytest.mark.parametrize("d", [3, 65])
def test_planes_lose_no_row_at_their_edges(n, d):
    X = np.random.default_rng(n).normal(size=(n, d)).clip(-1.5, 1.5)
    edges = [row for row in (0, 63, 64, 255, 256, 511, 512, 8191, 8192, n - 1) if row < n]
    queries = X[edges] + 0.01
    model = KNNRegressor(3, metric="chebyshev", algorithm="brute").fit(X, np.zeros(n))
    assert_same(model.kneighbors(queries), brute_force(X, queries, 3, "chebyshev"))


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
@pytest.mark.parametrize("k", [ranking.SHORT, ranking.SHORT + 1, 700])
def test_short_and_long_heaps_break_ties_alike(k, metric):
    X, queries = np.split(np.random.default_rng(0).integers(4, size=(720, 5)) / 3, [700])
    model = KNNRegressor(k, metric=metric, algorithm="brute").fit(X, np.zeros(len(X)))
    assert_same(model.kneighbors(queries), brute_force(X, queries, k, metric))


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
    assert small.search_.X_train.dtype == dtype
    if algorithm == "brute" and metric in ("l2", "l1", "chebyshev"):
        assert small.search_.index.X.itemsize == size


@pytest.mark.parametrize("kind", KINDS)
def test_compiled_unit_rows_have_the_bits_of_numpys(kind):
    X = KINDS[kind](np.random.default_rng(0), (40, 19))
    X[3] = 0
    np.testing.assert_array_equal(UnitRows(X)[:], unit_length(X.astype(float), is_query=False))


@pytest.mark.parametrize("algorithm", ["auto", "numpy", "brute", "kd_tree"])
@pytest.mark.parametrize("d", [1, 5, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_unit_rows_that_are_not_spelt_out_give_the_same_neighbours(kind, d, algorithm, monkeypatch):
    X, queries = np.split(KINDS[kind](np.random.default_rng(0), (110, d)), [100])
    X[3] = queries[2] = 0
    expected = [by_definition(X, X_test, 4, "cosine") for X_test in (queries, None)]
    monkeypatch.setattr(dense_search, "FEW_VALUES", 0)
    model = KNNRegressor(4, metric="cosine", algorithm=algorithm).fit(X, np.zeros(len(X)))
    X[:] = 1  # the model has its own copy
    model = pickle.loads(pickle.dumps(model))
    assert_same(model.kneighbors(queries), expected[0])
    assert_same(model.kneighbors(), expected[1])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
def test_many_bytes_are_never_held_as_float64(metric):
    X = np.random.default_rng(0).integers(256, size=(40_000, 200), dtype=np.uint8)
    model = KNNRegressor(metric=metric, algorithm="brute", n_jobs=2)

    def work():
        model.fit(X, np.zeros(len(X))).predict(X[:20])

    work()  # compiles
    assert peak_megabytes(work) < 6 * X.nbytes / 1e6


@pytest.mark.parametrize("shape", [(20, 50_000), (500_000, 2)])
def test_planes_and_codes_stay_in_proportion_to_odd_shapes(shape):
    X = np.random.default_rng(0).random(shape)
    model = KNNRegressor(metric="chebyshev", algorithm="brute")

    def work():
        model.fit(X, np.zeros(len(X), np.uint8)).predict(X[:2])

    work()  # compiles
    assert peak_megabytes(work) < 5 * X.nbytes / 1e6
