"""The choice among the exact compiled solvers. It changes the speed, never the optimum."""

from dataclasses import dataclass

from svmlab.backends.base import Backend, Task
from svmlab.backends.coordinate import Coordinate
from svmlab.backends.smo import Smo
from svmlab.kernels.blocks import LARGEST_BLOCK


@dataclass(frozen=True)
class Auto(Smo):
    """It can do all that `smo` can."""

    name = "auto"

    def choose(self, task: Task, rows: int, is_sparse: bool) -> Backend:
        """Even on a linear problem, `smo` wins while the kernel is cheap to hold whole."""
        coordinate = Coordinate(self.tol, self.max_iter)
        if coordinate.objection(task) is None and (is_sparse or rows > LARGEST_BLOCK):
            return coordinate
        return Smo(self.tol, self.max_iter)
