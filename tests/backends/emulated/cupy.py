"""A stand-in for CuPy: NumPy's arrays, and CUDA kernels that g++ compiles for the CPU.

It lets a machine without a GPU notice a change that breaks `backend=cuda`. It proves nothing of the
real CuPy, of races or of speed. Like CuPy, it refuses to mix its arrays with NumPy's.
"""

import ctypes
import re
import subprocess
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np


class ndarray(np.ndarray):
    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)

    def __array_ufunc__(self, ufunc, method, *inputs, out=None, **options):
        assert not any(type(each) is np.ndarray for each in inputs), "an array is on the host"
        if out:
            options["out"] = tuple(np.asarray(each) for each in out)
        plain = (np.asarray(each) if isinstance(each, ndarray) else each for each in inputs)
        return _wrapped(getattr(ufunc, method)(*plain, **options))


def _wrapped(result):
    if isinstance(result, tuple):
        return tuple(map(_wrapped, result))
    return result.view(ndarray) if isinstance(result, np.ndarray) else result


def __getattr__(name):
    if isinstance(function := getattr(np, name), np.ufunc) or name.startswith("_"):
        return function
    return lambda *arguments, **options: _wrapped(function(*arguments, **options))


def asarray(values, dtype=None):
    return np.array(values, dtype).view(ndarray)


def asnumpy(values):
    assert isinstance(values, ndarray)
    return np.array(values)


class RawModule:
    def __init__(self, code, options):
        for name in re.findall(r"__global__ void (\w+)", code):
            code += f'extern "C" void run_{name}(unsigned* s, void** a) {{ launch({name}, s, a); }}'
        with TemporaryDirectory() as folder:
            header, library = Path(__file__).with_name("cuda.h"), f"{folder}/kernels.so"
            command = ["g++", *options, "-shared", "-fPIC", "-include", header, "-o", library]
            subprocess.run([*command, "-x", "c++", "-"], input=code, text=True, check=True)
            self._library = ctypes.CDLL(library)

    def get_function(self, name):
        def launch(grid, block, arguments):
            assert all(isinstance(each, ndarray | np.generic) for each in arguments)
            assert all(each.flags.c_contiguous for each in arguments)
            values = [np.array(a.data.ptr if isinstance(a, ndarray) else a) for a in arguments]
            places = np.array([value.ctypes.data for value in values])
            shape = np.array([*(*grid, 1, 1)[:3], *block], np.uint32)
            getattr(self._library, f"run_{name}")(shape.ctypes, places.ctypes)

        return launch


cuda = SimpleNamespace(
    MemoryPool=lambda: SimpleNamespace(malloc=None, free_all_blocks=lambda: None),
    using_allocator=nullcontext,
    memory=SimpleNamespace(OutOfMemoryError=MemoryError),
    runtime=SimpleNamespace(getDeviceCount=lambda: 1, memGetInfo=lambda: (2**32, 2**32)),
)
