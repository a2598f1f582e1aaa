"""The waits for Numba's compiler: explained, counted, and avoided where NumPy would be sooner."""

import logging
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import event

from svmlab.runtime import costs
from svmlab.runtime.clock import compiler_waits
from svmlab.runtime.compiled import IS_CACHED, has_loaded_any

Result = TypeVar("Result")
_FEW_ROWS = 32


class _WouldCompileError(Exception):
    """A loop is neither in memory nor in the cache, and its caller would rather not wait."""


class _Thread(threading.local):
    may_compile = True


_this_thread = _Thread()


class Detour:
    """Chooses between a compiled function and a plain NumPy one that gives the same answer.

    The plain one is taken until the process has spent on such detours about as long as loading or
    compiling the loops would take. Few rows never wait for the compiler.
    """

    spent = 0.0
    """Estimated nanoseconds, over all detours."""

    def __init__(self) -> None:
        self._is_ready, self._is_missing = False, False

    def __reduce__(self) -> tuple:
        return Detour, ()  # what this process has loaded says nothing of another

    def run(
        self,
        fast: Callable[..., Result],
        plain: Callable[..., Result],
        rows: int,
        cost: float,
        *of: Any,
    ) -> Result:
        """`fast(*of)`, or else `plain(*of)`, which takes `cost` for each row."""
        if self._is_ready:
            return fast(*of)
        total = Detour.spent + costs.PLAIN_CALL + rows * cost
        may_compile = rows > _FEW_ROWS and total > costs.COMPILING
        if may_compile or (not self._is_missing and (total > costs.LOADING or has_loaded_any())):
            _this_thread.may_compile = may_compile
            try:
                result, self._is_ready = fast(*of), True
                return result
            except _WouldCompileError:
                self._is_missing = True
            finally:
                _this_thread.may_compile = True
        Detour.spent = total
        return plain(*of)


def compile_from_now_on() -> None:
    """End the detours, for all but a few rows."""
    Detour.spent += costs.COMPILING


class _BeforeCompiling(event.Listener):
    """Explains the pause, unless the caller would rather take a detour."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if not compilation.data["dispatcher"].__module__.startswith("svmlab."):
            return
        if not _this_thread.may_compile:
            raise _WouldCompileError
        if not self.said:
            self.said = True
            logging.getLogger("svmlab").warning(
                "svmlab: compiling loops that no earlier job has needed, which can take half a "
                "minute; `svmlab compile` does that ahead"
                if IS_CACHED
                else "svmlab: compiling its loops; to keep them for later runs, "
                "set NUMBA_CACHE_DIR to a folder of your own"
            )

    def on_end(self, compilation: Any) -> None:
        pass


class _TimingTheLock(event.Listener):
    def on_start(self, _: Any) -> None:
        compiler_waits.begin()

    def on_end(self, _: Any) -> None:
        compiler_waits.end()


event.register("numba:compile", _BeforeCompiling())
event.register("numba:compiler_lock", _TimingTheLock())
