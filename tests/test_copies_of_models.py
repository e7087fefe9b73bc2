"""A copy of a model answers as the model does, however the model came to be."""

import copy
import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone

from knn_core import METRICS, KNNClassifier, KNNRegressor
from knnlab import ImageKNNClassifier, Preparer
from tests import DATA

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
RELEASED = DATA / "released"
SEEDS = st.integers(0, 2**32 - 1)
ROWS, FEATURES = 40, 16


def weighted_gaps(a, b, w):
    return float(np.abs(a - b) @ w)


def weights(rng):
    return {"w": rng.uniform(0.1, 10, FEATURES)}


def covariance(rng):
    return np.diag(weights(rng)["w"])


SEARCHES = {
    **{name: lambda rng, name=name: {"metric": name} for name in METRICS},
    "p=3": lambda rng: {"p": 3},
    "numpy": lambda rng: {"algorithm": "numpy"},
    "tree": lambda rng: {"algorithm": "kd_tree"},
    "w": lambda rng: {"metric_params": weights(rng)},
    "V": lambda rng: {"metric": "mahalanobis", "metric_params": {"V": covariance(rng)}},
    "VI": lambda rng: {"metric": "mahalanobis", "metric_params": {"VI": covariance(rng)}},
    "function": lambda rng: {"metric": weighted_gaps, "metric_params": weights(rng)},
    "precomputed": lambda rng: {"metric": "precomputed"},
    "sparse": lambda rng: {},
    "sparse cosine": lambda rng: {"metric": "cosine"},
    "sparse w": lambda rng: {"metric_params": weights(rng)},
}


def rows_for(model, rng, count=ROWS):
    is_precomputed = getattr(model, "metric", None) == "precomputed"
    width = ROWS if is_precomputed else getattr(model, "n_features_in_", FEATURES)
    return rng.uniform(0, 9, (count, width)).round(1)


def answers(model, queries):
    found = [model.predict(queries)]
    if hasattr(model, "predict_proba"):
        found.append(model.predict_proba(queries))
    if hasattr(model, "kneighbors"):
        found += [*model.kneighbors(queries), *model.kneighbors()]
    return found


def assert_copies_answer(model, queries, expected):
    stored = pickle.loads(pickle.dumps(model))
    copies = copy.copy(model), copy.deepcopy(model), stored, pickle.loads(pickle.dumps(stored))
    for each in (model, *copies):
        np.testing.assert_equal(answers(each, queries), expected)


def assert_copies_outlast_changes(model, X, queries, rng):
    """The caller goes on to use the arrays that it gave to the model."""
    y = np.arange(ROWS) % 3
    expected = answers(model.fit(X, y), queries)
    given = [y, X.data if sparse.issparse(X) else X]
    given += (getattr(model, "metric_params", None) or {}).values()
    for array in given:
        array *= rng.integers(1, 50, array.shape)
    assert_copies_answer(model, queries, expected)


@pytest.mark.parametrize("search", SEARCHES)
@settings(max_examples=4)
@given(seed=SEEDS, kind=st.sampled_from([KNNClassifier, KNNRegressor]), is_refitted=st.booleans())
def test_every_kind_of_search(search, seed, kind, is_refitted):
    rng = np.random.default_rng(seed)
    model = kind(3, weights="distance", **SEARCHES[search](rng))
    if is_refitted:
        model.fit(rows_for(model, rng), rng.integers(0, 4, ROWS))
    X = rows_for(model, rng)
    if search.startswith("sparse"):
        X = sparse.csr_array(X * (X > 4))
    assert_copies_outlast_changes(model, X, rows_for(model, rng, 10), rng)


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["hyperplane", "tangent", "idm", "combined"])
@settings(max_examples=2)
@given(seed=SEEDS, dtype=st.sampled_from([np.float32, np.float64]))
def test_every_kind_of_search_for_images(metric, seed, dtype):
    rng = np.random.default_rng(seed)
    model = ImageKNNClassifier(metric=metric, n_neighbors=3)
    X = rows_for(model, rng).astype(dtype)
    assert_copies_outlast_changes(model, X, rows_for(model, rng, 10), rng)


def assert_refits_as_a_new_model(model, rng):
    X, y, queries = rows_for(model, rng), np.arange(ROWS) % 3, rows_for(model, rng, 10)
    expected = answers(clone(model).fit(X, y), queries)
    assert_copies_answer(model.fit(X, y), queries, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.pickle")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
@settings(max_examples=2)
@given(seed=SEEDS)
def test_every_stored_model_refitted_or_not(path, seed):
    if path.stem.startswith("select") and pd.__version__ < "3":
        pytest.skip("pandas 3 wrote the columns' names")
    rng = np.random.default_rng(seed)
    model = pickle.loads(path.read_bytes())
    model = getattr(model, "model", model)  # of a whole result of `select`
    queries = rows_for(model, rng, 10)
    assert_copies_answer(model, queries, answers(model, queries))
    assert_refits_as_a_new_model(model, rng)


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["format-2", "format-3"])
def test_every_other_stored_search_refitted_or_not(folder):
    cases = pickle.loads(gzip.decompress((RELEASED / folder / "more.pickle.gz").read_bytes()))
    for case in cases.values():
        model, queries = case["model"], case["queries"]
        assert_copies_answer(model, queries, answers(model, queries))
        assert_refits_as_a_new_model(model, np.random.default_rng(0))


def test_a_model_that_was_stored_with_both_old_and_new_rows_uses_the_new():
    model = pickle.loads((RELEASED / "format-4/refitted-format-2.pickle").read_bytes())
    X = np.random.default_rng(0).normal(size=(40, 16))  # the rows that it was fitted on
    assert model.kneighbors(X, 1)[1].ravel().tolist() == list(range(40))


def test_a_fit_that_fails_leaves_the_model_and_its_copy_alike():
    model = KNNClassifier(1).fit([[0], [9]], [0, 1])
    with pytest.raises(ValueError, match="NaN"):
        model.fit([[9], [np.nan]], [0, 1])
    assert copy.deepcopy(model).predict([[8]]) == model.predict([[8]]) == [1]


def test_a_preparer_forgets_that_its_earlier_rows_were_sparse():
    X = np.array([[0.0, 1], [2, 0], [4, 5]])
    refitted = Preparer().fit(sparse.csr_array(9 * X)).fit(X)
    np.testing.assert_array_equal(refitted.transform(X), Preparer().fit_transform(X))
