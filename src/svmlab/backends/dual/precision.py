"""Single precision where it is safe, and a stopping rule that holds in double precision.

Rounding in K moves the gradient by about roundoff x |B|. If that is not well under the tolerance,
the rows that it could affect get an exact gradient and are finished in double precision.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.optimality import survey, unsettled_rows
from svmlab.backends.dual.state import COEFFICIENTS, GRADIENT, take_rows
from svmlab.compiled import compiled
from svmlab.kernels.gram import Gram
from svmlab.kernels.scaling import ROUNDOFF
from svmlab.problem import Status

_SAFETY = 6  # a gap is the difference of two gradients, each allowed three typical errors
_SMALLEST_SINGLE_GAP = 1e-5


def converge(
    gram: Gram, linear: Array, state: Array, tol: float, largest_cost: float, run: Descent
) -> Status:
    """Minimise <B, BK> / 2 - <linear, B> until the true gap, not the computed one, is in `tol`."""
    if gram.points.dtype == np.float64:
        gap = run.descend(run.fast_matrix(gram), state, first_goal(gram, tol))
    elif needs_double(gram, largest_cost):
        _recompute(gram, linear, state, np.arange(len(gram)), run)
        gap = run.descend(run.matrix(gram.exact_points(), gram.evaluations), state, 0.9 * tol)
    else:
        matrix = run.fast_matrix(gram)
        gap = run.descend(matrix, state, first_goal(gram, tol))
        noise = gradient_noise(gram, state, 4)[0]
        if gap + noise > tol and tol - noise > max(tol / 4, _SMALLEST_SINGLE_GAP):
            gap = run.descend(matrix, state, 0.95 * (tol - noise))
        if gap + noise <= tol:
            return Status.CONVERGED
        if tol < _SMALLEST_SINGLE_GAP:  # the objective is then wanted to more digits too
            _recompute(gram, linear, state, np.arange(len(gram)), run)
        gap = _confirm(gram, linear, state, noise, 0.9 * tol, run)
    return exact_status(gram, state, gap, tol, run)


def exact_status(gram: Gram, state: Array, gap: float, tol: float, run: Descent) -> Status:
    if gap + gradient_noise(gram, state, 8)[0] <= tol:
        return Status.CONVERGED
    return Status.STALLED if run.steps_left > 0 else Status.LIMIT_REACHED


def needs_double(gram: Gram, largest_cost: float) -> bool:
    """Whether single-precision points are too coarse even to start with."""
    points = gram.points
    return (
        points.dtype == np.float32 and ROUNDOFF[4] * points.magnitudes.largest * largest_cost > 0.01
    )


def first_goal(gram: Gram, tol: float) -> float:
    """A gap that usually leaves room for rounding."""
    return 0.9 * tol if gram.points.dtype == np.float64 else max(0.8 * tol, _SMALLEST_SINGLE_GAP)


def gradient_noise(gram: Gram, state: Array, itemsize: int) -> Array:
    """For each problem, how far rounding K to this many bytes may have moved its gap."""
    magnitudes = gram.points.magnitudes.by_row
    return _weighted_norms(
        state[COEFFICIENTS], magnitudes, gram.starts, _SAFETY * ROUNDOFF[itemsize]
    )


@compiled
def _weighted_norms(B: Array, weights: Array, starts: Array, factor: float) -> Array:
    norms = np.empty(starts.size - 1)
    for at in range(norms.size):
        total = 0.0
        for output in range(len(B)):
            for t in range(starts[at], starts[at + 1]):
                total += (B[output, t] * weights[t]) ** 2
        norms[at] = factor * np.sqrt(total)
    return norms


def _confirm(
    gram: Gram, linear: Array, state: Array, noise: float, goal: float, run: Descent
) -> float:
    """Finish in double precision every row that is within `noise` of having to move."""
    exact = np.zeros(len(gram), bool)
    while True:
        gap, urgency, _ = survey(state, run.geometry)
        doubtful = unsettled_rows(urgency, noise)
        if not (fresh := doubtful[~exact[doubtful]]).size:
            return gap
        exact[fresh] = True
        _recompute(gram, linear, state, fresh, run)
        rows = np.flatnonzero(exact)
        part = take_rows(state, rows)
        if survey(part, run.geometry)[0] > goal:
            run.descend(run.matrix(gram.exact_points(rows), gram.evaluations), part, goal)
            run.absorb(run.fast_matrix(gram), state, rows, part)
            state[GRADIENT][:, rows] = part[GRADIENT]


def _recompute(gram: Gram, linear: Array, state: Array, rows: Array, run: Descent) -> None:
    """Give these rows a gradient from double-precision kernel values."""
    support = np.flatnonzero(state[COEFFICIENTS].any(axis=0))
    products = gram.exact_times(support, state[COEFFICIENTS].take(support, axis=1), rows, run.team)
    state[GRADIENT][:, rows] = linear[:, rows] - products
