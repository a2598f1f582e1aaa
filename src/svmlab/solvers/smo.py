"""Sequential minimal optimisation (Platt, 1998) inside a decomposition method (Joachims, 1999).

    repeat:
        check the KKT conditions, and stop if they hold        kkt.check_kkt
        if few rows are still active, solve for those alone    shrink
        else select a working set, and solve for that          working_set.py
        update the gradient of all rows                        Decomposition.update_gradient

A sub-problem is solved by the same loop, until its block of K is in memory. There, `solve_block`
takes SMO steps: `pair_steps` selects two coefficients by the second-order rule of Fan, Chen and Lin
(2005), and solves for them exactly. Working sets of hundreds of rows, not two, let K's rows be
computed by matrix products (Wen et al., 2018).

The file reads in that order. The tricks come last.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numba.core.types import NoneType

from svmlab.arrays import Array
from svmlab.kernels import blocks
from svmlab.kernels.blocks import LARGEST_BLOCK
from svmlab.kernels.matrix import KernelMatrix, StoredMatrix
from svmlab.runtime.compiled import ZERO, by_first_type, compiled, internal
from svmlab.runtime.threads import Context
from svmlab.solvers import kkt
from svmlab.solvers.kkt import BARRED, down_slope, up_slope
from svmlab.solvers.newton import NewtonSchedule
from svmlab.solvers.row_steps import row_steps
from svmlab.solvers.state import COEFFICIENTS, GRADIENT, LOWER, UPPER, put_back, take_rows
from svmlab.solvers.working_set import WorkingSetSelector, near_margin, sample_with_support

_SHRINK_BELOW = 0.3  # of the rows active; with more, copying their block costs more than it saves
_COARSE_FROM = 12_000  # rows; on fewer, the sample costs more than it saves
_NEARLY = 1 - 1e-13
"""A coefficient that only rounding keeps from C is put there. It would otherwise count as free, and
move the intercept to one end of its range, as it often would under balanced class weights."""
_SHRINK_FROM = 200  # rows in a block
# A sub-problem is solved to this fraction of the whole's violation, since the rest will move again.
_ACTIVE_SET_TOL, _WORKING_SET_TOL = 0.01, 0.05
_SAMPLE_TOL, _MARGIN_TOL, _LARGEST_COARSE = 0.3, 0.1, 0.7  # two violations, and a share of the rows


@dataclass
class Decomposition:
    """One run of the solver on one problem, with its count of steps."""

    equalities: int | None
    rows: int
    tol: float
    max_iter: int | None
    context: Context
    seed: int
    steps: int = 0
    rounds: int = 0
    history: list[float] = field(default_factory=list)
    """The KKT violation of the whole problem, at each round."""

    def solve(self, K: KernelMatrix, state: Array, tol: float, is_whole: bool = True) -> float:
        """Improve the state, gradient included, until it is within `tol`. Returns its violation."""
        if isinstance(K, StoredMatrix) and len(K) <= LARGEST_BLOCK:
            return self._solve_in_memory(K.values, state, tol, is_whole)
        selector, rounds = WorkingSetSelector(K, self.context), 0
        is_cold = is_whole and self.equalities == 1 and not state[COEFFICIENTS].any()
        is_cold = is_cold and K.forgets_rows  # a cached row costs little when it moves again
        while True:
            violation, violations, active = self.check_kkt(state, is_whole)
            if not violation > tol or self.steps_left <= 0:
                return violation
            rounds += 1  # the first three do not shrink, since the active set has not settled
            rows, part_tol = shrink(violations, active, violation, tol)
            if is_cold and rounds == 4 and not rows.size and len(K) > _COARSE_FROM:
                self._start_coarse(K, state, tol)
                continue
            would_gain = K.gains_from_shrinking or active <= LARGEST_BLOCK
            if not (is_shrunk := rows.size and rounds > 3 and would_gain):
                rows = selector.select(state, violations, violation)
                part_tol = max(tol / 2, _WORKING_SET_TOL * violation)
            part = take_rows(state, rows)
            self.solve(K.take(rows, self.context), part, part_tol, is_whole=False)
            if not (moved := self.update_gradient(K, state, rows, part)):
                return violation
            if not is_shrunk:
                selector.resize(moved)

    def _start_coarse(self, K: KernelMatrix, state: Array, tol: float) -> None:
        """Solve roughly on a sample, and then on the rows that its model puts near the margin.

        The plain way goes on with small working sets. Their early models are poor, so many rows
        become support vectors only to be dropped again, and each time that costs a row of K.
        """
        for choose, rough_tol in (sample_with_support, _SAMPLE_TOL), (near_margin, _MARGIN_TOL):
            rows = choose(state)
            if len(rows) > _LARGEST_COARSE * len(K):
                return
            part = take_rows(state, rows)
            self.solve(K.take(rows, self.context), part, max(tol, rough_tol), is_whole=False)
            self.update_gradient(K, state, rows, part)

    def check_kkt(self, state: Array, is_whole: bool) -> tuple[float, Array, int]:
        """Begin a round with the KKT test."""
        self.begin_round()
        found = kkt.check_kkt_in_parallel(state, self.equalities, self.context)
        if is_whole:
            self.record(found[0])
        return found

    def update_gradient(self, K: KernelMatrix, state: Array, rows: Array, part: Array) -> int:
        """Take over a sub-problem's coefficients. Returns how many rows moved."""
        moved, decrease = put_back(state, rows, part)
        if moved.size:
            K.add_rows(moved, decrease, state[GRADIENT], self.context)
        return moved.size

    def _solve_in_memory(self, K: Array, state: Array, tol: float, is_whole: bool) -> float:
        """Compiled SMO steps in bursts. Between them, a Newton step may be worth its cost."""
        history = np.empty(200)
        newton = NewtonSchedule(K, self.equalities, tol, self.context.memory)
        while True:
            self.begin_round()
            most = min(self.steps_left, 2 * len(K) + 1000)
            steps, rounds = solve_block(K, state, self.equalities, tol, most, history)
            self.steps, self.rounds = self.steps + steps, self.rounds + rounds
            for violation in history[:rounds].tolist() if is_whole else ():
                self.record(violation)
            if steps < most or self.steps_left <= 0 or not history[-1] > tol:
                return float(history[-1])
            newton.step_if_worthwhile(state, steps, history[-1])

    def quickest_form(self, K: KernelMatrix, memory: int) -> KernelMatrix:
        return K.cached(memory, self.context)

    @property
    def step_limit(self) -> int:
        return 10_000_000 + 1000 * self.rows if self.max_iter is None else self.max_iter

    @property
    def steps_left(self) -> int:
        """None are left after very many rounds either, since those can hold few steps each."""
        return self.step_limit - self.steps if self.rounds < 50_000 + 5 * self.rows else 0

    def begin_round(self) -> None:
        self.context.check()
        self.context.report(0)
        self.rounds += 1

    def record(self, violation: float) -> None:
        """Progress is the fraction of the violation's digits, down to `tol`, that are gone."""
        self.history.append(max(violation, 0.0))
        if (first := self.history[0]) > violation > self.tol:
            self.context.report(math.log(first / violation) / math.log(first / self.tol))


@compiled
def shrink(violations: Array, active: int, violation: float, tol: float) -> tuple[Array, float]:
    """Shrinking: the active rows, and how far to solve them. No rows if 30% or more are active.

    Most coefficients reach a bound early and stay there. One that can only rise is in no violating
    pair if its gradient is below that of every row that can fall, and the reverse. Both of its
    `violations` are then negative (`kkt.is_active`). The other rows are solved without these, and
    the next KKT test of all rows brings back any that was left out wrongly.
    """
    if active >= _SHRINK_BELOW * violations.shape[1]:
        return np.empty(0, np.int64), tol
    return kkt.active_set(violations, np.float64(0)), max(tol, _ACTIVE_SET_TOL * violation)


@compiled
def solve_block(
    K: Array, state: Array, equalities: int | None, tol: float, most: int, history: Array
) -> tuple[int, int]:
    """The same loop on a block in memory, compiled, with a stack in place of recursion.

    It ends within `tol`, or when nothing moves, or after `most` steps. Returns the steps and the
    rounds. `history` gets the violation at each round, and ends with the last.

    The steps stop early once `few` rows are active, which is a little under the point at which
    shrinking starts. They aim 5% under `tol`, so that their rounding seldom costs another round.
    """
    stack, steps, rounds, has_moved = [(K, state, np.empty(0, np.int64), tol)], 0, ZERO, True
    while True:
        K, state, rows, tol = stack[-1]
        violation, violations, active = kkt.check_kkt(state, equalities)
        if len(stack) == 1:
            record(history, rounds, violation)
            rounds += 1
        if not (violation > tol and steps < most and has_moved):
            stack.pop()
            if not stack:
                return steps, rounds
            moved, decrease = put_back(stack[-1][1], rows, state)
            K, state, has_moved = stack[-1][0], stack[-1][1], moved.size > 0
            blocks.add_stored_rows(K, moved, decrease, state[GRADIENT], ZERO, len(K))
            continue
        may_shrink = len(K) >= _SHRINK_FROM
        rows, part_tol = shrink(violations, active if may_shrink else len(K), violation, tol)
        if rows.size:
            stack.append((blocks.sub_block(K, rows, rows), take_rows(state, rows), rows, part_tol))
            continue
        # The steps keep their own rounded gradient, so they come back to have it renewed.
        burst, few = min(most - steps, 4 * len(K)), int(0.9 * _SHRINK_BELOW * len(K)) * may_shrink
        taken = take_steps(equalities, K, state, violation, 0.95 * tol, burst, few)
        steps, has_moved = steps + taken, taken > 0


@internal
def record(history: Array, round: int, violation: float) -> None:
    """The violation stands for every later round too, until one overwrites it."""
    for later in range(min(round, history.size - 1), history.size):
        history[later] = violation


def _steps_on_pairs(
    equalities: int, K: Array, state: Array, violation: float, tol: float, most: int, few: int
) -> int:
    """Two equalities take turns, since the steps under each move the other's gradient."""
    taken, aim = 0, tol if equalities == 1 else violation / 4
    for group in range(equalities):
        taken += pair_steps(K, state, equalities, group, aim, most - taken, few)
    return taken


take_steps = by_first_type(NoneType, row_steps, _steps_on_pairs)
"""With no equality, a row can move alone."""


@internal
def pair_steps(
    K: Array, state: Array, equalities: int, group: int, tol: float, most: int, few: int
) -> int:
    """SMO steps under one of the equalities, until within `tol` or only `few` rows are active.

    Here a is y alpha and g is the gradient. A step raises a_i and lowers a_j by the same length,
    which keeps their sum. Along that line the objective is a parabola with

        slope      gradient_gap = g_i - g_j
        curvature  K_ii + K_jj - 2 K_ij

    so the best length is gradient_gap / curvature, and it gains gradient_gap^2 / (2 curvature).

    Both selections are an arg-max. The notes below this function say why they use `key`, `floor`,
    `no_rise` and `no_fall` in place of an `if`.
    """
    count, width, real = K.shape[0], K.shape[1], K.dtype.type
    a, lower, upper = state[COEFFICIENTS, 0], state[LOWER, 0], state[UPPER, 0]
    zero, two = real(0), real(2)
    g, diagonal, no_rise, no_fall, size, violation = _working_copy(K, state, equalities, group)
    unit, flat, before = real(1 / size), real(1e-12), a.copy()

    i, j, steps, move, floor, next_count = 0, 0, 0, zero, real(-2 * violation), count // 4
    while steps < most:
        # Apply the last step to the gradient, and select i: the steepest that can rise.
        key = np.int32(0)
        for t in range(width):
            g[t] -= move * (K[i, t] - K[j, t])
            key = max(key, _packed(max(g[t] - floor - no_rise[t], zero), t))
        i = int(key & _ROW_BITS)
        if no_rise[i]:  # no row stands out, so this may even be padding
            break

        # Select j: of those that can fall, the one with which the objective would drop most.
        up, key, widest = g[i], np.int32(0), np.int32(0)
        own = diagonal[i]
        for t in range(width):
            gradient_gap = max(up - g[t] - no_fall[t], zero)
            curvature = max((own + diagonal[t] - two * K[i, t]) * unit, flat)
            key = max(key, _packed(gradient_gap * gradient_gap / curvature, t))
            widest = max(widest, np.float32(gradient_gap).view(np.int32))
        j, remaining = int(key & _ROW_BITS), np.int32(widest).view(np.float32)
        if key <= _ROW_BITS or no_fall[j] or remaining > _UNBOUNDED or (steps and remaining < tol):
            break
        if steps >= next_count:
            next_count += max(count // 4, steps // 4)
            if _count_active(g, no_rise, no_fall, up, up - remaining) < few:
                break

        # Raise i and lower j by the same length: the Newton step, clipped to the box.
        pair_curvature = max(np.float64(own) + diagonal[j] - 2.0 * K[i, j], 1e-30 * size)
        room_i, room_j = upper[i] - a[i], a[j] - lower[j]
        length = min((up - g[j]) / pair_curvature, room_i, room_j)
        a[i] = upper[i] if a[i] + length >= _NEARLY * upper[i] else a[i] + length
        a[j] = lower[j] if a[j] - length <= _NEARLY * lower[j] else a[j] - length
        for t in (i, j):
            no_rise[t], no_fall[t] = -up_slope(a[t], 0.0, upper[t]), down_slope(a[t], 0.0, lower[t])
        move, floor = real(length), up - two * remaining
        steps += 1

    for t in range(count):
        before[t] -= a[t]
    decrease = before.reshape(1, -1)
    blocks.add_stored_rows(K, np.arange(count), decrease, state[GRADIENT], ZERO, count)
    return steps


# The plain selection tests each row's bounds, and remembers the best row with an `if`. Such a loop
# handles one row at a time. Here a row that cannot move is barred by a huge penalty, and a row's
# number is packed into the low bits of its score. One vectorised integer maximum then finds the
# best score and its row together, since positive floats sort as their bits do. Scores are measured
# from a floor just under the contenders, so that the bits which remain can tell them apart.
_ROW_BITS = 2 ** LARGEST_BLOCK.bit_length() - 1
_UNBOUNDED = 1e18  # only an unbounded dual gets here; past it, scores overflow and no row is barred


@internal
def _packed(score: float, row: int) -> np.int32:
    return np.int32((np.float32(score).view(np.int32) & np.int32(~_ROW_BITS)) | np.int32(row))


# The plain steps work on the state's own gradient, in double precision. These work on a copy at K's
# precision, which is often single and so twice as fast. It is measured from the steepest gradient,
# so that the small differences between contenders keep their digits.
@internal
def _working_copy(
    K: Array, state: Array, equalities: int, group: int
) -> tuple[Array, Array, Array, Array, float, float]:
    """The gradient, K's diagonal, what bars a rise and a fall, K's size, and the violation."""
    (count, width), up, down, size = K.shape, -BARRED, BARRED, 1e-25
    g, diagonal = np.empty(width, K.dtype), np.empty(width, K.dtype)
    no_rise, no_fall = np.empty(width, K.dtype), np.empty(width, K.dtype)
    for t in range(width):  # the padding, and rows under another equality, can never move
        g[t], diagonal[t], no_rise[t], no_fall[t] = 0, 0, BARRED, BARRED
        if t < count and kkt.group_of(state[UPPER, 0, t], equalities) == group:
            value, upper = state[COEFFICIENTS, 0, t], state[UPPER, 0, t]
            no_rise[t] = -up_slope(value, 0.0, upper)
            no_fall[t] = down_slope(value, 0.0, state[LOWER, 0, t])
            up = max(up, up_slope(value, state[GRADIENT, 0, t], upper))
            down = min(down, down_slope(value, state[GRADIENT, 0, t], state[LOWER, 0, t]))
    for t in range(count):
        g[t], diagonal[t] = state[GRADIENT, 0, t] - up * (up > -BARRED), K[t, t]
        size = max(size, abs(diagonal[t]), abs(K[0, t]))
    return g, diagonal, no_rise, no_fall, size, max(up - down, 0.0)


@internal
def _count_active(g: Array, no_rise: Array, no_fall: Array, top: float, bottom: float) -> int:
    count = 0
    for t in range(g.size):
        count += kkt.is_active(g[t] - no_rise[t], g[t] + no_fall[t], top, bottom)
    return count
