"""Which points of a grid to score, and in what order. Only their scores decide, never a clock.

Over C and gamma, the good scores lie along a ridge, where a smaller gamma needs a larger C. Most of
a grid's time goes to large C and large gamma, far from it. So the climb starts in the middle and
moves to a better neighbour until there is none.

Points come in batches of one gamma, since those share each fold's kernel values.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

import numpy as np

from svmlab.arrays import Array

Batch = list[int]
"""Positions in the grid's list of points."""
Steps = tuple[tuple[int, int], ...]

USUAL_POINTS = 14
"""About how many a climb over both axes tries."""

# Each step is in C and in gamma. The first move that gains is taken, so the others cost nothing.
_START = ((-1, 0), (0, 0), (1, 0))
_ALONG_THE_RIDGE = ((1, -1), (2, -1), (3, -1))
_MOVES = (((-1, 0),), _ALONG_THE_RIDGE, ((-1, 1), (0, 1)), ((1, 0),), ((0, -1),))
_LEAP = ((0, -2), (2, -2), (3, -2), (4, -2))  # the first is to a much smoother model
_LEVEL = 4e-3  # of the score; a ridge that falls by less may well rise again
_LEAST_GAIN = 5e-4  # of the score; smaller gains would lead on and on into large C


def climbs(planes: Iterable[Array], scores: Array, chance: float | None) -> Iterator[Batch]:
    """Climb these planes in step. The caller fills in each batch's `scores` before the next.

    A plane holds positions, by C and gamma. `scores` is points by folds. `chance` is the score of
    a model that has learnt nothing, if that is known.
    """
    for batches in zip_longest(*(_Climb(plane, scores).run(chance) for plane in planes)):
        yield list(chain.from_iterable(filter(None, batches)))


class _Climb:
    def __init__(self, plane: Array, scores: Array) -> None:
        self.plane, self.scores, self.asked = plane, scores, set[int]()

    def run(self, chance: float | None) -> Iterator[Batch]:
        middle = (np.array(self.plane.shape) - 1) // 2
        yield from self._ask(self._around(middle, _START))
        yield from self._ascend()
        # Where no model has learnt anything, as when all predict the commonest class, there is no
        # slope to follow. So look along every gamma, at ever larger C.
        for row in self.plane[middle[0] :: 2]:
            if self._has_learnt(chance):
                return
            yield from self._ask(row)
            yield from self._ascend()

    def _ascend(self) -> Iterator[Batch]:
        while True:
            here = self._best()
            place, score = np.argwhere(self.plane == here)[0], self._mean(here)
            for steps in self._moves(place, score):
                yield from self._ask(self._around(place, steps))
                if not math.isclose(self._mean(self._best()), score, rel_tol=_LEAST_GAIN):
                    break
            else:
                return

    def _moves(self, place: Array, score: float) -> Iterator[Steps]:
        yield from _MOVES
        ahead = max(map(self._mean, self._around(place, _ALONG_THE_RIDGE)), default=-math.inf)
        if math.isclose(ahead, score, rel_tol=_LEVEL):
            yield _LEAP

    def _has_learnt(self, chance: float | None) -> bool:
        """Whether the best score is perfect, or above chance by more than its own noise."""
        folds, score = self.scores[self._best()], self._mean(self._best())
        if not math.isfinite(score) or score == 1:
            return score == 1
        if chance is None:  # models that predict one class all score exactly alike
            return 2 * [*map(self._mean, self.asked)].count(score) <= len(self.asked)
        return score > chance + max(3 * folds.std() / math.sqrt(len(folds)), _LEAST_GAIN * score)

    def _around(self, place: Array, steps: Steps) -> Array:
        """A step beyond an edge ends on it. A step to another gamma is void if there is none."""
        rows, columns = np.clip(place + np.array(steps), 0, np.array(self.plane.shape) - 1).T
        is_valid = (columns != place[1]) | (np.array(steps)[:, 1] == 0)
        return self.plane[rows[is_valid], columns[is_valid]]

    def _ask(self, points: Iterable[int]) -> Iterator[Batch]:
        if new := sorted(set(map(int, points)) - self.asked):
            self.asked.update(new)
            yield new

    def _best(self) -> int:
        return max(sorted(self.asked), key=self._mean)

    def _mean(self, point: int) -> float:
        mean = float(self.scores[point].mean())
        return -math.inf if math.isnan(mean) else round(mean, 12)
