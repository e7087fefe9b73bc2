"""A user's own kNN in place of ours, held against the definition on the rows that it scores."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from knn_core import LP_NAMES, METRICS, KNNClassifier, Neighbors, blocks, to_dense
from knnlab.checking.definition import NO_ANSWER, Case, Definition, untied_case
from knnlab.checking.diagnosis import Diagnosis, FailedCheck, Fault, diagnose, fault_of
from knnlab.checking.shapes import WrongResult, find_shape, quietly, with_its_spelling
from knnlab.evaluation.workers import in_order
from knnlab.neighbors.votes import VOTES
from knnlab.system.arrays import Floats, Ints
from knnlab.system.errors import InputError

# What results are called that are not known to be those of the metric that was asked for.
OWN_METRICS = ["own", *(f"own {number}" for number in range(2, len(METRICS) + 2))]
OnFault = Literal["stop", "rename", "unchecked"]
# The causes that leave open whether the kNN differs on purpose.
UNEXPLAINED = ("unknown", "real rows", "beyond the nearest")


class Question(NamedTuple):
    """One call of a user's kNN, and our own answers to it."""

    right: Definition
    case: Case
    ours: Ints

    def size(self) -> int:
        return self.case.X_train.nbytes + self.case.X_test.nbytes


class OwnVotes:
    """Asks a user's kNN for the classes of a split's test rows. Classes go by their numbers.

    The kNN must have a parameter for whatever differs between the definitions.
    """

    def __init__(
        self,
        knn: Callable[..., Any],
        classes: np.ndarray,
        definitions: list[Definition],
        on_fault: OnFault,
        tie_break: str = "nearest",
        file_classes: np.ndarray | None = None,
    ) -> None:
        self.knn, self.classes, self.on_fault, self.tie_break = knn, classes, on_fault, tie_break
        by_metric = {right.metric: right for right in reversed(definitions)}
        self.metrics = list(dict.fromkeys(right.metric for right in definitions))
        self.spellings = {
            metric: with_its_spelling(knn, right).spelling for metric, right in by_metric.items()
        }
        first = self._spelt(definitions[0])
        self.faulty: set[str] = set()  # the metrics whose answers differed, under "rename"
        self.tried_untied: set[Definition] = set()
        shaped = find_shape(knn, first)
        if shaped is None:
            raise self._failure(first, Fault("shape"))
        self.shaped = shaped
        # It gets the labels that the file has, unless it can only count 0, 1, 2…
        self.labels = classes if file_classes is None else file_classes
        numbers = np.arange(len(classes))
        if self.labels.tolist() != numbers.tolist():
            merit = shaped.merit(first, self.labels)
            if merit < 1 and merit < shaped.merit(first, numbers):
                self.labels = numbers
        varies_by_p = shaped.takes("p") and set(self.metrics) <= {*LP_NAMES.values(), "minkowski"}
        varied = {
            "metric": len(self.metrics) > 1 and not varies_by_p,
            "weights": len(definitions) > len(self.metrics),
            "tie_break": tie_break != "nearest",
        }
        for option, is_varied in varied.items():
            if is_varied and not shaped.takes(option):
                raise InputError(
                    f"the classifier has no parameter {option!r}, so that cannot be varied; "
                    "add it, and it gets each value in turn"
                )

    def _spelt(self, right: Definition) -> Definition:
        return right._replace(spelling=self.spellings[right.metric])

    def diagnosis(self, right: Definition) -> Diagnosis:
        """Return what the small cases show."""
        return diagnose(self.knn, self._spelt(right))

    def _failure(self, right: Definition, fault: Fault) -> FailedCheck:
        """The small cases tell more than the real rows, if they show the same kind of fault."""
        diagnosis = self.diagnosis(right)
        if fault.error and not any(shown.error for shown in diagnosis.mistakes):
            diagnosis.mistakes.insert(0, fault)
        elif diagnosis.passed:
            skips_equal_rows = any(one.cause == "distance zero" for one in diagnosis.warnings)
            if skips_equal_rows and fault.case:
                query = fault.case.X_test[fault.query]
                if (fault.case.X_train == query).all(axis=1).any():
                    fault = fault._replace(cause="distance zero")
            diagnosis.mistakes.append(fault)
        may_be_meant = all(one.cause in UNEXPLAINED and not one.error for one in diagnosis.mistakes)
        return FailedCheck(
            "the classifier fails its check, so it gives no result",
            "; check=False runs a variant that differs on purpose" if may_be_meant else "",
            f"\n{diagnosis}",
        )

    def answers(
        self, questions: Iterator[Question], count: int, n_jobs: int | None
    ) -> Generator[Ints, None, None]:
        """Yield its answers to each of `count` questions, once they are held against ours."""

        def ask(question: Question) -> Ints:
            return self.predict(question.right, question.case)

        with closing(in_order(ask, questions, count, Question.size, n_jobs)) as replies:
            for question, found in replies:
                yield self.checked(question, found)

    def predict(self, right: Definition, case: Case) -> Ints:
        """Return its answers, unchecked."""
        given = Case(case.X_train.copy(), self.labels[case.y_train], case.X_test.copy(), case.k)
        try:
            with quietly():
                options = self._spelt(right).options | {"tie_break": self.tie_break}
                labels = self.shaped.predict(given, options)
            number_of = {label: number for number, label in enumerate(self.labels.tolist())}
            if unknown := [label for label in labels if label not in number_of]:
                raise WrongResult(f"{unknown[0]!r}, which is no class")
        except (Exception, SystemExit) as error:
            if self.on_fault != "stop":
                raise
            raise self._failure(right, fault_of(error, None)) from None
        return np.array([number_of[label] for label in labels])

    def checked(self, question: Question, found: Ints) -> Ints:
        """Return the answers that it found, once they are held against ours."""
        right, case, ours = question
        if self.on_fault == "unchecked" or right.metric in self.faulty:
            return found
        doubtful = np.flatnonzero(found != ours)
        fault = self._fault(right, case, found, doubtful)
        if not fault and len(doubtful) and right not in self.tried_untied:
            # Among many ties another metric could pass, so it also gets a case with few.
            self.tried_untied.add(right)
            other = untied_case(right.metric, case.X_train.shape[1])
            answers = self.predict(right, other)
            fault = self._fault(right, other, answers, np.arange(len(answers)))
        if fault and self.on_fault == "stop":
            raise self._failure(right, fault)
        if fault:
            self.faulty.add(right.metric)
        return found

    def _fault(self, right: Definition, case: Case, found: Ints, doubtful: Ints) -> Fault | None:
        """Return the first of the doubtful answers that no tie explains."""
        for block in blocks(len(doubtful), len(case.X_train)):
            queries = doubtful[block]
            some = case._replace(X_test=case.X_test[queries])
            answers, has_a_vote = right.answers(some), right.has_a_vote(some, found[queries])
            for query, answer, is_voted_for in zip(queries, answers, has_a_vote, strict=True):
                if is_voted_for and answer in (NO_ANSWER, found[query]):
                    continue
                shown = case._replace(y_train=self.classes[case.y_train])
                fault = Fault(
                    "no vote", shown, query, None, self.classes[found[query]], is_real=True
                )
                if answer == NO_ANSWER:
                    return fault
                return fault._replace(cause="real rows", expected=self.classes[answer])
        return None

    def names(self) -> dict[str, str]:
        """Return another name for each metric whose results may not be called by its own."""
        unproven = [m for m in self.metrics if self.on_fault == "unchecked" or m in self.faulty]
        return dict(zip(unproven, OWN_METRICS, strict=False))


class OwnClassifier(ClassifierMixin, BaseEstimator):
    """The user's kNN as the last step of a pipeline."""

    def __init__(self, votes: OwnVotes, right: Definition, n_neighbors: int) -> None:
        self.votes, self.right, self.n_neighbors = votes, right, n_neighbors

    def fit(self, X: Floats, y: ArrayLike) -> Self:
        self.classes_ = self.votes.classes
        self.X_train_ = to_dense(X)
        self.labels_ = pd.Index(self.classes_).get_indexer(y)
        return self

    def predict(self, X: Floats) -> np.ndarray:
        case = Case(self.X_train_, self.labels_, to_dense(X), self.n_neighbors)
        question = Question(self.right, case, self._ours().predict(case.X_test))
        found = self.votes.predict(self.right, case)
        return self.classes_[self.votes.checked(question, found)]

    def _ours(self) -> KNNClassifier:
        metric, p, vote, _ = self.right
        model = KNNClassifier(self.n_neighbors, metric=metric, p=p, weights=VOTES[vote])
        return model.fit(self.X_train_, self.labels_)

    def kneighbors(self, X: Floats, n_neighbors: int) -> Neighbors | Ints:
        """Return the neighbours by the definition that it was checked against."""
        if self.votes.on_fault == "unchecked":
            raise InputError("the neighbours of a classifier that was not checked are not known")
        return self._ours().kneighbors(to_dense(X), n_neighbors)
