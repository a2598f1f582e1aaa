"""Working-set selection: which rows to optimise next (Joachims, 1999; Wen et al., 2018)."""

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels.matrix import KernelMatrix
from svmlab.runtime import costs
from svmlab.runtime.compiled import compiled, internal
from svmlab.runtime.threads import Context
from svmlab.solvers.kkt import BARRED
from svmlab.solvers.state import COEFFICIENTS, LOWER, UPPER

FEWEST_FRESH, _MOST_FRESH, _MOST_KEPT = 128, 512, 512
_BINS = 255


def select(
    state: Array,
    violations: Array,
    violation: float,
    previous: Array,
    fresh: int,
    K: KernelMatrix,
    context: Context,
) -> Array:
    """The last set's free rows, newest first, and the `fresh` others that violate most.

    Keeping free rows stops consecutive sets from undoing each other's work. Overwrites
    `violations`.
    """
    half = K.largest_block // 2
    kept, fresh = _free_rows(state, violations, previous, min(_MOST_KEPT, half)), min(fresh, half)
    shortlists = context.map_chunks(
        lambda start, stop: _most_violating(violations, start, stop, violation, fresh),
        len(K),
        2 * costs.KKT_ROW,
    )
    if len(shortlists) > 1:
        rows = np.concatenate(shortlists)
        best = _most_violating(violations.take(rows, axis=1), 0, len(rows), violation, fresh)
        shortlists = [rows[best]]
    return np.concatenate([kept, *shortlists])


def next_size(fresh: int, moved: int) -> int:
    """A fresh row costs its part of the block even if it stays, so the count follows the moves."""
    return min(max(8 * moved, FEWEST_FRESH), 2 * fresh, _MOST_FRESH)


@compiled
def _free_rows(state: Array, violations: Array, previous: Array, most: int) -> Array:
    """The last of the previous rows that are free. They are barred from being chosen again."""
    chosen, first = np.empty(most, np.int64), most
    for row in previous[::-1]:
        if first and _is_free(state, row):
            first -= 1
            chosen[first], violations[0, row], violations[1, row] = row, -BARRED, -BARRED
    return chosen[first:]


@compiled
def _most_violating(violations: Array, start: int, stop: int, violation: float, most: int) -> Array:
    """Half for rising and half for falling. The plain way sorts, but a histogram takes one pass."""
    total, scale = stop - start, np.float32((_BINS - 1) / (1.25 * violation))
    chosen, bins, count = np.empty(most, np.int64), np.empty(total, np.uint8), 0
    for side in range(2):
        own = violations[side, start:stop]
        for t in range(total):
            bins[t] = np.int32(min(max(_BINS - 1 - own[t] * scale, 0), _BINS))
        for row in chosen[:count]:
            bins[row - start] = _BINS
        histogram = np.zeros(_BINS, np.int64)
        for t in range(total):
            if bins[t] < _BINS:
                histogram[bins[t]] += 1
        wanted, cut = (most - count) // (2 - side), 0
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
                chosen[count] = start + t
                count += 1
    return chosen[:count]


@internal
def _is_free(state: Array, row: int) -> bool:
    for output in range(state.shape[1]):
        if state[LOWER, output, row] < state[COEFFICIENTS, output, row] < state[UPPER, output, row]:
            return True
    return False
