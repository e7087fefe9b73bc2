"""The image classifier's test errors, and its time beside scikit-learn's plain kNN on pixels."""

from __future__ import annotations

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from knnlab import ImageKNNClassifier, load_dataset
from knnlab.system.timing import hardware, race


def measure(name: str) -> None:
    data = load_dataset(name)
    (X, X_test), (y, y_test) = (np.split(a, [data.n_train]) for a in (data.data, data.target))
    floats, floats_test = X.astype(np.float32), X_test.astype(np.float32)  # its quickest input
    calls = {
        "ours": lambda: ImageKNNClassifier().fit(X, y).predict(X_test),
        "plain": lambda: KNeighborsClassifier(3, n_jobs=-1).fit(floats, y).predict(floats_test),
    }
    seconds, y_pred = race(calls, repeats=3, pause=0.25, budget=60)
    errors = " | ".join(str(np.sum(answers != y_test)) for answers in y_pred.values())
    ratio = (seconds.ours / seconds.plain).median()
    print(f"| {name}, {len(y_test):,} | {errors} | {seconds.ours.median():.1f} | {ratio:.2f} |")


if __name__ == "__main__":
    print(f"{hardware()}\n")
    print(
        "| test images | errors | plain kNN's | s | over plain kNN's time |\n|---|--:|--:|--:|--:|"
    )
    for dataset in ("usps", "mnist"):
        measure(dataset)
