"""Opening a text file that may be compressed, and may unpack to any size."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from svmlab.errors import InputError
from svmlab.limits import LONGEST_LINE

_BLOCK = 2**20
_HARMLESS_BYTES = 2**27  # a plain file of this size can be parsed first, and measured after


def _only_member(path: Path, _mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"it holds {len(names)} files; unpack it and name one of them")
        return archive.open(names[0])


OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in OPENERS


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(OPENERS.get(path.suffix.lower(), open)(path, "rb"), encoding)


def check_length(
    path: Path, encoding: str, most_lines: float, check_quotes: Callable[[], object] | None = None
) -> None:
    """Refuse too many lines or too long a line, in one pass that keeps none of them.

    `check_quotes` is called if a quote seems to stay open for longer than a line may be.
    """
    if not is_compressed(path) and path.stat().st_size < _HARMLESS_BYTES:
        return
    lines = length = quotes = quoted = 0
    with open_text(path, encoding) as stream:
        while block := stream.read(_BLOCK):
            ends = block.count("\n")
            lines += ends
            _check_line(length + (block.index("\n") if ends else len(block)))
            length = len(block) - 1 - block.rindex("\n") if ends else length + len(block)
            quotes += block.count('"')
            quoted = quoted + len(block) if quotes % 2 else 0
            if check_quotes and quoted > LONGEST_LINE:
                check_quotes()
            if lines > most_lines:
                raise InputError(f"it is past the limit of {most_lines:,} rows; use fewer")


def first_lines(path: Path, encoding: str) -> list[str]:
    """Enough lines to tell a file's format and layout by."""
    lines, size = list[str](), 0
    with open_text(path, encoding) as stream:
        while len(lines) < (200 if size < _BLOCK / 4 else 6):
            if not (line := stream.readline(LONGEST_LINE + 2)):
                break
            _check_line(len(line) - 1)
            lines.append(line)
            size += len(line)
    return lines


def _check_line(length: int) -> None:
    if length > LONGEST_LINE:
        raise InputError(
            f"a line is past the limit of {LONGEST_LINE:,} characters; give each row its own line"
        )


def format_suffix(path: Path) -> str:
    """The ending that names the format, under any that names a compression."""
    inner = path.with_suffix("") if is_compressed(path) else path
    return inner.suffix.lower()
