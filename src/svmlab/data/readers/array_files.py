"""NumPy and MATLAB files: bags of arrays, among which the features and labels must be found."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from svmlab.arrays import dense
from svmlab.data.table import LABEL_NAMES, ReadOptions, Table, fold
from svmlab.errors import InputError, listing

_TEST_WORDS = ("test", "val")


def read_npy(path: Path, options: ReadOptions) -> Iterator[Table]:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.ndim < 2:
        raise InputError(f"it holds an array of shape {array.shape}; give rows by columns")
    step = options.chunk_rows or max(1, len(array))
    for first in range(0, max(1, len(array)), step):
        table = Table.of(_flat(array[first : first + step]))
        table.frame.index += first
        yield table


def read_npz(path: Path, options: ReadOptions) -> Iterator[Table]:
    with np.load(path, allow_pickle=False) as arrays:
        if "indptr" in arrays:
            yield Table.of(sparse.load_npz(path))
        else:
            yield _from_arrays(dict(arrays), options)


def read_mat(path: Path, options: ReadOptions) -> Iterator[Table]:
    try:
        variables = io.loadmat(path, spmatrix=False)
    except NotImplementedError as error:
        raise InputError("it is a version 7.3 MAT-file; save it again with -v7") from error
    arrays = {}
    for name, value in variables.items():
        if name.startswith("__") or value.dtype.names:
            continue
        is_cell = value.dtype == object
        if not is_cell or all(np.size(cell) == 1 for cell in value.flat):
            arrays[name] = (
                np.array([np.ravel(cell)[0] for cell in value.flat]) if is_cell else value
            )
    yield _from_arrays(arrays, options)


def _from_arrays(arrays: dict[str, Any], options: ReadOptions) -> Table:
    test = {n: a for n, a in arrays.items() if any(word in fold(n) for word in _TEST_WORDS)}
    train = {name: array for name, array in arrays.items() if name not in test}
    if not any(map(_is_matrix, train.values())):
        return _pair(arrays, options)
    test = {name: array for name, array in test.items() if "test" in fold(name)} or test
    has_test = len(test) > 1 and any(map(_is_matrix, test.values()))
    own_test = _pair(test, replace(options, label=None)) if has_test else None
    return replace(_pair(train, options), test=own_test)


def _pair(arrays: dict[str, Any], options: ReadOptions) -> Table:
    """The largest matrix, and the vector that has a value for each of its rows."""
    matrices = [array for array in arrays.values() if _is_matrix(array)]
    if not matrices:
        raise InputError(f"none of {listing(arrays) or 'its contents'} is a matrix; save one as X")
    X = _flat(max(matrices, key=lambda array: np.prod(array.shape)))
    vectors = {n: dense(a).ravel() for n, a in arrays.items() if a.ndim and not _is_matrix(a)}
    if not any(len(y) == X.shape[0] for y in vectors.values()) and any(
        len(y) == X.shape[1] and fold(name) in LABEL_NAMES for name, y in vectors.items()
    ):
        X = X.T
    names = [name for name, y in vectors.items() if len(y) == X.shape[0]]
    asked = [name for name in names if fold(name) == fold(options.label)]
    names = asked or [name for name in names if fold(name).split("_")[0] in LABEL_NAMES] or names
    if len(names) > 1:
        raise InputError(f"any of {listing(names)} could be the label; name it with data.label")
    return Table.of(X, vectors[names[0]], label=names[0]) if names else Table.of(X)


def _is_matrix(array: Any) -> bool:
    return array.ndim >= 2 and array.dtype.kind in "biuf" and sum(n > 1 for n in array.shape) > 1


def _flat(array: Any) -> Any:
    """Images become rows of pixels."""
    return array.reshape(len(array), -1) if array.ndim > 2 else array
