"""One MLflow run, logged in batches and always ended with its true status."""

import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import Metric, Param, RunTag

from svmlab.arrays import sample_of
from svmlab.errors import describe, redact
from svmlab.tracking.store import Store, store_errors
from svmlab.tracking.tags import PARENT
from svmlab.version import __version__

_MOST_STEPS = 1000
_LONGEST_VALUE = 5000


@dataclass(frozen=True)
class TrackedRun:
    store: Store
    experiment_id: str
    id: str
    artifact_uri: str

    def log(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
        curves: Mapping[str, Sequence[float]] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        now = int(time.time() * 1000)
        points = [Metric(key, float(value), now, 0) for key, value in (metrics or {}).items()]
        for key, curve in (curves or {}).items():
            steps = sorted({*sample_of(len(curve), _MOST_STEPS).tolist(), len(curve) - 1})
            points += [Metric(key, float(curve[step]), now, step) for step in steps]
        with store_errors(self.store.uri):
            self.store.client.log_batch(
                self.id,
                points,
                [Param(key, _text(value)) for key, value in (params or {}).items()],
                [RunTag(key, _text(value)) for key, value in (tags or {}).items()],
            )

    @contextmanager
    def artifacts(self) -> Iterator[Path]:
        """A folder whose files are logged together, even if making one of them fails."""
        with TemporaryDirectory() as folder:
            try:
                yield Path(folder)
            finally:
                self.store.upload(folder, self.artifact_uri)


@contextmanager
def start_run(
    store: Store, experiment: str, name: str, tags: Mapping[str, Any], resume: str | None = None
) -> Iterator[TrackedRun]:
    experiment_id, client = store.experiment_id(experiment), store.client
    # A sweep looks the commit up once, and hands it to its children.
    commit = {} if PARENT in tags else git_commit()
    provenance = {"svmlab.version": __version__, "mlflow.source.name": "svmlab", **commit}
    texts = {key: _text(value) for key, value in {**provenance, **tags}.items()}
    with store_errors(store.uri):
        if resume:
            client.update_run(resume, "RUNNING")
            earlier = client.get_run(resume)
            for key in earlier.data.tags.keys() - texts.keys():
                if key.startswith("svmlab."):  # the error and verdict of the last try
                    client.delete_tag(resume, key)
            info = earlier.info
        else:
            info = client.create_run(experiment_id, tags=texts, run_name=short_name(name)).info
    run = TrackedRun(store, experiment_id, info.run_id, info.artifact_uri)
    try:
        yield run
    except BaseException as error:
        is_failure = isinstance(error, Exception)
        # The store may be what failed, and must not hide the cause.
        with suppress(Exception), store_errors(store.uri):
            client.set_terminated(run.id, "FAILED" if is_failure else "KILLED")
            run.log(tags={"svmlab.error": describe(error) if is_failure else "interrupted"})
        raise
    with store_errors(store.uri):
        client.set_terminated(run.id, "FINISHED")


def _text(value: Any) -> str:
    return redact(str(value))[:_LONGEST_VALUE]


def short_name(name: str) -> str:
    """As much of a run's name as MLflow holds."""
    return _text(name)[:240]


def git_commit() -> dict[str, str]:
    """The tag for the working folder's commit, if that is under git."""
    with suppress(OSError, subprocess.CalledProcessError):
        found = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, check=True)
        return {"mlflow.source.git.commit": found.stdout.decode().strip()}
    return {}
