import io
import os
import subprocess
import sys
from pathlib import Path

import mlflow
import onnxruntime
import pandas as pd
import psutil
import pytest
import requests
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmlab import SVC, load
from svmlab.pipeline import record, train
from svmlab.tracking.store import Store
from tests.support import COMMAND, SAMPLE, free_port, refusal, runs_of, server

ROWS = pd.read_csv(SAMPLE)


@pytest.fixture
def global_store(store, monkeypatch):
    """MLflow's own functions find the store through the environment."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    return store


def post(port, **request):
    return requests.post(f"http://127.0.0.1:{port}/invocations", timeout=60, **request)


def post_csv(port, frame):
    return post(port, data=frame.to_csv(index=False), headers={"Content-Type": "text/csv"})


def test_every_way_to_predict_gives_the_same_labels(svmlab, global_store, capfd):
    rows = ROWS.dropna().drop(columns=["id", "colour", "skin"])
    rows.to_csv("rows.csv", index=False)
    X = rows.drop(columns="fruit")
    expected = make_pipeline(StandardScaler(), SVC()).fit(X, rows["fruit"]).predict(X).tolist()
    outcome = train("data.path=rows.csv", "split=none", "evaluation.plots=[]")
    svmlab("export latest model.onnx")
    assert svmlab("predict latest rows.csv").out.split()[1:] == expected
    assert (
        onnxruntime.InferenceSession("model.onnx")
        .run(["label"], {"X": X.to_numpy(float)})[0]
        .tolist()
        == expected
    )
    assert (
        mlflow.pyfunc.load_model(f"runs:/{outcome.run_id}/model").predict(rows).tolist() == expected
    )
    port = free_port()
    with server([*COMMAND, "serve", "latest", "--port", port], port) as child:
        assert post_csv(port, rows).json()["predictions"] == expected
        listening = [
            c.laddr.ip for c in psutil.Process(child.pid).net_connections() if c.status == "LISTEN"
        ]
        assert listening == ["127.0.0.1"]
        capfd.readouterr()  # the server has named its run
        assert "not free" in refusal(svmlab(f"serve latest --port {port}"))


def test_a_registered_model_takes_raw_rows_in_mlflows_own_server(svmlab, global_store):
    outcome = train(f"data.path={SAMPLE}", "probability=true", "evaluation.plots=[]")
    expected = load("latest").predict(ROWS).tolist()
    mlflow.register_model(outcome.model_uri, "fruit")
    global_store.client.set_registered_model_alias("fruit", "live", "1")
    pyfunc = mlflow.pyfunc.load_model("models:/fruit/1")
    assert pyfunc.predict(ROWS).tolist() == expected
    assert pyfunc.metadata.metadata["columns"] == list(ROWS.columns[1:-1])
    for uri in ("models:/fruit/1", "models:/fruit@live", "models:/fruit/latest", outcome.model_uri):
        assert (
            pd.read_csv(io.StringIO(svmlab("predict", uri, SAMPLE).out))["prediction"].tolist()
            == expected
        )
    (logged,) = Path("mlruns").rglob("MLmodel")
    assert {path.name for path in logged.parent.iterdir()} == {
        "MLmodel",
        "model.npz",
        "python_env.yaml",
        "requirements.txt",
    }

    port, path = free_port(), f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "models",
        "serve",
        "-m",
        "models:/fruit/1",
        "--env-manager",
        "local",
        "--host",
        "127.0.0.1",
        "-p",
        port,
    ]
    with server(command, port, env=os.environ | {"PATH": path}):
        assert post_csv(port, ROWS).json()["predictions"] == expected
        row = {"weight_g": 170, "width_cm": 7, "height_cm": None, "colour": "red", "skin": "smooth"}
        (answer,) = post(
            port, json={"dataframe_records": [row], "params": {"probabilities": True}}
        ).json()["predictions"]
        assert answer["prediction"] == "apple"
        assert answer["probability_apple"] > 0.5
        for bad, cause in (
            (ROWS.drop(columns="skin"), "skin"),
            (ROWS.assign(weight_g="heavy"), "heavy"),
        ):
            reply = post_csv(port, bad.head(2))
            assert reply.status_code == 400
            assert cause in reply.text


def test_the_ui_prints_a_link_to_the_runs_and_serves_them(svmlab):
    outcome, port = train("data=iris", "evaluation=minimal"), free_port()
    with server([*COMMAND, "ui", "--port", port], port, stdout=subprocess.PIPE) as child:
        assert (
            child.stdout.readline()
            == f"Runs: http://127.0.0.1:{port}/#/experiments/1/runs?workflowType=machine_learning\n"
        )
        query = {"run_uuid": outcome.run_id, "path": "plots/confusion_matrix.png"}
        assert requests.get(
            f"http://127.0.0.1:{port}/get-artifact", query, timeout=60
        ).content.startswith(b"\x89PNG")


def test_workers_log_to_a_shared_server_without_its_password(svmlab, store, monkeypatch):
    port = free_port()
    uri = f"http://me:hunter2@127.0.0.1:{port}"
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--backend-store-uri",
        store.uri,
        "--artifacts-destination",
        "served",
    ]
    command += ["--host", "127.0.0.1", "--port", port, "--workers", "1"]
    with server(
        command, port, env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    ) as child:
        result = svmlab(f"train -m data=iris C=1,10 hydra/launcher=joblib tracking.uri={uri}")
        assert result.status == 0, result.err
        assert [run.info.status for run in runs_of(Store.open(uri))] == ["FINISHED"] * 3
        assert load("latest", uri).predict([[5, 3.5, 1.4, 0.2]]).tolist() == ["setosa"]
        assert "hunter2" not in result.out
        assert not [
            path for path in Path().rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()
        ]

        def after_the_server_stops(*arguments, log=record.log_model):
            for member in [*psutil.Process(child.pid).children(recursive=True), child]:
                member.kill()
            return log(*arguments)

        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        monkeypatch.setattr(record, "log_model", after_the_server_stops)
        kept = refusal(svmlab(f"train data=iris tracking.uri={uri}")).split("safe in ")[1]
        assert load(kept).classes_.size == 3
