"""Each kernel's formula, applied in place to a tile of inner products.

For the two distance kernels, rows are scaled so that `x.z - norm(x) - norm(z)` is
`-gamma |x - z|^2`, where `norm` is half the squared length.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from svmlab.arrays import Array
from svmlab.compiled import IN_ORDER, step
from svmlab.kernels.definitions import Kernel

LINEAR, GAUSSIAN, POLYNOMIAL, SIGMOID, TRIANGULAR = range(5)
CODES = {
    "linear": LINEAR,
    "rbf": GAUSSIAN,
    "poly": POLYNOMIAL,
    "sigmoid": SIGMOID,
    "triangular": TRIANGULAR,
}


class Formula(NamedTuple):
    """A kernel plus a constant, in the plain form that compiled code takes."""

    code: int
    gamma: float
    coef0: float
    power: float
    offset: float
    careful: bool
    """Whether to recompute short distances from differences, because their norms cancel."""

    @staticmethod
    def of(kernel: Kernel, offset: float) -> "Formula":
        code = CODES[kernel.name]
        gamma, coef0 = getattr(kernel, "gamma", 1), getattr(kernel, "coef0", 0)
        power = getattr(kernel, "degree", getattr(kernel, "power", 1))
        return Formula(code, float(gamma), float(coef0), float(power), offset, code == TRIANGULAR)


def exp_plus(x: Any, offset: Any) -> Any:
    """exp(x) + offset for x <= 0. With an offset of -1 it keeps the digits that expm1 keeps."""
    raise NotImplementedError("only callable from compiled code")


@overload(exp_plus, jit_options=IN_ORDER | {"forceinline": True})
def _exp_plus(x: Any, offset: Any) -> Any:
    # The C library's exp is a call that stops a loop from vectorising; this is 20 times faster.
    single = x.bitwidth == 32
    real: Any = np.float32 if single else np.float64
    whole: Any = np.int32 if single else np.int64
    mantissa_bits, bias, floor, terms = (23, 127, -60, 7) if single else (52, 1023, -600, 13)
    taylor = tuple(real(1 / math.factorial(k)) for k in range(terms, 0, -1))
    log2, log2_e = real(math.log(2)), real(1 / math.log(2))

    def exp_plus(x: Any, offset: Any) -> Any:
        x = min(max(x, real(floor)), real(0))
        doublings = np.rint(x * log2_e)
        remainder = x - doublings * log2
        series = real(0)
        for coefficient in taylor:
            series = series * remainder + coefficient
        scale = whole((whole(doublings) + bias) << mantissa_bits).view(real)
        return scale * (series * remainder) + (scale + offset)

    return exp_plus


@step
def apply_formula(formula: Formula, tile: Array, row_norms: Array, norms: Array) -> None:
    real = tile.dtype.type
    gamma, coef0, offset = real(formula.gamma), real(formula.coef0), real(formula.offset)
    one, two, degree = real(1), real(2), int(formula.power)
    for i in range(tile.shape[0]):
        norm, width = row_norms[i], tile.shape[1]
        if formula.code == GAUSSIAN:
            for j in range(width):
                tile[i, j] = exp_plus(tile[i, j] - (norm + norms[j]), offset)
        elif formula.code == LINEAR:
            for j in range(width):
                tile[i, j] += offset
        elif formula.code == SIGMOID:
            for j in range(width):
                inner = gamma * tile[i, j] + coef0
                decay = exp_plus(-two * abs(inner), -one)
                tile[i, j] = np.copysign(decay / (decay + two), inner) + offset
        elif formula.code == POLYNOMIAL:
            for j in range(width):
                tile[i, j] = gamma * tile[i, j] + coef0
            _raise_to(tile[i], degree, offset)
        else:
            for j in range(width):
                tile[i, j] = np.sqrt(max(norm + norms[j] - tile[i, j], real(0)))
            if formula.power != 1:
                for j in range(width):
                    tile[i, j] = math.pow(tile[i, j], formula.power)
            for j in range(width):
                tile[i, j] = offset - tile[i, j]


@step
def _raise_to(row: Array, degree: int, offset: float) -> None:
    one = row.dtype.type(1)
    if degree >= 8:
        for j in range(row.size):
            row[j] = math.pow(row[j], float(degree)) + offset
        return
    for j in range(row.size):  # square and multiply, which vectorises
        base, square = row[j], row[j] * row[j]
        low = (base if degree & 1 else one) * (square if degree & 2 else one)
        row[j] = low * (square * square if degree & 4 else one) + offset
