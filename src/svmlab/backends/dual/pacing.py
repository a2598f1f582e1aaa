"""When a Newton step is worth its cost, and on which coefficients.

Costs are nanoseconds as estimated from sizes, so that no result depends on a clock.
"""

import math
from dataclasses import dataclass

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.newton import newton_step
from svmlab.backends.dual.state import COEFFICIENTS, JOINT, LOWER, UPPER, Geometry

_MOST_FREE = 800
_BYTES = 80  # of the budget, for each pair of free coefficients; a step takes half of them
_SAMPLE = 160
"""If more are free than can be afforded, a step on this many still takes some to their bounds."""


@dataclass
class Pacer:
    """Gives Newton steps up to as much time as single steps have had, while the end is far off."""

    K: Array
    geometry: Geometry
    goal: float
    memory: int
    widest: float = 0.0
    single_steps: int = 0
    spent: float = 0.0
    samples_pay: bool = True

    def follow(self, state: Array, steps: int, gap: float) -> None:
        """Perhaps improve a state that this many more single steps have left with this gap."""
        self.single_steps, self.widest = self.single_steps + steps, max(self.widest, gap)
        is_free, allowance = _free(state), self._allowance(gap)
        count = np.count_nonzero(is_free)
        most = min(_MOST_FREE, max(2 * _SAMPLE, (self.memory / _BYTES) ** 0.5))
        if count <= most and self._try(state, is_free, allowance):
            return
        if self.samples_pay and count > 2 * _SAMPLE:
            draws = np.random.default_rng(self.single_steps).random(len(self.K))
            if self._try(state, is_free & (draws < _SAMPLE / count), allowance):
                self.samples_pay = bool(count - np.count_nonzero(_free(state)) > _SAMPLE / 20)

    def _allowance(self, gap: float) -> float:
        elapsed = self.single_steps * (60 + len(self.K) * self.K.itemsize / 25)
        digits_gained, digits_left = math.log(3 * self.widest / gap), math.log(gap / self.goal)
        return min(elapsed - self.spent, elapsed * digits_left / digits_gained / 4)

    def _try(self, state: Array, chosen: Array, allowance: float) -> bool:
        count = int(np.count_nonzero(chosen))
        movers = count - int(chosen.any(axis=0).sum()) if self.geometry == JOINT else count
        cost = 1e5 + 3 * count**2 + 3 * movers**2 + movers**3 / 50
        if movers < 2 or cost > allowance:
            return False
        self.spent += cost
        newton_step(self.K, state, chosen, self.geometry)
        return True


def _free(state: Array) -> Array:
    return (state[LOWER] < state[COEFFICIENTS]) & (state[COEFFICIENTS] < state[UPPER])
