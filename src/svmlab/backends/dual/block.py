"""A problem whose kernel is in memory, solved without returning to Python.

Once few rows are unsettled, they are copied into a smaller block and solved there (shrinking). The
blocks form a stack, and each that is finished updates the gradient of the one below.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.optimality import survey, unsettled_rows
from svmlab.backends.dual.pair_steps import pair_steps
from svmlab.backends.dual.row_steps import row_steps
from svmlab.backends.dual.state import GRADIENT, PAIRS, Geometry, put_back, take_rows
from svmlab.compiled import ZERO, spliced, step
from svmlab.kernels.blocks import add_stored_rows, block_in, block_size, gather_rows, pad

SHRINK_SHARE = 0.3
SHRUNK_GAIN = 0.01
"""How far the unsettled rows are solved, relative to the gap of all rows."""

_SMALLEST_TO_SHRINK = 200
_BURST = 4  # steps for each row, after which the steps' own rounded gradient is renewed


@spliced
def descend_block(
    K: Array, state: Array, geometry: Geometry, goal: float, most: int, gaps: Array
) -> tuple[int, int]:
    """Step until the gap is under `goal`, or nothing moves, or `most` steps are taken.

    Returns the steps and the rounds. `gaps` gets the gap at each round, and ends with the last.
    """
    stack, steps, rounds, has_moved = [(K, state, np.empty(0, np.int64), goal)], 0, 0, True
    while True:
        K, state, rows, goal = stack[-1]
        gap, urgency, unsettled = survey(state, geometry)
        if len(stack) == 1:
            for later in range(min(rounds, gaps.size - 1), gaps.size):
                gaps[later] = gap
            rounds += 1
        shrink_at = int(SHRINK_SHARE * len(K)) if len(K) >= _SMALLEST_TO_SHRINK else 0
        if not (gap > goal and steps < most and has_moved):
            stack.pop()
            if not stack:
                return steps, rounds
            has_moved = _absorb(stack[-1][0], stack[-1][1], rows, state)
        elif unsettled < shrink_at:
            rows = unsettled_rows(urgency, np.float64(0))
            block = pad(block_in(np.empty(block_size(rows.size), K.dtype), rows.size))
            gather_rows(K, rows, rows, block)
            stack.append((block, take_rows(state, rows), rows, max(goal, SHRUNK_GAIN * gap)))
        else:
            burst = min(most - steps, _BURST * len(K))
            limits = gap, 0.95 * goal, burst, shrink_at * 9 // 10
            if geometry is PAIRS:
                taken = pair_steps(K, state, *limits)
            else:
                taken = row_steps(K, state, *limits)
            steps, has_moved = steps + taken, taken > 0


@step
def _absorb(K: Array, state: Array, rows: Array, part: Array) -> bool:
    moved, drop = put_back(state, rows, part)
    add_stored_rows(K, moved, drop, ZERO, len(K), state[GRADIENT])
    return moved.size > 0
