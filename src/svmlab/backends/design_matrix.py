"""Features with a column of ones, for the backends that work on weights directly."""

import numpy as np
from scipy import sparse

from svmlab.arrays import Array, Matrix
from svmlab.kernels.points import FormulaPoints
from svmlab.kernels.rows import SparseRows
from svmlab.problem import Problem, Solution, Status


def design_matrix(problem: Problem) -> Matrix:
    """The problem's rows, and a last column that is 1 for an intercept and 0 for none."""
    points = problem.gram.exact_points()
    assert isinstance(points, FormulaPoints)
    rows, bias = points.rows, np.full((len(points), 1), float(problem.intercept != "none"))
    if isinstance(rows, SparseRows):
        X = sparse.csr_array((rows.values, rows.columns.astype(int), rows.starts), rows.shape)
        return sparse.hstack([X, sparse.csr_array(bias)], format="csr")
    return np.hstack([rows, bias])


def solution_of(
    X: Matrix, W: Array, status: Status, steps: int, history: dict[str, list[float]]
) -> Solution:
    """A solution from weights (features by outputs) on a design matrix."""
    return Solution(status, steps, (X @ W).T, W[-1], weights=W[:-1].T.copy(), history=history)
