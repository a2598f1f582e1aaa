"""No test here opens a store that is not a local file."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy import create_engine

from svmlab import load
from svmlab.errors import InputError
from svmlab.pipeline import train
from svmlab.tracking.store import Store
from svmlab.tracking.uris import database_of, is_server, registry_uri, resolve_uri

QUICK = ("data=iris", "evaluation.plots=[]")


@pytest.mark.parametrize(
    ("uri", "database"),
    [
        (None, "mlruns/mlflow.db"),
        ("file:./mlruns", "mlruns/mlflow.db"),
        ("file:my%20runs", "my runs/mlflow.db"),
        ("file://HERE/my%20runs", "my runs/mlflow.db"),
        ("file://localhostHERE/runs", "runs/mlflow.db"),
        ("sqlite:///my%20runs/a.db?timeout=60", "my runs/a.db"),
        ("sqlite+pysqlite:///a.db", "a.db"),
        ("what? 100%20", "what? 100%20/mlflow.db"),
        ("./databricks", "databricks/mlflow.db"),
    ],
)
def test_a_local_uri_names_its_database(folder, uri, database):
    resolved = resolve_uri(uri and uri.replace("HERE", str(folder)))
    assert database_of(resolved) == folder / database
    assert resolve_uri(resolved) == resolved
    assert not is_server(resolved)


@pytest.mark.parametrize(
    ("uri", "has_own_ui"),
    [
        ("databricks", True),
        ("databricks://profile", True),
        ("arn:aws:sagemaker:eu-west-1:123456789012:mlflow-tracking-server/context", True),
        ("azureml://region.example/mlflow/v1.0", True),
        ("https://me:p%2Fw@d@mlflow.example:5000/context", True),
        ("postgresql+psycopg2://me:p/w@db.example/runs?sslmode=require", False),
    ],
)
def test_any_other_uri_goes_to_mlflow_as_it_is(monkeypatch, uri, has_own_ui):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", uri)
    assert resolve_uri(uri) == registry_uri() == uri
    assert (database_of(uri), is_server(uri)) == (None, has_own_ui)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("uri", "remedy"),
    [
        ("sqlite:///:memory:", "sqlite:///FILE"),
        ("sqlite:a.db", "sqlite:///FILE"),
        ("file://elsewhere.example/runs", "sqlite:///FILE"),
        ("http://me:123/hunter2@mlflow.example", "%2F"),
        ("http://me:hunter2#x@mlflow.example", "%23"),
        ("mysql://me:p@hunter2@db.example/runs", "%40"),
    ],
)
def test_a_uri_that_would_be_misread_is_refused(uri, remedy):
    with pytest.raises(InputError, match=remedy) as refused:
        resolve_uri(uri)
    assert "hunter2" not in str(refused.value)


def test_a_databases_options_reach_sqlite(store):
    uri = Store.open("sqlite:///mlruns/mlflow.db?timeout=61").client.tracking_uri
    with create_engine(uri).connect() as connection:
        assert connection.exec_driver_sql("PRAGMA busy_timeout").scalar() == 61_000


def test_registered_models_come_from_the_registry_that_the_environment_names(
    store, folder, monkeypatch
):
    outcome = train(*QUICK)
    store.client.create_registered_model("iris")
    with monkeypatch.context() as briefly:  # MLflow looks for the model in its global store
        briefly.setenv("MLFLOW_TRACKING_URI", store.uri)
        store.client.create_model_version("iris", outcome.model_uri)
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", store.uri)
    (folder / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert load("models:/iris/1").classes_.size == 3
    Path("mlruns").mkdir()
    Path("mlruns/mlflow.db").write_bytes((folder / "mlruns/mlflow.db").read_bytes())
    store.client.set_registered_model_alias("iris", "live", "1")  # which the copy lacks
    assert load("models:/iris@live").classes_.size == 3


CALLER = """
import logging, os, sys

def refuse_connections(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        os._exit(9)

def settings():
    loggers = map(logging.getLogger, ["mlflow", "mlflow.store.db.utils"])
    return dict(os.environ), [(one.getEffectiveLevel(), one.disabled) for one in loggers]

sys.addaudithook(refuse_connections)
import svmlab.predictor

before = dict(os.environ), [(logging.INFO, False)] * 2
svmlab.load("latest")
assert settings() == before, settings()

# Now as in a program that had MLflow running first, with its telemetry on.
from mlflow import telemetry
from svmlab.pipeline import run, train

sent = []
telemetry.client.TelemetryClient.add_record = sent.append
telemetry.set_telemetry_client()
logging.getLogger("mlflow").setLevel(logging.WARNING)
before = settings()
train("data=iris", "evaluation.plots=[]")
svmlab.load("latest")
assert settings() == before, settings()
assert not sent, sent
sys.modules["mlflow"].MlflowClient("sqlite:///mlruns/mlflow.db").create_experiment("its own")
assert sent
"""


def test_the_callers_mlflow_is_left_as_it_was_and_reports_nothing_of_ours(store, folder):
    train(*QUICK)
    # MLflow switches its telemetry off by itself if it sees a test runner's variables.
    plain = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    command, environment = [sys.executable, "-c", CALLER], plain | {"HOME": str(folder)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith("latest is iris rbf ovo")
