"""Finding and opening the tracking store."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from sqlalchemy.exc import SQLAlchemyError

from svmlab.errors import InputError, redact, suggestion
from svmlab.tracking import sqlite_store

DEFAULT_DATABASE = Path("mlruns/mlflow.db")

# It prints a traceback for each database error, which `store_errors` reports in one line.
logging.getLogger("mlflow.store.db.utils").disabled = True


def resolve_uri(uri: str | None) -> str:
    """The store's absolute URI. A bare path is a SQLite file, or a folder to hold one."""
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or str(DEFAULT_DATABASE)
    if uri.startswith(sqlite_store.PREFIX):
        return sqlite_store.uri_of(sqlite_store.database_of(uri))
    if "://" in uri and not uri.startswith("file://"):
        return uri
    path = Path(uri.removeprefix("file://")).expanduser().resolve()
    return sqlite_store.uri_of(path if path.suffix else path / DEFAULT_DATABASE.name)


@dataclass(frozen=True)
class Store:
    uri: str
    client: MlflowClient

    @staticmethod
    def open(uri: str | None, create: bool = True) -> "Store":
        uri = resolve_uri(uri)
        with store_errors(uri):
            if database := _database(uri):
                if not (create or database.exists()):
                    raise InputError(
                        f"there are no runs in {database.parent}; run svmlab train first"
                    )
                sqlite_store.prepare(database)
            return Store(uri, _client(uri))

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def artifact_root(self) -> str | None:
        """None leaves the choice to a server."""
        database = _database(self.uri) or DEFAULT_DATABASE.resolve()
        return None if self.is_server else sqlite_store.artifact_root(database)

    def experiment_id(self, name: str) -> str:
        """The experiment with this name, created if need be."""
        with store_errors(self.uri):
            if (found := self.client.get_experiment_by_name(name)) is None:
                database = _database(self.uri)
                with sqlite_store.lock(database) if database else nullcontext():
                    return self._create_experiment(name)
        if found.lifecycle_stage != "active":
            raise InputError(f"experiment {name} is deleted; name another with tracking.experiment")
        return str(found.experiment_id)

    def _create_experiment(self, name: str) -> str:
        location = self.artifact_root and f"{self.artifact_root}/{os.urandom(4).hex()}"
        try:
            return str(self.client.create_experiment(name, location))
        except MlflowException:  # another worker may have just made it
            if found := self.client.get_experiment_by_name(name):
                return str(found.experiment_id)
            raise

    def upload(self, folder: str, location: str) -> None:
        """Log a folder's files. The client would first read the whole run, to find the location."""
        with store_errors(self.uri):
            get_artifact_repository(location, self.uri).log_artifacts(folder)

    def experiments(self) -> list[Experiment]:
        with store_errors(self.uri):
            return list(self.client.search_experiments())

    def runs(self, experiment_ids: list[str], condition: str = "", most: int = 0) -> list[Run]:
        """Matching runs, newest first."""
        found: list[Run] = []
        token: Any = None
        with store_errors(self.uri):
            while True:
                page = self.client.search_runs(
                    experiment_ids, condition, max_results=most or 1000, page_token=token
                )
                found += page
                if most or not (token := page.token):
                    return found

    def newest(self, condition: str = "") -> Run | None:
        ids = [experiment.experiment_id for experiment in self.experiments()]
        return next(iter(self.runs(ids, condition, most=1)), None)

    def children(self, parent_id: str) -> list[Run]:
        with store_errors(self.uri):
            experiment_id = self.client.get_run(parent_id).info.experiment_id
        return self.runs([experiment_id], f"tags.mlflow.parentRunId = '{parent_id}'")

    def table(self, run: Run, name: str) -> pd.DataFrame:
        """One of a run's CSV artifacts, as text."""
        with store_errors(self.uri), TemporaryDirectory() as folder:
            file = self.client.download_artifacts(run.info.run_id, name, folder)
            return pd.read_csv(file, dtype=str, na_filter=False)

    def select(self, name: str | None) -> tuple[str, list[Run]]:
        """The runs of an experiment, or of a sweep by its name or id. None is the one last used."""
        experiments = {one.name: one.experiment_id for one in self.experiments()}
        if name is None and (last := self.newest()):
            name = next(key for key, at in experiments.items() if at == last.info.experiment_id)
        if name in experiments:
            return name, self.runs([experiments[name]])
        for sweep in self.runs(list(experiments.values()), "tags.svmlab.kind = 'sweep'"):
            if name and (sweep.info.run_name == name or sweep.info.run_id.startswith(name)):
                return sweep.info.run_name, self.children(sweep.info.run_id)
        if name is None:
            raise InputError("the store has no runs; run svmlab train first")
        raise InputError(f"{name} is no experiment or sweep; {suggestion(name, experiments)}")


@contextmanager
def store_errors(uri: str) -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError, OSError, ImportError) as error:
        root: BaseException = error
        while deeper := root.__cause__ or root.__context__:
            root = deeper
        cause = " ".join(str(root).split())[:200]
        raise InputError(
            redact(
                f"the tracking store {uri} failed ({cause}); check that it is running and "
                "writable, or name another with tracking.uri"
            )
        ) from error


def _database(uri: str) -> Path | None:
    return sqlite_store.database_of(uri) if uri.startswith(sqlite_store.PREFIX) else None


@cache
def _client(uri: str) -> MlflowClient:
    return MlflowClient(uri, uri)
