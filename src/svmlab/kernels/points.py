"""Rows made ready for one kernel at one precision, and the products between them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from svmlab.arrays import Array, Matrix, dense
from svmlab.compiled import compiled
from svmlab.errors import InputError
from svmlab.kernels.definitions import Kernel
from svmlab.kernels.formulas import GAUSSIAN, LINEAR, POLYNOMIAL, SIGMOID, Formula
from svmlab.kernels.rows import Rows, SparseRows, add_row, dot_row
from svmlab.kernels.tiles import TILE_HEIGHT, TILE_WIDTH, mirror, sweep_tiles
from svmlab.team import Team

WORTH_KEEPING = 0.7
"""Nanoseconds. Cheaper kernel values are recomputed faster than they are stored and read."""

_NO_WEIGHTS, _NO_SUMS = np.empty((0, 0)), np.empty((0, 0, 0))
_NO_SLOTS = np.empty(0, np.uint32)


def value_cost(terms: float) -> float:
    """Rough nanoseconds for one single-precision kernel value on this many features."""
    return 0.2 + terms / 120


class Points(ABC):
    """What solvers and models need of a set of rows."""

    dtype: Any

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Array) -> Self: ...

    @abstractmethod
    def plus(self, constant: float) -> Self:
        """The same rows under the kernel K + constant."""

    @abstractmethod
    def magnitudes(self) -> Array:
        """For each row, the size of the terms that its kernel values are rounded against."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """Rough nanoseconds for one kernel value."""

    @abstractmethod
    def _sweep(
        self,
        other: Self,
        start: int,
        stop: int,
        groups: Array,
        weights: Array,
        sums: Array,
        kept: Array,
    ) -> None:
        """As `tiles.sweep_tiles`."""

    def block(self, other: Self, team: Team, out: Array | None = None) -> Array:
        """K(self, other)."""
        kept = np.empty((len(self), len(other)), self.dtype) if out is None else out
        self._spread(other, team, np.array([0, len(self)]), _NO_WEIGHTS, _NO_SUMS, kept)
        return kept

    def symmetric_block(self, team: Team, out: Array) -> int:
        """K(self, self), from its upper half if copying is cheaper. Returns the values computed."""
        if self.cost < WORTH_KEEPING:
            self.block(self, team, out)
            return len(self) ** 2

        def fill(start: int, stop: int) -> None:
            for left in range(start, stop, TILE_HEIGHT):
                right = min(left + TILE_HEIGHT, stop)
                self._sweep(self, left, right, np.array([0, right]), _NO_WEIGHTS, _NO_SUMS, out)
                mirror(out, left, right)

        team.spread(fill, len(self), TILE_HEIGHT, len(self) ** 2 * self.cost / 2)
        return len(self) * (len(self) + min(len(self), TILE_HEIGHT)) // 2

    def sums(self, weights: Array, other: Self, team: Team, keep: Array | None = None) -> Array:
        """weights @ K(self, other), leaving the kernel values in `keep` if that is given."""
        sums = np.zeros((1, len(weights), len(other)))
        kept = np.empty((0, 0), self.dtype) if keep is None else keep
        self._spread(other, team, np.array([0, len(self)]), weights, sums, kept)
        return sums[0]

    def group_sums(self, groups: Array, weights: Array, other: Self) -> Array:
        """As `sums`, for each run of rows `groups[g]:groups[g + 1]` on its own."""
        sums = np.zeros((len(groups) - 1, len(weights), len(other)))
        self._sweep(other, 0, len(other), groups, weights, sums, np.empty((0, 0), self.dtype))
        return sums

    def _spread(self, other: Self, team: Team, *arguments: Array) -> None:
        team.spread(
            lambda start, stop: self._sweep(other, start, stop, *arguments),
            len(other),
            TILE_WIDTH,
            len(self) * len(other) * self.cost,
        )


@dataclass
class FormulaPoints(Points):
    """Rows under a built-in kernel."""

    formula: Formula
    rows: Rows
    norms: Array
    """Half the squared length of each row."""

    def __post_init__(self) -> None:
        self.dtype = self.norms.dtype
        self._magnitudes: Array | None = None

    def __len__(self) -> int:
        return len(self.norms)

    def take(self, rows: Array) -> Self:
        return type(self)(self.formula, self.rows.take(rows, axis=0), self.norms[rows])

    def plus(self, constant: float) -> Self:
        return replace(self, formula=self.formula._replace(offset=self.formula.offset + constant))

    def magnitudes(self) -> Array:
        if self._magnitudes is None:
            self._magnitudes = self._measure()
        return self._magnitudes

    def _measure(self) -> Array:
        code, gamma, coef0, power, offset, careful = self.formula
        squares = 2 * self.norms.astype(np.float64)
        if code == GAUSSIAN:
            cancelled = np.minimum(squares, 1e4) if careful else squares
            return cancelled + np.minimum(2 * squares, 1) + abs(offset + 1)
        reach = np.sqrt(squares) * np.sqrt(squares.max(initial=0))  # bounds |x.z|
        if code == LINEAR:
            return reach + abs(offset)
        if code == SIGMOID:
            return 2 * (gamma * reach + abs(coef0)) + abs(offset)
        with np.errstate(over="ignore"):
            if code == POLYNOMIAL:
                return (1 + power) * (gamma * reach + abs(coef0)) ** power + abs(offset)
            return 100 * (2 * reach) ** (power / 2) + abs(offset)

    @property
    def cost(self) -> float:
        if isinstance(self.rows, SparseRows):
            terms = 2 * len(self.rows.values) / max(1, len(self))
        else:
            terms = self.rows.shape[1]
        return value_cost(terms) * self.norms.itemsize / 4

    @property
    def is_linear(self) -> bool:
        return self.formula.code == LINEAR

    def combine(self, weights: Array) -> Array:
        """weights @ rows: under the linear kernel, the normal vectors of these coefficients."""
        vectors = np.zeros((len(weights), self.rows.shape[1]))
        _combine(self.rows, weights, vectors)
        return vectors

    def linear_sums(self, weights: Array, other: Any, team: Team) -> Array:
        """As `sums` under the linear kernel, by two thin products."""
        constant = self.formula.offset * weights.sum(axis=1, keepdims=True)
        return other.project(self.combine(weights), team) + constant

    def project(self, vectors: Array, team: Team) -> Array:
        """vectors @ rows.T"""
        scores = np.empty((len(vectors), len(self)))
        team.spread(
            lambda start, stop: _project(self.rows, vectors, start, stop, scores),
            len(self),
            TILE_WIDTH,
            20 * scores.size * self.cost,
        )
        return scores

    def _sweep(
        self,
        other: Self,
        start: int,
        stop: int,
        groups: Array,
        weights: Array,
        sums: Array,
        kept: Array,
    ) -> None:
        width, slots = TILE_WIDTH, _NO_SLOTS
        if isinstance(self.rows, SparseRows):
            slots = np.zeros(self.rows.width, np.uint32)
            width = TILE_WIDTH if self.rows.width <= 400 else 64  # keeps the panel in cache
        width = min(width, max(1, stop - start))
        sweep_tiles(
            self.formula, self.rows, self.norms, groups, other.rows, other.norms,
            start, stop, width, slots, weights, sums, kept,
        )  # fmt: skip


@compiled
def _combine(A: Rows, weights: Array, vectors: Array) -> None:
    for row in range(weights.shape[1]):
        for output in range(weights.shape[0]):
            if weights[output, row]:
                add_row(A, row, weights[output, row], vectors, output)


@compiled
def _project(A: Rows, vectors: Array, start: int, stop: int, scores: Array) -> None:
    for row in range(start, stop):
        for output in range(len(vectors)):
            scores[output, row] = dot_row(A, row, vectors, output)


@dataclass
class CallablePoints(Points):
    """Rows under a user's own kernel, which is always evaluated in double precision."""

    kernel: Kernel
    X: Matrix
    offset: float
    dtype = np.dtype(np.float64)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, rows: Array) -> Self:
        return replace(self, X=self.X[rows])

    def plus(self, constant: float) -> Self:
        return replace(self, offset=self.offset + constant)

    def magnitudes(self) -> Array:
        return np.ones(len(self))

    @property
    def cost(self) -> float:
        return 5.0

    def _sweep(
        self,
        other: Self,
        start: int,
        stop: int,
        groups: Array,
        weights: Array,
        sums: Array,
        kept: Array,
    ) -> None:
        for left in range(start, stop if len(self) else start, TILE_WIDTH):
            columns = slice(left, min(left + TILE_WIDTH, stop))
            tile = dense(self.kernel(self.X, other.X[columns])) + self.offset
            if tile.shape != (len(self), columns.stop - left) or not np.isfinite(tile).all():
                raise InputError(
                    f"kernel {self.kernel.name} must return a finite value for each pair of rows"
                )
            if kept.size:
                kept[:, columns] = tile
            for group, (top, bottom) in enumerate(pairwise(groups) if weights.size else ()):
                sums[group, :, columns] += weights[:, top:bottom] @ tile[top:bottom]
