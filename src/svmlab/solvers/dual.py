"""From a `Problem` to its `Solution`: the start, two cases that need an outer loop, the end."""

from dataclasses import replace

import numpy as np

from svmlab.arrays import Array, sample_of
from svmlab.errors import InputError
from svmlab.kernels.matrix import KernelMatrix
from svmlab.problem import NOT_SEPARABLE, Constraint, Problem, Solution, Status
from svmlab.solvers import kkt, precision
from svmlab.solvers.smo import Decomposition
from svmlab.solvers.state import COEFFICIENTS, GRADIENT, LOWER, UPPER, warm_start


def solve_dual(problem: Problem, start: Solution | None, solver: Decomposition) -> Solution:
    gram, targets = problem.gram, np.ascontiguousarray(problem.targets)
    K = gram.kept = gram.kept or gram.over(gram.points.fastest())
    if problem.diagonal is not None:  # it changes with C, so nothing can be kept for the next
        K = KernelMatrix(K.points, K.evaluations, problem.diagonal)

    state, intercept = np.empty((4, *targets.shape)), np.zeros(len(targets))
    if start and start.box and problem.diagonal is problem.initial is None:
        state[COEFFICIENTS], state[LOWER], state[UPPER] = start.coefficients, *start.box
        state[GRADIENT] = targets - (start.scores - (intercept := start.intercept.copy())[:, None])
        has_bounded_sv = warm_start(state, targets, *map(np.ascontiguousarray, problem.box()))
        if start.status is Status.CONVERGED and not has_bounded_sv:
            return replace(start, iterations=0)
    else:
        state[COEFFICIENTS], state[GRADIENT] = 0, targets
        state[LOWER], state[UPPER] = problem.box()
        if problem.initial is not None:
            state[COEFFICIENTS] = problem.initial
            precision.recompute_gradient(K, targets, state, np.arange(len(K)), solver)

    if problem.constraint is not Constraint.NONE and solver.equalities is None:
        status = _method_of_multipliers(problem, K, state, intercept, solver)
    else:
        status = _minimise(problem, K, state, solver.tol, solver)

    known = intercept if solver.equalities is None else None
    scores, intercept = with_intercept(problem, state, known)
    B, history = state[COEFFICIENTS].copy(), {"optimality_gap": solver.history}
    return Solution(status, solver.steps, scores, intercept, B, history=history, box=problem.box())


def with_intercept(problem: Problem, state: Array, known: Array | None) -> tuple[Array, Array]:
    """The scores and the intercept. A `known` one is already in the state's gradient."""
    scores, intercept = problem.targets - state[GRADIENT], known
    if intercept is None:
        count = problem.constraint.value or 0
        intercept = np.array([kkt.intercept(state, count, group) for group in range(count)])
        scores += intercept[0] if count == 1 else np.where(state[UPPER] > 0, *intercept)
    if problem.diagonal is not None:
        scores -= state[COEFFICIENTS] * problem.diagonal
    if problem.hard_margin and problem.margins(scores).min() <= 0:
        raise InputError(NOT_SEPARABLE)
    return scores, intercept


def _minimise(
    problem: Problem, K: KernelMatrix, state: Array, tol: float, solver: Decomposition
) -> Status:
    targets = np.ascontiguousarray(problem.targets)
    if problem.hard_margin:
        return _hard_margin(K, targets, state, tol, solver)
    C = problem.costs.max() if problem.diagonal is None else 1 / problem.diagonal.min()
    return precision.converge(K, targets, state, tol, C, solver)


def _hard_margin(
    K: KernelMatrix, targets: Array, state: Array, tol: float, solver: Decomposition
) -> Status:
    """With no upper bound, the dual is unbounded if the classes overlap, and SMO would never end.

    But B can then be rescaled at will. Doing so between bursts of steps makes an unbounded dual
    grow geometrically, and any B proves that the margin is at most |w| / <targets, B>.
    """
    exact, limit = precision.exact_form(K, solver), solver.step_limit
    while True:
        before = solver.steps
        solver.max_iter = min(limit, before + 10 * len(K) + 1000)
        violation = solver.solve(exact, state, 0.9 * tol)
        solver.max_iter = limit
        if violation <= tol or solver.steps_left <= 0 or solver.steps == before:
            return precision.exact_status(K, state, violation, tol, solver)
        B, products = state[COEFFICIENTS], targets - state[GRADIENT]
        gain, squared_norm = np.vdot(targets, B), np.vdot(B, products)
        if gain > 0 and squared_norm <= 1e-13 * K.points.scaled.magnitudes.mean() * gain**2:
            raise InputError(NOT_SEPARABLE)
        if (scale := gain / squared_norm) > 1.2:
            state[COEFFICIENTS], state[GRADIENT] = scale * B, targets - scale * products


def _method_of_multipliers(
    problem: Problem, K: KernelMatrix, state: Array, intercept: Array, solver: Decomposition
) -> Status:
    """A free intercept, for steps that do not keep each output's sum at zero (Hestenes, 1969).

    Penalise the intercept's distance from an estimate, solve, move the estimate, and repeat. The
    penalty adds a constant to K, which is near K's own size so that neither swamps the other.
    """
    points = K.points
    sample = points.at(points.rows[sample_of(len(K), 64)])
    size = abs(sample.block(sample, solver.context).diagonal().mean() - points.offset)
    # Less damps the steps less, but the Gaussian's K - 1 needs all of K's size to be convex.
    size *= 0.1 if points.is_linear else 1
    penalty = float(size + 1 / problem.costs.sum() or 1.0) - points.offset
    penalised, tol, enough = K.over(points.plus(penalty)), 1.0, solver.tol / 2
    state[GRADIENT] -= intercept[:, None]
    while True:
        state[GRADIENT] -= penalty * state[COEFFICIENTS].sum(axis=1, keepdims=True)
        shifted = replace(problem, targets=problem.targets - intercept[:, None])
        status = _minimise(shifted, penalised, state, tol, solver)
        drift = penalty * state[COEFFICIENTS].sum(axis=1)
        intercept += drift
        if status is not Status.CONVERGED:
            return status
        if max(tol, np.abs(drift).max()) <= enough:
            _cancel_sums(K, state, solver)
            if kkt.check_kkt(state, None)[0] <= 0.75 * solver.tol:
                return status
            enough /= 2
        if solver.steps_left <= 0:
            return Status.LIMIT_REACHED
        tol = max(min(tol, np.abs(drift).max() / 2), tol / 4, enough / 2)


def _cancel_sums(K: KernelMatrix, state: Array, solver: Decomposition) -> None:
    """Cancel what is left of each output's sum, by the least change to the free coefficients."""
    B, lower, upper = state[COEFFICIENTS], state[LOWER], state[UPPER]
    room = np.minimum(np.minimum(B - lower, upper - B), np.abs(B))
    rows = np.flatnonzero(room.any(axis=0))
    room = room.take(rows, axis=1)
    # In a joint problem, each row must give back to its other classes whatever one gains.
    returned = room / room.sum(axis=0) * (len(B) > 1)
    system = np.diag(room.sum(axis=1)) - room @ returned.T
    levels = np.linalg.lstsq(system, -B.sum(axis=1), rcond=1e-12)[0]
    change = room * (levels[:, None] - levels @ returned)
    if rows.size and (np.abs(change) <= (1 + 1e-6) * room).all():  # the optimum may be on a bound
        B[:, rows] = (B[:, rows] + change).clip(lower[:, rows], upper[:, rows])
        precision.kept_form(K, solver).add_rows(rows, -change, state[GRADIENT], solver.context)
