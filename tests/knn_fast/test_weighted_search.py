"""`w`, `V` and `VI`, against whole-number arithmetic, which has no rounding."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from knn_core import KNNClassifier, to_dense
from knn_fast.weighted_search import CovarianceSearch, WeightedSearch
from tests.brute_force import KINDS, assert_same, neighbours

ALGORITHMS = ["auto", "numpy", "brute", "kd_tree"]


def first(table, k):
    return table.argsort(axis=1, kind="stable")[:, :k]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    "options",
    [
        *({"p": p, "metric_params": {"w": [2.0]}} for p in (1, 1.5, 2, 3, np.inf)),
        *({"metric": "mahalanobis", "metric_params": {name: [[2.0]]}} for name in ("V", "VI")),
    ],
)
def test_of_two_rows_at_one_distance_the_earlier_wins(options, algorithm):
    for rows in ([[2], [4]], [[4], [2]], [[2], [4], [17]]):
        model = KNNClassifier(1, algorithm=algorithm, **options).fit(rows, list("abb")[: len(rows)])
        assert model.predict([[3]]).tolist() == ["a"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("p", [1, 2])
def test_weights_keep_the_ties_of_whole_numbers(p, form, algorithm):
    X_train, queries = np.split(np.random.default_rng(0).integers(6, size=(500, 4)), [300])
    w = np.array([2, 3, 0, 5])
    exact = (w * abs(queries[:, None] - X_train) ** p).sum(axis=2)
    options = {"p": p, "metric_params": {"w": w}, "algorithm": algorithm}
    distances, indices = neighbours(form(X_train), form(queries), 7, **options)
    np.testing.assert_array_equal(indices, first(exact, 7))
    np.testing.assert_allclose(distances**p, np.sort(exact)[:, :7], rtol=1e-14)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    "VI",
    [[[2, 1, 0], [1, 2, 0], [0, 0, 3]], [[1, 1, 0], [1, 1, 0], [0, 0, 0]]],
    ids=["full", "flat"],
)
def test_a_given_matrix_keeps_the_ties_of_whole_numbers(VI, algorithm):
    X_train, queries = np.split(np.random.default_rng(0).integers(9, size=(500, 3)), [300])
    difference = queries[:, None] - X_train
    exact = np.einsum("mni,ij,mnj->mn", difference, VI, difference)
    options = {"metric": "mahalanobis", "metric_params": {"VI": VI}, "algorithm": algorithm}
    np.testing.assert_array_equal(neighbours(X_train, queries, 7, **options)[1], first(exact, 7))


@pytest.mark.parametrize("name", ["V", "VI", "w"])
@pytest.mark.parametrize("filled", [[0], [0, 1, 50], range(0, 150)], ids=["first", "some", "most"])
@pytest.mark.parametrize("column", [slice(None), 2], ids=["row", "cell"])
def test_a_fill_value_spoils_no_other_row(name, filled, column):
    rng = np.random.default_rng(0)
    X_train, queries = np.split(rng.normal(size=(260, 4)), [200])
    X_train[filled, column] = 1e15
    V = np.diag([1.0, 2, 3, 4]) if name == "w" else np.cov(rng.normal(size=(4, 30)))
    params = {"V": V, "VI": np.linalg.inv(V), "w": 1 / V.diagonal()}
    options = {"metric": "minkowski" if name == "w" else "mahalanobis"}
    distances, indices = neighbours(
        X_train, queries, 5, metric_params={name: params[name]}, **options
    )
    table = cdist(queries, X_train, "mahalanobis", VI=params["VI"])
    np.testing.assert_array_equal(indices, first(table, 5))
    np.testing.assert_allclose(distances, np.sort(table)[:, :5], rtol=1e-12)


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"near 1e150"}))
@given(st.sampled_from([1, 2, 3, np.inf, "VI"]), st.integers(1, 9), st.integers(0, 999))
@settings(max_examples=15)
def test_the_candidates_hold_what_measuring_every_row_finds(kind, p, d, seed):
    rng = np.random.default_rng(seed)
    X_train, queries = np.split(KINDS[kind](rng, (94, d)), [80])
    if p == "VI":
        root = rng.normal(size=(d, rng.integers(1, d + 2))) * 10.0 ** rng.integers(-3, 4, (d, 1))
        search = CovarianceSearch(X_train, root @ root.T, is_inverse=True, algorithm="brute")
    else:
        search = WeightedSearch(X_train, rng.random(d) ** 9 * (rng.random(d) < 0.8), p, "brute")
    everything = search.kneighbors(to_dense(queries), len(X_train))
    assert_same(search.kneighbors(queries, 3), [part[:, :3] for part in everything])


def test_a_singular_covariance_that_was_rounded_still_measures():
    V = [[1, 1 + 1e-9], [1 + 1e-9, 1]]
    options = {"metric": "mahalanobis", "metric_params": {"V": V}}
    distances, indices = neighbours(np.array([[0, 0], [5, 5], [9, 9]]), [[8, 8]], 2, **options)
    assert indices.tolist() == [[2, 1]]
    np.testing.assert_allclose(distances, [[1, 3]])


@pytest.mark.parametrize("k", [1, 5, 60])
def test_among_many_duplicates_the_earliest_win(k):
    X_train, queries = np.split(np.random.default_rng(0).integers(2, size=(900, 4)), [600])
    w = np.array([1, 2, 3, 4])
    exact = first((w * (queries[:, None] - X_train) ** 2).sum(axis=2), k)
    for metric, params in [("minkowski", {"w": w}), ("mahalanobis", {"VI": np.diag(w)})]:
        _, indices = neighbours(X_train, queries, k, metric=metric, metric_params=params)
        np.testing.assert_array_equal(indices, exact)
