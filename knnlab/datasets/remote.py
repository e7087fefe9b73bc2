"""Data sets that we may not pass on: read from disk or downloaded, and checked."""

from __future__ import annotations

import hashlib
import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pooch
import requests
from numpy.typing import NDArray

from knnlab.system.errors import InputError, MissingData
from knnlab.system.imports import load_h5py
from knnlab.system.network import is_offline, within
from knnlab.system.places import CHECKOUT
from knnlab.tables.source import Source

FIRST_BYTES = 6  # seconds in which a site must start to answer; a set has two sites
TIMEOUT = 30  # seconds to wait for the next bytes
RETRIES = 2  # after a broken or damaged download

Arrays = tuple[NDArray, NDArray]


class Remote(NamedTuple):
    """A data set that is downloaded."""

    checksum: str  # of the content, whatever form it came in
    forms: list[tuple[str, ...]]  # the names of files that together hold the set
    # The sites, which are tried in order, and each of their files' SHA-256, or "md5:" and its MD5.
    sites: dict[str, dict[str, str]]
    read: Callable[[list[Path]], Arrays]


def checksum(data: NDArray, target: NDArray) -> str:
    """Return the sha256 of the little-endian values, then the class numbers as bytes."""
    values = np.ascontiguousarray(data, data.dtype.newbyteorder("<"))
    numbers = target if target.dtype.kind in "iu" else np.unique(target, return_inverse=True)[1]
    digest = hashlib.sha256(values.data)
    digest.update(numbers.astype(np.uint8).tobytes())
    return digest.hexdigest()


def _read_usps(paths: list[Path]) -> Arrays:
    if len(paths) == 1:
        with load_h5py().File(paths[0], "r") as file:
            data, target = (
                np.concatenate([file[f"{half}/{part}"][:] for half in ("train", "test")])
                for part in ("data", "target")
            )
        return data, target.astype(np.intp)
    rows = np.concatenate([np.loadtxt(path, ndmin=2) for path in paths])
    return (rows[:, 1:].astype(np.float32) + 1) / 2, rows[:, 0].astype(np.intp)


def _read_mnist(paths: list[Path]) -> Arrays:
    from knnlab.tables.formats import archives, idx  # this loads every reader

    train, train_labels, test, test_labels = (
        idx.idx_array(archives.decompressed(Source.from_file(p))) for p in paths
    )
    pixels = np.concatenate([train, test]).reshape(-1, 28 * 28)
    return pixels, np.concatenate([train_labels, test_labels]).astype(np.intp)


_MNIST = {
    "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
}
REMOTE = {
    "usps": Remote(
        "f89e6b7cd661e32951e1ad32eefb633392134b52af3aff5eec4bd7de06800f81",
        [("usps.h5",), ("zip.train.gz", "zip.test.gz"), ("zip.train", "zip.test")],
        {
            "https://hastie.su.domains/ElemStatLearn/datasets/": {
                "zip.train.gz": "66ebf231ab51f2cf6ac1a892d0f98ccffee1079d7a5db638c1f11f366046ca16",
                "zip.test.gz": "8dacc3c6e136af6c3488de9e5113a7daf140c8c2f1f0b61c54ee02f03f1a962f",
            },
            "https://raw.githubusercontent.com/niuers/Learning-From-Data-A-Short-Course/"
            "35684e893b63bf4039bafcc6d34fe935851baf9a/data/": {
                "usps.h5": "734f88c541104a956d88be2c95d03b4a463ffd74ccc2ba9c80841fb98e3fcb36"
            },
        },
        _read_usps,
    ),
    "mnist": Remote(
        "c2069063c1105f2bf96266aef1ff68c6e13bdda7a54e37bf19c16f1db24efc83",
        [
            tuple(folder + name.removesuffix(ending) for name in _MNIST)
            for folder in ("", "mnist/")
            for ending in ("", ".gz")
        ],
        {
            "https://ossci-datasets.s3.amazonaws.com/mnist/": _MNIST,
            "https://storage.googleapis.com/cvdf-datasets/mnist/": _MNIST,
        },
        _read_mnist,
    ),
}


def data_home() -> Path:
    """Return the checkout's data/ folder, or the user's cache in an installed package."""
    return CHECKOUT / "data" if CHECKOUT else Path(pooch.os_cache("knnlab"))


def data_folders() -> list[Path]:
    """Return the folders that are searched, in order."""
    chosen = os.environ.get("KNN_DATA_DIR", "").split(os.pathsep)
    folders = [
        *(Path(name).expanduser() for name in chosen if name),
        Path("data"),
        data_home(),
        data_home() / "downloads",
    ]
    return list(dict.fromkeys(folder.resolve() for folder in folders))


def _first_bytes(url: str) -> bytes:
    with requests.get(url, stream=True, timeout=TIMEOUT) as answer:
        return next(answer.iter_content(1), b"")


def _copies(remote: Remote, problems: list[str]) -> Iterator[list[Path]]:
    """Yield the files of each copy on disk, then of each download."""
    for folder in data_folders():
        for form in remote.forms:
            paths = [folder / name for name in form]
            if all(path.is_file() for path in paths):
                yield paths
            elif any(path.is_file() for path in paths):
                problems.append(f"{folder} must hold both {' and '.join(form)}")
    if is_offline():
        return
    # pooch replaces a file whose hash is wrong, so it gets a folder that is ours alone.
    folder = data_home() / "downloads"
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT)
    for site, files in remote.sites.items():
        store = pooch.create(folder, site, registry=files, retry_if_failed=RETRIES)
        try:
            within(FIRST_BYTES, partial(_first_bytes, site + next(iter(files))))
            paths = [Path(store.fetch(name, downloader=downloader)) for name in files]
        except (OSError, ValueError) as error:
            cause = "wrong checksum" if type(error) is ValueError else type(error).__name__
            problems.append(f"no download from {site.split('/')[2]} ({cause})")
        else:
            yield paths


def load_remote(name: str) -> Arrays:
    """Return the data and the classes of the first whole copy of a set."""
    remote = REMOTE[name]
    problems: list[str] = []
    for paths in _copies(remote, problems):
        try:
            arrays = remote.read(paths)
            if checksum(*arrays) == remote.checksum:
                return arrays
        except InputError as error:
            problems.append(str(error))
            continue
        except Exception:  # a damaged file can fail anywhere in h5py, gzip or NumPy
            pass
        problems.append(f"{' + '.join(map(str, paths))} is cut or altered, and was not used")
        warnings.warn(problems[-1], stacklevel=3)
    site, files = next(iter(remote.sites.items()))
    addresses = " and ".join(site + file for file in files)
    forms = ", or ".join(" and ".join(form) for form in remote.forms[:2])
    raise MissingData(
        f"the {name} data is missing: fetch {addresses} with a browser, or get {forms}, "
        f"from someone who has the set; put it in {data_home()} or in the folder named by "
        f"KNN_DATA_DIR{''.join(f'; {problem}' for problem in problems)}"
    )
