"""Timing the estimators: run every tool on a case, check that they agree, and compare."""

import json
import math
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import log_loss

from pipelines.bench.cases import PUT_ASIDE, TUNED_ON, Case
from pipelines.bench.worker import NEAR_ENOUGH
from pipelines.prepared import Prepared

PEERS_PYTHON = ".venv-peers/bin/python"
Row = dict[str, Any]


def compare(case: Case, patience: int) -> list[Row]:
    """Once one peer has finished, another is stopped when it has lost and used up `patience`."""
    data, options = case.data(), dict(case.options)
    if case.work in ("kernel", "ovr", "probability") and options.get("gamma", "scale") == "scale":
        squares = data.X.multiply(data.X) if sparse.issparse(data.X) else data.X**2
        options["gamma"] = float(1 / (data.X.shape[1] * (squares.mean() - data.X.mean() ** 2)))
    with TemporaryDirectory() as name:
        folder, peers = Path(name), dict[str, Row]()
        _save(folder, data)
        ours = run(folder, "svmlab", case.work, options)
        assert ours is not None
        options |= {"optimum": ours["optimum"]} if "optimum" in ours else {}
        for tool in case.peers:
            fastest = min((peer["fit"] for peer in peers.values()), default=600)
            if found := run(
                folder, tool, case.work, options, max(patience, math.ceil(1.1 * fastest))
            ):
                peers[tool] = found
        if not peers:
            print(f"{case.group}, {case.name}: no peer finished", file=sys.stderr)
            return []
        is_valid, check = _check(case, folder, data, ours, peers)

    measures, is_real = ["fit"], case.group in (TUNED_ON, PUT_ASIDE)
    measures += ["predict"] if case.work in ("kernel", "ovr", "probability") else []
    measures += ["predict_one"] if is_real else []
    rows = []
    for measure in measures:
        peer = min(peers, key=lambda tool: peers[tool][measure])
        row: Row = {"work": case.group, "data": case.name, "measure": measure}
        row |= {"svmlab_s": ours[measure], "peer": peer, "peer_s": peers[peer][measure]}
        row["ratio"] = row["peer_s"] / row["svmlab_s"] if is_valid else math.nan
        row["target"] = {"predict_one": 1, "predict": 1.5 if is_real else 2}.get(
            measure, case.target
        )
        if measure == "fit":
            row |= {"check": check, "svmlab_mb": ours["peak_mb"], "peer_mb": peers[peer]["peak_mb"]}
        if measure == "fit" and is_real:
            row["first_fit_s"] = ours["first_fit"]
            row["gflops"] = 2e-9 * data.X.shape[1] * ours["evaluations"] / ours["fit"]
        rows.append(row)
    return rows


def alone(data: Prepared, work: str, options: dict[str, Any]) -> Row:
    with TemporaryDirectory() as name:
        _save(Path(name), data)
        return run(Path(name), "svmlab", work, options) or {}


def run(
    folder: Path, tool: str, work: str, options: dict[str, Any], patience: int = 0
) -> Row | None:
    request = json.dumps({"tool": tool, "work": work, "options": options, "patience": patience})
    python = sys.executable if tool in ("svmlab", "full_grid") else PEERS_PYTHON
    command = [python, "-m", "pipelines.bench.worker", str(folder), request]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return json.loads((folder / f"{tool}.json").read_text())
    if tool == "svmlab":
        raise RuntimeError(done.stderr)
    is_slow = done.returncode == -signal.SIGALRM
    reason = f"stopped after {patience} s" if is_slow else done.stderr.strip().rpartition("\n")[2]
    print(f"  {tool}: {reason[:150]}", file=sys.stderr)
    return None


def _save(folder: Path, data: Prepared) -> None:
    for name, array in data._asdict().items():
        (sparse.save_npz if sparse.issparse(array) else lambda to, a: np.save(to, a))(
            folder / name, array
        )


def _check(
    case: Case, folder: Path, data: Prepared, ours: Row, peers: dict[str, Row]
) -> tuple[bool, str]:
    """Whether svmlab's result is as good as the most precise peer's, and the evidence."""
    if case.work in NEAR_ENOUGH:
        return True, f"both within {NEAR_ENOUGH[case.work]:.1%} of the optimum"
    judges = "full_grid", "libsvm", "sklearn", "intel64", "intel32_dense", "intel32"
    judge = next(tool for tool in judges if tool in peers)
    mine, theirs = (np.load(folder / f"{tool}-answers.npy") for tool in ("svmlab", judge))
    if case.work == "probability":
        a, b = (log_loss(data.y_test, p / p.sum(axis=1, keepdims=True)) for p in (mine, theirs))
        return a <= 1.05 * b, f"log loss {a:.4f}, {judge} {b:.4f}"
    if case.work in ("grid", "search"):
        a, b = ours["score"], peers[judge]["score"]
        return a >= b - 0.002, f"best score {a:.4f}, {judge} {b:.4f}"
    if case.work == "lowrank":
        a, b = np.mean(mine == data.y_test), np.mean(theirs == data.y_test)
        return a >= b - 0.002, f"accuracy {a:.4f}, {judge} {b:.4f}"
    clear = ~np.load(folder / "tied.npy") if (folder / "tied.npy").exists() else slice(None)
    agreement, error = (
        np.mean((mine == theirs)[clear]),
        ours["objective"] / peers[judge]["objective"] - 1,
    )
    return abs(
        error
    ) <= 1e-4 and agreement >= 0.998, f"{judge}: objective {error:+.0e}, {agreement:.2%} agree"
