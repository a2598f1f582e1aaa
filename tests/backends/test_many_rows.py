"""Past a chunk of rows, threads share the passes that choose a working set."""

import numpy as np
import pytest
from scipy import sparse

from svmlab import SVC
from svmlab.kernels import Linear
from svmlab.kernels.matrix import KernelMatrix
from svmlab.kernels.points import Points
from svmlab.runtime.threads import SHORTEST_CHUNK, open_context
from svmlab.solvers.kkt import check_kkt, check_kkt_in_parallel
from svmlab.solvers.working_set import WorkingSetSelector
from tests.support import blobs, kernel_matrix

ROWS = 7 * SHORTEST_CHUNK + 11


def random_state(outputs):
    random = np.random.default_rng(0)
    B, gradient = random.choice([0, 0.5, 1], (outputs, ROWS)), random.normal(size=(outputs, ROWS))
    return np.stack([B, gradient, np.zeros_like(B), np.ones_like(B)])


@pytest.mark.parametrize(("equalities", "outputs"), [(1, 1), (None, 1), (None, 3)])
def test_a_shared_kkt_check_is_the_same(equalities, outputs):
    state = random_state(outputs)
    with open_context(3) as context:
        np.testing.assert_equal(
            check_kkt_in_parallel(state, equalities, context), check_kkt(state, equalities)
        )


def test_the_most_violating_rows_are_chosen_once_from_any_chunk():
    state = random_state(1)
    violation, violations, _ = check_kkt(state, 1)
    K = KernelMatrix(Points.of(Linear(), np.zeros((ROWS, 1))), [])
    worst, previous = np.argsort(-violations)[:, :40], np.argsort(-violations[0])[:20].copy()
    with open_context(3) as context:
        selector = WorkingSetSelector(K, context)
        selector.chosen = previous
        chosen = selector.select(state, violations, violation)
    assert len(set(chosen)) == len(chosen) == 128 + np.sum(state[0, 0, previous] == 0.5)
    assert set(worst.ravel()) - set(previous) <= set(chosen)


def test_a_large_fit_is_optimal_and_the_same_on_any_number_of_threads():
    X, y = blobs(3 * SHORTEST_CHUNK, features=6, classes=2, spread=0.5)
    one, many = (SVC(gamma=0.1, n_jobs=threads).fit(X, y) for threads in (1, 5))
    assert np.array_equal(one.dual_coef_, many.dual_coef_)
    signs, alphas = 2 * y - 1, np.zeros(len(y))
    alphas[one.support_] = np.abs(one.dual_coef_[0])
    scores = kernel_matrix(X, one.support_vectors_, gamma=0.1) @ one.dual_coef_[0] + one.intercept_
    assert (signs * scores)[alphas < 1].min() >= 1 - one.tol
    assert (signs * scores)[alphas > 0].max() <= 1 + one.tol


def test_many_small_sparse_problems_are_the_same_on_any_number_of_threads():
    X, y = blobs(1500, features=80, classes=15, spread=2)
    X = sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < 0.1))
    one, many = (SVC(n_jobs=threads).fit(X, y) for threads in (1, 4))
    assert np.array_equal(one.decision_function(X), many.decision_function(X))
