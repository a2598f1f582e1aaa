"""Rows made ready for one kernel at one precision, and the products between them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from svmlab.arrays import Array
from svmlab.compiled import compiled
from svmlab.kernels.blocks import mirror
from svmlab.kernels.formulas import LINEAR, Formula
from svmlab.kernels.rows import Rows, SparseRows, add_row, dot_row
from svmlab.kernels.scaling import measure
from svmlab.kernels.tiles import TILE_HEIGHT, TILE_WIDTH, Weights, sweep_tiles
from svmlab.team import Team

WORTH_KEEPING = 0.7
"""Nanoseconds. Cheaper kernel values are recomputed faster than they are stored and read."""

NO_SUMS = np.empty((0, 0))
NO_WEIGHTS = Weights.plain(NO_SUMS)
_NO_SLOTS = np.empty(0, np.uint32)


def value_cost(terms: float) -> float:
    """Rough nanoseconds for one single-precision kernel value on this many features."""
    return 0.2 + terms / 120


def row_cost(rows: Rows) -> float:
    """The same for a typical one of these rows."""
    if isinstance(rows, SparseRows):
        # A stored term is slower than a dense one, the more so once its panel leaves the cache.
        slowness = 2 if rows.width <= 400 else 6
        return value_cost(slowness * len(rows.values) / max(1, rows.shape[0]))
    return value_cost(rows.shape[1])


class Magnitudes(NamedTuple):
    """The size of the terms that kernel values are rounded against."""

    by_row: Array
    largest: float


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

    @property
    @abstractmethod
    def magnitudes(self) -> Magnitudes: ...

    @property
    @abstractmethod
    def cost(self) -> float:
        """Rough nanoseconds for one kernel value."""

    @abstractmethod
    def sweep(
        self,
        other: Self,
        start: int,
        stop: int,
        weights: Weights = NO_WEIGHTS,
        sums: Array = NO_SUMS,
        kept: Array | None = None,
    ) -> None:
        """As `tiles.sweep_tiles`. If `kept` has fewer rows, only those are evaluated."""

    def block(self, other: Self, team: Team, out: Array | None = None) -> Array:
        """K(self, other)."""
        kept = np.empty((len(self), len(other)), self.dtype) if out is None else out
        self._spread(other, team, kept=kept)
        return kept

    def symmetric_block(self, team: Team, out: Array) -> int:
        """K(self, self), from its upper half if copying is cheaper. Returns the values computed."""
        if self.cost < WORTH_KEEPING:
            self.block(self, team, out)
            return len(self) ** 2

        # Narrow strips waste less on the diagonal, but wide ones multiply faster.
        strip = min(TILE_HEIGHT, 64 * (1 + len(self) // 512))

        def fill(start: int, stop: int) -> None:
            for left in range(start, stop, strip):
                right = min(left + strip, stop)
                self.sweep(self, left, right, kept=out[:right])
                mirror(out, left, right)

        team.spread(fill, len(self), strip, len(self) ** 2 * self.cost / 2)
        return len(self) * (len(self) + min(len(self), strip)) // 2

    def add_sums(
        self, weights: Array, other: Self, sums: Array, team: Team, keep: Array | None = None
    ) -> None:
        """sums += weights @ K(self, other), leaving the kernel values in `keep` if it is given."""
        self._spread(other, team, weights=Weights.plain(weights), sums=sums, kept=keep)

    def _spread(self, other: Self, team: Team, **results: Any) -> None:
        team.spread(
            lambda start, stop: self.sweep(other, start, stop, **results),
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
        self._magnitudes: Magnitudes | None = None

    def __len__(self) -> int:
        return len(self.norms)

    def take(self, rows: Array) -> Self:
        return type(self)(self.formula, self.rows.take(rows, axis=0), self.norms[rows])

    def plus(self, constant: float) -> Self:
        return replace(self, formula=self.formula._replace(offset=self.formula.offset + constant))

    @property
    def magnitudes(self) -> Magnitudes:
        if self._magnitudes is None:
            self._magnitudes = Magnitudes(*measure(self.formula, self.norms))
        return self._magnitudes

    @property
    def cost(self) -> float:
        return row_cost(self.rows) * self.norms.itemsize / 4

    @property
    def is_linear(self) -> bool:
        return self.formula.code == LINEAR

    def combine(self, weights: Weights, vectors: Array) -> None:
        """vectors += weights @ rows: under the linear kernel, these coefficients' normals."""
        _combine(self.rows, weights, vectors)

    def add_linear_sums(self, weights: Array, other: Any, sums: Array, team: Team) -> None:
        """As `add_sums` under the linear kernel, by two thin products."""
        vectors = np.zeros((len(weights), self.rows.shape[1]))
        self.combine(Weights.plain(weights), vectors)
        other.project(vectors, self.formula.offset * weights.sum(axis=1), sums, team)

    def project(self, vectors: Array, constants: Array, sums: Array, team: Team) -> None:
        """sums += vectors @ rows.T, and a constant for each vector."""
        team.spread(
            lambda start, stop: _project(self.rows, vectors, constants, start, stop, sums),
            len(self),
            TILE_WIDTH,
            20 * sums.size * self.cost,
        )

    def slots(self) -> Array:
        """Scratch for a sparse product. NumPy's zeros cost nothing until they are touched."""
        is_sparse = isinstance(self.rows, SparseRows)
        return np.zeros(self.rows.width, np.uint32) if is_sparse else _NO_SLOTS

    def sweep(
        self,
        other: Self,
        start: int,
        stop: int,
        weights: Weights = NO_WEIGHTS,
        sums: Array = NO_SUMS,
        kept: Array | None = None,
    ) -> None:
        norms = self.norms if kept is None else self.norms[: len(kept)]
        kept = np.empty((0, 0), self.dtype) if kept is None else kept
        sweep_tiles(
            self.formula, self.rows, norms, other.rows, other.norms,
            start, stop, self.slots(), weights, sums, kept,
        )  # fmt: skip


@compiled
def _combine(A: Rows, weights: Weights, vectors: Array) -> None:
    values, groups, outputs = weights
    for group in range(len(outputs)):
        for row in range(groups[group], groups[group + 1]):
            for line in range(len(values)):
                if values[line, row]:
                    add_row(A, row, values[line, row], vectors, outputs[group, line])


@compiled
def _project(A: Rows, vectors: Array, constants: Array, start: int, stop: int, sums: Array) -> None:
    for first in range(start, stop, 64):  # these rows stay in cache while each vector passes
        for output in range(len(vectors)):
            for row in range(np.uint64(first), np.uint64(min(first + 64, stop))):
                sums[output, row] += dot_row(A, row, vectors, output) + constants[output]
