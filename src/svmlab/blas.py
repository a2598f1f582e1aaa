"""Holding BLAS at one thread while any fit runs. Its own threading is harmful on small products."""

import threading
from functools import cache

from threadpoolctl import ThreadpoolController


class _SingleThreaded:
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


single_threaded_blas = _SingleThreaded()
