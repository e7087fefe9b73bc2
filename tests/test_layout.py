"""The design that docs/development.md describes."""

import ast
import re
from pathlib import Path

import pytest

import knn_core

ROOT = Path(knn_core.__file__).parent
LAYERS = [  # each may import those before it
    "knn_fast",
    "knn_core",
    "knnlab.system",
    "knnlab.neighbors",
    "knnlab.images",
    "knnlab.tables",
    "knnlab.datasets",
    "knnlab.evaluation",
    "knnlab.present",
    "knnlab.story",
    "knnlab.report",
]


def sources(layer):
    path = ROOT / layer.replace(".", "/")
    return [file.read_text("utf-8") for file in [*path.rglob("*.py")] or [path.with_suffix(".py")]]


def imported(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_run_one_way(layer):
    later = tuple(LAYERS[LAYERS.index(layer) + 1 :])
    assert not [
        name for text in sources(layer) for name in imported(text) if name.startswith(later)
    ]


def test_evaluation_holds_no_chinese_and_no_plotting():
    assert not re.search("[\u4e00-\u9fff]|matplotlib", "".join(sources("knnlab.evaluation")))


def test_the_teaching_file_stays_short():
    assert len(sources("knn_core")[0].splitlines()) <= 260
