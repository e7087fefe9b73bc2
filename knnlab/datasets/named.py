"""The named data sets."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import sklearn.datasets
from sklearn.utils import Bunch

from knn_core import check_choice
from knnlab.datasets.remote import checksum, load_remote
from knnlab.system.errors import MissingData
from knnlab.system.places import SONAR


class Dataset(Bunch):
    """A named data set."""

    name: str
    data: np.ndarray
    target: np.ndarray
    feature_names: list[str]
    target_names: list[str]  # in the order of the sorted targets
    image_shape: tuple[int, int] | None
    checksum: str
    n_train: int  # only if there is an official split: that many rows come first, for training
    missing: str  # only if it stands in for another set: why that one cannot be had

    @property
    def train_size(self) -> int:
        """How many of the first rows are for training: the official number, or else four fifths."""
        return self.get("n_train", len(self.target) * 4 // 5)


def _bundled(load: Callable[[], Bunch], image_shape: tuple[int, int] | None = None) -> Dataset:
    found = load()
    return Dataset(
        data=found.data,
        target=found.target,
        feature_names=list(found.feature_names),
        target_names=[str(name) for name in found.target_names],
        image_shape=image_shape,
    )


def _digit_images(name: str, side: int, n_train: int) -> Dataset:
    data, target = load_remote(name)
    return Dataset(
        data=data,
        target=target,
        feature_names=[f"pixel_{row}_{column}" for row, column in np.ndindex(side, side)],
        target_names=list("0123456789"),
        image_shape=(side, side),
        n_train=n_train,
    )


def _sonar() -> Dataset:
    cells = np.loadtxt(SONAR, str, delimiter=",")
    return Dataset(
        data=cells[:, :-1].astype(np.float64),
        target=cells[:, -1].astype("U1"),
        feature_names=[f"band_{i}" for i in range(1, cells.shape[1])],
        target_names=["mine", "rock"],
        image_shape=None,
    )


class Entry(NamedTuple):
    """How a data set is called in the report, and how it is loaded."""

    title: str
    load: Callable[[], Dataset]


DATASETS = {
    "usps": Entry("USPS", partial(_digit_images, "usps", side=16, n_train=7291)),
    "sonar": Entry("Sonar", _sonar),
    "iris": Entry("Iris", partial(_bundled, sklearn.datasets.load_iris)),
    "wine": Entry("Wine", partial(_bundled, sklearn.datasets.load_wine)),
    "digits": Entry("Digits", partial(_bundled, sklearn.datasets.load_digits, (8, 8))),
    "mnist": Entry("MNIST", partial(_digit_images, "mnist", side=28, n_train=60_000)),
}


def load_dataset(name: str, otherwise: str | None = None) -> Dataset:
    """Return a named data set, and download it if need be.

    It raises `MissingData` if the set cannot be had. Before a download it looks in the folders
    of `KNN_DATA_DIR`, and in `data/` under the current folder.

    Parameters
    ----------
    name : {"usps", "sonar", "iris", "wine", "digits", "mnist"}
    otherwise : str, optional
        The set to return if the first cannot be had. Its `missing` then holds the error's message.

    Returns
    -------
    Dataset
        It has `data` of shape (n, d), `target`, `feature_names`, `target_names`, `image_shape` and
        `checksum`. With an official split it also has `n_train`: so many rows come first.
        `train_size` is that number, or else four fifths of the rows.

    Examples
    --------
    >>> iris = load_dataset("iris")
    >>> iris.data.shape, iris.target_names
    ((150, 4), ['setosa', 'versicolor', 'virginica'])
    """
    check_choice("data set", name, DATASETS)
    try:
        found = DATASETS[name].load()
    except MissingData as error:
        if otherwise is None:
            raise
        return Dataset(**load_dataset(otherwise), missing=str(error))
    found.update(name=name, checksum=checksum(found.data, found.target))
    return found
