"""Intervals for an accuracy, and the paired test between two classifiers."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr

from knn_fast.arrays import Ints

Z = 1.959964  # 95% of a normal distribution lies within this many deviations
ALPHA = 0.05


def wilson(accuracy: float, n: float) -> tuple[float, float]:
    """Return the 95% Wilson interval of an accuracy seen on n independent rows.

    >>> [round(end, 4) for end in wilson(0.98, 150)]
    [0.9429, 0.9932]
    """
    centre = accuracy + Z * Z / (2 * n)
    half = Z * math.sqrt(accuracy * (1 - accuracy) / n + Z * Z / (4 * n * n))
    low, high = ((centre + sign * half) / (1 + Z * Z / n) for sign in (-1, 1))
    return float(np.clip(low, 0, accuracy)), float(np.clip(high, accuracy, 1))


def interval(hits: ArrayLike, groups: Ints | None = None) -> tuple[float, float]:
    """Return the 95% interval of the share of hits.

    Rows of one group tend to be right or wrong together, so they count for fewer: n is
    divided by the design effect, the groups' variance over that of independent rows.
    """
    right = np.asarray(hits, dtype=float)
    n, accuracy, effect = len(right), float(right.mean()), 1.0
    if groups is not None:
        sizes = np.bincount(groups)
        effect = (sizes**2).sum() / n  # what it is when each group acts as one
        if 0 < accuracy < 1:
            gaps = np.bincount(groups, right) - accuracy * sizes
            effect = max(1.0, (gaps**2).sum() / (n * accuracy * (1 - accuracy)))
    return wilson(accuracy, n / effect)


def paired_p(first: ArrayLike, second: ArrayLike, groups: Ints | None = None) -> float:
    """Return the two-sided p of the exact McNemar test on two classifiers' hits.

    With groups it is the sign test, each group counting once; and 1 if the classifier that
    wins more groups does not get more rows right.
    """
    lead = np.asarray(first, dtype=float) - np.asarray(second, dtype=float)
    if groups is not None:
        lead = np.bincount(groups, lead)
    wins, losses = int((lead > 0).sum()), int((lead < 0).sum())
    if (wins - losses) * lead.sum() <= 0:
        return 1.0
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))
