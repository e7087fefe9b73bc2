"""Memory and time on large inputs, the wait after Ctrl-C, and a new process's first answer."""

from __future__ import annotations

import signal
import threading
import time

import numpy as np

from knn_core import KNNClassifier
from knnlab import load_dataset
from knnlab.system.timing import peak_megabytes, race

from .contenders import CDIST, Array


def measure(name: str, X: Array, y: Array, queries: Array | None, metric: str) -> None:
    """Print the time for a pair of rows, and the memory beyond twice the input."""

    def work() -> None:
        KNNClassifier(metric=metric).fit(X, y).predict(queries)

    peak = peak_megabytes(work)
    seconds = race({"work": work}, 1)[0].work[0]
    pairs = len(X) * len(X if queries is None else queries)
    given = (X.nbytes + (0 if queries is None else queries.nbytes)) / 1e6
    # The caller holds the input once, and the fitted model's copy is the second time.
    print(
        f"| {name} | {metric} | {seconds:.2f} | {1e9 * seconds / pairs:.2f} | {peak - given:.0f} |"
    )


def interrupt(X: Array, y: Array, metric: str) -> float:
    """Return the seconds from Ctrl-C to the end of a search."""
    model = KNNClassifier(metric=metric).fit(X, y)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    start = time.perf_counter()
    try:
        model.predict(None)
    except KeyboardInterrupt:
        return time.perf_counter() - start - 1
    raise AssertionError("the search ended before Ctrl-C")


if __name__ == "__main__":
    usps, rng = load_dataset("usps"), np.random.default_rng(0)
    picks = rng.integers(len(usps.data), size=100_000)
    rows = usps.data[picks] + 0.1 * rng.standard_normal((len(picks), 256), np.float32)
    labels = usps.target[picks]
    print("| work | metric | s | ns a pair | MB beyond twice the input |\n|---|---|--:|--:|--:|")
    for metric in CDIST:
        for n, m in ((7300, 2000), (73_000, 20_000)):
            measure(f"{n:,} × {m:,} × 256", rows[:n], labels[:n], rows[-m:], metric)
        measure("leave one out, 100,000 × 32", rows[:, 112:144].copy(), labels, None, metric)
    waits = ", ".join(f"{interrupt(rows, labels, metric):.2f}" for metric in CDIST)
    print(f"\nSeconds from Ctrl-C to the stop: {waits}")
