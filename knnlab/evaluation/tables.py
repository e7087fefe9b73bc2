"""The findings on a table, shared by the terminal, the JSON and the report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from knnlab.data.copies import patterns
from knnlab.data.reader import Table
from knnlab.evaluation.baselines import Hits, baseline_hits, compare, training_limit
from knnlab.evaluation.grid import CLASSIC_METRICS, KS
from knnlab.evaluation.selection import Selection, select
from knnlab.neighbors.prepare import SCALES

Findings: TypeAlias = dict  # plain data, as in JSON


@dataclass(frozen=True)
class Evaluation:
    """A table, the model chosen for it, and the baselines on the same folds."""

    table: Table
    selection: Selection
    hits: Hits  # kNN's first

    @property
    def comparison(self) -> pd.DataFrame:
        """Each method's accuracy, interval and paired test against kNN."""
        return compare(self.hits, self.selection.groups)

    @property
    def recall(self) -> dict[str, float]:
        """The share of each class's rows that were read correctly while held out."""
        hits = pd.Series(self.selection.hits).groupby(self.table.target.to_numpy(), sort=False)
        return hits.mean().to_dict()

    def findings(self) -> Findings:
        """Return everything as plain data."""
        table, chosen = self.table, self.selection
        missing, limit = table.data.isna().sum(), training_limit(len(table.features))
        different = patterns(table.data, pd.factorize(table.target)[0]).max() + 1
        return {
            "file": table.name,
            "sheet": table.sheet,
            "rows": len(table.data),
            "label": table.label,
            "features": table.features,
            "categorical": table.features_read_as("category"),
            "classes": table.classes,
            "left_out": table.left_out,
            "missing": missing[missing > 0].to_dict(),
            "unlabelled_rows": table.unlabelled,
            "skipped_rows": table.skipped,
            "duplicates": len(table.data) - int(different),
            "copies": chosen.copies,
            "folds": len(chosen.splits),
            "k": chosen.k,
            "metric": chosen.metric,
            "scale": chosen.scale,
            "accuracy": chosen.accuracy,
            "interval": list(chosen.interval),
            "best_cell_accuracy": chosen.best_cell_accuracy,
            "balanced_accuracy": float(np.mean(list(self.recall.values()))),
            "recall": self.recall,
            "baselines": self.comparison.set_index("method").drop("knn").to_dict("index"),
            "baseline_sample": limit if max(len(t) for t, _ in chosen.splits) > limit else None,
        }

    def misread(self, count: int = 8) -> pd.DataFrame:
        """Return the misread rows that the fewest neighbours support, with three neighbours.

        The neighbours are those of the fold in which the row was held out.
        """
        table, chosen, parts = self.table, self.selection, []
        for fold, (train, test) in enumerate(chosen.splits):
            wrong = test[~chosen.hits[test]]
            if not len(wrong):
                continue
            model = chosen.fold_model(fold).fit(table.data.iloc[train], table.target.iloc[train])
            asked = model[:-1].transform(table.data.iloc[wrong])
            near = train[model[-1].kneighbors(asked, min(15, len(train)), return_distance=False)]
            truth = table.target.to_numpy()
            part = {
                "row": table.data.index[wrong],
                "truth": truth[wrong],
                "predicted": chosen.predictions[wrong],
                "support": (truth[near] == truth[wrong, None]).mean(axis=1),
                "neighbours": table.data.index.to_numpy()[near[:, :3]].tolist(),
            }
            parts.append(pd.DataFrame(part))
        return (
            pd.concat(parts).sort_values(["support", "row"]).head(count)
            if parts
            else pd.DataFrame()
        )


def evaluate(
    table: Table,
    seed: int = 0,
    ks: Iterable[int] = KS,
    metrics: Iterable[str] = CLASSIC_METRICS,
    scales: Iterable[str] = SCALES,
) -> Evaluation:
    """Choose a model by `select`, and run the baselines on z-scored rows of the same folds."""
    chosen = select(table.data, table.target, ks, metrics, scales, seed, groups=table.groups)
    others = baseline_hits(table.data, table.target, chosen.splits, "z-score", seed)
    return Evaluation(table, chosen, {"knn": chosen.hits, **others})


def rare_classes(classes: dict[str, int]) -> list[str]:
    """Return the classes with under 3 rows, too few to be learnt and tested."""
    return [name for name, count in classes.items() if count < 3]


def lookalikes(classes: dict[str, int]) -> list[str]:
    """Return the classes whose names differ only in case or spaces."""
    keys = {name: "".join(name.casefold().split()) for name in classes}
    counts = Counter(keys.values())
    return [name for name, key in keys.items() if counts[key] > 1]
