"""Names for the arrays that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""Rows by features: a C-ordered float64 array, or a SciPy CSR matrix."""


def is_sparse(X: Matrix) -> bool:
    return not isinstance(X, np.ndarray)


def as_matrix(X: Matrix) -> Matrix:
    """The one layout the core works on. Copies only if needed, and never alters its input."""
    if not is_sparse(X):
        X = np.ascontiguousarray(X, np.float64)
        return X if X.flags.writeable else X.copy()
    X = X.tocsr().astype(np.float64, copy=False)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def dense(X: Matrix) -> Array:
    return X.toarray() if is_sparse(X) else X


def column_moments(X: Matrix, weights: Array) -> tuple[Array, Array]:
    """Each column's weighted mean and variance."""
    fractions = weights / weights.sum()
    mean = fractions @ X
    if is_sparse(X):
        # Sums of squared deviations, not of squares: a large offset must not cancel.
        stored = np.repeat(fractions, np.diff(X.indptr))
        spread = np.bincount(X.indices, stored * (X.data - mean[X.indices]) ** 2, X.shape[1])
        zeros = 1 - np.bincount(X.indices, stored, X.shape[1])
        zeros[np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]] = 0
        return mean, spread + zeros.clip(0) * mean**2
    variance, step = np.zeros_like(mean), 1 + 2**16 // X.shape[1]
    for start in range(0, len(X), step):
        deviations = X[start : start + step] - mean
        variance += fractions[start : start + step] @ np.square(deviations, out=deviations)
    return mean, variance


def sample_of(count: int, most: int) -> Array:
    """Up to `most` evenly spaced positions out of `count`."""
    return np.arange(count) if count <= most else np.arange(most) * count // most
