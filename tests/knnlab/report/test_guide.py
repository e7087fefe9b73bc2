"""Each row of the guide's table, made in the starter, against numbers from scikit-learn."""

import re
import sys
from collections import Counter
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from knnlab import story
from knnlab.report.project import STARTER
from tests import DATA, ROOT

ROWS = re.findall(
    r"(?m)^\| [^|]+ \| `(.+)` \| `(.+)` \|$", (ROOT / "docs/guide.md").read_text("utf-8")
)
CELLS = nbformat.read(STARTER / "experiment.ipynb", 4).cells
CODE = "\n".join(cell.source for cell in CELLS if cell.cell_type == "code")
WINE, DATING = ROWS[0]
MY_KNN = """from collections import Counter
import numpy as np

def knn(x, X, y, k, metric, weights="uniform"):
    distances = np.linalg.norm(X - x, {"euclidean": 2, "manhattan": 1}[metric], axis=1)
    votes = Counter()
    for i in distances.argsort()[:k]:
        votes[y[i]] += 1 / distances[i] if weights == "distance" else 1
    return votes.most_common(1)[0][0]
"""
SCALERS = {"none": FunctionTransformer, "z-score": StandardScaler, "min-max": MinMaxScaler}


@pytest.fixture
def files(tmp_path, monkeypatch):
    """The test file has a constant column, and labels with a full stop."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_knn", raising=False)
    Path("my_knn.py").write_text(MY_KNN)
    rng = np.random.default_rng(0)
    y = rng.choice(["no", "maybe", "yes"], 80)
    X = (rng.normal(size=(80, 3)) + (y == "no")[:, None]) * [1, 20, 3]
    X[60:, 0] = 0.5
    pd.DataFrame(X[:60]).assign(y=y[:60]).to_csv("dating.txt", sep="\t", header=False, index=False)
    dotted = [f"{name}." for name in y[60:]]
    pd.DataFrame(X[60:]).assign(y=dotted).to_csv("test.txt", sep="\t", header=False, index=False)
    pixels, digits = rng.random((60, 256)), rng.permutation(60) % 10
    np.savetxt("semeion.data", np.hstack([pixels, np.eye(10)[digits]]), "%.17g")
    yield {"dating": (X, y), "semeion": (pixels, digits), "iris": load_iris(return_X_y=True)}
    sys.modules.pop("my_knn", None)


def run(code, monkeypatch):
    shown, names = [], {}
    monkeypatch.setattr(story, "_show", lambda text, *_, **__: shown.append(text))
    monkeypatch.setattr(story, "svg", lambda figure: shown.append(figure.get_suptitle()))
    monkeypatch.setattr(story, "display", lambda *_, **__: None)
    exec(code, names)
    return names, "\n".join(shown)


def by_scikit_learn(X, y, train, test, scale, metric, k, weights="uniform", reduce="none"):
    steps = make_pipeline(SCALERS[scale](), *([] if reduce == "none" else [PCA(2)]))
    search = NearestNeighbors(n_neighbors=k, metric=metric).fit(steps.fit_transform(X[train]))
    predicted = []
    for distances, rows in zip(*search.kneighbors(steps.transform(X[test])), strict=True):
        votes = Counter()
        for distance, label in zip(distances, y[train][rows], strict=True):
            votes[label] += 1 / distance if weights == "distance" else 1
        predicted.append(votes.most_common(1)[0][0])
    return np.array(predicted)


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new"), [(WINE, WINE), *ROWS])
def test_a_row_of_the_guide(old, new, files, monkeypatch):
    code = CODE if old == WINE else CODE.replace(WINE, DATING)
    assert code.count(old) == 1
    names, shown = run(code := code.replace(old, new), monkeypatch)
    result = names["result"]
    X, y = next((files[name] for name in files if name in code), load_wine(return_X_y=True))
    n = 60 if "dating" in code else len(y)

    asked = {
        "scale": ["min-max"] if "min-max" in new else ["none", "z-score"],
        "metric": ["euclidean", "manhattan"] if "manhattan" in new else ["euclidean"],
        "k": [1, 3, 5] if "[1, 3, 5]" in new else list(range(1, 20, 2)),
        "weights": ["distance" if "distance" in new else "uniform"],
        "reduce": ["pca:2" if "pca" in new else "none"],
    }
    settings = result.settings
    if "check=False" in new:
        assert set(settings.metric) == {"own"} and "L2" not in shown
        settings = settings.assign(metric="euclidean")
    assert {name: settings[name].unique().tolist() for name in asked} == asked

    rows, test = np.arange(n), np.arange(60, 80) if "test.txt" in new else None
    if "0.3" in new:
        test = result.truth.index.to_numpy() - 1
        rows = np.setdiff1d(rows, test)
        assert len(test) == 18
    folds = [rows[held] for _, held in result.search.nesting.outer]
    count = {"cv=10": 10, 'cv="loo"': n}.get(new, 5)
    assert (len(folds), sorted(np.concatenate(folds))) == (count, rows.tolist())
    method = "留一法" if "loo" in new else f"{count} 折交叉验证"
    assert set(re.findall(r"留一法|\d+ 折交叉验证", shown)) == {method}

    slack = 2 / n if "iris" in code else 0  # its distances tie
    accuracies, hits = [], []
    for setting in settings[list(asked)].to_dict("records"):
        right = [
            by_scikit_learn(X, y, np.setdiff1d(rows, fold), fold, **setting) == y[fold]
            for fold in folds
        ]
        accuracies.append(np.concatenate(right).mean())
        if test is not None:
            right = [by_scikit_learn(X, y, rows, test, **setting) == y[test]]
        hits.append(np.concatenate(right))
    assert settings.accuracy.tolist() == pytest.approx(accuracies, abs=slack + 1e-12)
    if test is not None:
        assert settings.test_accuracy.tolist() == pytest.approx([np.mean(h) for h in hits])
    if slack:
        return
    assert all(f"{accuracy:.2%}" in shown for accuracy in accuracies)
    used = np.argmax(accuracies)
    if "k=3" in new:
        (used,) = np.flatnonzero((settings.k == 3) & (settings.scale == settings.scale[used]))
    assert f"{len(hits[used])} 个预测中有 {hits[used].sum()} 个正确" in shown
    assert f"$k = {settings.k[used]}$ 时" in shown


def test_the_table_was_found_whole():
    assert len(ROWS) == 14


@pytest.mark.filterwarnings("ignore:patients.csv")
def test_patients_with_random_classes_score_by_chance(files, monkeypatch):
    path = (DATA / "awkward/patients.csv").as_posix()
    names, shown = run(CODE.replace(WINE, f"read_table({path!r})"), monkeypatch)
    assert names["result"].settings.accuracy.max() < 0.65
    assert "同一组的行总在同一折" in shown
