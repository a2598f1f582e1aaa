"""One tool on one case, in a process of its own. It writes what it measured to a JSON file."""

import json
import resource
import signal
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from pipelines.bench.objectives import dual_objective, primal_objective
from pipelines.bench.tools import WORK

NEAR_ENOUGH = {"linear": 0.001, "primal": 0.01}
"""Work that is timed until its objective is within this share of the optimum."""
_EFFORTS = {
    "linear": [{"tol": tol} for tol in (1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 1e-4)],
    "primal": [{"epochs": 2**power} for power in range(3, 13)],
}


def best_time(call: Callable[[], Any], patience: int = 0) -> tuple[float, float, Any]:
    """The first time, the best of at least three, and the result. A slow call is made once."""
    times: list[float] = []
    while (len(times) < 3 and sum(times) < 6) or (1 < len(times) < 200 and sum(times[1:]) < 0.3):
        signal.alarm(patience)  # with no handler, this ends the process even inside compiled code
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        signal.alarm(0)
    return times[0], min(times), result


def measure(
    folder: Path, tool: str, work: str, options: dict[str, Any], patience: int
) -> dict[str, Any]:
    X, y, T = (_load(folder / name) for name in ("X", "y", "X_test"))
    if work in NEAR_ENOUGH:
        return _time_to_optimum(tool, work, X, y, options, patience)
    fit, predictor = WORK[work](tool, X, y, options)
    first, seconds, model = best_time(fit, patience)
    _, predict, answers = best_time(predictor(model, T))
    found = {"fit": seconds, "first_fit": first, "predict": predict, "peak_mb": _peak_mb()}
    found["predict_one"] = best_time(predictor(model, T[:1]))[1]
    found["evaluations"] = getattr(model, "kernel_evaluations_", 0)
    np.save(folder / f"{tool}-answers.npy", answers)
    if work in ("kernel", "ovr"):
        found["objective"] = dual_objective(model, X, options)
    if work == "kernel" and tool == "svmlab" and len(model.classes_) > 2:
        votes = np.sort(model.decision_function(T).round(), axis=1)
        np.save(folder / "tied.npy", votes[:, -1] == votes[:, -2])
    if work in ("grid", "search"):
        found["score"] = _rescored(model, X, y) if tool == "sklearn" else model.best_score_
    return found


def _time_to_optimum(
    tool: str, work: str, X: Any, y: Any, options: dict[str, Any], patience: int
) -> dict[str, Any]:
    """The time at the least effort that comes near enough to the optimum."""
    optimum = options.pop("optimum", None)
    if optimum is None:  # a dual objective is a proven lower bound
        optimum = WORK["linear"]("svmlab", X, y, {**options, "tol": 0.003}).fit().objective_
    for effort in _EFFORTS[work]:
        fit = WORK[work](tool, X, y, options | effort).fit
        signal.alarm(patience)
        if primal_objective(fit(), X, y, options) <= (1 + NEAR_ENOUGH[work]) * optimum:
            return {"fit": best_time(fit)[1], "optimum": optimum, "peak_mb": _peak_mb()}
    sys.exit("never came near enough to the optimum")


def _rescored(search: Any, X: Any, y: Any) -> float:
    """The peer's best point with tied votes broken by margin, as svmlab breaks them."""
    from sklearn.model_selection import cross_val_score

    return float(cross_val_score(search.best_estimator_.set_params(break_ties=True), X, y).mean())


def _load(stem: Path) -> Any:
    dense = stem.with_suffix(".npy")
    return np.load(dense) if dense.exists() else sparse.load_npz(stem.with_suffix(".npz"))


def _peak_mb() -> float:
    # A child inherits its parent's figure in getrusage, so Linux's own is read where there is one.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    place, request = Path(sys.argv[1]), json.loads(sys.argv[2])
    (place / f"{request['tool']}.json").write_text(json.dumps(measure(place, **request)))
