"""The progress bar under a cell."""

from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

SLOW_WORK = """import time
from knnlab.system.timing import DELAY, progress_bar
with progress_bar(2, "work") as bar:
    time.sleep(DELAY + 0.2)
    bar.update()
"""


def test_a_finished_bar_is_saved_as_empty_text(monkeypatch):
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    notebook = NotebookClient(new_notebook(cells=[new_code_cell(SLOW_WORK)])).execute()
    assert [output.data for output in notebook.cells[0].outputs] == [{"text/plain": ""}]
