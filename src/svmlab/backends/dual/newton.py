"""Newton steps on the free coefficients, for problems that single steps solve slowly.

Where K is nearly singular, as at large C or on unscaled features, single steps zigzag down a valley
for millions of turns. A Newton step goes straight for the minimum over the coefficients that are
not on a bound. Each that meets its bound is held there and the rest go on, as in an active-set
method (Scheinberg, 2006). Single steps then release any that should not have been held.
"""

from contextlib import suppress

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.state import COEFFICIENTS, GRADIENT, JOINT, LOWER, PAIRS, UPPER, Geometry
from svmlab.compiled import compiled, reduction, step
from svmlab.kernels.blocks import add_stored_rows, gather_rows

_RIDGES = {4: (1e-7, 1e-6, 1e-5, 1e-4), 8: (1e-12, 1e-10, 1e-8)}
"""Rounding can leave K indefinite, so these shares of its size are tried. By bytes per value."""


def newton_step(K: Array, state: Array, is_free: Array, geometry: Geometry) -> None:
    """Optimise the marked coefficients, outputs by rows, and update every gradient."""
    rows, outputs = np.array(is_free.T.nonzero())  # contiguous, as compiled code expects
    leaders = _leaders(rows, geometry)
    movers = np.flatnonzero(leaders != np.arange(len(rows)))
    gather_rows(K, rows, rows, Q := np.empty((len(rows), len(rows)), K.dtype))
    Q = Q.astype(float, copy=False)
    if geometry == JOINT:
        Q *= outputs[:, None] == outputs
    if (factor := _factor(Q, movers, leaders, _RIDGES[K.itemsize])) is None:
        return
    own = np.ascontiguousarray(state[:, outputs, rows])
    values = _follow_bounds(own, factor, movers, leaders)
    change = values - own[COEFFICIENTS]
    if change @ (own[GRADIENT] - Q @ change / 2) > 0:  # or else rounding has spoilt it
        drop = np.zeros(is_free.shape)
        drop[outputs, rows], state[COEFFICIENTS][outputs, rows] = -change, values
        add_stored_rows(K, np.arange(len(K)), drop, 0, len(K), state[GRADIENT])


def _leaders(rows: Array, geometry: Geometry) -> Array:
    """For each coefficient, the first of the group whose sum must stay, or -1 if there is none.

    The others are the movers, and a leader loses what they gain.
    """
    if geometry == JOINT:
        return rows.searchsorted(rows)
    return np.full(len(rows), 0 if geometry is PAIRS else -1)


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
    """The coefficients at the end of Newton's way, which turns at each bound that it meets.

    Holding a coefficient takes a rank-one term from the inverse curvature. `terms` has their roots.
    """
    values, lower, upper, count = own[COEFFICIENTS].copy(), own[LOWER], own[UPPER], own.shape[1]
    moving, reach, terms = np.ones(count), np.empty(count), np.empty((count, count))
    way = _solve(factor, movers, leaders, own[GRADIENT])
    for held in range(count):
        _cancel_sums(way, moving, leaders)
        first, length = -1, 1.0
        for i in range(count):
            room = (upper[i] if way[i] > 0 else lower[i]) - values[i]
            reach[i] = room / way[i] if way[i] else np.inf
            if reach[i] < length:
                first, length = i, reach[i]
        for i in range(count):
            bound = upper[i] if way[i] > 0 else lower[i]
            values[i] = bound if reach[i] <= length * (1 + 1e-12) else values[i] + length * way[i]
        if first < 0:
            break
        unit = np.zeros(count)
        unit[first] = 1
        column = _solve(factor, movers, leaders, unit)
        for earlier in range(held):
            share = terms[earlier, first]
            for i in range(count):
                column[i] -= share * terms[earlier, i]
        if column[first] <= 0:
            break
        moving[first], share, root = 0, way[first] / column[first], np.sqrt(column[first])
        for i in range(count):
            way[i] = (1 - length) * (way[i] - share * column[i]) * moving[i]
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


@step
def _cancel_sums(way: Array, moving: Array, leaders: Array) -> None:
    """Spread what rounding has left of each group's sum over its moving coefficients."""
    totals, counts = np.zeros(way.size), np.zeros(way.size)
    for i, leader in enumerate(leaders):
        totals[leader], counts[leader] = totals[leader] + way[i], counts[leader] + moving[i]
    for i, leader in enumerate(leaders):
        if moving[i] and leader >= 0:
            way[i] -= totals[leader] / counts[leader]
