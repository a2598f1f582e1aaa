"""Kernel values in memory: how a square block is laid out, and the loops that read one."""

import numpy as np

from svmlab.arrays import Array
from svmlab.runtime.compiled import compiled, internal

LARGEST_BLOCK = 2000
"""Rows of the largest block that the compiled steps work on."""
LANES = 32
"""Blocks are padded with zeros to a multiple of this width, so vector loops have no remainder."""


@compiled
def block_size(count: int) -> int:
    """The memory that `block_in` needs, in values."""
    return count * (-(-count // LANES) * LANES) + LANES


@compiled
def block_in(memory: Array, count: int) -> Array:
    """A block of `count` rows within this memory, with each row on a cache line."""
    return aligned(memory)[: block_size(count) - LANES].reshape(count, -1)


@internal
def aligned(memory: Array) -> Array:
    """From its first whole cache line, since a vector that straddles two takes twice as long."""
    return memory[-np.int64(memory.ctypes.data) % 64 // memory.itemsize :]


@compiled
def pad(block: Array) -> Array:
    for i in range(len(block)):
        for j in range(np.uint64(len(block)), np.uint64(block.shape[1])):
            block[i, j] = 0
    return block


@compiled
def gather_rows(stored: Array, rows: Array, columns: Array, out: Array) -> None:
    """out = stored[rows][:, columns], but for negative rows, which are left unset."""
    for i, row in enumerate(rows):
        if row >= 0:
            for j in range(columns.size):
                out[i, j] = stored[row, np.uint64(columns[j])]


@internal
def sub_block(stored: Array, rows: Array, columns: Array) -> Array:
    """stored[rows][:, columns], as a new square block."""
    block = pad(block_in(np.empty(block_size(rows.size), stored.dtype), rows.size))
    gather_rows(stored, rows, columns, block)
    return block


@compiled
def mirror(block: Array, start: int, stop: int) -> None:
    """Fill rows `start:stop` of a symmetric block, left of column `start`, from those columns."""
    for left in range(0, start, 16):
        for i in range(np.uint64(start), np.uint64(stop)):
            for j in range(np.uint64(left), np.uint64(left + 16)):
                block[i, j] = block[j, i]


@compiled
def add_stored_rows(
    stored: Array, rows: Array, weights: Array, sums: Array, start: int, stop: int
) -> None:
    """sums[:, start:stop] += weights @ stored[rows, start:stop]"""
    for output in range(len(weights)):
        add_rows(stored, rows, weights[output], start, sums[output, start:stop])


@internal
def add_rows(stored: Array, rows: Array, weights: Array, start: int, sums: Array) -> None:
    """sums += weights @ stored[rows, start:], in double precision.

    Rows of zero weight are skipped, and the others go four at a time, to store each sum less often.
    """
    at = 0
    while at < weights.size:
        p, a, at = _next_row(rows, weights, at)
        q, b, at = _next_row(rows, weights, at)
        r, c, at = _next_row(rows, weights, at)
        s, d, at = _next_row(rows, weights, at)
        for k in range(sums.size if a else 0):
            j = np.uint64(start + k)
            sums[k] += a * stored[p, j] + b * stored[q, j] + c * stored[r, j] + d * stored[s, j]


@internal
def _next_row(rows: Array, weights: Array, at: int) -> tuple[int, float, int]:
    """The first weighted row from `at` on, its weight, and where to go on from."""
    while at < weights.size and not weights[at]:
        at += 1
    return (rows[at], weights[at], at + 1) if at < weights.size else (rows[0], 0.0, at)
