"""`select` beside three other classifiers, on the same folds of each table in a folder."""

from __future__ import annotations

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from knnlab import Preparer, read_table, select
from knnlab.system.errors import InputError

BASELINES = {
    "forest": RandomForestClassifier(random_state=0),
    "boosting": HistGradientBoostingClassifier(random_state=0, early_stopping=False),
    "SVM": SVC(),
}


def measure(path: Path) -> dict[str, float]:
    """Return each method's accuracy. All get the same scaled rows, with missing values marked."""
    table = read_table(path)
    start = time.perf_counter()
    found = select(table.data, table.target, groups=table.groups)
    row = {"knnlab": found.accuracy}
    seconds = time.perf_counter() - start
    for name, baseline in BASELINES.items():
        model = make_pipeline(Preparer(mark_gaps=True), baseline)
        y_pred = cross_val_predict(model, table.data, table.target, cv=list(found.splits))
        row[name] = np.mean(y_pred == table.target)
    chosen = f"{found.scale}, {found.reduce}, {found.metric}, {found.weights}, k = {found.k}"
    print(f"| {path.stem} | {_cells(row)} | {seconds:.0f} | {chosen} |", flush=True)
    return row


def _cells(row: dict[str, float]) -> str:
    lead = 100 * (row["knnlab"] - row["forest"])
    return " | ".join([*(f"{100 * share:.1f}" for share in row.values()), f"{lead:+.1f}"])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m benchmarks.accuracy FOLDER")
    print(f"| table | knnlab | {' | '.join(BASELINES)} | knnlab minus forest | s | chosen |")
    print("|---" + "|--:" * (len(BASELINES) + 3) + "|---|")
    rows = []
    for file in sorted(Path(sys.argv[1]).glob("[!.]*")):
        if file.suffix != ".md":
            try:
                rows.append(measure(file))
            except InputError as error:
                print(f"| {file.stem} | not read: {' '.join(str(error).split())} |")
    print(f"| **mean** | {_cells(pd.DataFrame(rows).mean().to_dict())} | | |")
