"""Dual coordinate descent for linear models (Hsieh et al., 2008; Keerthi et al., 2008).

    repeat, for each row in random order:
        gradient = target - w.x
        move the row's coefficient by gradient / |x|^2, clipped to its box    row_steps.solve_row
        add that change times x to w

Because w = BX is kept, a step costs two passes over one row, and no kernel value is stored. Between
such epochs, the KKT conditions are checked on an exact gradient. A problem that hundreds of epochs
leave unsolved is badly conditioned, and SMO finishes it.

Most steps would change little, so they are left out. A row or an output that is firmly at its bound
is dropped, which is shrinking, and a row that is far nearer to its optimum than the worst one rests
for some epochs.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels.blocks import LARGEST_BLOCK
from svmlab.kernels.matrix import KernelMatrix, StoredMatrix
from svmlab.kernels.rows import Rows, add_row, dot_row, fetch_row, zero_vectors
from svmlab.runtime import costs
from svmlab.runtime.compiled import compiled, internal
from svmlab.runtime.intrinsics import prefetch
from svmlab.solvers.kkt import BARRED, active_set, kkt_violation
from svmlab.solvers.row_steps import RESULT, load_row, shuffle, solve_row, with_slopes_of
from svmlab.solvers.smo import Decomposition
from svmlab.solvers.state import COEFFICIENTS, GRADIENT

_MOST_EPOCHS = 300
_ROUND_TOL = 0.2  # of the violation; the gradient is renewed once a round has got this far
_CALM, _REST = 1 / 8, 6  # a row under this fraction of the worst violation rests this many epochs
_AHEAD = 3  # rows come in random order, so each is fetched this many visits early

# Random order makes memory the bottleneck, so all that a visit needs lies together. An entry is one
# output's part of a row: the state's four fields, and then the output's number.
_OUTPUT = 4
# A row's record says where its entries are, how many of them are active, and when it is next due.
_VISIT = np.dtype(
    [("row", "u4"), ("due", "i4"), ("curvature", "f8"), ("first", "i8"),
     ("count", "i2"), ("live", "i2"), ("diagonal", "f4")]
)  # fmt: skip


class CoordinateDescent(Decomposition):
    def solve(self, K: KernelMatrix, state: Array, tol: float, is_whole: bool = True) -> float:
        points, outputs = K.points, state.shape[1]
        most = _MOST_EPOCHS * self.rows
        if outputs > 1 and self.rows > LARGEST_BLOCK:  # SMO is slow here, so it comes later
            most = max(most, self.step_limit // 2)
        step_cost = costs.COORDINATE_KERNEL_VALUES * points.cost * outputs**0.5
        between_checks = int(2 * costs.BETWEEN_CHECKS / (costs.COORDINATE_STEP + step_cost))
        diagonal = np.empty(0) if K.diagonal is None else K.diagonal
        is_stored = isinstance(K, StoredMatrix)  # then it is a block of SMO's, which steps on it
        while not is_stored and (left := min(self.steps_left, most - self.steps)) > 0:
            violation, violations, active = self.check_kkt(state, is_whole=True)
            if not violation > tol:
                return violation
            # Leaving the inactive rows out pays only if they are the greater part.
            rows = active_set(violations, 0.0 if active < len(K) / 2 else np.inf)
            decrease = np.zeros((outputs, points.source.shape[1]))
            data = points.scaled.rows, points.scaled.norms, points.offset, diagonal
            limits = violation, max(0.8 * tol, _ROUND_TOL * violation), min(left, between_checks)
            seed = self.seed + self.steps
            steps, has_moved, sums = _run_epochs(data, state, rows, limits, seed, decrease)
            self.steps += steps
            if not has_moved:
                return violation
            points.add_products(decrease, points.offset * sums, state[GRADIENT], self.context)
        return super().solve(K, state, tol, is_whole)

    def quickest_form(self, K: KernelMatrix, memory: int) -> KernelMatrix:
        return KernelMatrix(K.points, K.evaluations, K.diagonal, self.context.memory)

    @property
    def step_limit(self) -> int:
        return 50_000_000 + 10_000 * self.rows if self.max_iter is None else self.max_iter


@compiled
def _run_epochs(
    data: tuple, state: Array, rows: Array, limits: tuple, seed: int, normals: Array
) -> tuple[int, bool, Array]:
    """Step through these rows until none violates by more than `tol`.

    The caller must then update the gradient: the decrease in w goes to `normals`. Returns the
    steps, whether any coefficient moved, and the decrease in each output's sum.
    """
    (A, norms, offset, diagonal), (initial_violation, tol, most) = data, limits
    visits, entries = _gather(state, rows, initial_violation / 16)
    for visit in visits:
        visit["diagonal"] = diagonal[visit["row"]] if diagonal.size else 0
        visit["curvature"] = max(2.0 * norms[visit["row"]] + offset + visit["diagonal"], 1e-300)
    model = zero_vectors(A, state.shape[1]), np.zeros(state.shape[1]), offset  # changes in w and b
    alive, due = np.arange(rows.size).astype(np.uint32), np.empty(rows.size, np.uint32)
    active, steps, epoch, worst = rows.size, 0, 0, 4 * initial_violation
    while steps < most and active:
        kept, count, is_last = 0, 0, worst < tol
        for at in alive[:active]:
            alive[kept], due[count], is_live = at, at, visits[at]["live"] > 0
            kept += is_live
            count += is_live & (is_last | (visits[at]["due"] <= epoch))
        shuffle(due, count, seed + steps)
        cuts = max(worst, tol) / 16, worst * _CALM if epoch else 0.0, tol / 100
        worst = _epoch(A, model, visits, entries, due[:count], epoch, cuts)
        active, steps, epoch = kept, steps + count, epoch + 1
        if worst < tol and count == kept:
            break
    has_moved, decreases = _scatter(A, diagonal, visits, entries, state, normals)
    return steps, has_moved, decreases


@internal
def _epoch(
    A: Rows, model: tuple, visits: Array, entries: Array, order: Array, epoch: int, cuts: tuple
) -> float:
    """Visit rows in this order. Returns the worst violation that it met.

    The `cuts` are the violations under which a row is dropped, rests, and takes no step.
    """
    (weights, bias, offset), (pinned, calm, negligible) = model, cuts
    row, worst = np.empty((5, bias.size)), 0.0
    for at in range(order.size):
        prefetch(visits, order[min(at + 2 * _AHEAD, order.size - 1)])
        later, visit = visits[order[min(at + _AHEAD, order.size - 1)]], visits[order[at]]
        prefetch(entries, 5 * later["first"])
        prefetch(entries, 5 * later["first"] + 8)
        fetch_row(A, later["row"])

        t, first, live = visit["row"], visit["first"], visit["live"]
        up, down = -BARRED, BARRED
        for k in range(live):
            for field in range(4):
                row[field, k] = entries[first + k, field]
            c = np.uint64(entries[first + k, _OUTPUT])
            row[GRADIENT, k] -= dot_row(A, t, weights, c) + bias[c]
            up, down = with_slopes_of(row, k, up, down)
        violation = kkt_violation(up, down, bias.size > 1)
        if violation < -pinned:
            visit["live"] = 0
            continue
        worst, visit["due"] = max(worst, violation), epoch + (_REST if violation < calm else 1)
        if live > 2:
            band = down - pinned / 4, up + pinned / 4
            visit["live"] = live = _drop_pinned(row, entries, first, live, band)
        if violation < negligible:
            continue
        solve_row(row, live, visit["curvature"], up, down)
        for k in range(live):
            change = row[RESULT, k] - row[COEFFICIENTS, k]
            if change:
                c = np.uint64(entries[first + k, _OUTPUT])
                entries[first + k, COEFFICIENTS] = row[RESULT, k]
                entries[first + k, GRADIENT] -= visit["diagonal"] * change
                add_row(A, t, change, weights, c)
                bias[c] += offset * change
    return worst


@internal
def _gather(state: Array, rows: Array, slack: float) -> tuple[Array, Array]:
    """Each row's values together, for the outputs that are within `slack` of a violating pair."""
    outputs, visits, total = state.shape[1], np.zeros(rows.size, _VISIT), 0
    entries = np.empty((rows.size * outputs, 5))  # its unused end is never touched
    row = np.empty((5, outputs))
    for at, visit in enumerate(visits):
        up, down = load_row(state, np.uint64(rows[at]), row)
        visit["row"], visit["first"] = rows[at], total
        for c in range(outputs):
            if min(up, down) - slack <= row[GRADIENT, c] <= max(up, down) + slack:
                for field in range(4):
                    entries[total, field] = row[field, c]
                entries[total, _OUTPUT], total = c, total + 1
        visit["count"] = visit["live"] = total - visit["first"]
    return visits, entries


@internal
def _scatter(
    A: Rows, diagonal: Array, visits: Array, entries: Array, state: Array, normals: Array
) -> tuple[bool, Array]:
    """Put the coefficients back, and add up their change again in double precision."""
    decreases, has_moved = np.zeros(len(normals)), False
    for visit in visits:
        t = visit["row"]
        for entry in range(visit["first"], visit["first"] + visit["count"]):
            c, value = np.uint64(entries[entry, _OUTPUT]), entries[entry, COEFFICIENTS]
            decrease, state[COEFFICIENTS, c, t] = state[COEFFICIENTS, c, t] - value, value
            if decrease:
                add_row(A, t, decrease, normals, c)
                state[GRADIENT, c, t] += diagonal[t] * decrease if diagonal.size else 0
                decreases[c], has_moved = decreases[c] + decrease, True
    return has_moved, decreases


@internal
def _drop_pinned(row: Array, entries: Array, first: int, live: int, band: tuple) -> int:
    """Move to the end those outputs that form a violating pair with no other."""
    k = 0
    while k < live:
        if band[0] <= row[GRADIENT, k] <= band[1]:
            k += 1
            continue
        live -= 1
        for field in range(4):
            row[field, k] = row[field, live]
        for field in range(5):
            ours, last = entries[first + k, field], entries[first + live, field]
            entries[first + k, field], entries[first + live, field] = last, ours
    return live
