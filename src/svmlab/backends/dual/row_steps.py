"""Minimisation over one row's coefficients, and sweeps of it.

Alone, a coefficient takes a clipped Newton step (Hsieh et al., 2008). In a joint problem the row's
Newton point is projected onto its box and its zero sum, which covers Crammer-Singer (Keerthi et
al., 2008) and Weston-Watkins (Wang and Scott, 2021) alike. Each step aims a little past the
minimum, which is successive over-relaxation (Mangasarian and Musicant, 1999).
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.state import COEFFICIENTS, FAR, GRADIENT, LOWER, UPPER
from svmlab.compiled import step

TARGET = 4  # a fifth line of the one-row scratch, for the result
_OVERSHOOT = 1.3  # any factor under 2 converges


@step
def widened(row: Array, c: int, top: float, bottom: float) -> tuple[float, float]:
    """The steepest gradient that a rise could follow, and a fall, now with entry `c` as well."""
    value, slope = row[COEFFICIENTS, c], row[GRADIENT, c]
    top = max(top, slope if value < row[UPPER, c] else -FAR)
    return top, min(bottom, slope if value > row[LOWER, c] else FAR)


@step
def violation_of(outputs: int, top: float, bottom: float) -> float:
    """How far a row is from its optimum. Below zero, it is how firmly its bounds hold it."""
    return max(top, -bottom) if outputs == 1 else top - bottom


@step
def _clipped_step(value: float, slope: float, lower: float, upper: float, bend: float) -> float:
    return min(max(value + slope / bend, lower), upper)


@step
def solve_row(row: Array, count: int, bend: float, top: float, bottom: float) -> None:
    """Write new values for a row's first `count` coefficients to its target line."""
    bend /= _OVERSHOOT
    value, lower, upper = row[COEFFICIENTS, 0], row[LOWER, 0], row[UPPER, 0]
    if row.shape[1] == 1:
        row[TARGET, 0] = _clipped_step(value, row[GRADIENT, 0], lower, upper, bend)
    else:
        _project(row, count, bend, top, bottom)


@step
def _project(row: Array, count: int, bend: float, top: float, bottom: float) -> None:
    """Find the level at which the clipped steps sum to zero, by safeguarded Newton iteration."""
    level, size = (top + bottom) / 2, min((top - bottom) / bend, row[UPPER, 0] - row[LOWER, 0])
    for c in range(count):
        size += abs(row[COEFFICIENTS, c])
    negligible, resolution = 1e-13 * size, 1e-15 * (top - bottom)
    for _ in range(60):
        total, free = 0.0, 0
        for c in range(count):
            value, lower, upper = row[COEFFICIENTS, c], row[LOWER, c], row[UPPER, c]
            target = _clipped_step(value, row[GRADIENT, c] - level, lower, upper, bend)
            # A crumb of rounding beside a bound would look like room to move, for ever.
            target = lower if target < lower + negligible else target
            target = upper if target > upper - negligible else target
            row[TARGET, c], total = target, total + (target - value)
            free += lower < target < upper
        if abs(total) <= count * negligible:
            return
        bottom, top = (level, top) if total > 0 else (bottom, level)
        newton = level + total * bend / free if free else FAR
        if newton == level:
            break
        level = newton if bottom < newton < top else (top + bottom) / 2
    for c in range(count):  # a flat row has no exact level, so those at the level take the rest
        if abs(row[GRADIENT, c] - level) <= 4 * bend * size + 1e-12 * abs(level) + resolution:
            before = row[TARGET, c]
            row[TARGET, c] = min(max(before - total, row[LOWER, c]), row[UPPER, c])
            total += row[TARGET, c] - before


@step
def shuffle(order: Array, count: int, seed: int) -> None:
    bits = np.uint64(seed)
    for at in range(count):
        bits = bits * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((bits >> np.uint64(32)) * np.uint64(at + 1)) >> np.uint64(32)
        order[at], order[other] = order[other], order[at]


@step
def row_steps(K: Array, state: Array, gap: float, goal: float, most: int, shrink_at: int) -> int:
    """Sweep a stored block until the gap is under `goal`, or only `shrink_at` rows still move."""
    count, outputs = len(K), state.shape[1]
    row, order, steps = np.empty((5, outputs)), np.arange(count), 0
    for sweep in range(most):
        shuffle(order, count, steps + sweep)
        worst, near = 0.0, 0
        for t in order:
            top, bottom = -FAR, FAR
            for c in range(outputs):
                for line in range(4):
                    row[line, c] = state[line, c, t]
                top, bottom = widened(row, c, top, bottom)
            violation = violation_of(outputs, top, bottom)
            worst, near = max(worst, violation), near + (violation >= -gap / 4)
            if violation < max(goal / 2, gap / 8):
                continue
            solve_row(row, outputs, max(K[t, t], 1e-12), top, bottom)
            for c in range(outputs):
                change = row[TARGET, c] - row[COEFFICIENTS, c]
                if change:
                    state[COEFFICIENTS, c, t] = row[TARGET, c]
                    for other in range(count):
                        state[GRADIENT, c, other] -= change * K[t, other]
            steps += 1
        gap = worst
        if worst < goal or steps >= most or near < shrink_at:
            break
    return steps
