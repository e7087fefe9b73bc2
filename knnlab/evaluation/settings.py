"""A setting: every choice that goes into one kNN model."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple, TypeVar, cast

from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.pipeline import FeatureUnion

from knn_core import ALIASES, METRICS, check_choice
from knnlab.neighbors.feature_weights import FeatureWeighter
from knnlab.neighbors.frames import Rows, text_columns
from knnlab.neighbors.prepare import SCALES, encoded_width, stays_sparse
from knnlab.neighbors.projections import FisherProjection, PrincipalProjection
from knnlab.system.errors import InputError

KS = range(1, 50, 2)
CLASSIC_METRICS = ("euclidean", "manhattan", "chebyshev")
CLASSIC_SCALES = ("none", "z-score", "min-max")
PROJECTIONS = {"pca": PrincipalProjection, "lda": FisherProjection}
REDUCERS = ("none", *PROJECTIONS, "weighted", "blend")
BLEND = 0.5  # the weight of Fisher's directions beside the weighted features
DIMENSIONS = (1, 2, 3, 5, 10, 20, 40, 80)  # tried where a projection's are not given
PCA_DIMENSIONS = (5, 20)  # tried by default
MOST_PROJECTED = 1500  # features, or rows if those are fewer; a projection costs their cube
Item = TypeVar("Item")


class Distance(NamedTuple):
    """How rows are scaled, projected and measured."""

    scale: str
    reduce: str  # "none", "weighted", "blend", or a name and the dimensions kept, such as "pca:10"
    metric: str


class Setting(NamedTuple):
    """A distance, and a vote among the k nearest by it."""

    scale: str
    reduce: str
    metric: str
    weights: str
    k: int


def listed(name: str, values: Iterable[Item]) -> list[Item]:
    """Return one value or several as a list without repeats."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [cast(Item, values)]
    items = list(dict.fromkeys(values))
    if not items:
        raise InputError(f"{name} is empty")
    return items


def split_reduce(reduce: str) -> tuple[str, int | None]:
    """Return the name and the dimensions in "pca:40"."""
    found = re.fullmatch(r"([a-z]+)(?::([1-9]\d*))?", str(reduce))
    if not found or found[1] not in REDUCERS:
        raise InputError(
            f"reduce must be {', '.join(REDUCERS)}, or one like pca:40; got {reduce!r}"
        )
    return found[1], int(found[2]) if found[2] else None


def reducer(reduce: str, balanced: bool) -> TransformerMixin:
    """Return the unfitted transformer that "pca:40" stands for."""
    name, dimensions = split_reduce(reduce)
    if name == "weighted":
        return FeatureWeighter(balanced)
    if name == "blend":  # weights find the features that matter, and Fisher how they add up
        parts = [("weighted", FeatureWeighter(balanced)), ("lda", FisherProjection())]
        return FeatureUnion(parts, transformer_weights={"lda": BLEND})
    return PROJECTIONS[name](dimensions)


def _with_dimensions(reduce: str, X: Rows, classes: int) -> list[str]:
    name, dimensions = split_reduce(reduce)
    if name not in PROJECTIONS:
        if dimensions:
            raise InputError(f"{name} keeps all the features, so it takes no number")
        return [name]
    most = min(encoded_width(X), classes - 1 if name == "lda" else X.shape[0])
    if dimensions is None:
        sizes = {*(size for size in DIMENSIONS if size < most), min(most, DIMENSIONS[-1])}
        return [f"{name}:{size}" for size in sorted(sizes)]
    if dimensions > most:
        raise InputError(f"{reduce} asks for more than the {most} dimensions that {name} has here")
    return [reduce]


def all_distances(
    scales: Iterable[str], reduce: Iterable[str], metrics: Iterable[str], X: Rows, classes: int
) -> list[Distance]:
    """Return every scale with every projection and every metric."""
    scales, metrics = listed("scales", scales), listed("metrics", metrics)
    for scale in scales:
        check_choice("scale", scale, SCALES)
    metrics = [ALIASES.get(metric, metric) for metric in metrics]
    for metric in metrics:
        check_choice("metric", metric, [*METRICS, "minkowski"])
    sized = [one for name in listed("reduce", reduce) for one in _with_dimensions(name, X, classes)]
    if len(text_columns(X)) == X.shape[1] and len(scales) > 1:
        scales = scales[:1]  # indicators are not scaled
    return list(dict.fromkeys(map(Distance._make, itertools.product(scales, sized, metrics))))


def learned_distances(X: Rows, classes: int) -> list[Distance]:
    """Return what `select` tries unless it is told: plain distances first, then learned ones."""
    width = encoded_width(X)
    has_numbers, is_dense = len(text_columns(X)) < X.shape[1], not stays_sparse(X)
    found = [Distance("z-score", "none", "manhattan"), Distance("z-score", "weighted", "manhattan")]
    if has_numbers:  # between indicators alone, all Lp distances give one order
        found.insert(0, Distance("z-score", "none", "euclidean"))
        found.insert(0, Distance("none", "none", "euclidean"))
    can_project = is_dense and min(width, X.shape[0]) <= MOST_PROJECTED
    if can_project:
        sizes = [size for size in PCA_DIMENSIONS if 2 * size <= min(width, X.shape[0] / 2)]
        found += [Distance("z-score", f"pca:{size}", "euclidean") for size in sizes]
        found.append(Distance("z-score", f"lda:{min(classes - 1, width)}", "euclidean"))
    if has_numbers and not sparse.issparse(X):
        found += [Distance("rank", reduce, "manhattan") for reduce in ("none", "weighted")]
    if can_project:
        found.append(Distance(found[-1].scale, "blend", "manhattan"))
    return found
