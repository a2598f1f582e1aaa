"""`backend=auto`: the choice among the exact solvers. It changes the speed, never the optimum."""

from dataclasses import dataclass

from svmlab.backends.base import Backend, ProblemKind
from svmlab.backends.coordinate import Coordinate
from svmlab.backends.smo import Smo
from svmlab.kernels.blocks import LARGEST_BLOCK


@dataclass(frozen=True)
class Auto(Smo):
    """`Coordinate` for a large or sparse linear problem, and else `Smo`.

    Parameters
    ----------
    tol : float, default=1e-3
    max_iter : int, optional
        Both are passed to the solver that is chosen.

    Examples
    --------
    >>> from svmlab import SVC
    >>> SVC(backend=Auto()).fit([[0.0], [1.0]], [0, 1]).backend_
    'smo'
    """

    name = "auto"

    def choose(self, kind: ProblemKind, rows: int, is_sparse: bool) -> Backend:
        """Even on a linear problem, `smo` wins while the kernel is cheap to hold whole."""
        if is_sparse or rows > LARGEST_BLOCK:
            coordinate = Coordinate(self.tol, self.max_iter)
            if coordinate.objection(kind) is None:
                return coordinate
        return Smo(self.tol, self.max_iter)
