"""Sweeps over rows of features, which track the change in the weights and not in the gradient.

Most visits would change little, so they are left out. A row or a class that is pinned to its bound
is dropped (Keerthi et al., 2008), and a row that is far nearer to its optimum than the worst one
rests for some sweeps.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.row_steps import TARGET, shuffle, solve_row, violation_of, widened
from svmlab.backends.dual.state import COEFFICIENTS, FAR, GRADIENT
from svmlab.compiled import compiled, prefetch, step
from svmlab.kernels.rows import Rows, add_row, dot_row, fetch_row, zero_vectors

_CALM, _REST = 1 / 8, 6  # a row under this share of the worst violation waits this many sweeps
_AHEAD = 3  # rows come in random order, so each is fetched this many visits early

# An entry is one class's part of a row: the state's four values, and then its output.
_OUTPUT = 4
# A visit is a row, its bend, its entries, how many of those are live, and the sweep that it is due.
_VISIT = np.dtype(
    [("row", "u4"), ("due", "i4"), ("bend", "f8"), ("first", "i8"), ("count", "i4"), ("live", "i4")]
)


@compiled
def feature_steps(
    A: Rows,
    norms: Array,
    offset: float,
    state: Array,
    rows: Array,
    gap: float,
    goal: float,
    most: int,
    seed: int,
    normals: Array,
) -> tuple[int, bool, Array]:
    """Sweep these rows until no violation is over `goal`, leaving the gradient as it was.

    What the weights lost goes to `normals`. Returns the steps, whether any coefficient moved, and
    what each output's sum lost.
    """
    visits, entries = _gather(state, rows, gap / 16)
    for visit in visits:
        visit["bend"] = max(2.0 * norms[visit["row"]] + offset, 1e-300)
    outputs = state.shape[1]
    weights, bias = zero_vectors(A, outputs), np.zeros(outputs)
    alive, due = np.arange(rows.size).astype(np.uint32), np.empty(rows.size, np.uint32)
    active, steps, sweep, worst = rows.size, 0, 0, 4 * gap
    while steps < most and active:
        kept, count, is_last = 0, 0, worst < goal
        for at in alive[:active]:
            alive[kept], due[count], is_live = at, at, visits[at]["live"] > 0
            kept += is_live
            count += is_live & (is_last | (visits[at]["due"] <= sweep))
        shuffle(due, count, seed + steps)
        limits = max(worst, goal) / 16, worst * _CALM if sweep else 0.0, goal / 100
        worst = _sweep(A, offset, visits, entries, due[:count], weights, bias, sweep, limits)
        active, steps, sweep = kept, steps + count, sweep + 1
        if worst < goal and count == kept:
            break
    has_moved, drops = _scatter(A, visits, entries, state, normals)
    return steps, has_moved, drops


@step
def _sweep(
    A: Rows,
    offset: float,
    visits: Array,
    entries: Array,
    order: Array,
    weights: Array,
    bias: Array,
    sweep: int,
    limits: tuple[float, float, float],
) -> float:
    """Visit rows in this order. Returns the worst violation that it met."""
    (pinned, calm, negligible), row, worst = limits, np.empty((5, bias.size)), 0.0
    for at in range(order.size):
        prefetch(visits, order[min(at + 2 * _AHEAD, order.size - 1)])
        later, visit = visits[order[min(at + _AHEAD, order.size - 1)]], visits[order[at]]
        prefetch(entries, 5 * later["first"])
        prefetch(entries, 5 * later["first"] + 8)
        fetch_row(A, later["row"])

        t, first, live = visit["row"], visit["first"], visit["live"]
        top, bottom = -FAR, FAR
        for k in range(live):
            for line in range(4):
                row[line, k] = entries[first + k, line]
            c = np.uint64(entries[first + k, _OUTPUT])
            row[GRADIENT, k] -= dot_row(A, t, weights, c) + bias[c]
            top, bottom = widened(row, k, top, bottom)
        violation = violation_of(bias.size, top, bottom)
        if violation < -pinned:
            visit["live"] = 0
            continue
        worst, visit["due"] = max(worst, violation), sweep + (_REST if violation < calm else 1)
        if live > 2:
            band = bottom - pinned / 4, top + pinned / 4
            visit["live"] = live = _drop_pinned(row, entries, first, live, band)
        if violation < negligible:
            continue
        solve_row(row, live, visit["bend"], top, bottom)
        for k in range(live):
            change = row[TARGET, k] - row[COEFFICIENTS, k]
            if change:
                c = np.uint64(entries[first + k, _OUTPUT])
                entries[first + k, COEFFICIENTS] = row[TARGET, k]
                add_row(A, t, change, weights, c)
                bias[c] += offset * change
    return worst


@step
def _gather(state: Array, rows: Array, slack: float) -> tuple[Array, Array]:
    """Each row's values together, for the classes that are within `slack` of trading."""
    outputs, visits, total = state.shape[1], np.zeros(rows.size, _VISIT), 0
    entries = np.empty((rows.size * outputs, 5))  # its unused end is never touched
    row = np.empty((5, outputs))
    for at, visit in enumerate(visits):
        t, top, bottom = np.uint64(rows[at]), -FAR, FAR
        for c in range(outputs):
            for line in range(4):
                row[line, c] = state[line, c, t]
            top, bottom = widened(row, c, top, bottom)
        visit["row"], visit["first"] = t, total
        for c in range(outputs):
            if min(top, bottom) - slack <= row[GRADIENT, c] <= max(top, bottom) + slack:
                for line in range(4):
                    entries[total, line] = row[line, c]
                entries[total, _OUTPUT], total = c, total + 1
        visit["count"] = visit["live"] = total - visit["first"]
    return visits, entries


@step
def _scatter(
    A: Rows, visits: Array, entries: Array, state: Array, normals: Array
) -> tuple[bool, Array]:
    """Put the coefficients back, and add up their change again in double precision."""
    drops, has_moved = np.zeros(len(normals)), False
    for visit in visits:
        t = visit["row"]
        for entry in range(visit["first"], visit["first"] + visit["count"]):
            c, value = np.uint64(entries[entry, _OUTPUT]), entries[entry, COEFFICIENTS]
            drop, state[COEFFICIENTS, c, t] = state[COEFFICIENTS, c, t] - value, value
            if drop:
                add_row(A, t, drop, normals, c)
                drops[c], has_moved = drops[c] + drop, True
    return has_moved, drops


@step
def _drop_pinned(
    row: Array, entries: Array, first: int, live: int, band: tuple[float, float]
) -> int:
    """Move behind the others those classes whose gradient no other could trade with."""
    k = 0
    while k < live:
        if band[0] <= row[GRADIENT, k] <= band[1]:
            k += 1
            continue
        live -= 1
        for line in range(4):
            row[line, k] = row[line, live]
        for line in range(5):
            ours, last = entries[first + k, line], entries[first + live, line]
            entries[first + k, line], entries[first + live, line] = last, ours
    return live
