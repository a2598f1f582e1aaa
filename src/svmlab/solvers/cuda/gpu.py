"""The card: its memory, which is handed back after each use, and its compiled programs."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import cupy
import numpy as np

from svmlab.errors import InputError

Item = TypeVar("Item")
_SHARE_OF_FREE_MEMORY = 0.6  # the rest is for the rows, the coefficients and passing results
_in_use = threading.Lock()


@dataclass
class Gpu:
    memory: int
    """Bytes of kernel values that may be held at once."""
    _uploads: dict[int, tuple[Any, Any]] = field(default_factory=dict)

    def upload(self, array: Any, convert: Callable[[Any], Any] = cupy.ascontiguousarray) -> Any:
        """The card's copy. Folds and kernels share their arrays, so each is sent only once."""
        if id(array) not in self._uploads:
            own = cupy.asarray(array) if isinstance(array, np.ndarray) else array
            self._uploads[id(array)] = array, convert(own)  # holding the array reserves its id
        return self._uploads[id(array)][1]


@contextmanager
def open_gpu(memory: int | None) -> Iterator[Gpu]:
    """Take the card, for one thread at a time. A `memory` of None is most of what is free."""
    pool = cupy.cuda.MemoryPool()
    with _in_use, cupy.cuda.using_allocator(pool.malloc):
        most = int(_SHARE_OF_FREE_MEMORY * cupy.cuda.runtime.memGetInfo()[0])
        gpu = Gpu(most if memory is None else min(memory, most))
        try:
            yield gpu
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise InputError(
                "the GPU is out of memory; lower backend.memory_mb, or use backend=smo"
            ) from error
        finally:
            gpu._uploads.clear()
            pool.free_all_blocks()


@cache
def program(file: str, dtype: np.dtype[Any], **macros: Any) -> Any:
    """A source file of this folder, compiled with `real` as this type. CuPy caches it on disk."""
    macros["real"] = "float" if dtype == np.float32 else "double"
    header = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    source = files(__package__).joinpath(file).read_text()
    return cupy.RawModule(code=header + source, options=("--std=c++17",))


def batches(items: Iterable[Item], size: Callable[[Item], int], most: int) -> Iterator[list[Item]]:
    """Runs of items whose sizes add up to at most `most`. A larger item goes alone."""
    batch, total = list[Item](), 0
    for item in items:
        if batch and total + size(item) > most:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size(item)
    if batch:
        yield batch
