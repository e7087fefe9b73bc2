"""A student's edits of `knn_core.py` take effect, although knn_fast is installed."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import knn_core
from knnlab import Protocol, evaluate
from tests import ROOT

SOURCE = (ROOT / "knn_core.py").read_text("utf-8")
MANHATTAN, SQUARES = "sum(abs_differences(a, b))", "sum(abs_differences(a, b) ** 2)"
W = "np.array([9.0, 1, 0.1, 3])"


def edited(old, new):
    assert SOURCE.count(old) == 1
    return SOURCE.replace(old, new)


@pytest.fixture
def copy(tmp_path, monkeypatch):
    def load(source):
        (tmp_path / "my_core.py").write_text(source, "utf-8")
        spec = importlib.util.spec_from_file_location("my_core", tmp_path / "my_core.py")
        monkeypatch.setitem(sys.modules, "my_core", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module

    return load


def assert_neighbours(model, distance, m):
    X, queries = np.split(np.random.default_rng(0).normal(size=(300 + m, 4)), [300])
    table = cdist(queries, X, distance)
    distances, indices = model.fit(X, np.arange(300) % 3).kneighbors(queries)
    np.testing.assert_array_equal(indices, table.argsort(axis=1)[:, :5])
    np.testing.assert_allclose(distances, np.sort(table)[:, :5])


@pytest.mark.parametrize("m", [1, 4, 50])  # with as many queries as features, w broadcasts wrongly
@pytest.mark.parametrize("algorithm", ["auto", "brute", "numpy"])
@pytest.mark.parametrize(
    ("metric", "old", "new"),
    [
        ("manhattan", MANHATTAN, "sum(abs_differences(a, b) ** 0.5)"),
        ("manhattan", MANHATTAN, "np.sum(np.abs(a - b) ** 3)"),
        ("manhattan", MANHATTAN, f"sum({W} * abs_differences(a, b))"),
        ("manhattan", MANHATTAN, "max(abs(x - y) for x, y in zip(a, b))"),
        ("euclidean", SQUARES, "sum(abs_differences(a, b) ** 4)"),
        ("euclidean", SQUARES, f"sum({W} * (a - b) ** 2)"),
        ("euclidean", SQUARES, "np.dot(a - b, a - b)"),
    ],
)
def test_an_edited_distance(metric, old, new, algorithm, m, copy):
    core = copy(edited(old, new))
    model = core.KNNClassifier(metric=metric, algorithm=algorithm)
    assert_neighbours(model, core.METRICS[metric], m)


def test_an_added_metric(copy):
    listed = '    "hamming": hamming,\n'
    core = copy(edited(listed, f'{listed}    "first": lambda a, b: abs(a[0] - b[0]),\n'))
    assert_neighbours(core.KNNClassifier(metric="first"), core.METRICS["first"], 9)


def test_a_copy_hands_no_search_to_the_package(copy):
    with pytest.raises(ValueError, match="this copy has no search for sparse rows"):
        copy(SOURCE).KNNClassifier().fit(sparse.eye(6), range(6))


@pytest.mark.slow
def test_a_copy_that_keeps_its_name(tmp_path):
    (tmp_path / "knn_core.py").write_text(edited(MANHATTAN, f"7 * {MANHATTAN}"), "utf-8")
    code = (
        "from knn_core import KNNClassifier; from scipy.sparse import csr_array\n"
        "for rows in ([[1.0, 2]], csr_array([[1.0, 2]])):\n"
        "    model = KNNClassifier(1, p=1, algorithm='brute').fit(rows, [0])\n"
        "    print(model.kneighbors([[0, 0]])[0].item())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.split() == ["21.0", "21.0"]


@pytest.mark.parametrize("d", [1, 2, 3, 784])
def test_the_distances_as_they_are_keep_their_shortcuts(d):
    for metric in [*knn_core.METRICS, "minkowski"]:
        assert knn_core.has_shortcut(knn_core.Search(np.eye(3), metric, 1000.5).measure, d)


def test_the_original_hands_its_search_over_unless_told_not_to():
    assert type(knn_core.make_search(np.eye(3), "l1")).__module__.startswith("knn_fast")
    assert type(knn_core.make_search(np.eye(3), "l1", algorithm="numpy")) is knn_core.Search


def test_an_experiment_with_an_edited_copy(copy, dataset):
    core = copy(edited(SQUARES, f"{MANHATTAN} ** 2"))  # so its Euclidean distance is Manhattan's
    wine, settings = dataset("wine"), {"ks": [1, 5], "scales": "z-score"}
    own = evaluate(wine, Protocol(**settings), classifier=core.KNNClassifier, check=False)
    ours = evaluate(wine, Protocol(**settings, metrics="manhattan"))
    assert own.settings.accuracy.tolist() == ours.settings.accuracy.tolist()
