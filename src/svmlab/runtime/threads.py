"""The thread pool of a fit, and the context through which each task uses it.

Work is spread over one pool, first by problem and then, if threads are idle, within a problem.
BLAS is held at one thread meanwhile, since its own threading is harmful on small products.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from svmlab.errors import check_count
from svmlab.runtime import costs
from svmlab.runtime.clock import working_time

Item = TypeVar("Item")
Result = TypeVar("Result")
Listener = Callable[[float], None]

MEMORY_MB = 1000
SHORTEST_CHUNK, _MOST_CHUNKS = 2**15, 256


class OutOfTimeError(Exception):
    """A context's deadline has passed. Unlike an interrupt, it leaves the pool usable."""


@dataclass
class Context:
    """One task's view of a fit's threads, with its part of the memory and of the progress."""

    _pool: "_ThreadPool"
    _total_memory: int
    _on_progress: Listener | None = None
    _concurrent_tasks: int = 1
    deadline: float = math.inf
    """By `working_time`."""
    _done: float = 0.0

    @staticmethod
    def serial() -> "Context":
        """The calling thread alone, for work too small to share."""
        return Context(_ThreadPool(1), MEMORY_MB * 2**20)

    @property
    def threads(self) -> int:
        return self._pool.size

    @property
    def memory(self) -> int:
        """Bytes of kernel values that this task may hold."""
        return self._total_memory // self._concurrent_tasks

    def tasks_that_fit(self, size: float) -> int:
        """How many tasks may run at once, if each copies this many bytes. At least two may."""
        return max(2, int(self.memory / max(size, 1)))

    def check(self) -> None:
        """Stop here if the fit was interrupted, another task failed, or time is up."""
        self._pool.check()
        if self.deadline < math.inf and working_time() > self.deadline:
            raise OutOfTimeError

    def until(self, deadline: float) -> "Context":
        """The same task, in which `check` raises `OutOfTimeError` after this time."""
        return replace(self.part(1), deadline=deadline)

    def paced(self, seconds: float) -> "Context":
        """The same task, known to end within these seconds, so its progress keeps up with them."""
        start, paced = working_time(), self.part(1)
        if self._on_progress:
            paced._on_progress = lambda _: self.report(
                max(paced._done, (working_time() - start) / seconds)
            )
        return paced

    def report(self, fraction: float) -> None:
        """Say how much of this task is done."""
        if self._on_progress:  # even without a gain, so that the bar's clock ticks
            gain = max(0.0, min(fraction, 1.0) - self._done)
            self._done += gain
            self._on_progress(gain)

    def part(self, fraction: float, concurrent_tasks: int = 1) -> "Context":
        """The context of a sub-task that is this fraction of the work."""
        pass_on = self._on_progress and (lambda gain: self.report(self._done + gain * fraction))
        tasks = min(self._concurrent_tasks * concurrent_tasks, self.threads)
        return Context(self._pool, self._total_memory, pass_on, tasks, self.deadline)

    def map(
        self,
        task: Callable[[Item, "Context"], Result],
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
        self._pool.run(run, order, at_once, caller_waits=True)
        return [results[index] for index in range(len(items))]

    def parallel_for(
        self, task: Callable[[int, int], None], count: int, unit: int, cost: float
    ) -> None:
        """Run `task(start, stop)` over `count` positions that take `cost` nanoseconds in all.

        Pieces start at multiples of `unit`, so results do not depend on the number of threads.
        """
        wanted = min(cost / costs.WORTH_SPLITTING, 4 * self.threads) if self._pool.idle() else 1
        pieces = int(max(wanted, cost / costs.BETWEEN_CHECKS))
        if pieces < 2 or count <= unit:
            task(0, count)
            return
        size = unit * -(-count // (unit * pieces))
        starts = range(0, count, size)

        def run(start: int) -> None:
            self.check()
            task(start, min(start + size, count))

        self._pool.run(run, starts, len(starts))

    def map_chunks(
        self, task: Callable[[int, int], Result], count: int, cost: float
    ) -> list[Result]:
        """`task(start, stop)` of each chunk of many cheap positions, which take `cost` each."""
        if count <= SHORTEST_CHUNK:
            return [task(0, count)]
        size, results = max(SHORTEST_CHUNK, -(-count // _MOST_CHUNKS)), {}

        def run(first: int, last: int) -> None:
            for start in range(first, last, size):
                results[start] = task(start, min(start + size, last))

        self.parallel_for(run, count, size, count * cost)
        return [results[start] for start in range(0, count, size)]


Threads = Context | int | None
"""A running context, or an `n_jobs` to open one with."""


@contextmanager
def open_context(
    n_jobs: int | None = None,
    memory_mb: float = MEMORY_MB,
    on_progress: Listener | None = None,
    products: float = math.inf,
) -> Iterator[Context]:
    """Start the threads. On any exception, Ctrl-C included, they stop before this returns.

    `on_progress` is told each gain in the fraction done. `products` is the multiplications in the
    work's largest matrix product, if that is known.
    """
    threads, memory = thread_count(n_jobs), int(memory_mb * 2**20)
    if products < costs.WORTH_A_POOL:
        yield Context(_ThreadPool(1), memory, on_progress)
        return
    with _single_threaded_blas, ThreadPoolExecutor(threads, "svmlab") as executor:
        pool = _ThreadPool(threads, executor)
        try:
            yield Context(pool, memory, on_progress)
        finally:
            pool.is_cancelled = True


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
class _ThreadPool:
    size: int
    executor: ThreadPoolExecutor | None = None
    is_cancelled: bool = False
    busy: set[int] = field(default_factory=set)

    def check(self) -> None:
        if self.is_cancelled:
            raise CancelledError

    def idle(self) -> int:
        return max(0, self.size - max(1, len(self.busy)))

    def run(
        self,
        task: Callable[[int], None],
        items: Sequence[int],
        at_once: int,
        caller_waits: bool = False,
    ) -> None:
        """The caller and any idle threads draw items from one queue, so nesting cannot deadlock."""
        queue = iter(items)

        def work() -> None:
            for item in queue:
                self.check()
                task(item)

        def work_in_pool() -> None:
            self.busy.add(threading.get_ident())
            try:
                work()
            finally:
                self.busy.discard(threading.get_ident())

        helpers = min(self.idle(), at_once - 1)
        if self.executor is None or helpers < 1:
            work()
            return
        if caller_waits and not self.busy:
            # Pool threads do it all: whichever finishes early can then help the others.
            futures = [self.executor.submit(work_in_pool) for _ in range(helpers + 1)]
        else:
            futures = [self.executor.submit(work_in_pool) for _ in range(helpers)]
            work()
            futures = [future for future in futures if not future.cancel()]
        for future in as_completed(futures):
            future.result()


class _SingleThreadedBlas:
    """Counts the fits in progress, so that only the last one restores the caller's setting."""

    def __init__(self) -> None:
        self._lock, self._users, self._before = threading.Lock(), 0, list[int]()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [library.num_threads for library in _blas().lib_controllers]
                _set_threads([1] * len(self._before))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                _set_threads(self._before)


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_blas().lib_controllers, counts, strict=True):
        library.set_num_threads(count)
    # threadpoolctl ignores other threads until this one ends a limit, and the fit that ends last
    # may be on another. An empty limit hands control back.
    with _blas().limit():
        pass


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (Numba calls SciPy's BLAS, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


_single_threaded_blas = _SingleThreadedBlas()
