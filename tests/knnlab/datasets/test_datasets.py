"""Finding, checking and downloading data. Downloads come from a server on loopback."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from knnlab import load_dataset
from knnlab.datasets import remote as sources
from knnlab.datasets.named import DATASETS
from knnlab.datasets.remote import REMOTE, Remote, checksum
from knnlab.system.errors import MissingData

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_wait_between_tries(monkeypatch):
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))


ROWS = b"0.5,0.25,0\n0.75,1.0,1\n"


def read(paths):
    rows = np.loadtxt(paths[0], delimiter=",", ndmin=2)
    return rows[:, :2], rows[:, 2].astype(int)


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.path.startswith("/stalls"):
            threading.Event().wait(1)
        elif self.path.startswith("/later") and self.server.requests <= 2:
            self.send_error(503)
        else:
            super().do_GET()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty data folder, the only one searched."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sources, "data_home", lambda: tmp_path / "data")
    monkeypatch.delenv("KNN_DATA_DIR", raising=False)
    monkeypatch.setenv("KNN_OFFLINE", "1")
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def offer(home, tmp_path, monkeypatch):
    """Make a two-row set go by the name of USPS, downloadable from these paths in turn."""
    served = tmp_path / "served"
    for site, content in {"whole": ROWS, "later": ROWS, "cut": ROWS[:11]}.items():
        (served / site).mkdir(parents=True)
        (served / site / "two.csv").write_bytes(content)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served))
    server.requests = 0
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(sources, "FIRST_BYTES", 0.5)
    monkeypatch.setattr(sources, "RETRIES", 1)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def offer(*paths):
        base, digest = f"http://127.0.0.1:{server.server_port}", hashlib.sha256(ROWS).hexdigest()
        remote = Remote(
            checksum(np.array([[0.5, 0.25], [0.75, 1]]), np.array([0, 1])),
            [("two.csv",)],
            {f"{base}/{path}/": {"two.csv": digest} for path in paths},
            read,
        )
        monkeypatch.setitem(REMOTE, "usps", remote)
        monkeypatch.delenv("KNN_OFFLINE", raising=False)
        return server

    yield offer
    server.shutdown()
    server.server_close()


def test_the_next_source_is_tried_and_the_download_kept(offer):
    offer("absent", "stalls", "cut", "whole")
    assert load_dataset("usps").target.tolist() == [0, 1]
    offer()
    assert load_dataset("usps").data.shape == (2, 2)


def test_a_failed_download_is_tried_again(offer):
    offer("later")
    assert load_dataset("usps").target.tolist() == [0, 1]


def test_failure_says_why_and_where_to_put_which_file(offer, home):
    offer("absent", "stalls", "cut")
    with pytest.raises(
        MissingData, match=r"fetch http://127.*two.csv.*HTTPError.*Timeout.*wrong checksum"
    ) as error:
        load_dataset("usps")
    assert str(home) in str(error.value)
    assert not any(path.is_file() for path in home.rglob("*"))


@pytest.mark.parametrize(
    "damaged", [ROWS[:11], ROWS.replace(b"5", b"6"), ROWS.replace(b",0\n", b",A\n"), b"\xff"]
)
def test_a_damaged_file_is_neither_used_nor_touched(offer, home, damaged):
    offer("whole")
    (home / "two.csv").write_bytes(damaged)
    with pytest.warns(UserWarning, match="cut or altered"):
        assert load_dataset("usps").data[0, 0] == 0.5
    assert (home / "two.csv").read_bytes() == damaged


def test_another_folder(offer, tmp_path, monkeypatch):
    offer()
    monkeypatch.setenv("KNN_DATA_DIR", str(tmp_path))
    (tmp_path / "two.csv").write_bytes(ROWS)
    assert load_dataset("usps").data.shape == (2, 2)


def test_a_silent_site_is_asked_once_and_digits_stand_in(offer):
    server = offer("stalls", "stalls-too")
    data = load_dataset("usps", otherwise="digits")
    assert (data.name, server.requests) == ("digits", 2)
    assert data.missing.count("TimeoutError") == 2
    assert "missing" not in load_dataset("iris", otherwise="digits")


def test_sonar_is_carried_whole(home):
    assert load_dataset("sonar").checksum == (
        "a9f60bc7a06b0409f0be5e16440b9df161eee99c7195ce2cafb2352c09a146f2"
    )


@pytest.fixture(scope="module")
def usps(dataset):
    return dataset("usps")


def test_usps_as_text_gives_the_same_arrays(usps, home):
    rows = np.column_stack([usps.target, 2 * usps.data.astype(float) - 1])
    for half, some in zip(("train", "test"), np.split(rows, [7291]), strict=True):
        np.savetxt(home / f"zip.{half}.gz", some, "%.3f", newline=" \n")
    again = load_dataset("usps")
    assert again.data.dtype == np.float32
    np.testing.assert_array_equal(again.data, usps.data)
    np.testing.assert_array_equal(again.target, usps.target)


def test_no_stand_in_goes_by_the_name_of_usps(home):
    with pytest.importorskip("h5py").File(home / "usps.h5", "w") as file:
        for half, n in (("train", 7291), ("test", 2007)):
            file[f"{half}/data"], file[f"{half}/target"] = (
                np.zeros((n, 256), "f4"),
                np.zeros(n, "i4"),
            )
    with pytest.warns(UserWarning), pytest.raises(MissingData, match=r"usps\.h5 is cut or altered"):
        load_dataset("usps")


@pytest.mark.parametrize("name", DATASETS)
def test_a_set_describes_itself(dataset, name):
    data = dataset(name)
    assert len(set(data.feature_names)) == data.data.shape[1]
    official = {"usps": 7291, "mnist": 60_000}
    assert data.train_size == official.get(name, int(0.8 * len(data.target)))
    assert len(data.target_names) == len(np.unique(data.target))
    assert data.image_shape == {"usps": (16, 16), "digits": (8, 8), "mnist": (28, 28)}.get(name)
