"""The elementary functions that kernels' formulas are written in.

In Python they are NumPy's. In compiled code, the C library's would be calls that stop a loop from
vectorising, so each has a branch-free version below that is some 20 times faster.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from svmlab.runtime.compiled import IN_ORDER

_INLINED = IN_ORDER | {"forceinline": True}
LARGEST_WHOLE_POWER = 7
"""Compiled, `power` takes a whole exponent up to this. Pass any other as a float."""


def exp_plus(x: Any, offset: Any) -> Any:
    """exp(x) + offset, for x <= 0. Compiled, an offset of -1 keeps the digits that expm1 keeps."""
    return np.exp(x) + offset


def tanh(x: Any) -> Any:
    return np.tanh(x)


def power(x: Any, exponent: Any) -> Any:
    return np.power(x, exponent)


@overload(exp_plus, jit_options=_INLINED)
def _exp_plus(x: Any, offset: Any) -> Any:
    """exp(x) = 2^n exp(r) with a small r. 2^n is a float's exponent, and exp(r) a series."""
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


@overload(tanh, jit_options=_INLINED)
def _tanh(x: Any) -> Any:
    one, two = (np.dtype(x.name).type(n) for n in (1, 2))

    def tanh(x: Any) -> Any:
        decay = exp_plus(-two * abs(x), -one)
        return np.copysign(decay / (decay + two), x)

    return tanh


@overload(power, jit_options=_INLINED)
def _power(x: Any, exponent: Any) -> Any:
    one = np.dtype(x.name).type(1)

    def square_and_multiply(x: Any, exponent: Any) -> Any:
        square = x * x
        low = (x if exponent & 1 else one) * (square if exponent & 2 else one)
        return low * (square * square if exponent & 4 else one)

    def any_power(x: Any, exponent: Any) -> Any:
        return math.pow(x, exponent)

    return square_and_multiply if isinstance(exponent, types.Integer) else any_power
