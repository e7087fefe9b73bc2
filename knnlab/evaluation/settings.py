"""A setting: every choice that goes into one kNN model."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from scipy import sparse

from knnlab.neighbors.frames import Rows, text_columns
from knnlab.neighbors.prepare import encoded_width, stays_sparse
from knnlab.neighbors.reducers import PROJECTIONS, split_reduce
from knnlab.options import Protocol
from knnlab.system.errors import InputError

KS = range(1, 50, 2)
CLASSIC_METRICS = ("euclidean", "manhattan", "chebyshev")
CLASSIC_SCALES = ("none", "z-score", "min-max")
DIMENSIONS = (1, 2, 3, 5, 10, 20, 40, 80)  # tried where a projection's are not given
PCA_DIMENSIONS = (5, 20)  # tried by default
MOST_PROJECTED = 1500  # features, or rows if those are fewer; a projection costs their cube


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


def named_distances(protocol: Protocol, X: Rows, classes: int) -> list[Distance]:
    """Return every named scale with every projection and metric. Those not named are classic."""
    scales, metrics = list(protocol.scales or CLASSIC_SCALES), protocol.metrics or CLASSIC_METRICS
    sized = [
        one for name in protocol.reduce or ["none"] for one in _with_dimensions(name, X, classes)
    ]
    if len(text_columns(X)) == X.shape[1]:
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
