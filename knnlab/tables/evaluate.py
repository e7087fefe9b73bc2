"""The findings on a table, shared by the terminal, the JSON and the report."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..baselines import Hits, baseline_hits, compare, training_limit
from ..copies import patterns
from ..selection import Selection, select
from ..stats import ALPHA
from .reader import Table, listing

REASONS = {
    "identifier": "a row number, identifier or free text",
    "date": "a date or time",
    "constant": "the same in every row",
    "empty": "empty",
    "group": "the groups",
    "ignored": "not asked for",
}
METHODS = {"knn": "kNN", "svm": "SVM", "forest": "random forest", "majority": "majority class"}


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

    def findings(self) -> dict[str, Any]:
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
            model = chosen.fold_model(table.data, fold).fit(
                table.data.iloc[train], table.target.iloc[train]
            )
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


def evaluate(table: Table, seed: int = 0, **grid: Any) -> Evaluation:
    """Choose a model by `select`, and run the baselines on z-scored rows of the same folds."""
    chosen = select(table.data, table.target, random_state=seed, groups=table.groups, **grid)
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


def account(table: Table) -> list[str]:
    """Say in English what was read, and what was not."""
    gaps = table.data.isna().sum()
    lines = [
        f"{len(table.data)} rows; features ({len(table.features)}): {listing(table.features)}",
        f"label {table.label!r}, {len(table.classes)} classes: "
        + listing(f"{name} ({count})" for name, count in table.classes.items()),
    ]
    for reason, words in REASONS.items():
        if names := [name for name, why in table.left_out.items() if why == reason]:
            lines.append(f"left out as {words}: {listing(names)}")
    notes = {
        "the last column was taken for the label; --label can pick": table.rivals,
        "read from the sheet (--sheet picks another)": [table.sheet] if table.sheet else [],
        "encoded as categories": table.features_read_as("category"),
        "read as ticked or blank": table.features_read_as("tick"),
        f"{gaps.sum()} missing values, filled from the training rows, in": gaps.index[gaps > 0],
        f"rows set aside for having no label ({len(table.unlabelled)})": table.unlabelled,
        "rows taken for titles, notes or repeated headers": table.skipped,
        "classes with under 3 rows, too few to be learnt and tested": rare_classes(table.classes),
        "classes that differ only in case or spaces, kept apart": lookalikes(table.classes),
    }
    return lines + [f"{note}: {listing(items)}" for note, items in notes.items() if len(items)]


def describe(evaluation: Evaluation) -> str:
    """Return the findings as lines for a terminal."""
    found, lines = evaluation.findings(), account(evaluation.table)
    if found["duplicates"]:
        lines.append(
            f"rows that repeat an earlier one: {found['duplicates']}; "
            f"kept in its fold as possible copies: {found['copies']}"
        )
    lines += [
        "",
        f"chosen: k = {found['k']}, {found['metric']}, scaling {found['scale']}",
        f"nested {found['folds']}-fold accuracy, with 95% interval:",
    ]
    for row in evaluation.comparison.itertuples():
        ahead = "kNN is better" if row.accuracy < found["accuracy"] else "better than kNN"
        p = "p < 0.001" if row.p < 0.001 else f"p = {row.p:.3f}"
        verdict = f"  {ahead if row.p < ALPHA else 'no clear difference'} ({p})"
        lines.append(
            f"  {METHODS[row.method]:15}{row.accuracy:.4f}  [{row.low:.4f}, {row.high:.4f}]"
            + verdict * (row.method != "knn")
        )
    if found["baseline_sample"]:
        lines.append(f"  (SVM and forest train on a sample of {found['baseline_sample']} rows)")
    lowest = sorted(found["recall"].items(), key=lambda item: item[1])
    recalls = listing(f"{name} {share:.2f}" for name, share in lowest)
    return "\n".join(
        [*lines, f"balanced accuracy {found['balanced_accuracy']:.4f}; recall: {recalls}"]
    )
