"""Projected gradient steps on the kernel dual, a mini-batch of coefficients at a time.

A batch's gradient is exact, since it uses every support vector. Without a free intercept the only
constraint is the box, so the projection is a clip.
"""

from dataclasses import dataclass
from itertools import chain, islice, repeat

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.base import Backend
from svmlab.backends.primal import batches, check_divergence
from svmlab.errors import check_count, check_number
from svmlab.problem import Hinge, Problem, Solution, Status, certify
from svmlab.runtime.threads import Context


@dataclass(frozen=True)
class DualGradient(Backend):
    """Projected gradient steps on the dual. It comes near the optimum.

    Parameters
    ----------
    rate : float, optional
        The learning rate. None takes, for each batch, the best step along its projected gradient.
    steps : int, default=1000
    batch_size : int, default=50
        Coefficients that each step moves.

    Examples
    --------
    >>> from svmlab import SVC
    >>> SVC(backend=DualGradient()).fit([[-1.0], [1.0]], [0, 1]).predict([[0.9]])
    array([1])
    """

    name = "dual_gradient"
    losses = (Hinge.name,)
    intercepts = ("penalized", "none")
    most_coefficients = 10_000
    advice = "raise backend.steps, or use backend=auto"

    rate: float | None = None
    steps: int = 1000
    batch_size: int = 50

    def __post_init__(self) -> None:
        if self.rate is not None:
            check_number("backend.rate", self.rate, above=0)
        check_count("backend.steps", self.steps)
        check_count("backend.batch_size", self.batch_size)

    def solve(self, problem: Problem, start: Solution | None, context: Context) -> Solution:
        K, signs = problem.gram.whole(context), problem.targets[0]
        (lower,), (upper,) = problem.box()
        a, scores = np.zeros(len(signs)), np.zeros(len(signs))
        random = np.random.default_rng(problem.seed)
        epochs = (batches(len(a), self.batch_size, True, random) for _ in repeat(None))
        losses, accuracies = [], []
        for batch in islice(chain.from_iterable(epochs), self.steps):
            context.check()
            rows, gradient = K[batch], (signs - scores)[batch]
            box = lower[batch] - a[batch], upper[batch] - a[batch]
            if self.rate:
                change = np.clip(self.rate * gradient, *box)
            else:
                change = _best_step(rows[:, batch], gradient, *box)
            a[batch] += change
            scores += change @ rows
            losses.append(float(a @ (scores / 2 - signs)))
            accuracies.append(float(np.mean(signs[batch] * scores[batch] > 0)))
        if self.rate:  # all coefficients at zero would give a loss of zero
            check_divergence(float(np.mean(losses[-10:])), 0, self.rate)
        history = {"loss": losses, "batch_accuracy": accuracies}
        found = scores[None], np.zeros(1), a.clip(lower, upper)[None], None, history
        primal, dual, _ = certify(problem, Solution(Status.CONVERGED, self.steps, *found))
        status = Status.CONVERGED if primal - dual < 0.1 * abs(primal) else Status.LIMIT_REACHED
        return Solution(status, self.steps, *found)


def _best_step(block: Array, gradient: Array, lowest: Array, highest: Array) -> Array:
    """Clip each coefficient's own Newton step, then go as far that way as lowers the loss."""
    direction = np.clip(gradient / block.diagonal().clip(1e-12), lowest, highest)
    curvature = direction @ block @ direction
    return direction * (min(1, direction @ gradient / curvature) if curvature > 0 else 1)
