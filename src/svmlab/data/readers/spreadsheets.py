"""Excel and OpenDocument workbooks, through calamine."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from svmlab.arrays import Array
from svmlab.data.readers.layout import find_layout
from svmlab.data.table import ReadOptions, Table, find_column
from svmlab.errors import InputError, listing, suggestion
from svmlab.limits import check_shape

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_MOST_EMPTY_CELLS = 2_000_000


def read_sheet(path: Path, options: ReadOptions) -> Iterator[Table]:
    """The sheet that is asked for, or else the only visible one that holds a table."""
    from python_calamine import load_workbook

    with load_workbook(path) as book:
        sheets = {}
        for name in _candidates(book, options):
            _check_extent(path, name)
            sheets[name] = book.get_sheet_by_name(name, load_merged_cells=_has_merges(path))
        tables = [name for name, sheet in sheets.items() if min(sheet.height, sheet.width) > 1]
        if len(tables) > 1:
            raise InputError(f"any of the sheets {listing(tables)} could be meant; say data.sheet")
        sheet = sheets[(tables or list(sheets))[0]]
        check_shape(sheet.height, sheet.width)
        rows = sheet.to_python(preserve_errors=True)
        notes = [f"read the sheet {sheet.name}"] * (len(book.sheet_names) > 1)

    cells = np.array([list(map(_plain, row)) for row in rows] or [[""]], object)
    (top, left), is_used = sheet.start or (0, 0), (cells != "").any(axis=0)
    grid = [list(map(str, row)) for row in cells[:200, is_used]]
    layout = find_layout(grid, options, range(top + 1, top + 201))
    blocks = sheet.merged_cell_ranges if _has_merges(path) else []
    if merged := _fill_merged(
        cells, np.reshape(blocks, (-1, 2, 2)) - (top, left), layout.first_row
    ):
        notes.append(f"gave {merged:,} merged cells the value of their block")
    body = pd.DataFrame(cells[layout.first_row :, is_used], columns=layout.names, dtype=object)
    yield layout.table(body.mask(body == "").dropna(how="all").infer_objects(), notes)


def _candidates(book: Any, options: ReadOptions) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if options.sheet is None:
        shown = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
        return [one.name for one in book.sheets_metadata if (one.typ, one.visible) == shown]
    if (name := find_column(options.sheet, book.sheet_names)) is None:
        hint = suggestion(options.sheet, book.sheet_names)
        raise InputError(f"data.sheet={options.sheet} is not one of its sheets; {hint}")
    return [name]


def _has_merges(path: Path) -> bool:
    return path.suffix.lower() != ".ods"  # calamine does not report OpenDocument's


def _plain(cell: Any) -> Any:
    """A cell as a CSV file would hold it: a whole number without a point, an error as its text."""
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return getattr(cell, "value", cell)


def _fill_merged(cells: Array, blocks: Array, first_row: int) -> int:
    """A merged block holds its value in its first cell alone. Returns how many others there are."""
    filled = 0
    for (top, left), (bottom, right) in blocks.astype(int).tolist():
        if first_row <= top < len(cells) and 0 <= left < cells.shape[1]:
            block = cells[top : bottom + 1, left : right + 1]
            block[:], filled = block[0, 0], filled + block.size - 1
    return filled


def _check_extent(path: Path, name: str) -> None:
    """calamine allocates the rectangle round a sheet's cells, which one stray cell makes huge."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return
    count, lowest, rightmost, rest = 0, (0, b""), (0, b"", 0), b""
    with zipfile.ZipFile(path) as archive, archive.open(_member(archive, name)) as stream:
        while block := stream.read(2**22):
            text, _, rest = (rest + block).rpartition(b"<")
            rest = b"<" + rest[:200]
            if found := _FILLED_CELL.findall(text):
                rows = dict(found)
                last = max(rows, key=lambda letters: (len(letters), letters))
                count, lowest = count + len(found), (int(found[-1][1]), found[-1][0])
                rightmost = max(rightmost, (_column_number(last), last, int(rows[last])))
    if lowest[0] * rightmost[0] > max(_MOST_EMPTY_CELLS, 20 * count):
        cells = f"{lowest[1].decode()}{lowest[0]}", f"{rightmost[1].decode()}{rightmost[2]}"
        raise InputError(
            f"sheet {name} reaches to {' and '.join(dict.fromkeys(cells))}, but has only "
            f"{count:,} filled cells; delete the stray cell"
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters)))


def _member(archive: zipfile.ZipFile, name: str) -> str:
    """Where an .xlsx file keeps a sheet."""
    sheets, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}"))
        for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    sheet = next(one for one in sheets.iterfind(".//{*}sheet") if one.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = {one.get("Id"): one.attrib["Target"] for one in links}[link]
    return str(PurePosixPath("/xl", target).relative_to("/"))
