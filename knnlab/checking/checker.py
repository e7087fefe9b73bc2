"""Trying a user's kNN against the definition, and naming what goes wrong."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from knnlab.checking.definition import (
    MARGIN,
    MOST_CLASSES,
    NO_ANSWER,
    Case,
    Definition,
    small_cases,
)
from knnlab.checking.mistakes import known_mistakes
from knnlab.checking.shapes import OwnKnn, WrongResult, quietly, users_frames
from knnlab.system.arrays import Bools, Ints

SAME_MISTAKE = 0.98  # the share of answers that must be those of a faulty method
BAD_VOTE = 0.1  # the share of cases that a wrong vote spoils at least
FRACTION = 1 / 8  # a factor that leaves hardly a whole number
LARGE = (1e2, 1e4, 1e6)  # factors for the features


class Fault(NamedTuple):
    """What went wrong, on the smallest case that shows it."""

    cause: str
    case: Case | None = None
    query: int = 0  # the row of X_test
    expected: object = None
    found: object = None
    error: str | None = None  # an exception, or what was returned
    line: tuple[int | None, str | None] | None = None  # of the user's file: its number and text


class Variant(NamedTuple):
    """The same cases in another form, which changes no neighbour."""

    rows: Callable[[np.ndarray], np.ndarray] = np.array
    classes: tuple[object, ...] = tuple(range(MOST_CLASSES))

    def of(self, case: Case) -> Case:
        labels = np.array(self.classes)[case.y_train]
        return Case(self.rows(case.X_train), labels, self.rows(case.X_test), case.k)


TYPES = {
    "integers": Variant(lambda X: X.astype(int)),
    "uint8": Variant(lambda X: (25 * X).astype(np.uint8)),
    "text labels": Variant(classes=("cat", "dog", "fox", "hen", "owl", "yak")),
    "other labels": Variant(classes=(-1, 1, 7, 8, 20, 99)),
}


def _times(factor: float) -> Variant:
    return Variant(lambda X: X * factor)


def fault_of(error: BaseException, case: Case | None) -> Fault:
    """Describe what was raised while the kNN ran."""
    if isinstance(error, NotImplementedError):
        return Fault("unfinished")
    if isinstance(error, WrongResult):
        return Fault("result", case, error=error.args[0])
    lines = [(frame.lineno, frame.line) for frame in users_frames(error)]
    wants_pandas = isinstance(error, AttributeError) and isinstance(error.obj, np.ndarray)
    return Fault(
        "shape" if wants_pandas else "exception",
        case,
        error=f"{type(error).__name__}: {error}",
        line=lines[-1] if lines else None,
    )


class Checker:
    """Where the definition leaves the answer open, any answer passes."""

    def __init__(self, knn: OwnKnn, right: Definition) -> None:
        self.knn, self.right, self.cases = knn, right, small_cases(right.metric)
        self.answers = [right.answers(case) for case in self.cases]
        self.changes_input = False

    def _run(self, case: Case) -> np.ndarray | Fault:
        copy = Case(case.X_train.copy(), case.y_train.copy(), case.X_test.copy(), case.k)
        try:
            with quietly():
                found = self.knn.predict(copy, self.right.options)
        except (Exception, SystemExit) as error:
            return fault_of(error, case)
        self.changes_input |= not all(map(np.array_equal, copy[:3], case[:3]))
        return found

    def _fault(self, case: Case, answers: Ints, variant: Variant) -> Fault | None:
        found = self._run(shown := variant.of(case))
        if isinstance(found, Fault):
            return found
        for query, answer in enumerate(answers):
            if answer != NO_ANSWER and found[query] != variant.classes[answer]:
                return Fault("wrong", shown, query, variant.classes[answer], found[query])
        return None

    def first_fault(self, variant: Variant) -> Fault | None:
        faults = map(self._fault, self.cases, self.answers, [variant] * len(self.cases))
        return next(filter(None, faults), None)

    def _fault_at_distance_zero(self) -> Fault | None:
        case = self.cases[0]._replace(X_test=self.cases[0].X_train, k=1)
        return self._fault(case, self.right.answers(case), Variant())

    def _smallest(self, fault: Fault) -> Fault:
        """Drop training rows, as long as the answer stays wrong."""
        case = fault.case
        if case is None or len(case.y_train) <= case.k + 1 or self.right.metric == "mahalanobis":
            return fault  # a covariance needs all its rows
        for row in range(len(case.y_train)):
            X_train, y_train = (np.delete(array, row, axis=0) for array in case[:2])
            smaller = Case(X_train, y_train, case.X_test, case.k)
            found = self._fault(smaller, self.right.answers(smaller), Variant())
            if found and found.cause == "wrong":
                return self._smallest(found)
        return fault

    def _known_mistake(self, first: Fault) -> str | None:
        """Return the mistake that gives the kNN's answers, if one does."""
        runs = [(case, self._run(case)) for case in self.cases]
        answered = [(case, found) for case, found in runs if not isinstance(found, Fault)]
        if not answered:
            return None
        found = np.concatenate([found for _, found in answered])
        shares = []
        for name, method in known_mistakes(self.right):
            if name == "one too few" and first.case and first.case.k > 1:
                continue  # it shows at k = 1, and elsewhere only in ties
            theirs = np.concatenate([method(self.right, case) for case, _ in answered])
            is_settled = theirs != NO_ANSWER
            shares.append((np.sum((theirs == found) & is_settled) / max(1, is_settled.sum()), name))
        share, name = max(shares, key=lambda pair: pair[0])
        if share >= SAME_MISTAKE:
            return name
        return None if set(found) <= set(range(MOST_CLASSES)) else "no label"

    def _has_ties(self, case: Case) -> Bools:
        """Say for each query whether two rows are equally far from it."""
        distances = np.sort(self.right.distances(case.X_test, case.X_train))
        return (np.diff(distances) <= MARGIN * distances[:, 1:]).sum(axis=1) > 0

    def _limit(self) -> str | None:
        """Return the mistake that the cases which pass point to, if they do."""
        passes, passes_without_ties = [], []
        for case, answers in zip(self.cases, self.answers, strict=True):
            passes.append(not self._fault(case, answers, Variant()))
            untied = ~self._has_ties(case)
            rest = case._replace(X_test=case.X_test[untied])
            if untied.any():
                passes_without_ties.append(not self._fault(rest, answers[untied], Variant()))
        passed = np.array(passes)
        if passes_without_ties and all(passes_without_ties):
            return "tied distances"
        if passed[[case.y_train.max() == 1 for case in self.cases]].all():
            return "few classes"
        if np.mean(~passed) >= BAD_VOTE and passed[[case.k == 1 for case in self.cases]].all():
            return "no majority"
        return None

    def _with_cause(self, fault: Fault) -> Fault:
        if fault.cause not in ("wrong", "exception"):
            return fault
        if self.first_fault(_times(1e-3)) is None:
            return fault._replace(cause="infinity")
        otherwise = "covariance" if self.right.metric == "mahalanobis" else "unknown"
        if fault.cause == "wrong":
            cause = self._known_mistake(fault) or self._limit() or otherwise
            return self._smallest(fault)._replace(cause=cause)
        if otherwise == "covariance" and (fault.error or "").startswith("LinAlgError"):
            return fault._replace(cause="covariance")
        if self._known_mistake(fault) == "one too few":  # of k − 1 neighbours, none may vote
            return fault._replace(cause="one too few")
        if (limit := self._limit()) and limit != "no majority":
            return fault._replace(cause=limit)
        return fault if self.knn.has_usual_names else fault._replace(cause="shape")

    def check(self) -> tuple[list[Fault], list[Fault]]:
        """Return the mistakes, and the troubles that only some type of input brings."""
        mistakes, troubles = [], []
        if fault := self.first_fault(Variant()):
            mistakes.append(self._with_cause(fault))
        elif fault := next(filter(None, map(self.first_fault, map(_times, LARGE))), None):
            mistakes.append(fault._replace(cause="infinity"))
        elif fault := self.first_fault(_times(FRACTION)):
            mistakes.append(fault._replace(cause="fractions"))
        elif fault := self._fault_at_distance_zero():
            troubles.append(fault._replace(cause="distance zero"))
        changes = [Fault("changes input")] if self.changes_input else []
        for name, variant in TYPES.items() if not mistakes else []:
            if fault := self.first_fault(variant):
                troubles.append(fault._replace(cause=name))
        return mistakes + changes, troubles
