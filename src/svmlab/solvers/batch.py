"""Solving many small problems in one compiled call.

The plain way calls `solve_dual` for each problem and each C. That costs some 100 microseconds of
Python, which is longer than a pair of small classes takes to solve, and holds the GIL. Here one
loop computes each problem's block and takes it through every C while the block is in cache. A
problem that proves slow, or that rounding could affect, is left for the plain way from that C on.
"""

from collections.abc import Sequence

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels.blocks import block_in, block_size, pad
from svmlab.kernels.scaling import magnitudes_of, scale_for
from svmlab.kernels.tiles import CODES, Formula, evaluate_tiles
from svmlab.problem import Problems, Solutions
from svmlab.runtime import costs
from svmlab.runtime.compiled import ZERO, compiled
from svmlab.runtime.threads import Context
from svmlab.solvers.kkt import intercept
from svmlab.solvers.precision import limits_of, rounding_noise
from svmlab.solvers.smo import solve_block
from svmlab.solvers.state import COEFFICIENTS, GRADIENT, LOWER, UPPER, Equalities, warm_start

_ROUNDS_LOGGED = 16
_MOST_STEPS = 4000  # a slower problem needs Newton steps


def solve_small_problems(
    problems: Problems, scales: Sequence[float], tol: float, max_iter: int | None, context: Context
) -> tuple[list[Solutions], Array] | None:
    """The solutions at each scale of C, and at how many of the scales each problem is solved.

    None if no problem is small, or if they are not plain binary problems under a built-in kernel.
    """
    every, sizes = problems.columns, problems.sizes
    points, count = every.gram.points, every.gram.points.source.shape[0]
    is_plain = every.diagonal is every.initial is None and not every.hard_margin
    if not is_plain or len(every.targets) > 1 or points.kernel.name not in CODES:
        return None
    gains_little = problems.share_their_rows or len(problems) == len(scales) == 1
    limit = costs.TINY_PROBLEM if gains_little else costs.SMALL_PROBLEM
    value_cost = points.cost / 2  # in single precision
    most_rows = min(limit / value_cost, context.memory / context.threads / 8) ** 0.5
    if not (small := (sizes < most_rows).nonzero()[0]).size:
        return None

    points, factors = points.at(np.arange(count)).fastest(), np.array(scales, float)
    formula, most = tuple(points.scaled.formula), _MOST_STEPS if max_iter is None else max_iter
    B, scores = np.empty((2, len(scales), *every.targets.shape))
    b = np.zeros((len(scales), len(problems), 1))
    steps, solved, history = np.zeros(b.shape[:2], int), np.zeros(len(problems), int), list[Array]()

    arrays = problems.rows, problems.starts, every.targets, every.lower, every.upper
    limits, results = (factors, float(tol), min(most, _MOST_STEPS)), (B, scores, b, steps, solved)

    def solve(start: int, stop: int) -> None:
        # The slots are scratch, so each thread needs its own.
        data = formula, points.source, points.centre, np.empty(0, points.dtype), points.slots()
        chosen = small[start:stop]
        history.append(_solve_each(chosen, data, arrays, every.constraint.value, limits, results))

    values = int(sizes[small] @ sizes[small])
    rows = (values / len(small)) ** 0.5
    stepping = len(scales) * len(small) * rows * (costs.PAIR_STEP + 4 * rows * costs.PAIR_STEP_BYTE)
    context.check()
    context.parallel_for(solve, len(small), 1, values * value_cost + stepping)
    context.report(solved.mean() / len(scales))
    every.gram.evaluations.append(values)
    path = [Solutions(problems, *own) for own in zip(scales, B, scores, b, steps, strict=True)]
    path[-1].histories += [{"optimality_gap": curve.tolist()} for curve in history]
    return path, solved


@compiled
def _solve_each(
    chosen: Array, data: tuple, arrays: tuple, equalities: Equalities, limits: tuple, results: tuple
) -> Array:
    """Fill in the `results` of the chosen problems. Returns the worst violation at each round."""
    terms, source, centre, precision, slots = data  # `precision` is an empty array of K's type
    rows, starts, targets, lower, upper = arrays
    (scales, tol, most), (B, scores, b, steps, solved), formula = limits, results, Formula(*terms)
    history, worst, longest = np.empty(_ROUNDS_LOGGED), np.zeros(_ROUNDS_LOGGED), 0
    for at in chosen:
        first, count = starts[at], starts[at + 1] - starts[at]
        norms = np.empty(count, precision.dtype)
        X = scale_for(formula, source, rows[first : first + count], centre, norms, precision)
        K = pad(block_in(np.empty(block_size(count), precision.dtype), count))
        evaluate_tiles(formula, X, norms, X, norms, ZERO, count, slots, None, None, K)
        magnitudes, largest = magnitudes_of(formula, norms)
        first_tol, largest_c = limits_of(K.itemsize, largest, tol)

        state, own = np.zeros((4, 1, count)), np.empty((3, 1, count))
        for c, scale in enumerate(scales):
            C = 0.0
            for t in range(count):
                low, high = scale * lower[0, first + t], scale * upper[0, first + t]
                own[0, 0, t], own[1, 0, t], own[2, 0, t] = targets[0, first + t], low, high
                C = max(C, high - low)
                if c == 0:
                    state[GRADIENT, 0, t] = own[0, 0, t]
                    state[LOWER, 0, t], state[UPPER, 0, t] = low, high
            if c == 0 or warm_start(state, own[0], own[1], own[2]):
                if C > largest_c:
                    break
                steps[c, at], rounds = solve_block(K, state, equalities, first_tol, most, history)
                if history[-1] + rounding_noise(state[COEFFICIENTS], magnitudes, K.itemsize) > tol:
                    break
                longest = max(longest, rounds)
                for k in range(_ROUNDS_LOGGED):
                    worst[k] = max(worst[k], history[k])
            if equalities is not None:
                b[c, at, 0] = intercept(state, equalities, ZERO)
            for t in range(count):
                B[c, 0, first + t] = state[COEFFICIENTS, 0, t]
                scores[c, 0, first + t] = own[0, 0, t] - state[GRADIENT, 0, t] + b[c, at, 0]
            solved[at] = c + 1
    return worst[:longest]
