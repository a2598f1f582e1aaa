"""CSV, TSV and whitespace tables. The standard sniffer finds the dialect, and pandas reads."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import pandas as pd

from svmlab.data.cells import MISSING_NUMBERS, is_number, proven_mark
from svmlab.data.readers.layout import Layout, find_layout, holds_names
from svmlab.data.readers.streams import check_length, first_lines, is_compressed, open_text
from svmlab.data.table import ReadOptions, Table, find_column, label_names
from svmlab.errors import InputError
from svmlab.limits import check_shape
from svmlab.model.schema import Schema

_SEPARATORS = ["\t", ";", "|", ","]  # the comma is last, since it may be a decimal mark
_NOT_WORDS = ("true", "false", "inf", "infinity", "nan", "na")
_SAMPLE_CELLS, _CHUNK_CELLS = 5000, 2**22


def read_delimited(path: Path, options: ReadOptions) -> Iterator[Table]:
    sample = first_lines(path, options.encoding)
    separator = options.separator or _separator(sample, options.trained)
    check_shape(0, 1 + min(line.count(separator) for line in sample[-3:]) * (separator != " "))
    reader = _cells(sample, separator)
    grid, last_lines = zip(*((row, reader.line_num) for row in reader), strict=True)
    # Between commas, one cell too many is more likely a decimal comma than R's row name.
    may_name_rows = separator != "," or (len(sample) > 2 and sample[1].startswith('"'))
    layout = find_layout(list(grid), options, last_lines, may_name_rows)
    width, skipped = len(layout.names), last_lines[layout.first_row - 1] if layout.first_row else 0
    check_length(path, options.encoding, options.most_lines(width) + skipped)

    body = [row for row in grid[layout.first_row :] if len(row) == width]
    columns = dict(zip(layout.names, zip(*body, strict=True), strict=False))
    texts = _text_columns(layout, columns, options)
    numeric = [n for n, cells in columns.items() if n not in texts and any(map(is_number, cells))]
    cells = (cell for row in zip(*(columns[name] for name in numeric), strict=True) for cell in row)
    decimal = options.decimal or proven_mark(islice(cells, _SAMPLE_CELLS))
    usual_decimal = "," if separator == ";" else "."

    frames = _frames(
        path,
        skipped,
        options,
        sep=r"\s+" if separator == " " else separator,
        skipinitialspace=any(f"{separator} " in line for line in sample),
        names=layout.names,
        dtype=dict.fromkeys(texts, str),
        # A number with any other mark stays text, and the column's encoder decides what it is.
        decimal=decimal or options.trained.decimal or usual_decimal,
        na_values=dict.fromkeys(layout.names, ("",))
        | dict.fromkeys(numeric, ("", *MISSING_NUMBERS)),
    )
    check_widths = cache(partial(_check_widths, path, separator, skipped, width, options))
    try:
        while (frame := _next_frame(frames)) is not None:
            if frame.iloc[:, -1].hasnans:  # pandas pads a short row, which would shift its cells
                check_widths()
                frame = frame.dropna(how="all")
            yield layout.table(frame, decimal=decimal, usual_decimal=usual_decimal)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        check_widths()
        raise InputError(f"a quote is not closed ({error}); correct that line") from error


def _frames(
    path: Path, skipped: int, options: ReadOptions, **dialect: Any
) -> Iterator[pd.DataFrame]:
    dialect |= {"header": None, "index_col": False, "keep_default_na": False}
    is_plain = options.encoding == ReadOptions.encoding and not is_compressed(path)
    if is_plain and skipped <= 1 and not options.chunk_rows:
        # Given the path, pandas reads on several threads.
        yield pd.read_csv(path.resolve(), skiprows=skipped, compression=None, **dialect)
        return
    with open_text(path, options.encoding) as stream:
        for _ in range(skipped):
            stream.readline()
        if options.chunk_rows:
            size = min(options.chunk_rows, 1 + _CHUNK_CELLS // len(dialect["names"]))
            yield from pd.read_csv(stream, chunksize=size, **dialect)
        else:
            yield pd.read_csv(stream, **dialect)


def _next_frame(frames: Iterator[pd.DataFrame]) -> pd.DataFrame | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # a stray word is reported later
        warnings.simplefilter("error", pd.errors.ParserWarning)  # cells would be dropped
        return next(frames, None)


def _separator(lines: list[str], trained: Schema) -> str:
    """The one between the names that training saw, or else the one that is sniffed from the last
    lines, which hold no title. A space stands for any run of them.
    """
    for line, separator in product(lines[:3] if trained.names else (), _SEPARATORS):
        if holds_names(line.replace('"', "").split(separator), trained):
            return separator
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    unquoted = re.sub(r'"[^"]*"', "x", "".join(lines)).replace("'", "").replace('"', "")
    filled = [line for line in unquoted.splitlines() if line.strip()]
    for count in (20, len(filled) // 2, 1):
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(filled[::-1][:count]), "".join(_SEPARATORS)).delimiter
    return " "


def _cells(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _text_columns(
    layout: Layout, columns: dict[str, tuple[str, ...]], options: ReadOptions
) -> list[str]:
    """The columns that may be labels, categories or ids, whose spelling must survive."""
    names = layout.names
    if options.trained.categories and not (layout.named and options.trained.named):
        return names  # which of them hold categories is known only once they are aligned
    texts = [*label_names(names)]
    for name in {names[0], names[-1]} & columns.keys():
        if len(set(columns[name])) <= max(2, len(columns[name]) / 2):
            texts.append(name)
    asked = (find_column(name, names) for name in (options.label, *options.as_text) if name)
    # pandas leaves words as they are, and reads them faster if it is not told to.
    return [
        name for name in (*texts, *filter(None, asked)) if not _are_words(columns.get(name, ()))
    ]


def _are_words(cells: tuple[str, ...]) -> bool:
    return all(cell.isalpha() and cell.lower() not in _NOT_WORDS for cell in cells or [""])


def _check_widths(
    path: Path, separator: str, skipped: int, width: int, options: ReadOptions
) -> None:
    with open_text(path, options.encoding) as stream:
        reader = _cells(islice(stream, skipped, None), separator)
        for row in reader:
            if len(row) != width and any(cell.strip() for cell in row):
                raise InputError(
                    f"line {skipped + reader.line_num} has {len(row)} cells where the others "
                    f"have {width}; correct or remove that line"
                )
