"""Single precision where it is safe, and a stopping rule that holds in double precision.

The plain solver works in double precision throughout. Single precision is twice as fast and caches
twice as many rows, but rounding in K moves the gradient by about roundoff x |B|. If that is not
well under the tolerance, the rows that it could affect get an exact gradient and are finished in
double.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels.matrix import KernelMatrix
from svmlab.kernels.points import DOUBLE
from svmlab.kernels.scaling import DOUBLE_ROUNDOFF, SINGLE_ROUNDOFF
from svmlab.problem import Status
from svmlab.runtime.compiled import compiled
from svmlab.solvers.kkt import active_set, check_kkt
from svmlab.solvers.smo import Decomposition
from svmlab.solvers.state import COEFFICIENTS, GRADIENT, take_rows

_TIGHTEST_SINGLE_TOL = 1e-5


def converge(
    K: KernelMatrix, targets: Array, state: Array, tol: float, C: float, solver: Decomposition
) -> Status:
    """Solve until the true violation, not only the computed one, is within `tol`.

    K is at its fastest precision, and `C` bounds the coefficients.
    """
    first_tol, largest_c = limits_of(K.points.dtype.itemsize, K.points.scaled.largest, tol)
    if K.points.dtype == DOUBLE:
        violation = solver.solve(kept_form(K, solver), state, first_tol)
    elif C > largest_c:
        recompute_gradient(K, targets, state, np.arange(len(K)), solver)
        violation = solver.solve(exact_form(K, solver), state, 0.9 * tol)
    else:
        violation = solver.solve(kept_form(K, solver), state, first_tol)
        noise = rounding_noise(state[COEFFICIENTS], K.points.scaled.magnitudes, 4)
        if violation + noise > tol and tol - noise > max(tol / 4, _TIGHTEST_SINGLE_TOL):
            violation = solver.solve(kept_form(K, solver), state, 0.95 * (tol - noise))
        if violation + noise <= tol:
            return Status.CONVERGED
        if tol < _TIGHTEST_SINGLE_TOL:  # the objective is then wanted to more digits too
            recompute_gradient(K, targets, state, np.arange(len(K)), solver)
        violation = _finish_in_double(K, targets, state, noise, 0.9 * tol, solver)
    return exact_status(K, state, violation, tol, solver)


@compiled
def limits_of(itemsize: int, magnitude: float, tol: float) -> tuple[float, float]:
    """A tolerance that usually leaves room for rounding, and the largest C at which kernel values
    of this size are precise enough even to start with.
    """
    if itemsize == 8:
        return 0.9 * tol, np.inf
    return max(0.8 * tol, _TIGHTEST_SINGLE_TOL), 0.01 / (SINGLE_ROUNDOFF * max(magnitude, 1e-30))


@compiled
def rounding_noise(B: Array, magnitudes: Array, itemsize: int) -> float:
    """How far rounding K to this many bytes may have moved the violation.

    That is the difference of two gradients, each of which is allowed three typical errors.
    """
    total = 0.0
    for output in range(len(B)):
        for t in range(magnitudes.size):
            total += (B[output, t] * magnitudes[t]) ** 2
    return 6 * (SINGLE_ROUNDOFF if itemsize == 4 else DOUBLE_ROUNDOFF) * np.sqrt(total)


def exact_status(
    K: KernelMatrix, state: Array, violation: float, tol: float, solver: Decomposition
) -> Status:
    noise = rounding_noise(state[COEFFICIENTS], K.points.scaled.magnitudes, 8)
    if violation + noise <= tol:
        return Status.CONVERGED
    return Status.STALLED if solver.steps_left > 0 else Status.LIMIT_REACHED


def kept_form(K: KernelMatrix, solver: Decomposition) -> KernelMatrix:
    """K as the solver wants it. It is made once, and its cache serves every later call."""
    K.kept = K.kept or solver.quickest_form(K, solver.context.memory)
    return K.kept


def exact_form(K: KernelMatrix, solver: Decomposition) -> KernelMatrix:
    return solver.quickest_form(K.over(K.points.at(K.points.rows)), solver.context.memory // 3)


def recompute_gradient(
    K: KernelMatrix, targets: Array, state: Array, rows: Array, solver: Decomposition
) -> None:
    """Give these rows a gradient from double-precision kernel values."""
    B, points = state[COEFFICIENTS], K.points
    support, gradient = np.flatnonzero(B.any(axis=0)), targets.take(rows, axis=1)
    left, right = points.at(points.rows[support]), points.at(points.rows[rows])
    left.add_sums(-B.take(support, axis=1), right, gradient, solver.context)
    K.evaluations.append(len(left) * len(right) * (not points.is_linear))
    state[GRADIENT][:, rows] = gradient - (0 if K.diagonal is None else (B * K.diagonal)[:, rows])


def _finish_in_double(
    K: KernelMatrix, targets: Array, state: Array, noise: float, tol: float, solver: Decomposition
) -> float:
    """Solve exactly for every row that is within `noise` of having to move."""
    is_exact = np.zeros(len(K), bool)
    while True:
        violation, violations, _ = check_kkt(state, solver.equalities)
        doubtful = active_set(violations, noise)
        if not (fresh := doubtful[~is_exact[doubtful]]).size:
            return violation
        is_exact[fresh] = True
        recompute_gradient(K, targets, state, fresh, solver)
        rows = np.flatnonzero(is_exact)
        part = take_rows(state, rows)
        if check_kkt(part, solver.equalities)[0] > tol:
            solver.solve(exact_form(K.subset(rows), solver), part, tol)
            solver.update_gradient(kept_form(K, solver), state, rows, part)
            state[GRADIENT][:, rows] = part[GRADIENT]
