"""A fitted model, with what its training revealed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmlab.arrays import Array
from svmlab.model import Model
from svmlab.problem import Certificate, Problem, Solution, Status, certify
from svmlab.training.recipe import Recipe

_COMBINED_BY: dict[str, Any] = {"optimality_gap": np.max, "batch_accuracy": np.mean}


@dataclass(frozen=True)
class Fit:
    model: Model
    recipe: Recipe
    """As it ran: with a numeric gamma, the intercept mode, and the backend that `auto` chose."""
    rows: Array
    """The rows that had any weight, which each problem's `gram.rows` count within."""
    support: Array
    """The support vectors among the given rows, by class."""
    coefficients: Array
    """Each class's outputs by support vectors, as LIBSVM lays them out."""
    solved: list[tuple[Problem, Solution]]
    notes: tuple[str, ...] = ()
    """What the user should know about the data or the model."""

    @property
    def converged(self) -> bool:
        return all(solution.status is Status.CONVERGED for _, solution in self.solved)

    @property
    def convergence_warning(self) -> str | None:
        failed = [s for _, s in self.solved if s.status is not Status.CONVERGED]
        if not failed:
            return None
        backend, count = self.recipe.backend, sum(solution.failures for solution in failed)
        return (
            f"{backend.name} {failed[0].status.value} on {count} of {len(self.iterations)} "
            f"problems, so the model is not the optimum; {backend.advice}"
        )

    def repeats(self, other: "Fit") -> bool:
        """Whether this is the other's model, as it is once a larger C changes nothing."""
        pairs = zip(self.solved, other.solved, strict=True)
        is_same = all(ours.scores is theirs.scores for (_, ours), (_, theirs) in pairs)
        return is_same and not self.recipe.probability

    @property
    def iterations(self) -> Array:
        return np.concatenate([solution.iterations for _, solution in self.solved], axis=None)

    @property
    def kernel_evaluations(self) -> int:
        tallies = {id(p.gram.evaluations): sum(p.gram.evaluations) for p, _ in self.solved}
        return sum(tallies.values())

    @cached_property
    def history(self) -> dict[str, list[float]]:
        """One curve for all problems: the worst gap, the mean accuracy, or else the sum."""
        curves = {}
        for name in self.solved[0][1].history:
            if own := [s.history[name] for _, s in self.solved if s.history[name]]:
                longest = max(map(len, own))
                padded = np.array([curve + curve[-1:] * (longest - len(curve)) for curve in own])
                curves[name] = _COMBINED_BY.get(name, np.sum)(padded, axis=0).tolist()
        return curves

    @cached_property
    def certificates(self) -> list[Certificate]:
        return [certify(*pair) for pair in self.solved]

    @cached_property
    def certificate(self) -> Certificate:
        """Objectives summed over the problems."""
        primal, dual, squares = zip(*self.certificates, strict=True)
        return Certificate(sum(primal), sum(dual), np.concatenate(squares))

    @property
    def duality_gap(self) -> float | None:
        """Relative to the primal objective. None where it proves nothing."""
        primal, dual, _ = self.certificate
        if not self.recipe.kernel.convex or not np.isfinite(primal - dual):
            return None
        return max(primal - dual, 0.0) / (abs(primal) or 1.0)
