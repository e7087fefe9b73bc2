"""Checking a table given in Python, and telling its numbers from its categories."""

from __future__ import annotations

import re
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import infer_dtype, is_numeric_dtype
from scipy import sparse
from sklearn.utils.validation import check_array

from knn_fast.sparse_search import canonical
from knnlab.stored import old_name as __getattr__  # noqa: F401  (0.3.0 had `as_text` here)
from knnlab.system.arrays import Floats, Ints, Matrix
from knnlab.system.errors import InputError

AS_FLOATS = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
Rows: TypeAlias = Matrix | pd.DataFrame  # a DataFrame only if some column holds categories
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
MOST_NUMERALS = 20  # a text column with more different numbers in it was meant to be numbers


def text_columns(X: Rows) -> list[int]:
    """Return the positions of the columns that hold categories."""
    if not isinstance(X, pd.DataFrame):
        return []
    others = (i for i, kind in enumerate(X.dtypes) if not is_numeric_dtype(kind))
    return [i for i in others if infer_dtype(X.iloc[:, i]) not in _NUMBERS]


def as_float64(X: ArrayLike) -> Floats:
    """Return numbers of any dtype as floats, NaN where missing."""
    if not isinstance(X, pd.DataFrame):
        return np.asarray(X, dtype=np.float64)
    if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in X.dtypes):
        return X.to_numpy(np.float64)
    return X.astype("Float64").to_numpy(float, na_value=np.nan)


def category_text(value: object) -> str:
    """Write a category. One missing value turns a column of integers into floats, so 1.0 is 1."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(value))


def _check_frame(X: pd.DataFrame) -> None:
    if not X.columns.is_unique or len({isinstance(name, str) for name in X.columns}) > 1:
        raise InputError("X's column names must all differ, and be all text or all numbers")
    for name, column in X.iloc[:, text_columns(X)].items():
        if infer_dtype(column) == "categorical":
            continue
        numerals = pd.to_numeric(pd.Series(column.dropna().unique()), "coerce").count()
        if infer_dtype(column) != "string" or numerals > MOST_NUMERALS:
            raise InputError(
                f"column {name!r} is neither all numbers nor all words: convert it, "
                "or give it the dtype 'category'"
            )


def check_rows(X: ArrayLike) -> Rows:
    """Return a table as floats, or as it is if it has categories. Values may be missing."""
    if isinstance(X, pd.DataFrame):
        _check_frame(X)
        text = text_columns(X)
        numbers = as_float64(X.drop(columns=X.columns[text]))
        rows = X if text else check_array(numbers, **AS_FLOATS)
    elif sparse.issparse(X):
        return canonical(check_array(X, accept_sparse="csr"))
    else:
        rows = numbers = check_array(X, **AS_FLOATS)
    if (infinite := np.isinf(numbers).any(axis=1)).any():
        raise InputError(f"X contains infinity at row {infinite.argmax()}")
    return rows


def check_labels(y: ArrayLike, n: int) -> tuple[np.ndarray, Ints]:
    """Return the classes of n rows, and each row's class number."""
    if np.shape(y) != (n,):
        raise InputError(f"X has {n} rows, but y has shape {np.shape(y)}")
    labels = pd.Series(y).astype(object).infer_objects()
    if labels.isna().any():
        raise InputError(f"y has no label at row {labels.isna().argmax()}")
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise InputError("y is continuous; this is not classification")
    named = labels if labels.dtype.kind in "biuf" else labels.map(str)
    return np.unique(named.to_numpy(), return_inverse=True)


def as_rows(X: ArrayLike, y: ArrayLike) -> tuple[Rows, np.ndarray, Ints]:
    """Check a table and its labels; return the rows, the classes and the class numbers."""
    rows = check_rows(X)
    return rows, *check_labels(y, rows.shape[0])


def take(X: Rows, rows: Ints) -> Rows:
    """Return rows by position."""
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]
