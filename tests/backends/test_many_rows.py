"""Past a chunk of rows, threads share the passes that choose a working set."""

import numpy as np
import pytest

from svmlab import SVC
from svmlab.backends.dual.optimality import survey, survey_together
from svmlab.backends.dual.state import BOX, JOINT, PAIRS
from svmlab.backends.dual.working_set import select
from svmlab.team import SHORTEST_CHUNK, assemble
from tests.support import blobs, kernel_matrix

ROWS = 7 * SHORTEST_CHUNK + 11


def random_state(outputs):
    random = np.random.default_rng(0)
    B, gradient = random.choice([0, 0.5, 1], (outputs, ROWS)), random.normal(size=(outputs, ROWS))
    return np.stack([B, gradient, np.zeros_like(B), np.ones_like(B)])


@pytest.mark.parametrize(("geometry", "outputs"), [(PAIRS, 1), (BOX, 1), (JOINT, 3)])
def test_a_shared_survey_is_the_same(geometry, outputs):
    state = random_state(outputs)
    with assemble(3) as team:
        np.testing.assert_equal(survey_together(state, geometry, team), survey(state, geometry))


def test_the_most_urgent_rows_are_chosen_once_from_any_chunk():
    state = random_state(1)
    gap, urgency, _ = survey(state, PAIRS)
    worst, previous = np.argsort(-urgency)[:, :40], np.argsort(-urgency[0])[:20].copy()
    with assemble(3) as team:
        chosen = select(state, urgency, gap, previous, 128, 64, team)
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
