"""Filling, encoding and scaling: the steps that are fitted on training rows only."""

from __future__ import annotations

from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from knn_core import check_choice, to_dense
from knn_fast.sparse_search import canonical
from knnlab.neighbors.frames import AS_FLOATS, Rows, as_float64, category_text, text_columns
from knnlab.system.arrays import Bools, Floats, Ints, Matrix
from knnlab.system.errors import InputError

KNOTS = 1000  # values kept of each feature


def _knots(is_last: Bools) -> tuple[Ints, Floats]:
    """Return the indices to keep of a sorted column, and their scaled ranks."""
    ends, n = np.flatnonzero(is_last) + 1, len(is_last)
    counts = ends - np.concatenate([[0], ends[:-1]])
    ranks = ends - counts / 2 - n / 2
    ranks /= np.sqrt((ranks**2 * counts).sum() / n) or 1.0
    if len(ends) <= KNOTS:
        return ends - 1, ranks
    kept = np.linspace(0, len(ends) - 1, KNOTS).round().astype(int)
    return ends[kept] - 1, ranks[kept]


class RankScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replaces a value by its rank among the training values, scaled to a deviation of 1.

    Equal values share their mean rank, and a new value falls between its neighbours' ranks.

    Attributes
    ----------
    values_, ranks_ : lists of ndarray
        For each feature, up to 1000 of its training values and their scaled ranks.

    Examples
    --------
    >>> RankScaler().fit_transform([[1], [2], [1000]]).round(2).ravel().tolist()
    [-1.22, 0.0, 1.22]
    """

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn each feature's values and their ranks."""
        self.values_, self.ranks_ = [], []
        columns = np.sort(validate_data(self, X, dtype=np.float64).T)
        is_last = np.ones(columns.shape, bool)  # of its equals
        is_last[:, :-1] = columns[:, :-1] != columns[:, 1:]
        without_ties = _knots(np.ones(columns.shape[1], bool))
        for column, ends in zip(columns, is_last, strict=True):
            kept, ranks = without_ties if ends.all() else _knots(ends)
            self.values_.append(column[kept])
            self.ranks_.append(ranks)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return the scaled ranks."""
        check_is_fitted(self)
        columns = validate_data(self, X, reset=False, dtype=np.float64).T
        each = zip(columns, self.values_, self.ranks_, strict=True)
        scaled = np.array([np.interp(column, values, ranks) for column, values, ranks in each])
        return np.ascontiguousarray(scaled.T)


MAX_CATEGORIES = 50  # a column's rarer categories share one number
# A column's names of categories, which are numbered in order; the number of a missing value; and
# that of any other category. The last two are -1 if they get no indicator.
Categories: TypeAlias = tuple[list[str], int, int]


def _factorized(column: pd.Series) -> tuple[Ints, list[str]]:
    """Return each row's index among the column's values, -1 if it is missing, and their texts."""
    codes, values = pd.factorize(column)
    return codes, list(map(category_text, np.asarray(values, object)))


def _categories(column: pd.Series, mark_missing: bool) -> Categories:
    """A missing value counts as the commonest category, or if it is marked as one more."""
    codes, texts = _factorized(column)
    counts = pd.Series(np.bincount(codes[codes >= 0]), texts)
    ranked = counts.groupby(level=0).sum().sort_values(ascending=False, kind="stable").index
    is_pooled = len(ranked) > MAX_CATEGORIES
    names = sorted(ranked[: MAX_CATEGORIES - is_pooled])
    missing = names.index(ranked[0]) if names else -1
    if mark_missing and column.hasnans:
        missing = len(names) + is_pooled
    return names, missing, len(names) if is_pooled else -1


def _medians(numbers: Floats, present: Ints) -> Floats:
    """Return the median of the values that each column has, or 0. `np.nanmedian` is far slower."""
    columns = np.array(numbers.T, order="C")
    columns.sort()  # NaN comes last
    each = np.arange(len(columns))
    return np.nan_to_num((columns[each, (present - 1) // 2] + columns[each, present // 2]) / 2)


SCALERS = {"none": None, "z-score": StandardScaler, "min-max": MinMaxScaler, "rank": RankScaler}
SCALES = tuple(SCALERS)
MOST_DENSE, WIDEST_DENSE = 20_000_000, 1000  # indicators; beyond either, they are kept sparse


class Preparer(TransformerMixin, BaseEstimator):
    """Turns a table into complete, scaled numbers.

    A missing value is filled with the median, or with the commonest category. A column of
    categories becomes at most 50 one-hot columns, which are not scaled. The columns of a
    DataFrame are matched by name.

    Parameters
    ----------
    scale : {"z-score", "min-max", "rank", "none"}, default="z-score"
        How the numbers are scaled.
    mark_gaps : bool, default=False
        Whether to add a 0/1 column for "this value is missing", which can tell the class.

    Attributes
    ----------
    medians_ : ndarray of shape (n_numeric_columns,)
    scaler_ : transformer or None
    encoder_ : OneHotEncoder or None

    Examples
    --------
    >>> table = pd.DataFrame({"size": [1.0, None, 3.0], "colour": ["red", "blue", "red"]})
    >>> Preparer("min-max").fit_transform(table).tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.5], [0.0, 1.0, 1.0]]
    """

    def __init__(self, scale: str = "z-score", mark_gaps: bool = False) -> None:
        self.scale = scale
        self.mark_gaps = mark_gaps

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the categories, the medians and the scaling."""
        check_choice("scale", self.scale, SCALES)
        for name in ("factors_", "marked_"):  # only sparse rows set the one, and dense the other
            self.__dict__.pop(name, None)
        self.columns_ = X.columns if isinstance(X, pd.DataFrame) else None
        rows = X if isinstance(X, pd.DataFrame) else self._array(X)
        if rows.shape[0] == 0:
            raise InputError("X has no rows")
        self.n_features_in_ = rows.shape[1]
        self.categories_ = {
            i: _categories(pd.DataFrame(rows).iloc[:, i], self.mark_gaps)
            for i in text_columns(rows)
        }
        self.encoder_ = self._encoder()
        width = sum(self._widths())
        self.sparse_ = rows.shape[0] * width > MOST_DENSE or width > WIDEST_DENSE
        if sparse.issparse(rows):  # a shift would fill the zeros in, and changes no Lp distance
            self.factors_ = self._sparse_factors(rows)
            return self
        numbers = self._numbers(rows)
        present = len(numbers) - np.count_nonzero(np.isnan(numbers), axis=0)
        self.marked_ = np.flatnonzero((present < len(numbers)) & self.mark_gaps)
        self.medians_ = _medians(numbers, present)
        scaler = SCALERS[self.scale] if numbers.shape[1] else None
        self.scaler_ = scaler and scaler().fit(self._filled(numbers))
        return self

    def transform(self, X: ArrayLike) -> Matrix:
        """Return the categories' indicators, then the numbers, then the marks of missing ones."""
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
        if self.encoder_ is None:
            return numbers
        flags = self.encoder_.transform(self._category_numbers(rows))
        if self.sparse_:
            return canonical(sparse.hstack([flags, sparse.csr_array(numbers)]))
        return np.hstack([flags.toarray(), numbers])

    def origins(self) -> Ints:
        """Return, for each column that `transform` gives, the column of X that it comes from."""
        numeric = np.setdiff1d(np.arange(self.n_features_in_), list(self.categories_))
        marked = numeric[getattr(self, "marked_", [])]
        return np.r_[np.repeat(list(self.categories_), self._widths()), numeric, marked].astype(
            np.intp
        )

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
            rows = pd.DataFrame(X) if self.categories_ else self._array(X)
        if rows.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {rows.shape[1]} features, but Preparer is expecting "
                f"{self.n_features_in_} features as input"
            )
        return rows

    def _numbers(self, rows: Rows) -> Floats:
        if isinstance(rows, pd.DataFrame):
            return as_float64(rows.drop(columns=rows.columns[list(self.categories_)]))
        return to_dense(rows)

    def _filled(self, numbers: Floats) -> Floats:
        return np.where(np.isnan(numbers), self.medians_, numbers)

    def _widths(self) -> list[int]:
        """Return how many indicators each column of categories gets."""
        each = self.categories_.values()
        return [max(len(names), missing + 1, other + 1) for names, missing, other in each]

    def _encoder(self) -> OneHotEncoder | None:
        """It drops the first number of each column, -1, which so gets no indicator."""
        ranges = [np.arange(-1, width) for width in self._widths()]
        if not ranges:
            return None
        return OneHotEncoder(categories=ranges, drop="first").fit([[-1] * len(ranges)])

    def _category_numbers(self, frame: pd.DataFrame) -> Ints:
        columns = []
        for i, (names, missing, other) in self.categories_.items():
            codes, texts = _factorized(frame.iloc[:, i])
            number_of = {name: number for number, name in enumerate(names)}
            numbers = [number_of.get(text, other) for text in texts]
            columns.append(np.array([*numbers, missing])[codes])
        return np.column_stack(columns)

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
    # Each column of categories may have one more indicator, for its missing values.
    indicators = encoded_width(X) - X.shape[1] + 2 * text
    return len(X) * indicators > MOST_DENSE or indicators > WIDEST_DENSE


def is_ready(X: Rows, scale: str) -> bool:
    """Say whether preparing X would change nothing."""
    if scale != "none" or isinstance(X, pd.DataFrame):
        return False
    return not isinstance(X, np.ndarray) or not np.isnan(X.min(initial=0))
