"""A check rejects a plausible wrong answer, and printed code runs when it is copied."""

import ast
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from knnlab.report.chapters import our_notebooks
from knnlab.report.joining import add_preamble
from knnlab.story import check_function

WRONG = {
    "theory": [
        "lambda X, y, q, k: np.bincount(y[np.abs(X - q).sum(1).argsort()[:k]]).argmax()",
        "lambda X, y, q, k: weighted_knn_solution(X, y, q, len(y))",
        "lambda X, y, q, k: weighted_knn_solution(X, y, q, 3)",
        "lambda X, y, q, k: weighted_knn_solution(X, y, q, k + 1)",
        "lambda X, y, q, k: weighted_knn_solution(X, y, q, 1)",
        "lambda X, y, q, k: KNNClassifier(k, weights=lambda d: d**-2).fit(X, y).predict([q])[0]",
        "knn",
    ],
    "usps": [
        "lambda true, pred: confusion_solution(pred, true)",
        "lambda true, pred: confusion_solution(true, pred).clip(max=1)",
        "confusion_matrix",
    ],
    "sonar": [
        "lambda c, n: c / n + np.array([-1.96, 1.96]) * np.sqrt(c * (n - c) / n**3)",
        "lambda c, n: wilson_solution(177, 208)",
        "lambda c, n: wilson_solution(c, n, z=2)",
    ],
    "iris": [
        "lambda X, y, q: y[np.linalg.norm(X - q, axis=1).argmin()]",
        "lambda X, y, q: nearest_mean_solution(X[y < 3], y[y < 3], q)",
        "lambda X, y, q: np.argmin([abs(X[y == c].mean(0) - q).sum() for c in np.unique(y)])",
    ],
    "wine-digits": [
        "lambda train, test: (test - test.mean(0)) / test.std(0)",
        "lambda train, test: (test - train.mean()) / train.std()",
        "lambda train, test: (test - train.mean(0)) / train.std(0, ddof=1)",
    ],
    "projections": [
        "lambda X, share: enough_solution(X, share) - 1",
        "lambda X, share: enough_solution(X, 0.9)",
        "lambda X, share: enough_solution(X / X.std(0), share)",
    ],
    "editing": [
        "lambda X, y: np.flatnonzero(KNNClassifier(1).fit(X, y).predict(None) != y)",
        "lambda X, y: tomek_solution(X, np.arange(len(y)))",
        "lambda X, y: tomek_solution(X[:, :1], y)",
    ],
    "images": [
        "lambda a, b, T: np.linalg.norm(a + (T @ (b - a)) @ T - b)",
        "lambda a, b, T: one_sided_solution(a, b, T) ** 2",
        "lambda a, b, T: one_sided_solution(a, b, T[:2])",
    ],
    "speed": [
        "lambda node, q, r: within_solution(node, q, r**2)",
        "lambda node, q, r: within_solution(node, q[::-1], r)",
        "lambda n, q, r: bool(n) and "  # it skips no side
        "sum([np.hypot(*n[0] - q) <= r, *(within(c, q, r) for c in n[2:])])",
    ],
    "summary": [
        "lambda a, b: binomtest(np.sum(a & ~b), len(a)).pvalue",
        "lambda a, b: mcnemar_solution(a, b) / 2",
        "lambda a, b: binomtest(np.sum(a), np.sum(a) + np.sum(b)).pvalue",
    ],
}


def code_cells(name):
    return [c for c in nbformat.read(our_notebooks()[name], 4).cells if c.cell_type == "code"]


def run_only(kinds, source, names):
    statements = [node for node in ast.parse(source).body if isinstance(node, kinds)]
    exec(compile(ast.Module(statements, []), "cell", "exec"), names)


def passes(*given):
    try:
        check_function(*given, strict=True)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_answer_is_wrong_before_and_after_the_answer_cell(name):
    cells, names, verdicts = code_cells(name), {}, []
    blank, check, answer = (
        next(c.source for c in cells if tag in c.metadata.get("tags", []))
        for tag in ("blank", "check", "answer")
    )
    for cell in cells:
        if cell.source != answer:
            run_only(ast.Import | ast.ImportFrom | ast.FunctionDef, cell.source, names)
    names["check_function"] = lambda *given: verdicts.append(passes(*given))
    function = ast.parse(blank).body[0].name

    exec(check, names)
    run_only(ast.FunctionDef, answer, names)
    for wrong in [function, *WRONG[name], f"{function}_solution"]:
        exec(f"{function} = {wrong}", names)
        exec(check, names)
    assert verdicts == [False] * (2 + len(WRONG[name])) + [True]
    assert answer.startswith("# 参考答案")


QUICK = {  # parameters that spare the test the long runs
    "theory": "repeats = 1",
    "usps": "ks = [1]\nmetrics = ['euclidean']\nfolds = 2",
    "projections": "datasets = ['sonar']\nirrelevant = [5]",
    "editing": "dataset = 'digits'",
    "images": "shortlists = [25]\nfolds = 2",
    "speed": "dataset = 'digits'\nrepeats = 1\ndimensions = [2]",
    "summary": "datasets = ['iris']",
}


@pytest.mark.compatibility
@pytest.mark.parametrize("name", WRONG)
def test_a_chapters_printed_code_runs_in_a_fresh_interpreter(name, monkeypatch):
    monkeypatch.setenv("KNN_OFFLINE", "1")  # the code is the same on digits, which are quicker
    monkeypatch.delenv("KNN_DATA_DIR", raising=False)
    cells = code_cells(name)
    cells.insert(1, new_code_cell(QUICK.get(name, ""), metadata={"tags": ["injected-parameters"]}))
    add_preamble(cells)
    unprinted = {"hide", "notebook-only", "injected-parameters"}
    printed = [c.source for c in cells if not unprinted & set(c.metadata.get("tags", []))]
    assert printed[0].startswith(("import", "from")) and "import" not in printed[1]
    subprocess.run([sys.executable, "-"], input="\n".join(printed).encode(), check=True)
