"""CSV, TSV and whitespace tables. The standard sniffer finds the dialect, and pandas reads."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from svmlab.data.cells import MISSING, decimal_mark
from svmlab.data.readers.layout import Layout, find_layout
from svmlab.data.readers.streams import open_bytes, open_text
from svmlab.data.table import LABEL_NAMES, ReadOptions, Table, find_column, fold
from svmlab.errors import InputError
from svmlab.limits import MOST_CELLS, MOST_ROWS, check_shape

_SEPARATORS = ["\t", ";", "|", ","]  # the comma is last, since it may be a decimal mark
_SAMPLE_CELLS = 5000


def read_delimited(path: Path, sample: list[str], options: ReadOptions) -> Iterator[Table]:
    separator = options.separator or _separator(sample)
    reader = _cells(sample, separator)
    grid, last_lines = zip(*((row, reader.line_num) for row in reader), strict=True)
    layout = find_layout(list(grid), options)
    body = grid[layout.first_row :]
    cells = list(islice((cell for row in body for cell in row), _SAMPLE_CELLS))
    decimal = options.decimal or decimal_mark(cells) or ("," if separator == ";" else None)
    skipped = last_lines[layout.first_row - 1] if layout.first_row else 0
    if len(layout.names) > 1 and path.stat().st_size > MOST_ROWS:
        rows = int(0.5 * path.stat().st_size * len(sample) / sum(map(len, sample)))
        check_shape(0 if options.chunk_rows else rows, len(layout.names))

    # Plain UTF-8 goes to pandas as bytes, which is much faster than decoding it first.
    is_plain = options.encoding == "utf-8-sig" and skipped <= 1
    with open_bytes(path) if is_plain else open_text(path, options.encoding) as stream:
        for _ in range(0 if is_plain else skipped):
            stream.readline()
        width, checked = len(layout.names), False
        chunks = _chunks(
            stream,
            sep=r"\s+" if separator == " " else separator,
            skiprows=skipped if is_plain else 0,
            names=layout.names,
            dtype=_text_columns(layout, body, options),
            decimal=decimal if decimal and decimal != separator else ".",
            chunksize=options.chunk_rows and max(1, min(options.chunk_rows, 2**22 // width)),
            nrows=None if options.chunk_rows else min(MOST_ROWS, MOST_CELLS // width) + 1,
        )
        try:
            for frame in chunks:
                # pandas pads a short row without a word, which would shift its cells.
                if not checked and frame.iloc[:, -1].isna().any():
                    _check_widths(path, separator, skipped, width, options)
                    checked = True
                if frame.iloc[:, -1].hasnans:
                    frame = frame.dropna(how="all")
                yield Table(frame, layout.named, decimal=decimal)
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            _check_widths(path, separator, skipped, width, options)
            raise InputError(f"a quote is not closed, or a row is cut short ({error})") from error


def _chunks(stream: Any, **options: Any) -> Iterator[pd.DataFrame]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        common = {"header": None, "index_col": False, "skipinitialspace": True}
        missing = {"na_values": MISSING, "keep_default_na": False}
        read = pd.read_csv(stream, **common, **missing, **options)
        yield from read if options["chunksize"] else [read]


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


def _text_columns(layout: Layout, body: Any, options: ReadOptions) -> dict[str, Any]:
    """The columns that may turn out to be labels or ids, whose spelling must survive."""
    names = layout.names
    kinds: dict[str, Any] = {name: "category" for name in names if fold(name) in LABEL_NAMES}
    for at in (0, len(names) - 1):
        if len({row[at] for row in body if at < len(row)}) <= max(2, len(body) / 2):
            kinds[names[at]] = "category"
    for wanted, kind in [(options.label, "category"), *((name, str) for name in options.as_text)]:
        if wanted is not None and (name := find_column(wanted, names)):
            kinds[name] = kind
    return kinds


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
