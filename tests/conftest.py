import math
import os
import signal

import pandas as pd
import pytest
from hypothesis import settings

from knn_fast import fallback
from knnlab import load_dataset
from knnlab.report.execute import NO_SPINNING
from knnlab.system.errors import MissingData
from knnlab.system.files import OutputFolder
from tests import DATA

os.environ.update(NO_SPINNING)  # for the workers, and for all that they start
for name in ("MAKEFLAGS", "MAKELEVEL"):  # a make that a test starts is not part of the caller's
    os.environ.pop(name, None)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slow tests start first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.fixture(scope="session")
def dataset():
    """`load_dataset`, but a set that cannot be had skips the test, or fails it in CI."""
    found = {}

    def load(name):
        if name not in found:
            try:
                found[name] = load_dataset(name)
            except MissingData as error:
                found[name] = error
        if isinstance(found[name], MissingData):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(found[name]))
        return found[name]

    return load


@pytest.fixture(scope="session")
def samples():
    return DATA


@pytest.fixture(scope="session")
def matches_reference(samples):
    """Check cells against the rows of the independent calculation that a query picks."""
    reference = pd.read_csv(samples / "accuracy.csv")

    def check(cells, query):
        expected = reference.query(query)
        both = expected.merge(cells, on=["metric", "k"], suffixes=("_expected", ""))
        assert len(both) == len(expected) > 0
        slack = 2 * (both.metric == "mahalanobis")  # an eigendecomposition may move a near tie
        assert both[(both.correct - both.correct_expected).abs() > slack].empty
        assert (both.total == both.total_expected).all()
        if "mean_fold_accuracy" in cells:
            gaps = (both.mean_fold_accuracy - both.mean_fold_accuracy_expected).abs()
            assert (gaps[slack == 0] < 1e-6).all()

    return check


@pytest.fixture(autouse=True)
def compiled_code_works():
    """NumPy would answer for a broken kernel, and the kernel's tests would pass unnoticed."""
    fallback.account.seconds = math.inf  # so the engine does not depend on the earlier tests
    yield
    assert not fallback.failures


@pytest.fixture
def without_numba():
    """Act as a process does once its compiled code has failed."""
    fallback.failures.append("turned off by a test")
    yield
    fallback.failures.clear()


@pytest.fixture
def heeding_ctrl_c():
    """A job in the background, as in `make test &`, starts with Ctrl-C ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture
def earlier(tmp_path):
    """A folder with an earlier report and a file of the user's."""
    OutputFolder(tmp_path).publish({"report.pdf": b"old", "results/a.csv": b"old"}, {}, whole=True)
    (tmp_path / "notes.txt").write_text("mine")
    return tmp_path
