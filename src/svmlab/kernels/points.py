"""Rows made ready for one kernel at one precision, and the products between them.

The plain way is `kernel(A, B)`. It holds the whole result in memory, in double precision, and
passes over it several times. `Points` compute the same values a tile at a time, and use each tile
while it is still in cache.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from svmlab.arrays import Array, Matrix, as_matrix, dense, is_sparse, sample_of
from svmlab.errors import InputError
from svmlab.kernels import tiles
from svmlab.kernels.blocks import mirror
from svmlab.kernels.kernel import Kernel
from svmlab.kernels.rows import Rows, SparseRows, add_row, dot_row, row_count
from svmlab.kernels.scaling import LONG, magnitudes_of, scale_for
from svmlab.kernels.tiles import CODES, GAUSSIAN, LINEAR, TILE_WIDTH, TRIANGULAR, Formula, Weights
from svmlab.runtime import costs
from svmlab.runtime.compiled import ZERO, compiled
from svmlab.runtime.threads import Context

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_EMPTY, _NO_SLOTS = np.empty(0), np.empty(0, np.uint32)


class Results(NamedTuple):
    """Where kernel values go: `sums` gains `weights @ K`, and `kept` gets K itself."""

    weights: Weights = Weights.plain(np.empty((0, 0)))
    sums: Array = np.empty((0, 0))
    kept: Array | None = None


class Scaled(NamedTuple):
    """What the compiled tiles read."""

    formula: Formula
    rows: Rows
    norms: Array
    magnitudes: Array
    """For each row, the size of the terms that its kernel values are rounded against."""
    largest: float


@dataclass(eq=False, repr=False)
class Points:
    """Some rows of a `source`, under `kernel + offset`. Nothing is copied until it is needed."""

    kernel: Kernel
    offset: float
    centre: Array
    """Subtracted from every row, so that inner products do not cancel. Empty if none is."""
    source: Rows
    rows: Array
    dtype: np.dtype[Any] = DOUBLE
    _scaled: Scaled | None = None
    _part_of: tuple[Scaled, Array] | None = None

    @staticmethod
    def of(kernel: Kernel, X: Matrix, intercept: str = "none") -> "Points":
        """A penalised intercept adds 1 to K. A free one absorbs any constant that is added.

        The Gaussian kernel then becomes K - 1, which keeps its digits when gamma is tiny.
        """
        code, rows = CODES.get(kernel.name), np.arange(X.shape[0])
        offset = float(intercept == "penalized") - (code == GAUSSIAN and intercept == "free")
        if code is None:
            return CallablePoints(kernel, offset, _EMPTY, X, rows)
        may_shift = kernel.uses_distance or (code == LINEAR and intercept == "free")
        centre, is_mostly_zero = _layout(X, may_shift, may_compress=code != LINEAR)
        source = SparseRows.of(X, centre) if is_mostly_zero else X
        return Points(kernel, offset, centre, source, rows)

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, rows: Array, dtype: np.dtype[Any] = DOUBLE) -> Self:
        """These rows of the source, at this precision."""
        return type(self)(self.kernel, self.offset, self.centre, self.source, rows, dtype)

    def plus(self, constant: float) -> Self:
        """The same points under K + constant."""
        shifted = self.at(self.rows, self.dtype)
        shifted.offset += constant
        if formula := self.scaled.formula:  # the scaled rows are shared
            formula = formula._replace(offset=shifted.offset)
            X, norms = self.scaled.rows, self.scaled.norms
            shifted._scaled = Scaled(formula, X, norms, *magnitudes_of(formula, norms))
        return shifted

    def take(self, rows: Array) -> Self:
        """Some of these points."""
        part = self.at(self.rows[rows], self.dtype)
        part._part_of = self._scaled and (self._scaled, rows)  # quicker than scaling them again
        return part

    def fastest(self) -> Self:
        """In single precision if kernel values keep four digits there, and else in double."""
        if self.kernel.name not in CODES or self.kernel.name == "triangular":
            return self.at(self.rows)
        single = self.at(self.rows, SINGLE)
        return single if self.suits_single(single.scaled.largest) else self.at(self.rows)

    def suits_single(self, magnitude: float) -> bool:
        return 1e-15 < magnitude < (2e3 if self.kernel.name in ("rbf", "sigmoid") else 1e15)

    def check_range(self, magnitude: float) -> None:
        if not magnitude < 1e150:
            raise InputError(
                f"the {self.kernel.name} kernel overflows on these rows; "
                "scale the features, or lower gamma or the degree"
            )

    @property
    def scaled(self) -> Scaled:
        if self._scaled is None and self._part_of:
            (formula, X, norms, magnitudes, largest), rows = self._part_of
            self._scaled = Scaled(formula, X.take(rows, 0), norms[rows], magnitudes[rows], largest)
        elif self._scaled is None:
            self._scaled = self._scale()
        return self._scaled

    @property
    def formula(self) -> Formula:
        kernel, code = self.kernel, CODES[self.kernel.name]
        gamma, coef0 = float(getattr(kernel, "gamma", 1)), float(getattr(kernel, "coef0", 0))
        power = float(getattr(kernel, "degree", getattr(kernel, "power", 1)))
        return Formula(code, gamma, coef0, power, self.offset, careful=code == TRIANGULAR)

    def rounding(self, norms: Array) -> tuple[Formula, Array, float]:
        """The formula that suits rows of these norms, their magnitudes, and the largest."""
        formula = self.formula
        if self.dtype == DOUBLE and formula.code == GAUSSIAN and norms.max(initial=0) > LONG:
            formula = formula._replace(careful=True)
        magnitudes, largest = magnitudes_of(formula, norms)
        if self.dtype == DOUBLE:
            self.check_range(largest)
        return formula, magnitudes, largest

    def _scale(self) -> Scaled:
        source, norms = self.source, np.empty(len(self), self.dtype)
        memory = np.empty(len(self) * source.shape[1] * (not is_sparse(source)), self.dtype)
        X = scale_for(self.formula, source, self.rows, self.centre, norms, memory)
        formula, magnitudes, largest = self.rounding(norms)
        return Scaled(formula, X, norms, magnitudes, largest)

    @property
    def terms(self) -> float:
        """The values that a row stores, on average."""
        count, width = self.source.shape
        return len(self.source.values) / max(1, count) if is_sparse(self.source) else width

    @property
    def cost(self) -> float:
        """Rough nanoseconds for one kernel value."""
        term = costs.DENSE_TERM
        if is_sparse(self.source):
            is_narrow = self.source.width <= costs.PANEL_FEATURES
            term = costs.SPARSE_TERM if is_narrow else costs.WIDE_SPARSE_TERM
        return (costs.KERNEL_VALUE + self.terms * term) * self.dtype.itemsize / 4

    @property
    def is_linear(self) -> bool:
        return self.kernel.name == "linear"

    def slots(self) -> Array:
        """Scratch for a sparse product. NumPy's zeros cost nothing until they are touched."""
        return np.zeros(self.source.width, np.uint32) if is_sparse(self.source) else _NO_SLOTS

    def evaluate(self, other: Self, start: int, stop: int, results: Results) -> None:
        """As `tiles.evaluate_tiles`. If `kept` has fewer rows, only those are evaluated."""
        (formula, A, a_norms, _, _), (_, B, b_norms, _, _) = self.scaled, other.scaled
        (weights, sums, kept), slots = results, self.slots()
        a_norms = a_norms if kept is None else a_norms[: len(kept)]
        kept = np.empty((0, 0), self.dtype) if kept is None else kept
        tiles.evaluate_tiles(
            formula, A, a_norms, B, b_norms, start, stop, slots, weights, sums, kept
        )

    def block(self, other: Self, context: Context, out: Array | None = None) -> Array:
        """K(self, other)."""
        kept = np.empty((len(self), len(other)), self.dtype) if out is None else out
        self._evaluate_all(other, context, Results(kept=kept))
        return kept

    def symmetric_block(self, context: Context, out: Array) -> int:
        """K(self, self), from its upper half if copying is cheaper. Returns the values computed."""
        if self.cost < costs.WORTH_STORING:
            self.block(self, context, out)
            return len(self) ** 2

        # Narrow strips waste less on the diagonal, but wide ones multiply faster.
        strip, count = min(tiles.TILE_HEIGHT, 64 * (1 + len(self) // 512)), len(self.scaled.norms)

        def fill(start: int, stop: int) -> None:
            for left in range(start, stop, strip):
                right = min(left + strip, stop)
                self.evaluate(self, left, right, Results(kept=out[:right]))
                mirror(out, left, right)

        context.parallel_for(fill, count, strip, count**2 * self.cost / 2)
        return count * (count + min(count, strip)) // 2

    def add_sums(
        self, weights: Array, other: Self, sums: Array, context: Context, keep: Array | None = None
    ) -> None:
        """sums += weights @ K(self, other), leaving the kernel values in `keep` if it is given."""
        if self.is_linear and keep is None:  # (weights @ X) @ Z' is two thin products
            normals = np.zeros((len(weights), self.source.shape[1]))
            _add_normals(self.scaled.rows, np.arange(len(self)), Weights.plain(weights), normals)
            other.add_products(normals, self.offset * weights.sum(axis=1), sums, context)
        else:
            self._evaluate_all(other, context, Results(Weights.plain(weights), sums, keep))

    def _evaluate_all(self, other: Self, context: Context, results: Results) -> None:
        cost = len(self.scaled.norms) * len(other.scaled.norms) * self.cost  # scaled only once
        evaluate = partial(self.evaluate, other, results=results)
        context.parallel_for(evaluate, len(other), TILE_WIDTH, cost)

    def normals(self, weights: Weights) -> Array:
        """Under the linear kernel, w = weights @ X for each sum, where X is centred."""
        normals = np.zeros((weights.outputs.max() + 1, self.source.shape[1]))
        _add_normals(self.source, self.rows, weights, normals)
        if self.centre.size:
            totals = np.add.reduceat(weights.values, weights.groups[:-1], axis=1)
            normals -= np.outer(totals.T, self.centre)
        return normals

    def add_products(self, normals: Array, constants: Array, sums: Array, context: Context) -> None:
        """sums += normals @ X', and a constant for each normal."""
        add = partial(_add_products, self.scaled.rows, normals, constants, sums)
        cost = costs.PROJECTION_KERNEL_VALUES * sums.size * self.cost
        context.parallel_for(add, len(self), TILE_WIDTH, cost)

    def sums_at(self, X: Matrix, weights: Weights, constants: Array) -> tuple[Array, Array, float]:
        """For prediction: weights @ K(self, X) + constants, X's magnitudes, and their largest."""
        if is_sparse(X) and (self.centre.size or not is_sparse(self.source)):
            X = as_matrix(X.toarray())
        X = SparseRows.of(X, self.centre) if is_sparse(self.source) else X
        # Plain tuples, since a named one costs half a microsecond to pass.
        (formula, A, norms, _, _), slots = self.scaled, self.slots()
        return _sums_at(
            tuple(formula), (A, norms, self.centre), slots, tuple(weights), constants, X
        )


class CallablePoints(Points):
    """Points whose kernel is called as Python code, as a user's own must be."""

    cost = costs.PYTHON_KERNEL_VALUE

    @property
    def terms(self) -> float:
        return self.source.size / self.source.shape[0]

    @property
    def scaled(self) -> Scaled:
        if self._scaled is None:
            no_formula: Any = None
            ones = np.ones(len(self))
            is_whole = np.array_equal(self.rows, np.arange(self.source.shape[0]))
            rows = self.source if is_whole else self.source[self.rows]
            self._scaled = Scaled(no_formula, rows, ones, ones, 1.0)
        return self._scaled

    def evaluate(self, other: Self, start: int, stop: int, results: Results) -> None:
        weights, sums, kept = results
        A = self.scaled.rows if kept is None else self.scaled.rows[: len(kept)]
        for left in range(start, stop if len(self) else start, TILE_WIDTH):
            columns = slice(left, min(left + TILE_WIDTH, stop))
            with np.errstate(over="ignore", invalid="ignore"):
                tile = dense(self.kernel(A, other.scaled.rows[columns])) + self.offset
            if self.kernel.name in CODES:
                self.check_range(np.abs(tile).max())
            if tile.shape != (A.shape[0], columns.stop - left) or not np.isfinite(tile).all():
                raise InputError(
                    f"kernel {self.kernel.name} must return a finite value for each pair of rows"
                )
            if kept is not None:
                kept[:, columns] = tile
            for group, (top, bottom) in enumerate(pairwise(weights.groups) if sums.size else ()):
                part = weights.values[:, top:bottom] @ tile[top:bottom]
                sums[weights.outputs[group], columns] += part

    def sums_at(self, X: Matrix, weights: Weights, constants: Array) -> tuple[Array, Array, float]:
        other = type(self)(self.kernel, self.offset, self.centre, X, np.arange(X.shape[0]))
        sums = np.repeat(constants[:, None], len(other), axis=1)
        self.evaluate(other, 0, len(other), Results(weights, sums))
        return sums, other.scaled.magnitudes, 1.0


def _layout(X: Matrix, may_shift: bool, may_compress: bool) -> tuple[Array, bool]:
    """The centre to subtract, and whether that leaves so many zeros that skipping them pays."""
    if is_sparse(X) or not len(X):
        return _EMPTY, is_sparse(X)
    most = min(200, 16 + 2**14 // X.shape[1])
    sample = X if len(X) <= most else X[sample_of(len(X), most)]
    mean = sample.sum(axis=0) / len(sample) if may_shift else _EMPTY
    is_wide = may_compress and X.shape[1] >= 32
    if not is_wide or np.count_nonzero(sample[1:] != sample[:-1]) >= 0.4 * sample.size:
        return mean, False
    # Scaling moves a one-hot column's zeros to another value, which is then the column's median.
    few = np.sort(sample[sample_of(len(sample), 15)], axis=0)
    usual = few[len(few) // 2] * may_shift
    spread = np.square(sample - usual).sum() / len(sample)
    is_central = not may_shift or np.square(mean - usual).sum() < 0.75 * spread
    if is_central and np.count_nonzero(sample != usual) < 0.2 * sample.size:
        return usual if usual.any() else _EMPTY, True
    return mean, False


@compiled
def _sums_at(
    terms: tuple, own: tuple, slots: Array, weights: tuple, constants: Array, X: Rows
) -> tuple[Array, Array, float]:
    """One call does it all, because on one row the calls would outlast the arithmetic."""
    (A, a_norms, centre), count = own, row_count(X)
    norms, sums = np.empty(count, a_norms.dtype), np.empty((constants.size, count))
    for output in range(constants.size):
        for row in range(count):
            sums[output, row] = constants[output]
    formula, weighted = Formula(*terms), Weights(*weights)
    B = scale_for(formula, X, np.arange(count), centre, norms, norms[:0])
    magnitudes, largest = magnitudes_of(formula, norms)
    tiles.evaluate_tiles(formula, A, a_norms, B, norms, ZERO, count, slots, weighted, sums, None)
    return sums, magnitudes, largest


@compiled
def _add_normals(X: Rows, rows: Array, weights: Weights, normals: Array) -> None:
    values, groups, outputs = weights
    for group in range(len(outputs)):
        for at in range(groups[group], groups[group + 1]):
            for k in range(len(values)):
                if values[k, at]:
                    add_row(X, rows[at], values[k, at], normals, outputs[group, k])


@compiled
def _add_products(
    X: Rows, normals: Array, constants: Array, sums: Array, start: int, stop: int
) -> None:
    for first in range(start, stop, 64):  # these rows stay in cache while each normal passes
        for output in range(len(normals)):
            for row in range(np.uint64(first), np.uint64(min(first + 64, stop))):
                sums[output, row] += dot_row(X, row, normals, output) + constants[output]
