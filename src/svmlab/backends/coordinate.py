"""`backend=coordinate`: exact, for linear models. The method is in `solvers.coordinate`."""

from dataclasses import dataclass

from svmlab.backends.smo import Smo
from svmlab.problem import Problem, Solution
from svmlab.runtime.threads import Context
from svmlab.solvers.coordinate import CoordinateDescent
from svmlab.solvers.dual import solve_dual


@dataclass(frozen=True)
class Coordinate(Smo):
    """Dual coordinate descent, as in LIBLINEAR. It stores no kernel values.

    Parameters
    ----------
    tol : float, default=1e-3
        The largest violation of the KKT conditions that is accepted.
    max_iter : int, optional
        Steps for each problem. None allows fifty million, and ten thousand more for each row.

    Examples
    --------
    >>> from svmlab import SVC
    >>> SVC(kernel="linear", backend=Coordinate()).fit([[0.0], [2.0]], [0, 1]).coef_.round(2)
    array([[1.]])
    """

    name = "coordinate"
    linear_only = True
    hard_margin = False

    def solve(self, problem: Problem, start: Solution | None, context: Context) -> Solution:
        if problem.initial is not None:  # its multiplier method can only hold a sum at zero
            return super().solve(problem, start, context)
        options = len(problem.gram), self.tol, self.max_iter, context, problem.seed
        return solve_dual(problem, start, CoordinateDescent(None, *options))
