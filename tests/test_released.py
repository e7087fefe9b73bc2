"""What users wrote for, or stored with, knnlab 0.1.0."""

import json
import pickle
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from knnlab.system.files import OutputFolder
from tests import DATA, ROOT

RELEASED = DATA / "released" / "format-1"
PAGES = [RELEASED / "examples.md", ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXPECTED = json.loads((RELEASED / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", EXPECTED["predictions"])
def test_a_pickled_classifier_predicts_the_same(name):
    model = pickle.loads((RELEASED / f"{name}.pickle").read_bytes())
    for loaded in (model, pickle.loads(pickle.dumps(model))):
        assert loaded.predict(EXPECTED["queries"]).tolist() == EXPECTED["predictions"][name]
    assert clone(model).get_params() == model.get_params()


def test_euclidean_with_a_stray_p_stays_euclidean():
    model = pickle.loads((RELEASED / "euclidean-p1.pickle").read_bytes())
    assert model.fit([[0, 0]], [0]).kneighbors([[3, 4]], 1)[0].item() == 5


def test_a_pickle_needs_no_import_first():
    code = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb')).predict(None)"
    subprocess.run([sys.executable, "-c", code, RELEASED / "images.pickle"], check=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pickled_model_from_select(samples):
    flowers = pd.read_csv(samples / "flowers.csv")
    X = flowers.iloc[:, :4].assign(size=np.where(flowers.iloc[:, 2] > 4, "big", "small"))
    model = pickle.loads((RELEASED / "selected.pickle").read_bytes())
    assert model.predict(X).tolist() == flowers.iloc[:, 4].tolist()


def test_an_output_folder_is_still_known(tmp_path):
    shutil.copy(RELEASED / "manifest.json", tmp_path / ".knnlab.json")
    assert OutputFolder(tmp_path).ours == json.loads((RELEASED / "manifest.json").read_text())


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text("utf-8")],
    ids=lambda p: p.name,
)
def test_the_examples_in_the_docs_run(page, dataset):
    dataset("usps")
    examples = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    exec("\n".join(examples), {})
