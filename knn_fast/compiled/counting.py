"""The vote of `knn_core` for many k in one pass over the neighbours."""

from __future__ import annotations

import numpy as np

from .runtime import Array, kernel


@kernel
def _count(
    voters: tuple[Array, Array, Array],
    by_nearest: bool,
    out: tuple[Array, Array],
    by_class: tuple[Array, Array],
) -> None:
    (labels, weights, y_true), (winners, brier), (votes, first) = voters, out, by_class
    m, k = labels.shape
    for query in range(m):
        for i in range(k - 1, -1, -1):
            votes[labels[query, i]], first[labels[query, i]] = 0.0, i
        leader, most, leading_rank = 0, -1.0, 0
        total = for_truth = squares = 0.0
        for i in range(k):
            label, weight = labels[query, i], weights[query, i]
            votes[label] += weight
            rank = first[label] if by_nearest else label  # the lower wins a tie
            if votes[label] > most or (votes[label] == most and rank < leading_rank):
                leader, most, leading_rank = label, votes[label], rank
            winners[query, i] = leader
            if len(brier):
                total += weight
                for_truth += weight * (label == y_true[query])
                squares += weight * (2 * votes[label] - weight)  # what a vote adds to Σ votes²
                brier[query, i] = 1 - 2 * for_truth / total + squares / total**2


def count_votes(
    labels: Array, weights: Array, y_true: Array, by_nearest: bool, with_brier: bool
) -> tuple[Array, Array]:
    """Return the (m, k) winners and Brier scores. Column k − 1 is for the k nearest."""
    (m, k), n_classes = labels.shape, int(labels.max()) + 1
    out = np.empty((m, k), np.intp), np.empty((m if with_brier else 0, k))
    voters = (
        np.ascontiguousarray(labels, np.intp),
        np.ascontiguousarray(weights, np.float64),
        np.ascontiguousarray(y_true, np.intp),
    )
    _count(voters, by_nearest, out, (np.empty(n_classes), np.empty(n_classes, np.intp)))
    return out
