"""Small problems are solved in one compiled call. That must change no result."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from svmlab import SVC
from svmlab.backends import Smo
from svmlab.kernels import Gaussian, Linear, Polynomial, Triangular
from svmlab.multiclass import Dag, Ecoc, OneVsOne, OneVsRest, Tree
from svmlab.runtime.threads import open_context
from svmlab.training import Examples, Recipe, fit, fit_path
from tests.support import blobs, violation


class OneByOne(Smo):
    """A backend with a `solve` of its own is given each problem alone."""

    def solve(self, problem, start, context):
        return super().solve(problem, start, context)


def uneven(counts, features=4):
    y = np.repeat(np.arange(len(counts)), counts)
    random = np.random.default_rng(0)
    X = random.standard_normal((len(counts), features))[y] + random.standard_normal(
        (len(y), features)
    )
    order = random.permutation(len(y))
    return X[order], y[order]


@pytest.mark.parametrize(
    "strategy",
    [OneVsOne(), Dag("reliability"), OneVsRest("margin", True), Tree(), Ecoc()],
    ids=lambda s: s.name,
)
@pytest.mark.parametrize(
    ("kernel", "intercept"),
    [
        (Gaussian(), "free"),
        (Linear(), "free"),
        (Linear(), "penalized"),
        (Polynomial(coef0=1), "none"),
        (Triangular(), "free"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_batch_gives_what_its_problems_give_alone(strategy, kernel, intercept):
    X, y = uneven([30, 1, 55, 12, 40])
    data = Examples.of(X, y, np.random.default_rng(1).uniform(0.5, 2, len(y)))
    with open_context() as context:
        together, alone = (
            fit(Recipe(kernel, backend(1e-7), strategy, intercept=intercept), data, context)
            for backend in (Smo, OneByOne)
        )
    assert together.solutions.converged
    assert together.model.class_scores(X) == pytest.approx(alone.model.class_scores(X), abs=1e-4)
    assert together.solutions.certificate.primal == pytest.approx(
        alone.solutions.certificate.primal
    )
    if strategy.name != "ecoc":  # some of its splits have w = 0, and so no geometric margin
        assert together.margins.geometric == pytest.approx(alone.margins.geometric, abs=1e-3)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_large_and_small_pairs_in_one_fit_match_libsvm(layout):
    X, y = uneven([8, 20, 1500, 3, 15, 900, 30])
    ours, theirs = SVC(tol=1e-6).fit(layout(X), y), svm.SVC(tol=1e-6).fit(X, y)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-4)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert violation(ours, X, y) <= 1e-6


@pytest.mark.parametrize("C", [0.01, 30, 1e5])
def test_each_problem_meets_the_tolerance_in_double_precision(C):
    X, y = blobs(240, classes=8)
    model = SVC(C=C, gamma=0.2, tol=1e-4).fit(X, y)
    assert model.converged_
    assert violation(model, X, y) <= 1e-4


def test_a_path_of_c_skips_only_the_problems_that_are_final():
    X, y = blobs(120, features=2, classes=4, spread=2)
    X[y == 0] += 50  # no coefficient of its pairs reaches a large C
    data, recipe = Examples.of(X, y), Recipe(Gaussian(0.3), Smo(1e-6))
    with open_context() as context:
        *_, last = fit_path(recipe, [0.1, 20, 40], data, context)
        fresh = fit(recipe.at(40), data, context)
    assert (last.solutions.iterations > 0).tolist() == [False] * 3 + [True] * 3
    assert last.model.scores(X) == pytest.approx(fresh.model.scores(X), abs=1e-4)


def test_the_step_limit_and_its_warning_count_each_problem():
    X, y = uneven([1, 1, 60, 60])
    with pytest.warns(ConvergenceWarning, match="on 5 of 6 problems"):
        model = SVC(C=100, max_iter=3).fit(X, y)
    assert model.n_iter_.tolist() == [1, 3, 3, 3, 3, 3]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("features", "classes", "spread"),
    [(12, 3, 0.6), (12, 3, 4), (12, 10, 3), (600, 8, 12)],
    ids=["in chunks", "chunks given up", "no chunks after a trial", "from one K"],
)
def test_each_way_of_getting_the_blocks_matches_libsvm(features, classes, spread, layout):
    X, y = blobs(130 * classes, features, classes, spread=spread)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    options = {"C": 3, "gamma": 0.5 / X.var() / features, "decision_function_shape": "ovo"}
    ours = SVC(**options).fit(layout(X), y, weights)
    theirs = svm.SVC(**options).fit(X, y, weights)
    assert ours.decision_function(X[:99]) == pytest.approx(
        theirs.decision_function(X[:99]), abs=5e-3
    )
    assert np.array_equal(
        SVC(n_jobs=1, **options).fit(layout(X), y, weights).dual_coef_, ours.dual_coef_
    )


def test_the_intercept_is_central_when_every_coefficient_is_at_c():
    """Balanced weights have equal sums but for rounding, which must not leave one row free."""
    for seed in range(20):
        X, y = blobs(45, classes=2, seed=seed)
        y[: seed % 7] = 0
        model = SVC(C=1e-3, class_weight="balanced").fit(X, y)
        scores = model.decision_function(X)
        assert scores[y == 1].max() == pytest.approx(-scores[y == 0].min(), abs=1e-7)
