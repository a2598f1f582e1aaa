"""Gradient descent on the primal: mean hinge loss + lambda x penalty(W).

With the squared Frobenius penalty this is the problem of `svmlab.problem` at C = 1 / (2 lambda n).
A given `rate` takes the textbook's plain steps. Without one, the step adapts to the size of the
gradient (Kingma and Ba, 2015) and fades, so that any scale of data gets a good model.

A loss that levels off proves nothing, since short steps level off anywhere. So the result is held
against the dual, whose value no model can go below.
"""

from dataclasses import dataclass, replace

import numpy as np

from svmlab.arrays import Array, Matrix, is_sparse
from svmlab.backends.base import Backend
from svmlab.backends.batches import WHOLE, batches
from svmlab.backends.coordinate import Coordinate
from svmlab.backends.design_matrix import design_matrix, solution_of
from svmlab.backends.hinge import GRADIENTS, PENALTIES
from svmlab.errors import InputError, check_choice, check_count, check_flag, check_number
from svmlab.problem import Problem, Solution, Status, certify, support_of
from svmlab.team import Team

_NEAR_ENOUGH = 0.1  # the relative duality gap that counts as converged


@dataclass(frozen=True)
class Primal(Backend):
    name = "primal"
    linear_only = True
    steps_in_python = True
    losses = ("hinge", "weston_watkins")
    advice = "raise backend.epochs, or change backend.rate"

    rate: float | None = None
    epochs: int = 1000
    batch_size: int | None = None
    shuffle: bool = True
    gradient: str = "vectorized"
    margin: float = 1.0
    penalty: str = "frobenius"
    regularization: float | None = None
    """Lambda. None takes it from C."""

    def __post_init__(self) -> None:
        if self.rate is not None:
            check_number("backend.rate", self.rate, above=0)
        if self.batch_size is not None:
            check_count("backend.batch_size", self.batch_size)
        if self.regularization is not None:
            check_number("backend.regularization", self.regularization, least=0)
        check_count("backend.epochs", self.epochs)
        check_flag("backend.shuffle", self.shuffle)
        check_number("backend.margin", self.margin, above=0)
        check_choice("backend.gradient", self.gradient, GRADIENTS)
        check_choice("backend.penalty", self.penalty, PENALTIES)

    def solve(self, problem: Problem, start: Solution | None, team: Team) -> Solution:
        X, targets = design_matrix(problem), problem.targets.T
        if not (is_sparse(X) or self.batch_size):
            X = np.asfortranarray(X)  # BLAS multiplies a tall matrix faster by columns
        hinge, penalty = GRADIENTS[self.gradient], PENALTIES[self.penalty]
        strength = self.regularization
        if strength is None:
            strength = 1 / (2 * problem.costs.sum())
        penalised = slice(None) if problem.intercept == "penalized" else slice(-1)
        shares = problem.costs / problem.costs.mean()

        random = np.random.default_rng(problem.seed)
        W = 1e-4 * random.standard_normal((X.shape[1], targets.shape[1]))
        W[-1] *= problem.intercept != "none"
        adaptive = None if self.rate else _AdaptiveSteps(X, W, self.margin)
        losses: list[float] = []
        for epoch in range(self.epochs):
            for batch in batches(len(targets), self.batch_size, self.shuffle, random):
                team.check()
                rows, own = (X, shares) if batch is WHOLE else (X[batch], shares[batch])
                with np.errstate(over="ignore", invalid="ignore"):
                    loss, gradient = hinge(W, rows, targets[batch], own, self.margin)
                loss, gradient = loss / len(own), gradient / len(own)
                size, pull = penalty(W[penalised])
                gradient[penalised] += strength * pull
                losses.append(loss + strength * size)
                if not losses[-1] < 1e12 * max(losses[0], 1):
                    raise InputError(self._divergence())
                W -= adaptive(gradient, epoch / self.epochs) if adaptive else self.rate * gradient
            team.report((epoch + 1) / self.epochs)
        if self.rate and np.mean(losses[-max(1, len(losses) // 10) :]) > 10 * losses[0]:
            raise InputError(self._divergence())
        solution = solution_of(X, W, Status.LIMIT_REACHED, len(losses), {"loss": losses})
        return self._checked(problem, solution, strength, team.part(0))

    def _divergence(self) -> str:
        return f"the loss diverges at backend.rate={self.rate}; lower it, or set it to null"

    def _checked(
        self, problem: Problem, solution: Solution, strength: float, team: Team
    ) -> Solution:
        """The solution with its status and its support vectors.

        Gradient steps leave rows on either side of the margin, so the dual says which rest on it.
        """
        support = problem.margins(solution.scores) < self.margin
        if self.penalty == "frobenius" and strength:
            # In units of the margin, this is the standard problem at C = 1 / (2 lambda n margin).
            costs = problem.costs / (2 * strength * problem.costs.sum() * self.margin)
            standard = replace(problem, costs=costs)
            most = 1_000_000 + 500 * len(costs)  # so that the check does not outlast the fit
            dual = Coordinate(tol=0.1, max_iter=most).solve(standard, None, team)
            assert solution.weights is not None
            in_margins = replace(
                solution,
                scores=solution.scores / self.margin,
                weights=solution.weights / self.margin,
                intercept=solution.intercept / self.margin,
            )
            upper, lower = certify(standard, in_margins).primal, certify(standard, dual).dual
            # At a small C even w = 0 is near the optimum, so most of the way there counts too.
            way = costs @ standard.losses(0 * solution.scores) - lower
            has_converged = upper - lower < _NEAR_ENOUGH * np.clip(way, 0.01 * upper, upper)
            # The dual of a free intercept is feasible, and so a bound, only once it is solved.
            has_converged &= dual.status is Status.CONVERGED or problem.intercept != "free"
            support |= support_of(standard, dual)
        else:  # there is no dual at hand for the spectral norm, or for no penalty
            has_converged = _has_levelled_off(solution.history["loss"])
        status = Status.CONVERGED if has_converged else Status.LIMIT_REACHED
        return replace(solution, status=status, support=support)


def _has_levelled_off(losses: list[float]) -> bool:
    """Whether the loss fell by a tenth or more, and under 1% of that fall came at the end."""
    span = max(1, len(losses) // 10)
    last, before = np.mean(losses[-span:]), np.mean(losses[-2 * span :][:span])
    fall = losses[0] - last
    return bool(fall > 0.1 * losses[0] and abs(before - last) < 0.01 * fall)


class _AdaptiveSteps:
    """Adam, with each feature's step in its own units, fading to nothing by the last epoch."""

    def __init__(self, X: Matrix, W: Array, margin: float) -> None:
        squares = (X.multiply(X) if is_sparse(X) else X * X).sum(axis=0)
        present = (X != 0).sum(axis=0)
        typical = np.sqrt(squares / present.clip(1))
        typical = typical.clip(np.median(typical[present > 0]) if present.any() else 1.0)
        self.reach = (margin / (typical * np.sqrt(max(1, present.sum() / X.shape[0]))))[:, None]
        self.reach[-1] = max(self.reach[-1, 0], 0.1 * margin)
        self.mean, self.square, self.count = np.zeros_like(W), np.zeros_like(W), 0
        W *= self.reach

    def __call__(self, gradient: Array, done: float) -> Array:
        self.count += 1
        self.mean += max(0.1, 1 / self.count) * (gradient - self.mean)
        self.square += max(0.05, 1 / self.count) * (gradient**2 - self.square)
        return (1 - done) ** 2 * self.reach * self.mean / (np.sqrt(self.square) + 1e-300)
