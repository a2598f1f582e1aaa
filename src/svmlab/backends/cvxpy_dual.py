"""The dual quadratic program, handed to cvxpy as `svmlab.problem` states it.

It is slow and plain on purpose: the other solvers are tested against it.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.base import Backend, Task
from svmlab.errors import InputError, check_count, check_number
from svmlab.problem import NOT_SEPARABLE, Problem, Solution, Status, certify, free_intercepts
from svmlab.team import Team

_ONE_AT_A_TIME = Lock()  # warning filters are global, so threads must not interleave here
_INDEFINITE = 1e-3  # the most negative eigenvalue that is tolerated, relative to the largest


@dataclass(frozen=True)
class CvxpyDual(Backend):
    name = "cvxpy"
    hard_margin = True
    most_coefficients = 5000

    tol: float = 1e-3
    """The largest relative duality gap that counts as converged."""
    max_iter: int | None = None
    """Interior-point steps for each problem. None allows 200, which is Clarabel's own limit."""

    def __post_init__(self) -> None:
        check_number("backend.tol", self.tol, above=0)
        if self.max_iter is not None:
            check_count("backend.max_iter", self.max_iter, most=2**31)

    def objection(self, task: Task) -> str | None:
        if task.kernel.needs_free_intercept and not task.kernel.convex:
            return f"backend=cvxpy needs a convex problem, and this {task.kernel.name} is not"
        return super().objection(task)

    def solve(self, problem: Problem, start: Solution | None, team: Team) -> Solution:
        import cvxpy as cp

        K = problem.gram.whole(team)
        Q, T, (lower, upper) = _convex_form(K, problem), problem.targets, problem.box()

        B = cp.Variable(T.shape)
        quadratic = sum(cp.quad_form(B[output], cp.psd_wrap(Q)) for output in range(len(T)))
        objective = cp.Minimize(quadratic / 2 - cp.sum(cp.multiply(T, B)))
        box = [cp.multiply(2 * (T > 0) - 1, B) >= 0]
        if not problem.hard_margin:
            box.append(cp.multiply(2 * (T > 0) - 1, B) <= upper - lower)
        within_rows = [cp.sum(B, axis=0) == 0] if problem.loss != "hinge" else []
        balance = [cp.sum(B, axis=1) == 0] if problem.intercept == "free" else []
        program = cp.Problem(objective, box + within_rows + balance)
        # An inaccurate result shows in the duality gap, and a failure in having no value.
        with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"), suppress(cp.SolverError):
            team.check()
            gaps = {"tol_gap_abs": 1e-12, "tol_gap_rel": min(1e-10, self.tol)}
            program.solve(cp.CLARABEL, max_iter=self.max_iter or 200, **gaps)
        if B.value is None:
            failure = "cvxpy could not solve this problem; scale the features, or use backend=smo"
            raise InputError(NOT_SEPARABLE if problem.hard_margin else failure)

        coefficients = _snap_to_bounds(np.asarray(B.value), lower, upper, np.abs(Q).max())
        products, intercept = coefficients @ K, np.zeros(len(T))
        if balance and problem.loss == "hinge":
            intercept = free_intercepts(
                coefficients, T - products, lower, upper, problem.gram.starts
            )
        elif balance:  # b is the multiplier of the balance, less what centring Q took away
            intercept = balance[0].dual_value - (products - coefficients @ Q).mean(axis=1)
        scores = products + intercept[:, None]
        if problem.hard_margin and problem.margins(scores).min() <= 0:
            raise InputError(NOT_SEPARABLE)
        solution = Solution(
            Status.CONVERGED, program.solver_stats.num_iters or 0, scores, intercept, coefficients
        )
        primal, dual, _ = certify(problem, solution)
        is_solved = program.status == cp.OPTIMAL  # all that is known without convexity
        if problem.gram.space.kernel.convex:
            is_solved = primal - dual <= self.tol * abs(primal)
        cause = Status.LIMIT_REACHED if program.status == cp.USER_LIMIT else Status.STALLED
        return solution if is_solved else replace(solution, status=cause)


def _convex_form(K: Array, problem: Problem) -> Array:
    """K, double-centred if the coefficients sum to zero, which makes distance kernels convex."""
    Q = (K + K.T) / 2
    if problem.intercept == "free":
        Q = Q - Q.mean(axis=0) - Q.mean(axis=1, keepdims=True) + Q.mean()
    kernel = problem.gram.space.kernel
    if not kernel.convex:
        eigenvalues, vectors = np.linalg.eigh(Q)
        if eigenvalues[0] < -_INDEFINITE * abs(eigenvalues[-1]) - 1e-9:
            raise InputError(
                f"the {kernel.name} kernel is indefinite on these rows, so cvxpy cannot solve it; "
                "use backend=smo, which finds a stationary point"
            )
        Q = (vectors * eigenvalues.clip(0)) @ vectors.T
    return Q


def _snap_to_bounds(B: Array, lower: Array, upper: Array, kernel_size: float) -> Array:
    """An interior-point method never lands on a bound, so near enough must count as on it."""
    near = min(1e-6 * np.abs(B).max(), 1e-5 / (kernel_size or 1.0))
    snapped = np.where(B < lower + near, lower, np.where(B > upper - near, upper, B))
    return np.ascontiguousarray(snapped)
