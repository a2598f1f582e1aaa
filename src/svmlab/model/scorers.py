"""From features to the scores of a model's outputs (outputs by rows)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmlab.arrays import Array, Matrix, as_matrix
from svmlab.compiled import compiled
from svmlab.kernels import Gaussian, Kernel
from svmlab.kernels.callables import CallablePoints
from svmlab.kernels.expansion import expand
from svmlab.kernels.points import Points, row_cost
from svmlab.kernels.scaling import ROUNDOFF
from svmlab.kernels.space import Space
from svmlab.kernels.tiles import Weights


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
        return (4 + min(self.width, 1000) / 50) * len(self.intercept)

    def scores(self, X: Matrix) -> Array:
        return (X @ self.weights + self.intercept).T

    def quick_scores(self, X: Matrix) -> None:
        """There is nothing quicker than `scores`."""


class _Basis(NamedTuple):
    space: Space
    source: Any
    weights: Weights
    constants: Array
    """The intercepts under the space's kernel, and a last one for the unused lines."""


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
    """Groups by lines of `coefficients`: the output that each feeds, or one past the last."""
    coefficients: Array
    """Lines by vectors."""
    intercept: Array

    @property
    def width(self) -> int:
        return int(self.vectors.shape[1])

    @cached_property
    def cost(self) -> float:
        space, source, _, _ = self._basis
        value = row_cost(source) if space.has_formula else CallablePoints.cost
        return self.vectors.shape[0] * value + self.coefficients.size / 30 + self.outputs.size

    def scores(self, X: Matrix) -> Array:
        """In double precision, so that a row scores the same alone and in any batch."""
        space, _, weights, constants = self._basis
        scores, _, largest = expand(space, self._exact_points, weights, constants, X)
        space.check_range(largest)
        return scores[:-1]

    def quick_scores(self, X: Matrix) -> tuple[Array, Array, Array] | None:
        """Single-precision scores, or None if that is unsafe.

        Their errors are bounded by a size for each output times a factor for each row.
        """
        if self._single_points is None:
            return None
        (space, _, weights, constants), (basis, errors) = self._basis, self._single_points
        scores, magnitudes, largest = expand(space, basis, weights, constants, X)
        if not space.suits_single(largest):
            return None
        return scores[:-1], errors, np.maximum(magnitudes / basis.magnitudes.largest, 1)

    def by_output(self) -> Any:
        """The coefficients as a sparse matrix of outputs by vectors."""
        from scipy import sparse

        lines, vectors = np.nonzero(self.coefficients)
        feeds = np.repeat(self.outputs.T, np.diff(self.groups), axis=1)
        cells = self.coefficients[lines, vectors], (feeds[lines, vectors], vectors)
        return sparse.csr_array(cells, shape=(len(self.intercept), self.vectors.shape[0]))

    def _output_sums(self, values: Array) -> Array:
        """Add up, for each output, values that are laid out like `coefficients`."""
        return _add_up(values, self.groups, self.outputs, len(self.intercept) + 1)

    @cached_property
    def _basis(self) -> _Basis:
        space = Space.of(self.kernel, self.vectors, isinstance(self.kernel, Gaussian))
        constants = -space.offset * self._output_sums(self.coefficients)
        constants[:-1] += self.intercept
        weights = Weights(self.coefficients, self.groups, self.outputs)
        return _Basis(space, space.source(as_matrix(self.vectors)), weights, constants)

    @cached_property
    def _single_points(self) -> tuple[Points, Array] | None:
        """With the error that rounding may bring to each output."""
        space, source, _, _ = self._basis
        if (points := space.single_points(source, np.arange(self.vectors.shape[0]))) is None:
            return None
        terms = self.coefficients * points.magnitudes.by_row
        return points, 10 * ROUNDOFF[4] * np.sqrt(self._output_sums(terms * terms)[:-1])

    @cached_property
    def _exact_points(self) -> Points:
        space, source, _, _ = self._basis
        return space.exact_points(source, np.arange(self.vectors.shape[0]))


Scorer = Hyperplanes | Expansion


@compiled
def _add_up(values: Array, groups: Array, outputs: Array, count: int) -> Array:
    sums = np.zeros(count)
    for line in range(len(values)):
        for group in range(len(outputs)):
            total = 0.0
            for at in range(groups[group], groups[group + 1]):
                total += values[line, at]
            sums[outputs[group, line]] += total
    return sums
