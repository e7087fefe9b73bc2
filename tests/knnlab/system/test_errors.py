"""How errors and their advice are worded."""

import pickle
import re

import pytest

from knnlab import read_table
from knnlab.cli import as_flag, main
from knnlab.story import locate
from knnlab.system.errors import Advice, InputError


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


@pytest.mark.parametrize("name", ["data--final.csv", "--label 3.csv", "a --no-header b.csv"])
def test_a_name_that_looks_like_an_option_stays_as_it_is(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for fail in (locate, read_table):
        with pytest.raises(InputError) as error:
            fail(name)
        assert name in str(error.value) and name in error.value._render_traceback_()[0]
    assert main(["evaluate", "--", name]) == 1
    assert capsys.readouterr().err.startswith(f"knnlab: {name}: there is no such file")


@pytest.mark.parametrize(
    ("advice", "parameter", "flag"),
    [
        (Advice("ignore"), "the parameter ignore", "--ignore"),
        (Advice("ks"), "the parameter ks", "--k"),
        (Advice("label", 3), "label = 3", "--label 3"),
        (Advice("label", "a --b"), "label = 'a --b'", '--label "a --b"'),
        (Advice("header", False), "header = False", "--no-header"),
        (Advice("decimal", ","), "decimal = ','", "--decimal ,"),
        (Advice("image_shape", (8, 6)), "image_shape = (8, 6)", "--image-shape 8x6"),
    ],
)
def test_advice_is_worded_for_its_reader(advice, parameter, flag):
    error = pickle.loads(pickle.dumps(InputError("give ", advice)))
    assert (str(error), error.message(as_flag)) == (f"give {parameter}", f"give {flag}")


def test_the_command_line_advises_flags_and_the_second_file_has_its_own(samples, capsys):
    assert main(["evaluate", str(samples / "awkward/label_first.data")]) == 1
    assert "--label 1 for 'column 1'" in capsys.readouterr().err
    test = ["--test", str(samples / "flowers-gbk.csv"), "--new-encoding", "ascii"]
    assert main(["evaluate", str(samples / "flowers.csv"), *test]) == 1
    assert "cannot be read with --new-encoding ascii" in capsys.readouterr().err
