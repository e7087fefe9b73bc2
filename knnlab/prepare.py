"""Filling, encoding and scaling: the steps that are fitted on training rows only."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_array

from knn_core import AS_FLOATS, check_choice

from .errors import InputError

SCALES = ("none", "z-score", "min-max")
MAX_CATEGORIES = 50  # a column's rarer categories share one indicator
Rows = Any  # a 2-D float array, or a DataFrame that has text columns


def text_columns(X: Rows) -> list[int]:
    """Return the positions of the columns that hold categories."""
    kinds = X.dtypes if isinstance(X, pd.DataFrame) else []
    return [i for i, kind in enumerate(kinds) if not pd.api.types.is_numeric_dtype(kind)]


def as_rows(X: Any, y: Any) -> tuple[Rows, NDArray[Any], NDArray[np.intp]]:
    """Check a table and its labels; return the rows, the classes and the class numbers."""
    if isinstance(X, pd.DataFrame):
        X = X.infer_objects()
    rows = X if text_columns(X) else check_array(X, **AS_FLOATS)
    labels = np.asarray(y)
    if labels.shape != (len(rows),):
        raise InputError(f"X has {len(rows)} rows, but y has shape {labels.shape}")
    if pd.isna(labels).any():
        raise InputError(f"y has no label at row {pd.isna(labels).argmax()}")
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise InputError("y is continuous; this is not classification")
    return rows, *np.unique(labels, return_inverse=True)


def take(X: Rows, rows: NDArray[np.intp]) -> Rows:
    """Return rows by position."""
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def _float64(X: Any) -> NDArray[np.float64]:
    return check_array(X, dtype=np.float64, ensure_all_finite="allow-nan")


def _text(X: Any) -> NDArray[np.object_]:
    return pd.DataFrame(X).astype("str").to_numpy(object, na_value=np.nan)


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
