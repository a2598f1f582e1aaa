"""Finding and opening the tracking store."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from sqlalchemy.exc import SQLAlchemyError

from svmlab.errors import InputError, listing, redact, suggestion
from svmlab.tracking import sqlite_store, tags, using_mlflow
from svmlab.tracking.uris import DEFAULT_DATABASE, database_of, is_server, registry_uri, resolve_uri


@dataclass(frozen=True)
class Store:
    uri: str
    client: MlflowClient

    @staticmethod
    def open(uri: str | None, create: bool = True) -> "Store":
        uri = resolve_uri(uri)
        with store_errors(uri):
            if database := database_of(uri):
                if not (create or database.exists()):
                    raise InputError(
                        f"there are no runs in {database.parent}; run svmlab train first"
                    )
                sqlite_store.prepare(database)
            return Store(uri, _client(uri, registry_uri()))

    @property
    def is_server(self) -> bool:
        return is_server(self.uri)

    @property
    def artifact_root(self) -> str | None:
        """None leaves the choice to a server."""
        database = database_of(self.uri) or DEFAULT_DATABASE.resolve()
        return None if self.is_server else sqlite_store.artifact_root(database)

    def experiment_id(self, name: str) -> str:
        """The experiment with this name, created if need be."""
        with store_errors(self.uri):
            if (found := self.client.get_experiment_by_name(name)) is None:
                database = database_of(self.uri)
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
        return list(self._pages(self.client.search_experiments))

    def runs(self, experiment_ids: list[str], condition: str = "") -> list[Run]:
        """Matching runs, newest first."""
        return list(self._pages(partial(self.client.search_runs, experiment_ids, condition)))

    def recent(self, condition: str = "", by: str = "start_time") -> Iterator[Run]:
        """Matching runs of every experiment, newest first, fetched a few at a time."""
        options: dict[str, Any] = {"max_results": 20, "order_by": [f"attributes.{by} DESC"]}
        return self._pages(partial(self.client.search_runs, self._ids(), condition, **options))

    def newest(self, condition: str = "") -> Run | None:
        return next(self.recent(condition), None)

    def children(self, parent_id: str) -> list[Run]:
        """A job's preset may name an experiment other than its parent's."""
        return self.runs(self._ids(), f"tags.{tags.PARENT} = '{parent_id}'")

    def jobs(self, sweep_id: str) -> list[Run]:
        """The last try at each of a sweep's jobs, newest first."""
        return tags.last_tries(self.children(sweep_id))

    def _ids(self) -> list[str]:
        return [experiment.experiment_id for experiment in self.experiments()]

    def _pages(self, search: Callable[..., Any]) -> Iterator[Any]:
        token = None
        while True:
            with store_errors(self.uri):
                page = search(page_token=token)
            yield from page
            if not (token := page.token):
                return

    def table(self, run: Run, name: str) -> pd.DataFrame:
        """One of a run's CSV artifacts, as text."""
        with store_errors(self.uri), TemporaryDirectory() as folder:
            file = self.client.download_artifacts(run.info.run_id, name, folder)
            return pd.read_csv(file, dtype=str, na_filter=False)

    def select(self, name: str | None) -> tuple[str, list[Run]]:
        """The runs of an experiment, or of a sweep by its name or id.

        None is the experiment that last trained a model.
        """
        experiments = {one.name: one.experiment_id for one in self.experiments()}
        if name is None:
            last = self.newest(f"attributes.status = 'FINISHED' and tags.{tags.MODEL} LIKE '%'")
            if last is None:
                raise InputError("there is no finished run to compare; run svmlab train first")
            name = next(key for key, at in experiments.items() if at == last.info.experiment_id)
        if name in experiments:
            return name, self.runs([experiments[name]])
        sweeps = self.runs(list(experiments.values()), f"tags.{tags.KIND} = 'sweep'")
        if sweep := find_run(sweeps, name):
            return sweep.info.run_name, self.jobs(sweep.info.run_id)
        raise InputError(f"{name} is no experiment or sweep; {suggestion(name, experiments)}")


def find_run(runs: list[Run], wanted: str) -> Run | None:
    """The run with this name or start of an id. Of repeats of one run, it is the first listed."""
    if named := [run for run in runs if wanted in (run.info.run_name, tags.given_name(run))]:
        found, identities = named, {run.data.tags.get(tags.KEY) for run in named}
    else:
        found = [run for run in runs if run.info.run_id.startswith(wanted)]
        identities = {run.info.run_id for run in found}
    if len(identities) > 1:
        ids = listing(run.info.run_id[:8] for run in found)
        raise InputError(f"{wanted} could be any of several runs; give one of the ids {ids}")
    return found[0] if found else None


@contextmanager
def store_errors(uri: str) -> Iterator[None]:
    """Every call to a store is made in this block, which words its failure in one line."""
    try:
        with using_mlflow():
            yield
    except (MlflowException, SQLAlchemyError, OSError, ImportError) as error:
        raise InputError(
            f"the tracking store {redact(uri)} failed ({root_cause(error)}); check that it is "
            "running and writable, or name another with tracking.uri"
        ) from error


def root_cause(error: BaseException) -> str:
    while deeper := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = deeper
    return redact(" ".join(str(error).split()))[:200]


@cache
def _client(uri: str, registry: str | None) -> MlflowClient:
    return MlflowClient(uri, registry)
