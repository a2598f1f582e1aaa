"""Opening a file that may be compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import Path
from typing import IO, Any

from svmlab.errors import InputError


def _only_member(path: Path, _mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"it holds {len(names)} files; unpack it and name one of them")
        return archive.open(names[0])


_OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _OPENERS


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(_OPENERS.get(path.suffix.lower(), open)(path, "rb"), encoding)


def format_suffix(path: Path) -> str:
    """The ending that names the format, under any that names a compression."""
    inner = path.with_suffix("") if is_compressed(path) else path
    return inner.suffix.lower()
