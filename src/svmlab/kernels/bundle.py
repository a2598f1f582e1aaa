"""Many small problems laid end to end, so that one compiled call can work through them all."""

import numpy as np

from svmlab.arrays import Array
from svmlab.compiled import ZERO, compiled
from svmlab.kernels.blocks import block_in, block_size, pad
from svmlab.kernels.formulas import Formula
from svmlab.kernels.gram import Gram
from svmlab.kernels.matrix import Stored
from svmlab.kernels.points import FormulaPoints
from svmlab.kernels.rows import Rows, rows_from
from svmlab.kernels.space import Space
from svmlab.kernels.tiles import sweep_tiles
from svmlab.team import Team


class Bundle(Gram):
    """A block-diagonal K, with a block for each problem. The kernel must have a formula."""

    def __init__(self, space: Space, source: Rows, rows: Array, starts: Array) -> None:
        super().__init__(space, source, rows)
        self.starts = starts
        self._blocks: tuple[Array, Array] | None = None

    def blocks(self, team: Team) -> tuple[Array, Array]:
        """Memory that holds every block, and where each begins. It is kept for the next C."""
        if self._blocks is None:
            points, (places, count) = self.points, _lay_out(self.starts)
            assert isinstance(points, FormulaPoints)
            memory = np.empty(places[-1], points.dtype)

            def fill(first: int, last: int) -> None:
                rows = points.formula, points.rows, points.norms, points.slots()
                _fill(*rows, self.starts[first : last + 1], places[first:last], memory)

            team.spread(fill, len(places) - 1, 1, count * points.cost)
            self.evaluations.append(count)
            self._blocks = memory, places
        return self._blocks

    def part(self, at: int) -> Gram:
        """One problem's own K, with its block if that has been computed."""
        own = np.arange(*self.starts[at : at + 2])
        gram = Gram(self.space, self.source, self.rows[own])
        gram.evaluations, gram._points = self.evaluations, self.points.take(own)
        if self._blocks:
            memory, places = self._blocks
            gram._matrix = Stored(block_in(memory[places[at] :], len(own)), self.evaluations)
        return gram

    def release(self) -> None:
        super().release()
        self._blocks = None


@compiled
def _lay_out(starts: Array) -> tuple[Array, int]:
    """Where each block begins, and how many kernel values they hold in all."""
    places, values = np.zeros(starts.size, np.int64), 0
    for at in range(starts.size - 1):
        count = starts[at + 1] - starts[at]
        places[at + 1], values = places[at] + block_size(count), values + count**2
    return places, values


@compiled
def _fill(
    formula: Formula,
    rows: Rows,
    norms: Array,
    slots: Array,
    starts: Array,
    places: Array,
    memory: Array,
) -> None:
    for at in range(places.size):
        A, own = rows_from(rows, starts[at]), norms[starts[at] : starts[at + 1]]
        block = block_in(memory[places[at] :], own.size)
        sweep_tiles(formula, A, own, A, own, ZERO, own.size, slots, None, None, block)
        pad(block)
