"""The kernel matrix of one problem: held whole if it is small, else computed as needed."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import DTypeLike

from svmlab.arrays import Array
from svmlab.kernels.blocks import (
    LARGEST_BLOCK,
    add_stored_rows,
    block_in,
    block_size,
    gather_rows,
    pad,
)
from svmlab.kernels.points import WORTH_KEEPING, FormulaPoints, Points
from svmlab.kernels.tiles import TILE_WIDTH
from svmlab.team import Team


class KernelMatrix(ABC):
    """K over a set of rows, seen through the few products that solvers need."""

    evaluations: list[int]
    """Batches of kernel values computed so far, shared with every sub-matrix."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def add_rows(self, rows: Array, weights: Array, sums: Array, team: Team) -> None:
        """sums += weights @ K[rows]"""

    @abstractmethod
    def take(self, rows: Array, team: Team) -> "KernelMatrix":
        """K[rows][:, rows]"""

    @property
    def gains_from_shrinking(self) -> bool:
        return True

    @property
    def room(self) -> int:
        """The most rows that `take` is sure to return as a block in memory."""
        return LARGEST_BLOCK


class Stored(KernelMatrix):
    """A matrix in memory."""

    def __init__(self, values: Array, evaluations: list[int]) -> None:
        self.values, self.evaluations = values, evaluations

    @staticmethod
    def of(points: Points, team: Team, evaluations: list[int]) -> "Stored":
        block = _new_block(len(points), points.dtype)
        evaluations.append(points.symmetric_block(team, block))
        return Stored(pad(block), evaluations)

    def __len__(self) -> int:
        return len(self.values)

    def add_rows(self, rows: Array, weights: Array, sums: Array, team: Team) -> None:
        _add_rows(self.values, rows, weights, sums, team)

    def take(self, rows: Array, team: Team) -> "Stored":
        return Stored(_gathered(self.values, rows, rows, team), self.evaluations)


class Computed(KernelMatrix):
    """A matrix whose rows are computed when asked for. Costly ones are kept in a ring."""

    def __init__(self, points: Points, memory: int, evaluations: list[int]) -> None:
        self.points, self.memory, self.evaluations = points, memory, evaluations
        count = len(points)
        slots = min(count, memory * 2 // 3 // (count * points.dtype.itemsize))
        self._cache = np.empty((slots if points.cost > WORTH_KEEPING else 0, count), points.dtype)
        self._slot_of, self._row_in = np.full(count, -1), np.full(len(self._cache), -1)
        self._cursor, self._wrapped = 0, False

    def __len__(self) -> int:
        return len(self.points)

    @property
    def gains_from_shrinking(self) -> bool:
        return self._wrapped or not len(self._cache)

    @property
    def room(self) -> int:
        return block_rows(self.memory - self._cache.nbytes, self._cache.itemsize)

    def add_rows(self, rows: Array, weights: Array, sums: Array, team: Team) -> None:
        slots = self._slot_of[rows]
        if (cached := slots >= 0).any():
            _add_rows(self._cache, slots[cached], weights.compress(cached, axis=1), sums, team)
            rows, weights = rows[~cached], weights.compress(~cached, axis=1)
        if rows.size:
            self.evaluations.append(len(rows) * len(self))
            self.points.take(rows).add_sums(weights, self.points, sums, team, self._reserve(rows))

    def take(self, rows: Array, team: Team) -> KernelMatrix:
        used = self._cache[: None if self._wrapped else self._cursor].nbytes
        missing = ((slots := self._slot_of[rows]) < 0).nonzero()[0]
        fits = len(rows) <= block_rows(self.memory - used, self._cache.itemsize)
        if not fits or len(missing) > len(rows) * 0.6:
            return matrix_of(self.points.take(rows), self.memory - used, team, self.evaluations)
        block = _gathered(self._cache, slots, rows, team)
        if missing.size:
            points = self.points.take(rows)
            block[missing, : len(rows)] = points.take(missing).block(points, team)
            self.evaluations.append(len(missing) * len(rows))
        return Stored(block, self.evaluations)

    def _reserve(self, rows: Array) -> Array | None:
        if len(rows) > len(self._cache):
            return None
        if self._cursor + len(rows) > len(self._cache):
            self._cursor, self._wrapped = 0, True
        span = slice(self._cursor, self._cursor + len(rows))
        evicted = self._row_in[span]
        self._slot_of[evicted[evicted >= 0]] = -1
        self._row_in[span], self._slot_of[rows] = rows, np.arange(span.start, span.stop)
        self._cursor = span.stop
        return self._cache[span]


class Factored(KernelMatrix):
    """The linear kernel X X' + offset, applied as two thin products."""

    def __init__(self, points: FormulaPoints, memory: int, evaluations: list[int]) -> None:
        self.points, self.memory, self.evaluations = points, memory, evaluations

    def __len__(self) -> int:
        return len(self.points)

    @property
    def room(self) -> int:
        return block_rows(self.memory, self.points.dtype.itemsize)

    def add_rows(self, rows: Array, weights: Array, sums: Array, team: Team) -> None:
        self.points.take(rows).add_linear_sums(weights, self.points, sums, team)

    def take(self, rows: Array, team: Team) -> KernelMatrix:
        return matrix_of(self.points.take(rows), self.memory, team, self.evaluations)


def block_rows(memory: int, itemsize: int) -> int:
    """Rows of the largest block that leaves room in `memory` for its own sub-blocks."""
    return max(128, min(LARGEST_BLOCK, int((memory / (2 * itemsize)) ** 0.5)))


def matrix_of(points: Points, memory: int, team: Team, evaluations: list[int]) -> KernelMatrix:
    if len(points) <= block_rows(memory, points.dtype.itemsize):
        return Stored.of(points, team, evaluations)
    if isinstance(points, FormulaPoints) and points.is_linear:
        return Factored(points, memory, evaluations)
    # Here, half of the matrix costs less than its rows and working sets would one by one.
    fits = len(points) ** 2 * points.dtype.itemsize <= memory // 2
    if fits and len(points) <= 2 * LARGEST_BLOCK and points.cost > WORTH_KEEPING:
        return Stored.of(points, team, evaluations)
    return Computed(points, memory, evaluations)


def _new_block(count: int, dtype: DTypeLike) -> Array:
    """Unset, so that the threads which fill it also share its page faults."""
    return block_in(np.empty(block_size(count), dtype), count)


def _gathered(stored: Array, rows: Array, columns: Array, team: Team) -> Array:
    block = _new_block(len(rows), stored.dtype)
    team.spread(
        lambda start, stop: gather_rows(stored, rows[start:stop], columns, block[start:stop]),
        len(rows),
        1,
        len(rows) * (0.3 * len(columns) + 0.1 * stored.shape[1]),
    )
    return pad(block)


def _add_rows(stored: Array, rows: Array, weights: Array, sums: Array, team: Team) -> None:
    team.spread(
        lambda start, stop: add_stored_rows(stored, rows, weights, start, stop, sums),
        sums.shape[1],
        TILE_WIDTH,
        0.1 * len(rows) * sums.shape[1],
    )
