"""The five kernels, and the base class for your own.

Each states its formula once, as a function of the inner product or the squared distance. NumPy
evaluates it when the kernel is called, Numba compiles it into `tiles`, and the ONNX export traces
it.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from svmlab.arrays import Array, Matrix, as_matrix, column_moments, dense, is_sparse
from svmlab.errors import InputError, check_choice, check_count, check_number
from svmlab.kernels.elementary import exp_plus, power, tanh

KERNELS: dict[str, type["Kernel"]] = {}


@dataclass(frozen=True)
class Kernel:
    """A similarity between rows, K(x, z).

    For your own, subclass this as a frozen dataclass with a `name` and a `__call__`. Defining the
    class registers it. A model file or a search copies the name and the fields alone, so it
    can hold no other state.

    Attributes
    ----------
    name : str
        What a model file and the command line call it.
    needs_free_intercept : bool
        Whether the dual is convex only where the coefficients sum to zero.
    convex : bool
        Whether the dual is sure to be convex. If not, no duality gap is claimed. True by default.

    Examples
    --------
    >>> from svmlab.kernels import Gaussian
    >>> Gaussian(gamma=0.5)([[0.0], [1.0]], [[0.0]]).round(3)
    array([[1.   ],
           [0.607]])
    """

    name: ClassVar[str] = "custom"
    needs_free_intercept: ClassVar[bool] = False
    uses_distance: ClassVar[bool] = False
    """Whether `formula` takes the squared distance, and not the inner product."""
    formula: ClassVar[Any]
    """Of a built-in kernel: its value from that, and from the fields named in `parameters`."""
    parameters: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls) and "__dataclass_fields__" not in vars(cls):
            raise InputError(f"{cls.__name__} cannot have an __init__; make it a frozen dataclass")
        # A built-in name selects a compiled formula, which would bypass a subclass's own code.
        if "name" not in vars(cls):
            if cls.__call__ is not Kernel.__call__ or "formula" in vars(cls):
                cls.name = Kernel.name
        elif KERNELS.get(cls.name, object).__module__ == __name__:
            raise InputError(f"the kernel name {cls.name} is built in; choose another")
        else:
            KERNELS[cls.name] = cls

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        """The kernel between every row of A and every row of B, which are sparse if the data is.

        A gamma of "scale" or "auto" is taken from B, as if those were the training rows.
        """
        A, B = (as_matrix(X if hasattr(X, "tocsr") else np.atleast_2d(X)) for X in (A, B))
        pairs = _squared_distances(A, B) if self.uses_distance else dense(A @ B.T)
        return self.fitted_to(B, np.ones(B.shape[0])).apply(pairs)

    def apply(self, pairs: Any) -> Any:
        """The formula at these inner products or squared distances."""
        return self.formula(pairs, *(getattr(self, name) for name in self.parameters))

    @property
    def convex(self) -> bool:
        """Whether the dual is sure to be convex, so that a duality gap means something."""
        return True

    def fitted_to(self, X: Matrix, weights: Array) -> Self:
        """This kernel with any data-dependent parameter turned into a number."""
        return self


def _squared_distances(A: Matrix, B: Matrix) -> Array:
    """From differences, which keep their digits. Sparse rows are never made dense whole."""
    from scipy.spatial.distance import cdist

    if not (is_sparse(A) and is_sparse(B)):
        return cdist(dense(A), dense(B), "sqeuclidean")
    distances, squares = np.empty((A.shape[0], B.shape[0])), A.power(2)
    for row in range(B.shape[0]):
        own = slice(B.indptr[row], B.indptr[row + 1])
        elsewhere = np.ones(A.shape[1])
        elsewhere[B.indices[own]] = 0
        differences = A[:, B.indices[own]].toarray() - B.data[own]
        distances[:, row] = np.square(differences).sum(axis=1) + squares @ elsewhere
    return distances


@dataclass(frozen=True)
class Linear(Kernel):
    """The inner product, x.z.

    Examples
    --------
    >>> Linear()([[1.0, 2.0]], [[3.0, 4.0]])
    array([[11.]])
    """

    name = "linear"

    @staticmethod
    def formula(product: Any) -> Any:
        return product


@dataclass(frozen=True)
class GammaKernel(Kernel):
    """The base of the kernels that have a gamma."""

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
    """The radial basis function, exp(-gamma |x - z|^2).

    Parameters
    ----------
    gamma : float, "scale" or "auto", default="scale"
        How fast similarity falls with distance. "scale" is 1 / (features x variance of X), and
        "auto" is 1 / features.

    Examples
    --------
    >>> Gaussian(gamma=1.0)([[0.0]], [[1.0]]).round(3)
    array([[0.368]])
    """

    name = "rbf"
    uses_distance = True
    parameters = ("gamma",)

    @staticmethod
    def formula(squared_distance: Any, gamma: Any, offset: Any = 0.0) -> Any:
        return exp_plus(-gamma * squared_distance, offset)


@dataclass(frozen=True)
class Polynomial(GammaKernel):
    """(gamma x.z + coef0)^degree.

    Parameters
    ----------
    gamma : float, "scale" or "auto", default="scale"
        As for `Gaussian`.
    degree : int, default=3
    coef0 : float, default=0.0
        The weight of the lower degrees. Below 0, the problem is not convex.

    Examples
    --------
    >>> Polynomial(gamma=1.0, degree=2, coef0=1.0)([[1.0]], [[2.0]])
    array([[9.]])
    """

    name = "poly"
    parameters = ("gamma", "degree", "coef0")
    degree: int = 3
    coef0: float = 0.0

    @staticmethod
    def formula(product: Any, gamma: Any, degree: Any, coef0: Any) -> Any:
        return power(gamma * product + coef0, degree)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("kernel.degree", self.degree, least=0)
        check_number("kernel.coef0", self.coef0)

    @property
    def convex(self) -> bool:
        return self.coef0 >= 0


@dataclass(frozen=True)
class Sigmoid(GammaKernel):
    """tanh(gamma x.z + coef0). The problem is not convex, so a solver finds a stationary point.

    Parameters
    ----------
    gamma : float, "scale" or "auto", default="scale"
        As for `Gaussian`.
    coef0 : float, default=0.0

    Examples
    --------
    >>> Sigmoid(gamma=1.0)([[1.0]], [[1.0]]).round(3)
    array([[0.762]])
    """

    name = "sigmoid"
    parameters = ("gamma", "coef0")
    convex = False
    coef0: float = Polynomial.coef0

    @staticmethod
    def formula(product: Any, gamma: Any, coef0: Any) -> Any:
        return tanh(gamma * product + coef0)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("kernel.coef0", self.coef0)


@dataclass(frozen=True)
class Triangular(Kernel):
    """-|x - z|^power, which needs no width (Fleuret and Sahbi, 2003).

    Parameters
    ----------
    power : float, default=1.0
        Up to 2, the problem is convex.

    Examples
    --------
    >>> Triangular()([[0.0, 0.0]], [[3.0, 4.0]])
    array([[-5.]])
    """

    name = "triangular"
    needs_free_intercept = uses_distance = True
    parameters = ("power",)
    power: float = 1.0

    @staticmethod
    def formula(squared_distance: Any, exponent: Any) -> Any:
        return -power(np.sqrt(squared_distance), exponent)

    def __post_init__(self) -> None:
        check_number("kernel.power", self.power, above=0)

    @property
    def convex(self) -> bool:
        return self.power <= 2
