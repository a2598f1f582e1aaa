"""What `smo` and `coordinate` share: their options, warm starts, and the form of the result."""

from dataclasses import dataclass, replace

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.base import Backend
from svmlab.backends.dual.bundles import converge_bundle
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.margin import minimise
from svmlab.backends.dual.multipliers import with_free_intercept
from svmlab.backends.dual.state import COEFFICIENTS, GRADIENT, LOWER, PAIRS, UPPER
from svmlab.backends.dual.warm_start import held_by_c, starting_point
from svmlab.errors import InputError, check_count, check_number
from svmlab.kernels.bundle import Bundle
from svmlab.problem import NOT_SEPARABLE, Problem, Solution, Status, free_intercepts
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
        count = len(problem.gram.starts) - 1
        pending = np.arange(count) if start is None or start.unsure is None else start.unsure
        if start and not pending.size:
            return replace(start, iterations=0 * start.iterations, costs=problem.costs)
        run = self.descent(problem, team)
        if self.max_iter is not None:
            run.limit = self.max_iter
        state, starts = starting_point(problem, start), problem.gram.starts
        intercept = np.zeros(count * len(problem.targets))

        steps: Array | int
        if isinstance(problem.gram, Bundle):
            steps, failures = converge_bundle(problem, state, pending, run)
        else:
            if problem.intercept == "free" and run.geometry is not PAIRS:
                intercept += start.intercept if start else 0
                status = with_free_intercept(problem, state, intercept, run)
            else:
                status = minimise(problem, problem.gram, problem.targets, state, self.tol, run)
            steps, failures = run.steps, {} if status is Status.CONVERGED else {0: status}

        B, scores = state[COEFFICIENTS].copy(), problem.targets - state[GRADIENT]
        if run.geometry is PAIRS:
            intercept = free_intercepts(B, state[GRADIENT], state[LOWER], state[UPPER], starts)
            scores += problem.gram.by_row(intercept)
        if problem.hard_margin and problem.margins(scores).min() <= 0:
            raise InputError(NOT_SEPARABLE)
        is_unsure = held_by_c(B, problem.costs, starts)
        for at in failures:
            is_unsure[at] = True
        return Solution(
            next(iter(failures.values()), Status.CONVERGED),
            steps,
            scores,
            intercept,
            coefficients=B,
            history={"optimality_gap": run.gaps},
            costs=problem.costs,
            unsure=is_unsure.nonzero()[0],
            failures=len(failures),
        )
