"""The one loop that evaluates a kernel, a cache-sized tile at a time.

A tile's products, formula and weighted sums are all done before it leaves the cache, so a large
kernel block never has to exist in memory.
"""

from typing import Any, NamedTuple

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels.blocks import LANES, add_rows, aligned
from svmlab.kernels.elementary import LARGEST_WHOLE_POWER
from svmlab.kernels.kernel import Gaussian, Linear, Polynomial, Sigmoid, Triangular
from svmlab.kernels.rows import Rows, inner_products, panel_width, squared_distance
from svmlab.runtime.compiled import inlined, internal, reduction

TILE_HEIGHT = 256
TILE_WIDTH = 512
_MANY_SUMS = 32  # from here, a matrix product beats adding rows

_BUILT_IN: Any = Linear, Gaussian, Polynomial, Sigmoid, Triangular
LINEAR, GAUSSIAN, POLYNOMIAL, SIGMOID, TRIANGULAR = range(len(_BUILT_IN))
CODES = {kernel.name: code for code, kernel in enumerate(_BUILT_IN)}
_linear, _gaussian, _polynomial, _sigmoid, _triangular = (internal(k.formula) for k in _BUILT_IN)


class Formula(NamedTuple):
    """A built-in kernel plus a constant, in the plain form that compiled code takes."""

    code: int
    gamma: float
    coef0: float
    power: float
    offset: float
    careful: bool
    """Whether to recompute short distances from differences, because their norms cancel."""


class Weights(NamedTuple):
    """Weighted sums of a kernel's rows. The rows come in groups, each of which feeds some sums.

    Under one-vs-one a group is a class, which feeds only the pairs that it is in.
    """

    values: Array
    """A row's weight in each of its group's sums: sums by rows."""
    groups: Array
    """Group g is the rows `groups[g]:groups[g + 1]`."""
    outputs: Array
    """For each group, which sums those are."""

    @staticmethod
    def plain(values: Array) -> "Weights":
        """Every row feeds every sum."""
        return Weights(values, np.array([0, values.shape[1]]), np.arange(len(values))[None])


@inlined
def evaluate_tiles(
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
            flat = tile
            if right - left == 1:  # a single column is laid flat, so that the formula vectorises
                flat, row_norms, norms = tile.reshape(1, -1), norms, row_norms
            _apply_formula(formula, flat, row_norms, norms)
            if kept is not None and kept.size:
                _keep(tile, kept, top, left)
            if weights is not None and sums is not None and sums.size:
                _add_tile(tile, top, left, in_order, weights, sums)


@internal
def _apply_formula(formula: Formula, tile: Array, row_norms: Array, norms: Array) -> None:
    """Turn inner products into kernel values, in place. Each loop is one kernel, so it vectorises.

    A distance kernel's rows are scaled by the root of 2 gamma, and a norm is half a squared length.
    So `norm(x) + norm(z) - x.z` is the squared distance, with gamma already in it.
    """
    real, code, power = tile.dtype.type, formula.code, formula.power
    gamma, coef0, offset = real(formula.gamma), real(formula.coef0), real(formula.offset)
    degree, width, zero = int(min(power, LARGEST_WHOLE_POWER)), tile.shape[1], real(0)
    for i in range(tile.shape[0]):
        norm = row_norms[i]
        if code == GAUSSIAN:
            for j in range(width):
                tile[i, j] = _gaussian((norm + norms[j]) - tile[i, j], real(1), offset)
        elif code == LINEAR:
            for j in range(width):
                tile[i, j] = _linear(tile[i, j]) + offset
        elif code == SIGMOID:
            for j in range(width):
                tile[i, j] = _sigmoid(tile[i, j], gamma, coef0) + offset
        elif code == POLYNOMIAL and degree == power:
            for j in range(width):
                tile[i, j] = _polynomial(tile[i, j], gamma, degree, coef0) + offset
        elif code == POLYNOMIAL:
            for j in range(width):
                tile[i, j] = _polynomial(tile[i, j], gamma, power, coef0) + offset
        elif degree == power:
            for j in range(width):
                tile[i, j] = _triangular(max(norm + norms[j] - tile[i, j], zero), degree) + offset
        else:
            for j in range(width):
                tile[i, j] = _triangular(max(norm + norms[j] - tile[i, j], zero), power) + offset


@internal
def _subtract_norms_carefully(
    A: Rows, top: int, row_norms: Array, B: Rows, left: int, norms: Array, tile: Array
) -> None:
    for i in range(tile.shape[0]):
        for j in range(tile.shape[1]):
            both = row_norms[i] + norms[j]
            tile[i, j] -= both
            if tile[i, j] > -1e-4 * both:
                tile[i, j] = -0.5 * squared_distance(A, top + i, B, left + j)


@internal
def _keep(tile: Array, kept: Array, top: int, left: int) -> None:
    for i in range(tile.shape[0]):
        for j in range(tile.shape[1]):
            kept[top + i, np.uint64(left + j)] = tile[i, j]


@internal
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
        if len(values) >= _MANY_SUMS and width > 1:
            product = _product(values, first, last, tile[first - top :])
            for k, output in enumerate(outputs[group]):
                for j in range(width):
                    sums[output, np.uint64(left + j)] += product[k, j]
            continue
        for k in range(len(values)):
            own, output = values[k, first:last], outputs[group, k]
            if width == 1:
                sums[output, left] += _dot(own, column[first - top :])
            else:
                add_rows(tile, in_order[first - top :], own, 0, sums[output, left : left + width])


@internal
def _product(values: Array, first: int, last: int, tile: Array) -> Array:
    """values[:, first:last] @ the top of the tile, by BLAS in double precision."""
    left, right = np.empty((len(values), last - first)), np.empty((last - first, tile.shape[1]))
    for k in range(len(left)):
        for i in range(len(right)):
            left[k, i] = values[k, np.uint64(first + i)]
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
