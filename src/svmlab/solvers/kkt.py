"""The Karush-Kuhn-Tucker (KKT) conditions: whether a state is optimal, and which rows are not.

A coefficient below its upper bound could rise, and one above its lower bound could fall. Let `up`
be the largest gradient among the first kind, and `down` the smallest among the second. These are
m and M in Fan, Chen and Lin (2005).

- Coefficients that are tied by an equality move in opposite pairs. A pair gains if up > down, so
  the optimum has up <= down, and the intercept lies between them.
- A coefficient that is tied to none moves alone, so the optimum has up <= 0 <= down.

The KKT violation is the amount by which that fails. Solvers stop when it is under `tol`.
"""

from functools import partial

import numpy as np

from svmlab.arrays import Array
from svmlab.runtime import costs
from svmlab.runtime.compiled import ZERO, compiled, internal
from svmlab.runtime.threads import SHORTEST_CHUNK, Context
from svmlab.solvers.state import COEFFICIENTS, GRADIENT, LOWER, UPPER, Equalities

BARRED = 1e30
"""Stands for infinity, which compiled arithmetic does not expect, where a bound bars a move."""


@internal
def up_slope(value: float, gradient: float, upper: float) -> float:
    return gradient if value < upper else -BARRED


@internal
def down_slope(value: float, gradient: float, lower: float) -> float:
    return gradient if value > lower else BARRED


@internal
def kkt_violation(up: float, down: float, are_tied: bool) -> float:
    """Positive if the conditions are violated. A negative value is their slack."""
    return up - down if are_tied else max(up, -down)


@internal
def is_active(up: float, down: float, top: float, bottom: float) -> bool:
    """The rule of shrinking: whether a row could still be part of a violating pair.

    `up` and `down` are the row's own, and `top` and `bottom` those of the whole problem.
    """
    return (up >= bottom) | (down <= top)


@compiled
def check_kkt(state: Array, equalities: Equalities) -> tuple[float, Array, int]:
    """The KKT test. Returns the largest violation, each row's, and the count of active rows.

    The second is (2, rows): by how much a row violates if it is raised, and if it is lowered.
    """
    count = state.shape[2]
    slopes, violations = np.empty((2, count)), np.empty((2, count), np.float32)
    up, down = _find_slopes(state, equalities, slopes, ZERO, count)
    violation, top, bottom = _active_range(up, down, equalities)
    return violation, violations, _violations(slopes, top, bottom, violations, ZERO, count)


def check_kkt_in_parallel(
    state: Array, equalities: Equalities, context: Context
) -> tuple[float, Array, int]:
    """`check_kkt`, with its two passes over many rows shared among the threads."""
    if (count := state.shape[2]) <= SHORTEST_CHUNK or equalities == 2:
        return check_kkt(state, equalities)
    slopes, violations = np.empty((2, count)), np.empty((2, count), np.float32)
    find = partial(_find_slopes, state, equalities, slopes)
    ups, downs = zip(*context.map_chunks(find, count, costs.KKT_ROW * state.shape[1]), strict=True)
    violation, top, bottom = _active_range(max(ups), min(downs), equalities)
    fill = partial(_violations, slopes, top, bottom, violations)
    return violation, violations, sum(context.map_chunks(fill, count, costs.KKT_ROW / 2))


@compiled
def active_set(violations: Array, slack: float) -> Array:
    """The rows that are within `slack` of having to move."""
    rows, count = np.empty(violations.shape[1] + 1, np.int64), 0
    for t in range(violations.shape[1]):
        rows[count] = t
        count += max(violations[0, t], violations[1, t]) >= -slack
    return rows[:count]


@compiled
def intercept(state: Array, equalities: int, group: int) -> float:
    """The Lagrange multiplier of one equality, for one output.

    As in LIBSVM, it is the mean gradient of the free support vectors or, if there are none,
    mid-way between up and down.
    """
    total, free, up, down = 0.0, 0, -BARRED, BARRED
    for t in range(state.shape[2]):
        value, gradient = state[COEFFICIENTS, 0, t], state[GRADIENT, 0, t]
        if group_of(state[UPPER, 0, t], equalities) == group:
            rise = up_slope(value, gradient, state[UPPER, 0, t])
            fall = down_slope(value, gradient, state[LOWER, 0, t])
            total, free = total + gradient * (rise == fall), free + (rise == fall)
            up, down = max(up, rise), min(down, fall)
    if free:
        return total / free
    return down if up == -BARRED else up if down == BARRED else (up + down) / 2


@internal
def group_of(upper: float, equalities: int) -> int:
    """Which equality ties a coefficient. Of two, the first ties the positive ones."""
    return (equalities == 2) & (upper <= 0)


@compiled
def _find_slopes(
    state: Array, equalities: Equalities, slopes: Array, start: int, stop: int
) -> tuple[float, float]:
    """Fill in each row's own up and down, and return the extremes over these rows."""
    ups, downs = slopes[0, start:stop], slopes[1, start:stop]
    for t in range(ups.size):
        ups[t], downs[t] = -BARRED, BARRED
    for output in range(state.shape[1]):
        B, gradient = state[COEFFICIENTS, output, start:], state[GRADIENT, output, start:]
        lower, upper = state[LOWER, output, start:], state[UPPER, output, start:]
        for t in range(ups.size):
            ups[t] = max(ups[t], up_slope(B[t], gradient[t], upper[t]))
            downs[t] = min(downs[t], down_slope(B[t], gradient[t], lower[t]))
    if state.shape[1] > 1:  # a row's outputs are tied to each other, and to no other row
        for t in range(ups.size):
            ups[t] = kkt_violation(ups[t], downs[t], True)
            downs[t] = -ups[t]
    if equalities is not None and equalities == 2:  # one test then covers both signs
        levels = intercept(state, equalities, ZERO), intercept(state, equalities, ZERO + 1)
        for t in range(ups.size):
            level = levels[int(group_of(state[UPPER, 0, t], equalities))]
            ups[t], downs[t] = ups[t] - level, downs[t] - level
    up, down = -BARRED, BARRED
    for t in range(ups.size):
        up, down = max(up, ups[t]), min(down, downs[t])
    return up, down


@compiled
def _active_range(up: float, down: float, equalities: Equalities) -> tuple[float, float, float]:
    """The violation, and the slopes between which a row may still have to move.

    With no equality that range would be just zero. It is widened by a quarter of the violation,
    since the gradients are still moving by about that much.
    """
    violation = kkt_violation(up, down, equalities is not None)
    if equalities is not None:
        return violation, up, down
    violation = max(violation, 0.0)
    return violation, violation / 4, -violation / 4


@compiled
def _violations(slopes: Array, top: float, bottom: float, out: Array, start: int, stop: int) -> int:
    """Write each row's two violations to `out`, and count the active rows."""
    active = 0
    for t in range(np.uint64(start), np.uint64(stop)):
        out[0, t], out[1, t] = slopes[0, t] - bottom, top - slopes[1, t]
        active += is_active(slopes[0, t], slopes[1, t], top, bottom)
    return active
