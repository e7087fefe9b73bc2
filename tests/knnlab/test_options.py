"""An option is declared once, and means the same through every door."""

import re
import subprocess
import sys
from dataclasses import asdict

import nbformat
import numpy as np
import pytest

from knn_core import ALIASES, METRICS
from knnlab import Protocol, read_table, select, sweep
from knnlab.cli import make_parser
from knnlab.cli.commands import given_options
from knnlab.neighbors.preparer import SCALES
from knnlab.neighbors.reducers import REDUCERS
from knnlab.neighbors.votes import VOTES
from knnlab.options import GROUPS, OPTIONS, command_words
from knnlab.present.parameters import check_parameters, table_parameters_cell
from knnlab.present.plots.style import metric_line
from knnlab.report.manifest import read_manifest
from knnlab.system.errors import InputError
from knnlab.system.places import NOTEBOOKS
from tests import ROOT

EXAMPLES = {
    "label": "-1",
    "features": ["a,b", "c"],
    "keep": ["hour"],
    "ignore": ["--x"],
    "categorical": ["甲"],
    "group": False,
    "sheet": "Sheet 1",
    "header": True,
    "names": ["a", "b"],
    "decimal": ",",
    "encoding": "gbk",
    "na": "value",
    "image_shape": (8, 6),
    "transpose": True,
    "class_names": ["猫", "狗"],
    "test": "t.csv",
    "new_sheet": "b",
    "new_encoding": "big5",
    "allow_far": True,
    "ks": [1, 3],
    "metrics": ["manhattan", "minkowski"],
    "scales": ["rank"],
    "reduce": ["pca:2", "lda"],
    "weights": ["inverse-square"],
    "scoring": "balanced_accuracy",
    "cv": 0.3,
    "seed": 7,
    "copies": False,
    "p": 3,
}
X, Y = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 2


def test_every_option_comes_back_from_the_command_that_it_is_written_as():
    assert list(EXAMPLES) == list(OPTIONS)
    words = [word for name in OPTIONS for word in command_words(name, EXAMPLES[name])]
    given = given_options(make_parser().parse_args(["evaluate", "t.csv", *words]))
    assert {n: v for group in GROUPS for n, v in asdict(group.among(given)).items()} == EXAMPLES


def test_the_table_notebook_has_the_declared_parameters():
    cells = nbformat.read(NOTEBOOKS / "table.ipynb", 4).cells
    assert cells[1].source == table_parameters_cell(), "run: make parameters"


def test_every_option_is_in_the_docs_and_in_a_docstring():
    page = (ROOT / "docs/tables.md").read_text("utf-8")
    for name in OPTIONS:
        flag = command_words(name, EXAMPLES[name])[0].partition("=")[0]
        assert re.search(rf"`{flag}[ `]", page), flag
    assert all(f"\n{name} : " in read_table.__doc__ for name in GROUPS[0].declared())
    assert all(f"\n{name} : " in Protocol.__doc__ for name in Protocol.declared())


@pytest.mark.parametrize(
    ("name", "choices"), [("scales", SCALES), ("weights", VOTES), ("reduce", REDUCERS)]
)
def test_the_help_names_every_choice(name, choices):
    assert all(choice in OPTIONS[name].help for choice in choices)


@pytest.mark.parametrize("metric", [*METRICS, *ALIASES, "minkowski"])
def test_a_metric_that_select_takes_is_taken_everywhere(metric, tmp_path):
    usual = ALIASES.get(metric, metric)
    assert select(X, Y, [1], [metric]).metric == sweep(X, Y, [1], [metric]).metric[0] == usual
    check_parameters(metrics=[metric])
    chapters = '[[chapter]]\nuse = "iris"\n[[chapter]]\nuse = "table"'
    (path := tmp_path / "report.toml").write_text(
        f'[parameters]\nmetrics = ["{metric}"]\n{chapters}'
    )
    assert [c.parameters for c in read_manifest(path).chapters] == [{"metrics": [metric]}] * 2
    assert metric_line(metric) == metric_line(usual)


@pytest.mark.parametrize("name", ["scoring", "score"])
@pytest.mark.parametrize("value", ["balanced_accuracy", "balanced"])
def test_an_old_manifests_scoring_is_migrated(name, value, tmp_path):
    (path := tmp_path / "report.toml").write_text(
        f'[[chapter]]\nuse = "table"\nparameters.{name} = "{value}"'
    )
    assert read_manifest(path).chapters[0].parameters == {"scoring": "balanced_accuracy"}


def test_the_old_spellings_are_refused_elsewhere():
    with pytest.raises(ValueError, match="one of 'accuracy', 'balanced_accuracy'"):
        Protocol(scoring="balanced")
    with pytest.raises(SystemExit):
        make_parser().parse_args(["evaluate", "t.csv", "--score", "accuracy"])


@pytest.mark.parametrize("name", ["header", "transpose", "copies", "group"])
def test_false_is_recommended_only_by_a_flag_that_exists(name):
    given = given_options(make_parser().parse_args(["evaluate", "t", *command_words(name, False)]))
    assert not given.get(name)


def test_a_name_in_a_users_notebook_is_theirs(tmp_path):
    cell = nbformat.v4.new_code_cell("score = 0", metadata={"tags": ["parameters"]})
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "mine.ipynb")
    chapters = '[[chapter]]\nuse = "mine.ipynb"\nparameters.score = 90\n[[chapter]]\nuse = "table"'
    (path := tmp_path / "report.toml").write_text(f'[parameters]\nscoring = "accuracy"\n{chapters}')
    found = [chapter.parameters for chapter in read_manifest(path).chapters]
    assert found == [{"score": 90}, {"scoring": "accuracy"}]


@pytest.mark.parametrize("values", [{"ks": 3}, {"ks": [1, 1]}, {"metrics": "l1"}, {"seed": None}])
def test_a_teaching_chapter_needs_values_that_its_cells_can_use(values):
    with pytest.raises(InputError, match="must be a"):
        check_parameters(**values)
    check_parameters(path=None, **values)


def test_a_list_in_quotes_is_no_list():
    with pytest.raises(InputError, match="ks must be a list"):
        check_parameters(ks="[1,3]")


def test_whether_the_distance_was_learned_is_passed_on():
    assert (select(X, Y).learned, select(X, Y, weights="uniform").learned) == (True, False)


def test_help_loads_nothing_heavy():
    code = "import sys, knnlab.cli; knnlab.cli.make_parser(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
