"""A free intercept for solvers whose steps do not keep each output's sum at zero.

This is the method of multipliers (Hestenes, 1969): penalise the intercept's distance from an
estimate, solve, move the estimate, and repeat. The penalty adds a constant to K, which is near K's
own size so that neither swamps the other.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.margin import minimise
from svmlab.backends.dual.optimality import survey
from svmlab.backends.dual.state import COEFFICIENTS, GRADIENT, JOINT, LOWER, UPPER
from svmlab.kernels.gram import Gram
from svmlab.problem import Problem, Status


def with_free_intercept(problem: Problem, state: Array, intercept: Array, run: Descent) -> Status:
    """Updates the state and the intercept in place."""
    stiffness = _stiffness(problem, run)
    gram, tol, enough = problem.gram.plus(stiffness), 1.0, run.tol / 2
    state[GRADIENT] -= intercept[:, None]
    while True:
        state[GRADIENT] -= stiffness * state[COEFFICIENTS].sum(axis=1, keepdims=True)
        status = minimise(problem, gram, problem.targets - intercept[:, None], state, tol, run)
        drift = stiffness * state[COEFFICIENTS].sum(axis=1)
        intercept += drift
        if status is not Status.CONVERGED:
            return status
        if max(tol, np.abs(drift).max()) <= enough:
            _balance(problem.gram, state, run)
            if survey(state, run.geometry)[0] <= 0.75 * run.tol:
                return status
            enough /= 2
        if run.steps_left <= 0:
            return Status.LIMIT_REACHED
        tol = max(min(tol, np.abs(drift).max() / 2), tol / 4, enough / 2)


def _stiffness(problem: Problem, run: Descent) -> float:
    """Less damps the steps less, but the Gaussian's K - 1 needs all of K's size to be convex."""
    space = problem.gram.space
    share = 0.1 if space.kernel.name == "linear" else 1
    size = share * abs(problem.gram.mean_diagonal(run.team) - space.offset)
    return float(size + 1 / problem.costs.sum() or 1.0) - space.offset


def _balance(gram: Gram, state: Array, run: Descent) -> None:
    """Cancel what is left of each output's sum, by the least change to the free coefficients."""
    B, lower, upper = state[COEFFICIENTS], state[LOWER], state[UPPER]
    room = np.minimum(np.minimum(B - lower, upper - B), np.abs(B))
    rows = np.flatnonzero(room.any(axis=0))
    room = room.take(rows, axis=1)
    # In a joint problem, each row must give back to its other classes whatever one gains.
    returned = room / room.sum(axis=0) * (run.geometry == JOINT)
    system = np.diag(room.sum(axis=1)) - room @ returned.T
    levels = np.linalg.lstsq(system, -B.sum(axis=1), rcond=1e-12)[0]
    change = room * (levels[:, None] - levels @ returned)
    if rows.size and (np.abs(change) <= (1 + 1e-6) * room).all():  # the optimum may be on a bound
        B[:, rows] = (B[:, rows] + change).clip(lower[:, rows], upper[:, rows])
        run.fast_matrix(gram).add_rows(rows, -change, state[GRADIENT], run.team)
