"""A progress bar that appears only once a job has proved long."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any

from svmlab.runtime.threads import Listener

_PATIENCE = 2.0  # seconds


@contextmanager
def progress_bar(title: str, shown: bool | None = None) -> Iterator[Listener | None]:
    """Yield a listener for each gain in the fraction done.

    If `shown` is None, show the bar only on a terminal.
    """
    if not (shown or (shown is None and sys.stderr and sys.stderr.isatty())):
        yield None
        return
    due, lock = time.monotonic() + (0 if shown else _PATIENCE), Lock()
    bar: Any = None
    done = 0.0

    def listen(gain: float) -> None:
        nonlocal bar, done
        with lock:
            done = min(done + gain, 1.0)
            if time.monotonic() >= due:
                bar = bar or stack.enter_context(_bar(title))
                bar.update(done - bar.n)

    with ExitStack() as stack:
        yield listen


def _bar(title: str) -> Any:
    from tqdm import tqdm

    return tqdm(desc=title, total=1, leave=False, miniters=0, bar_format="{l_bar}{bar}| {elapsed}")
