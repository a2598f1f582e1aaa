"""Writing files safely."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from uuid import uuid4


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Write under another name and rename, so that `path` is either whole or as it was.

    A link is followed, and a file keeps its mode. A pipe or a device is written as it comes.
    """
    if (descriptor := descriptor_of(path)) is not None or (path.exists() and not path.is_file()):
        with path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as file:
            yield file
        return
    target = real_path(path)
    before = target.stat() if os.path.lexists(target) else None
    target.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(target if before else target.parent, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    draft = target.with_name(f".{uuid4().hex[:8]}.part")
    try:
        with draft.open("xb") as file:
            if before:
                _copy_permissions(before, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if before and before.st_nlink > 1:  # a rename would leave its hard links behind
            shutil.copyfile(draft, target)
        else:
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def real_path(path: Path) -> Path:
    """With its links followed. Unlike `Path.resolve`, it leaves a loop for `stat` to name."""
    return Path(os.path.realpath(path))


def descriptor_of(path: Path) -> int | None:
    """The open descriptor that a path such as /dev/stdout stands for, whatever it leads to."""
    if not path.exists():
        return None
    if real_path(path.parent) == real_path(Path("/dev/fd")):
        return int(path.name)
    return descriptor_of(path.parent / path.readlink()) if path.is_symlink() else None


def _copy_permissions(before: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root may give a file away
            os.chown(draft, -1, before.st_gid)
            os.chown(draft, before.st_uid, -1)
    draft.chmod(stat.S_IMODE(before.st_mode))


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
