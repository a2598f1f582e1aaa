"""The threads, memory budget, progress and cancellation that one fit shares.

Work is spread over one pool, first by problem and then, if threads are idle, within a problem.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

from svmlab.blas import single_threaded_blas
from svmlab.errors import check_count

Item = TypeVar("Item")
Result = TypeVar("Result")
Listener = Callable[[float], None]

MEMORY_MB = 1000
_FEW_PRODUCTS = 3e5  # under this, BLAS keeps to one thread, and ours only queue for the GIL
SHORTEST_CHUNK, _MOST_CHUNKS = 2**15, 256
_SHORTEST_PIECE, _LONGEST_PIECE = 2e5, 1e8  # nanoseconds: worth a thread; quick to interrupt


def thread_count(n_jobs: int | None = None) -> int:
    """Threads for `n_jobs`: None is all that this process may use, and -2 all but one."""
    if n_jobs is not None:
        check_count("n_jobs", n_jobs, least=-1024, most=1024)
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = _usable_cores()
    # joblib sets this in its workers, so that nested fits do not oversubscribe.
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        cores = min(cores, int(limit))
    return max(1, cores + 1 + (n_jobs or -1))


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # knows affinity masks and container quotas

    return int(cpu_count())


@dataclass
class _Crew:
    threads: int
    memory: int
    pool: ThreadPoolExecutor | None = None
    listener: Listener | None = None
    cancelled: bool = False
    busy: set[int] = field(default_factory=set)


@dataclass
class Team:
    """One task's view of the shared threads: its part of the memory and of the progress."""

    _crew: _Crew
    _rivals: int = 1
    _parent: "Team | None" = None
    _weight: float = 1.0
    _reported: float = 0.0

    @staticmethod
    def alone() -> "Team":
        """A team of the calling thread only, for work too small to share."""
        return Team(_Crew(1, MEMORY_MB * 2**20))

    @property
    def threads(self) -> int:
        return self._crew.threads

    @property
    def memory(self) -> int:
        """Bytes of kernel values that this task may hold."""
        return self._crew.memory // self._rivals

    @property
    def least_memory(self) -> int:
        """The same if every thread had a task."""
        return self._crew.memory // self.threads

    def room_for(self, size: float) -> int:
        """How many tasks may run at once, if each copies this many bytes. At least two may."""
        return max(2, int(self.memory / max(size, 1)))

    def check(self) -> None:
        """Stop here if the fit was interrupted or another task failed."""
        if self._crew.cancelled:
            raise CancelledError

    def report(self, fraction: float) -> None:
        """Say how much of this task is done."""
        if self._crew.listener:
            gain = max(0.0, fraction - self._reported)  # even with none, the clock must tick
            self._reported += gain
            if self._parent:
                self._parent.report(self._parent._reported + gain * self._weight)
            else:
                self._crew.listener(min(self._reported, 1.0))

    def part(self, fraction: float, rivals: int = 1) -> "Team":
        """A team for a sub-task that is this fraction of the work."""
        return Team(self._crew, min(self._rivals * rivals, self.threads), self, fraction)

    def share(
        self,
        task: Callable[[Item, "Team"], Result],
        items: Sequence[Item],
        sizes: Sequence[float],
        at_once: int | None = None,
    ) -> list[Result]:
        """Run independent tasks, largest first. They divide the memory budget between them.

        Threads beyond `at_once` start no task, but help with those that are running.
        """
        total, results, at_once = sum(sizes) or 1.0, {}, min(at_once or len(items), len(items))

        def run(index: int) -> None:
            part = self.part(sizes[index] / total, at_once)
            results[index] = task(items[index], part)
            part.report(1)

        order = sorted(range(len(items)), key=sizes.__getitem__, reverse=True)
        self._each(run, order, at_once, wait=True)
        return [results[index] for index in range(len(items))]

    def spread(self, task: Callable[[int, int], None], count: int, unit: int, cost: float) -> None:
        """Run `task(start, stop)` over `count` positions that take `cost` nanoseconds in all.

        Pieces start at multiples of `unit`, so results do not depend on the number of threads.
        """
        wanted = 1 if self._idle() < 1 else min(cost / _SHORTEST_PIECE, 4 * self.threads)
        pieces = int(max(wanted, cost / _LONGEST_PIECE))
        if pieces < 2 or count <= unit:
            task(0, count)
            return
        size = unit * -(-count // (unit * pieces))
        starts = range(0, count, size)
        self._each(lambda start: task(start, min(start + size, count)), starts, len(starts))

    def by_chunk(self, task: Callable[[int, int], Result], count: int, cost: float) -> list[Result]:
        """`task(start, stop)` of each chunk of many cheap positions, which take `cost` each."""
        size, results = max(SHORTEST_CHUNK, -(-count // _MOST_CHUNKS)), {}

        def run(first: int, last: int) -> None:
            for start in range(first, last, size):
                results[start] = task(start, min(start + size, last))

        self.spread(run, count, size, count * cost)
        return [results[start] for start in range(0, count, size)]

    def _idle(self) -> int:
        return self.threads - max(1, len(self._crew.busy))

    def _each(
        self, task: Callable[[int], None], items: Sequence[int], at_once: int, wait: bool = False
    ) -> None:
        """The caller and any idle threads draw items from one queue, so nesting cannot deadlock."""
        crew, queue = self._crew, iter(items)

        def work() -> None:
            for item in queue:
                self.check()
                task(item)

        def help_out() -> None:
            crew.busy.add(threading.get_ident())
            try:
                work()
            finally:
                crew.busy.discard(threading.get_ident())

        helpers = min(self._idle(), at_once - 1)
        if crew.pool is None or helpers < 1:
            work()
            return
        if wait and not crew.busy:
            # Pool threads do it all: whichever finishes early can then help the others.
            jobs = [crew.pool.submit(help_out) for _ in range(helpers + 1)]
        else:
            jobs = [crew.pool.submit(help_out) for _ in range(helpers)]
            work()
            jobs = [job for job in jobs if not job.cancel()]
        for job in as_completed(jobs):
            job.result()


Threads = Team | int | None
"""A running team, or an `n_jobs` to start one with."""


@contextmanager
def assemble(
    n_jobs: int | None = None,
    memory_mb: float = MEMORY_MB,
    listener: Listener | None = None,
    products: float = math.inf,
) -> Iterator[Team]:
    """Start a team. On any exception, Ctrl-C included, its threads stop before it returns.

    `products` is the multiplications in the work's largest matrix product, if that is known.
    """
    threads, memory = thread_count(n_jobs), int(memory_mb * 2**20)
    if products < _FEW_PRODUCTS:
        yield Team(_Crew(1, memory, None, listener))
        return
    with single_threaded_blas, ThreadPoolExecutor(threads, "svmlab") as pool:
        crew = _Crew(threads, memory, pool, listener)
        try:
            yield Team(crew)
        finally:
            crew.cancelled = True
