"""Running a user's notebook, or taking its saved outputs."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from knnlab.cli import main
from knnlab.report import execute
from tests import DATA
from tests.knnlab.export.pages import visible

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DATA / "documents", tmp_path / "project"))


def save(*cells, **metadata):
    nbformat.write(new_notebook(cells=list(cells), metadata=metadata), "mine.ipynb")


def words():
    return visible(Path("o/report.html").read_text("utf-8"))


def test_a_failure_points_to_the_saved_outputs(capsys):
    assert main(["report", "saved_outputs.ipynb", "--out", "o"]) == 1
    assert "--no-run" in capsys.readouterr().err
    assert main(["report", "saved_outputs.ipynb", "--out", "o", "--no-run"]) == 0
    assert "not running saved_outputs.ipynb" in capsys.readouterr().err
    assert words().count("准确率 0.95") == 2


def test_the_appendix_says_which_chapter_was_not_run():
    manifest = 'appendices = ["setup"]\n[[chapter]]\nuse = "asks_input.ipynb"\nrun = false'
    Path("report.toml").write_text(manifest)
    assert main(["report", "--out", "o"]) == 0
    assert "k = 3\n3" in words() and "asks_input.ipynb 没有重新运行" in words()


def test_another_language_is_only_printed(capsys):
    cell = new_code_cell("x <- 1", outputs=[new_output("stream", text="[1] 1")])
    save(cell, kernelspec={"name": "ir", "display_name": "R", "language": "R"})
    assert main(["report", "mine.ipynb", "--out", "o"]) == 1
    assert "runs only Python\nto print" in capsys.readouterr().err
    assert main(["report", "mine.ipynb", "--out", "o", "--no-run"]) == 0
    assert "[1] 1" in words()


@pytest.mark.compatibility
@pytest.mark.parametrize("call", ["import sys; sys.exit(0)", "exit()"])
def test_leaving_early_is_a_failure(call, capsys):
    save(*map(new_code_cell, ["1", call, "import time; time.sleep(2)"]))
    assert main(["report", "mine.ipynb", "--out", "o"]) == 1
    printed = capsys.readouterr().err
    assert "failed in cell" in printed and "--no-run" not in printed


def test_a_run_names_changed_numbers_and_its_slow_cell(capsys, monkeypatch):
    def once_printed(source, text):
        return new_code_cell(source, outputs=[new_output("stream", text=text)])

    monkeypatch.setattr(execute, "LONG_CELL", 1)
    save(
        once_printed(
            "print(object(), 99998 / 100001)", "<object object at 0x1> 0.999970000299997\n"
        ),
        once_printed("import time; time.sleep(2); print('k = 3: 0.91')", "k = 3: 0.95\n"),
        new_code_cell("print(7)"),
    )
    assert main(["report", "mine.ipynb", "--out", "o"]) == 0
    printed = capsys.readouterr().err
    assert printed.count("warning") == 1
    assert "cell 2: it now prints 0.91 where 0.95 was saved" in printed
    assert "mine.ipynb is in cell 2 of 3" in printed
    assert "0.999970000299997" in words()


def test_story_table_keeps_an_integer_index_and_aligns_decimals():
    assert main(["report", "integer_index.ipynb", "--out", "o"]) == 0
    assert words().split()[-5:] == ["准确率", "2", "0.60", "8", "0.93"]


def test_no_kernel_outlives_a_command_that_is_killed():
    save(new_code_cell("open('started', 'w').close()\nsum(range(10**13))"))  # it holds the GIL
    with subprocess.Popen([sys.executable, "-m", "knnlab", "report", "mine.ipynb"]) as command:
        while not Path("started").exists() and command.poll() is None:
            time.sleep(0.1)
        started = psutil.Process(command.pid).children(recursive=True)
        command.kill()
    _, alive = psutil.wait_procs(started, timeout=5)
    assert len(started) >= 2
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def test_a_file_that_was_left_open_is_whole():
    save(new_code_cell("file = open('left', 'w')\nfile.write('all')\ndef keeps(): return file"))
    assert main(["run", "mine.ipynb"]) == 0
    assert Path("left").read_text() == "all"


def test_a_kernel_that_dies_names_its_cell(capsys):
    save(*map(new_code_cell, ["1", "import os; os._exit(3)"]))
    assert main(["report", "mine.ipynb", "--out", "o"]) == 1
    assert "failed in cell 2\nthe kernel died" in capsys.readouterr().err
