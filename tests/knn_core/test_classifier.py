import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from knn_core import (
    KNNClassifier,
    KNNRegressor,
    Whitener,
    make_search,
    neighbor_weights,
    pairwise_distances,
)
from knnlab import ImageKNNClassifier


@parametrize_with_checks(
    [
        KNNClassifier(),
        KNNClassifier(3, metric="mahalanobis", weights="distance"),
        KNNClassifier(4, metric="chebyshev", tie_break="lowest", algorithm="brute"),
        KNNClassifier(metric="minkowski", p=3, algorithm="kd_tree"),
        KNNClassifier(metric="precomputed"),
        KNNClassifier(algorithm="numpy"),
        KNNRegressor(),
        KNNRegressor(3, weights="distance", p=1),
        ImageKNNClassifier((1, -1), n_neighbors=3),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    if estimator.metric == "precomputed" and check.func.__name__ == "check_estimators_nan_inf":
        pytest.skip("this check passes features where distances are needed")
    check(estimator)


@pytest.mark.parametrize("names", [("B", "A"), ("A", "B"), (9, 1), (True, False)])
def test_a_tie_goes_to_the_nearest_whatever_the_names(names):
    model = KNNClassifier(2).fit([[0], [3]], names)
    assert model.predict([[1]])[0] == names[0]
    assert model.classes_[model.predict_proba([[1]]).argmax()] == names[0]
    assert model.set_params(tie_break="lowest").predict([[1]])[0] == min(names)


def test_an_exact_match_wins_under_distance_weights():
    model = KNNClassifier(3, weights="distance").fit([[0], [1e-9], [-1e-9]], list("abb"))
    assert model.predict_proba([[0]]).tolist() == [[1, 0]]
    weights = neighbor_weights(np.array([[2, 4], [1e-308, 1]]), "distance")
    assert weights.tolist() == [[0.5, 0.25], [1, 0]]  # no sum of weights can overflow


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_same_as_scikit_learn_where_nothing_ties(weights):
    rng = np.random.default_rng(0)
    X, y, queries = rng.normal(size=(200, 5)), rng.integers(4, size=200), rng.normal(size=(90, 5))
    ours = KNNClassifier(6, weights=weights, tie_break="lowest").fit(X, y)
    theirs = KNeighborsClassifier(6, weights=weights).fit(X, y)
    for X_test in (queries, None):
        np.testing.assert_array_equal(ours.predict(X_test), theirs.predict(X_test))
        np.testing.assert_allclose(ours.predict_proba(X_test), theirs.predict_proba(X_test))


def test_the_textbook_example():
    def nearest(p):
        return pairwise_distances([[1, 1]], [[5, 1], [4, 4]], "minkowski", p=p).argmin()

    assert [nearest(p) for p in (1, 2, 3, 4)] == [0, 0, 1, 1]


def test_mahalanobis_follows_the_formula_in_any_units(dataset):
    X = dataset("wine").data
    expected = cdist(X[:9], X, "mahalanobis", VI=np.linalg.inv(np.cov(X.T)))
    for rows in (X, X * 10.0 ** np.arange(-60, 70, 10), np.column_stack([X, X[:, 0], X[:, 0] * 0])):
        np.testing.assert_allclose(
            pairwise_distances(rows[:9], rows, "mahalanobis"), expected, 1e-7
        )


def test_mahalanobis_on_a_singular_covariance(dataset):
    X, y = dataset("digits").data, dataset("digits").target
    assert np.count_nonzero(Whitener(X).matrix.any(axis=0)) == 61
    assert KNNClassifier(3, metric="mahalanobis").fit(X, y).score(None, y) > 0.94


def test_whitening_fewer_rows_than_features():
    X = np.random.default_rng(0).normal(size=(20, 500))
    np.testing.assert_allclose(np.cov(Whitener(X)(X).T), np.diag([1] * 19 + [0]), atol=1e-9)


def test_whitening_many_rows_rounds_as_whitening_few():
    X = np.random.default_rng(0).normal(size=(3000, 90))
    search = make_search(X, "mahalanobis", algorithm="brute")
    distances, indices = search.kneighbors(X[-3:], 1)
    assert (distances.tolist(), indices.tolist()) == ([[0]] * 3, [[2997], [2998], [2999]])
    np.testing.assert_array_equal(search.index.X[-3:], search.whitener(X[-3:]))


def test_frames_pipelines_and_pickles(dataset):
    wine = dataset("wine")
    X, y = pd.DataFrame(wine.data).add_prefix("x"), np.array(list("甲乙丙"))[wine.target]
    pipeline = make_pipeline(StandardScaler(), KNNClassifier(algorithm="brute"))
    search = GridSearchCV(pipeline, {"knnclassifier__n_neighbors": [1, 9]}).fit(X, y)
    expected = search.predict(X)
    assert search.best_score_ > 0.94
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), expected)


def test_fit_keeps_its_own_copy():
    X = np.array([[0.0], [9.0]])
    model = KNNClassifier(1).fit(X, ["near", "far"])
    X[:] = X[::-1].copy()
    assert model.predict([[1]])[0] == "near"


ROWS = [[0, 0], [1, 1], [2, 2]]


@pytest.mark.parametrize(
    ("options", "train", "query", "message"),
    [
        ({}, [[0, 0], [1, np.nan], [2, 2]], ROWS, "nan at row 1, column 1"),
        ({}, [[0, 0], [None, 1], [2, 2]], ROWS, "nan at row 1, column 0"),
        ({}, ROWS, [[np.inf, 0]], "inf at row 0, column 0"),
        ({}, ROWS, [[0, 1e200]], "1e.200 at row 0, column 1.*too large"),
        ({}, ROWS, np.empty((0, 2)), "0 sample"),
        ({}, ROWS, [[1, 2, 3]], "3 features.*2 features"),
        ({"n_neighbors": 4}, ROWS, ROWS, "k = 4 is more than the 3 training rows"),
        ({"n_neighbors": 3}, ROWS, None, "k = 3 is more than the 2 training rows"),
        ({"n_neighbors": 1.5}, ROWS, ROWS, "whole number >= 1, got 1.5"),
        ({"metric": "cosin"}, ROWS, ROWS, "unknown metric 'cosin'; choose from euclidean"),
        ({"metric": "minkowski", "p": 0.5}, ROWS, ROWS, "p must be a number >= 1, got 0.5"),
        ({"weights": "near"}, ROWS, ROWS, "unknown weights"),
        ({"n_jobs": 0}, ROWS, ROWS, "n_jobs"),
    ],
)
def test_errors_name_the_cause(options, train, query, message):
    with pytest.raises(ValueError, match=message):
        KNNClassifier(**{"n_neighbors": 1} | options).fit(train, [0, 1, 0]).predict(query)


@pytest.mark.parametrize("dtype", [str, object, np.float16, ">f8", "timedelta64[s]"])
def test_rows_of_any_type_that_holds_numbers_are_taken(dtype):
    X_train, queries = np.array([[0], [9]]).astype(dtype), np.array([[7]]).astype(dtype)
    assert KNNClassifier(np.uint64(1)).fit(X_train, ["a", "b"]).predict(queries).tolist() == ["b"]


def test_an_exact_match_votes_alone_beside_the_least_of_distances():
    model = KNNClassifier(2, weights="distance", p=1).fit([[0], [1e-290]], [0, 1])
    assert model.predict_proba([[0]]).tolist() == [[1, 0]]


@pytest.mark.parametrize("algorithm", ["auto", "numpy"])
@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_a_bad_n_jobs_under_any_algorithm(algorithm, n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        KNNClassifier(1, algorithm=algorithm, n_jobs=n_jobs).fit([[0]], [0])


def test_a_fitted_model_shows_its_training_rows():
    model = KNNClassifier(1).fit([[0, 1], [2, 3], [4, 5]], ["B", "A", "B"])
    assert model.X_train_.tolist() == [[0, 1], [2, 3], [4, 5]]
    assert model.y_train_.tolist() == ["B", "A", "B"]
    assert not hasattr(KNNClassifier(), "y_train_")
