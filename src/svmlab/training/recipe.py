"""What to train, and whether that combination can exist."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from svmlab.backends import Auto, Backend, CvxpyDual, ProblemKind, Smo
from svmlab.errors import InputError, check_choice, check_count, check_flag, check_number
from svmlab.features.preprocessing import Scaling
from svmlab.kernels import Gaussian, Kernel, Linear
from svmlab.multiclass import OneVsOne, Strategy
from svmlab.problem import INTERCEPTS


class ImpossibleError(InputError):
    """A backend, kernel and strategy that cannot work together."""


@dataclass(frozen=True)
class Recipe:
    """Making one checks it, so a bad value or combination is refused before any work."""

    kernel: Kernel = field(default_factory=Gaussian)
    backend: Backend = field(default_factory=Auto)
    strategy: Strategy = field(default_factory=OneVsOne)
    C: float = 1.0
    intercept: str | None = None
    """None is `free` for binary problems and `penalized` for joint ones, where that is possible."""
    class_weight: Mapping[Any, float] | str | None = None
    probability: bool = False
    scaling: Scaling | None = None
    """None skips filling and encoding as well as scaling."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.C != math.inf:
            check_number("C", self.C, above=0)
        if self.intercept is not None:
            check_choice("intercept", self.intercept, INTERCEPTS)
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                check_number(f"class_weight.{label}", weight, least=0)
        elif self.class_weight is not None:
            check_choice("class_weight", self.class_weight, ["balanced"])
        check_flag("probability", self.probability)
        check_count("seed", self.seed, least=0, most=2**32 - 1)
        if self.C != 1 and getattr(self.backend, "regularization", None) is not None:
            raise InputError("C and backend.regularization both set the penalty; leave one out")
        if objection := self.backend.objection(self.kind):
            remedy = next(self._remedies(), "backend=auto strategy=ovo intercept=free")
            raise ImpossibleError(f"{objection}; use {remedy}")

    def at(self, C: float) -> "Recipe":
        return self if C == self.C else replace(self, C=C)

    @cached_property
    def kind(self) -> ProblemKind:
        return self._kind(self.kernel, self.backend, self.strategy, self.intercept)

    def _kind(
        self, kernel: Kernel, backend: Backend, strategy: Strategy, intercept: str | None
    ) -> ProblemKind:
        if intercept is None:
            prefers_free = not strategy.loss.is_joint or kernel.needs_free_intercept
            intercept = "free" if prefers_free else "penalized"
            intercept = intercept if intercept in backend.intercepts else backend.intercepts[0]
        return ProblemKind(kernel, strategy.loss, intercept, self.C == math.inf)

    def _remedies(self) -> Iterator[str]:
        """The single changes that make this recipe work, least drastic first."""
        now = self.kernel, self.backend, self.strategy, self.intercept
        changes: list[tuple[int, Any]] = [(3, mode) for mode in INTERCEPTS if self.intercept]
        changes += [(1, Smo()), (1, CvxpyDual()), (0, Linear()), (2, OneVsOne())]
        for at, value in changes:
            changed: Any = (*now[:at], value, *now[at + 1 :])
            if changed[1].objection(self._kind(*changed)) is None:
                key = ("kernel", "backend", "strategy", "intercept")[at]
                yield f"{key}={getattr(value, 'name', value)}"
