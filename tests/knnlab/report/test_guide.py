"""Each row of the guide's table, made in the starter, against numbers from scikit-learn."""

import re
import sys
from collections import Counter
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from knnlab import Protocol, evaluate, story
from knnlab.present import plots
from knnlab.report.project import STARTER
from tests import DATA, ROOT

GUIDE = (ROOT / "docs/guide.md").read_text("utf-8")
ROW = r"(?m)^\| [^|]+ \| `(.+)` \| `(.+)` \|$"
ROWS = re.findall(ROW, GUIDE)
ARRAYS, SPLITS, OTHERS, SAMPLES, REGIONS = re.findall(r"(?s)```py\n(.*?)```", GUIDE)
CELLS = nbformat.read(STARTER / "experiment.ipynb", 4).cells
CODE = "\n".join(cell.source for cell in CELLS if cell.cell_type == "code")
WINE, DATING = ROWS[0]
MY_KNN = """from collections import Counter
import numpy as np

def knn(x, X, y, k, metric, p, weights="uniform"):
    power = {"euclidean": 2, "manhattan": 1, "minkowski": p}[metric]
    distances = np.linalg.norm(X - x, power, axis=1)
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
    noisy = np.r_[X[:60], X[60:] + rng.normal(0, 300, (20, 3))]
    pd.DataFrame(noisy[60:]).assign(y=y[60:]).to_csv("noisy.txt", header=False, index=False)
    np.save("X.npy", X), np.save("y.npy", y)
    images, shades = rng.integers(0, 256, (60, 5, 4), np.uint8), np.arange(60) // 20
    Path("trainingDigits").mkdir()
    for i, (image, shade) in enumerate(zip(images, shades, strict=True)):
        Image.fromarray(image).save(f"trainingDigits/{shade}_{i}.png")
    yield {
        "noisy": (noisy, y),
        "dating": (X, y),
        "semeion": (pixels, digits),
        "iris": load_iris(return_X_y=True),
        "trainingDigits": (images.reshape(60, -1).astype(float), shades),
    }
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
    search = NearestNeighbors(n_neighbors=k, metric=metric, p=3)
    search.fit(steps.fit_transform(X[train]))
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
        "metric": re.findall("euclidean|manhattan|minkowski", new) or ["euclidean"],
        "k": [1, 3, 5] if "[1, 3, 5]" in new else list(range(1, 20, 2)),
        "weights": ["distance" if "distance" in new else "uniform"],
        "reduce": ["pca:2" if "pca" in new else "none"],
    }
    settings = result.settings
    if "check=False" in new:
        assert set(settings.metric) == {"own"} and "L2" not in shown
        settings = settings.assign(metric="euclidean")
    assert {name: settings[name].unique().tolist() for name in asked} == asked

    rows, test = np.arange(n), np.arange(60, 80) if "read_new" in new else None
    if "0.3" in new:
        test = result.truth.index.to_numpy() - 1
        rows = np.setdiff1d(rows, test)
        assert len(test) == 18
    if "validation" in new:
        folds, method = [result.truth.index.to_numpy() - 1], "验证集"
        assert len(folds[0]) == 12
    else:
        folds = [rows[held] for _, held in result.search.nesting.outer]
        count = {"cv=10": 10, 'cv="loo"': n}.get(new, 5)
        assert (len(folds), sorted(np.concatenate(folds))) == (count, rows.tolist())
        method = "留一法" if "loo" in new else f"{count} 折交叉验证"
    assert set(re.findall(r"验证集|留一法|\d+ 折交叉验证", shown)) == {method}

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
    assert len(ROWS) == 18


@pytest.mark.filterwarnings("ignore:patients.csv")
def test_patients_with_random_classes_score_by_chance(files, monkeypatch):
    path = (DATA / "awkward/patients.csv").as_posix()
    names, shown = run(CODE.replace(WINE, f"read_table({path!r})"), monkeypatch)
    assert names["result"].settings.accuracy.max() < 0.65
    assert "同一组的行总在同一折" in shown


def starter_with(lines):
    """Replace the starter's lines for `data` and `result`, as the guide says."""
    return re.sub(r"(?m)^result = .*", lambda _: lines, re.sub(r"(?m)^data = .*", "", CODE))


@pytest.mark.parametrize(
    ("recipe", "train", "chooser", "test"),
    [
        (0, range(8, 80), None, range(8)),
        (1, range(40), range(40, 60), range(60, 80)),
        (2, range(40), range(60, 80), None),
    ],
)
def test_a_prescribed_split(recipe, train, chooser, test, files, monkeypatch):
    lines = "\n".join([ARRAYS, *SPLITS.split("\n\n")[: recipe + 1]])
    names, shown = run(starter_with(lines), monkeypatch)
    result, (X, y), train = names["result"], files["dating"], list(train)
    for column, rows in (("accuracy", chooser), ("test_accuracy", test)):
        for row in result.settings.itertuples() if rows else []:
            y_pred = by_scikit_learn(X, y, train, list(rows), row.scale, "euclidean", row.k)
            assert getattr(row, column) == np.mean(y_pred == y[rows])
            assert f"{getattr(row, column):.2%}" in shown
    assert result.best.k == result.settings.k[result.settings.accuracy.idxmax()]
    assert ("由验证集选出" in shown, "交叉验证" in shown) == (bool(chooser), not chooser)


def test_each_folds_accuracy_and_the_training_accuracy(files, monkeypatch):
    names, _ = run(starter_with(ARRAYS) + "\n" + OTHERS, monkeypatch)
    result, (X, y), rows = names["result"], files["dating"], np.arange(80)
    scale, k = result.best.scale, result.best.k
    for fold in range(5):
        test = result.folds.to_numpy() == fold
        y_pred = by_scikit_learn(X, y, rows[~test], rows[test], scale, "euclidean", k)
        assert names["by_fold"][fold + 1] == np.mean(y_pred == y[test])
    assert names["on_training"] == {
        k: np.mean(by_scikit_learn(X, y, rows, rows, scale, "euclidean", k) == y)
        for k in range(1, 20, 2)
    }


def test_sample_images(files, monkeypatch):
    code = CODE.replace(WINE, 'read_table("trainingDigits")')
    names, shown = run(f"{code}\n{SAMPLES}", monkeypatch)
    assert "样本图像" in shown and names["images"].image_shape == (5, 4)


@pytest.mark.slow
def test_decision_regions_come_from_the_students_knn(files, monkeypatch):
    lines = ARRAYS.replace("(X, y)", "(X[:, :2], y)")
    names, shown = run(f"{starter_with(lines)}\n{REGIONS}", monkeypatch)
    assert "决策区域" in shown
    X, y = files["dating"]
    constant = evaluate(
        (X, y),
        Protocol([1], reduce="pca:2"),
        classifier=lambda X, y, queries, k: ["no"] * len(queries),
        check=False,
    )
    for result, count in ((names["result"], 3), (constant, 1)):
        regions = plots.decision_regions(result).axes[0].images[0].get_array()
        assert len(np.unique(regions)) >= min(count, 2) and len(np.unique(regions)) <= count
    with pytest.raises(ValueError, match="regions need two features"):
        plots.decision_regions(evaluate((X, y), Protocol([1])))


def test_the_starter_names_its_data_and_draws_no_curve_through_one_point(files, monkeypatch):
    names, shown = run(CODE.replace("range(1, 20, 2)", "[3]"), monkeypatch)
    assert "数据是 Wine" in shown and "品种 1（记作 0，59 个）" in shown and "curves" not in names
    assert names["confusion"].axes[0].get_yticklabels()[0].get_text() == "品种 1"


RELEASED = DATA / "released/format-4"


@pytest.mark.compatibility
@pytest.mark.parametrize(
    ("old", "new"), re.findall(ROW, (RELEASED / "examples.md").read_text("utf-8"))
)
def test_a_row_of_the_released_guide_in_the_released_starter(old, new, files, monkeypatch):
    cells = nbformat.read(RELEASED / "starter/experiment.ipynb", 4).cells
    released = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    results = []
    for code in (released, CODE):
        code = code if old == WINE else code.replace(WINE, DATING)
        assert code.count(old) == 1
        results.append(run(code.replace(old, new), monkeypatch)[0])
    pd.testing.assert_frame_equal(*(names["result"].settings for names in results))
    pd.testing.assert_series_equal(*(names["y_pred"] for names in results))
