"""Starting from the solution for a smaller C."""

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.state import COEFFICIENTS, GRADIENT, LOWER, UPPER
from svmlab.compiled import compiled
from svmlab.problem import Problem, Solution


def starting_point(problem: Problem, start: Solution | None) -> Array:
    state = np.empty((4, *problem.targets.shape))
    state[LOWER], state[UPPER] = problem.box()
    if start is None or start.coefficients is None or start.costs is None:
        state[COEFFICIENTS], state[GRADIENT] = 0, problem.targets
    else:
        old = start.coefficients, start.scores, start.intercept, start.costs
        _carry_over(state, problem.gram.starts, problem.targets, problem.costs, *old)
    return state


@compiled
def held_by_c(B: Array, costs: Array, starts: Array) -> Array:
    """For each problem, the share of its nonzero coefficients that are as large as their cost.

    Once there is none, a larger C changes nothing.
    """
    shares = np.empty(starts.size - 1)
    for at in range(shares.size):
        bounded = nonzero = 0
        for output in range(len(B)):
            for t in range(np.uint64(starts[at]), np.uint64(starts[at + 1])):
                bounded += abs(B[output, t]) >= costs[t]
                nonzero += B[output, t] != 0
        shares[at] = bounded / max(nonzero, 1)
    return shares


@compiled
def _carry_over(
    state: Array,
    starts: Array,
    targets: Array,
    costs: Array,
    B: Array,
    scores: Array,
    intercept: Array,
    old_costs: Array,
) -> None:
    """Scaling with C keeps bounded coefficients bounded. That helps only while they dominate."""
    for at, share in enumerate(held_by_c(B, old_costs, starts)):
        ratio = costs[0] / old_costs[0] if share > 0.5 else 1.0
        for output in range(len(B)):
            b = intercept[at * len(B) + output]
            for t in range(np.uint64(starts[at]), np.uint64(starts[at + 1])):
                value = ratio * B[output, t]
                if ratio > 1 and abs(B[output, t]) == old_costs[t]:
                    value = np.copysign(costs[t], value)  # on the bound, whatever the rounding
                value = min(max(value, state[LOWER, output, t]), state[UPPER, output, t])
                state[COEFFICIENTS, output, t] = value
                state[GRADIENT, output, t] = targets[output, t] - ratio * (scores[output, t] - b)
