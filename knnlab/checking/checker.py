"""Trying a user's kNN against the definition, and naming what goes wrong."""

from __future__ import annotations

import io
import traceback
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import NamedTuple

import numpy as np

from knnlab.checking.definition import NO_ANSWER, Case, Method, small_cases
from knnlab.checking.mistakes import faulty_methods
from knnlab.checking.shapes import OwnKnn, WrongResult
from knnlab.system.arrays import Ints

SAME_MISTAKE = 0.98  # the share of answers that must be those of a faulty method
BAD_VOTE = 0.1  # the share of cases that a wrong vote spoils at least
FRACTION = 1 / 8  # a factor that leaves hardly a whole number
LARGE = (1e2, 1e4, 1e6)  # factors for the features


class Fault(NamedTuple):
    """What went wrong, on the smallest case that shows it."""

    cause: str
    case: Case
    query: int = 0  # the row of X_test
    expected: object = None
    found: object = None
    error: str | None = None  # an exception, with its line


class Variant(NamedTuple):
    """The same cases in another form, which changes no neighbour."""

    rows: Callable[[np.ndarray], np.ndarray] = np.array
    classes: tuple[object, ...] = (0, 1, 2)

    def of(self, case: Case) -> Case:
        labels = np.array(self.classes)[case.y_train]
        return Case(self.rows(case.X_train), labels, self.rows(case.X_test), case.k)


TYPES = {
    "integers": Variant(lambda X: X.astype(int)),
    "uint8": Variant(lambda X: (25 * X).astype(np.uint8)),
    "text labels": Variant(classes=("cat", "dog", "fox")),
    "other labels": Variant(classes=(-1, 1, 7)),
}


def _times(factor: float) -> Variant:
    return Variant(lambda X: X * factor)


def _described(error: BaseException) -> str:
    """Name an exception, and the innermost line of the user's file that it passed."""
    frames = traceback.extract_tb(error.__traceback__)[2:]  # the first two are ours
    lines = [frame for frame in frames if frame.filename == frames[0].filename]
    where = f"\n{lines[-1].lineno}: {lines[-1].line}" if lines else ""
    return f"{type(error).__name__}: {error}{where}"


class Checker:
    """Where the definition leaves the answer open, any answer passes."""

    def __init__(self, knn: OwnKnn, right: Method) -> None:
        self.knn, self.right, self.cases = knn, right, small_cases(right.metric)
        self.answers = [right.answers(case) for case in self.cases]
        self.options = {"metric": right.metric} | (
            {"p": right.p} if right.metric == "minkowski" else {}
        )
        self.changed: Case | None = None  # the first case whose arrays it changed

    def _run(self, case: Case) -> np.ndarray | Fault:
        copies = [array.copy() for array in case[:3]]
        try:
            with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
                found = self.knn(copies[0], copies[1], copies[2], case.k, **self.options)
        except NotImplementedError:
            return Fault("unfinished", case)
        except WrongResult as error:
            return Fault("result", case, error=str(error).rpartition("it returned ")[2])
        except (Exception, SystemExit) as error:
            return Fault("exception", case, error=_described(error))
        if not all(map(np.array_equal, copies, case[:3])):
            self.changed = self.changed or case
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
        for row in range(len(case.y_train)) if len(case.y_train) > case.k + 1 else []:
            X_train, y_train = (np.delete(array, row, axis=0) for array in case[:2])
            smaller = Case(X_train, y_train, case.X_test, case.k)
            found = self._fault(smaller, self.right.answers(smaller), Variant())
            if found and found.cause == "wrong":
                return self._smallest(found)
        return fault

    def _likely_cause(self) -> str:
        runs = [(case, self._run(case)) for case in self.cases]
        answered = [(case, found) for case, found in runs if not isinstance(found, Fault)]
        if not answered:
            return "unknown"
        found = np.concatenate([found for _, found in answered])
        shares = []
        for name, method in faulty_methods(self.right):
            theirs = np.concatenate([method.answers(case) for case, _ in answered])
            is_settled = theirs != NO_ANSWER
            shares.append((np.sum((theirs == found) & is_settled) / max(1, is_settled.sum()), name))
        share, name = max(shares, key=lambda pair: pair[0])
        if share >= SAME_MISTAKE:
            return name
        if not np.isin(found.astype(str), ["0", "1", "2", "0.0", "1.0", "2.0"]).all():
            return "no label"
        pairs = zip(self.cases, self.answers, strict=True)
        passes = [(case, not self._fault(case, answers, Variant())) for case, answers in pairs]
        if all(passed for case, passed in passes if case.y_train.max() == 1):
            return "two classes"
        is_often_wrong = np.mean([not passed for _, passed in passes]) >= BAD_VOTE
        if is_often_wrong and all(passed for case, passed in passes if case.k == 1):
            return "no majority"
        return "covariance" if self.right.metric == "mahalanobis" else "unknown"

    def _with_cause(self, fault: Fault) -> Fault:
        is_mahalanobis = self.right.metric == "mahalanobis"
        if fault.cause == "wrong":
            smallest = fault if is_mahalanobis else self._smallest(fault)  # it needs enough rows
            return smallest._replace(cause=self._likely_cause())
        if is_mahalanobis and (fault.error or "").startswith("LinAlgError"):
            return fault._replace(cause="covariance")
        if fault.cause == "exception" and self.first_fault(_times(1e-3)) is None:
            return fault._replace(cause="infinity")
        if fault.cause == "exception" and fault.case.k == 1:  # with k − 1 neighbours, none votes
            return (
                fault._replace(cause="one too few")
                if self._likely_cause() == "one too few"
                else fault
            )
        return fault

    def check(self) -> tuple[list[Fault], list[Fault]]:
        """Return the mistakes, and the troubles that only some type of input brings."""
        mistakes, troubles = [], []
        if fault := self.first_fault(Variant()):
            is_scale = fault.cause == "wrong" and self.first_fault(_times(1e-3)) is None
            mistakes.append(
                fault._replace(cause="infinity") if is_scale else self._with_cause(fault)
            )
        elif fault := next(filter(None, map(self.first_fault, map(_times, LARGE))), None):
            mistakes.append(fault._replace(cause="infinity"))
        elif fault := self.first_fault(_times(FRACTION)):
            mistakes.append(fault._replace(cause="fractions"))
        elif fault := self._fault_at_distance_zero():
            troubles.append(fault._replace(cause="distance zero"))
        changed = self.changed
        for name, variant in TYPES.items() if not mistakes else []:
            if fault := self.first_fault(variant):
                troubles.append(fault._replace(cause=name))
        return [*mistakes, *([Fault("changes input", changed)] if changed else [])], troubles
