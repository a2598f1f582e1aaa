"""How rows are laid out for a kernel: centred, scaled, dense or sparse, single or double."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmlab.arrays import Array, Matrix, as_matrix, is_sparse, sample_of
from svmlab.errors import InputError
from svmlab.kernels.callables import CallablePoints
from svmlab.kernels.definitions import Kernel
from svmlab.kernels.formulas import CODES, GAUSSIAN, LINEAR, TRIANGULAR, Formula
from svmlab.kernels.points import FormulaPoints, Points
from svmlab.kernels.rows import Rows, SparseRows
from svmlab.kernels.scaling import LONG, scale_for
from svmlab.team import Team

_NO_CENTRE = np.empty(0)
_SAMPLED_CELLS = 2**14
_WIDE = 32  # features; on fewer, skipping zeros gains nothing


@dataclass(frozen=True)
class Space:
    """A kernel, plus a constant, on rows that are shifted where that changes no result."""

    kernel: Kernel
    centre: Array
    """Subtracted from every row, so that inner products do not cancel. Empty if none is."""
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
            return Space(kernel, _NO_CENTRE, offset, is_sparse(X))
        most = min(200, 16 + _SAMPLED_CELLS // X.shape[1])
        sample = X if len(X) <= most else X[sample_of(len(X), most)]
        may_shift = code in (GAUSSIAN, TRIANGULAR) or (code == LINEAR and free_intercept)
        centre = sample.sum(axis=0) / len(sample) if may_shift else _NO_CENTRE
        if code != LINEAR and X.shape[1] >= _WIDE and _repeats_often(sample):
            # Scaling moves a column's zeros to another value, and a shift moves them back.
            usual = _rough_medians(sample) if may_shift else np.zeros(X.shape[1])
            if _is_mostly(usual, sample, centre):
                return Space(kernel, usual if usual.any() else _NO_CENTRE, offset, compress=True)
        return Space(kernel, centre, offset, compress=False)

    def plus(self, constant: float) -> "Space":
        return Space(self.kernel, self.centre, self.offset + constant, self.compress)

    @property
    def has_formula(self) -> bool:
        return self.kernel.name in CODES

    def source(self, X: Matrix) -> Rows:
        """X in the layout that `points` reads."""
        if not self.has_formula:
            return X
        if is_sparse(X) and (self.centre.size or not self.compress):
            X = as_matrix(X.toarray())
        return SparseRows.of(X, self.centre) if self.compress else X

    def points(self, source: Rows, rows: Array, dtype: Any) -> Points:
        """Some rows of a `source`, ready for the kernel."""
        if not self.has_formula:
            return CallablePoints(self.kernel, source[rows], self.offset)
        formula, norms = Formula.of(self.kernel, self.offset), np.empty(len(rows), dtype)
        memory = np.empty(0 if self.compress else len(rows) * source.shape[1], dtype)
        scaled = scale_for(formula, source, rows, self.centre, norms, memory)
        if formula.code == GAUSSIAN and norms.itemsize == 8 and norms.max(initial=0) > LONG:
            formula = formula._replace(careful=True)
        return FormulaPoints(formula, scaled, norms)

    def fastest_points(self, source: Rows, rows: Array) -> Points:
        points = self.single_points(source, rows)
        return self.exact_points(source, rows) if points is None else points

    def single_points(self, source: Rows, rows: Array) -> Points | None:
        """Points in single precision, if that is safe."""
        if CODES.get(self.kernel.name, TRIANGULAR) == TRIANGULAR:
            return None
        points = self.points(source, rows, np.float32)
        return points if self.suits_single(points.magnitudes.largest) else None

    def exact_points(self, source: Rows, rows: Array) -> Points:
        points = self.points(source, rows, np.float64)
        self.check_range(points.magnitudes.largest)
        return points

    def suits_single(self, magnitude: float) -> bool:
        """Whether kernel values keep four digits in single precision."""
        return 1e-15 < magnitude < (2e3 if self.kernel.name in ("rbf", "sigmoid") else 1e15)

    def check_range(self, magnitude: float) -> None:
        if not magnitude < 1e150:
            raise InputError(
                f"the {self.kernel.name} kernel overflows on these rows; "
                "scale the features, or lower gamma or the degree"
            )


def built_in_values(kernel: Kernel, A: Matrix, B: Matrix) -> Array:
    """A compiled formula between every row of A and every row of B."""
    space = Space.of(kernel.fitted_to(B, np.ones(B.shape[0])), B, free_intercept=False)
    left, right = (space.exact_points(space.source(X), np.arange(X.shape[0])) for X in (A, B))
    return left.block(right, Team.alone())


def _repeats_often(sample: Array) -> bool:
    """A quick test, which rows that are mostly their usual values pass."""
    return bool(np.count_nonzero(sample[1:] != sample[:-1]) < 0.4 * sample.size)


def _rough_medians(sample: Array) -> Array:
    few = sample[sample_of(len(sample), 15)]
    return np.sort(few, axis=0)[len(few) // 2]


def _is_mostly(usual: Array, sample: Array, centre: Array) -> bool:
    """Whether most cells hold their column's usual value, and that is near enough to the centre."""
    if np.count_nonzero(sample != usual) >= 0.2 * sample.size:
        return False
    spread = np.square(sample - usual).sum() / len(sample)
    return not centre.size or bool(np.square(centre - usual).sum() < 0.75 * spread)
