"""The kernel matrix of a problem, and the kernel cache.

A solver asks two things of K: some rows, weighted and added to the gradient, and the block of its
working set. `KernelMatrix` computes them anew each time. `cached` returns one that remembers: a
`StoredMatrix` if all of K is small, and else a `KernelCache` of the rows that were computed last.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels import blocks
from svmlab.kernels.blocks import LARGEST_BLOCK
from svmlab.kernels.points import Points
from svmlab.kernels.tiles import TILE_WIDTH
from svmlab.runtime import costs
from svmlab.runtime.threads import MEMORY_MB, Context


@dataclass(eq=False, repr=False)
class KernelMatrix:
    """K over some points, plus any diagonal. It holds no label, so problems can share it."""

    points: Points
    evaluations: list[int]
    """The counts of kernel values computed so far, shared with every matrix made from this."""
    diagonal: Array | None = None
    memory: int = MEMORY_MB * 2**20
    """Bytes that this matrix and the blocks taken from it may hold."""
    kept: "KernelMatrix | None" = None
    """The form that a solver made of this matrix, with its cache, for the next value of C."""

    def __len__(self) -> int:
        return len(self.points)

    def whole(self, context: Context) -> Array:
        """K in double precision, as one array."""
        points = self.points.at(self.points.rows)
        return points.block(points, context)

    def over(self, points: Points) -> "KernelMatrix":
        """The same matrix at another precision, or plus a constant."""
        return KernelMatrix(points, self.evaluations, self.diagonal, self.memory)

    def view(self) -> "KernelMatrix":
        """The same matrix for another thread, which shares only what is never written.

        A kept form that has one of its own is stored whole, and so is safe to share.
        """
        view = self.over(self.points)
        if self.kept is not None:
            view.kept = self.kept if self.kept.kept else self.over(self.kept.points)
        return view

    def subset(self, rows: Array) -> "KernelMatrix":
        """K[rows][:, rows], of which nothing is computed yet."""
        diagonal = None if self.diagonal is None else self.diagonal[rows]
        return KernelMatrix(self.points.take(rows), self.evaluations, diagonal, self.free_memory)

    def cached(self, memory: int, context: Context) -> "KernelMatrix":
        """The quickest form of this matrix within `memory` bytes."""
        points, size = self.points, self.points.dtype.itemsize
        if len(self) <= block_rows(memory, size):
            return self.stored(context)
        if points.is_linear:  # its rows are two thin products, quicker than any cache
            return KernelMatrix(points, self.evaluations, self.diagonal, memory)
        # For costly values, half of K at once is cheaper than its rows and blocks one by one.
        fits = len(self) ** 2 * size <= memory // 2 and len(self) <= 2 * LARGEST_BLOCK
        if fits and points.cost > costs.WORTH_STORING:
            return self.stored(context)
        return KernelCache(self, memory)

    def stored(self, context: Context) -> "StoredMatrix":
        block = _new_block(self.points, len(self))
        self.evaluations.append(self.points.symmetric_block(context, block))
        return StoredMatrix(self, self._with_diagonal(blocks.pad(block)))

    def add_rows(self, rows: Array, weights: Array, sums: Array, context: Context) -> None:
        """sums += weights @ K[rows]"""
        if self.diagonal is not None:
            sums[:, rows] += weights * self.diagonal[rows]
        self._add_kernel_rows(rows, weights, sums, context)

    def take(self, rows: Array, context: Context) -> "KernelMatrix":
        """K[rows][:, rows], in its quickest form."""
        return self.subset(rows).cached(self.free_memory, context)

    @property
    def free_memory(self) -> int:
        return self.memory

    @property
    def largest_block(self) -> int:
        """The most rows that `take` is sure to return as a `StoredMatrix`."""
        return block_rows(self.memory, self.points.dtype.itemsize)

    @property
    def gains_from_shrinking(self) -> bool:
        return True

    @property
    def forgets_rows(self) -> bool:
        """Whether a row is computed again each time that it is asked for."""
        return not self.points.is_linear

    def _add_kernel_rows(
        self, rows: Array, weights: Array, sums: Array, context: Context, keep: Array | None = None
    ) -> None:
        self.evaluations.append(len(rows) * len(self) * (not self.points.is_linear))
        self.points.take(rows).add_sums(weights, self.points, sums, context, keep)

    def _with_diagonal(self, block: Array) -> Array:
        if self.diagonal is not None:
            block[np.diag_indices(len(block))] += self.diagonal
        return block


class StoredMatrix(KernelMatrix):
    """A matrix whose values, diagonal included, are all in memory."""

    largest_block, forgets_rows = LARGEST_BLOCK, False

    def __init__(self, matrix: KernelMatrix, values: Array) -> None:
        super().__init__(matrix.points, matrix.evaluations, matrix.diagonal, matrix.memory)
        self.values = values

    def add_rows(self, rows: Array, weights: Array, sums: Array, context: Context) -> None:
        _add_stored(self.values, rows, weights, sums, context)

    def take(self, rows: Array, context: Context) -> "StoredMatrix":
        part = self.subset(rows)
        return StoredMatrix(part, _gather(part, self.values, rows, rows, context))


class KernelCache(KernelMatrix):
    """A matrix that keeps the rows that it computed last, if they were costly.

    LIBSVM evicts the least recently used row. Here the cache is a ring, so that the rows of one
    working set get neighbouring slots, and one matrix product can write them all.
    """

    def __init__(self, matrix: KernelMatrix, memory: int) -> None:
        super().__init__(matrix.points, matrix.evaluations, matrix.diagonal, memory)
        points, count = self.points, len(self)
        slots = min(count, memory * 2 // 3 // (count * points.dtype.itemsize))
        self._cache = np.empty((slots * (points.cost > costs.WORTH_STORING), count), points.dtype)
        self._slot_of, self._row_in = np.full(count, -1), np.full(len(self._cache), -1)
        self._next_slot, self._is_full = 0, False

    @property
    def free_memory(self) -> int:
        return self.memory - self._cache[: None if self._is_full else self._next_slot].nbytes

    @property
    def largest_block(self) -> int:
        return block_rows(self.memory - self._cache.nbytes, self._cache.itemsize)

    @property
    def gains_from_shrinking(self) -> bool:
        """While the cache has room, shrinking would give up its rows for a new, empty cache."""
        return self._is_full or not len(self._cache)

    @property
    def forgets_rows(self) -> bool:
        return not len(self._cache)

    def take(self, rows: Array, context: Context) -> KernelMatrix:
        missing = ((slots := self._slot_of[rows]) < 0).nonzero()[0]
        fits = len(rows) <= block_rows(self.free_memory, self._cache.itemsize)
        if not fits or len(missing) > len(rows) * 0.6:
            return super().take(rows, context)
        block = _gather(part := self.subset(rows), self._cache, slots, rows, context)
        if missing.size:
            self.evaluations.append(len(missing) * len(rows))
            values = self.points.take(rows[missing]).block(part.points, context)
            block[missing, : len(rows)] = values
        return StoredMatrix(part, part._with_diagonal(block))

    def _add_kernel_rows(
        self, rows: Array, weights: Array, sums: Array, context: Context, keep: Array | None = None
    ) -> None:
        slots = self._slot_of[rows]
        if (hits := slots >= 0).any():
            _add_stored(self._cache, slots[hits], weights.compress(hits, axis=1), sums, context)
            rows, weights = rows[~hits], weights.compress(~hits, axis=1)
        if rows.size:
            super()._add_kernel_rows(rows, weights, sums, context, keep=self._reserve(rows))

    def _reserve(self, rows: Array) -> Array | None:
        """Neighbouring slots for these rows, which evict the oldest."""
        if len(rows) > len(self._cache):
            return None
        if self._next_slot + len(rows) > len(self._cache):
            self._next_slot, self._is_full = 0, True
        span = slice(self._next_slot, self._next_slot + len(rows))
        evicted = self._row_in[span]
        self._slot_of[evicted[evicted >= 0]] = -1
        self._row_in[span], self._slot_of[rows] = rows, np.arange(span.start, span.stop)
        self._next_slot = span.stop
        return self._cache[span]


def block_rows(memory: int, itemsize: int) -> int:
    """Rows of the largest block that leaves room in `memory` for its own sub-blocks."""
    return max(128, min(LARGEST_BLOCK, int((memory / (2 * itemsize)) ** 0.5)))


def _new_block(points: Points, count: int) -> Array:
    """Unset, so that the threads which fill it also share its page faults."""
    return blocks.block_in(np.empty(blocks.block_size(count), points.dtype), count)


def _gather(
    part: KernelMatrix, stored: Array, rows: Array, columns: Array, context: Context
) -> Array:
    block = _new_block(part.points, len(rows))

    def fill(start: int, stop: int) -> None:
        blocks.gather_rows(stored, rows[start:stop], columns, block[start:stop])

    row_cost = costs.GATHERED_VALUE * len(columns) + costs.STORED_VALUE * stored.shape[1]
    context.parallel_for(fill, len(rows), 1, len(rows) * row_cost)
    return blocks.pad(block)


def _add_stored(stored: Array, rows: Array, weights: Array, sums: Array, context: Context) -> None:
    add, count = partial(blocks.add_stored_rows, stored, rows, weights, sums), sums.shape[1]
    context.parallel_for(add, count, TILE_WIDTH, costs.STORED_VALUE * len(rows) * count)
