"""Block decomposition with sequential minimal optimisation inside, for every kernel and loss.

One move is repeated at every scale: pick some rows, solve their sub-problem, update the gradient of
the rest. The rows are those that are still unsettled, once they are few (shrinking), or else a
working set of the most urgent. A sub-problem whose kernel is in memory takes compiled steps.

Platt (1998); Joachims (1999); Wen et al., ThunderSVM (2018).
"""

from dataclasses import dataclass

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.base import Task
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.pair_steps import pair_steps
from svmlab.backends.dual.row_steps import row_steps
from svmlab.backends.dual.solver import DualSolver
from svmlab.backends.dual.state import BOX, JOINT, PAIRS, survey, unsettled_rows
from svmlab.backends.dual.working_set import select
from svmlab.kernels.gram import Gram
from svmlab.kernels.matrix import LARGEST_BLOCK, KernelMatrix, Stored, block_rows, matrix_of
from svmlab.kernels.points import Points
from svmlab.problem import Problem
from svmlab.team import Team

_SHRINK_SHARE = 0.3
_SMALLEST_TO_SHRINK = 200
_FEWEST_FRESH, _MOST_FRESH, _MOST_KEPT = 128, 512, 512
_WORKING_SET_GAIN, _SHRUNK_GAIN = 0.05, 0.01
"""How far a sub-problem is solved, relative to its parent's gap."""
_WORK_BETWEEN_CHECKS = 2**26  # steps x coefficients, a few hundredths of a second


@dataclass(frozen=True)
class Smo(DualSolver):
    name = "smo"
    hard_margin = True

    def objection(self, task: Task) -> str | None:
        if task.kernel.needs_free_intercept and task.loss != "hinge":
            return f"backend=smo cannot train strategy={task.loss} with kernel={task.kernel.name}"
        return super().objection(task)

    def descent(self, problem: Problem, team: Team) -> Descent:
        binary = PAIRS if problem.intercept == "free" else BOX
        geometry = binary if problem.loss == "hinge" else JOINT
        limit = 10_000_000 + 1000 * len(problem.gram)
        return Decomposition(geometry, len(problem.gram), self.tol, limit, team, problem.seed)


class Decomposition(Descent):
    def matrix(self, points: Points, evaluations: list[int]) -> KernelMatrix:
        return matrix_of(points, self.team.memory // 3, self.team, evaluations)

    def fast_matrix(self, gram: Gram) -> KernelMatrix:
        return gram.matrix(self.team)

    def descend(self, matrix: KernelMatrix, state: Array, goal: float, depth: int = 0) -> float:
        count = len(matrix)
        is_block = isinstance(matrix, Stored) and count <= LARGEST_BLOCK
        shrink_at = int(_SHRINK_SHARE * count) if count >= _SMALLEST_TO_SHRINK else 0
        working_set, fresh, rounds = np.empty(0, np.int64), _FEWEST_FRESH, 0
        while True:
            self.begin_round()
            gap, urgency, unsettled = survey(state, self.geometry)
            if not depth:
                self.record(gap)
            if not gap > goal or self.steps_left <= 0:
                return gap
            rounds += 1
            pays = matrix.gains_from_shrinking or unsettled <= LARGEST_BLOCK
            if unsettled < shrink_at and (is_block or (rounds > 3 and pays)):
                rows = unsettled_rows(urgency, 0.0)
                moved = self._solve_rows(matrix, state, rows, max(goal, _SHRUNK_GAIN * gap), depth)
            elif is_block:
                moved = self._take_steps(matrix, state, gap, goal, shrink_at)
            else:
                room = block_rows(self.team.memory // 3, 8) // 2
                sizes = min(fresh, room), min(_MOST_KEPT, room)
                working_set = select(state, urgency, gap, working_set, *sizes)
                part_goal = max(goal / 2, _WORKING_SET_GAIN * gap)
                moved = self._solve_rows(matrix, state, working_set, part_goal, depth)
                fresh = min(max(8 * moved, _FEWEST_FRESH), 2 * fresh, _MOST_FRESH)
            if not moved:
                return gap

    def _solve_rows(
        self, matrix: KernelMatrix, state: Array, rows: Array, goal: float, depth: int
    ) -> int:
        part = state.take(rows, axis=2)
        self.descend(matrix.take(rows, self.team), part, goal, depth + 1)
        return self.absorb(matrix, state, rows, part)

    def _take_steps(
        self, block: KernelMatrix, state: Array, gap: float, goal: float, shrink_at: int
    ) -> int:
        assert isinstance(block, Stored)
        most = min(self.steps_left, max(1, _WORK_BETWEEN_CHECKS // (state[0].size + 200)))
        take = pair_steps if self.geometry == PAIRS else row_steps
        K, diagonal = block.values, block.diagonal()
        steps = take(K, diagonal, state, gap, 0.95 * goal, most, shrink_at * 9 // 10)
        self.steps += steps
        return steps
