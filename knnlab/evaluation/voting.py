"""The vote of `knn_core` for several k, on neighbours that were found once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knn_core import blocks, vote
from knnlab.system.arrays import Floats, Ints
from knnlab.system.engines import compiled_votes


class Outcome(NamedTuple):
    """A row for each setting, and a column for each test row."""

    y_pred: Ints
    brier: Floats  # the squared error of the vote's shares; it has no rows unless asked for


def join_outcomes(parts: Sequence[Outcome], axis: int) -> Outcome:
    """Join the outcomes of several settings (axis 0), or of several test rows (axis 1)."""
    return Outcome(*(np.concatenate(some, axis) for some in zip(*parts, strict=True)))


def vote_for_each_k(
    labels: Ints, weights: Floats, y_true: Ints, ks: Sequence[int], tie_break: str, with_brier: bool
) -> Outcome:
    """Let the first k of each query's (m, max(ks)) neighbours vote, for each k."""
    n_classes = int(max(labels.max(), y_true.max())) + 1
    y_pred = np.empty((len(ks), len(labels)), np.min_scalar_type(n_classes))
    brier = np.empty((len(ks) if with_brier else 0, len(labels)), np.float32)
    if counted := compiled_votes(labels, weights, y_true, tie_break, with_brier):
        columns = np.subtract(ks, 1)
        y_pred[:] = counted[0][:, columns].T
        if with_brier:
            brier[:] = counted[1][:, columns].T
        return Outcome(y_pred, brier)
    for block in blocks(len(labels), n_classes):
        is_true = np.arange(n_classes) == y_true[block, None]
        for i, k in enumerate(ks):
            votes, y_pred[i, block] = vote(
                labels[block, :k], weights[block, :k], n_classes, tie_break
            )
            if with_brier:
                errors = votes / votes.sum(axis=1, keepdims=True) - is_true
                brier[i, block] = np.vecdot(errors, errors)
    return Outcome(y_pred, brier)
