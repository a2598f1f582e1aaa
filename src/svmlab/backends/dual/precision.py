"""Single precision where it is safe, and a stopping rule that holds in double precision.

Rounding in K moves the gradient by about roundoff x |B|. If that is not well under the tolerance,
the rows that it could affect get an exact gradient and are finished in double precision.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.state import COEFFICIENTS, GRADIENT, survey, unsettled_rows
from svmlab.kernels.gram import Gram
from svmlab.kernels.space import ROUNDOFF
from svmlab.problem import Status

_SAFETY = 6  # a gap is the difference of two gradients, each allowed three typical errors
_SMALLEST_SINGLE_GAP = 1e-5


def converge(
    gram: Gram, linear: Array, state: Array, tol: float, largest_cost: float, run: Descent
) -> Status:
    """Minimise <B, BK> / 2 - <linear, B> until the true gap, not the computed one, is in `tol`."""
    if gram.points.dtype == np.float64:
        gap = run.descend(run.fast_matrix(gram), state, 0.9 * tol)
    elif ROUNDOFF[4] * gram.magnitudes.max() * largest_cost > 0.01:
        _recompute(gram, linear, state, np.arange(len(gram)), run)
        gap = run.descend(run.matrix(gram.exact_points(), gram.evaluations), state, 0.9 * tol)
    else:
        matrix = run.fast_matrix(gram)
        gap = run.descend(matrix, state, max(0.8 * tol, _SMALLEST_SINGLE_GAP))
        noise = ROUNDOFF[4] * _error_scale(gram, state)
        if gap + noise > tol and tol - noise > max(tol / 4, _SMALLEST_SINGLE_GAP):
            gap = run.descend(matrix, state, 0.95 * (tol - noise))
        if gap + noise <= tol:
            return Status.CONVERGED
        gap = _confirm(gram, linear, state, noise, 0.9 * tol, run)
    return exact_status(gram, state, gap, tol, run)


def exact_status(gram: Gram, state: Array, gap: float, tol: float, run: Descent) -> Status:
    if gap + ROUNDOFF[8] * _error_scale(gram, state) <= tol:
        return Status.CONVERGED
    return Status.STALLED if run.steps_left > 0 else Status.LIMIT_REACHED


def _error_scale(gram: Gram, state: Array) -> float:
    terms = state[COEFFICIENTS] * gram.magnitudes
    return _SAFETY * float(np.vdot(terms, terms)) ** 0.5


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
        part = state.take(rows, axis=2)
        if survey(part, run.geometry)[0] > goal:
            run.descend(run.matrix(gram.exact_points(rows), gram.evaluations), part, goal)
            run.absorb(run.fast_matrix(gram), state, rows, part)
            state[GRADIENT][:, rows] = part[GRADIENT]


def _recompute(gram: Gram, linear: Array, state: Array, rows: Array, run: Descent) -> None:
    """Give these rows a gradient from double-precision kernel values."""
    support = np.flatnonzero(state[COEFFICIENTS].any(axis=0))
    products = gram.exact_times(support, state[COEFFICIENTS].take(support, axis=1), rows, run.team)
    state[GRADIENT][:, rows] = linear[:, rows] - products
