"""The vote of `knn_core` for every k at once."""

from __future__ import annotations

import numpy as np

from .arrays import BLOCK, Floats, Ints, blocks


def vote_for_each_k(labels: Ints, weights: Floats, tie_break: str = "nearest") -> Ints:
    """Return (m, k) winners: column k-1 is the vote of the k nearest.

    Neighbours vote one after another. Only the class that has just gained can take the lead.

    >>> vote_for_each_k(np.array([[1, 0, 0]]), np.ones((1, 3)))
    array([[1, 1, 0]])
    """
    k, classes = labels.shape[1], int(labels.max()) + 1
    winners = np.empty(labels.shape, np.intp)
    for block in blocks(len(labels), max(k, classes), 8 * BLOCK):
        label, weight = np.ascontiguousarray(labels[block].T), weights[block].T
        count = label.shape[1]
        slots = label + classes * np.arange(count)  # a query's classes lie side by side
        if tie_break == "nearest":  # of tied classes, the one that came first wins
            first = np.empty(classes * count, np.intp)
            for i in reversed(range(k)):
                first[slots[i]] = i
            rank = first[slots]
        else:
            rank = label
        tally = np.zeros(classes * count)
        leader, most, leading_rank = label[0], np.full(count, -1.0), rank[0]
        for i in range(k):
            support = tally[slots[i]] = tally[slots[i]] + weight[i]
            leads = (support > most) | ((support == most) & (rank[i] < leading_rank))
            most = np.maximum(most, support)
            leading_rank = np.where(leads, rank[i], leading_rank)
            winners[block, i] = leader = np.where(leads, label[i], leader)
    return winners
