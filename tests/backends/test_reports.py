"""What a fit says of itself is true."""

import numpy as np
import pytest
from sklearn import datasets, svm
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from svmlab import SVC
from svmlab.backends import CvxpyDual, DualGradient, Perceptron, Primal
from tests.support import blobs

IRIS = datasets.load_iris(return_X_y=True)


@pytest.mark.parametrize(
    ("backend", "C"),
    [
        (Primal(rate=1e-9), 1),
        (Primal(rate=1e-9), 1e-4),
        (Primal(rate=1e-9, batch_size=16, epochs=30), 1),
        (Primal(rate=1e-9, penalty="spectral"), 1),
        (Primal(rate=1e-9, regularization=0), 1),
        (Primal(epochs=10), 1),
        (DualGradient(steps=3), 1),
        (CvxpyDual(max_iter=2), 1),
        (Perceptron(epochs=3), 1),
    ],
    ids=str,
)
def test_steps_that_end_far_from_the_optimum_have_not_converged(backend, C):
    with pytest.warns(ConvergenceWarning):
        model = SVC(kernel="linear", backend=backend, C=C).fit(*IRIS)
    assert not model.converged_


@pytest.mark.parametrize(
    "backend",
    [Primal(), Primal(margin=3), Primal(regularization=0.1), Primal(penalty="spectral"), "cvxpy"],
    ids=str,
)
def test_steps_that_end_near_the_optimum_have_converged(backend):
    assert SVC(kernel="linear", backend=backend).fit(*IRIS).converged_


def test_cvxpy_says_when_rounding_keeps_it_from_the_optimum():
    X, y = blobs(40, 2, 2)
    with pytest.warns(ConvergenceWarning, match="not the optimum"):
        model = SVC(kernel="linear", backend="cvxpy", C=1e6).fit(100 * X, y)
    assert not model.converged_


def test_primal_has_about_libsvms_support_vectors():
    X, y = datasets.load_digits(return_X_y=True)
    X, y = scale(X)[y < 4], y[y < 4]
    ours = set(SVC(kernel="linear", backend="primal").fit(X, y).support_)
    theirs = set(svm.SVC(kernel="linear").fit(X, y).support_)
    assert len(ours & theirs) > 0.85 * len(ours | theirs)


def test_a_perceptrons_weights_are_made_of_its_support_vectors():
    model = SVC(kernel="linear", backend="perceptron", intercept="none")
    model.fit(*blobs(30, 50, 2, spread=10))
    shares = np.linalg.lstsq(model.support_vectors_.T, model.coef_[0])[0]
    assert np.abs(shares).min() > 0.99
    assert shares @ model.support_vectors_ == pytest.approx(model.coef_[0])


@pytest.mark.parametrize("strategy", ["ovo", "ovr", "weston_watkins", "crammer_singer"])
@pytest.mark.parametrize(
    ("data", "options"),
    [(blobs(60, 2000, spread=30), {"kernel": "linear"}), (blobs(300, 10), {"C": 1e6})],
    ids=["wide", "large C"],
)
def test_the_duality_gap_of_a_converged_fit_is_small_and_still_a_bound(data, options, strategy):
    model, exact = (SVC(strategy=strategy, tol=tol, **options).fit(*data) for tol in (1e-3, 1e-8))
    assert model.converged_
    assert 1 - model.objective_ / exact.objective_ <= model.duality_gap_ < 0.005


def test_a_badly_conditioned_joint_problem_converges_on_over_a_block_of_rows():
    X, y = blobs(2100, 2, 5, seed=1)
    assert SVC(kernel="linear", strategy="weston_watkins", C=100).fit(X, y).converged_


@pytest.mark.parametrize("strategy", ["crammer_singer", "weston_watkins"])
def test_joint_free_intercepts_agree_between_backends(strategy):
    X, y = load_iris(return_X_y=True)
    options = {"kernel": "linear", "C": 0.1, "strategy": strategy, "intercept": "free", "tol": 1e-6}
    ours, reference = (SVC(backend=name, **options).fit(X, y) for name in ("smo", "cvxpy"))
    assert ours.intercept_ == pytest.approx(reference.intercept_, abs=1e-3)
