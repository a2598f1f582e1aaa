"""Solving many small problems in one compiled call.

The plain way calls `solve_dual` for each problem and each C. That costs some 100 microseconds of
Python, which is longer than a pair of small classes takes to solve, and holds the GIL. Here one
loop makes each problem's block and takes it through every C while the block is in cache. A
problem that proves slow, or that rounding could affect, is left for the plain way from that C on.
"""

from collections.abc import Sequence

import numpy as np

from svmlab.arrays import Array, sample_of
from svmlab.kernels.blocks import LARGEST_BLOCK, block_in, block_size, pad
from svmlab.kernels.tiles import CODES
from svmlab.problem import Problems, Solutions
from svmlab.runtime import costs
from svmlab.runtime.compiled import ZERO, compiled
from svmlab.runtime.threads import Context
from svmlab.solvers.chunking import columns_of, fill_rows, solve_in_chunks
from svmlab.solvers.kkt import BARRED, intercept
from svmlab.solvers.precision import limits_of, rounding_noise
from svmlab.solvers.smo import solve_block
from svmlab.solvers.state import COEFFICIENTS, GRADIENT, LOWER, UPPER, Equalities, warm_start

_ROUNDS_LOGGED = 16
_MOST_STEPS = 4000  # a slower problem needs Newton steps
_FEWEST_TO_CHUNK = 200  # rows
_TRIED_IN_CHUNKS = 8  # problems, which decide for the rest if those are many more


def solve_small_problems(
    problems: Problems, scales: Sequence[float], tol: float, max_iter: int | None, context: Context
) -> tuple[list[Solutions], Array] | None:
    """The solutions at each scale of C, and at how many of the scales each problem is solved.

    None if no problem is small, or if they are not plain binary problems under a built-in kernel.
    """
    every, sizes, rows = problems.columns, problems.sizes, problems.rows
    points, count = every.gram.points, every.gram.points.source.shape[0]
    is_plain = every.diagonal is every.initial is None and not every.hard_margin
    if not is_plain or len(every.targets) > 1 or points.kernel.name not in CODES:
        return None
    small, is_shared = _plan(problems, len(scales), context)
    if not small.size:
        return None

    if is_shared:
        order, rows = _in_order_of_use(rows, count)
        points, value_cost = points.at(order).fastest(), costs.GATHERED_VALUE
        K = every.gram.over(points).stored(context).values
    else:
        points, value_cost = points.at(np.arange(count)).fastest(), points.cost / 2
        K = np.empty((0, 0), points.dtype)
    formula, X, norms, magnitudes, largest = points.scaled
    most = _MOST_STEPS if max_iter is None else min(max_iter, _MOST_STEPS)
    limits = np.array(scales, float), float(tol), largest, most
    arrays = rows, problems.starts, every.targets, every.lower, every.upper, magnitudes
    B, scores = np.empty((2, len(scales), *every.targets.shape))
    b, history = np.zeros((len(scales), len(problems), 1)), list[Array]()
    steps, (solved, computed) = np.zeros(b.shape[:2], int), np.zeros((2, len(problems)), int)
    results = B, scores, b, steps, solved, computed

    def solve(chosen: Array, largest_chunk: float) -> None:
        def solve_some(start: int, stop: int) -> None:
            # The slots are scratch, so each thread needs its own.
            source = tuple(formula), X, norms, points.slots(), K
            given = chosen[start:stop], arrays, every.constraint.value, limits, largest_chunk
            history.append(_solve_each(source, *given, results))

        total, squares = int(sizes[chosen].sum()), int(sizes[chosen] @ sizes[chosen])
        stepping = total * costs.PAIR_STEP + 4 * squares * costs.PAIR_STEP_BYTE
        context.check()
        context.parallel_for(
            solve_some, len(chosen), 1, squares * value_cost + len(scales) * stepping
        )

    # Past this share of the rows, a whole block is quicker. A path of C would need most of them.
    largest_chunk = value_cost / (value_cost + costs.CHUNKED_VALUE) * (len(scales) == 1)
    if largest_chunk and len(small) > 4 * _TRIED_IN_CHUNKS and sizes.max() >= _FEWEST_TO_CHUNK:
        tried = sample_of(len(small), _TRIED_IN_CHUNKS)
        solve(small[tried], largest_chunk)
        largest_chunk *= np.mean(computed[small[tried]] > sizes[small[tried]]) < 0.3
        small = np.delete(small, tried)
    solve(small, largest_chunk)
    context.report(solved.mean() / len(scales))
    every.gram.evaluations.append(0 if is_shared else int(computed @ sizes))
    path = [Solutions(problems, *own) for own in zip(scales, B, scores, b, steps, strict=True)]
    path[-1].histories += [{"optimality_gap": curve.tolist()} for curve in history]
    return path, solved


def _plan(problems: Problems, scales: int, context: Context) -> tuple[Array, bool]:
    """The problems that suit a batch, and whether to copy their blocks from one K of all rows."""
    points, sizes = problems.columns.gram.points, problems.sizes
    value_cost, is_shared = points.cost / 2, False  # in single precision
    if problems.share_their_rows or len(problems) == scales == 1:
        most_rows = (costs.TINY_PROBLEM / value_cost) ** 0.5
    else:
        # Pairs of classes have many values in common, which matters if those are costly.
        whole, squares = points.source.shape[0] ** 2, float(sizes @ sizes)
        shared = whole * (value_cost / 2 + costs.FRESH_VALUE) + squares * costs.STORED_VALUE
        fits = 8 * whole <= context.memory and sizes.max() < LARGEST_BLOCK
        is_shared = fits and shared < squares * value_cost / 2
        is_any_size = is_shared or scales == 1
        most_rows = LARGEST_BLOCK if is_any_size else (costs.SMALL_PROBLEM / value_cost) ** 0.5
    most_rows = min(most_rows, (context.memory / context.threads / 8) ** 0.5)
    return (sizes < most_rows).nonzero()[0], is_shared


def _in_order_of_use(rows: Array, count: int) -> tuple[Array, Array]:
    """An order of the data in which a class's rows are neighbours, and where `rows` are in it."""
    first_use, position = np.full(count, len(rows)), np.empty(count, np.int64)
    np.minimum.at(first_use, rows, np.arange(len(rows)))
    position[order := first_use.argsort()] = np.arange(count)
    return order, position[rows]


@compiled
def _solve_each(
    source: tuple,
    chosen: Array,
    arrays: tuple,
    equalities: Equalities,
    limits: tuple,
    largest_chunk: float,
    results: tuple,
) -> Array:
    """Fill in the `results` of the chosen problems. Returns the worst violation at each round."""
    every_row, starts, targets, lower, upper, every_magnitude = arrays
    scales, tol, largest_magnitude, most = limits
    first_tol, largest_c = limits_of(source[-1].itemsize, largest_magnitude, tol)
    B, scores, b, steps, solved, computed = results
    history, worst, longest = np.empty(_ROUNDS_LOGGED), np.zeros(_ROUNDS_LOGGED), 0
    for at in chosen:
        first, count = starts[at], starts[at + 1] - starts[at]
        rows, magnitudes = every_row[first : first + count], np.empty(count)
        columns = columns_of(source, rows)
        K = block_in(np.empty(block_size(count), source[-1].dtype), count)
        state, own = np.zeros((4, 1, count)), np.empty((3, 1, count))
        for c, scale in enumerate(scales):
            C = 0.0
            for t in range(count):
                low, high = scale * lower[0, first + t], scale * upper[0, first + t]
                own[0, 0, t], own[1, 0, t], own[2, 0, t] = targets[0, first + t], low, high
                C = max(C, high - low)
                if c == 0:
                    state[GRADIENT, 0, t], magnitudes[t] = own[0, 0, t], every_magnitude[rows[t]]
                    state[LOWER, 0, t], state[UPPER, 0, t] = low, high
            if c == 0 or warm_start(state, own[0], own[1], own[2]):
                if C > largest_c:
                    break
                rounds, history[-1], largest = ZERO, BARRED, largest_chunk * count
                if largest and count >= _FEWEST_TO_CHUNK:
                    steps[c, at], rounds, computed[at] = solve_in_chunks(
                        columns, K, largest, state, equalities, first_tol, most, history
                    )
                if history[-1] > first_tol:
                    if c == 0:
                        fill_rows(columns, np.arange(count), pad(K))
                        computed[at] += count
                    left = most - steps[c, at]
                    taken, rounds = solve_block(K, state, equalities, first_tol, left, history)
                    steps[c, at] += taken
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
