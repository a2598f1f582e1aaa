"""Minimising the dual, for a soft margin or a hard one."""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.precision import converge, exact_status
from svmlab.backends.dual.state import COEFFICIENTS, GRADIENT
from svmlab.errors import InputError
from svmlab.kernels.gram import Gram
from svmlab.problem import NOT_SEPARABLE, Problem, Status


def minimise(
    problem: Problem, gram: Gram, linear: Array, state: Array, tol: float, run: Descent
) -> Status:
    if problem.hard_margin:
        return _widen_margin(gram, linear, state, tol, run)
    return converge(gram, linear, state, tol, problem.costs.max(), run)


def _widen_margin(gram: Gram, linear: Array, state: Array, tol: float, run: Descent) -> Status:
    """The hard margin, whose dual is unbounded if the classes overlap.

    With no upper bound, B can be rescaled at will. Doing so between bursts of steps makes an
    unbounded dual grow geometrically, and any B proves that the margin is at most |w| / <T, B>.
    """
    matrix = run.matrix(gram.exact_points(), gram.evaluations)
    limit, burst = run.limit, 10 * len(gram) + 1000
    while True:
        before = run.steps
        run.limit = min(limit, run.steps + burst)
        gap = run.descend(matrix, state, 0.9 * tol)
        run.limit = limit
        if gap <= tol or run.steps_left <= 0 or run.steps == before:
            return exact_status(gram, state, gap, tol, run)
        B, products = state[COEFFICIENTS], linear - state[GRADIENT]
        gain, squared_norm = np.vdot(linear, B), np.vdot(B, products)
        if gain > 0 and squared_norm <= 1e-13 * gram.points.magnitudes.by_row.mean() * gain**2:
            raise InputError(NOT_SEPARABLE)
        if (scale := gain / squared_norm) > 1.2:
            state[COEFFICIENTS], state[GRADIENT] = scale * B, linear - scale * products
