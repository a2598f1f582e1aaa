"""How inner loops are compiled: without the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything that vectorising needs except reordering, which would undo careful arithmetic.
IN_ORDER = {"nogil": True, "error_model": "numpy", "fastmath": {"nnan", "nsz", "arcp", "contract"}}
REORDERED = {**IN_ORDER, "fastmath": {"nnan", "nsz", "arcp", "contract", "reassoc"}}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}


def compiled(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast(Function, numba.njit(cache=True, no_cfunc_wrapper=True, **IN_ORDER)(function))


def step(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, numba.njit(**_INTERNAL, **IN_ORDER)(function))


def reduction(function: Function) -> Function:
    """As `step`, for a sum whose terms may be added in any order."""
    return cast(Function, numba.njit(**_INTERNAL, **REORDERED)(function))
