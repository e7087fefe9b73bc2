"""The vote of `knn_core` for every k at once."""

from __future__ import annotations

import numpy as np

from .arrays import BLOCK, Floats, Ints, blocks


class RunningVote:
    """Neighbours vote one after another. Results are (m, k): column k-1 is for the k nearest.

    >>> RunningVote(np.array([[1, 0, 0]])).winners(np.ones((1, 3)))
    array([[1, 1, 0]])
    """

    def __init__(self, labels: Ints, tie_break: str = "nearest") -> None:
        self.labels = np.ascontiguousarray(labels.T)  # the loops below run over the neighbours
        (k, m), classes = self.labels.shape, int(labels.max()) + 1
        # For each neighbour: where its class first came, and the one before it with that class.
        self.first, self.previous = np.empty((2, k, m), np.intp)
        for block in blocks(m, classes, 16 * BLOCK):
            count = self.labels[:, block].shape[1]
            slots = self.labels[:, block] + classes * np.arange(count)
            seen = np.full(classes * count, -1)
            for i in range(k):
                self.previous[i, block] = seen[slots[i]]
                seen[slots[i]] = i
            for i in reversed(range(k)):
                seen[slots[i]] = i
            self.first[:, block] = seen[slots]
        self.rank = self.first if tie_break == "nearest" else self.labels  # the lower wins a tie

    def support(self, weights: Floats) -> Floats:
        """Return (k, m): the votes that each neighbour's class has, once that one has voted."""
        k, m = self.labels.shape
        votes = np.zeros((k + 1, m))  # a class's first neighbour finds the last row, of zeros
        earlier = self.previous * m + np.arange(m)
        for i in range(k):
            np.add(votes.take(earlier[i]), weights[:, i], out=votes[i])
        return votes[:k]

    def leaders(self, support: Floats) -> Ints:
        """Return the winners. Only the class that has just gained can take the lead."""
        winners = np.empty_like(self.labels)
        leader, most, leading_rank = self.labels[0], support[0], self.rank[0]
        for i, (votes, rank) in enumerate(zip(support, self.rank, strict=True)):
            leads = (votes > most) | ((votes == most) & (rank < leading_rank))
            most = np.maximum(most, votes)
            leading_rank = np.where(leads, rank, leading_rank)
            winners[i] = leader = np.where(leads, self.labels[i], leader)
        return winners.T

    def winners(self, weights: Floats) -> Ints:
        """Return the winners under the neighbours' (m, k) weights."""
        return self.leaders(self.support(weights))

    def brier(self, weights: Floats, support: Floats, truth: Ints) -> Floats:
        """Return the squared error of the classes' shares, against 1 for the true class."""
        weights = weights.T
        total = weights.cumsum(axis=0)
        for_truth = (weights * (self.labels == truth)).cumsum(axis=0)
        squares = (weights * (2 * support - weights)).cumsum(axis=0)  # a vote adds this to Σ votes²
        return (1 - 2 * for_truth / total + squares / total**2).T
