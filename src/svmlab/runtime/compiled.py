"""How inner loops are compiled: without the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload

from svmlab.runtime.numba_cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything that vectorising needs except reordering, which would undo careful arithmetic.
_VECTORISING = {"nnan", "nsz", "arcp", "contract"}
IN_ORDER: Any = {"nogil": True, "error_model": "numpy", "fastmath": _VECTORISING}
REORDERED: Any = IN_ORDER | {"fastmath": _VECTORISING | {"reassoc"}}
_CACHE = cache_folder()
IS_CACHED = _CACHE is not None
_FUNCTIONS: list[Any] = []
_EXTERNAL: Any = {"cache": IS_CACHED, "no_cfunc_wrapper": True}
_INTERNAL: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}

ZERO = cast(int, np.int64(0))
"""For calls between compiled functions: given a literal 0, Numba compiles the callee again."""


def compiled(function: Function) -> Function:
    """Compile a function that Python calls."""
    return _cached(function)


def inlined(function: Function) -> Function:
    """As `compiled`, for a long loop that others wrap. They compile its source with their own.

    That is quicker than compiling it alone and again within each, and a None drops its branches.
    """
    return _cached(function, inline="always")


def _cached(function: Function, **options: Any) -> Function:
    """Numba reads its folder as it decorates, so the caller's own functions keep theirs."""
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(_CACHE or "")
    try:
        _FUNCTIONS.append(numba.njit(**_EXTERNAL, **IN_ORDER, **options)(function))
    finally:
        config.CACHE_DIR = theirs
    return cast(Function, _FUNCTIONS[-1])


def has_loaded_any() -> bool:
    """Loading the first function starts Numba up, which takes far longer than loading the rest."""
    return any(function.overloads for function in _FUNCTIONS)


def internal(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, numba.njit(**_INTERNAL, **IN_ORDER)(function))


def by_first_type(kind: type, if_so: Any, otherwise: Any, options: Any = IN_ORDER) -> Any:
    """One compiled operation, which is either of two functions by the type of its first argument.

    Unlike the branches of an `if`, only the one that is used is compiled.
    """

    def operation(*arguments: Any) -> Any:
        raise NotImplementedError("only callable from compiled code")

    def choose(*arguments: Any) -> Any:
        return if_so if isinstance(arguments[0], kind) else otherwise

    overload(operation, strict=False, jit_options=options | {"forceinline": True})(choose)
    return operation


def reduction(function: Function) -> Function:
    """As `internal`, for a sum whose terms may be added in any order."""
    return cast(Function, numba.njit(**_INTERNAL, **REORDERED)(function))
