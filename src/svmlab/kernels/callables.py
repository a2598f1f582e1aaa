"""Points under a kernel that is Python code, and has no compiled formula."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from svmlab.arrays import Array, Matrix, dense
from svmlab.errors import InputError
from svmlab.kernels.definitions import Kernel
from svmlab.kernels.points import NO_SUMS, NO_WEIGHTS, Magnitudes, Points
from svmlab.kernels.tiles import TILE_WIDTH, Weights


@dataclass
class CallablePoints(Points):
    """Rows under a user's own kernel, which is always evaluated in double precision."""

    kernel: Kernel
    X: Matrix
    offset: float
    dtype = np.dtype(np.float64)
    cost = 5.0

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, rows: Array) -> Self:
        return replace(self, X=self.X[rows])

    def plus(self, constant: float) -> Self:
        return replace(self, offset=self.offset + constant)

    @property
    def magnitudes(self) -> Magnitudes:
        return Magnitudes(np.ones(len(self)), 1.0)

    def sweep(
        self,
        other: Self,
        start: int,
        stop: int,
        weights: Weights = NO_WEIGHTS,
        sums: Array = NO_SUMS,
        kept: Array | None = None,
    ) -> None:
        X = self.X if kept is None else self.X[: len(kept)]
        for left in range(start, stop if len(self) else start, TILE_WIDTH):
            columns = slice(left, min(left + TILE_WIDTH, stop))
            tile = dense(self.kernel(X, other.X[columns])) + self.offset
            if tile.shape != (X.shape[0], columns.stop - left) or not np.isfinite(tile).all():
                raise InputError(
                    f"kernel {self.kernel.name} must return a finite value for each pair of rows"
                )
            if kept is not None:
                kept[:, columns] = tile
            for group, (top, bottom) in enumerate(pairwise(weights.groups) if sums.size else ()):
                part = weights.values[:, top:bottom] @ tile[top:bottom]
                sums[weights.outputs[group], columns] += part
