"""scikit-learn's two ways of bringing your own kernel: a function, or the matrix itself."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from svmlab.arrays import Array, Matrix
from svmlab.kernels import Kernel
from svmlab.model import Model
from svmlab.model.scorers import Expansion, Hyperplanes


@dataclass(frozen=True)
class FunctionKernel(Kernel):
    function: Callable[[Matrix, Matrix], Array]

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        return self.function(A, B)


@dataclass(frozen=True, eq=False)
class Lookup(Kernel):
    """A precomputed matrix, as a kernel on rows whose one feature is their row number."""

    matrix: Array

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        return self.matrix[np.ix_(A[:, 0].astype(int), B[:, 0].astype(int))]

    def row_numbers(self) -> Array:
        return np.arange(len(self.matrix), dtype=float)[:, None]

    def on_kernel_rows(self, model: Model) -> Model:
        """The model as a linear function of a row of kernel values, without the matrix."""
        expansion = model.scorer
        assert isinstance(expansion, Expansion)
        weights = np.zeros((len(self.matrix), len(expansion.intercept)))
        weights[expansion.vectors[:, 0].astype(int)] = expansion.by_output().toarray().T
        return replace(model, scorer=Hyperplanes(weights, expansion.intercept))
