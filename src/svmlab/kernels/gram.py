"""The rows of a problem under its kernel."""

import numpy as np

from svmlab.arrays import Array, sample_of
from svmlab.kernels.matrix import KernelMatrix, Stored, matrix_of
from svmlab.kernels.points import WORTH_KEEPING, FormulaPoints, Points
from svmlab.kernels.rows import Rows
from svmlab.kernels.space import Space
from svmlab.team import Team


class Gram:
    """K over some rows, built when first needed. It holds no label or C, so it can be shared."""

    def __init__(self, space: Space, source: Rows, rows: Array) -> None:
        self.space, self.source, self.rows = space, source, rows
        self.starts = np.array([0, len(rows)])
        """Where each problem's rows begin, and the last one's end. Only a `Bundle` has several."""
        self.evaluations: list[int] = []
        self._points: Points | None = None
        self._matrix: KernelMatrix | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def points(self) -> Points:
        """The rows at the fastest precision that is safe."""
        if self._points is None:
            self._points = self.space.fastest_points(self.source, self.rows)
        return self._points

    def totals(self, values: Array) -> Array:
        """Of outputs by rows: the sum for each output, of each problem."""
        return np.add.reduceat(values, self.starts[:-1], axis=1).ravel()

    def by_row(self, values: Array) -> Array:
        """A value for each problem, repeated for each of its rows."""
        return values.repeat(self.starts[1:] - self.starts[:-1])

    def exact_points(self, rows: Array | None = None) -> Points:
        return self.space.exact_points(self.source, self.rows if rows is None else self.rows[rows])

    def exact_times(self, rows: Array, weights: Array, columns: Array, team: Team) -> Array:
        """weights @ K[rows][:, columns], in double precision."""
        left, right = self.exact_points(rows), self.exact_points(columns)
        sums = np.zeros((len(weights), len(columns)))
        if isinstance(left, FormulaPoints) and left.is_linear:
            left.add_linear_sums(weights, right, sums, team)
        else:
            self.evaluations.append(len(rows) * len(columns))
            left.add_sums(weights, right, sums, team)
        return sums

    def whole(self, team: Team) -> Array:
        """K in double precision, as one array."""
        points = self.exact_points()
        return points.block(points, team)

    def matrix(self, team: Team) -> KernelMatrix:
        """K over `points`. It is kept, with its cache, for the next value of C."""
        if self._matrix is None:
            self._matrix = matrix_of(self.points, team.memory, team, self.evaluations)
        return self._matrix

    def prepare_for_several(self, team: Team) -> None:
        """Make the points once. Store K whole too, if it fits and reading beats recomputing."""
        size = len(self) ** 2 * self.points.dtype.itemsize
        is_worthwhile = self.points.cost > WORTH_KEEPING or size < 2**26
        if size <= 0.8 * team.memory and is_worthwhile and self.space.kernel.name != "linear":
            self._matrix = Stored.of(self.points, team, self.evaluations)

    def view(self) -> "Gram":
        """The same rows for another thread, sharing whatever is only read."""
        view = Gram(self.space, self.source, self.rows)
        view._points, view._matrix, view.evaluations = self._points, self._matrix, self.evaluations
        return view

    def release(self) -> None:
        """Let go of everything large, once the problem is solved."""
        self.source = self._points = self._matrix = None

    def plus(self, constant: float) -> "Gram":
        """The same rows under K + constant."""
        shifted = Gram(self.space.plus(constant), self.source, self.rows)
        shifted.evaluations, shifted._points = self.evaluations, self.points.plus(constant)
        return shifted

    def mean_diagonal(self, team: Team) -> float:
        sample = self.exact_points(sample_of(len(self), 64))
        return float(np.mean(sample.block(sample, team).diagonal()))
