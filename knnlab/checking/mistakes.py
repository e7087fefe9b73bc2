"""The usual mistakes in a kNN, each as a method that makes it.

A function that answers as one of these does has most likely made that mistake.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from knn_core import METRICS
from knnlab.checking.definition import MARGIN, NO_ANSWER, POWERS, Case, Definition
from knnlab.system.arrays import Floats, Ints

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
