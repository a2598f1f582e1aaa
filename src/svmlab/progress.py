"""A progress bar that appears only once a job has proved long."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any

from svmlab.team import Listener

_PATIENCE = 2.0  # seconds


@contextmanager
def progress_bar(title: str, shown: bool | None = None) -> Iterator[Listener | None]:
    """Yield a listener for fractions done. If `shown` is None, show the bar only on a terminal."""
    if not (shown or (shown is None and sys.stderr and sys.stderr.isatty())):
        yield None
        return
    due, lock, bars = time.monotonic() + (0 if shown else _PATIENCE), Lock(), list[Any]()

    def listen(fraction: float) -> None:
        if time.monotonic() >= due:
            with lock:
                if not bars:
                    bars.append(stack.enter_context(_bar(title)))
                bars[0].update(max(0, fraction - bars[0].n))

    with ExitStack() as stack:
        yield listen


def _bar(title: str) -> Any:
    from tqdm import tqdm

    return tqdm(desc=title, total=1, leave=False, miniters=0, bar_format="{l_bar}{bar}| {elapsed}")
