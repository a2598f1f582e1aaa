"""Progress and time left, shown only once a job has proved long: a bar, or lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any

from svmlab.runtime.threads import Listener

_PATIENCE = 2.0  # seconds
_SHORTEST_GAP, _LONGEST_GAP = 10.0, 300.0  # seconds between the lines of a log
_ALL = 0.999  # the gains add up to 1 only roughly


@contextmanager
def progress_bar(
    title: str, shown: bool | None = None, logged: bool = False
) -> Iterator[Listener | None]:
    """Yield a listener for each gain in the fraction done.

    If `shown` is None, show the bar only on a terminal. If `logged`, and stderr is not a terminal,
    write a plain line now and then in its place.
    """
    is_terminal = bool(sys.stderr and sys.stderr.isatty())
    is_log = logged and bool(sys.stderr) and not is_terminal
    if not (is_log or shown or (shown is None and is_terminal)):
        yield None
        return
    start, lock = time.monotonic(), Lock()
    due = 0 if shown else _SHORTEST_GAP if is_log else _PATIENCE
    bar: Any = None
    done, setting_up = 0.0, 0.0

    def listen(gain: float) -> None:
        nonlocal bar, done, due, setting_up
        with lock:
            elapsed = time.monotonic() - start
            if not done:  # loading and compiling say nothing of the pace
                setting_up = elapsed
            done, working = min(done + gain, 1.0), elapsed - setting_up
            if is_log and working >= due and done < _ALL:
                due = working + min(max(working / 2, _SHORTEST_GAP), _LONGEST_GAP)
                line = f"{title}: {done:.0%} after {_duration(elapsed)}{_time_left(done, working)}"
                print(f"svmlab: {line}", file=sys.stderr, flush=True)
            elif not is_log and elapsed >= due:
                bar = bar or stack.enter_context(_bar(title))
                bar.unit = _duration(elapsed) + _time_left(done, working)
                bar.update(done - bar.n)

    with ExitStack() as stack:
        yield listen


def _time_left(done: float, seconds: float) -> str:
    if not (0 < done < _ALL and seconds >= 1):
        return ""
    return f", about {_duration(seconds * (1 - done) / done)} left"


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _bar(title: str) -> Any:
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {unit}"  # the unit holds the times, since a postfix gains a comma
    return tqdm(desc=title, total=1, leave=False, miniters=0, unit="", bar_format=layout)
