"""The one loop that evaluates a kernel, a cache-sized tile at a time.

A tile's products, formula and weighted sums are all done before it leaves the cache, so a large
kernel block never has to exist in memory.
"""

from typing import NamedTuple

import numpy as np

from svmlab.arrays import Array
from svmlab.compiled import reduction, spliced, step
from svmlab.kernels.blocks import LANES, add_rows, aligned
from svmlab.kernels.formulas import Formula, apply_formula
from svmlab.kernels.rows import Rows, inner_products, panel_width, squared_distance

TILE_HEIGHT = 256
TILE_WIDTH = 512
_MANY_LINES = 32  # of weights; from here a matrix product beats adding rows


class Weights(NamedTuple):
    """Weighted sums of a kernel's rows, which come in groups that each feed some of the sums."""

    values: Array
    """Lines by rows."""
    groups: Array
    """Group g is the rows `groups[g]:groups[g + 1]`."""
    outputs: Array
    """Groups by lines: the sum that each adds to."""

    @staticmethod
    def plain(values: Array) -> "Weights":
        """One sum for each line, over all rows."""
        return Weights(values, np.array([0, values.shape[1]]), np.arange(len(values))[None])


@spliced
def sweep_tiles(
    formula: Formula,
    A: Rows,
    a_norms: Array,
    B: Rows,
    b_norms: Array,
    start: int,
    stop: int,
    slots: Array,
    weights: Weights | None,
    sums: Array | None,
    kept: Array | None,
) -> None:
    """Evaluate K(A, B[start:stop]), on as many rows of A as there are `a_norms`.

    The values go to `kept`, and `sums` gains `weights @ K`. Either may be empty or None. Python's
    callers leave them empty, so that one compiled form serves them all.
    """
    height, width = a_norms.size, max(1, min(panel_width(A, TILE_WIDTH), stop - start))
    scratch = aligned(np.empty(min(TILE_HEIGHT, height) * width + LANES, a_norms.dtype))
    no_norms = np.zeros(max(TILE_HEIGHT, width) * formula.careful, a_norms.dtype)
    in_order = np.arange(min(TILE_HEIGHT, height))
    for left in range(start, stop, width):
        right = min(left + width, stop)
        for top in range(0, height, TILE_HEIGHT):
            bottom = min(top + TILE_HEIGHT, height)
            tile = scratch[: (bottom - top) * (right - left)].reshape(bottom - top, -1)
            inner_products(A, top, B, left, tile, slots)
            row_norms, norms = a_norms[top:bottom], b_norms[left:right]
            if formula.careful:
                _subtract_norms_carefully(A, top, row_norms, B, left, norms, tile)
                row_norms = norms = no_norms
            laid = tile
            if right - left == 1:  # a single column is laid flat, so that the formula vectorises
                laid, row_norms, norms = tile.reshape(1, -1), norms, row_norms
            apply_formula(formula, laid, row_norms, norms)
            if kept is not None and kept.size:
                _keep(tile, kept, top, left)
            if weights is not None and sums is not None and sums.size:
                _add_tile(tile, top, left, in_order, weights, sums)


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
def _add_tile(
    tile: Array, top: int, left: int, in_order: Array, weights: Weights, sums: Array
) -> None:
    values, groups, outputs = weights
    height, width = tile.shape
    column = tile.reshape(-1)
    for group in range(len(outputs)):
        first, last = max(groups[group], top), min(groups[group + 1], top + height)
        if first >= last:
            continue
        if len(values) >= _MANY_LINES and width > 1:
            product = _product(values, first, last, tile[first - top :])
            for line, output in enumerate(outputs[group]):
                for j in range(width):
                    sums[output, np.uint64(left + j)] += product[line, j]
            continue
        for line in range(len(values)):
            own, output = values[line, first:last], outputs[group, line]
            if width == 1:
                sums[output, left] += _dot(own, column[first - top :])
            else:
                add_rows(tile, in_order[first - top :], own, 0, sums[output, left : left + width])


@step
def _product(values: Array, first: int, last: int, tile: Array) -> Array:
    """values[:, first:last] @ the top of the tile, by BLAS in double precision."""
    left, right = np.empty((len(values), last - first)), np.empty((last - first, tile.shape[1]))
    for line in range(len(left)):
        for i in range(len(right)):
            left[line, i] = values[line, np.uint64(first + i)]
    for i in range(len(right)):
        for j in range(tile.shape[1]):
            right[i, j] = tile[i, j]
    return np.dot(left, right)


@reduction
def _dot(weights: Array, values: Array) -> float:
    total = 0.0
    for i in range(weights.size):
        total += weights[i] * values[i]
    return total
