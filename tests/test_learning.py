"""Learned distances: what they find, and that `select` stays honest with them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.stats import rankdata, zscore
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

from knnlab import (
    FeatureWeighter,
    FisherProjection,
    Preparer,
    PrincipalProjection,
    RankScaler,
    select,
)
from knnlab.evaluation.importance import column_importance
from knnlab.neighbors.feature_weights import _cost

rng = np.random.default_rng


@parametrize_with_checks(
    [FeatureWeighter(), FisherProjection(), PrincipalProjection(), RankScaler()]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def hidden_xor(n, irrelevant, seed):
    X = rng(seed).normal(size=(n, 2 + irrelevant))
    return X, X[:, 0] * X[:, 1] > 0


def test_the_gradient_is_that_of_the_cost():
    data = (rng(0).random((60, 4)), rng(1).random((6, 10)) < 0.5, rng(2).random(6))
    weights = rng(3).random(4)
    slopes = approx_fprime(weights, lambda w: _cost(w, *data)[0], 1e-3)
    np.testing.assert_allclose(_cost(weights, *data)[1], slopes, atol=5e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_irrelevant_features_get_little_weight(form):
    X, y = hidden_xor(400, 18, 0)
    weights = FeatureWeighter().fit(form(X), y).weights_
    assert weights[:2].min() > 3 * weights[2:].max()


def test_the_projections_are_the_textbooks(dataset):
    X, y = zscore(dataset("wine").data), dataset("wine").target
    np.testing.assert_allclose(
        PrincipalProjection(3).fit_transform(X), PCA(3).fit_transform(X), atol=1e-9
    )
    ours, theirs = (
        FisherProjection().fit_transform(X, y),
        LinearDiscriminantAnalysis().fit_transform(X, y),
    )
    assert all(abs(np.corrcoef(a, b)[0, 1]) > 0.99 for a, b in zip(ours.T, theirs.T, strict=True))


def test_ranks_ignore_how_far_an_outlier_is():
    X = np.r_[rng(0).integers(9, size=50), 1e12][:, None]
    np.testing.assert_allclose(RankScaler().fit_transform(X), zscore(rankdata(X, axis=0)))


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
    said = clone(model).fit(X[train], y[train]).predict(X[test])
    np.testing.assert_array_equal(said, learned.predictions[test])


@pytest.mark.parametrize("columns", [4, 100])
def test_noise_scores_chance_and_intervals_cover(columns):
    runs = [select(rng(i).normal(size=(60, columns)), np.arange(60) % 2) for i in range(16)]
    assert np.mean([run.accuracy for run in runs]) == pytest.approx(0.5, abs=0.05)
    assert sum(run.interval[0] <= 0.5 <= run.interval[1] for run in runs) >= 13


def test_intervals_cover_the_accuracy_on_new_rows():
    covered = 0
    for seed in range(12):
        y = np.arange(2100) % 2
        X = rng(seed).normal(size=(2100, 20)) + np.outer(y, np.arange(20) < 2) * 1.5
        found = select(X[:100], y[:100])
        covered += found.interval[0] <= found.model.score(X[100:], y[100:]) <= found.interval[1]
    assert covered >= 10
