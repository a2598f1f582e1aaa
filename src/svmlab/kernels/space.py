"""How rows are laid out for a kernel: centred, scaled, dense or sparse, single or double."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmlab.arrays import Array, Matrix, as_matrix, is_sparse, sample_of
from svmlab.compiled import compiled, reduction
from svmlab.errors import InputError
from svmlab.kernels.definitions import Kernel
from svmlab.kernels.formulas import CODES, GAUSSIAN, LINEAR, TRIANGULAR, Formula
from svmlab.kernels.points import CallablePoints, FormulaPoints, Points
from svmlab.kernels.rows import Rows, SparseRows

ROUNDOFF = {4: 2.0**-24, 8: 2.0**-53}
"""Unit roundoff, by bytes per value."""


@dataclass(frozen=True)
class Space:
    """A kernel, plus a constant, on rows that are shifted where that changes no result."""

    kernel: Kernel
    centre: Array | None
    """Subtracted from every row, so that inner products do not cancel."""
    offset: float
    compress: bool
    """Whether rows are held as `SparseRows`, which also pays for mostly-zero dense input."""

    @staticmethod
    def of(kernel: Kernel, X: Matrix, free_intercept: bool) -> "Space":
        """A free intercept absorbs a shift of linear features, and any constant added to K.

        The Gaussian kernel then becomes K - 1, which keeps its digits when gamma is tiny.
        """
        code = CODES.get(kernel.name)
        offset = -1.0 if code == GAUSSIAN and free_intercept else 0.0
        if is_sparse(X) or code is None or not len(X):
            return Space(kernel, None, offset, is_sparse(X))
        sample = X[sample_of(len(X), 200)]
        may_shift = code in (GAUSSIAN, TRIANGULAR) or (code == LINEAR and free_intercept)
        centre = sample.mean(axis=0) if may_shift else None
        is_mostly_zero = X.shape[1] >= 32 and np.count_nonzero(sample) < 0.2 * sample.size
        mean_square = np.vdot(sample, sample) / len(sample)
        needs_centring = centre is not None and centre @ centre >= 0.75 * mean_square
        if is_mostly_zero and code != LINEAR and not needs_centring:
            return Space(kernel, None, offset, compress=True)
        return Space(kernel, centre, offset, compress=False)

    def plus(self, constant: float) -> "Space":
        return replace(self, offset=self.offset + constant)

    def source(self, X: Matrix) -> Rows:
        """X in the layout that `points` reads."""
        if self.kernel.name not in CODES:
            return X
        if self.compress:
            return SparseRows.of(X)
        return as_matrix(X.toarray()) if is_sparse(X) else X

    def points(self, source: Rows, rows: Array, dtype: Any) -> Points:
        """Some rows of a `source`, ready for the kernel."""
        kernel, code = self.kernel, CODES.get(self.kernel.name)
        if code is None:
            return CallablePoints(kernel, source[rows], self.offset)
        gamma = float(getattr(kernel, "gamma", 1.0))
        is_distance = code in (GAUSSIAN, TRIANGULAR)
        scale = math.sqrt(2 * gamma) if is_distance else 1.0
        norms = np.empty(len(rows), dtype)
        prepared: Rows
        if self.compress:
            taken = source.take(rows)
            prepared = taken._replace(values=np.empty(len(taken.values), dtype))
            _scale_sparse(taken, scale, prepared.values, norms)
        else:
            prepared = np.empty((len(rows), source.shape[1]), dtype)
            centre = np.zeros(source.shape[1]) if self.centre is None else self.centre
            _scale_dense(source, rows, centre, scale, prepared, norms)
        cancels = is_distance and norms.itemsize == 8 and norms.max(initial=0) > 1e4
        formula = Formula(
            code,
            gamma,
            float(getattr(kernel, "coef0", 0)),
            float(getattr(kernel, "degree", getattr(kernel, "power", 1))),
            self.offset,
            careful=bool(code == TRIANGULAR or cancels),
        )
        return FormulaPoints(formula, prepared, norms)

    def fastest_points(self, source: Rows, rows: Array) -> Points:
        """Points in single precision if kernel values keep four digits there, else in double."""
        if CODES.get(self.kernel.name, TRIANGULAR) != TRIANGULAR:
            points = self.points(source, rows, np.float32)
            largest = points.magnitudes().max(initial=0) if _in_range(points, 1e15) else math.inf
            if 1e-15 < largest < (2e3 if self.kernel.name in ("rbf", "sigmoid") else 1e15):
                return points
        return self.exact_points(source, rows)

    def exact_points(self, source: Rows, rows: Array) -> Points:
        points = self.points(source, rows, np.float64)
        if not (_in_range(points, 1e150) and points.magnitudes().max(initial=0) < 1e150):
            raise InputError(
                f"the {self.kernel.name} kernel overflows on these rows; "
                "scale the features, or lower gamma or the degree"
            )
        return points


def _in_range(points: Points, limit: float) -> bool:
    return not isinstance(points, FormulaPoints) or bool(points.norms.max(initial=0) < limit)


@compiled
def _scale_dense(
    X: Array, rows: Array, centre: Array, scale: float, out: Array, norms: Array
) -> None:
    for i, row in enumerate(rows):
        for column in range(X.shape[1]):
            out[i, column] = (X[row, column] - centre[column]) * scale
        norms[i] = _half_square(out[i])


@compiled
def _scale_sparse(A: SparseRows, scale: float, values: Array, norms: Array) -> None:
    for at in range(values.size):
        values[at] = A.values[at] * scale
    for i in range(norms.size):
        norms[i] = _half_square(values[A.starts[i] : A.starts[i + 1]])


@reduction
def _half_square(values: Array) -> float:
    total = 0.0
    for at in range(values.size):
        total += np.float64(values[at]) * values[at]
    return total / 2
