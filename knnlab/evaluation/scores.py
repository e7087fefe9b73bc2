"""How good some predictions are: overall, by class, and for two classes by the ROC curve."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score, roc_curve

from knnlab.evaluation.stats import interval
from knnlab.neighbors.votes import class_weights
from knnlab.system.arrays import Bools, Floats, Ints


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
