"""`help()` and Shift-Tab are the manual of every name in docs/notebooks.md."""

import inspect
import re

import pytest

import knn_core
import knnlab
from knnlab import story
from knnlab.present import narrate, playground, plots, wording
from tests import ROOT

PAGE = (ROOT / "docs/notebooks.md").read_text("utf-8")
PUBLIC = {
    **{
        name: getattr(knn_core, name)
        for name in ("KNNClassifier", "KNNRegressor", "pairwise_distances")
    },
    **{
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (knnlab, story, plots)
        for name in module.__all__
    },
    **{
        f"{module.__name__}.{name}": value
        for module in (narrate, playground, wording)
        for name, value in vars(module).items()
        if f"`{name}`" in PAGE and getattr(value, "__module__", None) == module.__name__
    },
}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_listed_and_any_list_of_its_parameters_is_whole(name):
    assert re.search(rf"`{name.rpartition('.')[2]}\b", PAGE)
    value = PUBLIC[name]
    docstring = inspect.cleandoc(value.__doc__)
    sections = dict(re.findall(r"(?m)^([A-Z][\w ]+)\n-{3,}\n((?:.+\n?)*)", docstring))
    if "Parameters" in sections:
        entries = re.findall(r"(?m)^\S[^:\n]*", sections["Parameters"])
        described = set(re.findall(r"\w+", " ".join(entries)))
        assert set(inspect.signature(value).parameters) - {"options"} <= described
