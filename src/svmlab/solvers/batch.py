"""Solving many small problems in one compiled call.

The plain way calls `solve_dual` for each problem and each C. That costs some 100 microseconds of
Python, which is longer than a pair of small classes takes to solve, and holds the GIL. Here one
loop makes each problem's block and takes it through every C while the block is in cache. A
problem that proves slow, or that rounding could affect, is left for the plain way from that C on.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from svmlab.arrays import Array
from svmlab.kernels.blocks import LARGEST_BLOCK, block_in, block_size, pad, sub_block
from svmlab.kernels.rows import take_of
from svmlab.kernels.tiles import CODES, Formula, evaluate_tiles
from svmlab.problem import Problems, Solutions
from svmlab.runtime import costs
from svmlab.runtime.compiled import ZERO, by_first_type, compiled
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
    points, is_plain = every.gram.points, every.diagonal is every.initial is None
    if (
        not is_plain
        or every.hard_margin
        or len(every.targets) > 1
        or points.kernel.name not in CODES
    ):
        return None
    value_cost = points.cost / 2  # in single precision
    gains_little = problems.share_their_rows or len(problems) == len(scales) == 1
    most_rows = ((costs.TINY_PROBLEM if gains_little else costs.SMALL_PROBLEM) / value_cost) ** 0.5
    if is_shared := _gain_from_one_matrix(problems, most_rows, context):
        value_cost, most_rows = costs.GATHERED_VALUE, LARGEST_BLOCK
    most_rows = min(most_rows, (context.memory / context.threads / 8) ** 0.5)
    if not (small := (sizes < most_rows).nonzero()[0]).size:
        return None

    values, rows = int(sizes[small] @ sizes[small]), problems.rows
    if is_shared:
        order, rows = _in_order_of_use(rows, points.source.shape[0])
        points = points.at(order).fastest()
        K = every.gram.over(points).stored(context).values
    else:
        points = points.at(np.arange(points.source.shape[0])).fastest()
        every.gram.evaluations.append(values)
    formula, X, norms, magnitudes, largest = points.scaled
    first_tol, largest_c = limits_of(points.dtype.itemsize, largest, tol)
    most = _MOST_STEPS if max_iter is None else min(max_iter, _MOST_STEPS)
    limits = np.array(scales, float), float(tol), float(first_tol), float(largest_c), most
    B, scores = np.empty((2, len(scales), *every.targets.shape))
    b = np.zeros((len(scales), len(problems), 1))
    steps, solved, history = np.zeros(b.shape[:2], int), np.zeros(len(problems), int), list[Array]()

    arrays = rows, problems.starts, every.targets, every.lower, every.upper, magnitudes
    results, equalities = (B, scores, b, steps, solved), every.constraint.value

    def solve(start: int, stop: int) -> None:
        # The slots are scratch, so each thread needs its own.
        source = K if is_shared else (tuple(formula), X, norms, points.slots())
        history.append(_solve_each(source, small[start:stop], arrays, equalities, limits, results))

    size = (values / len(small)) ** 0.5
    stepping = len(scales) * len(small) * size * (costs.PAIR_STEP + 4 * size * costs.PAIR_STEP_BYTE)
    context.check()
    context.parallel_for(solve, len(small), 1, values * value_cost + stepping)
    context.report(solved.mean() / len(scales))
    path = [Solutions(problems, *own) for own in zip(scales, B, scores, b, steps, strict=True)]
    path[-1].histories += [{"optimality_gap": curve.tolist()} for curve in history]
    return path, solved


def _gain_from_one_matrix(problems: Problems, most_rows: float, context: Context) -> bool:
    """Whether to copy the blocks from one K of all rows. Pairs of classes have much in common."""
    points, squares = problems.columns.gram.points, np.square(problems.sizes, dtype=float)
    whole, value_cost = points.source.shape[0] ** 2, points.cost / 2
    if len(problems) == 1 or problems.share_their_rows or 8 * whole > context.memory:
        return False
    # A problem that is too large for a batch computes only half of its block.
    apart = value_cost * np.where(squares < most_rows**2, squares, squares / 2).sum()
    shared = whole * (value_cost / 2 + costs.FRESH_VALUE) + squares.sum() * costs.STORED_VALUE
    return bool(shared < apart and squares.max() < LARGEST_BLOCK**2)


def _in_order_of_use(rows: Array, count: int) -> tuple[Array, Array]:
    """An order of the data in which a class's rows are neighbours, and where `rows` are in it."""
    first_use, position = np.full(count, len(rows)), np.empty(count, np.int64)
    np.minimum.at(first_use, rows, np.arange(len(rows)))
    position[order := first_use.argsort()] = np.arange(count)
    return order, position[rows]


def _gathered_block(K: Array, rows: Array) -> Array:
    return sub_block(K, rows)


def _computed_block(source: tuple, rows: Array) -> Array:
    terms, every_row, every_norm, slots = source
    X, norms, count = take_of(every_row, rows), np.empty(rows.size, every_norm.dtype), rows.size
    for t in range(count):
        norms[t] = every_norm[rows[t]]
    K = pad(block_in(np.empty(block_size(count), norms.dtype), count))
    evaluate_tiles(Formula(*terms), X, norms, X, norms, ZERO, count, slots, None, None, K)
    return K


_block_of = by_first_type(types.Array, _gathered_block, _computed_block)


@compiled
def _solve_each(
    source: Any, chosen: Array, arrays: tuple, equalities: Equalities, limits: tuple, results: tuple
) -> Array:
    """Fill in the `results` of the chosen problems. Returns the worst violation at each round."""
    rows, starts, targets, lower, upper, every_magnitude = arrays
    (scales, tol, first_tol, largest_c, most), (B, scores, b, steps, solved) = limits, results
    history, worst, longest = np.empty(_ROUNDS_LOGGED), np.zeros(_ROUNDS_LOGGED), 0
    for at in chosen:
        first, count = starts[at], starts[at + 1] - starts[at]
        K, magnitudes = _block_of(source, rows[first : first + count]), np.empty(count)
        state, own = np.zeros((4, 1, count)), np.empty((3, 1, count))
        for c, scale in enumerate(scales):
            C = 0.0
            for t in range(count):
                low, high = scale * lower[0, first + t], scale * upper[0, first + t]
                own[0, 0, t], own[1, 0, t], own[2, 0, t] = targets[0, first + t], low, high
                C = max(C, high - low)
                if c == 0:
                    state[GRADIENT, 0, t] = own[0, 0, t]
                    magnitudes[t] = every_magnitude[rows[first + t]]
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
