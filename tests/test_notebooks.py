"""Every notebook through papermill, with its results held against the reference."""

import io

import nbformat
import pandas as pd
import pytest

from knnlab import ImageKNNClassifier
from knnlab.evaluation.image_validation import best_settings
from knnlab.present.playground import DigitLab, Explorer
from knnlab.report.chapters import Chapter, our_notebooks
from knnlab.report.document import Document
from knnlab.report.execute import execute
from knnlab.system.errors import BuildError
from knnlab.system.places import NOTEBOOKS


def executed(name, **parameters):
    ((_, notebook),) = execute([Chapter(our_notebooks()[name], parameters)])
    return notebook


def run(name, **parameters):
    """Return a notebook's prose, its results as frames, and all its files."""
    document = Document("answers")
    files = document.add(Chapter(our_notebooks()[name]), executed(name, **parameters))
    results = {
        n[8:-4]: pd.read_csv(io.BytesIO(data)) for n, data in files.items() if n.endswith(".csv")
    }
    return "\n".join(cell["text"] for cell in document.parts[0]["cells"]), results, files


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_stored_with_parameters_and_without_outputs(path):
    cells = nbformat.read(path, 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    (at,) = (i for i, cell in enumerate(cells) if "parameters" in cell.metadata.get("tags", []))
    assert "check_parameters(" in cells[at + 1].source


def test_theory():
    prose, results, _ = run("theory")
    assert "被判为红色三角，$k = 5$ 时被判为蓝色方块" in prose
    assert "`nearest` 判为 B，`lowest` 判为 A" in prose
    noise = results["theory-noise"].mean(numeric_only=True)
    assert abs(noise.accuracy - 0.5) < 0.03 < noise.best_cell_accuracy - 0.53


def test_usps(dataset, matches_reference):
    dataset("usps")
    prose, results, _ = run("usps")
    for name, protocol in (("usps-sweep", "kfold5"), ("usps-official", "official")):
        matches_reference(results[name], f"protocol == {protocol!r} and tie_break == 'nearest'")
    assert "96.39%" in prose
    assert "113" in prose


def test_sonar(dataset, matches_reference):
    dataset("sonar")
    prose, results, _ = run("sonar")
    for name in ("sonar", "sonar207"):
        matches_reference(
            results[f"{name}-sweep"], f"dataset == {name!r} and tie_break == 'nearest'"
        )
    assert "0.8551" in prose


@pytest.mark.parametrize("tie_break", ["nearest", "lowest"])
def test_iris(matches_reference, tie_break):
    cells = run("iris", tie_break=tie_break)[1]["iris-sweep"]
    matches_reference(
        cells, f"dataset == 'iris' and protocol == 'loo' and tie_break == {tie_break!r}"
    )


def test_other_parameters_change_the_prose_and_repeat_to_the_byte():
    (prose, _, files), (_, _, again) = (
        run("iris", ks=[2, 60], metrics=["manhattan"]) for _ in range(2)
    )
    assert "98.00%" not in prose
    assert "L2" not in prose
    assert files == again


def test_wine_and_digits(matches_reference):
    for name, scores in run("wine-digits")[1]["holdout"].groupby("dataset"):
        cells = scores.groupby("metric", as_index=False)[["correct", "total"]].sum().assign(k=3)
        matches_reference(
            cells,
            f"dataset == {name!r} and protocol == 'holdout6' and k == 3 and tie_break == 'nearest'",
        )


def test_images_and_that_the_defaults_are_what_validation_chose(dataset):
    dataset("usps")
    results = run("images")[1]
    assert (
        best_settings(results["image-validation"]).items()
        <= ImageKNNClassifier().get_params().items()
    )
    errors = results["image-test"].set_index("metric")
    assert errors.errors["euclidean"] == 113
    assert errors.errors[errors.chosen].item() <= 54


def test_speed():
    results = run("speed", dataset="digits", repeats=1, dimensions=[2, 8])[1]
    assert (results["cancellation"].kernel == 1).all()
    assert results["cancellation"].set_index("offset")["product"][1e8] < 0.1
    assert results["timing-ladder"].step.tolist() == ["loop", "product", "blocks", "kernel"]


def test_summary():
    _, results, _ = run("summary", datasets=["iris", "wine"])
    accuracy = results["summary"].set_index(["dataset", "method"]).accuracy
    assert accuracy["wine", "majority"] == pytest.approx(71 / 178)
    assert (accuracy.drop("majority", level="method") > 0.9).all()


def test_the_table_notebook_runs_as_it_stands():
    assert run("table")[1]["cells"].total[0] == 150


def test_the_lab_runs_headless(dataset):
    dataset("usps")
    notebook = executed("lab")
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert sum("application/vnd.jupyter.widget-view+json" in data for data in shown) == 2


def test_the_panels_follow_their_controls(dataset):
    dataset("usps")
    changes = {
        Explorer(): {
            "dataset": "wine",
            "scale": "z-score",
            "k": 30,
            "metric": "chebyshev",
            "weights": "distance",
        },
        DigitLab(): {"number": 5, "right": 2, "down": -1, "angle": 20},
    }
    for panel, values in changes.items():
        for name, value in values.items():
            before = bytes(panel.picture.value)
            panel.controls[name].value = value
            assert bytes(panel.picture.value) != before


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("iris", {"kss": [1]}, "04-iris.ipynb failed in cell 3.*\n.*unknown parameter 'kss'"),
        ("overview", {"seed": 1}, "unknown parameter 'seed'"),
        ("iris", {"ks": "[1,3]"}, "ks must be a list"),
        ("iris", {"ks": [500]}, "k = 500 is more than"),
    ],
)
def test_bad_parameters(name, parameters, message):
    with pytest.raises(BuildError, match=message):
        run(name, **parameters)
