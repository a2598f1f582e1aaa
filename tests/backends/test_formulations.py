"""LIBSVM's five formulations, and the squared hinge, are each a few lines over one `Problem`."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import svm

from svmlab.backends import Coordinate, CvxpyDual, Smo
from svmlab.kernels import Gaussian, Linear
from svmlab.kernels.matrix import KernelMatrix
from svmlab.kernels.points import Points
from svmlab.problem import Constraint, Hinge, Problem, Status, certify, classification
from svmlab.runtime.threads import open_context
from tests.support import blobs

C, NU, EPSILON, GAMMA = 2.0, 0.4, 0.1, 0.3


def gram(X, times=1):
    return KernelMatrix(Points.of(Gaussian(GAMMA), X).at(np.tile(np.arange(len(X)), times)), [])


def filled(total, bounds):
    """LIBSVM's start: the first coefficients at their bounds, until they reach the total."""
    return (total - (bounds.cumsum() - bounds)).clip(0, bounds)


def c_svc(X, y):
    return classification(gram(X), Hinge(), np.sign(y)[None], np.full(len(y), C), "free")


def nu_svc(X, y):
    box = c_svc(X, y).scaled(1 / C)
    start = filled(NU * len(y) / 2, box.upper[0]) - filled(NU * len(y) / 2, -box.lower[0])
    return replace(
        box, targets=0 * box.targets, constraint=Constraint.SUM_OF_EACH_SIGN, initial=start[None]
    )


def one_class(X, y):
    zeros, ones = np.zeros((1, len(X))), np.ones((1, len(X)))
    start = filled(NU * len(X), ones[0])[None]
    return Problem(gram(X), zeros, zeros, ones, Constraint.SUM, Hinge(), initial=start)


def epsilon_svr(X, y, epsilon=EPSILON):
    upper = np.repeat([C, 0.0], len(y))[None]
    return Problem(
        gram(X, 2), np.r_[y - epsilon, y + epsilon][None], upper - C, upper, Constraint.SUM, Hinge()
    )


def nu_svr(X, y):
    half = filled(C * NU * len(y) / 2, np.full(len(y), C))
    return replace(
        epsilon_svr(X, y, 0),
        constraint=Constraint.SUM_OF_EACH_SIGN,
        initial=np.r_[half, -half][None],
    )


def squared_hinge(X, y):
    K = KernelMatrix(Points.of(Linear(), X, "penalized"), [])
    hard = classification(K, Hinge(), np.sign(y)[None], np.full(len(y), np.inf), "penalized")
    return replace(hard, diagonal=np.full(len(y), 1 / (2 * C)))


def data(rows):
    X, labels = blobs(rows, classes=2, spread=1.5)
    return X, (2 * labels - 1) * (1 + np.abs(X[:, 0]) / 4)


def solved(backend, problem, memory_mb=1000):
    with open_context(memory_mb=memory_mb) as context:
        solution = backend.solve(problem, None, context)
    assert solution.status is Status.CONVERGED
    primal, dual, _ = certify(problem, solution)
    assert -1e-7 < (primal - dual) / abs(dual) < 1e-4
    return solution


CASES = [(CvxpyDual(), 60, 1000), (Smo(1e-6), 300, 1000), (Smo(1e-6), 700, 0.5)]
IDS = ["cvxpy", "one block", "working sets"]


@pytest.mark.parametrize(("backend", "rows", "memory_mb"), CASES, ids=IDS)
@pytest.mark.parametrize(
    ("formulation", "reference"),
    [
        (c_svc, svm.SVC(C=C)),
        (nu_svc, svm.NuSVC(nu=NU)),
        (one_class, svm.OneClassSVM(nu=NU)),
        (epsilon_svr, svm.SVR(C=C, epsilon=EPSILON)),
        (nu_svr, svm.NuSVR(C=C, nu=NU)),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_each_formulation_has_libsvms_solution(formulation, reference, backend, rows, memory_mb):
    X, y = data(rows)
    problem = formulation(X, y)
    solution, is_regression = solved(backend, problem, memory_mb), len(problem.gram) > rows
    reference.set_params(gamma=GAMMA, tol=1e-8).fit(X, y if is_regression else np.sign(y))
    scores = solution.coefficients[0] @ Gaussian(GAMMA)(X[problem.gram.points.rows], X)
    scores += solution.intercept.mean()
    if formulation is nu_svc:  # LIBSVM scales its margin to 1
        scores /= np.ptp(solution.intercept) / 2
    expected = reference.predict(X) if is_regression else reference.decision_function(X)
    assert scores == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("backend", "rows", "memory_mb"),
    [*CASES, (Coordinate(1e-6), 3000, 1000)],
    ids=[*IDS, "coordinate"],
)
def test_the_squared_hinge_has_liblinears_solution(backend, rows, memory_mb):
    X, y = data(rows)
    expected = svm.LinearSVC(C=C, tol=1e-10).fit(X, np.sign(y)).decision_function(X)
    assert solved(backend, squared_hinge(X, y), memory_mb).scores[0] == pytest.approx(
        expected, abs=1e-4
    )
