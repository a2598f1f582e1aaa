import os
import shutil
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from svmlab.cli import main
from svmlab.runtime.compiler_time import compile_from_now_on
from svmlab.tracking import MLFLOW_DEFAULTS
from svmlab.tracking.store import Store

# Some tests call MLflow themselves, and that must not call out either.
os.environ.update(MLFLOW_DEFAULTS)

# Or else tests of prediction could take the detour through NumPy, and miss the compiled loops.
compile_from_now_on()

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("SVMLAB_EXAMPLES", "25")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Every test runs in an empty folder of its own."""
    monkeypatch.chdir(tmp_path)
    for name in ("MLFLOW_TRACKING_URI", "SVMLAB_DEBUG", "SVMLAB_DATA", "MAKELEVEL"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    place = tmp_path_factory.mktemp("template") / "mlruns"
    Store.open(str(place))
    return place


@pytest.fixture
def store(empty_store):
    """A real store in the test's folder, copied because creating one takes a second."""
    shutil.copytree(empty_store, Path("mlruns"))
    return Store.open(None)


@pytest.fixture
def svmlab(store, capfd):
    """The command line, in this process. A single text is split at spaces."""

    def run(*words):
        try:
            status = main(words[0].split() if len(words) == 1 else [str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capfd.readouterr())

    return run
