"""What a tracking URI means. Nothing here opens a store or a connection."""

import os
import re
import shlex
from pathlib import Path

from mlflow.exceptions import MlflowException
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from svmlab.errors import InputError, redact
from svmlab.tracking import sqlite_store

DEFAULT_DATABASE = Path("mlruns/mlflow.db")
_SERVICES = ("databricks", "databricks-uc", "uc")
"""The bare words that MLflow takes for a service, and not for a folder."""

# A password with these characters ends early, and the rest of it would be sent as a host or a path.
_MISREAD_IN_HTTP = re.compile(r"[^:]+://[^/:\[]*:[^/?#\\\[\]]*[/?#\\\[\]].*@")
_MISREAD_IN_SQL = re.compile(r"[^:]+://[^/:]*:[^@]*@[^?]*@")
_MEANT_AS_SERVER = re.compile(r"https?:|([^/]*@)?[\w.-]+:\d+(/|$)")


def resolve_uri(uri: str | None) -> str:
    """The URI to give MLflow: a local store's absolute one, and any other as it is.

    MLflow has retired its file store, so a folder holds a SQLite file instead.
    """
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or str(DEFAULT_DATABASE)
    scheme = _scheme(uri)
    if "://" not in uri and (redact(uri) != uri or _MEANT_AS_SERVER.match(uri)):
        raise InputError(f"{redact(uri)} is not a whole address; write it as http://HOST:PORT")
    if (_MISREAD_IN_SQL if scheme in DATABASE_ENGINES else _MISREAD_IN_HTTP).match(uri):
        raise InputError(
            f"the password in {redact(uri)} has a character that would end it; "
            "write / ? # @ [ ] as %2F %3F %23 %40 %5B %5D"
        )
    try:
        if database := database_of(uri):
            return make_url(uri).set(database=str(database)).render_as_string()
        if scheme == "file" and is_local_uri(uri):  # which refuses another machine's file
            uri = local_file_uri_to_path(uri)
        elif scheme or uri in _SERVICES:
            return uri
    except (ArgumentError, MlflowException) as error:
        raise InputError(
            f"{redact(uri)} names no local store; write sqlite:///FILE, or a folder's path"
        ) from error
    path = Path(uri).expanduser().resolve()
    is_file = path.suffix and not path.is_dir()
    return sqlite_store.uri_of(path if is_file else path / DEFAULT_DATABASE.name)


def registry_uri() -> str | None:
    """None leaves the registry to MLflow, which takes the one that goes with the store."""
    return resolve_uri(uri) if (uri := os.environ.get("MLFLOW_REGISTRY_URI")) else None


def database_of(uri: str) -> Path | None:
    """The SQLite file that svmlab creates and looks after, if the URI names one."""
    if _scheme(uri) != "sqlite" or "uri" in (url := make_url(uri)).query:
        return None  # with ?uri=true, only SQLite can say what the name means
    if not url.database or url.database == ":memory:":
        raise ArgumentError("a store in memory would lose its runs")
    return Path(url.database).expanduser().resolve()


def is_server(resolved_uri: str) -> bool:
    """Whether the store has a UI and a place for artifacts of its own, unlike a bare database."""
    return _scheme(resolved_uri) not in DATABASE_ENGINES


def store_option(uri: str | None) -> str:
    """What another command needs in order to find this store. The default needs nothing."""
    return f"--tracking-uri {shlex.quote(redact(uri))}" if uri else ""


def _scheme(uri: str) -> str:
    """Without a database's driver. A single letter is a Windows drive, and no scheme."""
    found = re.match(r"([a-zA-Z][a-zA-Z0-9.-]+)(\+\w+)?:", uri)
    return found[1].lower() if found else ""
