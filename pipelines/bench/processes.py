"""Timing whole commands, start-up and file reading."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np
import pandas as pd

from pipelines.bench.library import Row
from svmlab.data.sources import File
from svmlab.tracking import MLFLOW_DEFAULTS

os.environ.update(MLFLOW_DEFAULTS)  # MLflow's telemetry is off for the baselines too

_SWEEP = ["-m", "C=0.1,0.3,1,3,10,30", "kernel.gamma=0.01,0.03,0.1,0.3,1"]
_FIRST_FIT = (
    "import numpy, svmlab; X = numpy.random.rand(300, 9); svmlab.SVC().fit(X, X[:, 0] > 0.5)"
)


def seconds(command: list[str], folder: str, times: int, **environment: str) -> float:
    inherited = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
    options = {"cwd": folder, "env": inherited | environment, "check": True, "capture_output": True}
    return min(
        repeat(
            partial(subprocess.run, [sys.executable, *command], **options), number=1, repeat=times
        )
    )


def ratio_row(work: str, data: str, ours: float, peer: str, theirs: float, target: float) -> Row:
    times = {"svmlab_s": ours, "peer": peer, "peer_s": theirs, "ratio": theirs / ours}
    return {"work": work, "data": data, "measure": "whole", **times, "target": target}


def tracked_runs(times: int) -> Iterator[Row]:
    """Each tool has its own store, which an untimed first run creates."""
    commands = (
        ["-m", "svmlab", "train", "data=iris"],
        [str(Path(__file__).with_name("handwritten.py"))],
    )
    with TemporaryDirectory() as ours, TemporaryDirectory() as theirs:
        for work, words, count, target in (
            ("one tracked run", [], times + 1, 1),
            ("30-run sweep", _SWEEP, times, 2),
        ):
            pairs = list(zip(commands, (ours, theirs), strict=True))
            # In turns, so that a slow spell of the machine falls on both.
            turns = [[seconds([*c, *words], at, 1) for c, at in pairs] for _ in range(count)]
            a, b = map(min, zip(*turns, strict=True))
            yield ratio_row(work, "iris", a, "hand-written", b, target)


def csv_reading() -> Row:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.standard_normal((1_000_000, 10)).round(5)).add_prefix("x")
    frame["label"] = random.choice(["red", "green", "blue"], len(frame))
    with TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "rows.csv"), index=False)
        calls = partial(File(path=str(path)).load, 0), partial(pd.read_csv, path)
        ours, theirs = (min(repeat(call, number=1, repeat=3)) for call in calls)
    return ratio_row("reading a CSV", "a million rows", ours, "pandas", theirs, 0.5)


def cold_start() -> dict[str, float]:
    """A whole process that imports and fits: with nothing compiled, and then cached."""
    with TemporaryDirectory() as folder:
        start = partial(seconds, ["-c", _FIRST_FIT], folder, 1, NUMBA_CACHE_DIR=folder)
        return {"first_process_s": start(), "later_process_s": start()}


def matrix_product_peak() -> float:
    """GFLOP/s in single precision, on all cores."""
    A, B = np.ones((2, 3000, 3000), np.float32)
    return 2e-9 * 3000**3 / min(repeat(lambda: A @ B, number=1, repeat=4))
