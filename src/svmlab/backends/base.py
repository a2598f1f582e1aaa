"""The contract that every solver meets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels import Kernel
from svmlab.kernels.matrix import KernelMatrix
from svmlab.problem import INTERCEPTS, LOSSES, Loss, Problem, Problems, Solution, Solutions
from svmlab.runtime import costs
from svmlab.runtime.threads import Context

BACKENDS: dict[str, type["Backend"]] = {}


class ProblemKind(NamedTuple):
    """What is known of a problem before there is any data."""

    kernel: Kernel
    loss: Loss
    intercept: str
    hard_margin: bool


@dataclass(frozen=True)
class Backend:
    """A solver. It says up front what it cannot do, and it never logs or prints.

    For your own, subclass this as a frozen dataclass with a `name` and a `solve`. Its fields are
    its options.

    Attributes
    ----------
    name : str
        What the estimators and a run's parameters call it.
    losses : tuple of str
        The names of the losses that it takes.
    intercepts : tuple of str
        Those of "free", "penalized" and "none" that it can fit.
    linear_only, hard_margin : bool
        Whether it takes only the linear kernel, and whether it takes C = inf.
    most_coefficients : int or None
        The largest problem that it takes, in rows times outputs.
    steps_in_python : bool
        If so, threads would only queue for the GIL, and small problems are solved in turn.
    advice : str
        What to try when it does not converge.

    Examples
    --------
    >>> from svmlab.backends import BACKENDS
    >>> BACKENDS["perceptron"].losses
    ('hinge',)
    """

    name: ClassVar[str]
    losses: ClassVar[tuple[str, ...]] = tuple(loss.name for loss in LOSSES)
    intercepts: ClassVar[tuple[str, ...]] = INTERCEPTS
    linear_only: ClassVar[bool] = False
    hard_margin: ClassVar[bool] = False
    most_coefficients: ClassVar[int | None] = None
    steps_in_python: ClassVar[bool] = False
    advice: ClassVar[str] = "scale the features, or lower C"

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            BACKENDS[cls.name] = cls

    def objection(self, kind: ProblemKind) -> str | None:
        """Why this backend cannot take such a problem, or None if it can."""
        if self.linear_only and kind.kernel.name != "linear":
            return f"backend={self.name} trains only linear models"
        if kind.loss.name not in self.losses:
            return f"backend={self.name} cannot train strategy={kind.loss.name}"
        if kind.intercept not in self.intercepts:
            return f"backend={self.name} cannot fit intercept={kind.intercept}"
        if kind.hard_margin and not self.hard_margin:
            return f"backend={self.name} cannot fit the hard margin, C=inf"
        if kind.kernel.needs_free_intercept and kind.intercept != "free":
            return f"kernel={kind.kernel.name} is convex only with intercept=free"
        return None

    def solve(self, problem: Problem, start: Solution | None, context: Context) -> Solution:
        """Solve one problem. `start`, if given, is its solution at a smaller C.

        `context` has the threads and the memory budget. In a long loop, call `context.check()`,
        which answers Ctrl-C, and `context.report(fraction)`, which moves the progress bar.
        """
        raise NotImplementedError

    def solve_all(
        self, problems: Problems, scales: Sequence[float], context: Context
    ) -> list[Solutions]:
        """Solve every problem at each of these rising multiples of its C."""
        path, solved = unsolved(problems, scales)
        self._solve_each(path, solved, None, context)
        return path

    def _solve_each(
        self, path: list[Solutions], solved: Array, gram: KernelMatrix | None, context: Context
    ) -> None:
        """Take each problem along the rest of the path. `gram` is a K that they all share."""
        problems, pending = path[0].problems, (solved < len(path)).nonzero()[0]

        def solve(at: int, context: Context) -> None:
            problem, done = problems[at], solved[at]
            problem = problem if gram is None else replace(problem, gram=gram.view())
            solution = path[done - 1][at] if done else None
            for solutions in path[done:]:
                scaled, part = problem.scaled(solutions.scale), context.part(1 / len(path))
                solutions[at] = solution = self.solve(scaled, solution, part)

        if pending.size:
            sizes, points = problems.sizes[pending], problems.columns.gram.points
            rows = int(sizes.max())
            # A problem on some of the rows copies them. Memory limits how many may at once.
            copies = 4 * rows * points.terms * (rows < points.source.shape[0])
            is_brief = rows**2 * points.cost / 2 < costs.WORTH_A_THREAD
            is_brief |= self.steps_in_python and rows * points.terms < costs.RELEASES_THE_GIL
            at_once = 1 if is_brief else context.tasks_that_fit(copies)
            context.map(solve, pending.tolist(), np.square(sizes).tolist(), at_once)


def unsolved(problems: Problems, scales: Sequence[float]) -> tuple[list[Solutions], Array]:
    """Room for the solutions at each scale, and at how many scales each problem is solved."""
    return [Solutions.blank(problems, scale) for scale in scales], np.zeros(len(problems), int)
