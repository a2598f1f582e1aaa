"""Parquet, and NumPy and MATLAB files: bags of arrays, among which the labels must be found."""

import math
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from svmlab.arrays import dense
from svmlab.data.table import LABEL_NAMES, ReadOptions, Table, find_column
from svmlab.errors import InputError, listing, suggestion
from svmlab.limits import MOST_CELLS, check_shape

_PART = r"(?:x|y|data|labels?|targets?)?"
_SETS = {"test": "test|testing|te|tst|ts", "validation": "val|valid|validation|dev"}
_LABEL_WORD = re.compile(
    rf"(tr|train)?({'|'.join(LABEL_NAMES)}|targets|gnd)(tr|te|train|test|val)?"
)


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Table]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_shape(0 if options.chunk_rows else file.metadata.num_rows, file.metadata.num_columns)
        first = 0
        for batch in file.iter_batches(options.chunk_rows) if options.chunk_rows else [file.read()]:
            frame = batch.to_pandas(ignore_metadata=True)
            frame.index += first
            first += len(frame)
            yield Table(frame, nominal=frozenset(frame.select_dtypes("category").columns))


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
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                is_old = np.lib.format.read_magic(member) == (1, 0)
                header = getattr(np.lib.format, f"read_array_header_{1 if is_old else 2}_0")
                _check_size(name, header(member)[0])
    with np.load(path, allow_pickle=False) as arrays:
        if "indptr" in arrays:
            yield Table.of(sparse.load_npz(path))
        else:
            yield _from_arrays(dict(arrays), options)


def read_mat(path: Path, options: ReadOptions) -> Iterator[Table]:
    try:
        for name, shape, kind in io.whosmat(path):
            if kind == "sparse":
                check_shape(shape[0], shape[1], sparse=True)
            else:
                _check_size(name, shape)
    except NotImplementedError as error:
        raise InputError("it is a version 7.3 MAT-file; save it again with -v7") from error
    arrays = {}
    for name, value in io.loadmat(path, spmatrix=False).items():
        if name.startswith("__") or value.dtype.names:
            continue
        is_cell = value.dtype == object
        if not is_cell or all(np.size(cell) == 1 for cell in value.flat):
            arrays[name] = (
                np.array([np.ravel(cell)[0] for cell in value.flat]) if is_cell else value
            )
    yield _from_arrays(arrays, options)


def _check_size(name: str, shape: tuple[int, ...]) -> None:
    """Before a compressed array is unpacked."""
    if (cells := math.prod(shape)) > MOST_CELLS:
        raise InputError(f"{name} has {cells:,} cells, past the limit of {MOST_CELLS:,}; use fewer")


def _from_arrays(arrays: dict[str, Any], options: ReadOptions) -> Table:
    if options.sheet is not None:
        if (chosen := find_column(options.sheet, list(arrays))) is None:
            hint = suggestion(options.sheet, arrays)
            raise InputError(f"data.sheet={options.sheet} is not one of its arrays; {hint}")
        options = replace(options, sheet=chosen)
    (table, used), *tests = _training_and_test(arrays, options)
    notes = [f"read the arrays {listing(used)}"]
    for test, names in tests:
        table, used = replace(table, test=test), [*used, *names]
        notes.append(f"read the arrays {listing(names)}, for testing")
    if unused := [name for name in arrays if name not in used]:
        notes.append(f"left out the arrays {listing(unused)}; data.sheet picks a matrix")
    return replace(table, notes=tuple(notes))


def _training_and_test(
    arrays: dict[str, Any], options: ReadOptions
) -> list[tuple[Table, list[str]]]:
    """Arrays named like `Xte` or `y_test` are test rows, or else those named like `Xval`."""
    sets: dict[str | None, dict[str, Any]] = {None: {}, "test": {}, "validation": {}}
    for name, array in arrays.items():
        sets[_set_of(name)][name] = array
    train, *held_out = sets.values()
    if options.sheet is not None and options.sheet not in train:
        return [_pair(sets[_set_of(options.sheet)], options)]
    if not any(map(_is_matrix, train.values())):
        return [_pair(arrays, options)]
    tests = [own for own in held_out if len(own) > 1 and any(map(_is_matrix, own.values()))]
    unasked = replace(options, label=None, sheet=None)
    return [_pair(train, options), *(_pair(own, unasked) for own in tests[:1])]


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _set_of(name: str) -> str | None:
    for kind, spellings in _SETS.items():
        if any(re.fullmatch(f"{_PART}({spellings})({_PART}|set)", word) for word in _words(name)):
            return kind
    return None


def _is_named_as_label(name: str) -> bool:
    return any(map(_LABEL_WORD.fullmatch, _words(name)))


def _pair(arrays: dict[str, Any], options: ReadOptions) -> tuple[Table, list[str]]:
    """The matrix of features and the vector with a value for each of its rows, and their names."""
    matrices = {name: array for name, array in arrays.items() if _is_matrix(array)}
    vectors = {n: dense(a).ravel() for n, a in arrays.items() if a.ndim and n not in matrices}
    asked = None if options.label is None else find_column(options.label, list(vectors))
    labels = [asked] if asked else list(filter(_is_named_as_label, vectors))
    if not labels and len(matrices) > 1:
        for name, array in matrices.items():
            if _is_named_as_label(name) or _is_one_hot(array):
                raise InputError(
                    f"{name} is a matrix of one-hot or several targets; "
                    "save the labels as one vector, by the arg-max of each example"
                )
    name = _features(matrices, [len(vectors[name]) for name in labels or vectors], options)
    X = matrices[name]
    if not asked:  # `Xt` goes with `yt`
        labels = [n for n in vectors if n.lower() == name.lower().replace("x", "y", 1)] or labels
    if labels and all(len(vectors[label]) != X.shape[0] for label in labels):
        if X.ndim > 2 or all(len(vectors[label]) != X.shape[1] for label in labels):
            raise InputError(
                f"{name} has shape {X.shape}, and {labels[0]} has {len(vectors[labels[0]]):,} "
                "labels; order the axes so that the first has an example for each label"
            )
        X = X.T
    if len(labels := [n for n in labels or vectors if len(vectors[n]) == X.shape[0]]) > 1:
        raise InputError(f"any of {listing(labels)} could be the label; name it with data.label")
    table = (
        Table.of(_flat(X), vectors[labels[0]], label=labels[0]) if labels else Table.of(_flat(X))
    )
    return table, [name, *labels]


def _features(matrices: dict[str, Any], label_counts: list[int], options: ReadOptions) -> str:
    if not matrices:
        raise InputError("none of its arrays is a matrix; save the features as X")
    if options.sheet is not None and options.sheet not in matrices:
        raise InputError(f"data.sheet={options.sheet} is no matrix; use {listing(matrices)}")
    fitting = [name for name, X in matrices.items() if set(X.shape[:2]) & set(label_counts)]
    if len(names := [options.sheet] if options.sheet else fitting or list(matrices)) > 1:
        raise InputError(f"any of {listing(names)} could be the features; name it with data.sheet")
    return names[0]


def _is_matrix(array: Any) -> bool:
    return array.ndim >= 2 and array.dtype.kind in "biuf" and sum(n > 1 for n in array.shape) > 1


def _is_one_hot(array: Any) -> bool:
    if array.ndim != 2 or array.min() != 0 or array.max() != 1:
        return False
    return any(((array != 0).sum(axis=axis) == 1).all() for axis in (0, 1))


def _flat(array: Any) -> Any:
    """Images become rows of pixels."""
    return array.reshape(len(array), -1) if array.ndim > 2 else array
