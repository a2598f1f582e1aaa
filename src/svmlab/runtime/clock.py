"""A clock that stops while the compiler runs, so a first run is timed and budgeted as any other."""

import threading
import time
from contextlib import ExitStack

from svmlab.runtime.collector import collector_resting


class _Waits:
    """The time in which any thread holds the compiler's lock, or waits for it.

    The garbage collector rests meanwhile, which shortens the wait by a tenth.
    """

    def __init__(self) -> None:
        self._ended, self._since, self._depth = 0.0, 0.0, 0
        self._lock, self._resting = threading.RLock(), ExitStack()

    def begin(self) -> None:
        with self._lock:
            if not self._depth:
                self._since = time.perf_counter()
                self._resting.enter_context(collector_resting())
            self._depth += 1

    def end(self) -> None:
        with self._lock:
            if self._depth == 1:
                self._ended = self.seconds()
                self._resting.close()
            self._depth = max(0, self._depth - 1)

    def seconds(self) -> float:
        with self._lock:
            return self._ended + (time.perf_counter() - self._since if self._depth else 0)


compiler_waits = _Waits()
"""For compiling loops, and for loading them from the cache."""


def working_time() -> float:
    """`time.time`, less this process's waits for the compiler."""
    return time.time() - compiler_waits.seconds()
