"""The parts of `knn_core.py` that a student reads first say what the classifier does."""

import pickle
import re
from collections import Counter

import nbformat
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance

import knn_core
from knn_core import METRICS, KNNClassifier, classify, pairwise_distances
from tests import ROOT


@given(seed=st.integers(0, 999), k=st.integers(1, 20), has_ties=st.booleans())
def test_the_whole_method_is_the_classifier(seed, k, has_ties):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(30, 3))
    X, queries = np.split(rows.round() if has_ties else rows, [20])
    y = rng.choice(list("abc"), 20)
    expected = KNNClassifier(k).fit(X, y).predict(queries).tolist()
    assert [classify(X, y, query, k) for query in queries] == expected


@pytest.mark.parametrize("name", METRICS)
def test_a_named_function_is_its_metric(name):
    X = np.random.default_rng(0).integers(1, 5, (20, 4)).astype(float)
    extra = {"VI": np.linalg.inv(np.cov(X.T))} if name == "mahalanobis" else {}
    table = [[getattr(knn_core, name)(a, b, **extra) for b in X] for a in X]
    scipys = distance.cdist(X, X, name.replace("manhattan", "cityblock"), **extra)
    np.testing.assert_allclose(table, scipys, atol=1e-12)
    np.testing.assert_allclose(table, pairwise_distances(X, metric=name), atol=1e-12)


def test_a_distance_takes_lists_and_pixels_and_refuses_other_lengths():
    assert knn_core.euclidean([0, 0], [3, 4]) == 5
    assert knn_core.manhattan(np.uint8([0, 9]), np.uint8([255, 0])) == 264
    assert knn_core.mahalanobis(np.uint8([1]), np.uint8([2]), np.eye(1)) == 1
    assert knn_core.minkowski([1, 1], [4, 4], 3) == pytest.approx(3.78, abs=0.01)
    with pytest.raises(ValueError, match="shapes"):
        knn_core.manhattan([1, 2], [1, 2, 3])


def test_a_pickle_keeps_the_metric_that_was_fitted():
    model = KNNClassifier(1, metric="manhattan").fit([[3, 3], [0, 5]], ["a", "b"])
    model.set_params(metric="euclidean")
    assert pickle.loads(pickle.dumps(model)).predict([[0, 0]]) == model.predict([[0, 0]]) == "b"


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, bool])
def test_the_first_functions_that_a_student_reads_do_not_wrap_round(dtype):
    cells = nbformat.read(ROOT / "notebooks/01-theory.ipynb", 4).cells
    chapter = {"np": np, "Counter": Counter}
    for cell in cells:
        for function in re.findall(r"(?m)^def \w*knn\w*\(.*\n(?:    .*\n?)+", cell.source):
            exec(function, chapter)
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 2 if dtype is bool else 60_000, (80, 30)).astype(dtype)
    X, queries, y = rows[:60], rows[60:], np.arange(60) % 7
    for weights, functions in {
        "uniform": [classify, chapter["knn"]],
        "distance": [chapter["weighted_knn_solution"]],
    }.items():
        expected = KNNClassifier(3, weights=weights).fit(X, y).predict(queries).tolist()
        for function in functions:
            assert [function(X, y, query, 3) for query in queries] == expected
