"""What a metric is, and how scikit-learn's ways of naming one are understood.

The metrics themselves are listed in `knn_core.METRICS`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import TypeAlias

import numpy as np
from scipy import sparse
from sklearn.neighbors import VALID_METRICS

from .arrays import Floats, Matrix
from .checks import check_choice
from .spaces import GivenWhitener, Space, Stretch

PairFunction: TypeAlias = Callable[..., float]  # of two rows, and any `metric_params`
ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
}
LP_NAMES = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
MISMATCHES = 0.0  # as a metric's p: a gap to the power 0 counts whether two values differ


@dataclass(frozen=True)
class Metric:
    """A distance: how rows are mapped, ranked and reported.

    title: its name in the report.
    keys: gives the (m, n) numbers by which n rows are ranked for m queries.
    p: the Lp search that gives the same keys sooner. With None, `keys` itself is called.
    space: fitted on the training rows, it maps all rows before they are measured.
    finish: turns keys into distances, keeping their order.
    refit: whether `space` learns from the rows, and so must be fitted anew in each fold.
    """

    title: str
    keys: Callable[..., Floats]
    p: float | None = None
    space: Callable[[Matrix], Space] = Space
    finish: Callable[[Floats], Floats] = np.asarray
    refit: bool = False


def _looked_up(distances: Matrix, _: Matrix) -> Floats:
    return np.asarray(distances, dtype=np.float64)


PRECOMPUTED = Metric("precomputed", _looked_up)


def _pair_by_pair(function: PairFunction, queries: Matrix, rows: Matrix) -> Floats:
    """Call a user's distance on each pair. Sparse rows reach it as 1 × d matrices."""
    asked, known = (
        list(some if isinstance(some, np.ndarray) else sparse.csr_matrix(some))
        for some in (queries, rows)
    )
    keys = np.array([[function(query, row) for row in known] for query in asked], np.float64)
    if keys.size != len(asked) * len(known) or not np.isfinite(keys).all():
        raise ValueError("the metric function must return one finite number for each two rows")
    return keys.reshape(len(asked), len(known))


def _minkowski(table: Mapping[str, Metric], p: object, weights: object) -> Metric:
    if isinstance(p, bool) or not isinstance(p, Real) or not float(p) >= 1:
        raise ValueError(f"p must be a number >= 1, got {p!r}")
    order = float(p)
    if order in LP_NAMES:
        metric = table[LP_NAMES[order]]
    else:
        general = table["minkowski"]
        metric = replace(general, keys=partial(general.keys, p=order), p=order)
    if weights is None:
        return metric
    w = np.asarray(weights, dtype=np.float64)
    if not (np.isfinite(w) & (w >= 0)).all():
        raise ValueError("the weights w must be finite and at least 0")
    factors = np.where(w > 0, w ** (1 / order), 0.0)
    return replace(metric, space=partial(Stretch, factors=factors))


def _mahalanobis(metric: Metric, given: object, inverted: bool) -> Metric:
    space = partial(GivenWhitener, given=np.asarray(given, np.float64), inverted=inverted)
    return replace(metric, space=space, refit=False)


def choose_metric(
    table: Mapping[str, Metric],
    metric: str | PairFunction,
    p: float = 2,
    metric_params: Mapping[str, object] | None = None,
) -> Metric:
    """Return the metric that scikit-learn's three parameters describe."""
    params = dict(metric_params or {})
    if callable(metric):
        return Metric("function", partial(_pair_by_pair, partial(metric, **params)))
    name = ALIASES.get(metric, metric) if isinstance(metric, str) else metric
    known = [*table, "precomputed"]
    if name not in known and any(name == other for other in VALID_METRICS["brute"]):
        raise ValueError(
            f"scikit-learn's metric {name!r} is not supported; pass a function of two rows, "
            f"or choose from {', '.join(known)}"
        )
    check_choice("metric", name, known)
    if name == "minkowski":
        chosen = _minkowski(table, params.pop("p", p), params.pop("w", None))
    elif name == "mahalanobis" and "VI" in params:
        chosen = _mahalanobis(table[name], params.pop("VI"), inverted=True)
    elif name == "mahalanobis" and "V" in params:
        chosen = _mahalanobis(table[name], params.pop("V"), inverted=False)
    else:
        chosen = table.get(name, PRECOMPUTED)
    if params:
        raise ValueError(f"metric_params {sorted(params)} are not supported with metric {name!r}")
    return chosen
