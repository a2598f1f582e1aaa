"""A point in the dual's box, and its sub-problems.

A state is one array, (4, outputs, rows), that compiled code can take whole. Its gradient is
T - BK, the direction in which the dual improves.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.compiled import compiled

COEFFICIENTS, GRADIENT, LOWER, UPPER = range(4)

# How coefficients may move: in opposite pairs, each on its own, or within a row.
# PAIRS is of another type, so that Numba compiles only the steps that a problem takes.
Geometry = int | None
PAIRS, BOX, JOINT = None, 1, 2

FAR = 1e30


@compiled
def take_rows(state: Array, rows: Array) -> Array:
    """The state of the sub-problem over these rows."""
    part = np.empty((4, state.shape[1], rows.size))
    for line in range(4):
        for output in range(state.shape[1]):
            for i in range(rows.size):
                part[line, output, i] = state[line, output, np.uint64(rows[i])]
    return part


@compiled
def put_back(state: Array, rows: Array, part: Array) -> tuple[Array, Array]:
    """Copy a sub-problem's coefficients into the state. Returns what moved, and its drop."""
    moved, count = np.empty(rows.size, np.int64), 0
    for i, row in enumerate(rows):
        for output in range(state.shape[1]):
            if part[COEFFICIENTS, output, i] != state[COEFFICIENTS, output, row]:
                moved[count] = i
                count += 1
                break
    drop = np.empty((state.shape[1], count))
    for k in range(count):
        i, row = moved[k], rows[moved[k]]
        for output in range(state.shape[1]):
            drop[output, k] = state[COEFFICIENTS, output, row] - part[COEFFICIENTS, output, i]
            state[COEFFICIENTS, output, row] = part[COEFFICIENTS, output, i]
        moved[k] = row
    return moved[:count], drop
