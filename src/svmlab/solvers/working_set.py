"""Working-set selection: which rows to optimise next (Joachims, 1999; Wen et al., 2018)."""

from functools import partial

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels.matrix import KernelMatrix
from svmlab.runtime.compiled import compiled, internal
from svmlab.runtime.costs import KKT_ROW
from svmlab.runtime.threads import Context
from svmlab.solvers.kkt import BARRED, intercept
from svmlab.solvers.state import COEFFICIENTS, LOWER, UPPER

_FEWEST_FRESH, _MOST_FRESH, _MOST_KEPT = 128, 512, 512
_BINS = 255


class WorkingSetSelector:
    """Each set is the last one's free rows, newest first, and the fresh rows that violate most.

    Keeping free rows stops consecutive sets from undoing each other's work.
    """

    def __init__(self, K: KernelMatrix, context: Context) -> None:
        self.K, self.context = K, context
        self.chosen, self.fresh = np.empty(0, np.int64), _FEWEST_FRESH

    def select(self, state: Array, violations: Array, violation: float) -> Array:
        """The next working set. This overwrites `violations`."""
        half = self.K.largest_block // 2
        kept = _free_rows(state, violations, self.chosen, min(_MOST_KEPT, half))
        shortlist = partial(most_violating, violation, min(self.fresh, half))
        lists = self.context.map_chunks(partial(shortlist, violations), len(self.K), 2 * KKT_ROW)
        if len(lists) > 1:
            rows = np.concatenate(lists)
            lists = [rows[shortlist(violations.take(rows, axis=1), 0, len(rows))]]
        self.chosen = np.concatenate([kept, *lists])
        return np.sort(self.chosen)

    def resize(self, moved: int) -> None:
        """A fresh row costs its kernel values even if it stays, so the count follows the moves."""
        self.fresh = min(max(8 * moved, _FEWEST_FRESH), 2 * self.fresh, _MOST_FRESH)


def sample_with_support(state: Array) -> Array:
    """A random quarter of the rows, and the support vectors so far."""
    is_drawn = np.random.default_rng(0).random(state.shape[2]) < 0.25
    return np.flatnonzero(is_drawn | (state[COEFFICIENTS, 0] != 0))


def near_margin(state: Array) -> Array:
    """The rows that are free or violate the margin, and 40% more that come closest to it."""
    B, gradient, lower, upper = state[:, 0]
    gradient = gradient - intercept(state, 1, 0)
    violations = np.where(B == lower, gradient, np.where(B == upper, -gradient, np.inf))
    count = min(len(B), 2 + int(1.4 * np.count_nonzero(violations > 0)))
    return np.sort(np.argpartition(-violations, count - 1)[:count])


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
def most_violating(violation: float, most: int, violations: Array, start: int, stop: int) -> Array:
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
