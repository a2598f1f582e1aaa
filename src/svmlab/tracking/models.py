"""Logging a model to a run, and getting it back."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException

from svmlab.errors import InputError
from svmlab.formats import native
from svmlab.model import Model
from svmlab.tracking import tags, using_mlflow
from svmlab.tracking.flavor import describe_model
from svmlab.tracking.run import TrackedRun
from svmlab.tracking.store import Store, root_cause, store_errors
from svmlab.tracking.uris import database_of, registry_uri, resolve_uri


def log_model(run: TrackedRun, model: Model, file: Path) -> str:
    """Log the saved model. It is tagged on the run only once it is whole. Returns its URI."""
    client = run.store.client
    with store_errors(run.store.uri), TemporaryDirectory() as folder:
        logged = client.create_logged_model(run.experiment_id, "model", run.id)
        shutil.copyfile(file, Path(folder, native.MODEL_FILE))
        describe_model(Path(folder), model, run_id=run.id, model_id=logged.model_id)
        run.store.upload(folder, logged.artifact_location)
        client.finalize_logged_model(logged.model_id, "READY")
        client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, 0)])
        client.set_tag(run.id, tags.MODEL, logged.model_uri)
    return logged.model_uri


def fetch_model(source: str, tracking_uri: str | None) -> Model:
    """Read the model file behind an MLflow URI. Nothing else there is touched."""
    database = database_of(resolve_uri(tracking_uri))
    if source.startswith("models:/") and database and not database.exists():
        tracking_uri = registry_uri() or tracking_uri  # a registry needs no runs beside it
    store = Store.open(tracking_uri, create=False)
    try:
        with using_mlflow(), TemporaryDirectory() as folder:
            if source.startswith("runs:/"):
                run = store.client.get_run(source.split("/")[1])
                source = run.data.tags.get(tags.MODEL, source)
            found = download_artifacts(
                _location(store, source), dst_path=folder, tracking_uri=store.uri
            )
            return native.load(Path(found, native.MODEL_FILE))
    except (MlflowException, OSError) as error:
        remedy = "check the id and the store"
        raise InputError(f"{source} was not found ({root_cause(error)}); {remedy}") from error


def _location(store: Store, uri: str) -> str:
    """Where a logged or registered model's files are, in this store and not a global one."""
    name, _, version = uri.removeprefix("models:/").strip("/").partition("/")
    if not uri.startswith("models:/"):
        return uri
    if "@" in name:
        name, alias = name.split("@", 1)
        version = store.client.get_model_version_by_alias(name, alias).version
    elif version == "latest":
        newest = store.client.get_registered_model(name).latest_versions
        version = str(max(int(one.version) for one in newest))
    elif not version:
        return str(store.client.get_logged_model(name).artifact_location)
    return _location(store, store.client.get_model_version_download_uri(name, str(version)))
