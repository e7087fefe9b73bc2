"""The running vote of `voting`, one query after another. It gives the same bits."""

from __future__ import annotations

import numpy as np

from .runtime import Array, kernel


@kernel
def _count(
    labels: Array,
    weights: Array,
    by_nearest: bool,
    out: tuple[Array, Array],
    by_class: tuple[Array, Array],
) -> None:
    (support, winners), (tally, first), (m, k) = out, by_class, labels.shape
    for query in range(m):
        for i in range(k - 1, -1, -1):
            tally[labels[query, i]], first[labels[query, i]] = 0.0, i
        leader, most, leading_rank = 0, -1.0, 0
        for i in range(k):
            label = labels[query, i]
            votes = tally[label] + weights[query, i]
            rank = first[label] if by_nearest else label  # the lower wins a tie
            if votes > most or (votes == most and rank < leading_rank):
                leader, most, leading_rank = label, votes, rank
            tally[label], support[query, i], winners[query, i] = votes, votes, leader


def count_votes(labels: Array, weights: Array, by_nearest: bool) -> tuple[Array, Array]:
    """Return the (m, k) support and winners, as `RunningVote.count` does."""
    out = np.empty(labels.shape), np.empty(labels.shape, np.intp)
    classes = int(labels.max()) + 1
    by_class = np.empty(classes), np.empty(classes, np.intp)
    _count(labels, np.ascontiguousarray(weights, np.float64), by_nearest, out, by_class)
    return out
