"""How far a state is from the optimality conditions, and which rows keep it there.

A row's urgency has two lines, for rising and for falling. It is settled if both are negative.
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
from svmlab.compiled import ZERO, compiled
from svmlab.team import SHORTEST_CHUNK, Team


@compiled
def survey(state: Array, geometry: Geometry) -> tuple[float, Array, int]:
    """The largest violation of optimality, each row's urgency, and the count of unsettled rows."""
    count = state.shape[2]
    slopes, urgency = np.empty((2, count)), np.empty((2, count), np.float32)
    gap, top, bottom = _levels(geometry, *_steepest(state, geometry, ZERO, count, slopes))
    return gap, urgency, _rank(slopes, top, bottom, ZERO, count, urgency)


def survey_together(state: Array, geometry: Geometry, team: Team) -> tuple[float, Array, int]:
    """`survey`, with its two passes over the rows shared among the team."""
    if (count := state.shape[2]) <= SHORTEST_CHUNK:
        return survey(state, geometry)
    slopes, urgency = np.empty((2, count)), np.empty((2, count), np.float32)
    extremes = team.by_chunk(
        lambda start, stop: _steepest(state, geometry, start, stop, slopes),
        count,
        2 * state.shape[1],
    )
    tops, bottoms = zip(*extremes, strict=True)
    gap, top, bottom = _levels(geometry, max(tops), min(bottoms))
    unsettled = team.by_chunk(
        lambda start, stop: _rank(slopes, top, bottom, start, stop, urgency), count, 1
    )
    return gap, urgency, sum(unsettled)


@compiled
def _steepest(
    state: Array, geometry: Geometry, start: int, stop: int, slopes: Array
) -> tuple[float, float]:
    """Fill in each row's steepest slope for a rise, and for a fall. Returns the extremes."""
    rise, fall = slopes[0, start:stop], slopes[1, start:stop]
    for t in range(rise.size):
        rise[t], fall[t] = -FAR, FAR
    for output in range(state.shape[1]):
        B, gradient = state[COEFFICIENTS, output, start:], state[GRADIENT, output, start:]
        lower, upper = state[LOWER, output, start:], state[UPPER, output, start:]
        for t in range(rise.size):
            slope = gradient[t]
            rise[t] = max(rise[t], slope if B[t] < upper[t] else -FAR)
            fall[t] = min(fall[t], slope if B[t] > lower[t] else FAR)
    if geometry == JOINT:
        for t in range(rise.size):
            rise[t], fall[t] = rise[t] - fall[t], fall[t] - rise[t]
    top, bottom = -FAR, FAR
    for t in range(rise.size):
        top, bottom = max(top, rise[t]), min(bottom, fall[t])
    return top, bottom


@compiled
def _levels(geometry: Geometry, top: float, bottom: float) -> tuple[float, float, float]:
    """The gap, and the slopes between which a row may still have to move."""
    if geometry is PAIRS:
        return top - bottom, top, bottom
    gap = max(top, -bottom, 0.0)
    return gap, gap / 4, -gap / 4


@compiled
def _rank(slopes: Array, top: float, bottom: float, start: int, stop: int, urgency: Array) -> int:
    unsettled = 0
    for t in range(np.uint64(start), np.uint64(stop)):
        up, down = slopes[0, t] - bottom, top - slopes[1, t]
        urgency[0, t], urgency[1, t] = up, down
        unsettled += max(up, down) >= 0
    return unsettled


@compiled
def unsettled_rows(urgency: Array, slack: float) -> Array:
    """The rows that are within `slack` of having to move."""
    rows, count = np.empty(urgency.shape[1] + 1, np.int64), 0
    for t in range(urgency.shape[1]):
        rows[count] = t
        count += max(urgency[0, t], urgency[1, t]) >= -slack
    return rows[:count]
