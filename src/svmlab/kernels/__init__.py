"""Kernels: their definitions, their evaluation on rows, and the kernel matrix of a problem."""

from svmlab.kernels.definitions import (
    KERNELS,
    Gaussian,
    Kernel,
    Linear,
    Polynomial,
    Sigmoid,
    Triangular,
)

__all__ = ["KERNELS", "Gaussian", "Kernel", "Linear", "Polynomial", "Sigmoid", "Triangular"]
