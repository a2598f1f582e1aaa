"""Weighted sums of a kernel between fixed rows and new ones, as a model predicts with."""

import numpy as np

from svmlab.arrays import Array, Matrix
from svmlab.compiled import ZERO, compiled
from svmlab.kernels.formulas import Formula
from svmlab.kernels.points import FormulaPoints, Points
from svmlab.kernels.rows import Rows, row_count
from svmlab.kernels.scaling import measure, scale_for
from svmlab.kernels.space import Space
from svmlab.kernels.tiles import Weights, sweep_tiles


def expand(
    space: Space, basis: Points, weights: Weights, constants: Array, X: Matrix
) -> tuple[Array, Array, float]:
    """weights @ K(basis, X) + constants, then the magnitudes of X's rows, and the largest.

    The sums are at the precision of the basis, and the magnitudes say whether that was enough.
    """
    source = space.source(X)
    if isinstance(basis, FormulaPoints):
        # Plain tuples, since a named one costs half a microsecond to pass.
        formula, rows, norms, slots = tuple(basis.formula), basis.rows, basis.norms, basis.slots()
        return _expand(formula, rows, norms, slots, tuple(weights), constants, space.centre, source)
    points = space.exact_points(source, np.arange(X.shape[0]))
    sums = np.repeat(constants[:, None], len(points), axis=1)
    basis.sweep(points, 0, len(points), weights, sums)
    return sums, *points.magnitudes


@compiled
def _expand(
    terms: tuple,
    basis: Rows,
    basis_norms: Array,
    slots: Array,
    weights: tuple,
    constants: Array,
    centre: Array,
    source: Rows,
) -> tuple[Array, Array, float]:
    """One call does it all, because on one row the calls would outlast the arithmetic."""
    formula, count = Formula(*terms), row_count(source)
    norms, sums = np.empty(count, basis_norms.dtype), np.empty((constants.size, count))
    for output in range(constants.size):
        for row in range(count):
            sums[output, row] = constants[output]
    rows = scale_for(formula, source, np.arange(count), centre, norms, norms[:0])
    sweep_tiles(
        formula, basis, basis_norms, rows, norms,
        ZERO, count, slots, Weights(*weights), sums, None,
    )  # fmt: skip
    magnitudes, largest = measure(formula, norms)
    return sums, magnitudes, largest
