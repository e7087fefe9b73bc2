"""How errors and their advice are worded."""

import re

import pytest

from knnlab import read_table
from knnlab.story import locate
from knnlab.system.errors import InputError


def test_a_notebook_shows_a_fault_as_one_line_about_its_parameters(samples, tmp_path, monkeypatch):
    monkeypatch.setenv("KNNLAB_START", str(samples))
    assert locate("flowers.csv") == samples / "flowers.csv"
    with pytest.raises(InputError) as error:
        read_table(locate("awkward/label_first.data"))
    (line,) = error.value._render_traceback_()
    assert "label = 1" in line
    assert "--" not in line.partition("label_first")[2]
    with pytest.raises(InputError, match=re.escape(str(samples))):
        locate("none.csv")
