"""Chunking (Vapnik, 1982): solve on a few rows, add those that violate most, and repeat.

The plain way computes a small problem's whole block of K first. But the solution needs only its
support vectors' rows, and between two classes of many, those are often a twentieth. Here a row of
K is computed only when it joins the chunk. The chunk never shrinks, so none is computed twice.
"""

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels import blocks
from svmlab.kernels.rows import take_of
from svmlab.kernels.tiles import Formula, evaluate_tiles
from svmlab.runtime.compiled import ZERO, compiled, inlined, internal
from svmlab.solvers.kkt import BARRED, check_kkt
from svmlab.solvers.smo import record, solve_block
from svmlab.solvers.state import GRADIENT, Equalities, put_back, take_rows
from svmlab.solvers.working_set import most_violating

_FEWEST_FRESH = 32
_CHUNK_TOL = 0.1  # of the whole's violation, since later rows will move the chunk again

Columns = tuple
"""Where a problem's kernel values come from: a formula, scaled rows, their norms and slots, and
then a stored K, which is used instead unless it is empty, and the problem's rows in that."""


@inlined
def solve_in_chunks(
    columns: Columns,
    K: Array,
    largest: float,
    state: Array,
    equalities: Equalities,
    tol: float,
    most: int,
    history: Array,
) -> tuple[int, int, int]:
    """As `solve_block`, from B = 0. K is room for the chunk's rows.

    It gives up early if the chunk looks set to pass `largest` rows. Returns the steps, the rounds,
    and the chunk's size.
    """
    count, unused = len(K), np.empty(1)
    chunk, slot_of, slots = np.empty(count, np.int64), np.empty(count, np.int64), np.arange(count)
    size, steps, rounds, has_changed = ZERO, 0, ZERO, True
    while True:
        violation, violations, active = check_kkt(state, equalities)
        record(history, rounds, violation)
        rounds += 1
        is_outgrown = rounds > 2 and size + active // 4 > largest
        if not (violation > tol and steps < most and has_changed) or is_outgrown:
            return steps, rounds, size
        for slot in range(size):
            violations[0, chunk[slot]] = violations[1, chunk[slot]] = -BARRED
        fresh = most_violating(violation, max(_FEWEST_FRESH, size // 2), violations, ZERO, count)
        fill_rows(columns, fresh, K[size : size + fresh.size])
        for row in fresh:
            chunk[size], slot_of[row], size = row, size, size + 1

        rows, part_tol = chunk[:size], max(tol, _CHUNK_TOL * violation)
        block, part = blocks.sub_block(K, slots[:size], rows), take_rows(state, rows)
        steps += solve_block(block, part, equalities, part_tol, most - steps, unused)[0]
        moved, decrease = put_back(state, rows, part)
        for k in range(moved.size):
            moved[k] = slot_of[moved[k]]
        blocks.add_stored_rows(K, moved, decrease, state[GRADIENT], ZERO, count)
        has_changed = moved.size + fresh.size > 0


@inlined
def columns_of(source: tuple, rows: Array) -> Columns:
    """Of the problem that has these rows of the data."""
    terms, X, norms, slots, stored = source
    own = rows[: 0 if stored.size else rows.size]
    return terms, take_of(X, own), _take(norms, own), slots, stored, rows


@compiled
def fill_rows(columns: Columns, rows: Array, out: Array) -> None:
    """out = K[rows], for a problem's own K."""
    terms, X, norms, slots, stored, stored_rows = columns
    if stored.size:
        blocks.gather_rows(stored, _take(stored_rows, rows), stored_rows, out)
        return
    A, a_norms = take_of(X, rows), _take(norms, rows)
    evaluate_tiles(Formula(*terms), A, a_norms, X, norms, ZERO, norms.size, slots, None, None, out)


@internal
def _take(values: Array, rows: Array) -> Array:
    taken = np.empty(rows.size, values.dtype)
    for i, row in enumerate(rows):
        taken[i] = values[row]
    return taken
