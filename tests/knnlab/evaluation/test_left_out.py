"""Leaving one out saves refits, and must predict what refitting for every row predicts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits

from knnlab.evaluation.folds import Folds
from knnlab.evaluation.grid import Distance, Grid
from knnlab.evaluation.sweeps import predict_left_out

KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "ties": lambda rng, shape: rng.integers(0, 4, shape) / 10,
    "rare ones": lambda rng, shape: (rng.random(shape) < 0.03) * 1.0,
    "far from zero": lambda rng, shape: rng.integers(0, 9, shape) + 10.0 ** rng.integers(3, 16),
    "float32": lambda rng, shape: rng.exponential(size=shape).astype(np.float32),
}


def assert_as_refitted(grid, X, y):
    refitted = [outcome["y_pred"] for _, outcome in grid.predict(X, y, Folds(np.arange(len(y))))]
    np.testing.assert_array_equal(predict_left_out(grid, X, y)["y_pred"], np.hstack(refitted))


@given(
    seed=st.integers(0, 9999),
    kind=st.sampled_from(list(KINDS)),
    scale=st.sampled_from(["z-score", "z-score", "min-max"]),
    metric=st.sampled_from(["euclidean", "manhattan", "chebyshev", "minkowski", "cosine"]),
    vote=st.sampled_from(["uniform", "uniform", "distance"]),
)
def test_it_predicts_as_refitting_does(seed, kind, scale, metric, vote):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(6, 45), rng.integers(1, 6)
    X, y = KINDS[kind](rng, (n, d)), rng.integers(0, 3, n)
    assert_as_refitted(Grid([Distance(scale, "none", metric)], [vote], [1, 2, 5], p=3), X, y)


def test_a_row_far_out_along_one_feature_finds_neighbours_beyond_its_candidates():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 12)), np.arange(120)  # each prediction names the nearest row
    X[np.arange(12), np.arange(12)] = 14
    assert_as_refitted(Grid([Distance("z-score", "none", "euclidean")], ["uniform"], [1]), X, y)


@pytest.mark.parametrize("scale", ["z-score", "min-max"])
def test_few_digits_are_refitted(scale, monkeypatch):
    X, y = load_digits(return_X_y=True)
    calls, predict_split = [], Grid.predict_split
    monkeypatch.setattr(Grid, "predict_split", lambda *a: calls.append(1) or predict_split(*a))
    predict_left_out(Grid([Distance(scale, "none", "euclidean")], ["uniform"], [5]), X, y)
    assert 0 < len(calls) < len(y) / 20
