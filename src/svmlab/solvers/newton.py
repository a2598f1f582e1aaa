"""Newton steps on the free coefficients, for problems that single steps solve slowly.

The plain solver takes only SMO steps. Where K is nearly singular, as at large C or on unscaled
features, single steps zigzag down a valley for millions of turns. A Newton step goes straight for
the minimum over the coefficients that are not on a bound. Each that meets its bound is held there
and the rest go on, as in an active-set method (Scheinberg, 2006). Single steps then release any
that should not have been held.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels.blocks import add_stored_rows, gather_rows
from svmlab.runtime import costs
from svmlab.runtime.compiled import compiled, internal, reduction
from svmlab.solvers.state import COEFFICIENTS, GRADIENT, LOWER, UPPER, Equalities

_RIDGES = {4: (1e-7, 1e-6, 1e-5, 1e-4), 8: (1e-12, 1e-10, 1e-8)}
"""Rounding can leave K indefinite, so these fractions of its size are added. By bytes per value."""
_MOST_FREE = 800
_BYTES = 80  # of the budget, for each pair of free coefficients; a step takes half of them
_SAMPLE = 160
"""If more are free than can be afforded, a step on this many still takes some to their bounds."""


@dataclass
class NewtonSchedule:
    """Gives Newton steps up to as much time as single steps have had, while the end is far off."""

    K: Array
    equalities: Equalities
    tol: float
    memory: int
    worst_violation: float = 0.0
    single_steps: int = 0
    spent: float = 0.0
    samples_pay: bool = True

    def step_if_worthwhile(self, state: Array, steps: int, violation: float) -> None:
        """Perhaps improve a state that so many more single steps have left at this violation."""
        self.single_steps += steps
        self.worst_violation = max(self.worst_violation, violation)
        is_free, allowance = _free(state), self._allowance(violation)
        count = np.count_nonzero(is_free)
        most = min(_MOST_FREE, max(2 * _SAMPLE, (self.memory / _BYTES) ** 0.5))
        if count <= most and self._try(state, is_free, allowance):
            return
        if self.samples_pay and count > 2 * _SAMPLE:
            draws = np.random.default_rng(self.single_steps).random(len(self.K))
            if self._try(state, is_free & (draws < _SAMPLE / count), allowance):
                self.samples_pay = bool(count - np.count_nonzero(_free(state)) > _SAMPLE / 20)

    def _allowance(self, violation: float) -> float:
        """At most a quarter of the time that single steps would still need at their rate."""
        elapsed = self.single_steps * (costs.PAIR_STEP + self.K[0].nbytes * costs.PAIR_STEP_BYTE)
        digits_gained = math.log(3 * self.worst_violation / violation)
        still_needed = elapsed * math.log(violation / self.tol) / digits_gained
        return min(elapsed - self.spent, still_needed / 4)

    def _try(self, state: Array, chosen: Array, allowance: float) -> bool:
        count = int(np.count_nonzero(chosen))
        movers = count - int(chosen.any(axis=0).sum()) if len(chosen) > 1 else count
        cost = costs.NEWTON_STEP + costs.NEWTON_SQUARE * (count**2 + movers**2)
        cost += costs.NEWTON_CUBE * movers**3
        if movers < 2 + (self.equalities == 2) or cost > allowance:
            return False
        self.spent += cost
        newton_step(self.K, state, chosen, self.equalities)
        return True


def _free(state: Array) -> Array:
    return (state[LOWER] < state[COEFFICIENTS]) & (state[COEFFICIENTS] < state[UPPER])


def newton_step(K: Array, state: Array, is_free: Array, equalities: Equalities) -> None:
    """Optimise the marked coefficients, outputs by rows, and update every gradient."""
    rows, outputs = np.array(is_free.T.nonzero())  # contiguous, as compiled code expects
    leaders = _leaders(state, rows, equalities)
    movers = np.flatnonzero(leaders != np.arange(len(rows)))
    gather_rows(K, rows, rows, Q := np.empty((len(rows), len(rows)), K.dtype))
    Q = Q.astype(float, copy=False)
    if len(is_free) > 1:
        Q *= outputs[:, None] == outputs
    if (factor := _factor(Q, movers, leaders, _RIDGES[K.itemsize])) is None:
        return
    own = np.ascontiguousarray(state[:, outputs, rows])
    values = _follow_bounds(own, factor, movers, leaders)
    change = values - own[COEFFICIENTS]
    if change @ (own[GRADIENT] - Q @ change / 2) > 0:  # or else rounding has spoilt it
        decrease = np.zeros(is_free.shape)
        decrease[outputs, rows], state[COEFFICIENTS][outputs, rows] = -change, values
        add_stored_rows(K, np.arange(len(K)), decrease, state[GRADIENT], 0, len(K))


def _leaders(state: Array, rows: Array, equalities: Equalities) -> Array:
    """For each coefficient, the first of those whose sum must stay, or -1 if it is tied to none.

    The equality is eliminated through it: the others move freely, and it loses what they gain.
    """
    if state.shape[1] == 1 and equalities != 2:
        return np.full(len(rows), -1 if equalities is None else 0)
    ties = rows if state.shape[1] > 1 else state[UPPER, 0, rows] <= 0
    _, first, group = np.unique(ties, return_index=True, return_inverse=True)
    return first[group]


def _factor(Q: Array, movers: Array, leaders: Array, ridges: tuple[float, ...]) -> Array | None:
    """Cholesky's factor of the curvature in the movers, or None if that is far from definite."""
    size = np.abs(Q[0]).max() * len(Q) ** 0.5
    for axis in (0, 1) if leaders[0] >= 0 else ():
        Q = Q.take(movers, axis) - Q.take(leaders[movers], axis)
    for ridge in ridges:
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(Q + ridge * size * np.eye(len(Q)))
    return None


@compiled
def _follow_bounds(own: Array, factor: Array, movers: Array, leaders: Array) -> Array:
    """Follow Newton's direction to the first bound, hold that coefficient there, and go on.

    Holding a coefficient takes a rank-one term from the inverse curvature. `terms` has their roots.
    """
    values, lower, upper, count = own[COEFFICIENTS].copy(), own[LOWER], own[UPPER], own.shape[1]
    moving, distance, terms = np.ones(count), np.empty(count), np.empty((count, count))
    direction = _solve(factor, movers, leaders, own[GRADIENT])
    for held in range(count):
        _cancel_sums(direction, moving, leaders)
        first, length = -1, 1.0
        for i in range(count):
            room = (upper[i] if direction[i] > 0 else lower[i]) - values[i]
            distance[i] = room / direction[i] if direction[i] else np.inf
            if distance[i] < length:
                first, length = i, distance[i]
        for i in range(count):
            bound = upper[i] if direction[i] > 0 else lower[i]
            arrives = distance[i] <= length * (1 + 1e-12)
            values[i] = bound if arrives else values[i] + length * direction[i]
        if first < 0:
            break
        unit = np.zeros(count)
        unit[first] = 1
        column = _solve(factor, movers, leaders, unit)
        for earlier in range(held):
            multiple = terms[earlier, first]
            for i in range(count):
                column[i] -= multiple * terms[earlier, i]
        if column[first] <= 0:
            break
        moving[first], multiple, root = 0, direction[first] / column[first], np.sqrt(column[first])
        for i in range(count):
            direction[i] = (1 - length) * (direction[i] - multiple * column[i]) * moving[i]
            terms[held, i] = column[i] / root
    return values


@reduction
def _solve(factor: Array, movers: Array, leaders: Array, gradient: Array) -> Array:
    """The best change for this gradient that keeps the sums, by two triangular solves."""
    moves, change = np.empty(movers.size), np.zeros(gradient.size)
    for i, mover in enumerate(movers):
        total = gradient[mover] - (gradient[leaders[mover]] if leaders[mover] >= 0 else 0)
        for j in range(i):
            total -= factor[i, j] * moves[j]
        moves[i] = total / factor[i, i]
    for i in range(movers.size - 1, -1, -1):
        move, leader = moves[i] / factor[i, i], leaders[movers[i]]
        change[movers[i]] = move
        for j in range(i):
            moves[j] -= move * factor[i, j]
        if leader >= 0:
            change[leader] -= move
    return change


@internal
def _cancel_sums(direction: Array, moving: Array, leaders: Array) -> None:
    """Spread what rounding has left of each group's sum over its moving coefficients."""
    totals, counts = np.zeros(direction.size), np.zeros(direction.size)
    for i, leader in enumerate(leaders):
        totals[leader], counts[leader] = totals[leader] + direction[i], counts[leader] + moving[i]
    for i, leader in enumerate(leaders):
        if moving[i] and leader >= 0:
            direction[i] -= totals[leader] / counts[leader]
