"""Which rows to optimise next (Joachims, 1999; Wen et al., 2018)."""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.state import COEFFICIENTS, LOWER, UPPER
from svmlab.compiled import compiled, step

_BINS = 255


@compiled
def select(
    state: Array, urgency: Array, gap: float, previous: Array, fresh: int, kept: int
) -> Array:
    """Up to `kept` of the last set's free rows, newest first, and the `fresh` most urgent others.

    Keeping free rows stops consecutive sets from undoing each other's work.
    """
    total = urgency.shape[1]
    chosen, taken, count = np.empty(fresh + kept, np.int64), np.zeros(total, np.bool_), 0
    for row in previous[::-1]:
        if count < kept and _is_free(state, row):
            count += 1
            chosen[kept - count], taken[row] = row, True
    first, count = kept - count, kept

    # A histogram finds the most urgent rows of each side without sorting.
    bins, scale = np.empty(total, np.uint8), np.float32((_BINS - 1) / (1.25 * gap))
    for side in range(2):
        for t in range(total):
            depth = min(max(_BINS - 1 - urgency[side, t] * scale, 0), _BINS)
            bins[t] = _BINS if taken[t] else np.int32(depth)
        histogram = np.zeros(_BINS, np.int64)
        for t in range(total):
            if bins[t] < _BINS:
                histogram[bins[t]] += 1
        wanted, cut = (chosen.size - count) // (2 - side), 0
        while cut < _BINS - 1 and histogram[cut] < wanted:
            wanted -= histogram[cut]
            cut += 1
        # Ties are thinned evenly, since neighbouring rows are often alike.
        credit, ties = 0, max(histogram[cut], wanted)
        for t in range(total):
            if bins[t] <= cut:
                if bins[t] == cut:
                    credit += wanted
                    if credit < ties:
                        continue
                    credit -= ties
                chosen[count], taken[t] = t, True
                count += 1
    return chosen[first:count]


@step
def _is_free(state: Array, row: int) -> bool:
    for output in range(state.shape[1]):
        if state[LOWER, output, row] < state[COEFFICIENTS, output, row] < state[UPPER, output, row]:
            return True
    return False
