"""Dual coordinate descent for linear models, binary and joint, dense and sparse.

Because w = B X is kept, a row's gradient costs one inner product and no kernel is stored. Sweeps
in random order run on the unsettled rows, and a full gradient between them checks the result. A
problem that hundreds of sweeps leave unsolved is badly conditioned, and is finished as `smo` would.

Hsieh et al. (2008); Keerthi et al. (2008).
"""

from dataclasses import dataclass

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.feature_steps import feature_steps
from svmlab.backends.dual.optimality import survey_together, unsettled_rows
from svmlab.backends.dual.solver import DualSolver
from svmlab.backends.dual.state import BOX, GRADIENT, JOINT
from svmlab.backends.smo import Decomposition
from svmlab.kernels.blocks import LARGEST_BLOCK
from svmlab.kernels.gram import Gram
from svmlab.kernels.matrix import Factored, KernelMatrix
from svmlab.kernels.points import FormulaPoints, Points
from svmlab.problem import Problem
from svmlab.team import Team

_MOST_SWEEPS = 300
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


class Sweeps(Decomposition):
    def matrix(self, points: Points, evaluations: list[int]) -> Factored:
        assert isinstance(points, FormulaPoints)
        return Factored(points, self.team.memory, evaluations)

    def fast_matrix(self, gram: Gram) -> Factored:
        return self.matrix(gram.points, gram.evaluations)

    def descend(self, matrix: KernelMatrix, state: Array, goal: float, depth: int = 0) -> float:
        if isinstance(matrix, Factored) and self._sweep_steps_left > 0:
            gap = self._sweep(matrix, state, goal)
            if self._sweep_steps_left > 0:
                return gap
        return super().descend(matrix, state, goal, depth)

    @property
    def _sweep_steps_left(self) -> int:
        most = _MOST_SWEEPS * self.rows
        if self.geometry == JOINT and self.rows > LARGEST_BLOCK:
            most = max(most, self.limit // 2)  # working sets are slow here, so they come later
        return min(self.steps_left, most - self.steps)

    def _sweep(self, matrix: Factored, state: Array, goal: float) -> float:
        points, outputs = matrix.points, state.shape[1]
        step_cost, offset = 20 + 30 * points.cost * outputs**0.5, points.formula.offset
        while True:
            self.begin_round()
            gap, urgency, unsettled = survey_together(state, self.geometry, self.team)
            self.record(gap)
            if not gap > goal or self._sweep_steps_left <= 0:
                return gap
            # Leaving the settled rows out pays only if they are the greater part.
            rows = unsettled_rows(urgency, 0.0 if unsettled < len(matrix) / 2 else np.inf)
            normals = np.zeros((outputs, points.rows.shape[1]))
            steps, has_moved, sums = feature_steps(
                points.rows,
                points.norms,
                offset,
                state,
                rows,
                gap,
                max(0.8 * goal, _ROUND_GAIN * gap),
                min(self._sweep_steps_left, int(_NANOSECONDS_BETWEEN_CHECKS / step_cost)),
                self.seed + self.steps,
                normals,
            )
            self.steps += steps
            if not has_moved:
                return gap
            points.project(normals, offset * sums, state[GRADIENT], self.team)
