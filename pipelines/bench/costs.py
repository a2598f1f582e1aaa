"""Measures the first group of `svmlab.runtime.costs` again, beside the values there."""

from collections.abc import Callable
from timeit import repeat
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import nnls
from tabulate import tabulate

from svmlab.kernels import Gaussian
from svmlab.kernels.matrix import KernelMatrix
from svmlab.kernels.points import Points
from svmlab.runtime import costs
from svmlab.runtime.threads import Context, open_context
from svmlab.solvers.kkt import check_kkt
from svmlab.solvers.newton import newton_step
from svmlab.solvers.smo import solve_block

RANDOM = np.random.default_rng(0)
ROWS = 2000


def nanoseconds(call: Callable[[], Any]) -> float:
    return 1e9 * min(repeat(call, number=1, repeat=8))


def matrix(X: Any) -> KernelMatrix:
    return KernelMatrix(Points.of(Gaussian(1 / X.shape[1]), X).fastest(), [])


def value(X: Any, context: Context) -> float:
    K, weights, sums = matrix(X), np.ones((1, ROWS)), np.zeros((1, ROWS))
    return nanoseconds(lambda: K.add_rows(np.arange(ROWS), weights, sums, context)) / ROWS**2


def at_zero(rows: int) -> Any:
    """The state of a problem with random labels, which takes many steps."""
    y = RANDOM.choice([-1.0, 1.0], (1, rows))
    return np.array([0 * y, y, 100 * y.clip(None, 0), 100 * y.clip(0)])


def pair_step(rows: int, context: Context) -> float:
    K, state = matrix(RANDOM.standard_normal((rows, 3))).stored(context).values, at_zero(rows)
    return nanoseconds(lambda: solve_block(K, state.copy(), 1, 1e-3, 4 * rows, np.empty(9))) / (
        4 * rows
    )


def newton(rows: int, context: Context) -> float:
    K, state = matrix(RANDOM.standard_normal((rows, 50))).stored(context).values, at_zero(rows)
    state[2], state[3] = -1e6, 1e6
    return nanoseconds(lambda: newton_step(K, state.copy(), np.ones((1, rows), bool), 1))


def measure(context: Context) -> dict[str, float]:
    found = {"KERNEL_VALUE": (base := value(RANDOM.standard_normal((ROWS, 2)), context))}
    found["DENSE_TERM"] = (value(RANDOM.standard_normal((ROWS, 500)), context) - base) / 500
    for name, width in (("SPARSE_TERM", 200), ("WIDE_SPARSE_TERM", 5000)):
        X = sparse.random_array((ROWS, width), density=40 / width, format="csr", rng=RANDOM)
        found[name] = (value(X, context) - base) / 40
    K, rows = matrix(RANDOM.standard_normal((ROWS, 2))).stored(context), np.arange(0, ROWS, 2)
    weights, sums, state = np.ones((1, len(rows))), np.zeros((1, ROWS)), at_zero(30_000)
    found["STORED_VALUE"] = nanoseconds(lambda: K.add_rows(rows, weights, sums, context)) / (
        len(rows) * ROWS
    )
    found["GATHERED_VALUE"] = nanoseconds(lambda: K.take(rows, context)) / len(rows) ** 2
    found["KKT_ROW"] = nanoseconds(lambda: check_kkt(state, 1)) / 30_000
    slope, fixed = np.polyfit([4 * 100, 4 * 1000], [pair_step(n, context) for n in (100, 1000)], 1)
    found |= {"PAIR_STEP": fixed, "PAIR_STEP_BYTE": slope}
    sizes = np.array([20, 50, 100, 200, 400, 800])
    terms = np.column_stack([sizes**0, 2 * sizes**2, sizes**3])
    times = np.array([newton(n, context) for n in sizes.tolist()])
    parts, _ = nnls(terms / times[:, None], np.ones(len(sizes)))  # the least relative error
    return found | dict(zip(["NEWTON_STEP", "NEWTON_SQUARE", "NEWTON_CUBE"], parts, strict=True))


if __name__ == "__main__":
    with open_context(n_jobs=1) as context:
        table = [(name, getattr(costs, name), here) for name, here in measure(context).items()]
    print(tabulate(table, ["nanoseconds", "assumed", "here"], floatfmt=".3g"))
