"""Checking a notebook's parameters. papermill itself only warns of a misspelt one."""

from __future__ import annotations

import re
from collections.abc import Callable
from numbers import Integral, Real

from IPython import get_ipython

from knn_core import METRICS, TIE_BREAKS, WEIGHTS
from knnlab.datasets.named import DATASETS
from knnlab.neighbors.prepare import SCALES
from knnlab.neighbors.votes import VOTES
from knnlab.system.errors import InputError

Rule = tuple[Callable[[object], bool], str]


def _whole(least: int) -> Rule:
    def test(v: object) -> bool:
        return isinstance(v, Integral) and not isinstance(v, bool) and least <= int(v) < 2**31

    return test, f"a whole number >= {least}"


def _one_of(*choices: object) -> Rule:
    return (lambda v: v in choices), f"one of {', '.join(map(str, choices))}"


def _list_of(rule: Rule) -> Rule:
    def test(v: object) -> bool:
        if not isinstance(v, list | tuple | range):
            return False
        return all(map(rule[0], v)) and len(set(v)) == len(v) > 0

    return test, f"a list without repeats, each item {rule[1]}"


_POSITIVE: Rule = (lambda v: isinstance(v, Real) and 0 < float(v) < float("inf")), "a number > 0"
RULES = {
    "k": _whole(1),
    "ks": _list_of(_whole(1)),
    "metrics": _list_of(_one_of(*METRICS, "minkowski")),
    "scales": _list_of(_one_of(*SCALES)),
    "weights": _one_of(*WEIGHTS),
    "tie_break": _one_of(*TIE_BREAKS),
    "seed": _whole(0),
    "folds": _whole(2),
    "repeats": _whole(1),
    "noise": _POSITIVE,
    "offset": _POSITIVE,
    "sigma": _POSITIVE,
    "warp": _whole(0),
    "shortlists": _list_of(_whole(15)),
    "dimensions": _list_of(_whole(1)),
    "irrelevant": _list_of(_whole(0)),
    "dataset": _one_of(*DATASETS),
    "datasets": _list_of(_one_of(*DATASETS)),
}


def check_value(name: str, value: object, optional: bool = False) -> None:
    """Refuse a value that breaks its parameter's rule.

    Where parameters are `optional`, as for a table, None leaves the choice open, and one value
    stands for a list of one.
    """
    if name not in RULES or (optional and value is None):
        return
    test, wanted = RULES[name]
    if optional and name == "weights":
        test, wanted = _list_of(_one_of(*VOTES))
    if not test(value) and not (optional and test([value])):
        raise InputError(f"{name} must be {wanted}, got {value!r}")


def check_parameters(**values: object) -> None:
    """Refuse a value that breaks its rule, and an injected name that is not among these.

    Call it in the cell after the parameters.
    """
    shell = get_ipython()
    cell = ["", "", *shell.user_ns["In"]][-2] if shell else ""
    for name in re.findall(r"(?m)^(\S+) = ", cell) if cell.startswith("# Parameters") else []:
        if name not in values:
            raise InputError(f"unknown parameter {name!r}; this notebook has {', '.join(values)}")
    for name, value in values.items():
        check_value(name, value, optional="path" in values)
