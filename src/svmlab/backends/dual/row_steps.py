"""Exact minimisation over one row's coefficients, and sweeps of it.

Alone, a coefficient takes a clipped Newton step (Hsieh et al., 2008). In a joint problem the row's
Newton point is projected onto its box and its zero sum, which covers Crammer-Singer (Keerthi et
al., 2008) and Weston-Watkins (Wang and Scott, 2021) alike.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.state import COEFFICIENTS, FAR, GRADIENT, LOWER, UPPER
from svmlab.compiled import compiled, step
from svmlab.kernels.rows import Rows, add_row, dot_row, zero_vectors

_TARGET = 4  # a fifth line of the one-row scratch, for the result


@step
def _widened(row: Array, c: int, top: float, bottom: float) -> tuple[float, float]:
    """The steepest gradient that a rise could follow, and a fall, now with entry `c` as well."""
    value, slope = row[COEFFICIENTS, c], row[GRADIENT, c]
    top = max(top, slope if value < row[UPPER, c] else -FAR)
    return top, min(bottom, slope if value > row[LOWER, c] else FAR)


@step
def _clipped_step(value: float, slope: float, lower: float, upper: float, bend: float) -> float:
    return min(max(value + slope / bend, lower), upper)


@step
def _solve_row(row: Array, count: int, bend: float, top: float, bottom: float) -> None:
    """Write the best values of a row's first `count` coefficients to its target line."""
    value, lower, upper = row[COEFFICIENTS, 0], row[LOWER, 0], row[UPPER, 0]
    if row.shape[1] == 1:
        row[_TARGET, 0] = _clipped_step(value, row[GRADIENT, 0], lower, upper, bend)
    else:
        _project(row, count, bend, top, bottom)


@step
def _project(row: Array, count: int, bend: float, top: float, bottom: float) -> None:
    """Find the level at which the clipped steps sum to zero, by safeguarded Newton iteration."""
    level, size = (top + bottom) / 2, min((top - bottom) / bend, row[UPPER, 0] - row[LOWER, 0])
    for c in range(count):
        size += abs(row[COEFFICIENTS, c])
    negligible = 1e-13 * size
    for _ in range(60):
        total, free = 0.0, 0
        for c in range(count):
            value, lower, upper = row[COEFFICIENTS, c], row[LOWER, c], row[UPPER, c]
            target = _clipped_step(value, row[GRADIENT, c] - level, lower, upper, bend)
            # A crumb of rounding beside a bound would look like room to move, for ever.
            target = lower if target < lower + negligible else target
            target = upper if target > upper - negligible else target
            row[_TARGET, c], total = target, total + (target - value)
            free += lower < target < upper
        if abs(total) <= count * negligible:
            return
        bottom, top = (level, top) if total > 0 else (bottom, level)
        newton = level + total * bend / free if free else FAR
        if newton == level:
            break
        level = newton if bottom < newton < top else (top + bottom) / 2
    for c in range(count):  # a flat row has no exact level, so those at the level take the rest
        if abs(row[GRADIENT, c] - level) <= 4 * bend * size + 1e-12 * abs(level):
            before = row[_TARGET, c]
            row[_TARGET, c] = min(max(before - total, row[LOWER, c]), row[UPPER, c])
            total += row[_TARGET, c] - before


@step
def _shuffle(order: Array, count: int, seed: int) -> None:
    bits = np.uint64(seed)
    for at in range(count):
        bits = bits * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((bits >> np.uint64(32)) * np.uint64(at + 1)) >> np.uint64(32)
        order[at], order[other] = order[other], order[at]


@compiled
def row_steps(K: Array, state: Array, gap: float, goal: float, most: int, shrink_at: int) -> int:
    """Sweep a stored block until the gap is under `goal`, or only `shrink_at` rows still move."""
    count, outputs = len(K), state.shape[1]
    row, order, steps = np.empty((5, outputs)), np.arange(count), 0
    for sweep in range(most):
        _shuffle(order, count, steps + sweep)
        worst, near = 0.0, 0
        for t in order:
            top, bottom = -FAR, FAR
            for c in range(outputs):
                for line in range(4):
                    row[line, c] = state[line, c, t]
                top, bottom = _widened(row, c, top, bottom)
            violation = max(top, -bottom) if outputs == 1 else top - bottom
            worst, near = max(worst, violation), near + (violation >= -gap / 4)
            if violation < max(goal / 2, gap / 8):
                continue
            _solve_row(row, outputs, max(K[t, t], 1e-12), top, bottom)
            for c in range(outputs):
                change = row[_TARGET, c] - row[COEFFICIENTS, c]
                if change:
                    state[COEFFICIENTS, c, t] = row[_TARGET, c]
                    for other in range(count):
                        state[GRADIENT, c, other] -= change * K[t, other]
            steps += 1
        gap = worst
        if worst < goal or steps >= most or near < shrink_at:
            break
    return steps


@compiled
def feature_steps(
    A: Rows,
    bends: Array,
    offset: float,
    state: Array,
    gap: float,
    goal: float,
    most: int,
    seed: int,
) -> int:
    """Sweep rows of features, tracking the change in the weights instead of in the gradient.

    A coefficient that is pinned to a bound by more than a share of the last sweep's worst violation
    is not visited again. The state's gradient is left as it was.
    """
    outputs, count = state.shape[1], state.shape[2]
    weights, bias = zero_vectors(A, outputs), np.zeros(outputs)
    by_row = np.empty((count, outputs, 4))  # a row's values together, since visits are at random
    live, classes = np.full(count, outputs), np.empty((count, outputs), np.int16)
    for first in range(0, count, 64):
        for c in range(outputs):
            for t in range(first, min(first + 64, count)):
                classes[t, c] = c
                for line in range(4):
                    by_row[t, c, line] = state[line, c, t]
    row, order = np.empty((5, outputs)), np.arange(count)
    active, steps, pinned = count, 0, gap / 4
    while steps < most and active:
        _shuffle(order, active, seed + steps)
        worst, kept = 0.0, 0
        for t in order[:active]:
            top, bottom = -FAR, FAR
            for k in range(live[t]):
                c = classes[t, k]
                for line in range(4):
                    row[line, k] = by_row[t, c, line]
                row[GRADIENT, k] -= dot_row(A, t, weights, c) + bias[c]
                top, bottom = _widened(row, k, top, bottom)
            violation = max(top, -bottom) if outputs == 1 else top - bottom
            if violation < -pinned:
                continue
            order[kept], kept, worst = t, kept + 1, max(worst, violation)
            if live[t] > 2:
                above, below = top + pinned / 4, bottom - pinned / 4
                live[t] = _drop_pinned(row, classes[t], live[t], above, below)
            if violation < goal / 100:
                continue
            _solve_row(row, live[t], bends[t], top, bottom)
            for k in range(live[t]):
                c, change = classes[t, k], row[_TARGET, k] - row[COEFFICIENTS, k]
                if change:
                    by_row[t, c, COEFFICIENTS] = row[_TARGET, k]
                    add_row(A, t, change, weights, c)
                    bias[c] += offset * change
        steps, active, pinned = steps + active, kept, worst / 16
        if worst < goal:
            break
    for t in range(count):
        for c in range(outputs):
            state[COEFFICIENTS, c, t] = by_row[t, c, COEFFICIENTS]
    return steps


@step
def _drop_pinned(row: Array, classes: Array, count: int, above: float, below: float) -> int:
    """Forget the classes whose gradient lies outside what any other could trade with."""
    kept = 0
    for k in range(count):
        if below <= row[GRADIENT, k] <= above:
            classes[kept] = classes[k]
            for line in range(4):
                row[line, kept] = row[line, k]
            kept += 1
    return kept
