"""A user's kNN in other processes gives just what it gives in this one."""

import importlib
import os
import signal
import subprocess
import sys
import threading
import time

import nbformat
import numpy as np
import pandas as pd
import psutil
import pytest
from nbclient import NotebookClient

from knnlab import Protocol, evaluate
from knnlab.checking.diagnosis import FailedCheck
from knnlab.evaluation import grid, workers

pytestmark = pytest.mark.slow

PROTOCOL = Protocol([1, 3, 5], "euclidean", "z-score", cv=4)
# Each call leaves its process's number in a folder. The tests put a line in the place of `pass`.
MY_KNN = """
import os, pathlib, time
import numpy as np

def winner(votes):
    return max(votes, key=votes.count)

def knn(X, y, queries, k):
    pathlib.Path("calls", f"{os.getpid()}.first").touch()
    pass
    near = [((X - row) ** 2).sum(axis=1).argsort(kind="stable")[:k] for row in queries]
    return [winner(votes) for votes in y[near].tolist()]
"""
EXPERIMENT = """
import knnlab
from knnlab.evaluation import workers
workers.WORTH_STARTING = workers.ENOUGH_TO_JUDGE = workers.BATCH = 1e-9
protocol = knnlab.Protocol([1, 3, 5], "euclidean", "z-score", cv=4)
wine = knnlab.load_dataset("wine")
own, ours = (knnlab.evaluate(wine, protocol, classifier=c, n_jobs=2) for c in (knn, None))
assert own.settings.equals(ours.settings)
"""


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "calls").mkdir()
    yield tmp_path / "calls"
    sys.modules.pop("slow_knn", None)


@pytest.fixture
def eager(monkeypatch):
    """Let other processes take over after the first call."""
    for name in ("WORTH_STARTING", "ENOUGH_TO_JUDGE", "BATCH"):
        monkeypatch.setattr(workers, name, 1e-9)


def load(code):
    with open("slow_knn.py", "w") as file:
        file.write(code)
    sys.modules.pop("slow_knn", None)
    importlib.invalidate_caches()
    return importlib.import_module("slow_knn").knn


def processes(calls, version="first"):
    return {int(path.stem) for path in calls.glob(f"*.{version}")}


def settings(knn, dataset, n_jobs=2, **options):
    return evaluate(dataset("wine"), PROTOCOL, classifier=knn, n_jobs=n_jobs, **options).settings


def test_the_numbers_are_those_of_one_process(eager, calls, dataset):
    knn = load(MY_KNN)
    alone = settings(knn, dataset, n_jobs=1)
    assert processes(calls) == {os.getpid()}
    pd.testing.assert_frame_equal(settings(knn, dataset), alone)
    others = processes(calls) - {os.getpid()}
    assert others
    assert not any(map(psutil.pid_exists, others))


def test_a_quick_experiment_starts_no_process(dataset, monkeypatch):
    monkeypatch.setattr(workers, "ProcessPoolExecutor", None)
    monkeypatch.setattr(workers.time, "perf_counter", iter(np.arange(0, 99, 0.01)).__next__)
    pd.testing.assert_frame_equal(settings(load(MY_KNN), dataset), settings(None, dataset))


@pytest.mark.parametrize(
    "mistake",
    ["if X.shape[1] == 13 and k == 5: k = 1", "if X.shape[1] == 13 and k == 5: {}['absent']"],
)
def test_the_diagnosis_is_that_of_one_process(mistake, eager, calls, dataset):
    knn, messages = load(MY_KNN.replace("pass", mistake)), []
    for n_jobs in (1, 2):
        with pytest.raises(FailedCheck) as raised:
            settings(knn, dataset, n_jobs)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]
    others = processes(calls) - {os.getpid()}
    assert others
    assert not any(map(psutil.pid_exists, others))


def test_the_progress_bar_moves_while_others_work(eager, calls, dataset, monkeypatch):
    steps, make_bar = [], grid.progress_bar

    def watched(total, description):
        bar = make_bar(total, description)
        if description == "your kNN":
            bar.update = lambda: steps.append(time.time())
        return bar

    monkeypatch.setattr(grid, "progress_bar", watched)
    settings(load(MY_KNN), dataset)
    assert len(steps) == 12
    assert steps[2] < max(path.stat().st_mtime for path in calls.iterdir())


def test_no_process_runs_other_code_than_is_loaded_here(eager, calls, dataset):
    settings(load(MY_KNN), dataset)
    for path in list(calls.iterdir()):
        path.unlink()
    edited = load(MY_KNN.replace("first", "second"))
    with open("slow_knn.py", "w") as file:
        file.write(MY_KNN.replace("first", "unloaded"))
    settings(edited, dataset)
    assert {path.suffix for path in calls.iterdir()} == {".second"}
    assert len(processes(calls, "second")) > 1


def test_a_function_that_cannot_be_sent_runs_here(eager, calls, dataset):
    knn, lock = load(MY_KNN), threading.Lock()

    def locked(X, y, queries, k):
        with lock:
            return knn(X, y, queries, k)

    pd.testing.assert_frame_equal(settings(locked, dataset), settings(None, dataset))
    assert processes(calls) == {os.getpid()}


def test_it_goes_on_here_if_a_process_dies(eager, dataset):
    knn = load(MY_KNN.replace("pass", f"os.getpid() == {os.getpid()} or os._exit(1)"))
    pd.testing.assert_frame_equal(settings(knn, dataset), settings(None, dataset))


def test_a_seed_holds_for_a_function_that_draws_random_numbers(eager, dataset):
    knn, found = load(MY_KNN.replace("pass", "y = np.random.permutation(y)")), []
    for n_jobs in (1, 2):
        np.random.seed(0)  # noqa: NPY002
        found.append(settings(knn, dataset, n_jobs, check=False))
    pd.testing.assert_frame_equal(*found)


def test_a_script_needs_no_main_guard(calls, tmp_path):
    (tmp_path / "script.py").write_text(f"{MY_KNN}\nprint('started')\n{EXPERIMENT}")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout == "started\n"
    assert len(processes(calls)) > 1


def test_a_function_of_a_notebook(calls):
    cells = [nbformat.v4.new_code_cell(code) for code in (MY_KNN, EXPERIMENT)]
    NotebookClient(nbformat.v4.new_notebook(cells=cells)).execute()
    assert len(processes(calls)) > 1


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
@pytest.mark.parametrize("send", ["kill", "killpg"])  # as Jupyter may, and as a terminal does
def test_ctrl_c_leaves_no_process_behind(send, calls, tmp_path):
    stuck = MY_KNN.replace("pass", "os.getpid() == HERE or time.sleep(600)")
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    (tmp_path / "script.py").write_text(f"{stuck}\nHERE = os.getpid()\n{start}\n{EXPERIMENT}")
    with subprocess.Popen(
        [sys.executable, "script.py"], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as script:
        while len(processes(calls)) < 3 and script.poll() is None:
            time.sleep(0.05)
        others = processes(calls) - {script.pid}
        getattr(os, send)(script.pid, signal.SIGINT)
        _, errors = script.communicate(timeout=60)  # the pipe stays open while any process has it
    assert errors.count("KeyboardInterrupt") == 1
    assert len(others) == 2
    assert not any(map(psutil.pid_exists, others))
