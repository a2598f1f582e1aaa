"""The one loop that evaluates a kernel, a cache-sized tile at a time.

A tile's products, formula and weighted sums are all done before it leaves the cache, so a large
kernel block never has to exist in memory.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.compiled import compiled, reduction, step
from svmlab.kernels.formulas import Formula, apply_formula
from svmlab.kernels.rows import Rows, inner_products, squared_distance

TILE_HEIGHT = 256
TILE_WIDTH = 512


@compiled
def sweep_tiles(
    formula: Formula,
    A: Rows,
    a_norms: Array,
    groups: Array,
    B: Rows,
    b_norms: Array,
    start: int,
    stop: int,
    tile_width: int,
    slots: Array,
    weights: Array,
    sums: Array,
    kept: Array,
) -> None:
    """Evaluate K(A, B[start:stop]).

    Unless `kept` is empty, the values go there. Unless `weights` (outputs by rows of A) is empty,
    `sums[g]` gains `weights @ K` over the rows `groups[g]:groups[g + 1]`.
    """
    scratch = np.empty(min(TILE_HEIGHT, a_norms.size) * tile_width, a_norms.dtype)
    no_norms = np.zeros(max(TILE_HEIGHT, tile_width), a_norms.dtype)
    for left in range(start, stop, tile_width):
        right = min(left + tile_width, stop)
        for group in range(groups.size - 1):
            for top in range(groups[group], groups[group + 1], TILE_HEIGHT):
                bottom = min(top + TILE_HEIGHT, groups[group + 1])
                tile = scratch[: (bottom - top) * (right - left)].reshape(bottom - top, -1)
                inner_products(A, top, B, left, tile, slots)
                row_norms, norms = a_norms[top:bottom], b_norms[left:right]
                if formula.careful:
                    _subtract_norms_carefully(A, top, row_norms, B, left, norms, tile)
                    row_norms = norms = no_norms
                if right - left > 1:
                    apply_formula(formula, tile, row_norms, norms)
                else:  # a single column is laid flat, so that the formula still vectorises
                    apply_formula(formula, tile.reshape(1, -1), norms, row_norms)
                if kept.size:
                    _keep(tile, kept, top, left)
                for output in range(weights.shape[0]):
                    _add_tile(tile, weights[output, top:bottom], sums[group, output, left:right])


@step
def _subtract_norms_carefully(
    A: Rows, top: int, row_norms: Array, B: Rows, left: int, norms: Array, tile: Array
) -> None:
    for i in range(tile.shape[0]):
        for j in range(tile.shape[1]):
            both = row_norms[i] + norms[j]
            tile[i, j] -= both
            if tile[i, j] > -1e-4 * both:
                tile[i, j] = -0.5 * squared_distance(A, top + i, B, left + j)


@step
def _keep(tile: Array, kept: Array, top: int, left: int) -> None:
    for i in range(tile.shape[0]):
        for j in range(tile.shape[1]):
            kept[top + i, np.uint64(left + j)] = tile[i, j]


@step
def _add_tile(tile: Array, weights: Array, sums: Array) -> None:
    if sums.size == 1:
        sums[0] += _dot(weights, tile.reshape(-1))
        return
    for i in range(weights.size):
        weight = weights[i]
        if weight:
            for j in range(sums.size):
                sums[j] += weight * tile[i, j]


@reduction
def _dot(weights: Array, values: Array) -> float:
    total = 0.0
    for i in range(weights.size):
        total += weights[i] * values[i]
    return total


@compiled
def add_stored_rows(
    stored: Array, rows: Array, weights: Array, start: int, stop: int, sums: Array
) -> None:
    """sums[:, start:stop] += weights @ stored[rows, start:stop], in double precision."""
    for i, row in enumerate(rows):
        for output in range(weights.shape[0]):
            weight = weights[output, i]
            if weight:
                for j in range(np.uint64(start), np.uint64(stop)):
                    sums[output, j] += weight * stored[row, j]


@compiled
def gather_block(stored: Array, rows: Array, columns: Array, block: Array) -> None:
    """block = stored[rows][:, columns], but for negative rows, which are skipped."""
    for i, row in enumerate(rows):
        if row >= 0:
            for j in range(columns.size):
                block[i, j] = stored[row, np.uint64(columns[j])]


@compiled
def mirror(block: Array, start: int, stop: int) -> None:
    """Fill rows `start:stop` of a symmetric block, left of column `start`, from those columns."""
    for left in range(0, start, 16):
        for i in range(np.uint64(start), np.uint64(stop)):
            for j in range(np.uint64(left), np.uint64(left + 16)):
                block[i, j] = block[j, i]
