"""An evaluation as plain data, which is what `--json` prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from knnlab.evaluation.baselines import compare
from knnlab.tables.copies import patterns
from knnlab.tables.newrows import NewRows
from knnlab.tables.table import Table

if TYPE_CHECKING:
    from knnlab.evaluation.evaluate import Evaluation


def rows_in_training(table: Table, test: NewRows) -> int:
    """Count the test rows that equal a training row, or belong to one of its groups."""
    training_hashes, test_hashes = (
        pd.util.hash_pandas_object(t.data, index=False) for t in (table, test)
    )
    seen = test_hashes.isin(training_hashes)
    if table.groups is not None and test.groups is not None:
        seen |= test.groups.isin(table.groups)
    return int(seen.sum())


def findings(evaluation: Evaluation) -> dict:
    """Return what was read, what was chosen, and every score."""
    table, chosen, scores = evaluation.table, evaluation.selection, evaluation.scores
    missing, by_class = table.data.isna().sum(), scores.by_class().rename(index=str)
    different = patterns(table.data, pd.factorize(table.target)[0]).max() + 1
    estimate = scores if evaluation.is_hold_out else chosen
    baselines = compare(evaluation.hits, scores.groups).set_index("method")
    baselines["balanced_accuracy"] = [
        np.average(right, weights=scores.class_weights) for right in evaluation.hits.values()
    ]
    baselines["p"] = evaluation.comparison.p.to_numpy()
    found = {
        "file": table.name,
        "sheet": table.sheet,
        "encoding": table.layout.origin.encoding,
        "rows": len(table.data),
        "label": table.label,
        "label_assumed": table.is_label_assumed,
        "features": table.features,
        "categorical": table.features_read_as("category"),
        "image_shape": table.image_shape,
        "classes": {str(name): count for name, count in table.classes.items()},
        "left_out": table.left_out,
        "trial": table.trial and table.trial._asdict(),
        "decisive": evaluation.decisive,
        "group": None if table.groups is None else table.groups.name,
        "missing": missing[missing > 0].to_dict(),
        "unlabelled_rows": table.unlabelled,
        "skipped_rows": table.skipped,
        "duplicates": len(table.data) - int(different),
        "copies": chosen.copies,
        "folds": len(chosen.splits),
        **{name: getattr(chosen, name) for name in ("k", "metric", "scale", "reduce", "weights")},
        "scoring": chosen.scoring,
        "accuracy": estimate.accuracy,
        "interval": list(estimate.interval),
        "best_cell_accuracy": chosen.best_cell_accuracy,
        "settings": evaluation.settings.drop(columns=["correct", "total"]).to_dict("records"),
        "balanced_accuracy": scores.balanced_accuracy,
        **{name: by_class[name].to_dict() for name in ("precision", "recall", "f1")},
        "auc": None if scores.positive is None else scores.roc()[2],
        "importance": evaluation.importance.to_dict(),
        "baselines": baselines.drop("knn").to_dict("index"),
        "baseline_sample": evaluation.baseline_sample,
        "baselines_skipped": evaluation.baselines_skipped,
    }
    if evaluation.test:
        found["test_rows"] = len(scores.truth)
        found["test_accuracy"] = scores.accuracy
        found["test_interval"] = list(scores.interval)
        found["test_rows_in_training"] = rows_in_training(evaluation.training, evaluation.test)
    return found
