"""Timing a stored model, against scikit-learn's pipeline: on the command line, and served."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import joblib
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pipelines.bench.cases import generated
from pipelines.bench.library import Row
from pipelines.bench.processes import ratio_row, seconds
from svmlab.formats import write_model
from svmlab.pipeline import train
from svmlab.tracking.servers import HOST

_HANDWRITTEN_PREDICT = (
    "import sys, joblib, pandas; rows = pandas.read_csv('rows.csv');"
    "pandas.Series(joblib.load('model.joblib').predict(rows)).to_csv(sys.stdout, index=False)"
)


def stored_models() -> Iterator[Row]:
    data = generated(10_000, 20, 3)
    known, new = (pd.DataFrame(X.round(4)).add_prefix("x") for X in (data.X, data.X_test))
    with TemporaryDirectory() as folder:
        _store_both(Path(folder), known, pd.Series(data.y, name="label"))
        ours = ["-m", "svmlab", "predict", "model.npz", "rows.csv"]
        for rows, target in ((new[:10], 1), (pd.concat([new] * 10), 2)):
            rows.to_csv(Path(folder, "rows.csv"), index=False)
            a, b = (seconds(command, folder, 2) for command in (ours, ["-c", _HANDWRITTEN_PREDICT]))
            yield ratio_row("predict command", f"{len(rows):,} rows", a, "hand-written", b, target)

        servers = (
            ["svmlab", "serve", "model.npz"],
            ["mlflow", "models", "serve", "-m", "flavor", "--env-manager", "local", "-h", HOST],
        )
        batches, times = {"one row": (new[:1], 1), "1,000 rows": (new[:1000], 2)}, []
        for command in servers:
            with _server(command, folder) as port:
                times.append([_request_seconds(port, rows) for rows, _ in batches.values()])
        for (name, (_, target)), a, b in zip(batches.items(), *times, strict=True):
            yield ratio_row("served model", name, a, "scikit-learn", b, target)


def _store_both(folder: Path, rows: pd.DataFrame, labels: pd.Series) -> None:
    import mlflow.sklearn  # after `processes` has switched its telemetry off

    rows.join(labels).to_csv(path := folder / "train.csv", index=False)
    outcome = train("data=file", f"data.path={path}", f"tracking.uri={folder}/runs", "split=none")
    write_model(outcome.fit.model, folder / "model.npz")
    peer = make_pipeline(StandardScaler(), SVC()).fit(rows, labels.astype(str))
    joblib.dump(peer, folder / "model.joblib")
    mlflow.sklearn.save_model(
        peer, str(folder / "flavor"), input_example=rows[:2], pip_requirements=["scikit-learn"]
    )


@contextmanager
def _server(command: list[str], folder: str) -> Iterator[int]:
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        [sys.executable, "-m", *command, "-p", str(port)],
        cwd=folder,
        env=os.environ | {"PATH": path},  # MLflow starts uvicorn by name
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as child:
        try:
            while not _is_listening(port):
                if child.poll() is not None:
                    raise RuntimeError(f"{' '.join(command)} stopped")
                time.sleep(0.1)
            yield port
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _request_seconds(port: int, rows: pd.DataFrame) -> float:
    body = json.dumps({"dataframe_split": rows.to_dict("split", index=False)})
    return min(repeat(partial(_post, port, body, len(rows)), number=1, repeat=50))


def _post(port: int, body: str, count: int) -> None:
    with closing(HTTPConnection(HOST, port)) as connection:
        connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
        answer = json.load(connection.getresponse())
    if len(answer.get("predictions", ())) != count:
        raise RuntimeError(f"the server answered {answer}")
