"""Minimisation over one row's coefficients, for problems with no equality between rows.

Alone, a coefficient takes a clipped Newton step (Hsieh et al., 2008). In a joint problem the row's
Newton point is projected onto its box and its zero sum, which covers Crammer-Singer (Keerthi et
al., 2008) and Weston-Watkins (Wang and Scott, 2021) alike. Each step aims a little past the
minimum, which is successive over-relaxation (Mangasarian and Musicant, 1999).
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.runtime.compiled import internal
from svmlab.solvers.kkt import BARRED, down_slope, kkt_violation, up_slope
from svmlab.solvers.state import COEFFICIENTS, GRADIENT, LOWER, UPPER

RESULT = 4  # a row's scratch holds the state's four fields, and then its new coefficients
_OVERSHOOT = 1.3  # any factor under 2 converges


@internal
def with_slopes_of(row: Array, c: int, up: float, down: float) -> tuple[float, float]:
    """A row's up and down, as `kkt` defines them, now with its output `c` as well."""
    value, gradient = row[COEFFICIENTS, c], row[GRADIENT, c]
    up = max(up, up_slope(value, gradient, row[UPPER, c]))
    return up, min(down, down_slope(value, gradient, row[LOWER, c]))


@internal
def load_row(state: Array, t: int | np.integer, row: Array) -> tuple[float, float]:
    """Copy row t of the state into the scratch `row`. Returns its up and down."""
    up, down = -BARRED, BARRED
    for c in range(state.shape[1]):
        for field in range(4):
            row[field, c] = state[field, c, t]
        up, down = with_slopes_of(row, c, up, down)
    return up, down


@internal
def _clipped_step(
    value: float, gradient: float, lower: float, upper: float, curvature: float
) -> float:
    return min(max(value + gradient / curvature, lower), upper)


@internal
def solve_row(row: Array, count: int, curvature: float, up: float, down: float) -> None:
    """Write new values for a row's first `count` coefficients to its `RESULT`."""
    curvature /= _OVERSHOOT
    value, lower, upper = row[COEFFICIENTS, 0], row[LOWER, 0], row[UPPER, 0]
    if row.shape[1] == 1:
        row[RESULT, 0] = _clipped_step(value, row[GRADIENT, 0], lower, upper, curvature)
    else:
        _project(row, count, curvature, up, down)


@internal
def _project(row: Array, count: int, curvature: float, up: float, down: float) -> None:
    """Find the multiplier at which the clipped steps sum to zero, by safeguarded Newton steps."""
    level, size = (up + down) / 2, min((up - down) / curvature, row[UPPER, 0] - row[LOWER, 0])
    for c in range(count):
        size += abs(row[COEFFICIENTS, c])
    negligible, resolution = 1e-13 * size, 1e-15 * (up - down)
    for _ in range(60):
        total, free = 0.0, 0
        for c in range(count):
            value, lower, upper = row[COEFFICIENTS, c], row[LOWER, c], row[UPPER, c]
            target = _clipped_step(value, row[GRADIENT, c] - level, lower, upper, curvature)
            # A rounding error beside a bound would look like room to move, for ever.
            target = lower if target < lower + negligible else target
            target = upper if target > upper - negligible else target
            row[RESULT, c], total = target, total + (target - value)
            free += lower < target < upper
        if abs(total) <= count * negligible:
            return
        down, up = (level, up) if total > 0 else (down, level)
        newton = level + total * curvature / free if free else BARRED
        if newton == level:
            break
        level = newton if down < newton < up else (up + down) / 2
    for c in range(count):  # without curvature no level is exact, so those at it take the rest
        if abs(row[GRADIENT, c] - level) <= 4 * curvature * size + 1e-12 * abs(level) + resolution:
            before = row[RESULT, c]
            row[RESULT, c] = min(max(before - total, row[LOWER, c]), row[UPPER, c])
            total += row[RESULT, c] - before


@internal
def shuffle(order: Array, count: int, seed: int) -> None:
    bits = np.uint64(seed)
    for at in range(count):
        bits = bits * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((bits >> np.uint64(32)) * np.uint64(at + 1)) >> np.uint64(32)
        order[at], order[other] = order[other], order[at]


def row_steps(
    _: None, K: Array, state: Array, violation: float, tol: float, most: int, few: int
) -> int:
    """Passes over a block in memory, until within `tol` or only `few` rows are active."""
    count, outputs = len(K), state.shape[1]
    row, order, steps = np.empty((5, outputs)), np.arange(count), 0
    for epoch in range(most):
        shuffle(order, count, steps + epoch)
        worst, active = 0.0, 0
        for t in order:
            up, down = load_row(state, t, row)
            own = kkt_violation(up, down, outputs > 1)
            worst, active = max(worst, own), active + (own >= -violation / 4)
            if own < max(tol / 2, violation / 8):
                continue
            solve_row(row, outputs, max(K[t, t], 1e-12), up, down)
            for c in range(outputs):
                change = row[RESULT, c] - row[COEFFICIENTS, c]
                if change:
                    state[COEFFICIENTS, c, t] = row[RESULT, c]
                    for other in range(count):
                        state[GRADIENT, c, other] -= change * K[t, other]
            steps += 1
        violation = worst
        if worst < tol or steps >= most or active < few:
            break
    return steps
