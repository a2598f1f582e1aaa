"""Rows scaled for a formula, and the sizes that their kernel values are rounded against."""

import math

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels.rows import Rows, scale_rows
from svmlab.kernels.tiles import GAUSSIAN, LINEAR, POLYNOMIAL, SIGMOID, TRIANGULAR, Formula
from svmlab.runtime.compiled import compiled, internal

SINGLE_ROUNDOFF, DOUBLE_ROUNDOFF = 2.0**-24, 2.0**-53
LONG = 1e4
"""Past this norm, a short distance is lost in the rounding of the inner product."""

_INFINITY_BITS = np.float64(np.inf).view(np.uint64)


@compiled
def scale_for(
    formula: Formula, source: Rows, rows: Array, centre: Array, norms: Array, memory: Array
) -> Rows:
    """Some rows, centred and scaled, at the precision of `norms`, which it fills.

    Dense rows go to `memory` unless it is empty. Only NumPy's own arrays get huge pages.
    """
    is_distance = formula.code in (GAUSSIAN, TRIANGULAR)
    scale = math.sqrt(2 * formula.gamma) if is_distance else 1.0
    return scale_rows(source, rows, centre, scale, norms, memory)


@compiled
def magnitudes_of(formula: Formula, norms: Array) -> tuple[Array, float]:
    """Each row's magnitude, and the largest, which is infinite if products could overflow.

    A kernel value on this row is wrong by about its magnitude times the unit roundoff.
    """
    code, gamma, coef0, power, offset, careful = formula
    magnitudes, longest = np.empty(norms.size), _largest(norms)
    for i in range(norms.size):
        square = 2.0 * norms[i]
        if code == GAUSSIAN:
            cancelled = min(square, LONG) if careful else square
            magnitudes[i] = cancelled + min(2 * square, 1) + abs(offset + 1)
            continue
        reach = math.sqrt(square) * math.sqrt(2 * longest)  # bounds |x.z|
        if code == LINEAR:
            size = reach
        elif code == SIGMOID:
            size = 2 * (gamma * reach + abs(coef0))
        elif code == POLYNOMIAL:
            size = (1 + power) * (gamma * reach + abs(coef0)) ** power
        else:
            size = 100 * (2 * reach) ** (power / 2)
        magnitudes[i] = size + abs(offset)
    is_in_range = longest < (1e15 if norms.itemsize == 4 else 1e150)
    return magnitudes, _largest(magnitudes) if is_in_range else math.inf


@internal
def _largest(values: Array) -> float:
    """Of values from 0 up. Comparing their bits vectorises, and counts NaN as infinite."""
    bits = np.uint64(0)
    for i in range(values.size):
        bits = max(bits, np.float64(values[i]).view(np.uint64))
    return np.uint64(min(bits, _INFINITY_BITS)).view(np.float64)
