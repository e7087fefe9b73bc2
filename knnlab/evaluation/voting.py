"""The vote of `knn_core` for several k, on neighbours that were found once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knn_core import blocks
from knnlab.system.arrays import Floats, Ints


class Outcome(NamedTuple):
    """A row for each setting, and a column for each test row."""

    y_pred: Ints
    brier: Floats  # the squared error of the vote's shares; it has no rows unless asked for


def join_outcomes(parts: Sequence[Outcome], axis: int) -> Outcome:
    """Join the outcomes of several settings (axis 0), or of several test rows (axis 1)."""
    return Outcome(*(np.concatenate(some, axis) for some in zip(*parts, strict=True)))


def _count(labels: Ints, weights: Floats, tie_break: str) -> tuple[Ints, Floats]:
    """Return the winner after each neighbour, and the votes of that neighbour's class by then.

    Each array has a row for each neighbour, and a column for each query.
    """
    (k, m), n_classes = labels.shape, int(labels.max()) + 1
    slots = labels + n_classes * np.arange(m)  # one for each query and class
    first_place = np.empty(m * n_classes, np.int32)
    for j in reversed(range(k)):
        first_place[slots[j]] = j
    ranks = first_place[slots] if tie_break == "nearest" else labels  # the lower wins a tie

    votes, most = np.zeros(m * n_classes), np.zeros(m)
    winner, winner_rank = labels[0].copy(), ranks[0].copy()
    winners, reached = np.empty_like(labels), np.empty_like(weights)
    for j in range(k):
        votes[slots[j]] = reached[j] = votes[slots[j]] + weights[j]
        leads = (reached[j] > most) | ((reached[j] == most) & (ranks[j] < winner_rank))
        np.putmask(winner, leads, labels[j])
        np.putmask(winner_rank, leads, ranks[j])
        np.maximum(most, reached[j], out=most)
        winners[j] = winner
    return winners, reached


def vote_for_each_k(
    labels: Ints, weights: Floats, y_true: Ints, ks: Sequence[int], tie_break: str, with_brier: bool
) -> Outcome:
    """Let the first k of each query's (m, max(ks)) neighbours vote, for each k."""
    n_classes, wanted = int(labels.max()) + 1, np.subtract(ks, 1)
    y_pred = np.empty((len(ks), len(labels)), np.min_scalar_type(n_classes))
    brier = np.empty((len(ks) if with_brier else 0, len(labels)), np.float32)
    for block in blocks(len(labels), max(n_classes, 16 * max(ks))):  # small ones stay in the cache
        label, weight = labels[block].T.astype(y_pred.dtype, "C"), weights[block].T.copy()
        winners, reached = _count(label, weight, tie_break)
        y_pred[:, block] = winners[wanted]
        if with_brier:
            total = weight.cumsum(axis=0)[wanted]
            for_truth = (weight * (label == y_true[block])).cumsum(axis=0)[wanted]
            squares = (weight * (2 * reached - weight)).cumsum(axis=0)[wanted]  # Σ votes²
            brier[:, block] = 1 - 2 * for_truth / total + squares / total**2
    return Outcome(y_pred, brier)
