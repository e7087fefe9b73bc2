"""Maps under which a metric becomes a plain Lp distance. Each is fitted on the training rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from .arrays import Floats, Matrix, blocks, spelt_out, tidy
from .blas import one_blas_thread

if TYPE_CHECKING:
    from .compiled.unit_rows import UnitRows

FEW_PRODUCTS = 20_000_000  # up to this many, NumPy is done before compiled code has loaded
FEW_VALUES = 4_000_000  # the same, for scaling rows to length 1
FARTHEST = 1e150  # mapped values beyond it could overflow a sum of squares


class Space:
    """The features as they are. Subclasses map them."""

    may_overflow = True  # whether mapped rows have to be checked again

    def __init__(self, X: Matrix) -> None:
        """Learn the map from the training rows."""

    def __call__(self, X: Matrix) -> Matrix:
        """Map rows."""
        return X

    def stored(self, X: Matrix) -> Matrix | UnitRows:
        """Map training rows, into the form in which they are kept."""
        return self(X)

    def as_queries(self, mapped: Matrix) -> Matrix:
        """Return mapped rows in the form that they take as queries."""
        return mapped


def _project(X: Floats, matrix: Floats) -> Floats:
    """Return X @ matrix. Unlike BLAS, this rounds equal rows alike wherever they stand."""
    if X.size * matrix.shape[1] > FEW_PRODUCTS:
        from .compiled.maps import project

        mapped = project(np.ascontiguousarray(X), matrix)
    else:
        mapped = np.zeros((len(X), matrix.shape[1]))
        for feature, weights in zip(X.T, matrix, strict=True):
            mapped += feature[:, None] * weights
    if not np.abs(mapped).max() < FARTHEST:
        raise ValueError("a row is over 1e150 deviations away; its distance would overflow")
    return mapped


def _must_be_dense(X: Matrix) -> Floats:
    if not isinstance(X, np.ndarray):
        raise ValueError("mahalanobis would make sparse rows dense; if they fit, pass X.toarray()")
    return X


class Whitener(Space):
    """The linear map under which Mahalanobis distance is Euclidean distance.

    Constant features and directions without variance are dropped, not inverted.
    Features are standardised first, so their units change nothing.
    """

    def __init__(self, X: Matrix) -> None:
        X = _must_be_dense(X)
        self.origin = X[0].astype(np.float64)
        Z = X - self.origin
        self.span = np.abs(Z).max(axis=0)
        varies = self.span > 0
        self.span[~varies] = 1.0
        self.matrix = np.zeros((X.shape[1], 1))
        if not varies.any():
            return
        Z = Z[:, varies] / self.span[varies]
        Z -= Z.mean(axis=0)
        spread = Z.std(axis=0, ddof=1)
        Z /= spread
        with one_blas_thread():
            if len(Z) < Z.shape[1]:  # few rows: the same axes without a d × d matrix
                axes, lengths, _ = np.linalg.svd(Z.T, full_matrices=False)
                variances = lengths**2 / (len(Z) - 1)
            else:
                variances, axes = np.linalg.eigh(Z.T @ Z / (len(Z) - 1))
        keep = variances > variances.max() * Z.shape[1] * 16 * np.finfo(float).eps
        self.matrix = np.zeros((X.shape[1], keep.sum()))
        self.matrix[varies] = axes[:, keep] / np.sqrt(variances[keep]) / spread[:, None]

    def __call__(self, X: Matrix) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return _project((_must_be_dense(X) - self.origin) / self.span, self.matrix)


class GivenWhitener(Whitener):
    """Whitening by a covariance matrix, or its inverse, that the user gives."""

    def __init__(self, X: Matrix, given: Floats, inverted: bool) -> None:
        X = _must_be_dense(X)
        d = X.shape[1]
        if given.shape != (d, d) or not np.isfinite(given).all():
            raise ValueError(f"V or VI must be a finite {d} × {d} matrix, got shape {given.shape}")
        # Unit diagonal first: features of very different sizes would hide the small eigenvalues.
        sizes = np.sqrt(np.abs(given.diagonal()))
        sizes[sizes == 0] = 1.0
        values, axes = np.linalg.eigh((given + given.T) / 2 / np.outer(sizes, sizes))
        noise = np.abs(values).max() * d * 16 * np.finfo(float).eps
        if values.min() < -1e6 * noise or values.max() <= 0:
            raise ValueError("V or VI must be positive semi-definite, as a covariance is")
        keep = values > noise
        self.origin = X[0].astype(np.float64)
        if inverted:
            self.span, self.matrix = 1 / sizes, axes[:, keep] * np.sqrt(values[keep])
        else:
            self.span, self.matrix = sizes, axes[:, keep] / np.sqrt(values[keep])


class Stretch(Space):
    """Each feature times its own factor."""

    def __init__(self, X: Matrix, factors: Floats) -> None:
        if factors.shape != (X.shape[1],):
            raise ValueError(f"w must hold one weight for each of the {X.shape[1]} features")
        self.factors = factors

    def __call__(self, X: Matrix) -> Matrix:
        with np.errstate(over="ignore"):  # the search refuses what overflowed
            return X * self.factors if isinstance(X, np.ndarray) else tidy(X * self.factors)


class UnitLength(Space):
    """Rows divided by their length. Between those, 1 − cos is half the squared L2 distance.

    A row of zeros has no direction, and is to be at distance 1 from every row. So two features
    are added: such a training row points along the first, and such a query along the second.
    """

    may_overflow = False

    def __call__(self, X: Matrix) -> Matrix:
        rows = self.stored(X)
        return rows if sparse.issparse(rows) else spelt_out(rows)

    def stored(self, X: Matrix) -> Matrix | UnitRows:
        if not isinstance(X, np.ndarray):
            return self._sparse(X)
        if X.size <= FEW_VALUES:
            return self._dense(X)
        from .compiled.unit_rows import UnitRows

        return UnitRows(X)

    def as_queries(self, mapped: Matrix) -> Matrix:
        width = mapped.shape[1]
        if isinstance(mapped, np.ndarray):
            if not mapped[:, -2].any():
                return mapped
            swapped = mapped.copy()
            swapped[:, -2], swapped[:, -1] = mapped[:, -1], mapped[:, -2]
            return swapped
        moved = mapped.copy()
        moved.indices[moved.indices == width - 2] = width - 1
        return moved

    # Every form divides by the largest value, so that no square overflows, adds the squares in
    # feature order, and multiplies by 1 / length. So they give the same bits.

    @staticmethod
    def _dense(X: Floats) -> Floats:
        unit = np.zeros((len(X), X.shape[1] + 2))
        for block in blocks(*X.shape):
            rows = X[block].astype(np.float64)
            largest = np.abs(rows).max(axis=1)
            blank = largest == 0
            rows /= np.where(blank, 1.0, largest)[:, None]
            lengths = np.sqrt(np.cumsum(rows * rows, axis=1)[:, -1])
            unit[block, :-2] = rows * (1 / np.where(blank, 1.0, lengths))[:, None]
            unit[block, -2] = blank
        return unit

    @staticmethod
    def _sparse(X: sparse.csr_array) -> sparse.csr_array:
        n, counts = X.shape[0], np.diff(X.indptr)
        owner, largest = np.repeat(np.arange(n), counts), np.zeros(n)
        np.maximum.at(largest, owner, np.abs(X.data))
        values = X.data / largest[owner]
        values *= 1 / np.sqrt(np.bincount(owner, values * values, n))[owner]
        unit = sparse.csr_array((values, X.indices, X.indptr), X.shape)
        added = sparse.csr_array(np.column_stack([counts == 0, np.zeros(n)]))
        return tidy(sparse.hstack([unit, added]))
