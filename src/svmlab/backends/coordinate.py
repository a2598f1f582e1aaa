"""Dual coordinate descent for linear models, binary and joint, dense and sparse.

Because w = B X is kept, a row's gradient costs one inner product and no kernel is stored. Sweeps
in random order run on the unsettled rows, and a full gradient between them checks the result.

Hsieh et al. (2008); Keerthi et al. (2008).
"""

from dataclasses import dataclass

from svmlab.arrays import Array
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.row_steps import feature_steps
from svmlab.backends.dual.solver import DualSolver
from svmlab.backends.dual.state import BOX, JOINT, survey, take_rows, unsettled_rows
from svmlab.kernels.matrix import Factored
from svmlab.kernels.points import FormulaPoints, Points
from svmlab.problem import Problem
from svmlab.team import Team

_ROUND_GAIN = 0.2
_NANOSECONDS_BETWEEN_CHECKS = 2e8


@dataclass(frozen=True)
class Coordinate(DualSolver):
    name = "coordinate"
    linear_only = True

    def descent(self, problem: Problem, team: Team) -> Descent:
        geometry = BOX if problem.loss == "hinge" else JOINT
        limit = 50_000_000 + 10_000 * len(problem.gram)
        return Sweeps(geometry, len(problem.gram), self.tol, limit, team, problem.seed)


class Sweeps(Descent):
    def matrix(self, points: Points, evaluations: list[int]) -> Factored:
        assert isinstance(points, FormulaPoints)
        return Factored(points, self.team.memory, evaluations)

    def descend(self, matrix: Factored, state: Array, goal: float) -> float:
        step_cost = 20 + 30 * matrix.points.cost * state.shape[1] ** 0.5
        while True:
            self.begin_round()
            gap, urgency, unsettled = survey(state, self.geometry)
            self.record(gap)
            if not gap > goal or self.steps_left <= 0:
                return gap
            # Copying the unsettled rows together pays only if they are a small part.
            is_small = unsettled < len(matrix) / 2
            rows = unsettled_rows(urgency, 0.0 if is_small else float("inf"))
            points = matrix.points.take(rows) if is_small else matrix.points
            part, offset = take_rows(state, rows), points.formula.offset
            self.steps += feature_steps(
                points.rows,
                (2.0 * points.norms.astype(float) + offset).clip(1e-300),
                offset,
                part,
                gap,
                max(0.8 * goal, _ROUND_GAIN * gap),
                min(self.steps_left, int(_NANOSECONDS_BETWEEN_CHECKS / step_cost)),
                self.seed + self.steps,
            )
            if not self.absorb(matrix, state, rows, part):
                return gap
