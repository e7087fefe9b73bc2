"""Refusing settings and values that cannot give a right answer, with the cause."""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Integral

import numpy as np

from .arrays import Floats, Matrix

ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree", "numpy")
WEIGHTS = ("uniform", "distance")
TIE_BREAKS = ("nearest", "lowest")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


def check_count(name: str, value: object) -> None:
    """Refuse a value that is not a whole number of at least 1."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number >= 1, got {value!r}")


def check_k(k: int, n: int, leave_out: bool) -> None:
    """Refuse a k that n training rows cannot serve."""
    check_count("k", k)
    if leave_out and k > n - 1:
        raise ValueError(
            f"k = {k} is more than the {n - 1} training rows "
            f"(n_samples = {n}, less the row left out)"
        )
    if k > n:
        raise ValueError(f"k = {k} is more than the {n} training rows (n_samples = {n})")


def check_values(X: Matrix, squared: bool) -> None:
    """Refuse NaN, infinity, and values whose gaps, `squared` or not, could overflow a sum."""
    room = float(np.finfo(np.float64).max) / X.shape[1]
    limit = np.float64(math.sqrt(room) if squared else room) / 2.001
    values = X if isinstance(X, np.ndarray) else X.data
    if not values.size or (-limit <= values.min() and values.max() <= limit):
        return
    at = np.argwhere(~(np.abs(values) <= limit))[0]
    value = values[tuple(at)]
    if isinstance(X, np.ndarray):
        row, column = at
    else:
        row, column = np.searchsorted(X.indptr, at[0], "right") - 1, X.indices[at[0]]
    place = f"at row {row}, column {column}"
    if np.isnan(value):
        raise ValueError(f"X contains NaN {place}")
    if np.isinf(value):
        raise ValueError(f"X contains infinity {place}")
    raise ValueError(
        f"X contains {value:.3g} {place}; beyond {limit:.3g} "
        "a distance would overflow, so rescale the features"
    )


def checked_weights(weights: object, distances: Floats) -> Floats:
    """Return what a user's weight function made of `distances`, if it can be voted with."""
    values = np.asarray(weights, dtype=np.float64)
    if values.shape != distances.shape:
        raise ValueError(
            f"the weights function must return the shape of its distances, {distances.shape}; "
            f"it returned {values.shape}"
        )
    if not (values >= 0).all():
        raise ValueError("the weights function returned a negative number or NaN")
    if not values.any(axis=1).all():
        raise ValueError("the weights function gave all the neighbours of a query zero weight")
    return values
