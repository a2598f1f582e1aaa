"""The contract that every solver meets."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from svmlab.kernels import Kernel
from svmlab.problem import INTERCEPTS, Loss, Problem, Solution
from svmlab.team import Team

BACKENDS: dict[str, type["Backend"]] = {}


class Task(NamedTuple):
    """The kind of problem that a backend is asked to solve."""

    kernel: Kernel
    loss: Loss
    intercept: str
    hard_margin: bool


@dataclass(frozen=True)
class Backend:
    """A solver. It says up front what it cannot do, and it never logs or prints.

    For your own, subclass this as a frozen dataclass with a `name` and a `solve`.
    """

    name: ClassVar[str]
    linear_only: ClassVar[bool] = False
    losses: ClassVar[tuple[Loss, ...]] = ("hinge", "weston_watkins", "crammer_singer")
    intercepts: ClassVar[tuple[str, ...]] = INTERCEPTS
    hard_margin: ClassVar[bool] = False
    takes_bundles: ClassVar[bool] = False
    """Whether a problem may be several small binary ones, end to end. See `kernels.bundle`."""
    steps_in_python: ClassVar[bool] = False
    """If so, threads would only queue for the GIL, and small problems are solved in turn."""
    most_coefficients: ClassVar[int | None] = None
    """The largest problem that it takes, in rows times outputs."""
    advice: ClassVar[str] = "scale the features, or lower C"
    """What to try when it does not converge."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            BACKENDS[cls.name] = cls

    def objection(self, task: Task) -> str | None:
        """Why this backend cannot take the task, or None if it can."""
        if self.linear_only and task.kernel.name != "linear":
            return f"backend={self.name} trains only linear models"
        if task.loss not in self.losses:
            return f"backend={self.name} cannot train strategy={task.loss}"
        if task.intercept not in self.intercepts:
            return f"backend={self.name} cannot fit intercept={task.intercept}"
        if task.hard_margin and not self.hard_margin:
            return f"backend={self.name} cannot fit the hard margin, C=inf"
        if task.kernel.needs_free_intercept and task.intercept != "free":
            return f"kernel={task.kernel.name} is convex only with intercept=free"
        return None

    def solve(self, problem: Problem, start: Solution | None, team: Team) -> Solution:
        """Solve a problem. `start`, if given, solves it for a smaller C."""
        raise NotImplementedError
