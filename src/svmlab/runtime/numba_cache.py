"""Where Numba keeps svmlab's machine code between runs.

Numba checks only a function's own file for changes, though it compiles in the functions and
constants of others. So each state of the sources gets a folder of its own. Loading a cache runs
the code in it, so that folder must be out of other users' reach.
"""

import hashlib
import logging
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numba

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from (svmlab[\w.]*) import", re.MULTILINE)
_USER = os.geteuid() if os.name == "posix" else 0
_FOLDERS_KEPT = 4  # so that switching between a few branches or installations compiles nothing


def cache_folder() -> Path | None:
    """A private, writable folder for these sources, or None if there is no place for one."""
    key, chosen = _key(), os.environ.get("NUMBA_CACHE_DIR")
    for place in [Path(chosen)] if chosen else _usual_places():
        with suppress(OSError):
            return _claim(place.resolve() / f"svmlab-{_USER}" / key)
    if chosen:
        logging.getLogger("svmlab").warning(
            f"svmlab: nothing is cached in NUMBA_CACHE_DIR={chosen}; "
            "name a folder that you can write to and other users cannot"
        )
    return None


def _usual_places() -> Iterator[Path]:
    yield _PACKAGE / "__pycache__"
    with suppress(RuntimeError):  # the user has no home
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with suppress(FileNotFoundError):  # no temporary folder is writable
        yield Path(tempfile.gettempdir())


def _key() -> str:
    """A digest of the modules with compiled code, and of all that those import from svmlab."""
    sources = {
        ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts): path.read_bytes()
        for path in _PACKAGE.rglob("[!.]*.py")
    }
    pending = [
        name for name, text in sources.items() if b"\nfrom svmlab.runtime.compiled import" in text
    ]
    reached = set[str]()
    while pending:
        name = pending.pop()
        name = name if name in sources else f"{name}.__init__"
        if name not in reached:
            reached.add(name)
            pending += [module.decode() for module in _IMPORT.findall(sources[name])]
    digest = hashlib.sha256(repr((_PACKAGE, sys.version, numba.__version__)).encode())
    for name in sorted(reached):
        digest.update(sources[name])
    return digest.hexdigest()[:16]


def _claim(folder: Path) -> Path:
    """Make the folder, and drop those beside it that were used longest ago. Raises OSError."""
    for part in reversed([folder, *folder.parents]):
        if not part.exists():
            part.mkdir(mode=0o700, exist_ok=True)
        if not _is_protected(part.lstat(), may_be_shared=part not in (folder, folder.parent)):
            raise PermissionError(f"another user could write to {part}")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"{folder} is read-only")
    os.utime(folder)
    with suppress(FileNotFoundError):  # another process is dropping them too
        by_last_use = sorted(folder.parent.iterdir(), key=lambda one: one.stat().st_mtime)
        for stale in by_last_use[:-_FOLDERS_KEPT]:
            shutil.rmtree(stale, ignore_errors=True)
    return folder


def _is_protected(status: os.stat_result, may_be_shared: bool) -> bool:
    """Whether only this user and root can replace what this user keeps in a folder.

    In a shared one, such as the temporary folder, the sticky bit sees to that.
    """
    if os.name != "posix":  # there are no such modes, and each user's own folders are private
        return True
    is_open = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    is_sticky = may_be_shared and status.st_mode & stat.S_ISVTX
    return status.st_uid in (0, _USER) and bool(is_sticky or not is_open)
