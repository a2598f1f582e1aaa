"""Sequential minimal optimisation with second-order pair selection (Fan, Chen and Lin, 2005).

Each step raises the coefficient with the steepest gradient and lowers the partner that gains most,
which keeps their sum. Both searches are branch-free: a row's number rides in the low bits of its
score, so that one vectorised maximum finds the score and the row together.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.state import COEFFICIENTS, FAR, GRADIENT, LOWER, UPPER
from svmlab.compiled import ZERO, step
from svmlab.kernels.blocks import add_stored_rows

_ROW_BITS = 2047  # covers kernels.blocks.LARGEST_BLOCK
_RUNAWAY = 1e18  # an unbounded dual gets here; past it, scores overflow and FAR bars no row


@step
def pair_steps(K: Array, state: Array, gap: float, goal: float, most: int, shrink_at: int) -> int:
    """Step until the gap is under `goal`, or only `shrink_at` rows are unsettled."""
    count, width, real = K.shape[0], K.shape[1], K.dtype.type
    a, lower, upper = state[COEFFICIENTS, 0], state[LOWER, 0], state[UPPER, 0]
    zero, two, far = real(0), real(2), real(FAR)
    g, diagonal = np.empty(width, K.dtype), np.empty(width, K.dtype)
    no_rise, no_fall = np.empty(width, K.dtype), np.empty(width, K.dtype)
    for t in range(count, width):  # the padding can never move
        g[t], diagonal[t], no_rise[t], no_fall[t] = zero, zero, far, far
    change, top, size = np.empty((1, count)), -FAR, 1e-25
    for t in range(count):
        top = max(top, state[GRADIENT, 0, t] if a[t] < upper[t] else -FAR)
    for t in range(count):
        g[t], change[0, t], diagonal[t] = state[GRADIENT, 0, t] - top, a[t], K[t, t]
        no_rise[t], no_fall[t] = far * (a[t] >= upper[t]), far * (a[t] <= lower[t])
        size = max(size, abs(diagonal[t]), abs(K[0, t]))
    unit, flat = real(1 / size), real(1e-12)

    i, j, steps, move, floor = 0, 0, 0, zero, real(-2 * gap)
    next_look = count // 4
    while steps < most:
        key = np.int32(0)
        for t in range(width):
            g[t] -= move * (K[i, t] - K[j, t])
            key = max(key, _key(max(g[t] - floor - no_rise[t], zero), t))
        i = int(key & _ROW_BITS)
        if no_rise[i]:  # no row stands out, so this may even be padding
            break
        steepest, own = g[i], diagonal[i]
        key, widest = np.int32(0), np.int32(0)
        for t in range(width):
            lead = max(steepest - g[t] - no_fall[t], zero)
            curvature = max((own + diagonal[t] - two * K[i, t]) * unit, flat)
            key = max(key, _key(lead * lead / curvature, t))
            widest = max(widest, np.float32(lead).view(np.int32))
        j, spread = int(key & _ROW_BITS), np.int32(widest).view(np.float32)
        if key <= _ROW_BITS or no_fall[j] or spread > _RUNAWAY or (steps and spread < goal):
            break
        if steps >= next_look:
            next_look += max(count // 4, steps // 4)
            if _unsettled(g, no_rise, no_fall, steepest, steepest - spread) < shrink_at:
                break

        bend = np.float64(own) + diagonal[j] - 2.0 * K[i, j]
        room_i, room_j = upper[i] - a[i], a[j] - lower[j]
        length = min((steepest - g[j]) / max(bend, 1e-30 * size), room_i, room_j)
        a[i] = upper[i] if length == room_i else a[i] + length
        a[j] = lower[j] if length == room_j else a[j] - length
        for t in (i, j):
            no_rise[t], no_fall[t] = far * (a[t] >= upper[t]), far * (a[t] <= lower[t])
        move, floor = real(length), steepest - two * spread
        steps += 1

    for t in range(count):
        change[0, t] -= a[t]
    add_stored_rows(K, np.arange(count), change, ZERO, count, state[GRADIENT])
    return steps


@step
def _key(score: float, row: int) -> np.int32:
    return np.int32((np.float32(score).view(np.int32) & np.int32(~_ROW_BITS)) | np.int32(row))


@step
def _unsettled(g: Array, no_rise: Array, no_fall: Array, top: float, bottom: float) -> int:
    count = 0
    for t in range(g.size):
        count += (g[t] - no_rise[t] >= bottom) | (g[t] + no_fall[t] <= top)
    return count
