"""The five kernels, and the base class for your own.

Each states its parameters and its properties. The arithmetic is in `formulas`.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from svmlab.arrays import Array, Matrix, as_matrix, column_moments
from svmlab.errors import InputError, check_choice, check_count, check_number

KERNELS: dict[str, type["Kernel"]] = {}
_BUILT_IN: dict[str, type["Kernel"]] = {}


@dataclass(frozen=True)
class Kernel:
    """A similarity between rows.

    For your own, subclass this as a frozen dataclass with a `name` and a `__call__`. Defining the
    class registers it. A model file holds the name and the fields, never the code.
    """

    name: ClassVar[str] = "custom"
    needs_free_intercept: ClassVar[bool] = False
    """Whether the dual is convex only where the coefficients sum to zero."""

    def __init_subclass__(cls) -> None:
        # A built-in name selects a compiled formula, which would bypass a subclass's own.
        if "name" in vars(cls):
            if cls.name in _BUILT_IN:
                raise InputError(f"the kernel name {cls.name} is built in; choose another")
            KERNELS[cls.name] = cls
            if cls.__module__ == __name__:
                _BUILT_IN[cls.name] = cls
        elif cls.__call__ is not Kernel.__call__:
            cls.name = Kernel.name

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        """The kernel between every row of A and every row of B."""
        from svmlab.kernels.space import built_in_values

        for kind in _BUILT_IN.values():
            if isinstance(self, kind):
                plain = kind(**{field.name: getattr(self, field.name) for field in fields(kind)})
                return built_in_values(plain, as_matrix(A), as_matrix(B))
        raise NotImplementedError

    @property
    def convex(self) -> bool:
        """Whether the dual is sure to be convex, so that a duality gap means something."""
        return True

    def fitted_to(self, X: Matrix, weights: Array) -> Self:
        """This kernel with any data-dependent parameter turned into a number."""
        return self


@dataclass(frozen=True)
class Linear(Kernel):
    """x.z"""

    name = "linear"


@dataclass(frozen=True)
class GammaKernel(Kernel):
    """A kernel with a width: a number, `scale` for 1 / (features x variance), or `auto`."""

    gamma: Any = "scale"

    def __post_init__(self) -> None:
        if isinstance(self.gamma, str):
            check_choice("kernel.gamma", self.gamma, ["scale", "auto"])
        else:
            check_number("kernel.gamma", self.gamma, least=0)

    def fitted_to(self, X: Matrix, weights: Array) -> Self:
        if self.gamma == "auto":
            return replace(self, gamma=1 / X.shape[1])
        if self.gamma != "scale":
            return self if type(self.gamma) is float else replace(self, gamma=float(self.gamma))
        with np.errstate(over="ignore", invalid="ignore"):
            means, variances = column_moments(X, weights)
            variance = variances.mean() + means.var()
        if not np.isfinite(variance):
            raise InputError("the variance of the features overflows; scale the features")
        is_constant = variance <= (1e-14 * np.abs(means).max()) ** 2 + 1e-300
        return replace(self, gamma=1.0 if is_constant else float(1 / (X.shape[1] * variance)))


@dataclass(frozen=True)
class Gaussian(GammaKernel):
    """exp(-gamma |x - z|^2)"""

    name = "rbf"


@dataclass(frozen=True)
class Polynomial(GammaKernel):
    """(gamma x.z + coef0)^degree"""

    name = "poly"
    degree: int = 3
    coef0: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("kernel.degree", self.degree, least=0)
        check_number("kernel.coef0", self.coef0)

    @property
    def convex(self) -> bool:
        return self.coef0 >= 0


@dataclass(frozen=True)
class Sigmoid(GammaKernel):
    """tanh(gamma x.z + coef0)"""

    name = "sigmoid"
    coef0: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("kernel.coef0", self.coef0)

    @property
    def convex(self) -> bool:
        return False


@dataclass(frozen=True)
class Triangular(Kernel):
    """-|x - z|^power, which needs no width (Fleuret and Sahbi, 2003)."""

    name = "triangular"
    needs_free_intercept = True
    power: float = 1.0

    def __post_init__(self) -> None:
        check_number("kernel.power", self.power, above=0)

    @property
    def convex(self) -> bool:
        return self.power <= 2
