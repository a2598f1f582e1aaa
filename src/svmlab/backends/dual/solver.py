"""What `smo` and `coordinate` share: their options, warm starts, and the form of the result."""

from dataclasses import dataclass, replace

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.base import Backend
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.margin import minimise
from svmlab.backends.dual.multipliers import with_free_intercept
from svmlab.backends.dual.state import COEFFICIENTS, GRADIENT, LOWER, PAIRS, UPPER, carry_over
from svmlab.errors import InputError, check_count, check_number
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
            status = with_free_intercept(problem, state, intercept, run)
        else:
            status = minimise(problem, problem.gram, problem.targets, state, self.tol, run)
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
    products = start.scores - start.intercept[:, None]
    carry_over(state, problem.targets, problem.costs, start.coefficients, products, start.costs)
    return state, start.intercept.copy()
