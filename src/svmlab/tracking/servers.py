"""MLflow's UI and the scoring server, on loopback only."""

import os
import socket
import sys

from svmlab.errors import InputError, redact
from svmlab.predictor import Predictor
from svmlab.tracking import UI_PORT
from svmlab.tracking.store import Store

HOST = "127.0.0.1"


def ui_link(store: Store, experiment_id: str, run_id: str = "", port: int = UI_PORT) -> str:
    """Without the workflow type, a new browser opens a view that has no runs."""
    base = redact(store.uri).replace("***@", "") if store.is_server else f"http://{HOST}:{port}"
    if not base.startswith(("http://", "https://")):  # a service, whose address only it knows
        return f"experiment {experiment_id} in {base}"
    page = f"#/experiments/{experiment_id}/runs{run_id and '/'}{run_id}"
    return f"{base.rstrip('/')}/{page}?workflowType=machine_learning"


def open_ui(uri: str | None, port: int) -> None:
    """Print the link to the runs, and become the UI's process."""
    store = Store.open(uri)
    last = store.newest()
    if not store.is_server:
        require_free(port)
    link = ui_link(store, last.info.experiment_id if last else "0", port=port)
    print(f"Runs: {link}", flush=True)
    if store.is_server:
        return
    print("The page is ready in a few seconds. Ctrl-C stops it.", flush=True)
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--default-artifact-root", str(store.artifact_root)]
    command += ["--no-serve-artifacts", "--uvicorn-opts", "--log-level warning"]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PYTHONWARNINGS": "ignore",
    }
    os.execve(sys.executable, command, os.environ | settings)


def serve(predictor: Predictor, port: int) -> None:
    import uvicorn

    from svmlab.tracking.scoring import scoring_app

    print(f"POST rows to http://{HOST}:{port}/invocations. Ctrl-C stops it.", flush=True)
    uvicorn.run(scoring_app(predictor), host=HOST, port=port, log_level="warning")


def require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"port {port} is not free; choose another with --port") from error
