"""The one vote, and its running count for every k, against counting by hand."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knn_core import vote
from knnlab.evaluation.grid import Grid


@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.sampled_from([0.5, 1.0, 2.0])), min_size=1, max_size=12
    ),
    st.sampled_from(["nearest", "lowest"]),
)
def test_vote_against_counting_by_hand(neighbours, tie_break):
    count, expected, errors = Counter(), [], []
    for label, weight in neighbours:
        count[label] += weight
        tied = [name for name, votes in count.items() if votes == max(count.values())]
        expected.append(tied[0] if tie_break == "nearest" else min(tied))
        errors.append(sum((count[c] / count.total() - (c == 2)) ** 2 for c in range(5)))
    labels, weights = (np.array([column]) for column in zip(*neighbours, strict=True))
    votes, winners = vote(labels, weights, 5, tie_break)
    assert (votes[0].tolist(), winners[0]) == ([count[c] for c in range(5)], expected[-1])
    # The first query must leave no votes behind.
    labels, weights = np.vstack([labels[:, ::-1], labels]), np.vstack([weights, weights])
    ks = range(1, len(neighbours) + 1)
    grid = Grid([], ["distance"], ks, tie_break, learned=True)
    outcome = grid.vote(1 / weights, labels, np.arange(5), np.array([0, 2]))  # row i has class i
    assert outcome["y_pred"][:, 1].tolist() == expected
    assert outcome["brier"][:, 1] == pytest.approx(errors, abs=1e-6)
