"""A fitted model, with what its training revealed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmlab.arrays import Array
from svmlab.model import Model
from svmlab.problem import Solutions
from svmlab.training.recipe import Recipe

_COMBINED_BY: dict[str, Any] = {"optimality_gap": np.max, "batch_accuracy": np.mean}
_ON_THE_MARGIN = 1e-3


class Margins(NamedTuple):
    """For each row with any weight, its worst over the problems that it is in."""

    functional: Array
    geometric: Array
    """The margin as a distance in kernel space, which is over its problem's |w|.

    A problem with w = 0 has no boundary, and is left out. NaN is for a row that is in no other.
    """
    is_bounded: Array
    """Whether the row pays a loss, or has a coefficient held at C."""

    @property
    def slack_kinds(self) -> Array:
        """0 for no slack, 1 for slack up to 1, and 2 for more, which is a misclassified row."""
        return (self.functional < 1 - _ON_THE_MARGIN).astype(int) + (self.functional < 0)


@dataclass(frozen=True)
class Fit:
    model: Model
    recipe: Recipe
    """As it ran: with a numeric gamma, the intercept mode, and the backend that `auto` chose."""
    rows: Array
    """The rows that had any weight, which the problems' own rows count within."""
    support: Array
    """The support vectors among the given rows, by class."""
    coefficients: Array
    """Each class's outputs by support vectors, as LIBSVM lays them out."""
    solutions: Solutions
    notes: tuple[str, ...] = ()
    """What the user should know about the data or the model."""

    @property
    def convergence_warning(self) -> str | None:
        if not (failures := self.solutions.failures):
            return None
        backend, status = self.recipe.backend, failures[min(failures)]
        return (
            f"{backend.name} {status.value} on {len(failures)} of {len(self.solutions.problems)} "
            f"problems, so the model is not the optimum; {backend.advice}"
        )

    @cached_property
    def history(self) -> dict[str, list[float]]:
        """One curve for all problems: the worst violation, the mean accuracy, or else the sum."""
        curves, histories = {}, self.solutions.histories
        for name in histories[0] if histories else ():
            if own := [history[name] for history in histories if history[name]]:
                longest = max(map(len, own))
                padded = np.sort([one + one[-1:] * (longest - len(one)) for one in own], axis=0)
                curves[name] = _COMBINED_BY.get(name, np.sum)(padded, axis=0).tolist()
        return curves

    @cached_property
    def margins(self) -> Margins:
        solutions, problems, count = self.solutions, self.solutions.problems, len(self.rows)
        found = Margins(np.full(count, np.inf), np.full(count, np.nan), np.zeros(count, bool))
        margins = solutions.columns.margins(solutions.scores)
        squares = solutions.certificate.squared_norms
        lengths = np.sqrt(np.where(squares > 0, squares, np.nan))
        np.minimum.at(found.functional, problems.rows, margins)
        np.fmin.at(found.geometric, problems.rows, margins / lengths.repeat(problems.sizes))
        is_bounded = solutions.columns.is_bounded(solutions.coefficients)
        if solutions.weights:
            is_bounded = solutions.is_support & (margins < 1 - _ON_THE_MARGIN)
        found.is_bounded[problems.rows[is_bounded]] = True
        return found
