"""`backend=cuda` against the CPU's solver, LIBSVM and the optimality conditions.

Most of these need a GPU. `PYTHONPATH=tests/backends/emulated` runs the dense ones slowly without.
"""

import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from svmlab import SVC, SVCCV
from svmlab.backends import Cuda, Smo
from svmlab.features.preprocessing import Standardize
from svmlab.kernels import Gaussian
from svmlab.multiclass import STRATEGIES, Dag, OneVsRest
from svmlab.runtime.threads import open_context
from svmlab.training import Examples, Recipe
from svmlab.training.folds import k_fold
from svmlab.training.search import search
from tests.support import NO_GPU, ROOT, blobs, needs_gpu, violation

KERNELS = [
    {"kernel": "rbf", "gamma": 0.3},
    {"kernel": "linear"},
    {"kernel": "poly", "gamma": 0.2, "coef0": 1},
    {"kernel": "poly", "gamma": 0.05, "degree": 9, "coef0": 0.5},
    {"kernel": "sigmoid", "gamma": 0.01},
    {"kernel": "triangular"},
    {"kernel": "triangular", "power": 1.5},
]


@pytest.fixture
def on_gpu_alone(monkeypatch):
    """Fails if any problem is left for the CPU to finish, which would hide a fault."""
    finish = Smo._solve_each

    def fit(model, *data):
        def checked(backend, path, solved, *rest):
            assert solved.min() == len(path)
            finish(backend, path, solved, *rest)

        with monkeypatch.context() as patch:
            patch.setattr(Smo, "_solve_each", checked)
            return model.fit(*data)

    return fit


def assert_same_optimum(ours, theirs, X, rel=1e-5):
    assert ours.converged_
    assert ours.backend_ == "cuda"
    assert ours.objective_ == pytest.approx(theirs.objective_, rel=rel)
    assert np.mean(ours.predict(X) == theirs.predict(X)) >= 0.99


@needs_gpu
@pytest.mark.parametrize("tol", [1e-3, 1e-8])
@pytest.mark.parametrize("options", KERNELS, ids=str)
def test_each_kernel_meets_the_stopping_rule_in_double_precision(options, tol, on_gpu_alone):
    X, y = blobs(300, spread=1.5)
    model = on_gpu_alone(SVC(backend="cuda", tol=tol, **options), X, y)
    assert violation(model, X, y) <= tol
    assert_same_optimum(model, SVC(backend="smo", tol=tol, **options).fit(X, y), X, rel=tol / 50)


@needs_gpu
def test_it_is_libsvms_model_with_weights(on_gpu_alone):
    X, y = blobs(400, classes=4)
    weights = np.random.default_rng(0).uniform(0.1, 4, len(y))
    options = {"C": 3, "gamma": 0.4, "tol": 1e-7, "class_weight": {1: 5}}
    options["decision_function_shape"] = "ovo"
    ours = on_gpu_alone(SVC(backend="cuda", **options), X, y, weights)
    theirs = svm.SVC(**options).fit(X, y, weights)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-4)
    assert np.array_equal(ours.support_, theirs.support_)


@needs_gpu
@pytest.mark.parametrize("intercept", [None, "penalized", "none"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_strategy_reaches_the_cpus_optimum(strategy, intercept, on_gpu_alone):
    X, y = blobs(240, classes=4)
    options = {"strategy": strategy, "intercept": intercept, "C": 2, "class_weight": {0: 3}}
    ours = on_gpu_alone(SVC(backend="cuda", **options), X, y)
    assert_same_optimum(ours, SVC(**options).fit(X, y), X)
    assert ours.duality_gap_ < 1e-3


@needs_gpu
@pytest.mark.parametrize("memory_mb", [0.01, 1])
@pytest.mark.parametrize("tol", [1e-3, 1e-8])
@pytest.mark.parametrize("strategy", ["ovo", "crammer_singer"])
def test_a_small_budget_changes_nothing(strategy, tol, memory_mb, on_gpu_alone):
    X, y = blobs(600, classes=5)
    options = {"strategy": strategy, "tol": tol}
    model = on_gpu_alone(SVC(backend=Cuda(memory_mb=memory_mb), **options), X, y)
    assert violation(model, X, y) <= tol
    assert_same_optimum(model, SVC(**options).fit(X, y), X)


@needs_gpu
@pytest.mark.parametrize("classes", [2, 12])
@pytest.mark.parametrize("budget", [{"cache_size": 100}, {"backend": Cuda(memory_mb=100)}], ids=str)
def test_the_card_holds_little_past_the_budget_and_nothing_afterwards(budget, classes):
    import cupy

    class Peak(cupy.cuda.MemoryHook):
        name, held, most = "peak", 0, 0

        def malloc_postprocess(self, mem_size, **_):
            self.held += mem_size
            self.most = max(self.most, self.held)

        def free_postprocess(self, mem_size, **_):
            self.held -= mem_size

    X, y = blobs(20_000, features=10, classes=classes)  # K is 1,600 MB
    SVC(backend="cuda").fit(X[:500], y[:500])
    with Peak() as peak:
        model = SVC(**{"backend": "cuda"} | budget).fit(X, y)
    assert 2**20 < peak.most < 130 * 2**20
    assert peak.held == 0
    assert_same_optimum(model, SVC().fit(X, y), X)


@needs_gpu
@pytest.mark.parametrize("layout", [sparse.csr_array, np.asarray])
@pytest.mark.parametrize("memory_mb", [None, 0.01])
@pytest.mark.parametrize("options", KERNELS[:3] + KERNELS[5:6], ids=str)
def test_sparse_and_mostly_zero_rows(options, memory_mb, layout, on_gpu_alone):
    X, y = blobs(300, features=60)
    X = layout(X * (X > 2.2) * (np.arange(300) > 5)[:, None] / 3)
    model = on_gpu_alone(SVC(backend=Cuda(memory_mb=memory_mb), **options), X, y)
    assert_same_optimum(model, SVC(backend="smo", **options).fit(X, y), X)


@needs_gpu
@pytest.mark.parametrize(
    ("scale", "options"),
    [
        (1, {"C": 1e5, "gamma": 0.5}),
        (1, {"C": 1e6, "gamma": 1e-7}),
        (1, {"C": 1e-6}),
        (1e-20, {}),
        (1e20, {}),
        (np.r_[1e5, np.ones(119)][:, None], {"gamma": 0.5}),
    ],
    ids=["large C", "tiny gamma", "tiny C", "tiny rows", "huge rows", "an outlier"],
)
def test_rounding_does_not_pass_for_convergence(scale, options, on_gpu_alone):
    X, y = blobs(120)
    model = on_gpu_alone(SVC(backend="cuda", **options), X * scale, y)
    assert model.converged_
    assert violation(model, X * scale, y) <= 1e-3


@needs_gpu
def test_the_cpu_finishes_what_needs_newton_steps():
    X, y = load_breast_cancer(return_X_y=True)
    model = SVC(kernel="linear", backend="cuda").fit(X, y)
    assert_same_optimum(model, SVC(kernel="linear").fit(X, y), X)


@needs_gpu
def test_the_step_limit_is_kept_and_reported(on_gpu_alone):
    with pytest.warns(ConvergenceWarning, match="cuda reached its iteration limit on 3 of 3"):
        model = on_gpu_alone(SVC(backend="cuda", max_iter=7), *blobs(200))
    assert model.n_iter_.tolist() == [7, 7, 7]


@needs_gpu
@pytest.mark.parametrize("seed", range(30))
def test_random_problems_meet_the_optimality_conditions(seed):
    random = np.random.default_rng(seed)
    X, y = blobs(random.integers(8, 1500), random.integers(1, 40), random.integers(2, 7), seed, 3)
    X = X[np.minimum(np.arange(len(X)), random.integers(len(X) // 2, 2 * len(X)))] / 3  # copies
    options = {**KERNELS[seed % len(KERNELS)], "C": 10 ** random.uniform(-3, 2)}
    if options["kernel"] == "rbf":
        options["strategy"] = random.choice(["weston_watkins", "crammer_singer"])
    first, again = (SVC(backend="cuda", **options).fit(X, y) for _ in range(2))
    assert first.converged_
    assert violation(first, X, y) <= 1e-3
    assert np.array_equal(first.dual_coef_, again.dual_coef_)


def searched(backend, halving=False, rows=150, **options):
    X, y = blobs(rows, classes=4, spread=1.3)
    data = Examples.of(X, np.array(list("abcd"))[y], np.random.default_rng(0).integers(0, 4, rows))
    axes = {"C": [0.1, 1.0, 20.0], "gamma": [0.03, 0.5]}
    with open_context() as context:
        recipe, folds = Recipe(backend=backend, **options), k_fold(y, None, 3, seed=0)
        return search(recipe, data, axes, folds, context, halving=halving)


@needs_gpu
@pytest.mark.parametrize(
    "options",
    [
        *({"strategy": strategy()} for strategy in STRATEGIES.values()),
        {"strategy": Dag(order="reliability")},
        {"strategy": OneVsRest(resolve="margin")},
        {"scaling": Standardize(), "class_weight": "balanced"},
        {"class_weight": {"b": 0}},
        {"class_weight": {"a": 0, "b": 0}},
        {"probability": True},
        {"halving": True, "rows": 1500},
    ],
    ids=str,
)
def test_a_search_scores_as_the_cpus_does(options):
    ours, theirs = (searched(backend(tol=1e-7), **options) for backend in (Cuda, Smo))
    assert ours.scores == pytest.approx(theirs.scores, abs=1e-9)


@needs_gpu
@pytest.mark.parametrize("options", [{"memory_mb": 0.02}, {"max_iter": 0}], ids=str)
def test_a_search_within_limits(options):
    ours = searched(Cuda(tol=1e-7, **options))
    theirs = searched(Smo(tol=1e-7, max_iter=options.get("max_iter")))
    assert ours.scores == pytest.approx(theirs.scores, abs=1e-9)
    assert ours.notes == theirs.notes


@needs_gpu
@pytest.mark.parametrize("scoring", [None, "f1_macro"])
def test_the_default_grid_finds_the_cpus_best_score(scoring):
    X, y = load_digits(return_X_y=True)
    ours, theirs = (SVCCV(backend=name, scoring=scoring).fit(X, y) for name in ("cuda", "smo"))
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=0.002)


@needs_gpu
def test_a_model_predicts_where_there_is_no_gpu(tmp_path):
    X, y = blobs()
    model = SVC(backend="cuda").fit(X, y)
    model.save(tmp_path / "model.npz")
    (tmp_path / "pickled").write_bytes(pickle.dumps((model, X, model.predict(X))))
    code = (
        "import pathlib, pickle, sys, svmlab; sys.modules['cupy'] = None\n"
        "model, X, expected = pickle.loads(pathlib.Path('pickled').read_bytes())\n"
        "from svmlab.formats import read_model\n"
        "for one in model, read_model(pathlib.Path('model.npz')):\n"
        "    assert (one.predict(X) == expected).all()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@needs_gpu
def test_a_hidden_card_is_named():
    code = "from svmlab import SVC; SVC(backend='cuda').fit([[0], [1]], [0, 1])"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", code], env=hidden, capture_output=True, text=True)
    assert "backend=cuda finds no NVIDIA GPU" in done.stderr.splitlines()[-1]


@needs_gpu
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    check_estimator(SVC(backend="cuda", tol=1e-9))


@pytest.mark.parametrize("estimator", [SVC, SVCCV])
def test_without_cupy_one_line_says_what_to_install(estimator, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ValueError, match=r"^backend=cuda needs CuPy; install [^\n]*backend=auto$"):
        estimator(backend="cuda").fit(*blobs())


@dataclass(frozen=True)
class Own(Gaussian):
    def __call__(self, A, B):
        return A @ B.T


@pytest.mark.parametrize(
    "options",
    [{"kernel": Own()}, {"C": np.inf}, {"strategy": "crammer_singer", "intercept": "free"}],
    ids=str,
)
def test_what_it_cannot_do_is_refused_with_a_remedy_that_works(options):
    X, y = blobs(spread=0.1)
    with pytest.raises(ValueError, match=r"backend=cuda .*; use \w+=\w+$") as refusal:
        SVC(backend="cuda", **options).fit(X, y)
    key, value = str(refusal.value).rpartition("use ")[2].split("=")
    assert SVC(**options | {key: value}).fit(X, y).converged_


@pytest.mark.skipif(not (NO_GPU and shutil.which("g++")), reason="it needs g++, and no GPU")
def test_the_emulated_backend_still_fits_the_rest_of_the_code():
    code = "from tests.backends.test_cuda import emulated_checks; emulated_checks()"
    paths = os.pathsep.join(map(str, [ROOT / "tests/backends/emulated", *sys.path]))
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": paths}, check=True)


def emulated_checks():
    X, y = blobs(45)
    for strategy, memory_mb in product(["ovo", "crammer_singer"], [None, 0.001]):
        model = SVC(backend=Cuda(memory_mb=memory_mb), strategy=strategy).fit(X, y)
        assert model.converged_
        assert violation(model, X, y) <= 1e-3
    grid = {"Cs": [0.1, 1], "gammas": [0.1, 1], "cv": 2}
    ours, theirs = (SVCCV(backend=name, **grid).fit(X, y).cv_results_ for name in ("cuda", "smo"))
    assert np.array_equal(ours["mean_test_score"], theirs["mean_test_score"])
