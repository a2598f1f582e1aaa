"""One run of a dual solver: its steps, its limit and its history."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from svmlab.arrays import Array
from svmlab.backends.dual.state import GRADIENT, Geometry, put_back
from svmlab.kernels.gram import Gram
from svmlab.kernels.matrix import KernelMatrix
from svmlab.kernels.points import Points
from svmlab.team import Team


@dataclass
class Descent(ABC):
    geometry: Geometry
    rows: int
    tol: float
    limit: int
    team: Team
    seed: int
    steps: int = 0
    rounds: int = 0
    widest: float = 0.0
    gaps: list[float] = field(default_factory=list)

    @abstractmethod
    def descend(self, matrix: KernelMatrix, state: Array, goal: float) -> float:
        """Improve the state, gradient included, until its gap is under `goal`. Returns the gap."""

    @abstractmethod
    def matrix(self, points: Points, evaluations: list[int]) -> KernelMatrix:
        """K over these points, in the form that `descend` takes."""

    @abstractmethod
    def fast_matrix(self, gram: Gram) -> KernelMatrix:
        """The same over all of a problem's rows, at their fastest precision."""

    @property
    def steps_left(self) -> int:
        """None are left after very many rounds either, since those can hold few steps each."""
        return self.limit - self.steps if self.rounds < 50_000 + 5 * self.rows else 0

    def begin_round(self) -> None:
        self.team.check()
        self.team.report(0)
        self.rounds += 1

    def absorb(self, matrix: KernelMatrix, state: Array, rows: Array, part: Array) -> int:
        """Take over a sub-problem's result and update every gradient. Returns the rows moved."""
        moved, drop = put_back(state, rows, part)
        if moved.size:
            matrix.add_rows(moved, drop, state[GRADIENT], self.team)
        return moved.size

    def record(self, gap: float) -> None:
        """Note the whole problem's gap. Progress is the share of its digits that is gone."""
        self.gaps.append(max(gap, 0.0))
        self.widest = max(self.widest, gap)
        if gap > self.tol:
            self.team.report(math.log(self.widest / gap) / math.log(self.widest / self.tol))
