"""Block decomposition with sequential minimal optimisation inside, for every kernel and loss.

One move is repeated at every scale: pick some rows, solve their sub-problem, update the gradient of
the rest. The rows are those that are still unsettled, once they are few (shrinking), or else a
working set of the most urgent. A sub-problem whose kernel is in memory takes compiled steps, and
Newton steps too if those are slow.

Platt (1998); Joachims (1999); Wen et al., ThunderSVM (2018).
"""

from dataclasses import dataclass

import numpy as np

from svmlab.arrays import Array
from svmlab.backends.base import Task
from svmlab.backends.dual.block import SHRINK_SHARE, SHRUNK_GAIN, descend_block
from svmlab.backends.dual.descent import Descent
from svmlab.backends.dual.optimality import survey_together, unsettled_rows
from svmlab.backends.dual.pacing import Pacer
from svmlab.backends.dual.solver import DualSolver
from svmlab.backends.dual.state import BOX, JOINT, PAIRS, take_rows
from svmlab.backends.dual.working_set import select
from svmlab.kernels.blocks import LARGEST_BLOCK
from svmlab.kernels.gram import Gram
from svmlab.kernels.matrix import KernelMatrix, Stored, matrix_of
from svmlab.kernels.points import Points
from svmlab.problem import Problem
from svmlab.team import Team

_FEWEST_FRESH, _MOST_FRESH, _MOST_KEPT = 128, 512, 512
_WORKING_SET_GAIN = 0.05
"""How far a working set is solved, relative to the gap of all rows."""
_GAPS_KEPT = 200
_BURST, _SHORTEST_BURST = 2, 1000  # steps for each row, and besides, before Python looks again


@dataclass(frozen=True)
class Smo(DualSolver):
    name = "smo"
    hard_margin = True
    takes_bundles = True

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
        if isinstance(matrix, Stored) and len(matrix) <= LARGEST_BLOCK:
            return self._descend_block(matrix.values, state, goal, depth)
        working_set, fresh, rounds = np.empty(0, np.int64), _FEWEST_FRESH, 0
        while True:
            self.begin_round()
            gap, urgency, unsettled = survey_together(state, self.geometry, self.team)
            if not depth:
                self.record(gap)
            if not gap > goal or self.steps_left <= 0:
                return gap
            rounds += 1
            pays = matrix.gains_from_shrinking or unsettled <= LARGEST_BLOCK
            if unsettled < SHRINK_SHARE * len(matrix) and rounds > 3 and pays:
                rows = unsettled_rows(urgency, 0.0)
                moved = self._solve_rows(matrix, state, rows, max(goal, SHRUNK_GAIN * gap), depth)
            else:
                sizes = min(fresh, matrix.room // 2), min(_MOST_KEPT, matrix.room // 2)
                working_set = select(state, urgency, gap, working_set, *sizes, self.team)
                part_goal = max(goal / 2, _WORKING_SET_GAIN * gap)
                rows = np.sort(working_set)  # so that the cache is read in order
                moved = self._solve_rows(matrix, state, rows, part_goal, depth)
                fresh = min(max(8 * moved, _FEWEST_FRESH), 2 * fresh, _MOST_FRESH)
            if not moved:
                return gap

    def _solve_rows(
        self, matrix: KernelMatrix, state: Array, rows: Array, goal: float, depth: int
    ) -> int:
        part = take_rows(state, rows)
        self.descend(matrix.take(rows, self.team), part, goal, depth + 1)
        return self.absorb(matrix, state, rows, part)

    def _descend_block(self, K: Array, state: Array, goal: float, depth: int) -> float:
        gaps, pacer = np.empty(_GAPS_KEPT), Pacer(K, self.geometry, goal, self.team.memory)
        while True:
            self.begin_round()
            most = min(self.steps_left, _BURST * len(K) + _SHORTEST_BURST)
            steps, rounds = descend_block(K, state, self.geometry, goal, most, gaps)
            self.steps, self.rounds = self.steps + steps, self.rounds + rounds
            for gap in () if depth else gaps[:rounds].tolist():
                self.record(gap)
            if steps < most or self.steps_left <= 0 or not gaps[-1] > goal:
                return float(gaps[-1])
            pacer.follow(state, steps, gaps[-1])
