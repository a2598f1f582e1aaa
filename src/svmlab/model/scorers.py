"""From features to the scores of a model's outputs (outputs by rows)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmlab.arrays import Array, Matrix, as_matrix, is_sparse
from svmlab.errors import InputError
from svmlab.kernels import Gaussian, Kernel
from svmlab.kernels.points import DOUBLE, CallablePoints, Points
from svmlab.kernels.scaling import SINGLE_ROUNDOFF
from svmlab.kernels.tiles import Weights
from svmlab.runtime import costs
from svmlab.runtime.compiler_time import Detour


@dataclass(frozen=True)
class Hyperplanes:
    """A linear model."""

    weights: Array
    """Features by outputs."""
    intercept: Array

    @property
    def width(self) -> int:
        return len(self.weights)

    @property
    def cost(self) -> float:
        """Rough nanoseconds for one row."""
        return (costs.LINEAR_OUTPUT + min(self.width, 1000) * costs.LINEAR_TERM) * len(
            self.intercept
        )

    def scores(self, X: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            scores = X @ self.weights + self.intercept
        if not np.isfinite(scores).all():
            raise InputError("the linear kernel overflows on these rows; scale the features")
        return scores.T

    def quick_scores(self, X: Matrix) -> None:
        """There is nothing quicker than `scores`."""


@dataclass(frozen=True)
class Expansion:
    """A kernel model. Each support vector is stored once, in a group with its class.

    A class takes part in few outputs, so its coefficients are stored for those alone.
    """

    kernel: Kernel
    vectors: Matrix
    groups: Array
    """Group g is `vectors[groups[g]:groups[g + 1]]`."""
    outputs: Array
    """For each group, the output that each row of `coefficients` adds to, or one past the last."""
    coefficients: Array
    """A column for each vector, as in LIBSVM."""
    intercept: Array

    @property
    def width(self) -> int:
        return int(self.vectors.shape[1])

    @cached_property
    def cost(self) -> float:
        """Rough nanoseconds for one row."""
        kernel = len(self._plain_points) * costs.KERNEL_VALUE + self.vectors.size * costs.DENSE_TERM
        return kernel + self.coefficients.size * costs.COEFFICIENT + self.outputs.size

    def scores(self, X: Matrix) -> Array:
        """In double precision, so that a row scores the same alone and in any batch."""
        (detour, _), rows = self._detours, X.shape[0]
        return detour.run(self._tiled_scores, self._plain_scores, rows, self._plain_cost, X)

    def quick_scores(self, X: Matrix) -> tuple[Array, Array, Array] | None:
        """Single-precision scores, or None if that is unsafe or would wait for the compiler.

        Their errors are bounded by a size for each output times a factor for each row.
        """
        (_, detour), rows = self._detours, X.shape[0]
        return detour.run(self._single_scores, lambda X: None, rows, self._plain_cost, X)

    def _plain_scores(self, X: Matrix) -> Array:
        if X.size and abs(X).max() > self._largest_plain_value:
            return self._tiled_scores(X)  # it alone says whether such a row overflows
        weights = Weights(self.coefficients, self.groups, self.outputs)
        return self._plain_points.sums_at(X, weights, np.append(self.intercept, 0))[0][:-1]

    def _tiled_scores(self, X: Matrix) -> Array:
        scores, _, largest = self._points.sums_at(X, *self._weights)
        self._points.check_range(largest)
        return scores[:-1]

    def _single_scores(self, X: Matrix) -> tuple[Array, Array, Array] | None:
        if self._single_points is None:
            return None
        points, errors = self._single_points
        scores, magnitudes, largest = points.sums_at(X, *self._weights)
        if not points.suits_single(largest):
            return None
        return scores[:-1], errors, np.maximum(magnitudes / points.scaled.largest, 1)

    def by_output(self) -> Any:
        """The coefficients as a sparse matrix of outputs by vectors."""
        from scipy import sparse

        rows, vectors = np.nonzero(self.coefficients)
        outputs = np.repeat(self.outputs.T, np.diff(self.groups), axis=1)
        cells = self.coefficients[rows, vectors], (outputs[rows, vectors], vectors)
        return sparse.csr_array(cells, shape=(len(self.intercept), self.vectors.shape[0]))

    def _output_sums(self, values: Array) -> Array:
        """Add up, for each output, values that are laid out like `coefficients`."""
        filled = np.flatnonzero(np.diff(self.groups))
        totals = np.add.reduceat(values, self.groups[filled], axis=1)
        return np.bincount(self.outputs[filled].ravel(), totals.T.ravel(), len(self.intercept) + 1)

    @cached_property
    def _detours(self) -> tuple[Detour, Detour]:
        return Detour(), Detour()

    @cached_property
    def _plain_cost(self) -> float:
        values = len(self._plain_points) * costs.PLAIN_VALUE
        if is_sparse(self.vectors):  # each row then takes a call of its own
            return 2 * costs.PLAIN_CALL + values + self.vectors.size * costs.PLAIN_VALUE
        return values + self.vectors.size * costs.PLAIN_TERM

    @cached_property
    def _largest_plain_value(self) -> float:
        return 1e9 * float(abs(self.vectors).max()) if self.vectors.size else np.inf

    @cached_property
    def _plain_points(self) -> CallablePoints:
        rows = np.arange(self.vectors.shape[0])
        return CallablePoints(self.kernel, 0.0, np.empty(0), as_matrix(self.vectors), rows)

    @cached_property
    def _points(self) -> Points:
        """The Gaussian kernel is taken as K - 1, as it is under a free intercept."""
        intercept = "free" if isinstance(self.kernel, Gaussian) else "none"
        return Points.of(self.kernel, as_matrix(self.vectors), intercept)

    @cached_property
    def _weights(self) -> tuple[Weights, Array]:
        """With the intercepts under the points' kernel, and a last one for the padding."""
        constants = -self._points.offset * self._output_sums(self.coefficients)
        constants[:-1] += self.intercept
        return Weights(self.coefficients, self.groups, self.outputs), constants

    @cached_property
    def _single_points(self) -> tuple[Points, Array] | None:
        """With the error that rounding may bring to each output."""
        if (points := self._points.fastest()).dtype == DOUBLE:
            return None
        terms = self.coefficients * points.scaled.magnitudes
        return points, 10 * SINGLE_ROUNDOFF * np.sqrt(self._output_sums(terms * terms)[:-1])


Scorer = Hyperplanes | Expansion
