"""`knn_core.py` in an empty folder, with nothing but NumPy, SciPy and scikit-learn."""

import importlib.metadata
import json
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import knn_core
from tests import DATA, ROOT
from tests.brute_force import KINDS

pytestmark = pytest.mark.slow

CASES = """
import numpy as np
from scipy.spatial.distance import canberra

def answers(core, tables, algorithm):
    metrics = [*core.METRICS, *core.ALIASES, "minkowski", canberra]
    for kind, rows in tables.items():
        X_train, X_test, y = rows[:60], rows[60:], np.arange(60) % 4
        for number, metric in enumerate(metrics):
            options = dict(metric=metric, p=2.5, weights="distance", algorithm=algorithm)
            classifier = core.KNNClassifier(4, **options).fit(X_train, y)
            regressor = core.KNNRegressor(4, **options).fit(X_train, y)
            for X in (X_test, None):
                yield (kind, number, X is None), [
                    *classifier.kneighbors(X),
                    classifier.predict(X),
                    classifier.predict_proba(X),
                    regressor.predict(X),
                ]
"""
ALONE = f"""{CASES}
import pickle, sys, knn_core
tables = pickle.load(sys.stdin.buffer)
pickle.dump(dict(answers(knn_core, tables, "auto")), sys.stdout.buffer)
"""


def with_requirements(name):
    """Return an installed distribution, and all that it needs."""
    distribution = importlib.metadata.distribution(name)
    needed = (need for need in distribution.requires or [] if ";" not in need)
    others = (with_requirements(re.match(r"[\w-]+", need)[0]) for need in needed)
    return [distribution, *(other for some in others for other in some)]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """Run code in a Python that sees the one file, the three libraries, and no site folder."""
    folder, libraries = tmp_path_factory.mktemp("alone"), tmp_path_factory.mktemp("libraries")
    shutil.copy(ROOT / "knn_core.py", folder)
    for distribution in with_requirements("scikit-learn"):
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (libraries / name).exists():
                try:
                    (libraries / name).symlink_to(Path(distribution.locate_file(name)))
                except OSError:
                    pytest.skip("this user may not make symbolic links")

    def run(code, given=b""):
        start = f"import sys; sys.path[:0] = [{str(folder)!r}, {str(libraries)!r}]\n"
        command = [sys.executable, "-I", "-S", "-c", start + code]
        return subprocess.run(command, input=given, capture_output=True, cwd=folder)

    return run


@pytest.mark.parametrize("name", ["knnlab", "knn_fast", "numba", "pandas"])
def test_nothing_else_can_be_imported_there(alone, name):
    assert b"ModuleNotFoundError" in alone(f"import {name}").stderr


def test_it_gives_the_bits_of_the_package(alone):
    tables = {kind: make(np.random.default_rng(0), (80, 9)) for kind, make in KINDS.items()}
    done = alone(ALONE, pickle.dumps(tables))
    assert done.stderr == b""
    found, namespace = pickle.loads(done.stdout), {}
    exec(CASES, namespace)
    for algorithm in ("auto", "brute"):
        for case, expected in namespace["answers"](knn_core, tables, algorithm):
            for ours, theirs in zip(found[case], expected, strict=True):
                np.testing.assert_array_equal(ours, theirs, err_msg=str(case))


def test_its_examples_run(alone):
    done = alone("import doctest, knn_core; print(*doctest.testmod(knn_core))")
    assert done.stdout.split() == [b"0", b"4"]


@pytest.mark.parametrize(
    "fit",
    [
        "KNNClassifier(metric='precomputed').fit(eye(2).toarray(), [0, 1])",
        "KNNClassifier(metric_params={'w': [1, 2]}).fit(eye(2).toarray(), [0, 1])",
        "KNNClassifier().fit(eye(2), [0, 1])",
    ],
)
def test_the_extras_say_that_they_need_the_package(alone, fit):
    done = alone(f"from knn_core import KNNClassifier; from scipy.sparse import eye; {fit}")
    assert done.stderr.rstrip().endswith(b"of the package knnlab")


def test_a_plain_classifiers_pickle_opens_there(alone):
    X, y = np.random.default_rng(0).normal(size=(50, 3)), np.arange(50) % 3
    models = [knn_core.KNNClassifier(metric=metric).fit(X, y) for metric in knn_core.METRICS]
    expected = [model.predict(None).tolist() for model in models]
    code = "import pickle; print([m.predict(None).tolist() for m in pickle.load(sys.stdin.buffer)])"
    assert alone(code, pickle.dumps(models)).stdout.decode().strip() == str(expected)


@pytest.mark.parametrize("name", ["euclidean", "cosine", "mahalanobis", "regressor"])
def test_a_plain_pickle_of_format_4_opens_there(alone, name):
    folder = DATA / "released/format-4"
    expected = json.loads((folder / "expected.json").read_bytes())
    queries = expected["queries"]
    code = f"import pickle; print(pickle.load(sys.stdin.buffer).predict({queries}).tolist())"
    done = alone(code, (folder / f"{name}.pickle").read_bytes())
    assert json.loads(done.stdout.replace(b"'", b'"')) == pytest.approx(
        expected["predictions"][name]
    )
