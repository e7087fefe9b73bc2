"""The matrix product that finds the candidates of a Euclidean search."""

import numpy as np
import pytest

from knn_core import euclidean_candidates
from tests.brute_force import KINDS, brute_force


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 7, 300])
def test_every_neighbour_is_a_candidate(kind, d):
    rows = KINDS[kind](np.random.default_rng(d), (230, d)).astype(float)
    X_train, queries = np.split(rows, [200])
    _, neighbours = brute_force(X_train, queries, 9, "euclidean")
    assert np.take_along_axis(euclidean_candidates(queries, X_train, 9), neighbours, 1).all()


@pytest.mark.parametrize("offset", 10.0 ** np.arange(3, 10, 0.5))
def test_also_where_rounding_starts_to_reorder_the_estimates(offset):
    X_train, queries = np.split(np.random.default_rng(0).normal(size=(900, 20)) + offset, [600])
    _, neighbours = brute_force(X_train, queries, 5, "euclidean")
    assert np.take_along_axis(euclidean_candidates(queries, X_train, 5), neighbours, 1).all()


def test_few_other_rows_are_candidates_even_beside_a_fill_value():
    X_train, queries = np.split(np.random.default_rng(0).normal(size=(600, 20)), [500])
    X_train[0] = 1e15
    assert euclidean_candidates(queries, X_train, 5).sum(axis=1).tolist() == [5] * 100
