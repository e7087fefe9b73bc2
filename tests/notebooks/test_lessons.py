"""A check rejects a plausible wrong answer, and printed code runs when it is copied."""

import ast
import builtins
import symtable

import nbformat
import pytest

from knnlab.present.exercises import verdict
from knnlab.report.chapters import our_notebooks
from knnlab.report.preamble import add_preamble

WRONG = {
    "theory": "lambda X, y, q, k: np.bincount(y[np.abs(X - q).sum(1).argsort()[:k]]).argmax()",
    "usps": "lambda true, pred: np.histogram2d(pred, true, [np.arange(11)] * 2)[0]",
    "sonar": "lambda c, n: c / n + np.array([-1.96, 1.96]) * np.sqrt(c * (n - c) / n**3)",
    "iris": "lambda X, y, q: y[np.linalg.norm(X - q, axis=1).argmin()]",
    "wine-digits": "lambda train, test: (test - test.mean(0)) / test.std(0)",
    "projections": "lambda X, s: np.argmax(PCA().fit(X).explained_variance_ratio_.cumsum() >= s)",
    "editing": "lambda X, y: np.flatnonzero(KNNClassifier(1).fit(X, y).predict(None) != y)",
    "images": "lambda a, b, T: np.linalg.norm(a + (T @ (b - a)) @ T - b)",
    "speed": "lambda node, q, r: np.sum(np.abs(cloud - q).max(1) <= r)",
    "summary": "lambda a, b: binomtest(np.sum(a & ~b), len(a)).pvalue",
}


def code_cells(name):
    return [c for c in nbformat.read(our_notebooks()[name], 4).cells if c.cell_type == "code"]


def run_only(kinds, source, names):
    statements = [node for node in ast.parse(source).body if isinstance(node, kinds)]
    exec(compile(ast.Module(statements, []), "cell", "exec"), names)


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
    names["check_answer"] = lambda found, expected: verdicts.append(verdict(found, expected)[0])
    function = ast.parse(blank).body[0].name

    exec(check, names)
    exec(f"{function} = {WRONG[name]}", names)
    exec(check, names)
    run_only(ast.FunctionDef, answer, names)
    exec(check, names)
    names[function] = names[f"{function}_solution"]
    exec(check, names)
    assert verdicts == [False, False, False, True]
    assert answer.startswith("# 参考答案")


def global_names(scope):
    used = {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
    return used.union(*map(global_names, scope.get_children()))


@pytest.mark.parametrize("name", WRONG)
def test_printed_code_defines_every_name_that_it_uses(name):
    cells = code_cells(name)
    add_preamble(cells, set())
    printed = [
        c.source for c in cells if not {"hide", "notebook-only"} & set(c.metadata.get("tags", []))
    ]
    scope = symtable.symtable("\n".join(printed), name, "exec")
    defined = {s.get_name() for s in scope.get_symbols() if s.is_assigned() or s.is_imported()}
    assert global_names(scope) - defined - set(dir(builtins)) == set()
