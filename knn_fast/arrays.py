"""Names for the kinds of array that are passed around, and how they are cut into blocks."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

if TYPE_CHECKING:
    from .compiled.unit_rows import UnitRows

Floats: TypeAlias = NDArray[np.floating]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Floats | sparse.csr_array  # a row for each sample
Found: TypeAlias = tuple[Floats, Ints]  # each query's distances and rows, nearest first

BLOCK = 2**16  # values held at a time: they stay in the CPU's cache


def blocks(rows: int, width: int, size: int = BLOCK) -> list[slice]:
    """Cut `rows` rows of `width` values into slices of about `size` values."""
    step = max(1, size // width)
    return [slice(start, start + step) for start in range(0, rows, step)]


def tidy(X: Matrix) -> Matrix:
    """Return dense rows as they are, and sparse ones as a float64 copy in feature order."""
    if not sparse.issparse(X):
        return X
    rows = sparse.csr_array(X, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def spelt_out(X: Floats | UnitRows) -> Floats:
    """Return dense rows as an array. One that is an array already is not copied."""
    return X if isinstance(X, np.ndarray) else X[:]


def dense(X: Matrix | UnitRows) -> Floats:
    """Return float64 rows, stored so that reading one feature after another is quick."""
    if isinstance(X, sparse.sparray | sparse.spmatrix):
        return X.toarray(order="F")
    return np.asfortranarray(spelt_out(X), dtype=np.float64)
