"""A point in the dual's box, and how far it is from the optimality conditions.

A state is one array, (4, outputs, rows), so that a sub-problem is one `take`. Its gradient is
T - BK, the direction in which the dual improves.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.compiled import compiled, step

COEFFICIENTS, GRADIENT, LOWER, UPPER = range(4)

# How coefficients may move: in opposite pairs, each on its own, or within a row.
PAIRS, BOX, JOINT = range(3)

FAR = 1e30


@compiled
def survey(state: Array, geometry: int) -> tuple[float, Array, int]:
    """The largest violation of optimality, each row's urgency, and the count of unsettled rows.

    Urgency has two lines, for rising and for falling. A row is settled if both are negative.
    """
    count = state.shape[2]
    rise, fall = np.full(count, -FAR), np.full(count, FAR)
    for output in range(state.shape[1]):
        coefficients, gradient = state[COEFFICIENTS, output], state[GRADIENT, output]
        lower, upper = state[LOWER, output], state[UPPER, output]
        for t in range(count):
            slope = gradient[t]
            rise[t] = max(rise[t], slope if coefficients[t] < upper[t] else -FAR)
            fall[t] = min(fall[t], slope if coefficients[t] > lower[t] else FAR)
    if geometry == JOINT:
        for t in range(count):
            rise[t], fall[t] = rise[t] - fall[t], fall[t] - rise[t]
    top, bottom = _extremes(rise, fall)
    gap = top - bottom
    if geometry != PAIRS:
        gap = max(top, -bottom, 0.0)
        top, bottom = gap / 4, -gap / 4

    urgency, unsettled = np.empty((2, count), np.float32), 0
    for t in range(count):
        up, down = rise[t] - bottom, top - fall[t]
        urgency[0, t], urgency[1, t] = up, down
        unsettled += max(up, down) >= 0
    return gap, urgency, unsettled


@step
def _extremes(rise: Array, fall: Array) -> tuple[float, float]:
    top, bottom = -FAR, FAR
    for t in range(rise.size):
        top, bottom = max(top, rise[t]), min(bottom, fall[t])
    return top, bottom


@compiled
def unsettled_rows(urgency: Array, slack: float) -> Array:
    """The rows that are within `slack` of having to move."""
    rows, count = np.empty(urgency.shape[1] + 1, np.int64), 0
    for t in range(urgency.shape[1]):
        rows[count] = t
        count += max(urgency[0, t], urgency[1, t]) >= -slack
    return rows[:count]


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
