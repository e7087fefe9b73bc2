"""The usual mistakes in a kNN, each as a method that makes it.

A function that answers as one of these does has most likely made that mistake.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable

import numpy as np

from knn_core import METRICS
from knnlab.checking.definition import NO_ANSWER, Case, Method
from knnlab.system.arrays import Floats, Ints

Distances = Callable[[Floats, Floats], Floats]
Measure = Callable[[Case, Distances], Floats]


def _signed_sums(case: Case, _: Distances) -> Floats:
    return (case.X_test[:, None] - case.X_train).sum(axis=2)


def _with_features(kept: slice) -> Measure:
    return lambda case, distances: distances(case.X_test[:, kept], case.X_train[:, kept])


def _scaled_by(spread: Callable[..., Floats]) -> Measure:
    def measure(case: Case, distances: Distances) -> Floats:
        unit = spread(case.X_train, axis=0).clip(1e-9)
        return distances(case.X_test / unit, case.X_train / unit)

    return measure


def _fewest(labels: Ints, _: Floats) -> int:
    *others, (loser, fewest) = Counter(labels.tolist()).most_common()
    return NO_ANSWER if others and others[-1][1] == fewest else loser


def _weighted(power: int) -> Callable[[Ints, Floats], int]:
    return lambda labels, far: int(np.bincount(labels, 1 / (far + 1e-9) ** power).argmax())


def _at(place: int) -> Callable[[Ints, Floats], int]:
    """One neighbour decides, unless another is as far."""
    return lambda labels, far: (
        labels[place] if np.isclose(far, far[place]).sum() == 1 else NO_ANSWER
    )


def faulty_methods(right: Method) -> list[tuple[str, Method]]:
    """Return each mistake's name, and the right method with that mistake in it."""
    lost = [slice(-1), slice(1, None), slice(1), slice(2), slice(4), slice(-1, None)]
    measures: list[tuple[str, Measure]] = [
        ("cancels", lambda case, d: abs(_signed_sums(case, d))),
        ("cancels", _signed_sums),
        ("cancels", lambda case, d: -_signed_sums(case, d)),
        *(("lost feature", _with_features(kept)) for kept in lost),
        ("farthest", lambda case, distances: -distances(case.X_test, case.X_train)),
        ("scaled", _scaled_by(np.std)),
        ("scaled", _scaled_by(np.ptp)),
    ]
    voters: list[tuple[str, Callable[[int], slice]]] = [
        ("one too many", lambda k: slice(0, k + 1)),
        ("one too few", lambda k: slice(0, k - 1)),
        ("skips nearest", lambda k: slice(1, k + 1)),
        ("skips nearest", lambda k: slice(1, k)),
        ("nearest only", lambda _: slice(0, 1)),
        ("all vote", lambda _: slice(0, sys.maxsize)),
        ("fixed k", lambda _: slice(0, 3)),
        ("fixed k", lambda _: slice(0, 5)),
    ]
    votes: list[tuple[str, Callable[[Ints, Floats], int]]] = [
        ("no majority", _fewest),
        ("no majority", _at(-1)),
        ("no majority", lambda labels, _: labels.max()),
        ("no majority", lambda labels, _: labels.min()),
        ("no majority", lambda labels, _: round(labels.mean())),
        ("no majority", lambda labels, _: int(labels.mean())),
        ("no majority", lambda labels, _: int(np.median(labels))),
        ("weighted", _weighted(1)),
        ("weighted", _weighted(2)),
    ]
    return [
        *((name, right._replace(measure=measure)) for name, measure in measures),
        *((name, right._replace(voters=some)) for name, some in voters),
        *((name, right._replace(vote=vote)) for name, vote in votes),
        *((metric, Method(metric)) for metric in METRICS if metric != right.metric),
    ]
