"""MATLAB's .mat files, of versions 4 to 7.3. A struct's field is an array named like data.X."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import scipy.io
from scipy import sparse
from scipy.io.matlab import varmats_from_mat

from knnlab.system.errors import InputError
from knnlab.system.imports import load_h5py
from knnlab.tables.formats.arrays import find_samples
from knnlab.tables.layout import Layout
from knnlab.tables.source import Source, check_limit, opening_as
from knnlab.tables.values import cell_text

if TYPE_CHECKING:
    import h5py

LONGEST_NAME = 64  # bytes, with the final 0
Variable = np.ndarray | dict[str, "Variable"] | None  # an array, a struct, or an object


def _is_version_4(data: bytes) -> bool:
    """It has no signature. It starts with a type, two sizes, a flag and the length of a name."""
    for order, machine in (("<", 0), (">", 1000)):
        kind, _, _, is_complex, length = struct.unpack(f"{order}5i", data[:20].ljust(20))
        if machine <= kind < machine + 60 and is_complex in (0, 1) and 1 < length <= LONGEST_NAME:
            return True
    return False


def recognises(source: Source) -> bool:
    return source.data.startswith((b"MATLAB 5.0", b"MATLAB 7.")) or _is_version_4(source.data)


def _cells(cells: list[Variable]) -> np.ndarray:
    """Return a cell array of names or of single numbers as text. Any other holds no classes."""
    texts = []
    for cell in cells:
        if not isinstance(cell, np.ndarray) or (cell.size > 1 and cell.dtype.kind != "U"):
            return np.empty(0)
        texts.append("".join(map(cell_text, cell.ravel().tolist())))
    return np.array(texts)


def _characters(letters: np.ndarray) -> np.ndarray:
    """Each row of a matrix is a name, padded with spaces. A single word stays single letters."""
    if letters.ndim != 2 or (len(letters) == 1 and " " not in letters):
        return letters
    return np.array(["".join(row).rstrip() for row in letters.tolist()])


def _dense(matrix: sparse.csc_array) -> np.ndarray:
    check_limit("cells", math.prod(matrix.shape))
    return matrix.toarray()


def _stacked(values: list[Variable]) -> Variable:
    """Join one field of a struct array, which has an element for each sample."""
    if len(values) == 1:
        return values[0]
    if not all(isinstance(value, np.ndarray) and value.dtype.kind != "U" for value in values):
        return _cells(values)
    shapes = {np.shape(np.asarray(value)) for value in values}
    return np.squeeze(np.array(values)) if len(shapes) == 1 else np.empty(0)


def _from_scipy(value: np.ndarray) -> Variable:
    if sparse.issparse(value):
        return _dense(value)
    if type(value) is not np.ndarray:  # an object, such as a table
        return None
    elements = value.ravel(order="F")
    if value.dtype.names:
        return {n: _stacked([_from_scipy(one[n]) for one in elements]) for n in value.dtype.names}
    if value.dtype == object:
        return _cells([_from_scipy(cell) for cell in elements])
    return _characters(value) if value.dtype.kind == "U" else value


def _from_hdf(item: h5py.Group | h5py.Dataset) -> Variable:
    """Version 7.3 is HDF5, with the axes in reverse order and the class as an attribute."""
    kind = np.asarray(item.attrs.get("MATLAB_class", ""), str).item()
    if "MATLAB_object_decode" in item.attrs:
        return None
    if "MATLAB_sparse" in item.attrs:
        parts: list = [item[name][()] if name in item else [] for name in ("data", "ir", "jc")]
        shape = (int(item.attrs["MATLAB_sparse"]), len(parts[2]) - 1)
        return _dense(sparse.csc_array(tuple(parts), shape))
    if isinstance(item, load_h5py().Group):
        return {name: _from_hdf(item[name]) for name in item if not name.startswith("#")}
    if item.attrs.get("MATLAB_empty"):
        return np.empty(0)
    check_limit("cells", item.size)
    if load_h5py().check_ref_dtype(item.dtype):
        elements = [_from_hdf(item.file[reference]) for reference in item[()].ravel()]
        return _cells(elements) if kind == "cell" else _stacked(elements)
    if kind == "char":  # UTF-16 code units
        return _characters(item[()].T.astype("=u4").view("U1"))
    return item[()].T


def _flattened(variable: Variable, name: str = "") -> Iterator[tuple[str, np.ndarray | None]]:
    if isinstance(variable, dict):
        for field, value in variable.items():
            yield from _flattened(value, f"{name}.{field}" if name else field)
    else:
        yield name, variable


def _variables(source: Source) -> Variable:
    if source.data.startswith(b"MATLAB 7."):
        with load_h5py().File(source.stream()) as file:
            return _from_hdf(file)
    parts = [source.stream()]
    if not _is_version_4(source.data):
        parts = [part for _, part in varmats_from_mat(parts[0])]
    cells = 0
    for part in parts:
        with suppress(TypeError):  # a string, a table or a datetime has no shape
            cells += sum(math.prod(shape) for _, shape, _ in scipy.io.whosmat(part))
    check_limit("cells", cells)
    found = scipy.io.loadmat(source.stream(), chars_as_strings=False)
    return {name: _from_scipy(found[name]) for name in found if not name.startswith("__")}


def read(source: Source) -> Layout:
    """Read the samples and their classes."""
    with opening_as("a MATLAB file"):
        variables = dict(_flattened(_variables(source)))
    arrays = {name: array for name, array in variables.items() if array is not None}
    has_objects = len(arrays) < len(variables)
    for name in sorted(arrays, key=lambda name: -name.count(".")):  # a struct may repeat an array
        others = (array for other, array in arrays.items() if other != name)
        if (
            "." in name
            and name != source.options.sheet
            and any(np.array_equal(arrays[name], a) for a in others)
        ):
            del arrays[name]
    layout = find_samples(arrays, source) if arrays else None
    if layout is None or (has_objects and layout.label is None and not source.widths):
        raise InputError(
            "the classes may be in an object that only MATLAB can read; there, turn a "
            "table into arrays with table2array, and a string or a categorical with cellstr"
        )
    layout.column_major = layout.image_shape is None
    return layout
