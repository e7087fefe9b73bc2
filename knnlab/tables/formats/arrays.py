"""Finding the samples and their classes among named arrays, as in NumPy's .npz."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from knnlab.system.errors import Advice, InputError
from knnlab.tables.header import unique_names
from knnlab.tables.layout import Images, Layout, Origin, Schema
from knnlab.tables.source import Source, check_limit, check_shape, opening_as
from knnlab.tables.stated import Storage, listing
from knnlab.tables.values import cell_text

_LABEL_NAME = re.compile(r"(?i)(^|[_.])(y|t|gnd)($|_)|(^|\.)y|label|target|class")
_TRAINING = re.compile("(?i)train|trn")


def pixel_layout(images: np.ndarray, labels: np.ndarray | None) -> Layout:
    """Return (n, height, width) images as a table."""
    n, height, width = images.shape
    check_limit("pixels an image", height * width)
    check_limit("rows", n)
    check_limit("cells", images.size)
    names = [f"pixel_{row}_{column}" for row, column in np.ndindex(height, width)]
    return replace(_layout(images.reshape(n, -1), names, labels), images=Images((height, width)))


def _layout(X: np.ndarray, names: list[str], labels: np.ndarray | None) -> Layout:
    frame = pd.DataFrame(X.astype(np.uint8) if X.dtype == bool else X, range(1, len(X) + 1), names)
    if labels is None:
        return Layout(frame, names)
    frame["label"] = pd.Series([cell_text(v) for v in labels.tolist()], frame.index, object)
    return Layout(frame, [*names, "label"], schema=Schema(label="label"))


def _as_labels(array: np.ndarray) -> np.ndarray | None:
    """Return a vector, or one-hot rows or columns, as one value a sample."""
    array = np.squeeze(array)
    if array.ndim == 1:
        return array.astype(str) if array.dtype.kind == "S" else array
    if array.ndim == 2 and array.dtype.kind in "biuf" and np.isin(array, (0, 1)).all():
        upright = array if len(array) > array.shape[1] else array.T
        if (upright.sum(axis=1) == 1).all():
            return upright.argmax(axis=1) + 1
    return None


def _choose_samples(matrices: list[str], wanted: str | None) -> str:
    """The stated array; or the only one; or the only one that is named for training."""
    if wanted is not None:
        chosen = [name for name in matrices if name == wanted]
    else:
        chosen = [name for name in matrices if _TRAINING.search(name)] or matrices
    if not matrices:
        raise InputError("it holds no matrix of numbers")
    if len(chosen) != 1:
        raise InputError("pick the samples with ", Advice("sheet"), f" from {listing(matrices)}")
    return chosen[0]


def _choose_labels(vectors: Mapping[str, np.ndarray], samples: str) -> np.ndarray | None:
    """Of the vectors that fit, the one named like labels, and most like the samples' name."""
    names = [name for name in vectors if _LABEL_NAME.search(name)] or list(vectors)
    if len(names) > 1 and not _LABEL_NAME.search(names[0]):
        raise InputError(f"any of {listing(names)} could be the classes; save them as y")
    names.sort(key=lambda name: -SequenceMatcher(None, name, samples).ratio())
    return vectors[names[0]] if names else None


def find_samples(arrays: Mapping[str, np.ndarray], storage: Storage) -> Layout:
    labels = {name: _as_labels(array) for name, array in arrays.items()}
    matrices = [
        name
        for name, array in arrays.items()
        if array.ndim > 1 and array.size > 1 and array.dtype.kind in "biuf"
    ]
    matrices = [name for name in matrices if labels[name] is None] or matrices
    name = _choose_samples(matrices, storage.sheet)
    X = arrays[name]
    if X.ndim == 4 and 1 in X.shape[1:]:  # one colour channel
        X = X.squeeze(1 + X.shape[1:].index(1))
    if X.ndim > 3:
        raise InputError(f"{name!r} has the shape {X.shape}; images must be grey")
    y, origin = None, Origin(sheet=name if len(matrices) > 1 else None)
    for axis in (0, -1):  # MATLAB programs often keep a sample in each column
        fitting = {
            other: vector
            for other, vector in labels.items()
            if other != name and vector is not None and len(vector) == X.shape[axis]
        }
        if axis == -1:  # names of the features have that length too, but do not repeat
            fitting = {other: v for other, v in fitting.items() if len(set(v.tolist())) < len(v)}
        if (y := _choose_labels(fitting, name)) is not None:
            X = np.moveaxis(X, axis, 0)
            break
    if X.ndim == 3:
        return replace(pixel_layout(X, y), origin=origin)
    if y is None and storage.widths and X.shape[1] not in storage.widths:
        X = X.T if len(X) in storage.widths else X
    check_shape(*X.shape)
    layout = _layout(X, unique_names([""] * X.shape[1]), y)
    return replace(layout, header=None, origin=origin)


def is_npz(source: Source) -> bool:
    packed = bool(source.members) and all(name.endswith(".npy") for name in source.members)
    return packed or source.data.startswith(b"\x93NUMPY")


def read_npz(source: Source, storage: Storage) -> Layout:
    check_limit("bytes", source.unpacked_size, " once unpacked")
    with opening_as("NumPy arrays of numbers or text"):
        loaded = np.load(source.stream(), allow_pickle=False)
        arrays = {"X": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    return find_samples(arrays, storage)
