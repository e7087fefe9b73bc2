"""Rows that the user holds in Python, as a pair `(X, y)`. They are taken just as they are."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from knnlab.neighbors.frames import as_float64, check_labels, check_rows, text_columns
from knnlab.system.errors import InputError, first_few
from knnlab.tables.header import unique_names
from knnlab.tables.layout import Layout
from knnlab.tables.newrows import NewRows
from knnlab.tables.source import check_limit
from knnlab.tables.table import Description, Table

Pair: TypeAlias = tuple[ArrayLike, ArrayLike]


def is_pair(rows: object) -> bool:
    return isinstance(rows, tuple | list) and len(rows) == 2 and not np.isscalar(rows[0])


def _features(X: Any) -> tuple[pd.DataFrame, tuple[int, int] | None]:
    """Return the rows as floats and categories, and their shape if they are grey images."""
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if isinstance(X, pd.DataFrame):
        rows = check_rows(X)
        if not isinstance(rows, pd.DataFrame):
            return pd.DataFrame(rows, X.index, X.columns), None
        text = text_columns(X)
        columns = {
            name: column.astype("category") if i in text else as_float64(column.to_frame())[:, 0]
            for i, (name, column) in enumerate(X.items())
        }
        return pd.DataFrame(columns, X.index), None
    if sparse.issparse(X):
        check_limit("cells", math.prod(X.shape), "; select and sweep take sparse rows of any size")
        X = X.toarray()
    X = np.asarray(X)
    if X.ndim == 4 and 1 in X.shape[1:]:  # one colour channel
        X = X.squeeze(1 + X.shape[1:].index(1))
    width = math.prod(X.shape[1:])
    frame = pd.DataFrame(check_rows(X.reshape(len(X), width)), columns=unique_names([""] * width))
    return frame, X.shape[1:] if X.ndim == 3 else None


def _classes(y: Any, n: int) -> np.ndarray:
    """Return the classes as text, or as whole numbers, even if they came as 1.0 and 2.0."""
    given = np.asarray(y)
    if given.shape == (n, 1):
        given = given[:, 0]
    classes, labels = check_labels(given.astype(str) if given.dtype.kind == "S" else given, n)
    return (classes.astype(np.int64) if classes.dtype.kind == "f" else classes)[labels]


def _unpacked(pair: Pair) -> tuple[pd.DataFrame, pd.Series, tuple[int, int] | None]:
    """Rows and classes go together by position. A pandas object lends both its index."""
    X, y = pair
    data, image_shape = _features(X)
    classes = _classes(y, len(data))
    if isinstance(y, pd.Series) and not isinstance(X, pd.Series | pd.DataFrame):
        data.index = y.index
    if not data.index.is_unique:
        data = data.reset_index(drop=True)
    return data, pd.Series(classes, data.index, classes.dtype), image_shape


def table_of_pair(pair: Pair) -> Table:
    """Return a pair as a table, in which every column is a feature."""
    data, target, image_shape = _unpacked(pair)
    label = "y"
    while label in data:
        label += "_"
    descriptions = {}
    for name, column in data.items():
        descriptions[name] = Description("feature")
        if column.dtype == "category":
            categories = {str(value): value for value in column.cat.categories}
            descriptions[name] = Description("feature", "category", categories=categories)
    has_names = isinstance(pair[0], pd.DataFrame)
    return Table(
        name="",
        label=label,
        data=data,
        target=target.rename(label),
        descriptions=descriptions | {label: Description("label", "category")},
        label_columns=[label],
        layout=Layout(
            pd.DataFrame(), [*data, label] if has_names else None, image_shape=image_shape
        ),
    )


def _with_columns_of(table: Table, data: pd.DataFrame, by_name: bool, what: str) -> pd.DataFrame:
    features = table.data.columns
    if by_name:
        odd = features.difference(data.columns).union(data.columns.difference(table.columns))
        if len(odd):
            raise InputError(f"only {what} or only the training rows have {first_few(odd)}")
        data = data[features]
    elif data.shape[1] != len(features):
        unused = f", without {first_few(table.left_out)}" if table.left_out else ""
        raise InputError(
            f"{what} has {data.shape[1]} columns, "
            f"but the training rows have {len(features)}{unused}"
        )
    data = data.set_axis(features, axis=1)
    categories = set(table.features_read_as("category"))
    if odd := [name for name in data.select_dtypes("category") if name not in categories]:
        raise InputError(
            f"{what} has text in {first_few(odd)}, where the training rows have numbers"
        )
    return data


def rows_of_pair(pair: Pair, table: Table, what: str) -> NewRows:
    """Return a pair as rows for a table. Columns go by their names, if both have names."""
    data, target, image_shape = _unpacked(pair)
    if image_shape and table.image_shape not in (None, image_shape):
        raise InputError(f"{what} has images of {image_shape}, and not of {table.image_shape}")
    by_name = isinstance(pair[0], pd.DataFrame) and table.has_header and not table.image_shape
    data = _with_columns_of(table, data, by_name, what)
    if not target.isin(table.classes).any():  # perhaps they are as the table's file has them
        target = target.map(lambda name: table.class_names.get(str(name), name))
    if not target.isin(table.classes).any():
        raise InputError(
            f"{what} has the classes {first_few(target.unique().tolist(), 3)}, "
            f"but the training rows have {first_few(table.classes, 3)}"
        )
    return NewRows("", Layout(pd.DataFrame()), data, target, None)
