"""How good some predictions are: their scores, their interval, and a paired test.

With `weights`, one over each row's class size, the last two are for the balanced accuracy.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtr, stdtrit
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score, roc_curve

from knnlab.neighbors.votes import class_weights
from knnlab.system.arrays import Bools, Floats, Ints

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


def _caution(groups: int) -> float:
    """Return the factor on the variance that groups add.

    In cross-validation two groups that are each other's nearest are right or wrong together, which
    can double it. And it is only estimated, from these few groups, hence Student's t.
    """
    freedom = max(1, groups - 1)
    return 2 * groups / freedom * (float(stdtrit(freedom, 1 - ALPHA / 2)) / Z) ** 2


def interval(
    hits: ArrayLike, groups: Ints | None = None, weights: Floats | None = None
) -> tuple[float, float]:
    """Return the 95% interval of the share of hits.

    Rows of one group tend to be right or wrong together, and rows of unequal weight tell less
    than equal ones. So n is the number of plain, independent rows that would vary as much.

    Parameters
    ----------
    hits : array-like of bool, shape (n,)
        Whether each row was predicted rightly.
    groups : ndarray of int, shape (n,), optional
        Each row's group, numbered from 0. Rows of one group are not independent.
    weights : ndarray of shape (n,), optional
        One over the size of each row's class, for the balanced accuracy.

    Examples
    --------
    >>> [round(end, 3) for end in interval(np.arange(150) < 147)]
    [0.943, 0.993]
    """
    right = np.asarray(hits, dtype=float)
    share = np.ones(len(right)) if weights is None else weights
    accuracy, share = float(np.average(right, weights=share)), share / share.sum()
    n = 1 / (share**2).sum()
    if groups is not None and 0 < accuracy < 1:
        plain = accuracy * (1 - accuracy) / n
        clustered = (np.bincount(groups, share * (right - accuracy)) ** 2).sum()
        n *= plain / (plain + _caution(len(np.unique(groups))) * max(0, clustered - plain))
    elif groups is not None:  # each group acts as one
        n = 1 / (np.bincount(groups, share) ** 2).sum()
    return wilson(accuracy, n)


def paired_p(
    first: ArrayLike, second: ArrayLike, groups: Ints | None = None, weights: Floats | None = None
) -> float:
    """Return the two-sided p of the exact McNemar test on two classifiers' hits.

    With groups it is the sign test, each group counting once; and 1 if the classifier that
    wins more groups does not get more rows right. With weights it is McNemar's test in its
    normal form, on the weighted differences.

    Parameters
    ----------
    first, second : array-like of bool, shape (n,)
        Whether each classifier predicted each row rightly.
    groups : ndarray of int, shape (n,), optional
        Each row's group, numbered from 0. Rows of one group are not independent.
    weights : ndarray of shape (n,), optional
        One over the size of each row's class, for the balanced accuracy.

    Examples
    --------
    >>> paired_p([True] * 6, [False] * 6)
    0.03125
    """
    lead = np.asarray(first, dtype=float) - np.asarray(second, dtype=float)
    if weights is not None:
        lead = lead * weights
    if groups is not None:
        lead = np.bincount(groups, lead)
    if weights is not None:
        return 2 * float(ndtr(-abs(lead.sum()) / np.linalg.norm(lead))) if lead.any() else 1.0
    wins, losses = int((lead > 0).sum()), int((lead < 0).sum())
    if (wins - losses) * lead.sum() <= 0:
        return 1.0
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


@dataclass(frozen=True)
class Scores:
    """Predictions for rows that had no part in training or choosing."""

    truth: pd.Series  # indexed by row number
    predicted: np.ndarray
    groups: Ints | None = None
    shares: pd.DataFrame | None = None  # of the vote, by class; kept only for two classes

    @property
    def hits(self) -> Bools:
        return self.truth.to_numpy() == self.predicted

    @property
    def accuracy(self) -> float:
        return float(self.hits.mean())

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.hits, self.groups)

    @property
    def class_weights(self) -> Floats:
        return class_weights(pd.factorize(self.truth)[0])

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' recalls."""
        return float(np.average(self.hits, weights=self.class_weights))

    def by_class(self) -> pd.DataFrame:
        """Return precision, recall, F1 and rows. A class never predicted has precision 0."""
        true_numbers, classes = pd.factorize(self.truth)
        found = precision_recall_fscore_support(
            true_numbers,
            classes.get_indexer(self.predicted),
            labels=range(len(classes)),
            average=None,
            zero_division=0,
        )
        return pd.DataFrame(
            dict(zip(("precision", "recall", "f1", "rows"), found, strict=True)), classes
        )

    @property
    def positive(self) -> Hashable | None:
        """The class that the ROC curve is for, the rarer of two; None if there is no curve."""
        if self.shares is None or set(self.truth) != set(self.shares.columns):
            return None
        return self.truth.value_counts().index[-1]

    def roc(self) -> tuple[Floats, Floats, float]:
        """Return the false and true positive rates, and the area under their curve."""
        if self.shares is None or self.positive is None:
            raise ValueError("a ROC curve needs rows of exactly two classes")
        is_positive, share = self.truth == self.positive, self.shares[self.positive].round(12)
        false_rate, true_rate, _ = roc_curve(is_positive, share)
        return false_rate, true_rate, float(roc_auc_score(is_positive, share))
