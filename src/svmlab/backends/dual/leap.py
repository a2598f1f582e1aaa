"""A long step along the way that many short ones have gone.

Where K is nearly singular, single steps zigzag down a valley. Their sum points along it, and an
exact line search in that direction saves many more of them. It is the pattern move of Hooke and
Jeeves (1961).
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.state import (
    COEFFICIENTS,
    FAR,
    GRADIENT,
    JOINT,
    LOWER,
    PAIRS,
    UPPER,
    Geometry,
)
from svmlab.compiled import ZERO, step
from svmlab.kernels.blocks import add_stored_rows

_MOST_BOUNDS = 8
_LONGEST = 1e4  # times the direction, whose rounding must stay small in the zero sums


@step
def leap(K: Array, state: Array, earlier: Array, geometry: Geometry) -> None:
    """Go on from the `earlier` state through this one, and along the bounds that this meets."""
    for _ in range(_MOST_BOUNDS):
        if not _search_line(K, state, _direction(state, earlier, geometry)):
            break


@step
def _search_line(K: Array, state: Array, direction: Array) -> bool:
    """Move to the minimum or the first bound. Returns whether it was a bound."""
    outputs, count = state.shape[1], state.shape[2]
    products = np.zeros((outputs, count))
    add_stored_rows(K, np.arange(count), direction, ZERO, count, products)
    slope, bend, reach = 0.0, 0.0, FAR
    for c in range(outputs):
        for t in range(count):
            slope += direction[c, t] * state[GRADIENT, c, t]
            bend += direction[c, t] * products[c, t]
            reach = min(reach, _reach(state, c, t, direction[c, t]))
    length = min(reach, slope / bend if bend > 0 else FAR, _LONGEST)
    if slope <= 0 or length <= 0:
        return False
    for c in range(outputs):
        for t in range(count):
            way = direction[c, t]
            if _reach(state, c, t, way) <= length * (1 + 1e-12):
                state[COEFFICIENTS, c, t] = state[UPPER if way > 0 else LOWER, c, t]
            else:
                state[COEFFICIENTS, c, t] += length * way
            state[GRADIENT, c, t] -= length * products[c, t]
    return length == reach


@step
def _direction(state: Array, earlier: Array, geometry: Geometry) -> Array:
    """The change since then, less what has met a bound, and balanced as the geometry needs."""
    direction = np.empty((state.shape[1], state.shape[2]))
    for c in range(state.shape[1]):
        for t in range(state.shape[2]):
            way = state[COEFFICIENTS, c, t] - earlier[COEFFICIENTS, c, t]
            direction[c, t] = way if _reach(state, c, t, way) > 0 else 0
    if geometry is PAIRS:
        _cancel_sum(direction[0])
    elif geometry == JOINT:
        for t in range(state.shape[2]):
            _cancel_sum(direction[:, t])
    return direction


@step
def _cancel_sum(ways: Array) -> None:
    total, moving = 0.0, 0
    for way in ways:
        total, moving = total + way, moving + (way != 0)
    for at in range(ways.size):
        ways[at] -= total / moving if ways[at] else 0


@step
def _reach(state: Array, c: int, t: int, way: float) -> float:
    """How many times a coefficient can go this way before it meets its bound."""
    room = state[UPPER if way > 0 else LOWER, c, t] - state[COEFFICIENTS, c, t]
    return room / way if way else np.inf
