"""The design that docs/development.md describes."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

import knnlab
from tests import ROOT

LAYERS = [  # each may import those before it
    "knn_core",
    "knn_fast",
    "knnlab.stored",
    "knnlab.system",
    "knnlab.neighbors",
    "knnlab.images",
    "knnlab.options",
    "knnlab.tables",
    "knnlab.datasets",
    "knnlab.checking",
    "knnlab.evaluation",
    "knnlab.present",
    "knnlab.story",
    "knnlab.export",
    "knnlab.report",
    "knnlab.cli",
]
UPWARD = {  # the only imports that run the other way
    ("knn_core.py", "knn_fast.searches"),  # the one call for a search
    ("knn_core.py", "knnlab.stored"),  # only to open an old pickle
    ("knn_fast/__init__.py", "knnlab.stored"),
    ("knnlab/stored.py", "knnlab"),
}


def files_of(layer):
    path = ROOT / layer.replace(".", "/")
    return sorted(path.rglob("*.py")) or [path.with_suffix(".py")]


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def imported(source, package):
    """Yield the full name of all that some code imports when it runs, however it is written."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in (
            "import_module",
            "resolve_name",
        ):
            names = (arg.value for arg in node.args if isinstance(arg, ast.Constant))
            yield from (name.partition(":")[0] for name in names)


def imports_of(path):
    return imported(path.read_text("utf-8"), ".".join(path.relative_to(ROOT).parent.parts))


def layer_of(name):
    """Return a name's place among the layers, or -1 for a library's."""
    if name == "knnlab":  # through it, any public name can be reached
        return len(LAYERS)
    if name.removeprefix("knnlab.") in knnlab.__all__:
        name = getattr(knnlab, name.removeprefix("knnlab.")).__module__
    return next((i for i, layer in enumerate(LAYERS) if f"{name}.".startswith(f"{layer}.")), -1)


@pytest.mark.parametrize(
    ("source", "layer"),
    [
        ("from knnlab import select", "knnlab.evaluation"),
        ("from knnlab import cli", "knnlab.cli"),
        ("import knnlab.cli", "knnlab.cli"),
        ("def f():\n    from knnlab.cli import main", "knnlab.cli"),
        ("from ..report import build", "knnlab.report"),
        ("import_module('knnlab.story')", "knnlab.story"),
    ],
)
def test_no_way_of_importing_is_missed(source, layer):
    assert [LAYERS[layer_of(name)] for name in imported(source, "knnlab.tables")] == [layer]


def test_every_module_is_in_a_layer():
    placed = {name_of(path) for layer in LAYERS for path in files_of(layer)}
    others = {name_of(path) for path in files_of("knnlab")} - placed
    assert others == {"knnlab/__init__.py", "knnlab/__main__.py"}


def test_imports_run_one_way():
    upward = {
        (name_of(path), name)
        for place, layer in enumerate(LAYERS)
        for path in files_of(layer)
        for name in imports_of(path)
        if layer_of(name) > place
    }
    assert upward == UPWARD


def test_no_files_import_each_other_in_a_circle():
    paths = [path for layer in LAYERS for path in files_of(layer)]
    modules = {
        name_of(path)[:-3].replace("/", ".").removesuffix(".__init__"): path for path in paths
    }
    graph = {
        module: {
            name if name in modules else name.rpartition(".")[0]
            for name in imports_of(path)
            if (name_of(path), name) not in UPWARD
        }
        & modules.keys()
        for module, path in modules.items()
    }
    assert graph["knnlab.evaluation.sweeps"] >= {"knnlab.evaluation.grid"}
    TopologicalSorter(graph).prepare()  # it raises, and names the circle


def test_each_package_has_its_folder_of_tests():
    packages = [
        layer.replace(".", "/") for layer in LAYERS if (ROOT / layer.replace(".", "/")).is_dir()
    ]
    assert [name for name in packages if not any((ROOT / "tests" / name).glob("test_*.py"))] == []


def test_evaluation_holds_no_chinese_and_no_plotting():
    source = "".join(path.read_text("utf-8") for path in files_of("knnlab.evaluation"))
    assert not re.search("[\u4e00-\u9fff]|matplotlib", source)


def test_no_message_names_a_page_that_an_installed_package_lacks():
    paths = [path for layer in ("knn_core", "knn_fast", "knnlab") for path in files_of(layer)]
    paths += [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("knnlab/report/starter/[a-z]*.*")]
    assert [name_of(path) for path in paths if "docs/" in path.read_text("utf-8")] == []
