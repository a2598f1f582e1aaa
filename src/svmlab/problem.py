"""The one optimisation problem behind every method, its solution, and the proof of that solution.

In signed coefficients B (outputs by rows), every exact method minimises

    <B, BK> / 2 - <T, B>

within a box, where c is C times the row's weight:

    loss              T          box                                     also
    hinge             +1 or -1   [0, c] for positives, [-c, 0] otherwise
    crammer_singer    one-hot    own class [0, c], others [-c, 0]        each row's sum is 0
    weston_watkins    one-hot    own [0, (k - 1) c], others [-c, 0]      each row's sum is 0

A free intercept adds that each output sums to 0. A penalised one replaces K by K + 1. Scores are
BK + b. This is the dual of minimising |W|^2 / 2 + the sum of c times each row's loss.

If K is a `Bundle`, the rows belong to several independent binary problems, each with its own b.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, NamedTuple

import numpy as np

from svmlab.arrays import Array
from svmlab.compiled import compiled
from svmlab.kernels.gram import Gram

Loss = Literal["hinge", "weston_watkins", "crammer_singer"]
INTERCEPTS = ("free", "penalized", "none")
NOT_SEPARABLE = "the classes are not separable, so the hard margin does not exist; use a finite C"


@dataclass(frozen=True)
class Problem:
    gram: Gram
    """K, which already includes the 1 of a penalised intercept."""
    targets: Array
    costs: Array
    loss: Loss
    intercept: str
    seed: int = 0

    @property
    def hard_margin(self) -> bool:
        return bool(self.costs[0] == np.inf)

    def box(self) -> tuple[Array, Array]:
        own = self.targets > 0
        rivals = len(self.targets) - 1 if self.loss == "weston_watkins" else 1
        return np.where(own, 0.0, -self.costs), np.where(own, rivals * self.costs, 0.0)

    def margins(self, scores: Array) -> Array:
        """Each row's functional margin: how far its own class leads the nearest rival."""
        if self.loss == "hinge":
            return self.targets[0] * scores[0]
        own = (self.targets * scores).sum(axis=0)
        return own - np.where(self.targets > 0, -np.inf, scores).max(axis=0)

    def losses(self, scores: Array) -> Array:
        if self.loss == "weston_watkins":
            own = (self.targets * scores).sum(axis=0)
            return ((1 - self.targets) * np.maximum(0, 1 + scores - own)).sum(axis=0)
        return np.maximum(0, 1 - self.margins(scores))

    def is_bounded(self, coefficients: Array) -> Array:
        """Which rows have a coefficient held at C. At the optimum, no other row pays a loss."""
        size = np.abs(coefficients)
        if self.loss == "weston_watkins":  # only the rivals' coefficients are capped at C
            size = size * (self.targets == 0)
        return np.asarray((size >= self.costs * (1 - 1e-9)).any(axis=0))


@compiled
def free_intercepts(B: Array, gradient: Array, lower: Array, upper: Array, starts: Array) -> Array:
    """Each problem's b: the mean over free support vectors, or mid-way in what is feasible."""
    intercepts = np.empty(starts.size - 1)
    for at in range(intercepts.size):
        total, free, least, most = 0.0, 0, -np.inf, np.inf
        for t in range(np.uint64(starts[at]), np.uint64(starts[at + 1])):
            can_rise, can_fall, slope = B[0, t] < upper[0, t], B[0, t] > lower[0, t], gradient[0, t]
            total, free = total + slope * (can_rise & can_fall), free + (can_rise & can_fall)
            least = max(least, slope if can_rise else -np.inf)
            most = min(most, slope if can_fall else np.inf)
        intercepts[at] = total / free if free else (least + most) / 2
    return intercepts


class Status(Enum):
    CONVERGED = "converged"
    LIMIT_REACHED = "reached its iteration limit"
    STALLED = "stalled at the limit of floating-point precision"


@dataclass(frozen=True)
class Solution:
    """What a backend returns: `coefficients` if it solves the dual, else `weights`."""

    status: Status
    iterations: int | Array
    """For a bundle, those of each problem."""
    scores: Array
    """Outputs by training rows."""
    intercept: Array
    """With `coefficients`, the part of b that is not already in the problem's K."""
    coefficients: Array | None = None
    weights: Array | None = None
    history: dict[str, list[float]] = field(default_factory=dict)
    costs: Array | None = None
    """The costs that it was solved for, from which a warm start scales."""
    unsure: Array | None = None
    """The problems, by number, that a larger C might change."""
    failures: int = 1
    """Unless the status is `CONVERGED`, how many problems did not converge."""
    support: Array | None = None
    """With `weights`, which rows are support vectors. None takes those on or inside the margin."""


class Certificate(NamedTuple):
    """Both objectives. The optimum lies between them, if the problem is convex."""

    primal: float
    dual: float
    """NaN for a backend that has no dual coefficients."""
    squared_norms: Array
    """|w|^2 of each output, without its intercept."""


def certify(problem: Problem, solution: Solution) -> Certificate:
    penalised = problem.intercept == "penalized"
    if solution.coefficients is None:
        assert solution.weights is not None
        squares, dual = (solution.weights**2).sum(axis=1), np.nan
        penalty = (squares.sum() + penalised * (solution.intercept**2).sum()) / 2
    else:
        B = solution.coefficients
        sums = problem.gram.totals(B)
        squares = problem.gram.totals(B * solution.scores) - sums * solution.intercept
        penalty = squares.sum() / 2
        dual = np.vdot(problem.targets, B) - penalty
        squares = squares - sums**2 if penalised else squares
    return Certificate(float(_primal(problem, solution, penalty)), float(dual), squares)


def _primal(problem: Problem, solution: Solution, penalty: float) -> float:
    """The primal objective at (w, b), or at a multiple of it where that is a tighter bound.

    A solver leaves margins short of 1 by up to its tolerance, and a large C makes much of that.
    Scaling (w, b) up until they are 1 adds only about twice the tolerance to the penalty.
    """
    scores, B = solution.scores, solution.coefficients
    if problem.hard_margin:
        worst = problem.margins(scores).min()
        return penalty / worst**2 if worst > 0 else np.inf
    primal = penalty + problem.costs @ problem.losses(scores)
    if B is None or not problem.gram.space.kernel.convex:
        return primal
    worst = np.where(problem.is_bounded(B), 1.0, problem.margins(scores)).min()
    if not 0 < worst < 1:
        return primal
    return min(primal, penalty / worst**2 + problem.costs @ problem.losses(scores / worst))


def support_of(problem: Problem, solution: Solution) -> Array:
    """Which rows are support vectors."""
    if solution.coefficients is not None:
        return np.asarray(solution.coefficients.any(axis=0))
    return problem.margins(solution.scores) <= 1 if solution.support is None else solution.support
