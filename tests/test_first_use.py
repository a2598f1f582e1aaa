"""With nothing compiled, a few rows are predicted in NumPy, and the wait is never a fit's time."""

import os
import pickle
import subprocess
import sys
import time

import numba
import numpy as np
import pytest
from scipy import sparse

from svmlab import SVC
from svmlab.report.outcome import timed
from svmlab.runtime.clock import working_time
from svmlab.runtime.compiler_time import Detour
from svmlab.runtime.threads import Context, OutOfTimeError
from tests.support import blobs

PREDICT = """
import pickle, sys
from numba.core import event
models = pickle.loads(open("models", "rb").read())
from svmlab.runtime.compiler_time import Detour
with event.install_recorder("numba:run_pass") as passes:
    for Detour.spent in (0, 1e12):  # a new process, and a server that has run for long
        for model, X, classes, scores in models:
            assert (model.predict(X) == classes).all() and model.predict(X[:1]) == classes[0]
            assert abs(model.decision_function(X) - scores).max() < 1e-9
sys.exit(len(passes.buffer) > 0)
"""


def test_few_rows_get_the_compiled_answers_without_the_compiler(tmp_path):
    X, y = blobs(200, features=40, classes=4, spread=3)
    models = []
    for rows in (X, X * (X > 4), sparse.csr_array(X * (X > 2))):
        for kernel in ("rbf", "linear", "poly", "sigmoid", "triangular"):
            for strategy in ("ovo", "ovr", "tree"):
                model, new = SVC(kernel=kernel, strategy=strategy).fit(rows, y), rows[:30]
                fresh = pickle.loads(pickle.dumps(model))
                expected = model.predict(rows)[:30], model.decision_function(rows)[:30]
                models.append((fresh, new, *expected))
    (tmp_path / "models").write_bytes(pickle.dumps(models))
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", PREDICT], env=cold, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_much_work_ends_the_detour(monkeypatch):
    monkeypatch.setattr(Detour, "spent", 0.0)

    def fast():
        function = lambda: "compiled"  # noqa: E731
        function.__module__ = "svmlab.new"
        return numba.njit(function)()

    detour = Detour()
    taken = [detour.run(fast, lambda: "plain", 1000, 1e6) for _ in range(4)]
    assert taken == ["plain", "plain", "compiled", "compiled"]
    assert Detour().run(fast, lambda: "plain", 5, 1e12) == "plain"


def test_compiling_is_no_part_of_a_stages_time():
    metrics, start = {}, time.perf_counter()
    with timed(metrics, "fit"):
        numba.njit(lambda x: np.sqrt(x) + 1)(2.0)
    assert metrics["fit_seconds"] < metrics["compile_seconds"] / 5
    assert sum(metrics.values()) == pytest.approx(time.perf_counter() - start, rel=0.5)


@pytest.mark.parametrize(("kernel", "value"), [("rbf", 1e100), ("poly", 1e30), ("linear", 1.7e308)])
def test_a_huge_value_is_refused_on_the_detour_too(kernel, value, monkeypatch):
    model = SVC(kernel=kernel, C=100).fit(blobs()[0] / 10, blobs()[1])
    monkeypatch.setattr(Detour, "run", lambda self, fast, plain, rows, cost, *of: plain(*of))
    with pytest.raises(ValueError, match="overflows"):
        model.predict([[value, -value, value, -value]] * 2 + [[value] * 4])


def test_compiling_uses_up_no_budget():
    context = Context.serial().until(working_time() + 0.1)
    with numba.core.compiler_lock.global_compiler_lock:
        time.sleep(0.2)
        context.check()
    context.check()
    time.sleep(0.2)
    with pytest.raises(OutOfTimeError):
        context.check()
