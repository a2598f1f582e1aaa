"""`backend=cuda`: the exact solver on an NVIDIA GPU. The method is in `solvers.cuda`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from svmlab.backends.base import ProblemKind
from svmlab.backends.smo import Smo
from svmlab.errors import InputError, check_number, describe
from svmlab.kernels.tiles import CODES
from svmlab.problem import Constraint, HeldOut, Problem, Problems, Solution, Solutions, Trial
from svmlab.runtime.threads import Context

if TYPE_CHECKING:
    from svmlab.solvers.cuda.smo import GpuSmo


@dataclass(frozen=True)
class Cuda(Smo):
    """`Smo` on an NVIDIA GPU, through CuPy. The model is the same, and predicts without a GPU.

    A problem so ill-conditioned that it needs Newton steps is finished by `Smo`, on the CPU.

    Parameters
    ----------
    tol : float, default=1e-3
    max_iter : int, optional
        As for `Smo`.
    memory_mb : float, optional
        For kernel values on the card, up to 60% of its free memory. None is all of that, unless
        the fit has a budget of its own, as `cache_size` gives it.

    Examples
    --------
    >>> from svmlab import SVC
    >>> SVC(backend=Cuda(memory_mb=4000)).fit([[0.0], [1.0]], [0, 1]).backend_  # doctest: +SKIP
    'cuda'
    """

    name = "cuda"
    hard_margin: ClassVar[bool] = False
    runs_trials: ClassVar[bool] = True

    memory_mb: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory_mb is not None:
            check_number("backend.memory_mb", self.memory_mb, above=0)

    def objection(self, kind: ProblemKind) -> str | None:
        if kind.kernel.name not in CODES:
            return f"backend={self.name} has only the five built-in kernels"
        if kind.loss.is_joint and kind.intercept == "free":
            return f"backend={self.name} cannot train strategy={kind.loss.name} with intercept=free"
        return super().objection(kind)

    def solve(self, problem: Problem, start: Solution | None, context: Context) -> Solution:
        alone = Problems(problem, np.array([0, len(problem.gram)]))
        return self.solve_all(alone, [1.0], context)[0][0]

    def solve_all(
        self, problems: Problems, scales: Sequence[float], context: Context
    ) -> list[Solutions]:
        every = problems.columns
        is_plain = every.diagonal is every.initial is None
        if not is_plain or every.constraint is Constraint.SUM_OF_EACH_SIGN:
            raise InputError(f"backend={self.name} solves only C-SVC's dual; use backend=smo")
        with self._solver(context) as solver:
            path, solved = solver.solve_path(problems, scales, context)
        Smo(self.tol, self.max_iter)._solve_each(path, solved, None, context)
        return path

    def run_trials(self, trials: Sequence[Trial], context: Context) -> list[HeldOut | None]:
        with self._solver(context) as solver:
            from svmlab.solvers.cuda.held_out import run_trials

            return list(run_trials(trials, solver, context))

    def check_available(self) -> None:
        try:
            import cupy
        except ImportError as error:
            raise InputError(
                f"backend={self.name} needs CuPy; install svmlab's cuda12 or cuda13 extra, "
                "whichever suits your driver, or use backend=auto"
            ) from error
        try:
            cupy.cuda.runtime.getDeviceCount()
        except RuntimeError as error:
            raise InputError(
                f"backend={self.name} finds no NVIDIA GPU ({describe(error)}); use backend=auto"
            ) from error

    @contextmanager
    def _solver(self, context: Context) -> Iterator["GpuSmo"]:
        self.check_available()
        from svmlab.solvers.cuda.gpu import open_gpu
        from svmlab.solvers.cuda.smo import GpuSmo

        memory = context.chosen_memory if self.memory_mb is None else int(self.memory_mb * 2**20)
        with open_gpu(memory) as gpu:
            yield GpuSmo(gpu, self.tol, self.max_iter)
