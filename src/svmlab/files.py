"""Writing files safely."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from uuid import uuid4


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Write under another name and rename, so that `path` is either whole or as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid4().hex[:8]}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_spreadsheet_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a cell as a formula, by the usual leading apostrophe."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula and not cell[1:].replace(".", "", 1).isdecimal() else cell


def csv_for_spreadsheets(frame: Any, header: bool = True) -> str:
    safe = frame.map(as_spreadsheet_text).rename(columns=as_spreadsheet_text)
    return str(safe.to_csv(index=False, header=header, lineterminator="\n"))


def write_tables(folder: Path, tables: Mapping[str, Any]) -> None:
    for name, table in tables.items():
        (folder / f"{name}.csv").write_text(csv_for_spreadsheets(table), "utf-8")
