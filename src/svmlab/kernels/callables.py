"""Points under a user's own kernel, which is Python code and works in double precision."""

from itertools import pairwise
from typing import Any, Self

import numpy as np

from svmlab.arrays import Array, Matrix, dense
from svmlab.errors import InputError
from svmlab.kernels.points import Points, Results, Scaled
from svmlab.kernels.tiles import TILE_WIDTH, Weights
from svmlab.runtime import costs


class CallablePoints(Points):
    cost = costs.PYTHON_KERNEL_VALUE

    @property
    def terms(self) -> float:
        return self.source.size / self.source.shape[0]

    @property
    def scaled(self) -> Scaled:
        if self._scaled is None:
            no_formula: Any = None
            ones = np.ones(len(self))
            self._scaled = Scaled(no_formula, self.source[self.rows], ones, ones, 1.0)
        return self._scaled

    def evaluate(self, other: Self, start: int, stop: int, results: Results) -> None:
        weights, sums, kept = results
        A = self.scaled.rows if kept is None else self.scaled.rows[: len(kept)]
        for left in range(start, stop if len(self) else start, TILE_WIDTH):
            columns = slice(left, min(left + TILE_WIDTH, stop))
            tile = dense(self.kernel(A, other.scaled.rows[columns])) + self.offset
            if tile.shape != (A.shape[0], columns.stop - left) or not np.isfinite(tile).all():
                raise InputError(
                    f"kernel {self.kernel.name} must return a finite value for each pair of rows"
                )
            if kept is not None:
                kept[:, columns] = tile
            for group, (top, bottom) in enumerate(pairwise(weights.groups) if sums.size else ()):
                part = weights.values[:, top:bottom] @ tile[top:bottom]
                sums[weights.outputs[group], columns] += part

    def sums_at(self, X: Matrix, weights: Weights, constants: Array) -> tuple[Array, Array, float]:
        other = type(self)(self.kernel, self.offset, self.centre, X, np.arange(X.shape[0]))
        sums = np.repeat(constants[:, None], len(other), axis=1)
        self.evaluate(other, 0, len(other), Results(weights, sums))
        return sums, other.scaled.magnitudes, 1.0
