"""The compiled search on other CPUs, among threads, and under Ctrl-C."""

import _thread
import contextvars
import os
import shutil
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info

from knn_core import KNNClassifier
from knn_fast.compiled.vectors import WIDTH
from knn_fast.threads import map_on_threads, run_blocks, stop_flag
from knnlab import ImageKNNClassifier, gradient_features, sweep
from knnlab.system.timing import peak_megabytes
from tests import ROOT

pytestmark = pytest.mark.slow

CPUS = {"generic": ("generic", "", 16), "avx2": ("haswell", "+avx,+avx2,+fma,+bmi,+bmi2", 32)}


def python(code, **options):
    return subprocess.check_output([sys.executable, "-c", code], text=True, **options).strip()


@pytest.mark.compatibility
@pytest.mark.parametrize("cpu", CPUS)
def test_exact_when_compiled_for_a_lesser_cpu(cpu, tmp_path):
    name, features, width = CPUS[cpu]
    if width > 16 and width >= WIDTH:
        pytest.skip("this CPU is no wider, and the other tests cover its own width")
    env = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    env["NUMBA_CACHE_DIR"] = str(tmp_path)
    assert python("from knn_fast.compiled.vectors import WIDTH; print(WIDTH)", env=env) == str(
        width
    )
    tests = [
        "tests/knn_fast/test_exactness.py",
        "tests/knnlab/images",
        "tests/knn_fast/test_sketch.py::test_any_sketch_gives_the_exact_neighbours",
        "tests/knn_fast/test_sketch.py::test_planes_lose_no_row_at_their_edges",
        "-k",
        "not usps and not mnist and not many_chunks",
    ]
    subprocess.run([sys.executable, "-m", "pytest", "-qx", *tests], env=env, cwd=ROOT, check=True)


def test_small_inputs_do_not_load_the_compiler():
    code = """
import sys, knnlab
from knn_core import KNNClassifier
iris = knnlab.load_dataset("iris")
knnlab.select(iris.data, iris.target)
digits = knnlab.load_dataset("digits")
KNNClassifier().fit(digits.data[:1400], digits.target[:1400]).predict(digits.data[1400:])
print("numba" in sys.modules)
"""
    assert python(code) == "False"


@pytest.mark.compatibility
def test_works_where_no_cache_can_be_written(tmp_path):
    shutil.copy(ROOT / "knn_core.py", tmp_path)
    shutil.copytree(ROOT / "knn_fast", tmp_path / "knn_fast", ignore=lambda *_: ["__pycache__"])
    blocked = tmp_path / "knn_fast" / "compiled" / "__pycache__"
    blocked.touch()  # a file in the folder's place stops root too
    env = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    code = """
from knn_core import KNNClassifier
print(KNNClassifier(1, algorithm="brute").fit([[0], [9]], [4, 7]).predict([[8]]))
"""
    notice, answer = python(code, cwd=tmp_path, env=env, stderr=subprocess.STDOUT).splitlines()
    assert answer == "[7]"
    assert notice.startswith("knnlab: compiling")
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "mahalanobis"])
def test_one_model_serves_many_threads_and_restores_limits(metric):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 30)), rng.integers(3, size=3000)
    expected = KNNClassifier(metric=metric, n_jobs=1).fit(X, y).kneighbors(X)[1]
    before, shared = threadpool_info(), KNNClassifier(metric=metric).fit(X, y)

    def search(i):
        model = shared if i % 2 else KNNClassifier(metric=metric).fit(X, y)
        return model.kneighbors(X)[1]

    with ThreadPoolExecutor(6) as pool:
        assert all(np.array_equal(found, expected) for found in pool.map(search, range(6)))
    assert threadpool_info() == before


@pytest.mark.usefixtures("heeding_ctrl_c")
def test_ctrl_c_tells_running_blocks_to_stop_and_starts_no_more():
    started, told = [], []

    def task(block):
        started.append(block.start)
        threading.Event().wait(0.2)
        if block.start == 0:
            _thread.interrupt_main()  # as on Windows, this wakes no thread that is waiting
        for _ in range(500):
            if stop_flag.get()[0]:
                return told.append(block.start)
            threading.Event().wait(0.01)

    with pytest.raises(KeyboardInterrupt):
        run_blocks(task, 6, 1, 1e9, n_jobs=2)
    assert sorted(told) == sorted(started)
    assert len(started) == 2


@pytest.mark.parametrize("algorithm", ["numpy", "brute", "kd_tree"])
def test_no_square_matrix_is_held(algorithm):
    X = np.random.default_rng(0).normal(size=(12_000, 2))
    KNNClassifier(algorithm=algorithm).fit(X[:99], np.arange(99) % 2).predict(None)
    model = KNNClassifier(algorithm=algorithm).fit(X, X[:, 0] > 0)
    assert peak_megabytes(lambda: model.predict(None)) < 30  # a byte a pair would be 144


@pytest.mark.compatibility
def test_compiled_code_waits_until_it_pays(tmp_path):
    """The first process must compile, and the second finds the kernels in the cache."""
    code = """
import sys, numpy as np
from knn_core import KNNClassifier
X = np.random.default_rng(0).random((4000, 200), np.float32)
model, answers = KNNClassifier().fit(X, X[:, 0] > 0.5), []
while not getattr(model.search_.index, "engines", None):
    answers.append(model.kneighbors(X))
    print("loaded" if "numba" in sys.modules else "plain")
assert np.array_equal(answers[0], model.kneighbors(X))
"""
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (python(code, env=env).split() for _ in range(2))
    assert first.count("plain") == second.count("plain") > 1
    assert first.count("loaded") > 5 and second.count("loaded") == 1


@pytest.mark.parametrize("n_jobs", ["2", 0, 1.5])
def test_a_bad_n_jobs_is_an_error_and_leaves_the_compiled_code_on(n_jobs):
    X, y = np.random.default_rng(0).random((30, 16)), np.arange(30) % 2
    calls = [
        lambda: gradient_features(X.reshape(-1, 4, 4), n_jobs),
        lambda: ImageKNNClassifier(n_jobs=n_jobs).fit(X, y),
        lambda: sweep(X, y, [1], n_jobs=n_jobs),
        lambda: KNNClassifier(n_jobs=n_jobs).fit(sparse.csr_array(X), y).predict(X),
        lambda: KNNClassifier(metric="precomputed", n_jobs=n_jobs).fit(X @ X.T, y).predict(None),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="n_jobs must be"):
            call()


def test_threads_keep_the_order_of_the_items_and_accept_none():
    assert map_on_threads(str, range(50), 3) == [str(i) for i in range(50)]
    assert map_on_threads(str, [], 3) == []


def test_a_search_that_is_stopped_returns_nothing_and_leaves_the_compiled_code_on():
    X = np.random.default_rng(0).random((100, 4))

    def search(rows, metric):
        stop_flag.set(np.ones(1, np.uint8))
        return KNNClassifier(metric=metric, algorithm="brute").fit(rows, X[:, 0] > 0.5).predict(X)

    for case in [(X, "euclidean"), (X, "chebyshev"), (sparse.csr_array(X), "cosine")]:
        with pytest.raises(KeyboardInterrupt):
            contextvars.copy_context().run(search, *case)


def test_threads_show_every_warning_but_the_one_about_their_own_filters():
    def work(message):
        warnings.resetwarnings()  # as scikit-learn does, on any thread at any time
        warnings.warn(message, stacklevel=1)

    messages = ["`sklearn.utils.parallel.delayed` should be used with …", "another"]
    with warnings.catch_warnings(record=True) as shown:
        map_on_threads(work, messages, 2)
    assert [str(one.message) for one in shown] == ["another"]
