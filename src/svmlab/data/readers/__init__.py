"""File readers. Each turns one format into `Table`s, through a library that knows the format."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from pathlib import Path

from svmlab.data.readers.array_files import read_mat, read_npy, read_npz
from svmlab.data.readers.delimited import read_delimited
from svmlab.data.readers.labelled_text import (
    looks_like_arff,
    looks_like_libsvm,
    read_arff,
    read_libsvm,
)
from svmlab.data.readers.spreadsheets import read_parquet, read_sheet
from svmlab.data.readers.streams import format_suffix, open_text
from svmlab.data.table import ReadOptions, Table
from svmlab.errors import InputError, missing_file
from svmlab.limits import check_shape

_READERS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_sheet),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".svm", ".libsvm", ".svmlight"], read_libsvm),
    ".arff": read_arff,
    ".mat": read_mat,
    ".npy": read_npy,
    ".npz": read_npz,
}
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 2**18
_DAMAGED = (ValueError, EOFError, OverflowError, csv.Error, zipfile.BadZipFile, zlib.error)


def read(path: Path, options: ReadOptions) -> Table:
    """A whole file."""
    tables = list(read_chunks(path, options))
    if not tables or not len(tables[0]):
        raise InputError(f"{path} has no data rows; give a file with one row for each example")
    check_shape(*tables[0].frame.shape)
    return tables[0]


def read_chunks(path: Path, options: ReadOptions) -> Iterator[Table]:
    """A file in pieces of `options.chunk_rows`, where its format allows that."""
    from python_calamine import CalamineError
    from scipy.io.matlab import MatReadError

    if not path.is_file():
        raise missing_file(path)
    try:
        TextIOWrapper(BytesIO(), options.encoding)
    except LookupError as error:
        raise InputError(
            f"the encoding {options.encoding} is not known; use one such as cp1252 or utf-16"
        ) from error
    try:
        yield from _READERS.get(format_suffix(path), _read_text)(path, options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {options.encoding.removesuffix('-sig')} text; save it as UTF-8, "
            "or name its encoding, as in data.encoding=cp1252 or utf-16"
        ) from error
    except (*_DAMAGED, LookupError, OSError, lzma.LZMAError, CalamineError, MatReadError) as error:
        raise InputError(f"{path} cannot be read ({error}); check or export it again") from error


def _read_text(path: Path, options: ReadOptions) -> Iterator[Table]:
    with open_text(path, options.encoding) as stream:
        sample = stream.readlines(_SAMPLE_CHARACTERS)[:_SAMPLE_LINES]
        if len(sample) < 5:
            sample += [line for _ in range(5) if (line := stream.readline())]
    if not sample:
        raise InputError("it is empty; give a file with one row for each example")
    if looks_like_arff(sample):
        return read_arff(path, options)
    if looks_like_libsvm(sample):
        return read_libsvm(path, options)
    return read_delimited(path, sample, options)
