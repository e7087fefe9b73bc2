"""Cells that are run again in one kernel, which goes on after an error."""

import re

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from knnlab.present.reruns import names_set_by
from knnlab.report.chapters import our_notebooks
from knnlab.report.project import STARTER
from tests import DATA

KNN = """from collections import Counter

def knn(X, y, x, k):
    return Counter(y[((X - x) ** 2).sum(axis=1).argsort()[:k]]).most_common(1)[0][0]
"""


@pytest.fixture
def run(tmp_path):
    manager, client = start_new_kernel(cwd=str(tmp_path))

    def run_cells(cells):
        shown = []
        for cell in cells:
            client.execute_interactive(
                cell, stop_on_error=False, output_hook=lambda m: shown.append(m["content"])
            )
        for content in shown:  # these quote the source
            content.pop("code", None)
            if len(content.get("traceback", [])) > 1:
                content["traceback"] = "long"
        return "\n".join(map(str, shown))

    yield run_cells
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def code_of(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@pytest.mark.slow
def test_an_edited_knn(run, tmp_path):
    cells, file = code_of(STARTER / "experiment.ipynb"), tmp_path / "my_knn.py"
    file.write_text(KNN)
    assert "个正确" in run(cells)
    file.write_text(KNN.replace("k):", "k)"))
    shown = run(cells)
    assert "SyntaxError" in shown
    assert not any(word in shown for word in ("通过", "个正确", "svg"))
    file.write_text(KNN)
    assert "个正确" in run(cells[2:])
    file.write_text(KNN.replace("k):", "k):\n    pass\n    1 / 0"))
    assert "个正确" not in run(cells[-1:])
    assert "第 5 行 1 / 0" in run(["print(knnlab.check_knn(knn))"])


@pytest.mark.slow
def test_a_missing_file_after_a_good_one(run):
    parameters, *cells = code_of(our_notebooks()["table"])
    good = f"{parameters}\npath, ks = {str(DATA / 'flowers.csv')!r}, [3]"
    assert "kNN 的设置是" in run([good, *cells])
    shown = run(["path = 'absent.csv'", *cells])
    assert "there is no absent.csv" in shown
    assert not any(word in shown for word in ("flowers", "准确率", "svg"))


@pytest.mark.slow
def test_the_iris_chapter_never_mixes_two_runs(run):
    parameters, *cells = code_of(our_notebooks()["iris"])
    shown = run([parameters, "ks = [149]", *cells])
    assert "留一法的最高准确率是 0.00%" in shown and "ename" not in shown
    shown = run(["ks = [150]", *cells])
    assert "k = 150 is more than" in shown
    assert "嵌套估计是" not in shown


def test_only_what_a_cell_makes_anew_is_cleared():
    cell = "a, b = f(a=1, b=c.b\nframe = frame.dropna()\ndef g(:\n    inner = 1\nx == 2\nf(y=1)"
    assert names_set_by(cell) == ["a", "b", "g"]


@pytest.mark.slow
def test_constants_and_partials_follow_an_edit(run, tmp_path):
    file = tmp_path / "my_knn.py"
    file.write_text("from functools import partial\nK = 3\nN = 3\nadd = partial(sum, start=10)")
    run(
        [
            "from my_knn import K, N, add as plus",
            "from knnlab.story import keep_fresh\nkeep_fresh()",
            "seed = 3\nN = 3\ntotal = plus([K])\ndef twice(): return 2 * K\nlast = twice()",
        ]
    )
    file.write_text(file.read_text().replace("3", "4").replace("10", "20"))
    shown = run(["print((K, plus([]), seed, N, twice()))"])
    assert "(4, 20, 3, 3, 8)" in shown and "cleared: total, last" in shown
    assert "there is no total, because your code has changed" in run(["total"])


@pytest.mark.slow
def test_a_failed_cell_takes_what_came_from_it_and_each_later_one_says_one_line(run, tmp_path):
    cells = code_of(STARTER / "experiment.ipynb")
    (tmp_path / "my_knn.py").write_text(KNN)
    absent = cells[2].replace('load_dataset("wine")', 'read_table("absent.csv")')
    for earlier in (cells[:2], cells):
        run(earlier)
        number = re.search(r"'execution_count': (\d+)", run([absent]))[1]
        shown = run([*cells[3:], "y_pred"])
        assert shown.count(f"because cell [{number}] failed") == 3 and "'long'" not in shown
    assert "'long'" in run(["never_set"])
