"""Speed, guarded by counting work and not seconds. Each bound is about 1.3 times today's count."""

import sys
import threading
from collections import Counter

import pytest
from sklearn.datasets import load_digits

import svmlab
from svmlab import SVC
from svmlab.runtime.threads import open_context
from svmlab.training import Examples, Recipe, fit, fit_path
from tests.support import blobs, violation

BUDGETS = {
    "many small pairs": ((3000, 10, 10), {}, 21e6, 23e3),
    "two large classes": ((12_000, 8, 2), {"C": 3}, 160e6, 20e3),
    "wide": ((5000, 150, 2), {}, 19e6, 6e3),
    "one shared kernel": ((1500, 10, 8), {"strategy": "ovr"}, 2.3e6, 10e3),
    "joint": ((3000, 10, 5), {"strategy": "crammer_singer"}, 34e6, 130e3),
    "linear": ((20_000, 20, 2), {"kernel": "linear", "C": 0.1}, 0, 2.3e6),
    "linear joint": (
        (4000, 20, 5),
        {"kernel": "linear", "strategy": "crammer_singer", "C": 0.03},
        0,
        1.2e6,
    ),
    "large C": ((600, 4, 2), {"C": 1e4}, 640e3, 200e3),  # rounding moves it from 50 to 140e3
    "little memory": ((6000, 100, 2), {"cache_size": 7}, 70e6, 9.5e3),
    "many tiny pairs": ((1200, 10, 40), {}, 2.9e6, 70e3),
}


@pytest.mark.parametrize("name", BUDGETS)
def test_the_work_stays_within_its_budget(name):
    shape, options, evaluations, steps = BUDGETS[name]
    model = SVC(n_jobs=1, **options).fit(*blobs(*shape, spread=shape[1] ** 0.5 / 1.5))
    assert model.converged_
    assert model.kernel_evaluations_ <= evaluations
    assert model.n_iter_.sum() <= steps


def python_calls(action):
    """How often each of the package's files is entered, in any thread."""
    calls = Counter()

    def count(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(svmlab.__path__[0]):
            calls[frame.f_code.co_filename] += 1

    action()  # compiling and importing are no part of it
    threading.setprofile(count)
    sys.setprofile(count)
    try:
        action()
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    return calls


def test_tiny_pairs_cost_few_calls_from_python():
    X, y = blobs(1200, features=10, classes=40)
    assert python_calls(lambda: SVC(n_jobs=1).fit(X, y)).total() < 780 / 3


def test_a_default_fit_passes_through_few_files():
    X, y = load_digits(return_X_y=True)
    assert len(python_calls(lambda: SVC().fit(X, y))) <= 20


def test_a_path_of_c_shares_its_kernel_and_stops_once_nothing_is_bounded():
    data = Examples.of(*blobs(600, features=10))
    with open_context(1) as context:
        path, single = (
            [*fit_path(Recipe(), [1, 4, 1e3, 1e4], data, context)],
            fit(Recipe(C=4), data, context),
        )
    assert path[-1].solutions.kernel_evaluations < 1.5 * single.solutions.kernel_evaluations
    assert path[-1].solutions.iterations.sum() == 0
    assert path[1].solutions.certificate.dual == pytest.approx(
        single.solutions.certificate.dual, rel=1e-5
    )


def test_pairs_with_few_support_vectors_compute_few_rows():
    X, y = blobs(3000, features=12, classes=4, spread=0.7)
    model = SVC(C=10).fit(X, y)
    assert violation(model, X, y) <= 1e-3
    assert model.kernel_evaluations_ < 0.15 * 6 * 1500**2


def test_wide_pairs_share_their_kernel_values():
    X, y = blobs(600, features=500, classes=12, spread=15)
    assert SVC().fit(X, y).kernel_evaluations_ < 0.7 * 600**2


def test_a_large_noisy_problem_computes_each_support_vectors_row_few_times():
    X, y = blobs(30_000, features=6, classes=2, spread=0.6, seed=1)
    model = SVC(C=10).fit(X, y)
    assert model.duality_gap_ < 1e-4
    assert model.kernel_evaluations_ < 2.9 * len(X) * len(model.support_)  # 3.3 from a cold start
