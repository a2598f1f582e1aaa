"""CSV, TSV and whitespace tables. The standard sniffer finds the dialect, and pandas reads."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice, product, tee
from pathlib import Path
from typing import Any

import pandas as pd

from svmlab.data.cells import MISSING_NUMBERS, is_number, proven_mark
from svmlab.data.readers.layout import Layout, find_layout, holds_names
from svmlab.data.readers.streams import check_length, first_lines, is_compressed, open_text
from svmlab.data.spellings import normalize_text
from svmlab.data.table import ReadOptions, Table, find_column, label_names
from svmlab.errors import InputError
from svmlab.limits import LONGEST_LINE, check_shape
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
    check_rows = cache(partial(_check_rows, path, separator, skipped, width, options))
    check_length(path, options.encoding, options.most_lines(width) + skipped, check_rows)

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
    try:
        while (frame := _next_frame(frames)) is not None:
            # pandas pads a short row, and lets a stray quote swallow the rows after it.
            if frame.iloc[:, -1].hasnans or _has_line_breaks(frame):
                frame = frame.drop(index=check_rows(), errors="ignore")
            yield layout.table(frame, decimal=decimal, usual_decimal=usual_decimal)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        check_rows()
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


def _has_line_breaks(frame: pd.DataFrame) -> bool:
    texts = frame.select_dtypes(exclude=["number", "bool"])
    cells = (pd.Series(texts[name].unique(), dtype=str) for name in texts)
    return any(column.str.contains("[\r\n]").any() for column in cells)


def _separator(lines: list[str], trained: Schema) -> str:
    """The one between the names that training saw, or else the one that is sniffed from the last
    lines, which hold no title. A space stands for any run of them.
    """
    for line, separator in product(lines[:3] if trained.names else (), _SEPARATORS):
        if holds_names(line.replace('"', "").split(separator), trained):
            return separator
    if _is_one_column(lines, trained):
        return "\t"
    if _has_decimal_commas_between_spaces(lines):
        return " "
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    unquoted = re.sub(r'"[^"]*"', "x", "".join(lines)).replace("'", "").replace('"', "")
    filled = [line for line in unquoted.splitlines() if line.strip()]
    for count in (20, len(filled) // 2, 1):
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(filled[::-1][:count]), "".join(_SEPARATORS)).delimiter
    return " "


def _is_one_column(lines: list[str], trained: Schema) -> bool:
    """Whether the file has just a model's one feature, in which a comma separates nothing."""
    if len(trained.names) != 1:
        return False
    is_named = trained.named and normalize_text(lines[0]) == normalize_text(trained.names[0])
    return is_named or (trained.decimal == "," and all(map(is_number, filter(str.strip, lines))))


def _has_decimal_commas_between_spaces(lines: list[str]) -> bool:
    """As in `11,32 9,57 ash`, where the sniffer would take the commas."""
    if lines[-1].count(",") < 2 or any("\t" in line for line in lines):
        return False
    words = (word for line in lines for word in line.split() if "," in word)
    return all(re.fullmatch(r"[-+]?\d+,\d+", word) for word in words)


def _cells(lines: Iterable[str], separator: str) -> Any:
    """A reader that, like pandas, finds no cell in a line of spaces."""
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    lines = (line if line.strip() or separator in line else "" for line in lines)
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


def _check_rows(
    path: Path, separator: str, skipped: int, width: int, options: ReadOptions
) -> list[int]:
    """Name the first line that is no proper row. Return the data rows that are only separators."""
    blank, count, done = list[int](), 0, skipped
    with open_text(path, options.encoding) as stream, _long_cells():
        parsed, raw = tee(islice(stream, skipped, None))
        reader = _cells(parsed, separator)
        try:
            for row in reader:
                lines = list(islice(raw, skipped + reader.line_num - done))
                if len(lines) > 1 and _are_rows(lines, separator, width):
                    raise _stray_quote(done + 1)
                if not any(cell.strip() for cell in row):
                    blank += [count] * bool(row)
                elif len(row) != width:
                    raise InputError(
                        f"line {done + 1} has {len(row)} cells where the others have {width}; "
                        "correct or remove that line"
                    )
                count, done = count + bool(row), done + len(lines)
        except csv.Error as error:
            raise _stray_quote(done + 1) from error
    return blank


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether the lines that a quoted cell spans would each be a row if quotes meant nothing."""
    rows = [line.split(separator.strip(" ") or None) for line in lines if line.strip()]
    if len(rows) < 2 or any(len(row) != width for row in rows):
        return False
    # Prose may have the right number of commas by chance, but hardly of tabs.
    return separator == "\t" or any(all(map(is_number, cells)) for cells in zip(*rows, strict=True))


def _stray_quote(line: int) -> InputError:
    return InputError(
        f"a quote is not closed in line {line}, and would swallow the rows after it; "
        'remove it, or put the cell in quotes and write that one twice, as in "5"" nail"'
    )


@contextmanager
def _long_cells() -> Iterator[None]:
    """The csv module's limit is far below pandas', and holds for the whole process."""
    usual = csv.field_size_limit(LONGEST_LINE)
    try:
        yield
    finally:
        csv.field_size_limit(usual)
