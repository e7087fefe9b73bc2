"""What a kNN should answer, and what it answers under each of the usual mistakes.

A function that answers as a mistaken method does has most likely made that mistake.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from knn_core import LP_NAMES, METRICS, Search
from knnlab.system.arrays import Floats, Ints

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


class Definition(NamedTuple):
    """The distance and the vote that a kNN is meant to have."""

    metric: str
    p: float = 2
    weights: str = "uniform"

    @property
    def options(self) -> dict[str, object]:
        """The values for a kNN's parameters of these names."""
        p = next((p for p, name in LP_NAMES.items() if name == self.metric), self.p)
        return {"metric": self.metric, "p": p, "weights": self.weights}

    def distances(self, X_test: Floats, X_train: Floats) -> Floats:
        """As `pairwise_distances`, whose checks would take most of the time of a diagnosis."""
        return Search(X_train, self.metric, self.p).distances(X_test)

    def winners(self, distances: Floats, y_train: Ints, k: int) -> Ints:
        """Return the class that wins however the ties are broken, or else `NO_ANSWER`."""
        slack = MARGIN * abs(distances) + NOISE * abs(distances).max(axis=1, keepdims=True)
        at_least, at_most = distances - slack, distances + slack
        never = np.full((len(distances), 1), np.inf)  # the next row, if all of them vote
        must_vote = at_most < np.sort(np.hstack([at_least, never]))[:, [k]]
        may_vote = at_least <= np.sort(at_most)[:, [k - 1]]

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


Method = Callable[[Definition, Case], Ints]  # each query's class, or NO_ANSWER
Vote = Callable[[Ints, Floats], int]  # of the neighbours' classes and distances, nearest first


def _measuring(measure: Callable[[Definition, Case], Floats]) -> Method:
    return lambda right, case: right.winners(measure(right, case), case.y_train, case.k)


def _signed_sums(_: Definition, case: Case) -> Floats:
    return (case.X_test[:, None] - case.X_train).sum(axis=2)


def _with_features(kept: slice, right: Definition, case: Case) -> Ints:
    return right.answers(case._replace(X_train=case.X_train[:, kept], X_test=case.X_test[:, kept]))


def _scaled_by(spread: Callable[..., Floats], right: Definition, case: Case) -> Ints:
    unit = spread(case.X_train, axis=0).clip(1e-9)
    return right.answers(case._replace(X_train=case.X_train / unit, X_test=case.X_test / unit))


def _with_k(taken: Callable[[int], int], right: Definition, case: Case) -> Ints:
    k = min(taken(case.k), len(case.y_train))
    return right.answers(case._replace(k=k)) if k else np.full(len(case.X_test), NO_ANSWER)


def _without_the_nearest(fewer: int, right: Definition, case: Case) -> Ints:
    distances = right.distances(case.X_test, case.X_train)
    first, second = np.sort(distances)[:, :2].T
    distances[np.arange(len(distances)), distances.argmin(axis=1)] = 2 * distances.max() + 1
    winners = right.winners(distances, case.y_train, max(1, case.k - fewer))
    return np.where((second > first * (1 + MARGIN)) & (case.k > fewer), winners, NO_ANSWER)


def _voting(vote: Vote, right: Definition, case: Case) -> Ints:
    answers = []
    for row in right.distances(case.X_test, case.X_train):
        *nearest, beyond = row.argsort()[: case.k + 1]
        is_tied = row[beyond] <= row[nearest[-1]] * (1 + MARGIN)
        answers.append(NO_ANSWER if is_tied else vote(case.y_train[nearest], row[nearest]))
    return np.array(answers)


def _fewest(labels: Ints, _: Floats) -> int:
    *others, (loser, fewest) = Counter(labels.tolist()).most_common()
    return NO_ANSWER if others and others[-1][1] == fewest else loser


def _farthest(labels: Ints, distances: Floats) -> int:
    return labels[-1] if np.isclose(distances, distances[-1]).sum() == 1 else NO_ANSWER


def _as(other: Definition, _: Definition, case: Case) -> Ints:
    return other.answers(case)


def _closeness(right: Definition, case: Case) -> Floats:
    return 1 / right.distances(case.X_test, case.X_train).clip(MARGIN)


LOST = (slice(-1), slice(1, None), slice(1), slice(2), slice(4), slice(-1, None))
WRONG_VOTES: list[Vote] = [
    _fewest,
    _farthest,
    lambda labels, _: labels.max(),
    lambda labels, _: labels.min(),
    lambda labels, _: round(labels.mean()),
    lambda labels, _: int(labels.mean()),
    lambda labels, _: int(np.median(labels)),
]
MISTAKES: list[tuple[str, Method]] = [
    ("cancels", _measuring(lambda right, case: abs(_signed_sums(right, case)))),
    ("cancels", _measuring(_signed_sums)),
    ("cancels", _measuring(lambda right, case: -_signed_sums(right, case))),
    *(("lost feature", partial(_with_features, kept)) for kept in LOST),
    ("farthest", _measuring(_closeness)),
    ("scaled", partial(_scaled_by, np.std)),
    ("scaled", partial(_scaled_by, np.ptp)),
    ("one too many", partial(_with_k, lambda k: k + 1)),
    ("one too few", partial(_with_k, lambda k: k - 1)),
    ("nearest only", partial(_with_k, lambda _: 1)),
    ("all vote", partial(_with_k, lambda _: 10**9)),
    ("fixed k", partial(_with_k, lambda _: 3)),
    ("fixed k", partial(_with_k, lambda _: 5)),
    ("skips nearest", partial(_without_the_nearest, 0)),
    ("skips nearest", partial(_without_the_nearest, 1)),
    *(("no majority", partial(_voting, vote)) for vote in WRONG_VOTES),
    (
        "heavy when far",
        partial(_voting, lambda labels, far: int(np.bincount(labels, far).argmax())),
    ),
]


def known_mistakes(right: Definition) -> list[tuple[str, Method]]:
    """Return each mistake's name and method. Another metric or vote is one, under its own name."""
    others = {name: right._replace(weights=name) for name in POWERS}
    others |= {name: right._replace(metric=name) for name in METRICS}
    return MISTAKES + [(name, partial(_as, one)) for name, one in others.items() if one != right]
