"""What a kNN should answer, and what it answers under each of the usual mistakes.

A function that answers as a mistaken method does has most likely made that mistake.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from knn_core import LP_NAMES, METRICS, Search
from knnlab.system.arrays import Bools, Floats, Ints

NO_ANSWER = -1  # where a tie could change the winner, any answer is valid
MARGIN = 1e-3  # distances that differ by a smaller share may tie in another arithmetic
NOISE = 1e-7  # of the largest distance: what ‖a‖² − 2a·b + ‖b‖² can make of a distance of 0
POWERS = {"uniform": 0, "distance": 1, "inverse-square": 2}  # a vote is 1 / distance ** power
QUERIES, REPEATS, MOST_CLASSES = 6, 2, 6


class Case(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    k: int


def _bounds(distances: Floats) -> tuple[Floats, Floats]:
    """Return the least and the most that each distance could be in another arithmetic."""
    slack = MARGIN * abs(distances) + NOISE * abs(distances).max(axis=1, keepdims=True)
    return distances - slack, distances + slack


def _may_vote(distances: Floats, k: int) -> Bools:
    at_least, at_most = _bounds(distances)
    return at_least <= np.sort(at_most)[:, [k - 1]]


class Definition(NamedTuple):
    """The distance and the vote that a kNN is meant to have."""

    metric: str
    p: float = 2
    weights: str = "uniform"
    spelling: str | None = None  # what the kNN calls the metric, such as "l2"

    @property
    def options(self) -> dict[str, object]:
        """The values for a kNN's parameters of these names."""
        p = next((p for p, name in LP_NAMES.items() if name == self.metric), self.p)
        return {"metric": self.spelling or self.metric, "p": p, "weights": self.weights}

    def distances(self, X_test: Floats, X_train: Floats) -> Floats:
        """As `pairwise_distances`, whose checks would take most of the time of a diagnosis."""
        return Search(X_train, self.metric, self.p).distances(X_test)

    def winners(self, distances: Floats, y_train: Ints, k: int) -> Ints:
        """Return the class that wins however the ties are broken, or else `NO_ANSWER`."""
        at_least, at_most = _bounds(distances)
        never = np.full((len(distances), 1), np.inf)  # the next row, if all of them vote
        must_vote = at_most < np.sort(np.hstack([at_least, never]))[:, [k]]
        may_vote = _may_vote(distances, k)

        is_of_class = y_train[:, None] == np.arange(y_train.max() + 1)
        power = POWERS[self.weights]
        fewest = (must_vote / at_most.clip(1e-100) ** power) @ is_of_class
        most = (may_vote / at_least.clip(1e-100) ** power) @ is_of_class

        queries, leader = np.arange(len(distances)), most.argmax(axis=1)
        most[queries, leader] = 0
        best_other = most.max(axis=1)
        is_settled = (fewest[queries, leader] > best_other) | (best_other == 0)
        return np.where(is_settled, leader, NO_ANSWER)

    def answers(self, case: Case) -> Ints:
        """Return each query's class, or `NO_ANSWER`."""
        return self.winners(self.distances(case.X_test, case.X_train), case.y_train, case.k)

    def has_a_vote(self, case: Case, found: np.ndarray) -> Bools:
        """Say for each query whether a neighbour has the class that was found, as one must."""
        may_vote = _may_vote(self.distances(case.X_test, case.X_train), case.k)
        return np.asarray((may_vote & (case.y_train == found[:, None])).any(axis=1))


def _suits(X_train: Floats, X_test: Floats, metric: str) -> bool:
    """No case may divide by zero in a plain implementation."""
    if metric == "mahalanobis" and np.linalg.cond(np.cov(X_train.T)) >= 100:
        return False
    return not (X_train[:, None] == X_test).all(axis=2).any()


def small_cases(metric: str) -> list[Case]:
    """Return the same cases every time, the smallest first. They hold small whole numbers."""
    rng, cases = np.random.default_rng(0), []
    widths, top = ((4, 6, 9), 4) if metric == "hamming" else ((2, 3, 6), 10)
    for n, d, k, repeat in itertools.product(
        (3, 4, 6, 9, 16), widths, (1, 2, 3, 4, 5, 7), range(REPEATS)
    ):
        X_train, X_test = np.split(rng.integers(1, top, (n + QUERIES, d)).astype(float), [n])
        classes = rng.integers(2, MOST_CLASSES + 1 if repeat else 4)
        y_train = rng.permutation(np.arange(n) % classes)
        if k < n and _suits(X_train, X_test, metric):
            cases.append(Case(X_train, y_train, X_test, k))
    return cases


def untied_case(metric: str, width: int, queries: int = 100) -> Case:
    """Return random rows of some width, and of two classes. Their distances seldom tie."""
    rng = np.random.default_rng(0)
    n = 8 + (2 * width if metric == "mahalanobis" else 0)
    rows = rng.random((n + queries, width))
    if metric == "hamming":
        rows = (5 * rows).round()
    return Case(rows[:n], np.arange(n) % 2, rows[n:], 3)


Vote = Callable[[Ints, Floats], int]  # of the neighbours' classes and distances, nearest first


def _fewest(labels: Ints, _: Floats) -> int:
    *others, (loser, fewest) = Counter(labels.tolist()).most_common()
    return NO_ANSWER if others and others[-1][1] == fewest else loser


def _farthest(labels: Ints, distances: Floats) -> int:
    return labels[-1] if np.isclose(distances, distances[-1]).sum() == 1 else NO_ANSWER


LOST = (slice(-1), slice(1, None), slice(1), slice(2), slice(4), slice(-1, None))
WRONG_VOTES: list[tuple[str, Vote]] = [
    ("no majority", _fewest),
    ("farthest votes", _farthest),
    ("no majority", lambda labels, _: labels.max()),
    ("no majority", lambda labels, _: labels.min()),
    ("no majority", lambda labels, _: round(labels.mean())),
    ("no majority", lambda labels, _: int(labels.mean())),
    ("no majority", lambda labels, _: int(np.median(labels))),
    ("heavy when far", lambda labels, distances: int(np.bincount(labels, distances).argmax())),
]


def mistaken_answers(right: Definition, case: Case) -> Iterator[tuple[str, Ints]]:
    """Yield each mistake's name and its answers. Another metric or vote goes by its own name."""
    X_train, y_train, X_test, k = case
    distances = right.distances(X_test, X_train)

    def winners(distances: Floats = distances, k: int = k) -> Ints:
        if k == 0:
            return np.full(len(X_test), NO_ANSWER)
        return right.winners(distances, y_train, min(k, len(y_train)))

    # Mistakes in measuring
    sums = (X_test[:, None] - X_train).sum(axis=2)
    cubes = ((X_test[:, None] - X_train) ** 3).sum(axis=2)
    for signed in (abs(sums), sums, -sums, abs(cubes), cubes, -cubes):
        yield "cancels", winners(signed)
    for kept in LOST:
        yield "lost feature", winners(right.distances(X_test[:, kept], X_train[:, kept]))
    yield "farthest", winners(1 / distances.clip(MARGIN))
    for spread in (np.std, np.ptp):
        unit = spread(X_train, axis=0).clip(1e-9)
        yield "scaled", winners(right.distances(X_test / unit, X_train / unit))
    for centre, spread in ((np.mean, np.std), (np.min, np.ptp)):
        apart = ((X - centre(X, axis=0)) / spread(X, axis=0).clip(1e-9) for X in (X_test, X_train))
        yield "scaled", winners(right.distances(*apart))

    # Mistakes in taking the k nearest
    yield "one too many", winners(k=k + 1)
    yield "one too few", winners(k=k - 1)
    yield "nearest only", winners(k=1)
    yield "all vote", winners(k=len(y_train))
    yield "fixed k", winners(k=3)
    yield "fixed k", winners(k=5)
    order, ascending = distances.argsort(), np.sort(distances)
    is_tied = ascending[:, 1:] <= ascending[:, :-1] * (1 + MARGIN)  # with the next farther row
    without_nearest = np.where(distances == ascending[:, :1], 2 * distances.max() + 1, distances)
    for taken in (k, k - 1):
        yield "skips nearest", np.where(is_tied[:, 0], NO_ANSWER, winners(without_nearest, taken))

    # Mistakes in voting
    for name, vote in WRONG_VOTES:
        voted = list(map(vote, y_train[order[:, :k]], ascending[:, :k]))
        yield name, np.where(is_tied[:, k - 1], NO_ANSWER, voted)

    others = {name: right._replace(weights=name) for name in POWERS}
    others |= {name: right._replace(metric=name) for name in METRICS}
    for name, other in others.items():
        if other != right:
            yield name, other.answers(case)
