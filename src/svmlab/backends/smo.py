"""`backend=smo`: the exact solver for every kernel and loss. The method is in `solvers.smo`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from svmlab.backends.base import Backend, ProblemKind, unsolved
from svmlab.errors import check_count, check_number
from svmlab.kernels.matrix import KernelMatrix
from svmlab.problem import Problem, Problems, Solution, Solutions
from svmlab.runtime import costs
from svmlab.runtime.threads import Context
from svmlab.solvers.batch import solve_small_problems
from svmlab.solvers.dual import solve_dual
from svmlab.solvers.smo import Decomposition


@dataclass(frozen=True)
class Smo(Backend):
    """Sequential minimal optimisation within working sets. It reaches LIBSVM's optimum.

    Parameters
    ----------
    tol : float, default=1e-3
        The largest violation of the KKT conditions that is accepted, as in LIBSVM.
    max_iter : int, optional
        Steps for each problem. None allows ten million, and a thousand more for each row.

    Examples
    --------
    >>> from svmlab import SVC
    >>> SVC(backend=Smo(tol=1e-6)).fit([[0.0], [1.0]], [0, 1]).converged_
    True
    """

    name = "smo"
    hard_margin: ClassVar[bool] = True

    tol: float = 1e-3
    max_iter: int | None = None

    def __post_init__(self) -> None:
        check_number("backend.tol", self.tol, above=0)
        if self.max_iter is not None:
            check_count("backend.max_iter", self.max_iter, least=0)

    def objection(self, kind: ProblemKind) -> str | None:
        if kind.kernel.needs_free_intercept and kind.loss.is_joint:
            what = f"strategy={kind.loss.name} with kernel={kind.kernel.name}"
            return f"backend={self.name} cannot train {what}"
        return super().objection(kind)

    def solve(self, problem: Problem, start: Solution | None, context: Context) -> Solution:
        # A joint problem's steps stay within a row, so they can keep no sum over the rows.
        equalities = None if problem.loss.is_joint else problem.constraint.value
        options = len(problem.gram), self.tol, self.max_iter, context, problem.seed
        return solve_dual(problem, start, Decomposition(equalities, *options))

    def solve_all(
        self, problems: Problems, scales: Sequence[float], context: Context
    ) -> list[Solutions]:
        batch = None
        if type(self).solve is Smo.solve:  # a subclass's own `solve` must see every problem
            batch = solve_small_problems(problems, scales, self.tol, self.max_iter, context)
        path, solved = batch or unsolved(problems, scales)
        if solved.min() < len(scales):
            self._solve_each(path, solved, _shared_gram(problems, context), context)
        return path


def _shared_gram(problems: Problems, context: Context) -> KernelMatrix | None:
    """If the problems have the same rows, K is prepared once, and stored whole where that pays."""
    if not problems.share_their_rows:
        return None
    gram = problems[0].gram
    gram.kept = K = gram.over(gram.points.fastest())
    size = len(K.points.scaled.norms) ** 2 * K.points.dtype.itemsize
    is_worthwhile = K.points.cost > costs.WORTH_STORING or size < 2**26
    if size <= 0.8 * context.memory and is_worthwhile and not K.points.is_linear:
        K.kept = K.stored(context)
    return gram
