"""Every notebook through papermill, with its results held against the reference."""

import ast
import inspect
import io
import os
import re
import shutil
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

from knn_core import euclidean_candidates
from knnlab import ImageKNNClassifier
from knnlab.report.chapters import Chapter, our_notebooks
from knnlab.report.execute import execute
from knnlab.report.joining import Joined
from knnlab.system.errors import BuildError
from knnlab.system.places import CHECKOUT, NOTEBOOKS, SONAR
from tests.knnlab.export.pages import pdf_pages, visible

pytestmark = pytest.mark.slow
from_one_build = pytest.mark.xdist_group("one build")
COMMITTED = ("usps-curves", "ladder", "summary")


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """The folder of a full report on a machine without USPS. `printed` holds its messages."""
    folder = tmp_path_factory.mktemp("offline")
    for name in ("knnlab", "notebooks"):  # a checkout of its own, as this one may have downloads
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ("figures", "data"):
        (folder / name).mkdir()
    shutil.copy(SONAR, folder / "data")
    shutil.copy(CHECKOUT / "knn_core.py", folder)
    for name in COMMITTED:
        (folder / f"figures/{name}.svg").write_text("committed")
    printed = without_usps(folder, "report", "--figures", "figures", "--out", "out")
    (folder / "printed").write_text(printed, "utf-8")
    return folder


def without_usps(folder, *arguments):
    env = os.environ | {"PYTHONPATH": str(folder), "KNN_DATA_DIR": "", "KNN_OFFLINE": "1"}
    command = [sys.executable, "-m", "knnlab", *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def executed(name, **parameters):
    ((_, notebook),) = execute([Chapter(our_notebooks()[name], parameters)])
    return notebook


def check_links(notebook):
    """Every link that a reader sees in JupyterLab leads somewhere."""
    shown = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    page = "".join(shown + [output.get("data", {}).get("text/markdown", "") for output in outputs])
    anchors = set(re.findall(r'<a id="(.*?)"', page))
    assert set(re.findall(r"\]\(#(.*?)\)", page)) <= anchors
    assert all(f"(#{name})" in page for name in anchors if name.startswith("ref-"))
    assert all((NOTEBOOKS / name).exists() for name in re.findall(r"\]\(([^#)]*?\.ipynb)\)", page))
    assert not re.search("格子|results/|[\u4e00-\u9fff] [\u4e00-\u9fff]", page)


def run(name, **parameters):
    return findings(name, executed(name, **parameters))


def built(folder, name):
    return findings(name, nbformat.read(folder / "out/notebooks" / our_notebooks()[name].name, 4))


def findings(name, notebook):
    """Return a notebook's prose, its results as frames, and all its files."""
    check_links(notebook)
    files = Joined("answers", []).add(Chapter(our_notebooks()[name]), notebook)
    results = {
        n[8:-4]: pd.read_csv(io.BytesIO(data)) for n, data in files.items() if n.endswith(".csv")
    }
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    carried = (output.get("metadata", {}).get("knnlab", {}) for output in outputs)
    return "\n".join(one.get("markdown", "") for one in carried), results, files


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_stored_with_parameters_and_without_outputs(path):
    cells = nbformat.read(path, 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    (at,) = (i for i, cell in enumerate(cells) if "parameters" in cell.metadata.get("tags", []))
    assert re.search(r"(check_parameters|table_options)\(", cells[at + 1].source)


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_chapter_imports_documented_names_only(path):
    documented = set(re.findall(r"`(\w+)", (CHECKOUT / "docs/notebooks.md").read_text("utf-8")))
    code = "\n".join(c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code")
    used = set(re.findall(r"\b(?:plots|wording|narrate)\.(\w+)", code))
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("knn"):
            assert re.fullmatch(
                r"knn_core|knnlab(\.story|\.present(\.wording|\.playground)?)?", node.module
            )
            used |= {alias.name for alias in node.names}
    assert used <= documented


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("0[1-9]*.ipynb")), ids=lambda p: p.stem)
def test_a_chapter_has_an_exercise_in_code_with_a_checked_answer(path):
    cells = nbformat.read(path, 4).cells
    tagged = {
        tag: "".join(c.source for c in cells if tag in c.metadata.get("tags", []))
        for tag in ("blank", "check", "answer")
    }
    assert "def " in tagged["blank"]
    assert "check_function(" in tagged["check"]
    assert "strict=True" in tagged["answer"]
    assert "第 2 题" in tagged["answer"]


@from_one_build
def test_without_usps_the_whole_report_is_built_on_digits(offline):
    printed = (offline / "printed").read_text("utf-8")
    assert "the usps data is missing: fetch https://" in printed
    assert not re.search(r"warning: (\S+\.ipynb|the PDF)", printed)
    pages = pdf_pages((offline / "out/report.pdf").read_bytes())
    assert "缺少USPS数据" in pages[0]
    page = visible((offline / "out/report.html").read_text("utf-8"))
    assert page.count("（以 Digits 代替 USPS）") >= 6
    assert page.count("USPS") == page.count("代替 USPS") + page.count("缺少 USPS")
    assert not re.search("信封|官方测试集|16×16|人的错误率|7291|2007 幅|〔U\\+", page)
    assert all(label in page for label in ("图\xa04-2", "表\xa04-1", "(1-3)", "98.00%", "85.10%"))
    drawn, committed = (
        {path.name for path in (place / "figures").glob("*.svg")}
        for place in (offline / "out", CHECKOUT)
    )
    assert drawn == committed
    assert {(offline / f"figures/{name}.svg").read_text() for name in COMMITTED} == {"committed"}
    assert (offline / "figures/iris-curves.svg").exists()


@from_one_build
@pytest.mark.parametrize("name", ["usps", "images"])
def test_a_chapter_on_digits_says_so_in_jupyter(offline, name):
    assert "Digits" in built(offline, name)[0]
    assert "以下改用 Digits" in (offline / "out/notebooks" / our_notebooks()[name].name).read_text(
        "utf-8"
    )


@from_one_build
def test_projections(offline):
    results = built(offline, "projections")[1]
    noisiest = results["irrelevant"].iloc[-1]
    assert noisiest.weighted > 0.9 > noisiest.plain
    assert results["digits-projections"].set_index("reduce").accuracy["pca:20"] > 0.97


@from_one_build
def test_editing(offline):
    whole, _, condensed, _ = built(offline, "editing")[1]["editing"].itertuples()
    assert condensed.kept < whole.kept / 5
    assert condensed.error < condensed.random


@from_one_build
def test_theory(offline):
    prose, results, _ = built(offline, "theory")
    assert "被判为红色三角，$k = 5$ 时被判为蓝色方块" in prose
    assert "`nearest` 判为 B，`lowest` 判为 A" in prose
    noise = results["theory-noise"].mean(numeric_only=True)
    assert abs(noise.nested - 0.5) < 0.04 < noise.highest - 0.52
    bound = results["theory-bound"]
    assert bound.k1.between(bound.bayes, bound.bound + 0.02).all()
    assert "判为财经，只因为它和那篇财经文章都很短；余弦距离把它判为体育" in prose


def test_usps(dataset, matches_reference):
    dataset("usps")
    prose, results, _ = run("usps")
    for name, protocol in (("usps-sweep", "kfold5"), ("usps-official", "official")):
        matches_reference(results[name], f"protocol == {protocol!r} and tie_break == 'nearest'")
    assert "最高的准确率是 96.39%" in prose
    assert "在测试集上判错 113 幅" in prose


@from_one_build
def test_sonar(offline, matches_reference):
    prose, results, _ = built(offline, "sonar")
    for name in ("sonar", "sonar207"):
        matches_reference(
            results[f"{name}-sweep"], f"dataset == {name!r} and tie_break == 'nearest'"
        )
    assert "177/207 = 0.8551，" in prose


@from_one_build
@pytest.mark.parametrize("tie_break", ["nearest", "lowest"])
def test_iris(offline, matches_reference, tie_break):
    found = built(offline, "iris") if tie_break == "nearest" else run("iris", tie_break=tie_break)
    cells = found[1]["iris-sweep"]
    matches_reference(
        cells, f"dataset == 'iris' and protocol == 'loo' and tie_break == {tie_break!r}"
    )


@pytest.mark.compatibility
def test_other_parameters_change_the_prose_and_repeat_to_the_byte():
    (prose, _, files), (_, _, again) = (
        run("iris", ks=[2, 60], metrics=["manhattan"]) for _ in range(2)
    )
    assert "98.00%" not in prose
    assert "L2" not in prose
    assert files == again


@from_one_build
def test_wine_and_digits(offline, matches_reference):
    for name, scores in built(offline, "wine-digits")[1]["holdout"].groupby("dataset"):
        cells = scores.groupby("metric", as_index=False)[["correct", "total"]].sum().assign(k=3)
        matches_reference(
            cells,
            f"dataset == {name!r} and protocol == 'holdout6' and k == 3 and tie_break == 'nearest'",
        )


@pytest.mark.compatibility
def test_images_and_that_the_default_is_what_validation_chooses(dataset):
    dataset("usps")
    results = run("images", shortlists=[25, 400], folds=2)[1]
    tried = results["image-validation"].set_index("shortlist").min()
    assert tried.idxmin() == ImageKNNClassifier().metric
    errors = results["image-test"].set_index("metric")
    assert errors.errors["euclidean"] == 113
    assert errors.errors[errors.chosen].item() <= 50


@from_one_build
def test_speed(offline):
    prose, results, _ = built(offline, "speed")
    assert (results["cancellation"][["core", "kernel"]] == 1).all(axis=None)
    assert inspect.getsource(euclidean_candidates) in re.sub("(?m)^> ", "", prose)
    assert results["cancellation"].set_index("offset")["product"][1e8] < 0.1
    assert results["timing-ladder"].step.tolist() == ["loop", "product", "blocks", "core", "kernel"]


@from_one_build
def test_summary(offline):
    _, results, _ = built(offline, "summary")
    accuracy = results["summary"].set_index(["dataset", "method"]).accuracy
    assert accuracy["wine", "majority"] == pytest.approx(71 / 178)
    assert (accuracy.drop("majority", level="method").drop("sonar", level="dataset") > 0.9).all()


@from_one_build
def test_both_panels_of_the_lab_run_without_usps(offline):
    without_usps(offline, "run", "lab", "-p", "dataset=usps", "--out", "lab")
    notebook = nbformat.read(offline / "lab/lab.ipynb", 4)
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert sum("application/vnd.jupyter.widget-view+json" in data for data in shown) == 2


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("iris", {"kss": [1]}, "04-iris.ipynb failed in cell 3.*\n.*unknown parameter 'kss'"),
        ("overview", {"seed": 1}, "unknown parameter 'seed'"),
    ],
)
def test_bad_parameters(name, parameters, message):
    with pytest.raises(BuildError, match=message):
        run(name, **parameters)


@pytest.mark.compatibility
@pytest.mark.parametrize(
    ("name", "parameters", "said", "unsaid"),
    [
        ("iris", {"ks": [149]}, "不能与留一法的相比", "交界处|应当引用"),
        ("iris", {"ks": [1]}, "交界处", "太大"),
        ("sonar", {"ks": [207]}, "按 160 计", "分别判对|降到"),
        ("sonar", {"metrics": ["hamming"]}, "瞎猜", "只是噪声"),
        ("wine-digits", {"repeats": 1, "k": 1}, "不足为凭", "换一次划分"),
        ("projections", {"irrelevant": [0], "datasets": ["iris"]}, "花瓣", "无关特征平均"),
        ("editing", {"dataset": "digits", "k": 1, "noise": 0.01}, "删去了", "它们是有用的"),
        ("summary", {"datasets": ["iris"], "ks": [1]}, "是 1。", "通用的答案"),
        ("theory", {"ks": [1], "repeats": 1}, "预测类别。", "越平滑"),
    ],
)
def test_an_explanation_is_printed_only_where_it_is_true(name, parameters, said, unsaid):
    prose = run(name, **parameters)[0]
    assert said in prose and not re.search(unsaid, prose)


@from_one_build
def test_results_open_in_chinese_excel_and_an_excerpt_is_set_apart(offline):
    assert {path.read_bytes()[:3] for path in offline.glob("out/results/*")} == {b"\xef\xbb\xbf"}
    page = (offline / "out/report.html").read_text("utf-8")
    assert re.search(r"(?s)<blockquote>\s*<p>以下摘自.*?def nearest.*?</blockquote>", page)
