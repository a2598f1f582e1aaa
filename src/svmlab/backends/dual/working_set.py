"""Which rows to optimise next (Joachims, 1999; Wen et al., 2018)."""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.state import COEFFICIENTS, FAR, LOWER, UPPER
from svmlab.compiled import compiled, step
from svmlab.team import Team

_BINS = 255
_ROW_NANOSECONDS = 4


def select(
    state: Array, urgency: Array, gap: float, previous: Array, fresh: int, kept: int, team: Team
) -> Array:
    """Up to `kept` of the last set's free rows, newest first, and the `fresh` most urgent others.

    Keeping free rows stops consecutive sets from undoing each other's work. Uses up `urgency`.
    """
    staying = _free_rows(state, urgency, previous, kept)
    shortlists = team.by_chunk(
        lambda start, stop: _most_urgent(urgency, start, stop, gap, fresh),
        urgency.shape[1],
        _ROW_NANOSECONDS,
    )
    if len(shortlists) > 1:
        rows = np.concatenate(shortlists)
        shortlists = [rows[_most_urgent(urgency.take(rows, axis=1), 0, len(rows), gap, fresh)]]
    return np.concatenate([staying, *shortlists])


@compiled
def _free_rows(state: Array, urgency: Array, previous: Array, most: int) -> Array:
    """The last of the previous rows that are free. They lose their urgency, to be chosen once."""
    chosen, first = np.empty(most, np.int64), most
    for row in previous[::-1]:
        if first and _is_free(state, row):
            first -= 1
            chosen[first], urgency[0, row], urgency[1, row] = row, -FAR, -FAR
    return chosen[first:]


@compiled
def _most_urgent(urgency: Array, start: int, stop: int, gap: float, most: int) -> Array:
    """Half for rising and half for falling. A histogram finds them without sorting."""
    total, scale = stop - start, np.float32((_BINS - 1) / (1.25 * gap))
    chosen, bins, count = np.empty(most, np.int64), np.empty(total, np.uint8), 0
    for side in range(2):
        own = urgency[side, start:stop]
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


@step
def _is_free(state: Array, row: int) -> bool:
    for output in range(state.shape[1]):
        if state[LOWER, output, row] < state[COEFFICIENTS, output, row] < state[UPPER, output, row]:
            return True
    return False
