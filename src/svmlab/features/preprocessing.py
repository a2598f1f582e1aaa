"""Filling, encoding and scaling: learnt from training rows alone, and stored in the model.

Input is a matrix in which NaN marks a missing cell and a categorical column holds codes.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from svmlab.arrays import Array, Matrix, as_matrix, column_moments, dense, is_sparse
from svmlab.errors import InputError

_WIDEST_DENSE_ONE_HOT = 500


@dataclass(frozen=True)
class Scaling:
    """Leaves the features as they are. Sparse features are never shifted, so they stay sparse."""

    name: ClassVar[str] = "none"

    def shift_and_spread(self, X: Matrix, weights: Array) -> tuple[Array, Array]:
        return np.zeros(X.shape[1]), np.ones(X.shape[1])


@dataclass(frozen=True)
class Center(Scaling):
    name = "center"

    def shift_and_spread(self, X: Matrix, weights: Array) -> tuple[Array, Array]:
        return weights @ X / weights.sum(), np.ones(X.shape[1])


@dataclass(frozen=True)
class Standardize(Scaling):
    name = "standardize"

    def shift_and_spread(self, X: Matrix, weights: Array) -> tuple[Array, Array]:
        mean, variance = column_moments(X, weights)
        return mean, np.sqrt(variance)


@dataclass(frozen=True)
class MinMax(Scaling):
    """To [-1, 1], as LIBSVM's svm-scale does."""

    name = "minmax"

    def shift_and_spread(self, X: Matrix, weights: Array) -> tuple[Array, Array]:
        low, high = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
        return (high + low) / 2, np.maximum(high, -low) if is_sparse(X) else (high - low) / 2


@dataclass(frozen=True)
class Preprocessor:
    """Numeric columns come first, as (x - shift) / spread, then one 0/1 column per category."""

    fill: Array
    """For each input column, its median, or the code of a category: -1 sets no 0/1 feature."""
    numeric: Array
    shift: Array
    spread: Array
    one_hot: Array
    """For each 0/1 column, the input column and the code that it stands for."""

    @staticmethod
    def fit(
        scaling: Scaling, X: Matrix, weights: Array, categorical: tuple[int, ...]
    ) -> "Preprocessor":
        fill, one_hot = np.zeros(X.shape[1]), []
        numeric = np.delete(np.arange(X.shape[1]), list(categorical))
        if not is_sparse(X):
            sample = X[:: 1 + X.size // 2**22]  # a median does not need every row
            complete = ~np.isnan(X).any(axis=0)
            fill[complete] = np.median(sample[:, complete], axis=0)
            for column in np.flatnonzero(~complete).tolist():
                known = X[~np.isnan(X[:, column]), column]
                fill[column] = np.median(known) if known.size else 0
        for column in categorical:
            fill[column] = -1
            one_hot += [(column, code) for code in np.unique(X[X[:, column] >= 0, column])]

        values = _filled(X, fill)[:, numeric] if categorical else _filled(X, fill)
        shift, spread = np.zeros(0), np.zeros(0)
        if numeric.size:
            with np.errstate(over="ignore", invalid="ignore"):
                shift, spread = scaling.shift_and_spread(values, weights)
        if not np.isfinite(spread).all():
            raise InputError("a feature is too large to scale; keep values under 1e150")
        # A spread within the rounding of the values is noise, which must not be scaled up.
        spread = np.where(spread > 1e-12 * np.abs(shift), spread, 1.0)
        shift = shift * (not is_sparse(X))
        return Preprocessor(fill, numeric, shift, spread, np.array(one_hot, int).reshape(-1, 2))

    def transform(self, X: Matrix) -> Matrix:
        if is_sparse(X) and not (self.shift.any() or self.one_hot.size):
            X = _filled(X, self.fill).copy()
            X.data /= self.spread[X.indices]
            return X
        X = _filled(dense(X), self.fill)
        features = (X if len(self.numeric) == X.shape[1] else X[:, self.numeric]) - self.shift
        features /= self.spread
        if not self.one_hot.size:
            return as_matrix(features)
        columns, codes = self.one_hot.T
        if len(columns) <= _WIDEST_DENSE_ONE_HOT:
            return as_matrix(np.hstack([features, X[:, columns] == codes]))
        from scipy import sparse

        blocks = [sparse.csr_array(features)]
        for column in np.unique(columns):
            known = codes[columns == column]
            rows = np.flatnonzero(np.isin(X[:, column], known))
            cells = np.ones(len(rows)), (rows, np.searchsorted(known, X[rows, column]))
            blocks.append(sparse.csr_array(cells, shape=(len(X), len(known))))
        return as_matrix(sparse.hstack(blocks))


def _filled(X: Matrix, fill: Array) -> Matrix:
    missing = np.isnan(X.data if is_sparse(X) else X)
    if not missing.any():
        return X
    if not is_sparse(X):
        return np.where(missing, fill, X)
    X = X.copy()
    X.data[missing] = fill[X.indices[missing]]
    return X
