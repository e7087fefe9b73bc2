"""Without Numba, or with one that cannot compile our kernels, NumPy answers."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

BREAKAGES = {
    "missing": "sys.modules['numba'] = None",
    "a private name is gone": "import numba.core.registry as r; del r.cpu_target",
    "a kernel does not compile": "import numba.core.cgutils as c; c.alloca_once_value = None",
}
SEARCHES = """
import numpy as np
from scipy import sparse
from knn_core import KNNClassifier
from knnlab import ImageKNNClassifier, sweep

X, y = np.random.default_rng(0).normal(size=(200, 16)), np.arange(200) % 3
for metric in ("euclidean", "manhattan", "cosine"):
    expected = KNNClassifier(metric=metric, algorithm="numpy").fit(X, y).kneighbors()
    for rows in (X, sparse.csr_array(X)):
        found = KNNClassifier(metric=metric, algorithm="brute").fit(rows, y).kneighbors()
        assert np.array_equal(found, expected)
assert len(sweep(X, y)) == 25
assert ImageKNNClassifier().fit(X, y).score(X, y) > 0.9
"""


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_one_line_says_so_and_the_neighbours_are_the_same(breakage, tmp_path):
    command = [sys.executable, "-c", f"import sys; {BREAKAGES[breakage]}\n{SEARCHES}"]
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "TQDM_DISABLE": "1"}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (line,) = (line for line in done.stderr.splitlines() if "knnlab: compiling" not in line)
    assert "NumPy answers instead" in line
