import os
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_wine

from svmlab import SVC
from tests.support import blobs, violation

CONVEX = {
    "linear": {},
    "rbf": {"gamma": 0.3},
    "poly": {"gamma": 0.3, "degree": 2, "coef0": 1},
    "triangular": {},
}
LOSSES = ["ovo", "weston_watkins", "crammer_singer"]
TABLE = [
    (backend, kernel, strategy, intercept)
    for backend, kernels in (("smo", CONVEX), ("coordinate", ["linear"]))
    for kernel in kernels
    for strategy in LOSSES
    for intercept in ("free", "penalized", "none")
    if kernel != "triangular" or (strategy, intercept) == ("ovo", "free")
]


@pytest.mark.parametrize(("backend", "kernel", "strategy", "intercept"), TABLE)
@pytest.mark.parametrize("weighted", [False, True])
def test_reaches_cvxpys_optimum(backend, kernel, strategy, intercept, weighted):
    X, y = blobs(60)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y)) if weighted else None
    options = {
        "kernel": kernel,
        "strategy": strategy,
        "intercept": intercept,
        "C": 2,
        **CONVEX[kernel],
    }
    options["class_weight"] = {0: 2} if weighted else None
    reference = SVC(backend="cvxpy", **options).fit(X, y, weights)
    model = SVC(backend=backend, tol=1e-6, **options).fit(X, y, weights)
    assert model.converged_
    assert model.objective_ == pytest.approx(reference.objective_, rel=1e-6)
    assert max(model.duality_gap_, reference.duality_gap_) < 1e-4
    assert np.array_equal(model.predict(X + 0.1), reference.predict(X + 0.1))


@pytest.mark.parametrize("strategy", LOSSES[1:])
@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
def test_the_joint_dual_is_the_dual_of_the_textbook_primal(strategy, intercept):
    X, y = blobs(45)
    own, W, b = np.eye(3)[y], cp.Variable((4, 3)), cp.Variable((1, 3))
    scores = X @ W + (intercept != "none") * np.ones((45, 1)) @ b
    shortfall = cp.pos(
        scores + 1 - own - cp.sum(cp.multiply(own, scores), axis=1, keepdims=True) @ np.ones((1, 3))
    )
    loss = cp.sum(shortfall if strategy == "weston_watkins" else cp.max(shortfall, axis=1))
    penalty = cp.sum_squares(W) + (intercept == "penalized") * cp.sum_squares(b)
    optimum = cp.Problem(cp.Minimize(penalty / 2 + 0.5 * loss)).solve(cp.CLARABEL)
    model = SVC(kernel="linear", C=0.5, strategy=strategy, intercept=intercept, tol=1e-7).fit(X, y)
    assert model.objective_ == pytest.approx(optimum, rel=1e-6)
    assert model.coef_ == pytest.approx(W.value.T, abs=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("classes", [2, 4])
def test_matches_libsvm_attribute_for_attribute(kernel, classes):
    X, y = blobs(120, features=8, classes=classes, spread=2)
    options = {"kernel": kernel, "tol": 1e-8, "gamma": 0.002 if kernel == "sigmoid" else "scale"}
    ours, theirs = SVC(**options).fit(X, y), svm.SVC(**options).fit(X, y)
    assert np.array_equal(ours.support_, theirs.support_)
    assert np.array_equal(ours.n_support_, theirs.n_support_)
    assert np.array_equal(ours.support_vectors_, theirs.support_vectors_)
    assert ours.dual_coef_ == pytest.approx(theirs.dual_coef_, abs=1e-3)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-4)
    for shape in ("ovo", "ovr"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-4)
    if kernel == "linear":
        assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-4)


@pytest.mark.parametrize("strategy", LOSSES)
@pytest.mark.parametrize(("kernel", "features"), [("rbf", 5), ("rbf", 100), ("linear", 5)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_small_memory_budget_changes_no_optimum(strategy, kernel, features, layout):
    X, y = blobs(900, features, spread=features**0.5 / 2)
    options = {"kernel": kernel, "strategy": strategy, "backend": "smo", "C": 0.3}
    tight = SVC(cache_size=0.5, **options).fit(layout(X), y)
    assert tight.converged_
    assert violation(tight, X, y) <= 1e-3
    assert tight.objective_ == pytest.approx(SVC(**options).fit(X, y).objective_, rel=1e-4)


@pytest.mark.parametrize("backend", ["smo", "cvxpy"])
@pytest.mark.parametrize("strategy", LOSSES)
def test_the_hard_margin_leaves_no_slack(backend, strategy):
    X, y = blobs(45, spread=0.2)
    hard = SVC(kernel="linear", C=np.inf, backend=backend, strategy=strategy, tol=1e-7).fit(X, y)
    stiff = SVC(kernel="linear", C=1e5, strategy=strategy, tol=1e-7).fit(X, y)
    assert hard.coef_ == pytest.approx(stiff.coef_, abs=1e-4)


def test_auto_takes_coordinate_descent_for_large_linear_problems_only():
    X, y = blobs(5000, classes=2)
    large = SVC(kernel="linear").fit(X, y)
    assert (large.backend_, SVC().fit(X[:50], y[:50]).backend_) == ("coordinate", "smo")
    assert large.objective_ == pytest.approx(
        SVC(kernel="linear", backend="smo").fit(X, y).objective_, rel=1e-5
    )


@pytest.mark.parametrize("strategy", LOSSES)
def test_multipliers_leave_coefficients_that_hold_far_from_the_origin(
    strategy,
):
    X, y = blobs(300, features=20, spread=3)
    model = SVC(kernel="linear", backend="coordinate", strategy=strategy, intercept="free")
    assert violation(model.fit(X + 100, y), X + 100, y) <= 1e-3


@pytest.mark.parametrize("backend", ["smo", "coordinate"])
@pytest.mark.parametrize("strategy", ["crammer_singer", "weston_watkins"])
def test_rows_of_zeros_keep_their_coefficients_feasible(backend, strategy):
    X, y = blobs(120, classes=12)
    X[::5] = 0
    model = SVC(kernel="linear", backend=backend, strategy=strategy, intercept="none", C=0.1)
    assert violation(model.fit(X, y), X, y) <= 1e-3


def test_coefficients_that_are_all_at_bounds_still_sum_to_zero():
    X, y = blobs(96, features=8, classes=12)
    model = SVC(kernel="linear", backend="coordinate", C=0.01).fit(X + 1000, y)
    assert violation(model, X + 1000, y) <= 1e-3


@pytest.mark.parametrize("backend", ["smo", "coordinate"])
@pytest.mark.parametrize("strategy", LOSSES)
@pytest.mark.parametrize("intercept", ["free", "none"])
@pytest.mark.filterwarnings("ignore:cvxpy stalled")  # it still gets the objective's first digits
def test_unscaled_features_reach_cvxpys_optimum_in_few_steps(backend, strategy, intercept):
    """Single steps alone take millions here."""
    X, y = load_wine(return_X_y=True)
    options = {"kernel": "linear", "C": 10, "strategy": strategy, "intercept": intercept}
    model = SVC(backend=backend, max_iter=200_000, tol=1e-5, **options).fit(X[::2], y[::2])
    reference = SVC(backend="cvxpy", **options).fit(X[::2], y[::2])
    assert model.converged_
    assert violation(model, X[::2], y[::2]) <= 1.001e-5
    assert model.objective_ == pytest.approx(reference.objective_, rel=1e-4)


def test_a_pair_step_stays_in_its_block_when_the_gap_is_too_small_to_hold():
    """As plain Python, a read out of bounds is an error."""
    program = """
import numpy as np
from svmlab.solvers.smo import pair_steps
K = np.eye(2, 32, dtype=np.float32)
state = np.array([[[0, 0]], [[1e-60, -1e-60]], [[0, -1]], [[1, 0]]])
print(pair_steps(K, state, 1, 0, 0.0, 10, 0))
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == b"0\n"
