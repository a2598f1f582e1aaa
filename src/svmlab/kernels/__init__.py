"""K in three layers: a `Kernel` is a formula, `Points` are rows that it is evaluated on, a tile at
a time, and a `KernelMatrix` keeps as many of those values as memory allows.
"""

from svmlab.kernels.kernel import (
    KERNELS,
    Gaussian,
    Kernel,
    Linear,
    Polynomial,
    Sigmoid,
    Triangular,
)

__all__ = ["KERNELS", "Gaussian", "Kernel", "Linear", "Polynomial", "Sigmoid", "Triangular"]
