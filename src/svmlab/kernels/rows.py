"""Dense and sparse rows behind the same few operations.

This is the only place where compiled code tells the two apart.
"""

from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import types

from svmlab.arrays import Array, Matrix
from svmlab.kernels.blocks import aligned
from svmlab.runtime.compiled import (
    IN_ORDER,
    REORDERED,
    by_first_type,
    compiled,
    internal,
    reduction,
)
from svmlab.runtime.intrinsics import PANEL_BYTES, combine_rows, prefetch


class SparseRows(NamedTuple):
    """Compressed sparse rows, with sorted columns."""

    starts: Array
    columns: Array
    values: Array
    width: int

    @staticmethod
    def of(X: Matrix, centre: Array) -> "SparseRows":
        """X less its centre, which is empty if there is none. Only a dense X may have one."""
        if isinstance(X, np.ndarray):
            centre = centre if centre.size else np.zeros(X.shape[1])
            count = int(np.count_nonzero(centre != X))
            return SparseRows(*_compress(X, centre, count), X.shape[1])
        values = np.require(X.data, requirements=["C", "W"])
        starts, columns = X.indptr.astype(np.int64), X.indices.astype(np.uint32)
        return SparseRows(starts, columns, values, X.shape[1])

    def take(self, rows: Array, axis: int = 0) -> "SparseRows":
        return _take(self, rows, 1.0, self.values)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.width


Rows: TypeAlias = Any
"""A C-ordered array, or `SparseRows`."""


@compiled
def _compress(X: Array, centre: Array, count: int) -> tuple[Array, Array, Array]:
    starts = np.zeros(len(X) + 1, np.int64)
    columns, values, at = np.empty(count + 1, np.uint32), np.empty(count + 1), 0
    for i in range(len(X)):
        for column in range(X.shape[1]):
            value = X[i, column] - centre[column]
            columns[np.uint64(at)], values[np.uint64(at)] = column, value
            at += X[i, column] != centre[column]
        starts[i + 1] = at
    return starts, columns[:count], values[:count]


@compiled
def _take(A: SparseRows, rows: Array, scale: float, like: Array) -> SparseRows:
    starts = np.zeros(rows.size + 1, np.int64)
    for i, row in enumerate(rows):
        starts[i + 1] = starts[i] + A.starts[row + 1] - A.starts[row]
    columns, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1], like.dtype)
    for i, row in enumerate(rows):
        for k in range(starts[i + 1] - starts[i]):
            to, source = np.uint64(starts[i] + k), np.uint64(A.starts[row] + k)
            columns[to], values[to] = A.columns[source], scale * A.values[source]
    return SparseRows(starts, columns, values, A.width)


def _dense_take(X: Array, rows: Array) -> Array:
    taken = np.empty((rows.size, X.shape[1]), X.dtype)
    for i, row in enumerate(rows):
        for column in range(X.shape[1]):
            taken[i, column] = X[row, column]
    return taken


def _dense_scaled(
    X: Array, rows: Array, centre: Array, scale: float, norms: Array, memory: Array
) -> Array:
    size = rows.size * X.shape[1]
    scaled = (memory if memory.size else np.empty(size, norms.dtype)).reshape(rows.size, X.shape[1])
    for i, row in enumerate(rows):
        for column in range(X.shape[1]):
            scaled[i, column] = (X[row, column] - (centre[column] if centre.size else 0)) * scale
        norms[i] = _half_square(scaled[i])
    return scaled


def _sparse_scaled(
    A: SparseRows, rows: Array, centre: Array, scale: float, norms: Array, memory: Array
) -> Rows:
    scaled = _take(A, rows, scale, norms)
    for i in range(rows.size):
        norms[i] = _half_square(scaled.values[scaled.starts[i] : scaled.starts[i + 1]])
    return scaled


@reduction
def _half_square(values: Array) -> float:
    total = 0.0
    for at in range(values.size):
        total += np.float64(values[at]) * values[at]
    return total / 2


def _dense_dot(A: Array, row: int, vectors: Array, which: int) -> float:
    total = vectors.dtype.type(0)
    for column in range(A.shape[1]):
        total += A[row, column] * vectors[which, column]
    return total


def _sparse_dot(A: SparseRows, row: int, vectors: Array, which: int) -> float:
    total = vectors.dtype.type(0)
    for at in range(np.uint64(A.starts[row]), np.uint64(A.starts[row + 1])):
        total += A.values[at] * vectors[which, A.columns[at]]
    return total


def _dense_add(A: Array, row: int, factor: float, vectors: Array, which: int) -> None:
    scale = vectors.dtype.type(factor)
    for column in range(A.shape[1]):
        vectors[which, column] += scale * A[row, column]


def _sparse_add(A: SparseRows, row: int, factor: float, vectors: Array, which: int) -> None:
    scale = vectors.dtype.type(factor)
    for at in range(np.uint64(A.starts[row]), np.uint64(A.starts[row + 1])):
        vectors[which, A.columns[at]] += scale * A.values[at]


def _dense_fetch(A: Array, row: int) -> None:
    for column in range(0, min(A.shape[1] + 15, 256), 16):
        prefetch(A, row * A.shape[1] + column)


def _sparse_fetch(A: SparseRows, row: int) -> None:
    for at in range(A.starts[row], min(A.starts[row + 1], A.starts[row] + 128), 16):
        prefetch(A.columns, at)
        prefetch(A.values, at)


def _dense_vectors(A: Array, count: int) -> Array:
    return np.zeros((count, A.shape[1]), A.dtype)


def _sparse_vectors(A: SparseRows, count: int) -> Array:
    # A column's values lie together, as a row visits them.
    return np.zeros((A.width, count), A.values.dtype).T


def _dense_distance(A: Array, i: int, B: Array, j: int) -> float:
    total = 0.0
    for column in range(A.shape[1]):
        total += (A[i, column] - B[j, column]) ** 2
    return total


def _sparse_distance(A: SparseRows, i: int, B: SparseRows, j: int) -> float:
    a, b, total = A.starts[i], B.starts[j], 0.0
    while a < A.starts[i + 1] or b < B.starts[j + 1]:
        left = A.columns[a] if a < A.starts[i + 1] else A.width
        right = B.columns[b] if b < B.starts[j + 1] else A.width
        in_a, in_b = left <= right, right <= left
        total += ((A.values[a] if in_a else 0.0) - (B.values[b] if in_b else 0.0)) ** 2
        a, b = a + in_a, b + in_b
    return total


def _dense_products(A: Array, top: int, B: Array, left: int, tile: Array, slots: Array) -> None:
    np.dot(A[top : top + tile.shape[0]], B[left : left + tile.shape[1]].T, tile)


def _sparse_products(
    A: SparseRows, top: int, B: SparseRows, left: int, tile: Array, slots: Array
) -> None:
    # The plain way merges two sorted lists for each pair of rows, which does not vectorise. Here
    # B's rows are transposed into a dense panel, with one panel row for each column in use, and
    # every nonzero of A adds a whole panel row. `slots` maps columns to them, and unused columns to
    # 0.
    height, width = tile.shape
    if width == 1 and A.width <= A.starts[top + height] - A.starts[top]:
        vector = np.zeros((1, A.width))  # against one row, plain dot products are quicker
        add_row(B, left, 1.0, vector, 0)
        for i in range(height):
            tile[i, 0] = dot_row(A, top + i, vector, 0)
        return
    a_used = A.columns[A.starts[top] : A.starts[top + height]]
    b_used = B.columns[B.starts[left] : B.starts[left + width]]
    used, used_count = a_used if a_used.size < b_used.size else b_used, 1
    for column in used:
        if not slots[column]:
            slots[column] = used_count
            used_count += 1
    starts, count = np.zeros(height + 1, np.int64), 0
    shared, values = np.empty(a_used.size + 1, np.uint32), np.empty(a_used.size + 1, tile.dtype)
    for i in range(height):
        for at in range(np.uint64(A.starts[top + i]), np.uint64(A.starts[top + i + 1])):
            shared[np.uint64(count)], values[np.uint64(count)] = slots[A.columns[at]], A.values[at]
            count += shared[np.uint64(count)] > 0
        starts[i + 1] = count

    lanes = PANEL_BYTES // tile.itemsize
    panel = aligned(np.zeros((used_count + 1) * lanes, tile.dtype))
    for first in range(0, width, lanes):
        last = min(first + lanes, width)
        _transpose(B, left + first, left + last, np.True_, slots, panel)
        for i in range(height):
            if last - first == lanes:
                combine_rows(
                    panel, shared, values, starts[i], starts[i + 1], tile, i * width + first
                )
                continue
            combine_rows(panel, shared, values, starts[i], starts[i + 1], panel, 0)  # a spare row
            for j in range(last - first):
                tile[i, first + j] = panel[j]
        _transpose(B, left + first, left + last, np.False_, slots, panel)
    for column in used:
        slots[column] = 0


@internal
def _transpose(
    B: SparseRows, start: int, stop: int, is_on: Any, slots: Array, panel: Array
) -> None:
    """Write these rows as the panel's columns, or else clear those places again."""
    lanes = np.uint64(PANEL_BYTES // panel.itemsize)
    for j in range(stop - start):
        for at in range(np.uint64(B.starts[start + j]), np.uint64(B.starts[start + j + 1])):
            panel[slots[B.columns[at]] * lanes + np.uint64(j)] = B.values[at] if is_on else 0


_by_layout = partial(by_first_type, types.Array)
row_count = _by_layout(lambda A: len(A), lambda A: A.starts.size - 1, IN_ORDER)
panel_width = _by_layout(  # a sparse product's panel must stay in cache
    lambda A, most: most, lambda A, most: most if A.width <= 2000 else 128, IN_ORDER
)
take_of = _by_layout(_dense_take, lambda A, rows: _take(A, rows, 1.0, A.values), IN_ORDER)
scale_rows = _by_layout(_dense_scaled, _sparse_scaled, IN_ORDER)
zero_vectors = _by_layout(_dense_vectors, _sparse_vectors, IN_ORDER)
fetch_row = _by_layout(_dense_fetch, _sparse_fetch, IN_ORDER)
dot_row = _by_layout(_dense_dot, _sparse_dot, REORDERED)
add_row = _by_layout(_dense_add, _sparse_add, IN_ORDER)
squared_distance = _by_layout(_dense_distance, _sparse_distance, REORDERED)
inner_products = _by_layout(_dense_products, _sparse_products, REORDERED)
