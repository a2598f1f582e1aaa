"""Blocks of K on the GPU: a matrix product, and then the kernel's own formula."""

import os
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import cupy
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from svmlab.kernels import KERNELS
from svmlab.kernels.points import DOUBLE, Points
from svmlab.kernels.rows import SparseRows
from svmlab.kernels.scaling import row_scale
from svmlab.kernels.tiles import CANCELLED
from svmlab.solvers.cuda.gpu import Gpu, program

_THREADS, _VALUES_A_THREAD = 256, 8
_LARGEST_STRIP = 2**28  # values


@dataclass(frozen=True)
class GpuPoints:
    """The card's copy of `Points.scaled`: rows that are centred and scaled, at one precision."""

    points: Points
    X: Any
    norms: Any
    magnitudes: Any
    careful: bool
    strip: int
    """The most values in any passing array."""

    @staticmethod
    def of(points: Points, dtype: np.dtype[Any], gpu: Gpu) -> "GpuPoints | None":
        """Every row of the points' source. None if single precision does not suit them."""
        points, scale = points.at(points.rows, dtype), row_scale(points.formula)
        # CUPY_TF32 lets single-precision products keep only three digits.
        if dtype != DOUBLE and (points.formula.careful or os.environ.get("CUPY_TF32", "0") != "0"):
            return None
        if isinstance(points.source, SparseRows):
            X = (gpu.upload(points.source, _as_csr) * scale).astype(dtype)
            squares = X.astype(DOUBLE).power(2).sum(axis=1).ravel()
        else:
            X = gpu.upload(points.source) - (gpu.upload(points.centre) if points.centre.size else 0)
            X *= scale
            squares, X = cupy.square(X).sum(axis=1), X.astype(dtype, copy=False)
        norms = (squares / 2).astype(dtype)
        formula, magnitudes, largest = points.rounding(cupy.asnumpy(norms))
        if dtype != DOUBLE and not points.suits_single(largest):
            return None
        strip = min(_LARGEST_STRIP, max(2**16, gpu.memory // 256))
        return GpuPoints(points, X, norms, cupy.asarray(magnitudes), formula.careful, strip)

    def __len__(self) -> int:
        return len(self.norms)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.points.dtype

    def take(self, rows: Any) -> "GpuPoints":
        taken = {name: getattr(self, name)[rows] for name in ("X", "norms", "magnitudes")}
        return replace(self, **taken)

    def block(self, other: "GpuPoints", out: Any = None) -> Any:
        """K(self, other)."""
        out = cupy.empty((len(self), len(other)), self.dtype) if out is None else out
        is_dense = isinstance(self.X, cupy.ndarray)
        height = max(1, self.strip // max(len(other), 0 if is_dense else self.X.shape[1]))
        for top in range(0, len(self), height):
            rows, values = self.take(slice(top, top + height)), out[top : top + height]
            if is_dense:
                cupy.dot(rows.X, other.X.T, out=values)
            else:
                values[...] = (other.X @ rows.X.toarray().T).T
            norms = rows.norms, other.norms
            if self.careful:
                norms = rows._subtract_norms_carefully(other, values)
            self._apply_formula(values, *norms)
        return out

    def _subtract_norms_carefully(self, other: "GpuPoints", values: Any) -> tuple[Any, Any]:
        """Short distances are recomputed from differences. Returns the norms that are left."""
        both = self.norms[:, None] + other.norms
        values -= both
        near, at_once = cupy.nonzero(values > -CANCELLED * both), 1 + self.strip // self.X.shape[1]
        for first in range(0, len(near[0]), at_once):
            i, j = (side[first : first + at_once] for side in near)
            differences = _dense(self.X[i]) - _dense(other.X[j])
            values[i, j] = -0.5 * cupy.square(differences).sum(axis=1)
        return cupy.zeros_like(self.norms), cupy.zeros_like(other.norms)

    def _apply_formula(self, values: Any, row_norms: Any, norms: Any) -> None:
        kernel, (height, width) = self.points.kernel, values.shape
        parameters = {name: getattr(kernel, name) for name in kernel.parameters}
        if kernel.uses_distance and "gamma" in parameters:  # the rows are scaled by it already
            parameters["gamma"] = 1
        numbers = map(self.dtype.type, [self.points.offset, *parameters.values(), 0, 0, 0][:4])
        grid = height, -(-width // (_THREADS * _VALUES_A_THREAD))
        launch = _compiled_formula(kernel.name, self.dtype)
        launch(grid, (_THREADS,), (values, np.int64(width), row_norms, norms, *numbers))


def _dense(X: Any) -> Any:
    return X if isinstance(X, cupy.ndarray) else X.toarray()


def _as_csr(rows: SparseRows) -> Any:
    from cupyx.scipy import sparse

    arrays = rows.values, rows.columns.astype(np.int32), rows.starts.astype(np.int32)
    return sparse.csr_matrix(tuple(map(cupy.asarray, arrays)), shape=rows.shape)


@cache
def _compiled_formula(name: str, dtype: np.dtype[Any]) -> Any:
    kernel = KERNELS[name]
    parameters = (_Expression(f"parameter{at}") for at in range(len(kernel.parameters)))
    formula = kernel.formula(_Expression("x"), *parameters) + _Expression("offset")
    macros = {"FORMULA": formula.text, "USES_DISTANCE": int(kernel.uses_distance)}
    return program("points.cu", dtype, **macros).get_function("apply_formula")


@dataclass(eq=False)
class _Expression(NDArrayOperatorsMixin):
    """Stands in for an array in a kernel's formula, and writes down in C what is done to it."""

    text: str
    exponent: str | None = None
    """Set if this is an exponential."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> "_Expression":
        first, *others = (getattr(each, "text", None) or f"real({each!r})" for each in inputs)
        if ufunc is np.add and isinstance(inputs[1], float) and inputs[1] == 0:
            return self
        if ufunc is np.add and self.exponent and self is inputs[0]:  # K - 1 keeps its digits
            return _Expression(f"(expm1({self.exponent}) + (1 + {others[0]}))")
        text = _C_FORMS[ufunc].format(first, *others)
        return _Expression(text, first if ufunc is np.exp else None)


_C_FORMS: dict[np.ufunc, str] = {np.add: "({} + {})", np.multiply: "({} * {})"}
_C_FORMS |= {np.negative: "(-{})", np.power: "pow({}, {})"}
_C_FORMS |= {np.exp: "exp({})", np.tanh: "tanh({})", np.sqrt: "sqrt({})"}
