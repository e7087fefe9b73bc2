"""Whole processes, from start to answer.

Usage: python -m benchmarks.processes [--table FILE LABEL] [--against ANOTHER_CHECKOUT]
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from knnlab import load_dataset, race

HERE = Path(__file__).resolve().parents[1]
SCRIPT = """
import numpy as np
from {} as Classifier
X, y = np.load("X.npy"), np.load("y.npy")
print(Classifier(5).fit(X[:7291], y[:7291]).score(X[7291:], y[7291:]))
"""
MY_KNN = """
import numpy as np
def knn(X_train, y_train, X_test, k):
    near = [np.argsort(((X_train - row) ** 2).sum(axis=1), kind="stable")[:k] for row in X_test]
    return np.array([max(votes, key=votes.count) for votes in y_train[near].tolist()])
"""
EXPERIMENT = """
import numpy as np
from sklearn.datasets import load_digits
X, y = load_digits(return_X_y=True)
def slow_knn(X_train, y_train, X_test, k):
    answers = []
    for query in X_test:
        distances = [np.sqrt(((row - query) ** 2).sum()) for row in X_train]
        answers.append(np.bincount(y_train[np.argsort(distances, kind="stable")[:k]]).argmax())
    return answers
def quick_knn(X_train, y_train, X_test, k):
    near = [((X_train - row) ** 2).sum(axis=1).argsort(kind="stable")[:k] for row in X_test]
    return [np.bincount(votes).argmax() for votes in y_train[near]]
"""
SLOW = """
from knnlab import Protocol, evaluate
print(evaluate((X, y), Protocol([1, 3, 5, 7], cv=5), classifier=slow_knn).settings)
"""
SLOW_PEER = """
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV
class Slow(ClassifierMixin, BaseEstimator):
    def __init__(self, k=1):
        self.k = k
    def fit(self, X, y):
        self.X_, self.y_, self.classes_ = X, y, np.unique(y)
        return self
    def predict(self, X):
        return slow_knn(self.X_, self.y_, X, self.k)
print(GridSearchCV(Slow(), {"k": [1, 3, 5, 7]}, n_jobs=-1).fit(X, y).cv_results_)
"""
LEFT_OUT = """
from knnlab import Protocol, evaluate, load_dataset
protocol = Protocol([5], scales="z-score", cv="loo")
print(evaluate(load_dataset("digits"), protocol, classifier=quick_knn).settings)
"""


def python(checkout: Path, *arguments: str, is_first: bool = False) -> None:
    """Run Python on a checkout's code. The very first run has no compiled code in its cache."""
    env = os.environ | {"PYTHONPATH": str(checkout)}
    with tempfile.TemporaryDirectory() as empty:
        env |= {"NUMBA_CACHE_DIR": empty} if is_first else {}
        subprocess.run([sys.executable, *arguments], env=env, check=True, capture_output=True)


def print_row(work: str, calls: Mapping[str, Callable[[], None]], repeats: int = 5) -> None:
    seconds, _ = race(calls, repeats, finalists=2)
    cells = [work, f"{seconds.knnlab.median():.2f}"]
    for peer in seconds.columns[1:]:
        ratio = seconds[peer] / seconds.knnlab
        cells += [f"{peer} {seconds[peer].median():.2f}", f"**{ratio.median():.2f}×**"]
        cells.append(f"{ratio.min():.2f}–{ratio.max():.2f}")
    print("|", " | ".join(cells), "|", flush=True)


def scripts() -> None:
    usps = load_dataset("usps")
    np.save("X.npy", usps.data)
    np.save("y.npy", usps.target)
    ours = partial(python, HERE, "-c", SCRIPT.format("knn_core import KNNClassifier"))
    peer = partial(
        python, HERE, "-c", SCRIPT.format("sklearn.neighbors import KNeighborsClassifier")
    )
    print_row("a script that classifies USPS", {"knnlab": ours, "scikit-learn": peer}, 9)
    first = partial(ours, is_first=True)
    print_row("the same, the very first time", {"knnlab": first, "scikit-learn": peer}, 9)


def own_knn(checkouts: Mapping[str, Path]) -> None:
    ours, peer = (partial(python, HERE, "-c", EXPERIMENT + last) for last in (SLOW, SLOW_PEER))
    work = "`evaluate` with a kNN of two Python loops: digits, four k, five folds"
    print_row(work, {"knnlab": ours, "`GridSearchCV(n_jobs=-1)`": peer}, repeats=3)
    left_out = {
        name: partial(python, checkout, "-c", EXPERIMENT + LEFT_OUT)
        for name, checkout in checkouts.items()
    }
    print_row("the same with a quick kNN, leaving one out with z-scores", left_out, repeats=3)


def table_with_categories() -> list[str]:
    """Write 1000 made-up rows, with 13 columns of categories and 7 of numbers."""
    X, y = make_classification(1000, 20, n_informative=6, flip_y=0.2, random_state=0)
    table = pd.DataFrame(X).round(1).add_prefix("x")
    for name in table.columns[:13]:
        table[name] = pd.qcut(table[name], 4, labels=["none", "little", "some", "much"])
    table.assign(label=y).to_csv("categories.csv", index=False)
    return ["categories.csv", "label"]


def commands(checkouts: Mapping[str, Path], table: list[str] | None) -> None:
    def each(*arguments: str, is_first: bool = False) -> dict[str, Callable[[], None]]:
        return {
            name: partial(
                python,
                checkout,
                *("-m", "knnlab", *(word.replace("NAME", name) for word in arguments)),
                is_first=is_first,
            )
            for name, checkout in checkouts.items()
        }

    if table is None:
        X, y = make_classification(1000, 11, n_informative=4, n_classes=4, random_state=0)
        pd.DataFrame(X).round(1).add_prefix("x").assign(label=y).to_csv("table.csv", index=False)
    file, label = table or ("table.csv", "label")
    evaluate = ("evaluate", file, "--label", label)
    print_row("`knnlab evaluate`, the very first time", each(*evaluate, is_first=True))
    print_row("the same, later", each(*evaluate))
    categories, label = table_with_categories()
    print_row(
        "the same, on a table with categories", each("evaluate", categories, "--label", label)
    )
    saved = shutil.copy(HERE / "tests/data/documents/saved_outputs.ipynb", ".")
    export = each("report", saved, "--no-run", "--out", "export-NAME")
    print_row("a saved notebook in three formats", export, repeats=9)
    for name, start_project in each("new", "NAME").items():
        start_project()
        Path(name, "my_knn.py").write_text(MY_KNN)
    print_row("the starter with a kNN in it, rebuilt", each("report", "NAME"))
    print_row("`make report`", each("report", "--fresh", "--out", "report-NAME"), repeats=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", nargs=2, help="by default 1000 made-up rows of 11 features")
    parser.add_argument("--against", type=Path, help="a checkout of an earlier release")
    args = parser.parse_args()
    earlier = {"earlier": args.against.resolve()} if args.against else {}
    table = args.table and [str(Path(args.table[0]).resolve()), args.table[1]]
    print("| work | knnlab, s | peer, s | ratio | range |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        scripts()
        own_knn({"knnlab": HERE, **earlier})
        commands({"knnlab": HERE, **earlier}, table)
