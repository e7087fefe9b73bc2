"""This checkout against the last release, which runs in a process of its own. Prints Markdown."""

from __future__ import annotations

import io
import itertools
import pickle
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from knnlab import load_dataset
from knnlab.system.timing import hardware, race

from .peers import SHORT, unfriendly_rows

RELEASE = "0df62dc"
ROOT = Path(__file__).resolve().parents[1]
# Started in a checkout, it takes a job or None, does the latest job, and returns its answers.
WORKER = """
import pickle, sys
from sklearn.model_selection import KFold
from knn_core import KNNClassifier
from knnlab import sweep

while sys.stdin.buffer.peek(1):
    if job := pickle.load(sys.stdin.buffer):
        X, y, queries, k, metric = job
    if queries is None:
        answers = sweep(X, y, range(1, k + 1, 2), metric, KFold(5)).correct.to_numpy()
    else:
        answers = KNNClassifier(k, metric=metric).fit(X, y).predict(queries)
    pickle.dump(answers, sys.stdout.buffer)
    sys.stdout.buffer.flush()
"""
Job = tuple[np.ndarray, np.ndarray, np.ndarray | None, int, str | list[str]]


def released_checkout() -> Path:
    """Return the release's files, unpacked under build/."""
    folder = ROOT / "build" / RELEASE
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", "--format=zip", RELEASE], cwd=ROOT)
        zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    return folder


def start(checkout: Path) -> subprocess.Popen[bytes]:
    """Start a worker that imports that checkout's code."""
    command = [sys.executable, "-c", WORKER]
    return subprocess.Popen(command, cwd=checkout, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def ask(worker: subprocess.Popen[bytes], job: Job | None = None) -> np.ndarray:
    """Have a worker do a new job, or its last one again."""
    assert worker.stdin and worker.stdout
    pickle.dump(job, worker.stdin)
    worker.stdin.flush()
    return pickle.load(worker.stdout)


def jobs() -> Iterator[tuple[str, Job]]:
    """Yield the work that both versions can do."""
    for name, k, metrics in (("mnist", 3, list(SHORT)[:2]), ("usps", 5, list(SHORT))):
        data = load_dataset(name)
        X, queries = np.split(data.data, [data.n_train])
        for metric in metrics:
            yield f"{name}, {SHORT[metric]}", (X, data.target[: len(X)], queries, k, metric)
    yield "usps, 75 cells, 5 folds", (data.data, data.target, None, 49, list(SHORT))
    y = np.random.default_rng(1).integers(10, size=10_000)
    for name, rows in unfriendly_rows():
        for metric, k in itertools.product(SHORT, (1, 49)):
            job = (rows[: len(y)], y, rows[len(y) :], k, metric)
            yield f"{name}, {SHORT[metric]}, k = {k}", job


if __name__ == "__main__":
    print(f"{hardware()}\n\n| work | ms | {RELEASE}, ms | as fast | range |\n|---|--:|--:|--:|--:|")
    with start(ROOT) as new, start(released_checkout()) as old:
        for work, job in jobs():
            if not np.array_equal(ask(new, job), ask(old, job)):
                raise AssertionError(f"the answers differ for {work}")
            rivals = {"new": partial(ask, new), "old": partial(ask, old)}
            seconds = race(rivals, 3 if work.startswith("mnist") else 9, finalists=2)[0]
            ratios, ms = seconds.old / seconds.new, 1e3 * seconds.median()
            print(
                f"| {work} | {ms.new:,.0f} | {ms.old:,.0f} | **{ratios.median():.2f}×** "
                f"| {ratios.min():.2f}–{ratios.max():.2f} |",
                flush=True,
            )
