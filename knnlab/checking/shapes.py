"""Calling a kNN that the user wrote, in whichever of the usual shapes it has."""

from __future__ import annotations

import inspect
import io
import math
import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from knnlab.checking.definition import Case, Definition
from knnlab.system.errors import InputError

# The calls that a kNN takes, each with its arguments in order. k goes to the parameters that are
# named like it, or else into the first free place. The queries come all at once, or one by one.
SHAPES = (
    {"function": ("X", "y", "queries")},
    {"function": ("queries", "X", "y")},
    {"function": ("X", "queries", "y")},
    {"constructor": (), "fit": ("X", "y"), "predict": ("queries",)},
    {"constructor": (), "train": ("X", "y"), "predict": ("queries",)},
    {"constructor": ("X", "y"), "predict": ("queries",)},
    {"constructor": (), "predict": ("queries", "X", "y")},
)
# A kNN that is right only for a table of one row has its `return` inside the loop.
FEEDINGS = ("all rows", "one row", "table of one row")
SIGNATURE = "knn(X_train, y_train, X_test, k)"
# An option goes to a parameter of its name. These values leave a default of None or False alone.
USUAL = {"metric": None, "p": 2, "weights": "uniform", "tie_break": "nearest"}
K_NAME = re.compile(r"(?i)(n|num|top)?_?k(_?(num|val|value))?|(n|k|num)?_?neighbou?rs?")
Y_NAME = re.compile(r"(?i)^y|y$(?<!query)|label|target|class")


class WrongResult(InputError):
    """The kNN returned something else than one label for each query."""

    def __str__(self) -> str:
        return f"the classifier must return a label for each query, but it returned {self.args[0]}"


class WrongShape(InputError):
    """The kNN's parameters fit none of the shapes."""


class Call(NamedTuple):
    """One call of a shape, matched to the parameters that the user wrote."""

    name: str
    arguments: list[str]
    parameters: dict[str, str]  # the one that takes each of the arguments
    keywords: dict[str, inspect.Parameter]  # the others, which may take k or an option

    def run(self, function: Callable[..., Any], values: Mapping[str, object]) -> Any:
        given = {}
        for name, parameter in self.keywords.items():
            means_otherwise = parameter.default is None or isinstance(parameter.default, bool)
            if name in USUAL and not (means_otherwise and values[name] == USUAL[name]):
                given[name] = values[name]
            elif K_NAME.fullmatch(name):
                given[name] = values["k"]
        return function(*(values[argument] for argument in self.arguments), **given)


def _signatures(knn: Callable[..., Any], shape: Mapping[str, object]) -> list[inspect.Signature]:
    """Return the signatures of a shape's calls, without `self`; or none, if the kNN lacks one."""
    first, *methods = shape
    if isinstance(knn, type) != (first == "constructor"):
        return []
    if not all(hasattr(knn, name) for name in methods):
        return []
    bound = [inspect.signature(partial(getattr(knn, name), None)) for name in methods]
    own, fixed = inspect.signature(knn), knn.keywords if isinstance(knn, partial) else {}
    free = [p for name, p in own.parameters.items() if name not in fixed or name not in USUAL]
    return [own.replace(parameters=free), *bound]


def _matched(name: str, signature: inspect.Signature, arguments: list[str]) -> Call | None:
    """Return the call, if the parameters take these arguments and need no others."""
    for place, parameter in enumerate(signature.parameters.values()):
        is_in_line = place <= len(arguments) and parameter.kind != parameter.KEYWORD_ONLY
        if is_in_line and K_NAME.fullmatch(parameter.name):
            arguments = [*arguments[:place], "k", *arguments[place:]]
            break
    try:
        taken = signature.bind_partial(*arguments).arguments
        keywords = {n: p for n, p in signature.parameters.items() if n not in taken}
        signature.bind(
            *arguments, **{n: None for n in keywords if n in USUAL or K_NAME.fullmatch(n)}
        )
    except TypeError:
        return None
    parameters = {argument: n for n, argument in taken.items()}
    is_k_misplaced = Y_NAME.search(parameters.get("k", ""))  # such as a fourth parameter y_test
    return None if is_k_misplaced else Call(name, arguments, parameters, keywords)


def _ways_to_call(knn: Callable[..., Any]) -> Iterator[list[Call]]:
    """Yield the calls of each shape that the parameters allow."""
    for shape in SHAPES:
        signatures = _signatures(knn, shape)
        names_k = any(K_NAME.fullmatch(name) for one in signatures for name in one.parameters)
        for takes_k in [None] if names_k else shape:
            calls = [
                _matched(name, signature, [*shape[name], *(["k"] if name == takes_k else [])])
                for name, signature in zip(shape, signatures, strict=False)
            ]
            if calls and None not in calls:
                yield [call for call in calls if call]


def _as_labels(result: Any, count: int) -> np.ndarray:
    try:
        items = np.ravel(result) if hasattr(result, "shape") and np.ndim(result) else result
        labels = [np.asarray(item).item() for item in items]
    except (TypeError, ValueError):
        labels = []
    if len(labels) != count or not all(map(np.isscalar, labels)):
        raise WrongResult(" ".join(repr(result).split())[:60])
    return np.array(labels, object)


def users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """Return the lines of the user's file that an exception passed, the outermost first."""
    frames = list(traceback.extract_tb(error.__traceback__))
    ours = [i for i, frame in enumerate(frames) if frame.filename == __file__]
    frames = frames[ours[-1] + 1 :] if ours else []
    return [frame for frame in frames if frame.filename == frames[0].filename]


@contextmanager
def quietly() -> Iterator[None]:
    """Hide what a kNN prints, and what it warns of, while it is tried on our own cases."""
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield


def _plain_case(classes: np.ndarray) -> tuple[Case, np.ndarray]:
    """Return two clusters that are far apart, and the queries' classes."""
    rng, n = np.random.default_rng(0), 16
    cluster = rng.permutation(np.arange(n + 11) % 2)
    rows = np.array([[9, 1, 2], [1, 9, 9]])[cluster] + rng.random((len(cluster), 3))
    labels = np.where(cluster, classes[-1], classes[0]).astype(classes.dtype)
    return Case(rows[:n], labels[:n], rows[n:], 3), labels[n:]


class OwnKnn(NamedTuple):
    """A user's function or class, and how it is called."""

    knn: Callable[..., Any]
    calls: list[Call]
    feeding: str  # one of FEEDINGS

    def takes(self, option: str) -> bool:
        return any(option in call.keywords for call in self.calls)

    def parameter_for(self, argument: str) -> str:
        """Return the user's name for "X", "y" or "queries"."""
        names = (call.parameters.get(argument) for call in self.calls)
        return next(filter(None, names), argument)

    @property
    def has_labels_in_place(self) -> bool:
        """Whether the parameter that gets the labels is named like labels."""
        return bool(Y_NAME.search(self.parameter_for("y")))

    @property
    def has_usual_names(self) -> bool:
        """Whether its names confirm the shape. If not, an exception may be the shape's fault."""
        names = (
            name for call in self.calls for name in [*call.parameters.values(), *call.keywords]
        )
        return self.has_labels_in_place and any(map(K_NAME.fullmatch, names))

    def predict(self, case: Case, options: Mapping[str, object]) -> np.ndarray:
        """Return a label for each query. The case's own arrays are handed over."""
        values = {**USUAL, **options, "X": case.X_train, "y": case.y_train, "k": case.k}
        *before, last = self.calls
        function = self.knn
        if before:
            model = before[0].run(self.knn, values)
            for call in before[1:]:
                call.run(getattr(model, call.name), values)
            function = getattr(model, last.name)
        if self.feeding == "all rows":
            result = last.run(function, values | {"queries": case.X_test})
        else:
            rows = case.X_test if self.feeding == "one row" else case.X_test[:, None]
            result = [last.run(function, values | {"queries": row}) for row in rows]
        return _as_labels(result, len(case.X_test))

    def merit(self, right: Definition, classes: np.ndarray) -> float:
        """Return the share of a plain case that it gets right. Below 0, it gave no labels.

        Of two calls that both raise an exception, the one that got further is the likelier.
        """
        case, answers = _plain_case(classes)
        try:
            with quietly():
                found = self.predict(case, right.options)
        except WrongResult:
            return -1
        except (Exception, SystemExit) as error:
            frames = users_frames(error)
            return -1 - 1 / (frames[0].lineno or 1) if frames else -math.inf
        return float(np.mean(found == answers))


def find_shape(knn: Callable[..., Any], right: Definition) -> OwnKnn:
    """Return the kNN in the shape in which it does best on a plain case."""
    if not callable(knn):
        raise InputError("give the function or the class itself, without calling it")
    candidates = [OwnKnn(knn, calls, how) for calls in _ways_to_call(knn) for how in FEEDINGS]
    if not candidates:
        raise WrongShape(f"the classifier's parameters fit no known shape, such as {SIGNATURE}")
    candidates.sort(
        key=lambda one: (one.feeding == "table of one row", not one.has_labels_in_place)
    )
    merits = []
    for candidate in candidates:
        merits.append(candidate.merit(right, np.arange(2)))
        if merits[-1] == 1:
            break
    best = candidates[int(np.argmax(merits))]
    return best._replace(feeding="all rows") if best.feeding == "table of one row" else best
