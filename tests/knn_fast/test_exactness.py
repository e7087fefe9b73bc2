"""Every search path against a plain brute force, on data made to break the bounds."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from knn_core import METRICS, KNNClassifier, pairwise_distances
from knn_fast.compiled.index import Index
from knn_fast.uncompiled import scipy_scan
from tests.brute_force import CDIST, KINDS, assert_same, brute_force, neighbours, problems

ALGORITHMS = ["numpy", "brute", "kd_tree"]


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data(), metric=st.sampled_from(list(CDIST)))
@settings(max_examples=40)
def test_every_path_gives_the_bits_of_brute_force(kind, data, metric):
    train, queries, k = data.draw(problems(kind))
    expected = brute_force(train, queries, k, metric)
    left_out = brute_force(train, train, k, metric, leave_out=True)
    for algorithm in ALGORITHMS:
        assert_same(neighbours(train, queries, k, metric=metric, algorithm=algorithm), expected)
        assert_same(neighbours(train, None, k, metric=metric, algorithm=algorithm), left_out)
    if metric != "euclidean":
        assert_same(scipy_scan(queries, train, metric, k, None), expected)


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data(), metric=st.sampled_from(sorted({*METRICS, "minkowski"} - {"mahalanobis"})))
@settings(max_examples=20)
def test_sparse_and_fast_give_the_bits_of_the_definition(kind, data, metric):
    train, queries, k = data.draw(problems(kind))
    share, rng = data.draw(st.sampled_from([0.03, 0.3, 1])), np.random.default_rng(0)
    train, queries = (rows * (rng.random(rows.shape) < share) for rows in (train, queries))
    options = {"metric": metric, "p": 3}
    expected = neighbours(train, queries, k, algorithm="numpy", **options)
    for as_train, as_test in itertools.product(
        [np.asarray, sparse.csr_array], [np.asarray, sparse.coo_matrix]
    ):
        assert_same(
            neighbours(as_train(train), as_test(queries), k, algorithm="brute", **options), expected
        )
    left_out = neighbours(train, None, k, algorithm="numpy", **options)
    assert_same(neighbours(sparse.csc_array(train), None, k, **options), left_out)
    plain = neighbours(sparse.csr_array(train), queries, k, algorithm="numpy", **options)
    assert_same(plain, expected)


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data(), p=st.sampled_from([1.01, 1.5, np.float32(3), 7.9, 20, 1000]))
@settings(max_examples=12)
def test_every_path_agrees_for_any_p(kind, data, p):
    train, queries, k = data.draw(problems(kind))
    plain, *others = (neighbours(train, queries, k, p=p, algorithm=a) for a in ALGORITHMS)
    for other in others:
        assert_same(other, plain)


@given(problems("normal"), st.sampled_from([1.01, 1.5, 3, 20]))
@settings(max_examples=20)
def test_general_p_is_the_minkowski_distance(problem, p):
    train, queries, _ = problem
    ours = pairwise_distances(queries, train, "minkowski", p=p)
    np.testing.assert_allclose(ours, cdist(queries, train, "minkowski", p=p), rtol=1e-12)


@pytest.mark.parametrize("metric", CDIST)
@pytest.mark.parametrize("kind", ["normal", "grid of ties", "clusters", "one outlier"])
@pytest.mark.parametrize("d", [3, 40])
def test_many_chunks_and_threads(metric, kind, d):
    train, queries = np.split(KINDS[kind](np.random.default_rng(0), (17_300, d)), [17_000])
    expected = brute_force(train, queries, 30, metric)
    for algorithm, n_jobs in [("brute", 1), ("brute", 3), ("kd_tree", 2), ("auto", None)]:
        ours = neighbours(train, queries, 30, metric=metric, algorithm=algorithm, n_jobs=n_jobs)
        assert_same(ours, expected)


def test_rows_too_long_for_integer_scores(monkeypatch):
    monkeypatch.setattr("knn_fast.compiled.index.MAX_FEATURES", 3)
    rows = np.random.default_rng(0).random((500, 4)) / 10
    for metric in CDIST:
        ours = neighbours(rows, rows, 5, metric=metric, algorithm="brute")
        assert_same(ours, brute_force(rows, rows, 5, metric))


@pytest.mark.parametrize("metric", CDIST)
def test_usps(dataset, metric):
    usps = dataset("usps")
    train, queries = usps.data[: usps.n_train], usps.data[usps.n_train :: 8]
    ours = neighbours(train, queries, 49, metric=metric)
    assert_same(ours, brute_force(train, queries, 49, metric))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
class TestCasesThatOtherLibrariesGetWrong:
    def neighbours(self, algorithm, train, queries, k, **options):
        model = KNNClassifier(k, algorithm=algorithm, **options)
        return model.fit(train, np.arange(len(train)) % 2).kneighbors(queries)

    @pytest.mark.parametrize("offset", [1e8, -1e10])
    def test_shifted_data(self, algorithm, offset):
        rows = np.random.default_rng(0).normal(size=(500, 20)) + offset
        expected = brute_force(rows, rows, 5, "euclidean")
        assert_same(self.neighbours(algorithm, rows, rows, 5), expected)

    @pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
    @pytest.mark.parametrize("metric", [*CDIST, "mahalanobis", "minkowski"])
    def test_distance_to_itself_is_zero(self, algorithm, dtype, metric):
        rows = (np.random.default_rng(0).normal(size=(80, 11)) * 100).astype(dtype)
        distances, found = self.neighbours(algorithm, rows, rows[::-1], 1, metric=metric, p=3)
        assert not distances.any()
        assert found[::-1, 0].tolist() == list(range(80))

    @pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.uint64])
    @pytest.mark.parametrize("metric", CDIST)
    def test_integers_do_not_wrap(self, algorithm, dtype, metric):
        train, query = np.array([[80], [0]], dtype), np.array([[66]], dtype)
        assert self.neighbours(algorithm, train, query, 2, metric=metric)[0].tolist() == [[14, 66]]

    @pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
    def test_large_p(self, algorithm, scale):
        row = np.array([[1, 2, 3, 4]]) * scale
        distance = self.neighbours(algorithm, row, [[0] * 4], 1, metric="minkowski", p=1000)[0]
        assert distance[0, 0] / scale == pytest.approx(4)

    @pytest.mark.parametrize("metric", CDIST)
    def test_fewer_neighbours_are_a_prefix(self, algorithm, metric):
        grid = np.indices((9, 9)).reshape(2, -1).T
        five, twenty = (
            self.neighbours(algorithm, grid, grid, k, metric=metric)[1] for k in (5, 20)
        )
        np.testing.assert_array_equal(five, twenty[:, :5])

    def test_equal_rows_find_each_other(self, algorithm):
        distances, found = self.neighbours(algorithm, [[1], [1], [1], [5]], None, 1)
        assert found.ravel().tolist() == [1, 0, 0, 0]
        assert distances.ravel().tolist() == [0, 0, 0, 4]


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
@pytest.mark.parametrize(
    "options",
    [
        *({"metric": metric} for metric in [*METRICS, "minkowski"]),
        *({"p": p, "metric_params": {"w": np.arange(1.0, 21)}} for p in (1, 2, 3)),
        {"metric": "mahalanobis", "metric_params": {"V": np.diag(np.arange(1.0, 21))}},
    ],
)
@pytest.mark.parametrize("layout", [np.asfortranarray, pd.DataFrame, lambda X: X[::-1, ::-1]])
def test_the_layout_in_memory_changes_nothing(layout, options, algorithm):
    rows = np.random.default_rng(0).normal(size=(320, 20))
    X, queries = layout(rows[:300]), layout(rows[300:])
    expected = neighbours(X, queries, 3, algorithm="numpy", **options)
    assert_same(neighbours(X, queries, 3, algorithm=algorithm, **options), expected)


def test_emitted_code_refuses_an_array_that_it_would_misread():
    rows = np.asfortranarray(np.random.default_rng(0).normal(size=(300, 20)))
    with pytest.raises(TypeError, match="C-ordered"):
        Index(rows, 2.0, "brute").search(rows[:5], 3, 1)
