"""The vote of `knn_core` for every k at once."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .arrays import BLOCK, Floats, Ints, blocks


class RunningVote:
    """Neighbours vote one after another. Results are (m, k): column k-1 is for the k nearest.

    `compiled` is quicker, once the compiled code has been loaded.

    >>> RunningVote(np.array([[1, 0, 0]])).count(np.ones((1, 3)))
    (array([[1., 1., 2.]]), array([[1, 1, 0]]))
    """

    def __init__(self, labels: Ints, tie_break: str = "nearest", compiled: bool = False) -> None:
        self.labels, self.by_nearest, self.compiled = labels, tie_break == "nearest", compiled

    def count(self, weights: Floats) -> tuple[Floats, Ints]:
        """Return the support of each neighbour's class once that one has voted, and the winners."""
        if self.compiled:
            from .compiled.counting import count_votes

            return count_votes(self.labels, weights, self.by_nearest)
        support = self._support(weights)
        return support.T, self._leaders(support).T

    def brier(self, weights: Floats, support: Floats, truth: Ints) -> Floats:
        """Return the squared error of the classes' shares, against 1 for the true class."""
        total = weights.cumsum(axis=1)
        for_truth = (weights * (self.labels == truth[:, None])).cumsum(axis=1)
        squares = (weights * (2 * support - weights)).cumsum(axis=1)  # a vote adds this to Σ votes²
        return 1 - 2 * for_truth / total + squares / total**2

    # The loops below run over the neighbours, so their arrays are (k, m).

    @cached_property
    def _first(self) -> Ints:
        """For each neighbour, where its class first came."""
        (m, k), classes = self.labels.shape, int(self.labels.max()) + 1
        first = np.empty((k, m), np.intp)
        for block in blocks(m, classes, 16 * BLOCK):
            count = len(self.labels[block])
            slots = self.labels[block].T + classes * np.arange(count)
            seen = np.empty(classes * count, np.intp)
            for i in reversed(range(k)):
                seen[slots[i]] = i
            first[:, block] = seen[slots]
        return first

    def _support(self, weights: Floats) -> Floats:
        m, k = self.labels.shape
        support, tally = np.empty((k, m)), np.zeros(k * m)
        slots = self._first * m + np.arange(m)  # a class is counted at its first neighbour
        for i in range(k):
            support[i] = tally[slots[i]] = tally[slots[i]] + weights[:, i]
        return support

    def _leaders(self, support: Floats) -> Ints:
        """Only the class that has just gained can take the lead."""
        labels = np.ascontiguousarray(self.labels.T)
        ranks = self._first if self.by_nearest else labels  # the lower wins a tie
        winners = np.empty_like(labels)
        leader, most, leading_rank = labels[0], support[0], ranks[0]
        for i, (votes, rank) in enumerate(zip(support, ranks, strict=True)):
            leads = (votes > most) | ((votes == most) & (rank < leading_rank))
            most = np.maximum(most, votes)
            leading_rank = np.where(leads, rank, leading_rank)
            winners[i] = leader = np.where(leads, labels[i], leader)
        return winners
