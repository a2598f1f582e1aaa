"""A point in the dual's box, and its sub-problems.

A state is one array, (4, outputs, rows), so that compiled code can take it whole. Its gradient is
targets - BK, the direction in which the dual improves. That is -y times LIBSVM's gradient.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.runtime.compiled import compiled

COEFFICIENTS, GRADIENT, LOWER, UPPER = range(4)

Equalities = int | None
"""The value of a problem's `Constraint`. None has a type of its own, so Numba compiles only the
steps that such a problem takes."""


@compiled
def take_rows(state: Array, rows: Array) -> Array:
    """The state of the sub-problem over these rows."""
    part = np.empty((4, state.shape[1], rows.size))
    for field in range(4):
        for output in range(state.shape[1]):
            for i in range(rows.size):
                part[field, output, i] = state[field, output, np.uint64(rows[i])]
    return part


@compiled
def put_back(state: Array, rows: Array, part: Array) -> tuple[Array, Array]:
    """Copy a sub-problem's coefficients into the state.

    Returns the rows that moved and their old less their new values. The gradient gains those rows
    of K with those weights.
    """
    moved, count = np.empty(rows.size, np.int64), 0
    for i, row in enumerate(rows):
        for output in range(state.shape[1]):
            if part[COEFFICIENTS, output, i] != state[COEFFICIENTS, output, row]:
                moved[count] = i
                count += 1
                break
    decrease = np.empty((state.shape[1], count))
    for k in range(count):
        i, row = moved[k], rows[moved[k]]
        for output in range(state.shape[1]):
            decrease[output, k] = state[COEFFICIENTS, output, row] - part[COEFFICIENTS, output, i]
            state[COEFFICIENTS, output, row] = part[COEFFICIENTS, output, i]
        moved[k] = row
    return moved[:count], decrease


@compiled
def warm_start(state: Array, targets: Array, lower: Array, upper: Array) -> bool:
    """Move a state into the box of a larger C. Returns whether it has any bounded support vector.

    If it has none, a larger C changes nothing. If most are bounded, they are likely to stay so, and
    all coefficients grow with C.
    """
    B, bounded, support = state[COEFFICIENTS], 0, 0
    for output in range(len(B)):
        for t in range(B.shape[1]):
            value = B[output, t]
            is_inside = (state[LOWER, output, t] < value) & (value < state[UPPER, output, t])
            bounded, support = bounded + ((value != 0) & ~is_inside), support + (value != 0)
    growth = (upper[0, 0] - lower[0, 0]) / (state[UPPER, 0, 0] - state[LOWER, 0, 0])
    for output in range(len(B)):
        for t in range(B.shape[1]):
            if 2 * bounded > support:
                value, low, high = B[output, t], lower[output, t], upper[output, t]
                grown = high if value == state[UPPER, output, t] else min(growth * value, high)
                B[output, t] = low if value == state[LOWER, output, t] else max(grown, low)
                product = targets[output, t] - state[GRADIENT, output, t]
                state[GRADIENT, output, t] = targets[output, t] - growth * product
            state[LOWER, output, t], state[UPPER, output, t] = lower[output, t], upper[output, t]
    return bounded > 0
