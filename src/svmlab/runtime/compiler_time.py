"""The waits for Numba's compiler: explained, counted, and avoided where NumPy would be sooner."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

from numba.core import event

from svmlab.runtime import costs
from svmlab.runtime.collector import collector_resting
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


def seconds_compiling() -> float:
    """How long this process has spent compiling loops, or loading them from the cache."""
    return _clock.seconds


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
                "svmlab: compiling loops that no earlier job has needed; "
                "`svmlab compile` does them all ahead"
                if IS_CACHED
                else "svmlab: compiling its loops; to keep them for later runs, "
                "set NUMBA_CACHE_DIR to a folder of your own"
            )

    def on_end(self, compilation: Any) -> None:
        pass


class _Clock(event.Listener):
    """Runs while any thread holds the compiler's lock, or waits for it.

    The garbage collector rests meanwhile, which shortens the wait by a tenth.
    """

    def __init__(self) -> None:
        self.seconds, self._since, self._depth, self._lock = 0.0, 0.0, 0, threading.Lock()
        self._resting = ExitStack()

    def on_start(self, _: Any) -> None:
        with self._lock:
            if not self._depth:
                self._since = time.perf_counter()
                self._resting.enter_context(collector_resting())
            self._depth += 1

    def on_end(self, _: Any) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                self.seconds += time.perf_counter() - self._since
                self._resting.close()


event.register("numba:compile", _BeforeCompiling())
event.register("numba:compiler_lock", _clock := _Clock())
