"""What users wrote for, or stored with, an earlier release. See tests/data/README.md."""

import gzip
import io
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone

from knnlab.cli import main
from knnlab.report.chapters import Chapter
from knnlab.report.execute import execute
from knnlab.system.files import OutputFolder
from tests import DATA, ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]
FOLDERS = [DATA / "released" / f"format-{number}" for number in (1, 2, 3, 4)]
FIRST, SECOND, THIRD, FOURTH = FOLDERS
PAGES = [
    *(folder / "examples.md" for folder in FOLDERS),
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
]
EXPECTED = {folder: json.loads((folder / "expected.json").read_bytes()) for folder in FOLDERS}


def short(path):
    return f"{path.parent.name}/{path.name}"


def as_loaded_and_stored_again(content):
    loaded = pickle.loads(content)
    return loaded, pickle.loads(pickle.dumps(loaded))


@pytest.mark.parametrize(
    "path",
    [folder / f"{name}.pickle" for folder in EXPECTED for name in EXPECTED[folder]["predictions"]],
    ids=short,
)
def test_a_pickled_model_predicts_the_same(path):
    expected = EXPECTED[path.parent]
    for model in as_loaded_and_stored_again(path.read_bytes()):
        y_pred = model.predict(expected["queries"]).tolist()
        assert y_pred == pytest.approx(expected["predictions"][path.stem])
        assert repr(clone(model)) == repr(model)


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 3 wrote the columns' names")
@pytest.mark.parametrize("name", ["selected", "selected-blend"])
@pytest.mark.parametrize("folder", [SECOND, THIRD, FOURTH], ids=short)
def test_a_pickled_model_from_select_takes_its_frame(folder, name):
    frame = pd.DataFrame(EXPECTED[folder]["frame"])
    for model in as_loaded_and_stored_again((folder / f"{name}.pickle").read_bytes()):
        assert model.predict(frame).tolist() == EXPECTED[folder]["frame_predictions"][name]


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 3 wrote the columns' names")
@pytest.mark.parametrize("folder", [THIRD, FOURTH], ids=short)
def test_a_whole_result_of_select(folder):
    for found in as_loaded_and_stored_again((folder / "selection.pickle").read_bytes()):
        y_pred = found.model.predict(pd.DataFrame(EXPECTED[folder]["frame"])).tolist()
        answers = {"k": found.k, "accuracy": found.accuracy, "predictions": y_pred}
        assert answers == EXPECTED[folder]["selection"]
        assert sum(len(test) for _, test in found.splits) == len(found.hits)
        assert len(found.summary()) == 1
        if folder == THIRD:  # only that release kept the grid
            assert len(found.grid.settings()) == len(found.table)


@pytest.mark.parametrize("name", EXPECTED[THIRD]["predictions"])
def test_a_new_pickle_names_no_class_of_ours_but_its_estimators(name):
    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            found = super().find_class(module, name)
            assert not module.startswith("knn") or issubclass(found, BaseEstimator)
            return found

    model = pickle.loads((THIRD / f"{name}.pickle").read_bytes())
    queries = np.array(EXPECTED[THIRD]["queries"])
    y_pred = model.predict(queries)  # so that any search has been built
    again = Unpickler(io.BytesIO(pickle.dumps(model))).load()
    np.testing.assert_array_equal(again.predict(queries), y_pred)


@pytest.mark.parametrize("folder", [SECOND, THIRD], ids=short)
def test_every_other_kind_of_search_gives_the_neighbours_that_it_gave(folder):
    content = gzip.decompress((folder / "more.pickle.gz").read_bytes())
    for cases in as_loaded_and_stored_again(content):
        assert len(cases) >= 16
        for name, case in cases.items():
            model, queries = case["model"], case["queries"]
            # Images are measured in float32, and 14 tangents nearly span these 16 pixels: the
            # stored distances are themselves 2.5e-4 from what float64 gives.
            rounding = 1e-3 if name.startswith("images") else 0
            np.testing.assert_allclose(
                model.predict_proba(queries), case["proba"], 0, 1e-12 + rounding, err_msg=name
            )
            for key, X in (("neighbours", queries), ("left_out", None)):
                if key in case:
                    distances, indices = model.kneighbors(X)
                    np.testing.assert_allclose(distances, case[key][0], rounding, err_msg=name)
                    np.testing.assert_array_equal(indices, case[key][1], err_msg=name)


@pytest.mark.parametrize("folder", [THIRD, FOURTH], ids=short)
@pytest.mark.parametrize("name", ["euclidean", "cosine", "sparse", "regressor", "balanced"])
def test_an_old_model_has_todays_attributes(folder, name):
    model = pickle.loads((folder / f"{name}.pickle").read_bytes())
    refitted = clone(model).fit(model.X_train_, model.y_train_)
    y_pred = refitted.predict(EXPECTED[folder]["queries"]).tolist()
    assert y_pred == pytest.approx(EXPECTED[folder]["predictions"][name])


def test_euclidean_with_a_stray_p_stays_euclidean():
    model = pickle.loads((FIRST / "euclidean-p1.pickle").read_bytes())
    assert model.fit([[0, 0]], [0]).kneighbors([[3, 4]], 1)[0].item() == 5


@pytest.mark.compatibility
@pytest.mark.parametrize(
    "path",
    [
        FIRST / "images.pickle",
        FIRST / "mahalanobis.pickle",
        SECOND / "images.pickle",
        SECOND / "cosine.pickle",
        THIRD / "images-idm.pickle",
        THIRD / "sparse.pickle",
    ],
    ids=short,
)
def test_a_pickle_needs_no_import_first(path):
    code = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb')).predict(None)"
    subprocess.run([sys.executable, "-c", code, path], check=True)


def test_a_pickled_model_from_the_first_select(samples):
    flowers = pd.read_csv(samples / "flowers.csv")
    X = flowers.iloc[:, :4].assign(size=np.where(flowers.iloc[:, 2] > 4, "big", "small"))
    content = (FIRST / "selected.pickle").read_bytes()
    by_third = pickle.dumps(pickle.loads(content), protocol=0).replace(
        b"knnlab.stored\nas_text", b"knnlab.neighbors.frames\nas_text"
    )
    assert b"frames\nas_text" in by_third  # the name under which 0.3.0 stored it again
    for model in (*as_loaded_and_stored_again(content), pickle.loads(by_third)):
        assert model.predict(X).tolist() == flowers.iloc[:, 4].tolist()


def test_an_output_folder_is_still_known(tmp_path):
    shutil.copy(FIRST / "manifest.json", tmp_path / ".knnlab.json")
    assert OutputFolder(tmp_path).ours() == json.loads((FIRST / "manifest.json").read_text())


def test_predict_knows_its_earlier_result(tmp_path, samples):
    folder, table = (
        shutil.copytree(SECOND / "predictions", tmp_path / "out"),
        str(samples / "flowers.csv"),
    )
    assert (
        main(
            [
                "predict",
                table,
                table,
                "--k",
                "1",
                "--shares",
                "--out",
                str(folder / "predicted.csv"),
            ]
        )
        == 0
    )
    assert [path.name for path in folder.glob("*.csv")] == ["predicted.csv"]
    assert b"share_" in (folder / "predicted.csv").read_bytes()


@pytest.mark.compatibility
def test_a_project_builds_unchanged(tmp_path):
    folder = shutil.copytree(SECOND / "project", tmp_path / "project")
    assert main(["report", str(folder)]) == 0
    page = (folder / "build/report.html").read_text("utf-8")
    assert all(part in page for part in ("鸢尾花", "我的实验", "实验心得", "周志华"))


@pytest.mark.compatibility
@pytest.mark.parametrize(("release", "accuracy"), [(THIRD, "96.30%"), (FOURTH, "96.63%")])
def test_a_project_with_a_students_knn_prints_its_accuracy(tmp_path, release, accuracy):
    folder = shutil.copytree(release / "project", tmp_path / "project")
    assert main(["report", str(folder)]) == 0
    assert accuracy in (folder / "build/report.html").read_text("utf-8")


@pytest.mark.compatibility
def test_the_starter_of_format_4_builds_before_and_after_its_knn_is_written(tmp_path):
    folder = shutil.copytree(FOURTH / "starter", tmp_path / "project")
    assert main(["report", str(folder)]) == 0
    shutil.copy(FOURTH / "project/my_knn.py", folder)
    assert main(["report", str(folder)]) == 0
    assert "96.63%" in (folder / "build/report.html").read_text("utf-8")


QUICK = {  # parameters that spare the test the long runs
    "01-theory": {"repeats": 2},
    "02-usps": {"ks": [1, 3], "folds": 2},
    "05a-projections": {"datasets": ["sonar"], "irrelevant": [5]},
    "05b-editing": {"dataset": "digits"},
    "06-images": {"shortlists": [25], "folds": 2},
    "07-speed": {"dataset": "digits", "repeats": 1, "dimensions": [2]},
    "08-summary": {"datasets": ["iris"]},
}


@pytest.mark.compatibility
def test_copied_notebooks_run(dataset):
    dataset("usps")
    paths = sorted((SECOND / "notebooks").glob("*.ipynb"))
    paths.remove(SECOND / "notebooks/table.ipynb")  # it says `score`; see the changelog
    chapters = [Chapter(path, QUICK.get(path.stem, {})) for path in paths]
    ran = [notebook for _, notebook in execute(chapters, at_once=2)]
    cells = [cell for notebook in ran for cell in notebook.cells if cell.cell_type == "code"]
    assert len(ran) == 12 and all(cell.execution_count for cell in cells)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=short
)
def test_the_examples_in_the_docs_run(page, dataset, capsys, monkeypatch):
    """Where a block of text follows an example, the example prints just that."""
    dataset("usps")
    monkeypatch.chdir(ROOT)
    example = r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?"
    names = {}
    for code, output in re.findall(example, page.read_text("utf-8"), re.DOTALL):
        exec(code, names)
        printed = capsys.readouterr().out
        assert not output or printed.split() == output.split()


@pytest.mark.parametrize("name", ["tables", "report"])
def test_the_commands_in_the_docs_print_what_is_shown(name, tmp_path, monkeypatch, capsys):
    """… stands for anything. The pages use the sample table, and a notebook called mine.ipynb."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "flowers.csv", ".")
    shutil.copy(DATA / "documents/saved_outputs.ipynb", "mine.ipynb")
    Path("notes.md").write_text("# 心得\n\n写在这里。", "utf-8")
    page = (ROOT / "docs" / f"{name}.md").read_text("utf-8")
    for file, content in re.findall(r"`(\S+)`:\n\n```(?:csv|toml)\n(.*?)```", page, re.DOTALL):
        Path(file).write_text(content, "utf-8")
    commands = re.findall(r"```console\n\$ knnlab (.*?)\n(.*?)```", page, re.DOTALL)
    assert len(commands) >= 3
    for command, shown in commands:
        assert main(command.split()) == 0
        printed = " ".join("".join(capsys.readouterr()).replace(os.sep, "/").split())
        for piece in re.split("[…\n]", shown):
            assert " ".join(piece.split()) in printed, command
    if name == "tables":
        assert f"```csv\n{Path('predicted.csv').read_text('utf-8-sig')}```" in page
