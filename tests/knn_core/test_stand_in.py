"""Code written for scikit-learn's kNN, with the import swapped."""

from copy import deepcopy

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import canberra, cdist
from sklearn.metrics import DistanceMetric
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

from knn_core import METRICS, KNNClassifier, KNNRegressor, pairwise_distances
from knnlab.system.timing import peak_megabytes

rng = np.random.default_rng(0)
X, QUERIES, Y = rng.normal(size=(120, 4)), rng.normal(size=(30, 4)), rng.integers(3, size=120)
COVARIANCE = np.cov(rng.normal(size=(4, 9)))


def scaled_manhattan(a, b, factor):
    return factor * np.abs(a - b).sum()


OPTIONS = [
    {"p": 1},
    {"p": 3.5},
    {"p": np.inf},
    {"metric": "euclidean", "p": 1},
    *({"metric": name} for name in ("l1", "l2", "cityblock", "cosine")),
    {"metric": canberra},
    {"metric": scaled_manhattan, "metric_params": {"factor": 2}},
    {"p": None, "metric_params": {"p": 3}},
    {"p": 3, "metric_params": {"w": [1, 0, 2, 9]}},
    {"metric": "mahalanobis", "metric_params": {"VI": np.linalg.inv(COVARIANCE)}},
    {"metric": "mahalanobis", "metric_params": {"V": COVARIANCE}, "algorithm": "ball_tree"},
    {"algorithm": "ball_tree", "leaf_size": 2},
    {"weights": None},
    {"weights": "distance"},
    {"weights": lambda distances: np.exp(-(distances**2))},
]


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "-".join(options))
@pytest.mark.parametrize("queries", [QUERIES, None], ids=["new", "left out"])
def test_the_same_answers(options, queries):
    ours = KNNClassifier(4, tie_break="lowest", **options).fit(X, Y)
    theirs = KNeighborsClassifier(4, **deepcopy(options)).fit(X, Y)
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    for mode in ("connectivity", "distance"):
        a, b = (model.kneighbors_graph(queries, 3, mode) for model in (ours, theirs))
        assert type(a) is type(b)
        np.testing.assert_allclose(a.toarray(), b.toarray(), atol=1e-9)
    for targets in (X[:, 0] * Y, X[:, :2]):
        a, b = (
            kind(4, **deepcopy(options)).fit(X, targets)
            for kind in (KNNRegressor, KNeighborsRegressor)
        )
        np.testing.assert_allclose(a.predict(queries), b.predict(queries), atol=1e-9)


def test_p_alone_changes_the_distance():
    model = KNNClassifier(1, p=1).fit([[0, 0]], [0])
    assert (model.kneighbors([[3, 4]])[0].item(), model.effective_metric_) == (7, "manhattan")
    ours, theirs = (
        GridSearchCV(kind(1), {"p": [1, 2]}).fit(X, Y).cv_results_["mean_test_score"].tolist()
        for kind in (KNNClassifier, KNeighborsClassifier)
    )
    assert ours == theirs != ours[::-1]


def test_hamming_is_the_share_of_features_that_differ():
    rows = np.round(X)
    np.testing.assert_array_equal(
        pairwise_distances(rows, None, "hamming"), cdist(rows, rows, "hamming")
    )


def test_a_row_of_zeros_is_at_cosine_distance_one_from_every_row():
    rows = [[0, 0], [3e-300, 4e-300], [-3e100, -4e100], [0, 0]]
    expected = [[1, 1, 1, 1], [1, 0, 2, 1], [1, 2, 0, 1], [1, 1, 1, 1]]
    np.testing.assert_allclose(pairwise_distances(rows, None, "cosine"), expected, atol=1e-15)
    left_out = KNNClassifier(1, metric="cosine").fit(rows, [0, 1, 0, 1]).kneighbors()[0]
    np.testing.assert_allclose(left_out, 1)


def test_precomputed_distances_are_cut_on_both_sides_in_cross_validation():
    scores = cross_val_score(KNNClassifier(metric="precomputed"), cdist(X, X), Y)
    assert scores.tolist() == cross_val_score(KNNClassifier(), X, Y).tolist()


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan", "chebyshev"])
def test_sparse_rows_stay_sparse(metric):
    rng = np.random.default_rng(0)  # a bare seed would shuffle all 400 million places
    rows = sparse.random_array((2000, 200_000), density=1e-4, format="csr", random_state=rng)
    model = KNNClassifier(metric=metric)
    model.fit(rows[:9], np.arange(9) % 2).predict(None)  # compile first
    assert peak_megabytes(lambda: model.fit(rows, np.arange(2000) % 2).predict(rows[:200])) < 20


@pytest.mark.parametrize(
    ("options", "rows", "y", "message"),
    [
        ({"metric": "jaccard"}, X, Y, "unknown metric 'jaccard'; choose from euclidean"),
        ({"metric_params": {"q": 1}}, X, Y, r"metric_params \['q'\] are not supported"),
        ({"metric": "cosine", "metric_params": {"w": [1] * 4}}, X, Y, "not supported"),
        ({"metric_params": {"w": [1, 2]}}, X, Y, "one weight for each of the 4"),
        ({}, X, np.c_[Y, Y], "y should be a 1d array.*shape .120, 2."),
        ({"metric": "precomputed"}, X**2, Y, "must be square"),
        ({"metric": "precomputed"}, sparse.eye_array(120), Y, "sparse precomputed graph"),
        ({"metric": "mahalanobis"}, sparse.csr_array(X), Y, "would make sparse rows dense"),
        ({"metric": lambda a, b: np.nan}, X, Y, "distance contains NaN"),
        ({"weights": lambda d: -d}, X, Y, "negative"),
        ({"weights": lambda d: 0 * d}, X, Y, "not all zero"),
        ({"weights": lambda d: 1}, X, Y, "shape"),
        (
            {"metric": DistanceMetric.get_metric("euclidean")},
            X,
            Y,
            "unknown metric .*EuclideanDistance",
        ),
    ],
)
def test_what_is_not_supported_is_refused(options, rows, y, message):
    with pytest.raises(ValueError, match=message):
        KNNClassifier(**options).fit(rows, y).predict(None)


@pytest.mark.parametrize("rows", [2, 3000])
def test_an_edited_distance_runs_under_numpy(monkeypatch, rows):
    monkeypatch.setitem(METRICS, "manhattan", lambda a, b: -abs(a[0] - b[0]))
    line = np.arange(rows)[:, None]
    for algorithm, expected in (("numpy", rows - 1), ("auto", 0), ("brute", 0)):
        model = KNNClassifier(1, p=1, algorithm=algorithm).fit(line, line[:, 0] % 2)
        assert model.kneighbors([[0]])[1].item() == expected


def test_a_fitted_search_is_no_training_rows():
    with pytest.raises((TypeError, ValueError), match="NearestNeighbors"):
        KNNClassifier().fit(NearestNeighbors().fit(X), Y)
