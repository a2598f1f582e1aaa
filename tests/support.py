"""Data and independent checks that several tests share."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy.spatial.distance import cdist

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "data" / "orchard.csv"
SHARED = ROOT.parent / "shared" / "data"
needs_public_data = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the public data sets are not at hand"
)
COMMAND = [sys.executable, "-m", "svmlab"]


def blobs(rows=90, features=4, classes=3, seed=0, spread=1.0):
    """Overlapping clouds."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    centres = 1.2 * random.standard_normal((classes, features))
    return centres[y] + spread * random.standard_normal((rows, features)), y


def kernel_matrix(A, B, kernel="rbf", gamma=1.0, degree=3, coef0=0.0, power=1.0):
    """Straight from the definitions, in double precision."""
    if kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if kernel == "triangular":
        return -(cdist(A, B) ** power)
    inner = gamma * (A @ B.T) + coef0
    return (
        A @ B.T if kernel == "linear" else np.tanh(inner) if kernel == "sigmoid" else inner**degree
    )


def violation(model, X, y):
    """The worst breach of the optimality conditions by a fitted ovo or joint SVC."""
    K = kernel_matrix(X, X, model.kernel, model.gamma_ or 1, model.degree, model.coef0, model.power)
    dual = np.zeros((len(model.dual_coef_), len(y)))
    dual[:, model.support_] = model.dual_coef_
    classes = len(model.classes_)
    if model.strategy != "ovo":
        own = np.arange(classes)[:, None] == y
        upper = own * model.C * (classes - 1 if model.strategy == "weston_watkins" else 1)
        top, bottom = _extremes(
            dual, own - dual @ K - model.intercept_[:, None], ~own * -model.C, upper, 0
        )
        assert np.abs(dual.sum(axis=0)).max() <= 1e-9 * np.abs(dual).max()
        return (top - bottom).max()
    worst = 0
    for pair, (first, second) in enumerate(combinations(range(classes), 2)):
        rows = np.flatnonzero((y == first) | (y == second))
        a = np.where(y[rows] == first, dual[second - 1, rows], dual[first, rows])
        signs = np.where(y[rows] == first, 1, -1) * (-1 if classes == 2 else 1)
        gradient = signs - a @ K[np.ix_(rows, rows)] - model.intercept_[pair]
        top, bottom = _extremes(a, gradient, (signs < 0) * -model.C, (signs > 0) * model.C, None)
        worst = max(worst, top, -bottom)
    return worst


def _extremes(B, gradient, lower, upper, axis):
    assert np.all((lower <= B) & (B <= upper))
    top = np.where(B < upper, gradient, -np.inf).max(axis=axis)
    return top, np.where(B > lower, gradient, np.inf).min(axis=axis)


def refusal(result):
    """The one line of a command that failed as it should."""
    assert result.status == 2
    (line,) = result.err.splitlines()
    assert line.startswith("svmlab: error: ")
    assert "Error:" not in line
    return line


def runs_of(store, condition=""):
    return store.runs([one.experiment_id for one in store.experiments()], condition)


def artifacts_of(store, run):
    root = Path(run.info.artifact_uri.removeprefix("file://"))
    return {path.relative_to(root).as_posix(): path for path in root.rglob("*") if path.is_file()}


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def process(command, **options):
    """A process that is gone afterwards, with all that it started."""
    with subprocess.Popen(list(map(str, command)), text=True, **options) as child:
        try:
            yield child
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in [*psutil.Process(child.pid).children(recursive=True), child]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()


@contextmanager
def server(command, port, **options):
    def is_listening():
        assert child.poll() is None, "the server stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with process(command, **options) as child:
        wait_for(is_listening)
        yield child
