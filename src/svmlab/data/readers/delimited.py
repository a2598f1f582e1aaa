"""CSV, TSV and whitespace tables. The standard sniffer finds the dialect, and pandas reads."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from svmlab.data.cells import MISSING, decimal_mark
from svmlab.data.readers.layout import Layout, find_layout
from svmlab.data.readers.streams import is_compressed, open_text
from svmlab.data.table import LABEL_NAMES, ReadOptions, Table, find_column, fold
from svmlab.errors import InputError
from svmlab.limits import MOST_CELLS, MOST_ROWS, check_shape

_SEPARATORS = ["\t", ";", "|", ","]  # the comma is last, since it may be a decimal mark
_NOT_WORDS = {"true", "false", "inf", *map(fold, MISSING)}
_SAMPLE_CELLS, _CHUNK_CELLS = 5000, 2**22


def read_delimited(path: Path, sample: list[str], options: ReadOptions) -> Iterator[Table]:
    separator = options.separator or _separator(sample)
    reader = _cells(sample, separator)
    grid, last_lines = zip(*((row, reader.line_num) for row in reader), strict=True)
    layout = find_layout(list(grid), options)
    body, width = grid[layout.first_row :], len(layout.names)
    cells = list(islice((cell for row in body for cell in row), _SAMPLE_CELLS))
    decimal = options.decimal or decimal_mark(cells) or ("," if separator == ";" else None)
    skipped = last_lines[layout.first_row - 1] if layout.first_row else 0
    if not options.chunk_rows:  # at least half as many rows as the first ones suggest
        check_shape(path.stat().st_size * len(sample) // (2 * sum(map(len, sample))), width)

    frames = _frames(
        path,
        skipped,
        options,
        sep=r"\s+" if separator == " " else separator,
        skipinitialspace=any(f"{separator} " in line for line in sample),
        names=layout.names,
        dtype=dict.fromkeys(_text_columns(layout, body, options), str),
        decimal=decimal if decimal and decimal != separator else ".",
    )
    check_widths = cache(partial(_check_widths, path, separator, skipped, width, options))
    try:
        while (frame := _next_frame(frames)) is not None:
            if frame.iloc[:, -1].hasnans:  # pandas pads a short row, which would shift its cells
                check_widths()
                frame = frame.dropna(how="all")
            yield Table(frame, layout.named, decimal=decimal)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        check_widths()
        raise InputError(f"a quote is not closed ({error}); correct that line") from error


def _frames(
    path: Path, skipped: int, options: ReadOptions, **dialect: Any
) -> Iterator[pd.DataFrame]:
    dialect |= {"header": None, "index_col": False}
    dialect |= {"na_values": MISSING, "keep_default_na": False}
    width = len(dialect["names"])
    is_plain = options.encoding == ReadOptions.encoding and not is_compressed(path)
    if is_plain and skipped <= 1 and not options.chunk_rows:
        # Given the path, pandas reads on several threads.
        yield pd.read_csv(path.resolve(), skiprows=skipped, compression=None, **dialect)
        return
    with open_text(path, options.encoding) as stream:
        for _ in range(skipped):
            stream.readline()
        if options.chunk_rows:
            size = min(options.chunk_rows, 1 + _CHUNK_CELLS // width)
            yield from pd.read_csv(stream, chunksize=size, **dialect)
        else:
            yield pd.read_csv(stream, nrows=min(MOST_ROWS, MOST_CELLS // width) + 1, **dialect)


def _next_frame(frames: Iterator[pd.DataFrame]) -> pd.DataFrame | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # a stray word is reported later
        warnings.simplefilter("error", pd.errors.ParserWarning)  # cells would be dropped
        return next(frames, None)


def _separator(lines: list[str]) -> str:
    """Sniffed from the last lines, which hold no title. A space stands for any run of them."""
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


def _text_columns(layout: Layout, body: Any, options: ReadOptions) -> list[str]:
    """The columns that may turn out to be labels or ids, whose spelling must survive."""
    names = layout.names
    texts = [name for name in names if fold(name) in LABEL_NAMES]
    for at in (0, len(names) - 1):
        if len({row[at] for row in body if at < len(row)}) <= max(2, len(body) / 2):
            texts.append(names[at])
    asked = (find_column(name, names) for name in (options.label, *options.as_text) if name)

    def is_words(name: str) -> bool:  # pandas keeps those as they are, and is quicker if not told
        cells = [row[at] for row in body if (at := names.index(name)) < len(row)]
        return all(cell[:1].isalpha() and fold(cell) not in _NOT_WORDS for cell in cells)

    return [name for name in (*texts, *filter(None, asked)) if not is_words(name)]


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
