"""Solving a bundle of small binary problems.

One compiled call takes each as far as the stored kernel can. The few that this leaves unproven,
because they are slow or rounding could matter, are then finished like any other problem.
"""

from dataclasses import replace

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.block import descend_block
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.precision import converge, first_goal, gradient_noise, needs_double
from svmlab.backends.dual.state import COEFFICIENTS, GRADIENT, Geometry, take_rows
from svmlab.compiled import compiled
from svmlab.kernels.blocks import block_in
from svmlab.kernels.bundle import Bundle
from svmlab.problem import Problem, Status

_GAPS_KEPT = 16
_MOST_STEPS = 4000  # for each problem; a slower one needs Newton steps


def converge_bundle(
    problem: Problem, state: Array, pending: Array, run: Descent
) -> tuple[Array, dict[int, Status]]:
    """Solve the problems numbered in `pending`. Returns each one's steps, and any failures."""
    gram, largest_cost = problem.gram, problem.costs.max()
    assert isinstance(gram, Bundle)
    steps = np.zeros(len(gram.starts) - 1, np.int64)
    if not needs_double(gram, largest_cost):
        gaps = _descend_each(gram, state, pending, steps, run)
        noise = gradient_noise(gram, state, gram.points.dtype.itemsize)
        pending = pending[gaps + noise[pending] > run.tol]

    failures = dict[int, Status]()
    for at in pending:
        own = slice(*gram.starts[at : at + 2])
        part, linear = state[:, :, own].copy(), problem.targets[:, own]
        alone = replace(run, steps=int(steps[at]), rounds=0, gaps=[])
        cost = problem.costs[own].max()
        status = converge(gram.part(at), linear, part, run.tol, cost, alone)
        state[:, :, own], steps[at] = part, alone.steps
        run.gaps += alone.gaps if at == pending[-1] else []
        if status is not Status.CONVERGED:
            failures[at] = status
    return steps, failures


def _descend_each(gram: Bundle, state: Array, pending: Array, steps: Array, run: Descent) -> Array:
    """Returns the gap that each pending problem is left with."""
    blocks, gaps = gram.blocks(run.team), np.empty((len(pending), _GAPS_KEPT))
    goal, most, rounds = first_goal(gram, run.tol), min(run.limit, _MOST_STEPS), []

    def descend(first: int, last: int) -> None:
        rounds.append(
            _descend_blocks(
                *blocks, gram.starts, state, run.geometry, goal, most,
                pending[first:last], gaps[first:last], steps,
            )
        )  # fmt: skip

    run.team.check()
    rows = len(gram) / len(steps)
    run.team.spread(descend, len(pending), 1, len(pending) * rows * (60 + rows / 4))
    run.gaps += gaps.max(axis=0, initial=0)[: max(rounds)].tolist()
    return gaps[:, -1]


@compiled
def _descend_blocks(
    memory: Array,
    places: Array,
    starts: Array,
    state: Array,
    geometry: Geometry,
    goal: float,
    most: int,
    pending: Array,
    gaps: Array,
    steps: Array,
) -> int:
    longest = 0
    for number, at in enumerate(pending):
        rows = np.arange(starts[at], starts[at + 1])
        K, part = block_in(memory[places[at] :], rows.size), take_rows(state, rows)
        steps[at], rounds = descend_block(K, part, geometry, goal, most, gaps[number])
        longest = max(longest, rounds)
        for line in (COEFFICIENTS, GRADIENT):
            for t, row in enumerate(rows):
                state[line, 0, row] = part[line, 0, t]
    return longest
