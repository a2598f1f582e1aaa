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
from sklearn.datasets import load_digits

from pipelines.bench.library import Row
from svmlab import SVC
from svmlab.data.sources import File
from svmlab.tracking import MLFLOW_DEFAULTS

os.environ.update(MLFLOW_DEFAULTS)  # MLflow's telemetry is off for the baselines too

_SWEEP = ["-m", "C=0.1,0.3,1,3,10,30", "kernel.gamma=0.01,0.03,0.1,0.3,1"]
_FIRST_FIT = """
from sklearn.datasets import load_digits
from {} import SVC
X, y = load_digits(return_X_y=True)
SVC().fit(X, y).predict(X)
"""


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


def cold_start() -> Iterator[Row]:
    """Whole processes with nothing compiled, and then with the loops cached."""
    with TemporaryDirectory() as folder:

        def timed(command: list[str], cache: str, times: int = 1) -> float:
            return seconds(command, folder, times, NUMBA_CACHE_DIR=f"{folder}/{cache}")

        ours, theirs = (["-c", _FIRST_FIT.format(name)] for name in ("svmlab", "sklearn.svm"))
        first = min(timed(ours, cache) for cache in ("other", "kept"))
        turns = [[timed(command, "kept") for command in (ours, theirs)] for _ in range(5)]
        later, peer = map(min, zip(*turns, strict=True))
        yield ratio_row("a first process", "digits", first, "sklearn", peer, 1 / 6)
        yield ratio_row("a later process", "digits", later, "sklearn", peer, 1 / 1.4)

        X, y = load_digits(return_X_y=True)
        SVC().fit(X, y).save(f"{folder}/model.npz")
        np.savetxt(f"{folder}/rows.csv", X[:10], delimiter=",")
        predict = ["-m", "svmlab", "predict", "model.npz", "rows.csv"]
        first = min(timed(predict, f"empty{turn}") for turn in range(3))
        later = seconds(predict, folder, 3)
        yield ratio_row("a first predict command", "10 rows", first, "a later one", later, 1 / 1.5)


def matrix_product_peak() -> float:
    """GFLOP/s in single precision, on all cores."""
    A, B = np.ones((2, 3000, 3000), np.float32)
    return 2e-9 * 3000**3 / min(repeat(lambda: A @ B, number=1, repeat=4))
