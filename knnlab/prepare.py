"""Filling, encoding and scaling: the steps that are fitted on training rows only."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_numeric_dtype
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_array

from knn_core import AS_FLOATS, check_choice

from .errors import InputError

SCALES = ("none", "z-score", "min-max")
MAX_CATEGORIES = 50  # a column's rarer categories share one indicator
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
Rows = Any  # a 2-D float array, or a DataFrame that has text columns


def text_columns(X: Rows) -> list[int]:
    """Return the positions of the columns that hold categories."""
    if not isinstance(X, pd.DataFrame):
        return []
    others = (i for i, kind in enumerate(X.dtypes) if not is_numeric_dtype(kind))
    return [i for i in others if infer_dtype(X.iloc[:, i]) not in _NUMBERS]


def _check_frame(X: pd.DataFrame) -> None:
    if not X.columns.is_unique or len({isinstance(name, str) for name in X.columns}) > 1:
        raise InputError("X's column names must all differ, and be all text or all numbers")
    for name, column in X.iloc[:, text_columns(X)].items():
        if infer_dtype(column) == "categorical":
            continue
        values = pd.Series(column.dropna().unique())
        if infer_dtype(column) != "string" or pd.to_numeric(values, "coerce").count() > 20:
            raise InputError(
                f"column {name!r} is neither all numbers nor all words: convert it, "
                "or give it the dtype 'category'"
            )


def as_rows(X: Any, y: Any) -> tuple[Rows, NDArray[Any], NDArray[np.intp]]:
    """Check a table and its labels; return the rows, the classes and the class numbers."""
    if isinstance(X, pd.DataFrame):
        _check_frame(X)
    text = text_columns(X)
    if text:
        rows, numbers = X, X.drop(columns=X.columns[text])
    else:
        rows = numbers = check_array(_float64(X) if isinstance(X, pd.DataFrame) else X, **AS_FLOATS)
    if len(infinite := np.argwhere(np.isinf(_float64(numbers) if text else numbers))):
        raise InputError(f"X contains infinity at row {infinite[0, 0]}")
    if np.shape(y) != (len(rows),):
        raise InputError(f"X has {len(rows)} rows, but y has shape {np.shape(y)}")
    labels = pd.Series(y).astype(object).infer_objects()
    if labels.isna().any():
        raise InputError(f"y has no label at row {labels.isna().argmax()}")
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise InputError("y is continuous; this is not classification")
    named = labels if labels.dtype.kind in "biuf" else labels.map(str)
    return rows, *np.unique(named.to_numpy(), return_inverse=True)


def take(X: Rows, rows: NDArray[np.intp]) -> Rows:
    """Return rows by position."""
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def _float64(X: Any) -> NDArray[np.float64]:
    if isinstance(X, pd.DataFrame):
        X = X.astype("Float64").to_numpy(float, na_value=np.nan)
    return np.asarray(X, dtype=np.float64)


def _text(X: Any) -> NDArray[np.object_]:
    """Spell categories out. One gap turns a column of integers into floats, so 1.0 is 1."""
    spelt = pd.DataFrame(X).astype("str").replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return spelt.to_numpy(object, na_value=np.nan)


def preparer(X: Rows, scale: str) -> Pipeline | ColumnTransformer:
    """Return the unfitted steps that turn rows like X's into complete, scaled numbers.

    A gap is filled with the median, or the commonest category. A category becomes
    0/1 indicators, which are not scaled.
    """
    check_choice("scale", scale, SCALES)
    scalers = {"none": [], "z-score": [StandardScaler()], "min-max": [MinMaxScaler()]}
    filler = SimpleImputer(strategy="median", keep_empty_features=True)
    numbers = make_pipeline(FunctionTransformer(_float64), filler, *scalers[scale])
    text = text_columns(X)
    if not text:
        return numbers
    categories = make_pipeline(
        FunctionTransformer(_text),
        SimpleImputer(strategy="most_frequent", keep_empty_features=True),
        FunctionTransformer(_text),
        OneHotEncoder(
            handle_unknown="infrequent_if_exist", max_categories=MAX_CATEGORIES, sparse_output=False
        ),
    )
    return ColumnTransformer([("categories", categories, text)], remainder=numbers)


def is_ready(X: Rows, scale: str) -> bool:
    """Say whether preparing X would change nothing."""
    return scale == "none" and not text_columns(X) and not np.isnan(X).any()


def prepare(
    X: Rows, train: NDArray[np.intp], test: NDArray[np.intp], scale: str
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Return the training and the test rows, prepared as the training rows dictate."""
    known, asked = take(X, train), take(X, test)
    if is_ready(known, scale) and is_ready(asked, scale):
        return known, asked
    steps = preparer(X, scale)
    return steps.fit_transform(known), steps.transform(asked)
