"""Names for the kinds of array that are passed around, and the form that sparse rows take."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from knn_core import Floats, Ints

__all__ = ["Bools", "Floats", "Ints", "Matrix", "canonical"]

Bools: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Floats | sparse.csr_array  # a row for each sample


def canonical(X: Matrix) -> Matrix:
    """Return dense rows as they are, and sparse ones as float64 CSR in feature order."""
    if not sparse.issparse(X):
        return X
    rows = sparse.csr_array(X, dtype=np.float64)
    if rows.has_canonical_format and rows.data.all():
        return rows
    rows = rows.copy()
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows
