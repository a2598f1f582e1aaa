"""`backend=cvxpy`: the dual as a textbook states it, handed to a general solver.

    maximise    sum_i alpha_i - 1/2 sum_ij alpha_i alpha_j y_i y_j K_ij
    subject to  0 <= alpha_i <= C,  and  sum_i y_i alpha_i = 0

The equality comes from the intercept, and b is its Lagrange multiplier. The model's score is
sum_i alpha_i y_i K(x_i, x) + b. This is slow and plain on purpose: the other solvers are tested
against it.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.base import Backend, ProblemKind
from svmlab.errors import InputError, check_count, check_number
from svmlab.problem import NOT_SEPARABLE, Constraint, Problem, Solution, Status, certify
from svmlab.runtime.threads import Context
from svmlab.solvers.dual import with_intercept

_ONE_AT_A_TIME = Lock()  # warning filters are global, so threads must not interleave here
_INDEFINITE = 1e-3  # the most negative eigenvalue that is tolerated, relative to the largest


def dual_program(problem: Problem, K: Array) -> tuple[Any, Any]:
    """The program, and y alpha. y and C are read off the problem's box.

    A joint problem, which learns all classes at once, has a row of alphas for each class.
    """
    import cvxpy as cp

    y, C = np.where(problem.upper > 0, 1.0, -1.0), problem.upper - problem.lower
    alpha = cp.Variable(y.shape)
    signed = cp.multiply(y, alpha)

    # For two classes the targets are y, so the first term is the sum of the alphas.
    quadratic = sum(cp.quad_form(signed[k], cp.psd_wrap(K)) for k in range(len(y)))
    objective = cp.Maximize(cp.sum(cp.multiply(problem.targets, signed)) - quadratic / 2)

    constraints = [alpha >= 0]
    if np.isfinite(C).all():
        constraints.append(alpha <= C)
    if problem.loss.is_joint:  # what a row gives to its own class, it takes from the others
        constraints.append(cp.sum(signed, axis=0) == 0)
    start = np.zeros(y.shape) if problem.initial is None else problem.initial
    if problem.constraint is Constraint.SUM_OF_EACH_SIGN:
        constraints.append(cp.sum(alpha) == np.abs(start).sum())
    if problem.constraint is not Constraint.NONE:
        constraints.append(cp.sum(signed, axis=1) == start.sum(axis=1))
    return cp.Problem(objective, constraints), signed


@dataclass(frozen=True)
class CvxpyDual(Backend):
    """The dual, by the interior-point solver Clarabel. Exact, for up to 5,000 coefficients.

    Parameters
    ----------
    tol : float, default=1e-3
        The largest relative duality gap that counts as converged.
    max_iter : int, optional
        Interior-point steps for each problem. None allows 200, which is Clarabel's own limit.

    Examples
    --------
    >>> from svmlab import SVC
    >>> SVC(kernel="linear", backend=CvxpyDual()).fit([[0.0], [2.0]], [0, 1]).dual_coef_.round(3)
    array([[-0.5,  0.5]])
    """

    name = "cvxpy"
    hard_margin = True
    most_coefficients = 5000

    tol: float = 1e-3
    max_iter: int | None = None

    def __post_init__(self) -> None:
        check_number("backend.tol", self.tol, above=0)
        if self.max_iter is not None:
            check_count("backend.max_iter", self.max_iter, most=2**31)

    def objection(self, kind: ProblemKind) -> str | None:
        if kind.kernel.needs_free_intercept and not kind.kernel.convex:
            return f"backend=cvxpy needs a convex problem, and this {kind.kernel.name} is not"
        return super().objection(kind)

    def solve(self, problem: Problem, start: Solution | None, context: Context) -> Solution:
        import cvxpy as cp

        K = problem.gram.whole(context)
        if problem.diagonal is not None:
            K[np.diag_indices(len(K))] += problem.diagonal
        program, signed = dual_program(problem, Q := _positive_semidefinite(K, problem))
        # An inaccurate result shows in the duality gap, and a failure in having no value.
        with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"), suppress(cp.SolverError):
            context.check()
            gaps = {"tol_gap_abs": 1e-12, "tol_gap_rel": min(1e-10, self.tol)}
            program.solve(cp.CLARABEL, max_iter=self.max_iter or 200, **gaps)
        if signed.value is None:
            failure = "cvxpy could not solve this problem; scale the features, or use backend=smo"
            raise InputError(NOT_SEPARABLE if problem.hard_margin else failure)

        B = _snap_to_bounds(signed.value, *problem.box(), np.abs(Q).max())
        b = np.zeros(len(B))
        if problem.loss.is_joint and problem.intercept == "free":
            # b is the equality's multiplier, corrected for centring K. Only its differences count.
            b = program.constraints[-1].dual_value - (B @ (K - Q)).mean(axis=1)
            b -= b.mean()
        state = np.array([B, problem.targets - B @ K - b[:, None], *problem.box()])
        known = b if problem.loss.is_joint or problem.intercept != "free" else None
        steps = program.solver_stats.num_iters or 0
        solution = Solution(Status.CONVERGED, steps, *with_intercept(problem, state, known), B)

        primal, dual, _ = certify(problem, solution)
        is_solved = program.status == cp.OPTIMAL  # all that is known without convexity
        if problem.gram.points.kernel.convex:
            is_solved = primal - dual <= self.tol * abs(primal)
        cause = Status.LIMIT_REACHED if program.status == cp.USER_LIMIT else Status.STALLED
        return solution if is_solved else replace(solution, status=cause)


def _positive_semidefinite(K: Array, problem: Problem) -> Array:
    """K, double-centred if the coefficients sum to zero, which makes distance kernels convex."""
    Q, kernel = (K + K.T) / 2, problem.gram.points.kernel
    if problem.intercept == "free" and (problem.initial is None or not problem.initial.sum()):
        Q = Q - Q.mean(axis=0) - Q.mean(axis=1, keepdims=True) + Q.mean()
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
    return np.where(B < lower + near, lower, np.where(B > upper - near, upper, B))
