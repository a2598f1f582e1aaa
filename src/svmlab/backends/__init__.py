"""The options of `backend=`, one to a file. `base.Backend` is their contract.

`cvxpy_dual`, `primal`, `dual_gradient` and `perceptron` state their methods in their own files.
`smo`, `coordinate` and `auto` call the exact solvers of `svmlab.solvers`, and `lowrank` calls one
on an approximation of the kernel.
"""

from svmlab.backends.auto import Auto
from svmlab.backends.base import BACKENDS, Backend, ProblemKind
from svmlab.backends.coordinate import Coordinate
from svmlab.backends.cvxpy_dual import CvxpyDual
from svmlab.backends.dual_gradient import DualGradient
from svmlab.backends.lowrank import LowRank
from svmlab.backends.perceptron import Perceptron
from svmlab.backends.primal import Primal
from svmlab.backends.smo import Smo

__all__ = [
    "BACKENDS",
    "Auto",
    "Backend",
    "Coordinate",
    "CvxpyDual",
    "DualGradient",
    "LowRank",
    "Perceptron",
    "Primal",
    "ProblemKind",
    "Smo",
]
