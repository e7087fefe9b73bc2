"""`select` stays honest when it learns the distance."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from threadpoolctl import threadpool_info

from knnlab import (
    Preparer,
    select,
)
from knnlab.evaluation.inspection import column_importance
from tests.knnlab.neighbors.test_transformers import hidden_xor

pytestmark = pytest.mark.slow

rng = np.random.default_rng


def test_a_gap_is_information_and_columns_are_named_as_given():
    y = pd.Series(rng(0).random(200) < 0.5)
    X = pd.DataFrame({"noise": rng(1).normal(size=200), "kind": rng(2).choice(list("abc"), 200)})
    X["化验"] = np.where(y, np.nan, rng(3).integers(3, size=200))
    assert Preparer(mark_gaps=True).fit(X).origins().tolist() == [1, 1, 1, 0, 2, 2]
    found = select(X, y)
    assert found.accuracy > 0.97
    importance = column_importance(X, y, found)
    assert importance["化验"] > 0.3 > 0.05 > importance.drop("化验").abs().max()


def test_select_learns_what_the_classic_grid_cannot():
    X, y = hidden_xor(400, 18, 1)
    learned, classic = select(X, y), select(X, y, ks=range(1, 50, 2))
    assert learned.accuracy > 0.85 > 0.7 > classic.accuracy
    assert (learned.reduce, classic.reduce, len(classic.table)) == ("weighted", "none", 225)
    model, (train, test) = learned.fold_models[0], learned.splits[0]
    y_pred = clone(model).fit(X[train], y[train]).predict(X[test])
    np.testing.assert_array_equal(y_pred, learned.predictions[test])


@pytest.mark.compatibility
@pytest.mark.parametrize("columns", [4, 100])
def test_noise_scores_chance_and_intervals_cover(columns):
    runs = [select(rng(i).normal(size=(60, columns)), np.arange(60) % 2) for i in range(16)]
    assert np.mean([run.accuracy for run in runs]) == pytest.approx(0.5, abs=0.05)
    assert sum(run.interval[0] <= 0.5 <= run.interval[1] for run in runs) >= 13


@pytest.mark.compatibility
def test_intervals_cover_the_accuracy_on_new_rows():
    covered = 0
    for seed in range(12):
        y = np.arange(2100) % 2
        X = rng(seed).normal(size=(2100, 20)) + np.outer(y, np.arange(20) < 2) * 1.5
        found = select(X[:100], y[:100])
        covered += found.interval[0] <= found.model.score(X[100:], y[100:]) <= found.interval[1]
    assert covered >= 10


def test_threads_change_no_score():
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = X[:, 0] * X[:, 1] > 0
    limits = threadpool_info()
    assert select(X, y, n_jobs=1).table.equals(select(X, y, n_jobs=3).table)
    assert threadpool_info()[: len(limits)] == limits
