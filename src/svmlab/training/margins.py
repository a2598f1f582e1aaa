"""What a fit says about its training rows: margins, slack and kinds of support vector."""

from dataclasses import dataclass

import numpy as np

from svmlab.arrays import Array
from svmlab.problem import Problem, Solution, support_of
from svmlab.training.result import Fit

_ON_THE_MARGIN = 1e-3


@dataclass(frozen=True)
class Margins:
    functional: Array
    """For each row with any weight, the least margin over the problems that it is in."""
    geometric: Array
    """The same as a distance in kernel space: each margin over its problem's |w|.

    A problem with w = 0 has no boundary, and is left out. NaN is for a row that is in no other.
    """
    is_bounded: Array
    """Whether the row pays a loss, or has a coefficient held at C, in some problem."""

    @staticmethod
    def of(fit: Fit) -> "Margins":
        count = len(fit.rows)
        functional, geometric = np.full(count, np.inf), np.full(count, np.nan)
        is_bounded = np.zeros(count, bool)
        for (problem, solution), certificate in zip(fit.solved, fit.certificates, strict=True):
            gram, margins = problem.gram, problem.margins(solution.scores)
            squares = certificate.squared_norms.reshape(len(problem.targets), -1)
            lengths = np.sqrt(np.where((total := squares.sum(axis=0)) > 0, total, np.nan))
            np.minimum.at(functional, gram.rows, margins)
            np.fmin.at(geometric, gram.rows, margins / gram.by_row(lengths))
            is_bounded[gram.rows[_are_bounded(problem, solution, margins)]] = True
        return Margins(functional, geometric, is_bounded)

    @property
    def slack_kinds(self) -> Array:
        """0 for no slack, 1 for slack up to 1, and 2 for more, which is a misclassified row."""
        return (self.functional < 1 - _ON_THE_MARGIN).astype(int) + (self.functional < 0)


def _are_bounded(problem: Problem, solution: Solution, margins: Array) -> Array:
    if solution.coefficients is None:
        return support_of(problem, solution) & (margins < 1 - _ON_THE_MARGIN)
    return problem.is_bounded(solution.coefficients)
