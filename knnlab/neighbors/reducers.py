"""The steps between scaling and the search, by the names that `reduce` takes."""

from __future__ import annotations

import re

from sklearn.base import TransformerMixin
from sklearn.pipeline import FeatureUnion

from knnlab.neighbors.feature_weights import FeatureWeighter
from knnlab.neighbors.projections import FisherProjection, PrincipalProjection

PROJECTIONS = {"pca": PrincipalProjection, "lda": FisherProjection}
REDUCERS = ("none", *PROJECTIONS, "weighted", "blend")
BLEND = 0.5  # the weight of Fisher's directions beside the weighted features


def split_reduce(reduce: str) -> tuple[str, int | None]:
    """Return the name and the dimensions in "pca:40"."""
    found = re.fullmatch(r"(.*):([1-9]\d*)", reduce)
    return (found[1], int(found[2])) if found else (reduce, None)


def reducer(reduce: str, balanced: bool) -> TransformerMixin:
    """Return the unfitted transformer that "pca:40" stands for."""
    name, dimensions = split_reduce(reduce)
    if name == "weighted":
        return FeatureWeighter(balanced)
    if name == "blend":  # weights find the features that matter, and Fisher how they add up
        parts = [("weighted", FeatureWeighter(balanced)), ("lda", FisherProjection())]
        return FeatureUnion(parts, transformer_weights={"lda": BLEND})
    return PROJECTIONS[name](dimensions)
