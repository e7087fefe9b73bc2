"""Finding the samples and their classes among named arrays, as in NumPy's .npz."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from knnlab.system.errors import Advice, InputError, first_few
from knnlab.tables.header import unique_names
from knnlab.tables.layout import Layout
from knnlab.tables.source import Source, check_limit, check_shape, opening_as
from knnlab.tables.values import cell_text

_LABEL_NAME = re.compile(r"(?i)(^|[_.])(y|t|gnd)($|_)|(^|\.)y|label|target|class")
_TRAINING = re.compile("(?i)train|trn")


def array_layout(X: np.ndarray, labels: np.ndarray | None) -> Layout:
    """Return (n, d) samples, or (n, height, width) images, as a table."""
    n, d = len(X), math.prod(X.shape[1:])
    check_shape(n, d, "columns" if X.ndim == 2 else "pixels an image")
    if X.dtype == bool:
        X = X.astype(np.uint8)
    frame = pd.DataFrame(X.reshape(n, d), range(1, n + 1))
    layout = Layout(frame)
    if X.ndim == 2:
        frame.columns = unique_names([""] * d)
    else:
        layout.header = [f"pixel_{row}_{column}" for row, column in np.ndindex(X.shape[1:])]
        frame.columns = layout.header
        layout.image_shape = X.shape[1:]
    if labels is not None:
        frame["label"] = pd.Series(map(cell_text, labels.tolist()), frame.index, object)
        layout.label = "label"
    return layout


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
    if not matrices:
        raise InputError("it holds no matrix of numbers")
    if wanted is not None:
        chosen = [name for name in matrices if name == wanted]
    else:
        chosen = list(filter(_TRAINING.search, matrices)) or matrices
    if len(chosen) != 1:
        raise InputError("pick the samples with ", Advice("sheet"), f" from {first_few(matrices)}")
    return chosen[0]


def _choose_labels(vectors: Mapping[str, np.ndarray], samples: str) -> np.ndarray:
    """Of the vectors that fit, the one named like labels, and most like the samples' name."""
    names = list(filter(_LABEL_NAME.search, vectors))
    if len(vectors) > 1 and not names:
        raise InputError(f"any of {first_few(vectors)} could be the classes; save them as y")
    return vectors[max(names or vectors, key=lambda n: SequenceMatcher(None, n, samples).ratio())]


def find_samples(arrays: Mapping[str, np.ndarray], source: Source) -> Layout:
    """Return the samples, with their classes if some vector fits them."""
    vectors = {name: v for name, array in arrays.items() if (v := _as_labels(array)) is not None}
    matrices = [
        name
        for name, array in arrays.items()
        if array.ndim > 1 and array.size > 1 and array.dtype.kind in "biuf"
    ]
    matrices = [name for name in matrices if name not in vectors] or matrices
    name = _choose_samples(matrices, source.options.sheet)
    vectors.pop(name, None)
    X = arrays[name]
    if X.ndim == 4 and 1 in X.shape[1:]:  # one colour channel
        X = X.squeeze(1 + X.shape[1:].index(1))
    if X.ndim > 3:
        raise InputError(f"{name!r} has the shape {X.shape}; images must be grey")
    fitting = {other: v for other, v in vectors.items() if len(v) == len(X)}
    if not fitting:
        # MATLAB programs often keep a sample in each column. Names of the features have that
        # length too, but do not repeat.
        fitting = {
            other: v for other, v in vectors.items() if len(set(v.tolist())) < len(v) == X.shape[-1]
        }
        fits_turned = X.ndim == 2 and len(X) in source.widths and X.shape[1] not in source.widths
        if fitting or fits_turned:
            X = np.moveaxis(X, -1, 0)
    layout = array_layout(X, _choose_labels(fitting, name) if fitting else None)
    if len(matrices) > 1:
        layout.sheet = name
    return layout


def recognises(source: Source) -> bool:
    packed = bool(source.members) and all(name.endswith(".npy") for name in source.members)
    return packed or source.data.startswith(b"\x93NUMPY")


def read(source: Source) -> Layout:
    check_limit("bytes", source.unpacked_size, " once unpacked")
    with opening_as("NumPy arrays of numbers or text"):
        loaded = np.load(source.stream(), allow_pickle=False)
        arrays = {"X": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    return find_samples(arrays, source)
