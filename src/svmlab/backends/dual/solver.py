"""What `smo` and `coordinate` share: warm starts, the intercept, and the hard margin."""

from dataclasses import dataclass, replace

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.base import Backend
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.precision import converge, exact_status
from svmlab.backends.dual.state import COEFFICIENTS, GRADIENT, LOWER, PAIRS, UPPER
from svmlab.errors import InputError, check_count, check_number
from svmlab.kernels.gram import Gram
from svmlab.problem import NOT_SEPARABLE, Problem, Solution, Status, free_intercept
from svmlab.team import Team


@dataclass(frozen=True)
class DualSolver(Backend):
    tol: float = 1e-3
    """The largest violation of the optimality conditions that is accepted, as in LIBSVM."""
    max_iter: int | None = None
    """Steps for each problem. None allows ten million, plus an allowance for each row."""

    def __post_init__(self) -> None:
        check_number("backend.tol", self.tol, above=0)
        if self.max_iter is not None:
            check_count("backend.max_iter", self.max_iter, least=0)

    def descent(self, problem: Problem, team: Team) -> Descent:
        raise NotImplementedError

    def solve(self, problem: Problem, start: Solution | None, team: Team) -> Solution:
        if start and _solves_any_larger_c(start):
            return replace(start, iterations=0, costs=problem.costs)
        run = self.descent(problem, team)
        if self.max_iter is not None:
            run.limit = self.max_iter
        state, intercept = _starting_point(problem, start)
        if problem.intercept == "free" and run.geometry != PAIRS:
            status = _with_multipliers(problem, state, intercept, run)
        else:
            status = _minimise(problem, problem.gram, problem.targets, state, self.tol, run)
            if run.geometry == PAIRS:
                intercept[:] = free_intercept(*state[:, 0])
                state[GRADIENT] -= intercept
        scores = problem.targets - state[GRADIENT]
        if problem.hard_margin and problem.margins(scores).min() <= 0:
            raise InputError(NOT_SEPARABLE)
        return Solution(
            status,
            run.steps,
            scores,
            intercept,
            coefficients=state[COEFFICIENTS].copy(),
            history={"optimality_gap": run.gaps},
            costs=problem.costs,
        )


def _solves_any_larger_c(solution: Solution) -> bool:
    """Once no coefficient is held back by its bound, raising the bound changes nothing."""
    if solution.status is not Status.CONVERGED or solution.coefficients is None:
        return False
    return solution.costs is not None and bool(
        (np.abs(solution.coefficients) < solution.costs).all()
    )


def _starting_point(problem: Problem, start: Solution | None) -> tuple[Array, Array]:
    state, intercept = np.empty((4, *problem.targets.shape)), np.zeros(len(problem.targets))
    state[LOWER], state[UPPER] = problem.box()
    if start is None or start.coefficients is None or start.costs is None:
        state[COEFFICIENTS], state[GRADIENT] = 0, problem.targets
        return state, intercept
    # Scaling with C keeps bounded coefficients bounded. That helps only while they dominate.
    B, products = start.coefficients, start.scores - start.intercept[:, None]
    ratio = problem.costs[0] / start.costs[0]
    bounded = np.abs(B) == start.costs
    if 2 * np.count_nonzero(bounded) <= np.count_nonzero(B) or problem.hard_margin:
        state[COEFFICIENTS], ratio = B, 1.0
    else:
        state[COEFFICIENTS] = np.where(bounded, np.sign(B) * problem.costs, ratio * B)
        np.clip(state[COEFFICIENTS], state[LOWER], state[UPPER], out=state[COEFFICIENTS])
    state[GRADIENT] = problem.targets - ratio * products
    return state, intercept + start.intercept


def _minimise(
    problem: Problem, gram: Gram, linear: Array, state: Array, tol: float, run: Descent
) -> Status:
    if problem.hard_margin:
        return _widen_margin(gram, linear, state, tol, run)
    return converge(gram, linear, state, tol, problem.costs.max(), run)


def _with_multipliers(problem: Problem, state: Array, intercept: Array, run: Descent) -> Status:
    """Reach a free intercept by penalising its distance from an estimate that keeps moving.

    This is the method of multipliers for "each output sums to zero". The penalty adds a constant
    to K, which is of K's own size so that neither swamps the other.
    """
    offset = problem.gram.space.offset
    size = abs(problem.gram.mean_diagonal(run.team) - offset) + 1 / problem.costs.sum() or 1.0
    stiffness = size - offset
    gram, tol = problem.gram.plus(stiffness), 1.0
    drift = stiffness * state[COEFFICIENTS].sum(axis=1)
    state[GRADIENT] -= intercept[:, None]
    while True:
        state[GRADIENT] -= drift[:, None]
        status = _minimise(problem, gram, problem.targets - intercept[:, None], state, tol, run)
        drift = stiffness * state[COEFFICIENTS].sum(axis=1)
        intercept += drift
        largest = np.abs(drift).max()
        if status is not Status.CONVERGED or (tol <= run.tol / 2 and largest <= run.tol / 2):
            return status
        if run.steps_left <= 0:
            return Status.LIMIT_REACHED
        tol = max(min(tol, largest / 2), tol / 4, run.tol / 4)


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
        if gain > 0 and squared_norm <= 1e-13 * gram.magnitudes.mean() * gain**2:
            raise InputError(NOT_SEPARABLE)
        if (scale := gain / squared_norm) > 1.2:
            state[COEFFICIENTS], state[GRADIENT] = scale * B, linear - scale * products
