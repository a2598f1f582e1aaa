"""From features to the scores of a model's outputs (outputs by rows)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmlab.arrays import Array, Matrix, as_matrix
from svmlab.kernels import Gaussian, Kernel
from svmlab.kernels.points import Points
from svmlab.kernels.space import ROUNDOFF, Space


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
    points: Points
    """At the fastest precision that is safe."""
    intercept: Array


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

    @property
    def cost(self) -> float:
        return self.vectors.shape[0] * self._basis.points.cost + 4 * self.outputs.size

    def scores(self, X: Matrix) -> Array:
        """In double precision, so that a row scores the same alone and in any batch."""
        space = self._basis.space
        return self._sum(self._exact_points, space.exact_points(space.source(X), _all(X)))

    def quick_scores(self, X: Matrix) -> tuple[Array, Array] | None:
        """Single-precision scores and a bound on their errors, or None if that is unsafe."""
        space, _, basis, _ = self._basis
        if basis.dtype != np.float32 or not len(basis):
            return None
        points = space.fastest_points(space.source(X), _all(X))
        if points.dtype != np.float32:
            return None
        errors, largest = self._rounding
        return self._sum(basis, points), np.outer(errors, (points.magnitudes() / largest).clip(1))

    def by_output(self) -> Any:
        """The coefficients as a sparse matrix of outputs by vectors."""
        from scipy import sparse

        lines, vectors = np.nonzero(self.coefficients)
        cells = self.coefficients[lines, vectors], (self._feeds()[lines, vectors], vectors)
        return sparse.csr_array(cells, shape=(len(self.intercept), self.vectors.shape[0]))

    def _feeds(self) -> Array:
        return np.repeat(self.outputs.T, np.diff(self.groups), axis=1)

    def _output_sums(self, values: Array) -> Array:
        """Add up, for each output, values that are laid out like `coefficients`."""
        return np.bincount(self._feeds().ravel(), values.ravel(), len(self.intercept) + 1)[:-1]

    def _sum(self, basis: Points, points: Points) -> Array:
        parts = basis.group_sums(self.groups, self.coefficients, points)
        scores = np.zeros((len(self.intercept) + 1, len(points)))
        for outputs, part in zip(self.outputs, parts, strict=True):
            scores[outputs] += part
        return scores[:-1] + self._basis.intercept[:, None]

    @cached_property
    def _basis(self) -> _Basis:
        space = Space.of(self.kernel, self.vectors, isinstance(self.kernel, Gaussian))
        source = space.source(as_matrix(self.vectors))
        intercept = self.intercept - space.offset * self._output_sums(self.coefficients)
        return _Basis(space, source, space.fastest_points(source, _all(self.vectors)), intercept)

    @cached_property
    def _exact_points(self) -> Points:
        space, source, points, _ = self._basis
        return (
            points if points.dtype == np.float64 else space.exact_points(source, _all(self.vectors))
        )

    @cached_property
    def _rounding(self) -> tuple[Array, float]:
        magnitudes = self._basis.points.magnitudes()
        typical = np.sqrt(self._output_sums((self.coefficients * magnitudes) ** 2))
        return 10 * ROUNDOFF[4] * typical, magnitudes.max()


Scorer = Hyperplanes | Expansion


def _all(X: Matrix) -> Array:
    return np.arange(X.shape[0])
