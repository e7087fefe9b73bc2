"""Calling a kNN that the user wrote, in whichever of the usual shapes it has."""

from __future__ import annotations

import inspect
import io
import math
import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from knn_core import ALIASES
from knnlab.checking.definition import NO_ANSWER, Case, Definition, untied_case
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
# An option goes to a parameter of its name. These values leave a default of None or False alone.
USUAL = {"metric": None, "p": 2, "weights": "uniform", "tie_break": "nearest"}
K_NAME = re.compile(r"(?i)(n|num|top)?_?k(_?(num|val|value))?|(n|k|num)?_?neighbou?rs?")
Y_NAME = re.compile(r"(?i)^y|y$(?<!query)|label|target|class")


class WrongResult(InputError):
    """The kNN returned something else than one label for each query."""

    def __str__(self) -> str:
        return f"the classifier must return a label for each query, but it returned {self.args[0]}"


class Call:
    """One call of a shape, matched to the parameters that the user wrote.

    Like `Signature.bind`, it raises TypeError unless they take the arguments and need no others.
    """

    def __init__(self, name: str, signature: inspect.Signature, arguments: list[str]) -> None:
        self.name, self.arguments = name, arguments
        for index, parameter in enumerate(signature.parameters.values()):
            is_in_line = index <= len(arguments) and parameter.kind != parameter.KEYWORD_ONLY
            if is_in_line and K_NAME.fullmatch(parameter.name):
                arguments.insert(index, "k")
                break
        taken = signature.bind_partial(*arguments).arguments
        self.parameters = {argument: name for name, argument in taken.items()}
        self.keywords = {  # the other parameters that take k or an option, with their defaults
            name: parameter.default
            for name, parameter in signature.parameters.items()
            if name not in taken and (name in USUAL or K_NAME.fullmatch(name))
        }
        signature.bind(*arguments, **self.keywords)
        if Y_NAME.search(self.parameters.get("k", "")):
            raise TypeError("k would go to a parameter for labels, such as y_test")

    def run(self, function: Callable[..., Any], values: Mapping[str, object]) -> Any:
        given = {}
        for name, default in self.keywords.items():
            means_otherwise = default is None or isinstance(default, bool)
            if name not in USUAL:
                given[name] = values["k"]
            elif not (means_otherwise and values[name] == USUAL[name]):
                given[name] = values[name]
        return function(*(values[argument] for argument in self.arguments), **given)


def _signatures(knn: Callable[..., Any], methods: list[str]) -> list[inspect.Signature]:
    """Return the kNN's signature, less the options that `partial` fixes, and its methods'."""
    own, fixed = inspect.signature(knn), knn.keywords if isinstance(knn, partial) else {}
    free = [p for name, p in own.parameters.items() if name not in fixed or name not in USUAL]
    without_self = [inspect.signature(partial(getattr(knn, name), None)) for name in methods]
    return [own.replace(parameters=free), *without_self]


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
    """Hide what a kNN prints, and what it warns of, while we call it."""
    hidden = io.StringIO()
    with redirect_stdout(hidden), redirect_stderr(hidden), warnings.catch_warnings(action="ignore"):
        yield


class OwnKnn(NamedTuple):
    """A user's function or class, and how it is called."""

    knn: Callable[..., Any]
    calls: list[Call]
    names_k: bool  # whether a parameter is named like k
    feeding: str  # one of FEEDINGS

    def takes(self, option: str) -> bool:
        return any(option in call.keywords for call in self.calls)

    def call_with(self, argument: str) -> Call:
        """Return the call that gets "X", "y" or "queries"."""
        return next(call for call in self.calls if argument in call.arguments)

    @property
    def has_labels_in_place(self) -> bool:
        """Whether the parameter that gets the labels is named like labels."""
        return bool(Y_NAME.search(self.call_with("y").parameters.get("y", "")))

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
        """Return its accuracy on two clusters that are far apart. Below 0, it gave no labels.

        Of two calls that both raise an exception, the one that got further is the likelier.
        """
        rng, n = np.random.default_rng(0), 16
        cluster = rng.permutation(np.arange(n + 11) % 2)
        rows = np.array([[9, 1, 2], [1, 9, 9]])[cluster] + rng.random((len(cluster), 3))
        labels = classes[[0, -1]][cluster]
        try:
            with quietly():
                found = self.predict(Case(rows[:n], labels[:n], rows[n:], 3), right.options)
        except WrongResult:
            return -1
        except (Exception, SystemExit) as error:
            frames = users_frames(error)
            return -1 - 1 / (frames[0].lineno or 1) if frames else -math.inf
        return float(np.mean(found == labels[n:]))


def _ways_to_call(knn: Callable[..., Any]) -> Iterator[OwnKnn]:
    """Yield the kNN in each shape that its methods and their parameters allow."""
    for shape in SHAPES:
        first, *methods = shape
        is_of_its_kind = isinstance(knn, type) == (first == "constructor")
        if not is_of_its_kind or not all(hasattr(knn, name) for name in methods):
            continue
        signatures = _signatures(knn, methods)
        names_k = any(K_NAME.fullmatch(name) for one in signatures for name in one.parameters)
        for takes_k in [None] if names_k else shape:
            arguments = {name: list(shape[name]) for name in shape}
            if takes_k:
                arguments[takes_k].append("k")
            with suppress(TypeError):
                calls = list(map(Call, shape, signatures, arguments.values()))
                yield from (OwnKnn(knn, calls, names_k, feeding) for feeding in FEEDINGS)


def find_shape(knn: Callable[..., Any], right: Definition) -> OwnKnn | None:
    """Return the kNN in the shape in which it does best on a plain case, if it fits any."""
    if not callable(knn):
        raise InputError("give the function or the class itself, without calling it")
    candidates = list(_ways_to_call(knn))
    if not candidates:
        return None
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


def _agreement(knn: Callable[..., Any], right: Definition) -> float:
    """Return the share of a plain case that it answers by the definition, or -1 for an error."""
    shaped, case = find_shape(knn, right), untied_case(right.metric, width=6)
    expected = right.answers(case)
    try:
        with quietly():
            found = shaped.predict(case, right.options) if shaped else None
    except (Exception, SystemExit):
        return -1
    return float(np.mean((found == expected) | (expected == NO_ANSWER)))


def with_its_spelling(knn: Callable[..., Any], right: Definition) -> Definition:
    """Name the metric as it was typed or, if the kNN knows it by another name only, by that."""
    if not callable(knn) or not any(one.takes("metric") for one in _ways_to_call(knn)):
        return right
    aliases = [alias for alias, metric in ALIASES.items() if metric == right.metric]
    names = [right.spelling or right.metric, right.metric, *aliases, *map(str.upper, aliases)]
    agreements = {}
    for name in dict.fromkeys(names):
        agreements[name] = _agreement(knn, right._replace(spelling=name))
        if agreements[name] == 1:
            break
    return right._replace(spelling=max(agreements, key=agreements.__getitem__))
