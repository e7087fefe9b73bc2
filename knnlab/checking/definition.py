"""Small cases for a kNN, and their answers by the definition."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from knn_core import Search, distance_table
from knnlab.system.arrays import Floats, Ints

NO_ANSWER = -1  # where distances or votes tie, any answer is valid
MARGIN = 1e-3  # distances that differ by a smaller share may tie in another arithmetic
QUERIES, REPEATS = 6, 2


class Case(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    k: int


def majority(labels: Ints, _: Floats) -> int:
    (winner, most), *others = Counter(labels.tolist()).most_common()
    return NO_ANSWER if others and others[0][1] == most else winner


class Method(NamedTuple):
    """The three steps of kNN. By default each is the textbook's."""

    metric: str
    p: float = 2
    measure: Callable[[Case, Callable[[Floats, Floats], Floats]], Floats] | None = None
    voters: Callable[[int], slice] = lambda k: slice(0, k)  # among the rows, nearest first
    vote: Callable[[Ints, Floats], int] = majority

    def distances(self, X_test: Floats, X_train: Floats) -> Floats:
        """As `pairwise_distances`, whose checks would take most of the time of a diagnosis."""
        search = Search(X_train, self.metric, self.p, algorithm="numpy")
        queries = search.transform(X_test, is_query=True)
        return search.to_distance(distance_table(queries, search.mapped, search.measure))

    def answers(self, case: Case) -> Ints:
        """Return each query's class, or `NO_ANSWER`."""
        if self.measure:
            table = self.measure(case, self.distances)
        else:
            table = self.distances(case.X_test, case.X_train)
        voters, answers = self.voters(case.k), []
        for row in table:
            order = row.argsort()
            is_tied = np.diff(row[order]) <= MARGIN * abs(row[order][1:])
            cuts = [cut for cut in (voters.start, voters.stop) if 0 < cut < len(row)]
            if any(is_tied[cut - 1] for cut in cuts) or not len(chosen := order[voters]):
                answers.append(NO_ANSWER)
            else:
                answers.append(self.vote(case.y_train[chosen], row[chosen]))
        return np.array(answers)


def _suits(X_train: Floats, X_test: Floats, metric: str) -> bool:
    """No case may divide by zero in a plain implementation."""
    if metric == "mahalanobis":
        return bool(np.linalg.cond(np.cov(X_train.T)) < 100)
    return metric == "hamming" or not (X_train[:, None] == X_test).all(axis=2).any()


def small_cases(metric: str) -> list[Case]:
    """Return the same cases every time, the smallest first. They hold small whole numbers."""
    rng, cases = np.random.default_rng(0), []
    widths, top = ((4, 6, 9), 4) if metric == "hamming" else ((2, 3, 6), 10)
    for n, d, k, _ in itertools.product(
        (3, 4, 6, 9, 16), widths, (1, 2, 3, 4, 5, 7), range(REPEATS)
    ):
        X_train, X_test = np.split(rng.integers(1, top, (n + QUERIES, d)).astype(float), [n])
        y_train = rng.permutation(np.arange(n) % rng.integers(2, 4))
        if k < n and _suits(X_train, X_test, metric):
            cases.append(Case(X_train, y_train, X_test, k))
    return cases
