"""Filling, encoding and scaling: the steps that are fitted on training rows only."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from knn_core import check_choice
from knnlab.neighbors.frames import AS_FLOATS, Rows, as_float64, as_text, text_columns
from knnlab.neighbors.ranks import RankScaler
from knnlab.system.arrays import Floats, Ints, Matrix, canonical
from knnlab.system.errors import InputError

SCALERS = {"none": None, "z-score": StandardScaler, "min-max": MinMaxScaler, "rank": RankScaler}
SCALES = tuple(SCALERS)
MAX_CATEGORIES = 50  # a column's rarer categories share one indicator
MOST_DENSE, WIDEST_DENSE = 20_000_000, 1000  # indicators; beyond either, they are kept sparse


def _spelt(column: pd.Series) -> tuple[Ints, list[str]]:
    """Return each row's code, -1 for a gap, and the text of each code."""
    codes, values = pd.factorize(column)
    return codes, list(as_text(np.asarray(values, object))[:, 0]) if len(values) else []


class Indicators:
    """The 0/1 columns that stand for one column of categories."""

    def __init__(self, column: pd.Series, mark_gaps: bool) -> None:
        codes, texts = _spelt(column)
        counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(texts)), texts)
        ranked = counts.groupby(level=0).sum().sort_values(ascending=False, kind="stable").index
        pooled = len(ranked) > MAX_CATEGORIES
        self.names = sorted(ranked[: MAX_CATEGORIES - pooled])
        self.other = len(self.names) if pooled else -1
        self.gap = self.names.index(ranked[0]) if len(ranked) else -1
        self.width = len(self.names) + pooled
        if mark_gaps and (codes < 0).any():
            self.gap, self.width = self.width, self.width + 1

    def positions(self, column: pd.Series) -> Ints:
        """Return the indicator that each row sets, or -1 for none."""
        codes, texts = _spelt(column)
        place = {name: i for i, name in enumerate(self.names)}
        return np.array([*(place.get(text, self.other) for text in texts), self.gap])[codes]


class Preparer(TransformerMixin, BaseEstimator):
    """Turns a table into complete, scaled numbers.

    A gap is filled with the median, or the commonest category. A category becomes 0/1
    indicators, which are not scaled. A DataFrame's columns are matched by name.

    mark_gaps: that a value is missing can tell the class, so give that an indicator too.
    """

    def __init__(self, scale: str = "z-score", mark_gaps: bool = False) -> None:
        self.scale = scale
        self.mark_gaps = mark_gaps

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the categories, the medians and the scaling."""
        check_choice("scale", self.scale, SCALES)
        self.columns_ = X.columns if isinstance(X, pd.DataFrame) else None
        rows = X if isinstance(X, pd.DataFrame) else self._array(X)
        self.n_features_in_ = rows.shape[1]
        self.indicators_ = {
            i: Indicators(pd.DataFrame(rows).iloc[:, i], self.mark_gaps) for i in text_columns(rows)
        }
        width = sum(some.width for some in self.indicators_.values())
        self.sparse_ = rows.shape[0] * width > MOST_DENSE or width > WIDEST_DENSE
        if sparse.issparse(rows):  # a shift would fill the zeros in, and changes no Lp distance
            self.factors_ = self._sparse_factors(rows)
            return self
        numbers = self._numbers(rows)
        middle = pd.DataFrame(numbers).median().to_numpy()  # NaN for an empty column
        self.marked_ = np.flatnonzero(np.isnan(numbers).any(axis=0) & self.mark_gaps)
        self.medians_ = np.nan_to_num(middle)
        scaler = SCALERS[self.scale] if numbers.shape[1] else None
        self.scaler_ = scaler and scaler().fit(self._filled(numbers))
        return self

    def transform(self, X: ArrayLike) -> Matrix:
        """Return the categories' indicators, then the numbers, then the marks of their gaps."""
        check_is_fitted(self, "n_features_in_")
        rows = self._in_order(X)
        if hasattr(self, "factors_"):
            return canonical(sparse.csr_array(rows) * self.factors_)
        given = self._numbers(rows)
        numbers = self._filled(given)
        if self.scaler_:
            numbers = self.scaler_.transform(numbers)
        if len(self.marked_):
            numbers = np.hstack([numbers, np.isnan(given[:, self.marked_])])
        if not self.indicators_:
            return numbers
        flags = self._flags(pd.DataFrame(rows))
        if self.sparse_:
            return canonical(sparse.hstack([flags, sparse.csr_array(numbers)]))
        return np.hstack([flags.toarray(), numbers])

    def origins(self) -> Ints:
        """Return, for each column that `transform` gives, the column of X that it comes from."""
        numeric = np.setdiff1d(np.arange(self.n_features_in_), list(self.indicators_))
        widths = [some.width for some in self.indicators_.values()]
        marked = numeric[getattr(self, "marked_", [])]
        return np.r_[np.repeat(list(self.indicators_), widths), numeric, marked].astype(np.intp)

    def _array(self, X: ArrayLike) -> Matrix:
        options = AS_FLOATS | {"ensure_all_finite": "allow-nan"}
        return check_array(X, accept_sparse="csr", estimator=self, **options)

    def _in_order(self, X: ArrayLike) -> Rows:
        """Return the training columns, in their order."""
        if isinstance(X, pd.DataFrame) and self.columns_ is not None:
            absent = self.columns_.difference(X.columns, sort=False)
            if len(absent):
                raise InputError(f"X lacks the columns {absent.tolist()}, which were fitted")
            rows = X if X.columns.equals(self.columns_) else X[self.columns_]
        else:
            rows = pd.DataFrame(X) if self.indicators_ else self._array(X)
        if rows.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {rows.shape[1]} features, but Preparer is expecting "
                f"{self.n_features_in_} features as input"
            )
        return rows

    def _numbers(self, rows: Rows) -> Floats:
        if isinstance(rows, pd.DataFrame):
            return as_float64(rows.drop(columns=rows.columns[list(self.indicators_)]))
        return as_float64(rows if isinstance(rows, np.ndarray) else rows.toarray())

    def _filled(self, numbers: Floats) -> Floats:
        return np.where(np.isnan(numbers), self.medians_, numbers)

    def _flags(self, rows: pd.DataFrame) -> sparse.csr_array:
        places, start = np.empty((len(rows), len(self.indicators_)), np.int32), 0
        for j, (i, some) in enumerate(self.indicators_.items()):
            found = some.positions(rows.iloc[:, i])
            places[:, j] = np.where(found < 0, -1, start + found)
            start += some.width
        known = places >= 0
        ends = np.append(0, known.sum(axis=1).cumsum())
        return sparse.csr_array((np.ones(ends[-1]), places[known], ends), (len(rows), start))

    def _sparse_factors(self, rows: sparse.csr_array) -> Floats:
        if self.scale == "rank":
            raise InputError("ranks would make sparse rows dense; choose another scale")
        if self.scale == "z-score":
            return 1 / StandardScaler(with_mean=False).fit(rows).scale_
        spans = np.ones(rows.shape[1])
        if self.scale == "min-max":
            spans = (rows.max(axis=0) - rows.min(axis=0)).toarray().ravel()
        return 1 / np.where(spans > 0, spans, 1.0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def encoded_width(X: Rows) -> int:
    """Return the number of columns that preparing X gives."""
    text = text_columns(X)
    counts = (pd.DataFrame(X).iloc[:, i].nunique() for i in text)
    return max(1, X.shape[1] - len(text) + sum(min(count, MAX_CATEGORIES) for count in counts))


def stays_sparse(X: Rows) -> bool:
    """Say whether preparing X, or a part of it, may give sparse rows."""
    if not isinstance(X, pd.DataFrame):
        return bool(sparse.issparse(X))
    text = len(text_columns(X))
    indicators = encoded_width(X) - X.shape[1] + 2 * text  # with one for each column's gaps
    return len(X) * indicators > MOST_DENSE or indicators > WIDEST_DENSE


def is_ready(X: Rows, scale: str) -> bool:
    """Say whether preparing X would change nothing."""
    if scale != "none" or isinstance(X, pd.DataFrame):
        return False
    return not isinstance(X, np.ndarray) or not np.isnan(X.min(initial=0))
