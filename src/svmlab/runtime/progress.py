"""Progress and time left, shown only once a job has proved long: a bar, or lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any

from svmlab.runtime.clock import working_time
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
    start, lock = working_time(), Lock()
    due = 0 if shown else _SHORTEST_GAP if is_log else _PATIENCE
    bar: Any = None
    done, pace = 0.0, _Pace()

    def listen(gain: float) -> None:
        nonlocal bar, done, due
        with lock:
            done, elapsed = min(done + gain, 1.0), working_time() - start
            working = pace.record(elapsed, done)
            if is_log and working >= due and done < _ALL:
                due = working + min(max(working / 2, _SHORTEST_GAP), _LONGEST_GAP)
                line = f"{title}: {done:.0%} after {_duration(elapsed)}{pace.time_left()}"
                print(f"svmlab: {line}", file=sys.stderr, flush=True)
            elif not is_log and elapsed >= due:
                bar = bar or stack.enter_context(_bar(title))
                bar.unit = _duration(elapsed) + pace.time_left()
                bar.update(done - bar.n)

    with ExitStack() as stack:
        yield listen


class _Pace:
    """How fast the job has gone lately. A search's later points are often far slower."""

    def __init__(self) -> None:
        self._start, self._seconds, self._done = 0.0, 0.0, 0.0
        self._marks = [(0.0, 0.0)]
        """The seconds worked and the fraction done, at gaps that grow."""

    def record(self, elapsed: float, done: float) -> float:
        """Returns the seconds worked."""
        if not self._done:  # loading the data says nothing of the pace
            self._start = elapsed
        self._seconds, self._done = elapsed - self._start, done
        if self._seconds > 1.05 * self._marks[-1][0] + 0.1:
            self._marks.append((self._seconds, done))
        return self._seconds

    def time_left(self) -> str:
        """At the pace of the last half of the time so far, or since the last gain before that."""
        if not (0 < self._done < _ALL and self._seconds >= 1):
            return ""
        then, before = max(
            m for m in self._marks if m[0] <= self._seconds / 2 and m[1] < self._done
        )
        left = (self._seconds - then) * (1 - self._done) / (self._done - before)
        return f", about {_duration(left)} left"


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _bar(title: str) -> Any:
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {unit}"  # the unit holds the times, since a postfix gains a comma
    return tqdm(desc=title, total=1, leave=False, miniters=0, unit="", bar_format=layout)
