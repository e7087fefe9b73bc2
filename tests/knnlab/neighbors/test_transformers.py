"""Scalers, feature weights and projections."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.stats import rankdata, zscore
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

from knn_core import KNNClassifier
from knnlab import (
    FeatureWeighter,
    FisherProjection,
    Preparer,
    PrincipalProjection,
    RankScaler,
)
from knnlab.neighbors import projections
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


def test_the_mark_of_missing_values_is_not_pooled_with_rare_categories():
    towns = pd.DataFrame({"town": [f"t{i:02}" for i in range(60)] * 3 + [None]})
    new = pd.DataFrame({"town": ["t00", "t48", "t49", "unseen", None]})
    indicators = Preparer(mark_gaps=True).fit(towns).transform(new)
    assert np.argwhere(indicators)[:, 1].tolist() == [0, 48, 49, 49, 50]


def test_wide_rows_are_shrunk_as_scikit_learn_would():
    residuals = np.random.default_rng(0).normal(size=(30, 8)) @ np.eye(8, 1200).cumsum(axis=1)
    expected = ledoit_wolf_shrinkage(residuals, assume_centered=True)
    assert 0 < expected < 1
    assert projections._shrinkage(residuals) == pytest.approx(expected, rel=1e-9)


def test_of_very_many_features_the_most_telling_are_weighted():
    X, y = np.random.default_rng(0).normal(size=(40, 2500)), np.arange(40) % 2
    X[:, 2400] += 5 * y
    X[:, 7] = 3.0
    weights = FeatureWeighter().fit(X, y).weights_
    assert weights.argmax() == 2400
    assert weights[7] == 0


def test_weights_have_the_same_bits_without_the_compiler(request):
    X, y = hidden_xor(150, 4, 0)
    KNNClassifier(algorithm="brute").fit(X, y).predict(X)  # this loads the compiled code
    compiled = FeatureWeighter().fit(X, y).weights_
    request.getfixturevalue("without_numba")
    assert FeatureWeighter().fit(X, y).weights_.tobytes() == compiled.tobytes()
