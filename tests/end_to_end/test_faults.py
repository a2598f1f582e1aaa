import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from svmlab import load
from svmlab.errors import InputError
from svmlab.pipeline import train
from svmlab.tracking.store import Store
from tests.support import COMMAND, free_port, process, refusal, runs_of, wait_for

QUICK = ["train", "data=iris", "evaluation=minimal"]
STAGES = {
    "load": "svmlab.data.source.Source.load",
    "fit": "svmlab.training.subproblems.Subproblems._assemble",
    "save": "numpy.savez",
    "log": "svmlab.tracking.models.describe_model",
    "plot": "svmlab.plots.save",
}


def run_after(preamble, *words):
    """The real command in a new process, with something arranged first."""
    program = f"{preamble}\nfrom svmlab.cli import console\nconsole()"
    return subprocess.run(
        [sys.executable, "-c", program, *words], capture_output=True, text=True, check=False
    )


def signal_at(target, number):
    return (
        "import os, time, svmlab.tracking\nfrom unittest.mock import patch\n"
        f"stop = lambda *a, **k: (os.kill(os.getpid(), {number}), time.sleep(9))\n"
        f"patch({target!r}, stop).start()"
    )


@pytest.mark.parametrize(
    ("stage", "number"),
    [
        ("load", signal.SIGTERM),
        ("fit", signal.SIGINT),
        ("plot", signal.SIGTERM),
        ("save", signal.SIGKILL),
        ("log", signal.SIGKILL),
    ],
)
def test_a_run_killed_at_any_stage_never_counts_and_the_store_goes_on(store, stage, number):
    done = run_after(signal_at(STAGES[stage], int(number)), *QUICK)
    (run,) = runs_of(store)
    if number == signal.SIGKILL:
        assert run.info.status == "RUNNING"
    else:
        assert (run.info.status, done.returncode, done.stderr) == (
            "KILLED",
            128 + number,
            "svmlab: interrupted\n",
        )
    with pytest.raises(InputError, match="no finished run"):
        load("latest")
    assert all(load(path).classes_.size == 3 for path in Path("mlruns").glob("unlogged/*.npz"))
    assert train(*QUICK[1:]).model_uri


def test_a_kill_while_the_store_is_being_made_leaves_none():
    run_after(signal_at("mlflow.store.db.utils._upgrade_db", int(signal.SIGKILL)), *QUICK)
    assert list(Path("mlruns").glob(".new-store-*"))
    assert not Path("mlruns/mlflow.db").exists()
    assert train(*QUICK[1:]).model_uri


def test_eight_writers_start_on_a_store_that_does_not_exist():
    with ExitStack() as stack:
        writers = [
            stack.enter_context(process([*COMMAND, *QUICK, f"seed={n}"], stdout=subprocess.DEVNULL))
            for n in range(8)
        ]
        assert [writer.wait() for writer in writers] == [0] * 8
    runs = runs_of(Store.open(None))
    assert sorted((run.data.params["seed"], run.info.status) for run in runs) == [
        (str(n), "FINISHED") for n in range(8)
    ]


def test_a_killed_sweep_resumes_without_redoing_finished_runs(svmlab, store):
    words, finished = [*QUICK, "-m", "seed=range(25)"], "attributes.status = 'FINISHED'"
    with process([*COMMAND, *words]):
        wait_for(lambda: len(runs_of(store, finished)) >= 2)
    before = len(runs_of(store, finished))
    assert f"25 runs, {before} of them finished earlier" in svmlab(*words).out
    assert len(runs_of(store, finished)) == 26
    assert not runs_of(store, "attributes.status = 'RUNNING'")


def test_a_full_disk_is_one_line_and_leaves_no_half_model(store):
    train("evaluation.plots=[]")
    load("latest").save("whole.npz")
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    done = run_after(limit, "export", "whole.npz", "half.npz")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert sorted(path.name for path in Path().iterdir()) == ["mlruns", "whole.npz"]


def test_a_read_only_store_fails_before_training(store):
    # Root ignores permissions, so SQLite itself is told that the file is read-only.
    read_only = (
        "from sqlalchemy import Engine, event\n"
        "event.listen(Engine, 'connect', lambda db, _: db.execute('PRAGMA query_only = 1'))\n"
    )
    done = run_after(read_only + signal_at(STAGES["load"], int(signal.SIGKILL)), *QUICK)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "readonly" in line
    assert "tracking.uri" in line


def test_a_server_that_is_down_fails_before_training_and_shows_no_password(svmlab, monkeypatch):
    monkeypatch.setattr(STAGES["load"], lambda *_: pytest.fail("it went on to load the data"))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    line = refusal(svmlab(*QUICK, f"tracking.uri=http://me:hunter2@127.0.0.1:{free_port()}"))
    assert "check that it is running" in line
    assert "hunter2" not in line


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_a_limit_refuses_under_a_cap_on_memory(store):
    Path("ids.csv").write_text("x,label\n" + "".join(f"{n % 7},{n}\n" for n in range(60_000)))
    cap = "import resource\nresource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))"
    done = run_after(cap, "train", "data.path=ids.csv", "n_jobs=2")
    assert done.returncode == 2
    assert "60,000 distinct values, past the limit" in done.stderr


def test_a_default_run_opens_no_connection_and_prints_no_warning(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("MLFLOW", "PYTEST", "CI"))]:
        monkeypatch.delenv(name)  # MLflow keeps quiet by itself under a test runner
    watch = (
        "import os, sys\n"
        "def watch(event, arguments):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo', 'socket.sendto'):\n"
        "        print(event, arguments, file=sys.stderr, flush=True)\n"
        "        os._exit(9)\n"
        "sys.addaudithook(watch)"
    )
    done = run_after(watch, "train")
    assert (done.returncode, done.stderr) == (0, "")
