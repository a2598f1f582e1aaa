"""Checking an estimator's input as scikit-learn does.

Its checks outlast a small fit or prediction, so plain arrays that would pass them all skip them.
"""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmlab.arrays import Array, Matrix, as_matrix
from svmlab.compiled import compiled

_EXPONENT = 0x7FF << 52


def training_input(estimator: Any, X: Any, y: Any) -> tuple[Matrix, Array]:
    """Also notes the features' count and names on the estimator."""
    has_plain_labels = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU"
    if has_plain_labels and (plain := _plain(estimator, X)) is not None and len(X) == len(y):
        estimator.n_features_in_ = X.shape[1]
        return plain, y
    X, y = validate_data(estimator, X, y, accept_sparse="csr", dtype=np.float64, order="C")
    if y.dtype.kind not in "biuU":
        check_classification_targets(y)
    return X, y


def new_rows(estimator: Any, X: Any) -> Matrix:
    if (plain := _plain(estimator, X)) is not None and X.shape[1] == estimator.n_features_in_:
        return plain
    return as_matrix(
        validate_data(estimator, X, accept_sparse="csr", dtype=np.float64, reset=False)
    )


def _plain(estimator: Any, X: Any) -> Array | None:
    if type(X) is not np.ndarray or X.ndim != 2 or not X.size or X.dtype.kind not in "fiu":
        return None
    X = as_matrix(X)
    return X if "feature_names_in_" not in vars(estimator) and _is_finite(X) else None


@compiled
def _is_finite(X: Array) -> bool:
    """By the bits, since compiled arithmetic assumes that nothing is NaN."""
    faults = 0
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            faults += np.float64(X[i, j]).view(np.int64) & _EXPONENT == _EXPONENT
    return not faults
