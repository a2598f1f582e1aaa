"""The local store: made safely by any number of processes, and mended after a move."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL

from svmlab.files import atomic_write

_ABSOLUTE_PATHS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
]


def uri_of(database: Path) -> str:
    return URL.create("sqlite", database=str(database)).render_as_string()


def artifact_root(database: Path) -> str:
    return (database.parent / "artifacts").as_uri()


def lock(database: Path) -> FileLock:
    return FileLock(database.with_name(f".{database.name}.lock"))


def prepare(database: Path) -> None:
    """Create the store if it is missing, and point its artifacts at where it now is."""
    marker, root = database.with_name(f".{database.name}.location"), artifact_root(database)
    if database.exists() and (not marker.exists() or marker.read_text() == root):
        return
    database.parent.mkdir(parents=True, exist_ok=True)
    with lock(database):
        if database.exists():
            _relocate(database, marker.read_text(), root)
        with atomic_write(marker) as file:
            file.write(root.encode())
        if not database.exists():
            _create(database)


def _create(database: Path) -> None:
    """Built under another name, since an interrupted migration leaves an unusable file."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    for leftover in database.parent.glob(".new-store-*"):
        leftover.unlink()
    draft = database.with_name(f".new-store-{os.urandom(4).hex()}")
    SqlAlchemyStore(uri_of(draft), artifact_root(database)).engine.dispose()
    draft.replace(database)


def _relocate(database: Path, old: str, new: str) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        for table, column in _ABSOLUTE_PATHS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": f"{old}/", "new": f"{new}/"},
            )
