"""File readers. Each turns one format into `Table`s, through a library that knows the format."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from io import BytesIO, TextIOWrapper
from pathlib import Path

import pandas as pd

from svmlab.data.cells import proven_mark
from svmlab.data.readers.arff import looks_like_arff, read_arff
from svmlab.data.readers.array_files import read_mat, read_npy, read_npz, read_parquet
from svmlab.data.readers.delimited import read_delimited
from svmlab.data.readers.libsvm import looks_like_libsvm, read_libsvm
from svmlab.data.readers.spreadsheets import read_sheet
from svmlab.data.readers.streams import OPENERS, first_lines, format_suffix
from svmlab.data.table import ReadOptions, Table, find_column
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
ENDINGS = frozenset([*_READERS, *OPENERS])
"""Those that name a format or a compression, and so do not belong on plain CSV."""
_OPTIONS = {
    "separator": [read_delimited],
    "header": [read_delimited, read_sheet],
    "sheet": [read_sheet, read_mat, read_npz],
}
"""The options that only some formats have."""
_DAMAGED = (ValueError, EOFError, OverflowError, csv.Error, zipfile.BadZipFile, zlib.error)


def read(path: Path, options: ReadOptions, others: Sequence[Path] = ()) -> Table:
    """A whole file. An option that its format lacks may be meant for one of the `others`."""
    tables = list(read_chunks(path, options, others))
    if not tables or not len(tables[0]):
        raise InputError(f"{path} has no data rows; give a file with one row for each example")
    check_shape(*tables[0].frame.shape)
    return tables[0]


def read_chunks(path: Path, options: ReadOptions, others: Sequence[Path] = ()) -> Iterator[Table]:
    """A file in pieces of `options.chunk_rows`, where its format allows that."""
    from python_calamine import CalamineError
    from scipy.io.matlab import MatReadError

    for file in (path, *others):
        if not file.is_file():
            raise missing_file(file)
    try:
        TextIOWrapper(BytesIO(), options.encoding)
    except LookupError as error:
        raise InputError(
            f"the encoding {options.encoding} is not known; use one such as cp1252 or utf-16"
        ) from error
    try:
        for key, readers in _OPTIONS.items():
            if getattr(options, key) is not None and not any(
                _reader_of(file, options) in readers for file in (path, *others)
            ):
                raise InputError(f"data.{key} does not apply to this format; leave it out")
        decimal = options.decimal
        for table in _reader_of(path, options)(path, options):
            decimal = decimal or table.decimal or _proven_mark(table.frame, options)
            yield replace(table, decimal=decimal)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {options.encoding.removesuffix('-sig')} text; save it as UTF-8, "
            "or name its encoding, as in data.encoding=cp1252 or utf-16"
        ) from error
    except (*_DAMAGED, LookupError, OSError, lzma.LZMAError, CalamineError, MatReadError) as error:
        raise InputError(f"{path} cannot be read ({error}); check or export it again") from error


def _reader_of(path: Path, options: ReadOptions) -> Callable[..., Iterator[Table]]:
    if reader := _READERS.get(format_suffix(path)):
        return reader
    if not (sample := first_lines(path, options.encoding)):
        raise InputError("it is empty; give a file with one row for each example")
    if looks_like_arff(sample):
        return read_arff
    return read_libsvm if looks_like_libsvm(sample) else read_delimited


def _proven_mark(frame: pd.DataFrame, options: ReadOptions) -> str | None:
    """By the numbers that are still text. Those among categories prove nothing."""
    names = frame.columns.tolist()
    categories = [find_column(name, names) for name in options.as_text]
    texts = frame.iloc[:: 1 + len(frame) // 200].select_dtypes(exclude="number")
    cells = texts.drop(columns=categories, errors="ignore").to_numpy(object).ravel()[:20_000]
    return proven_mark(cell for cell in cells if isinstance(cell, str))
