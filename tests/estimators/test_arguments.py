"""Every argument is honoured or refused."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.utils.class_weight import compute_class_weight

from svmlab import SVC, SVCCV
from svmlab.backends import LowRank, Primal, Smo
from svmlab.kernels import KERNELS, Gaussian, Linear, Polynomial
from tests.support import blobs, kernel_matrix

X, y = blobs()
WEIGHTS = np.random.default_rng(0).integers(1, 4, len(y)) * (1.0 + y)


def scores(model, *weights):
    return model.fit(X, y, *weights).decision_function(X)


@pytest.mark.parametrize(
    ("options", "same"),
    [
        ({"kernel": Gaussian(), "gamma": 3}, {"gamma": 3}),
        ({"kernel": Polynomial(degree=2), "coef0": 1}, {"kernel": "poly", "degree": 2, "coef0": 1}),
        ({"backend": Smo(), "tol": 0.5}, {"tol": 0.5}),
        ({"backend": "lowrank", "tol": 1e-3}, {"backend": LowRank(tol=1e-3)}),
        ({"backend": LowRank(landmarks=30), "tol": 1e-2}, {"backend": LowRank(1e-2, None, 30)}),
        (svm.SVC().get_params(), {}),
    ],
)
def test_an_argument_reaches_its_kernel_or_backend(options, same):
    model = SVC(**options)
    assert np.array_equal(scores(model), scores(SVC(**same)))
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SVC(kernel=Gaussian(2), gamma=100), "gamma=100 contradicts"),
        (SVC(kernel=Linear(), gamma=100), "has no gamma"),
        (SVC(power=2), "has no power"),
        (SVC(backend=Smo(tol=0.1), tol=0.2), "tol=0.2 contradicts"),
        (SVC(kernel="linear", backend="primal", max_iter=5), "has no max_iter.*epochs"),
        (SVC(backend="dual_gradient", tol=0.1), "has no tol"),
        (SVC(kernel="linear", backend=Primal(regularization=1), C=5), "C and backend.regul"),
        (SVCCV(kernel="linear", gammas=[1]), "no gamma"),
        (SVCCV(Cs=[1], param_grid={"C": [2]}), "both give C"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_argument_that_cannot_apply_is_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y)


def test_a_search_keeps_the_gamma_of_a_given_kernel():
    assert SVCCV(kernel=Gaussian(0.3), Cs=[1], cv=2).fit(X, y).gamma_ == 0.3


def test_asking_for_pairs_that_a_strategy_lacks_warns():
    with pytest.warns(UserWarning, match="has no pairs"):
        SVC(strategy="ovr", decision_function_shape="ovo").fit(X, y)


@dataclass(frozen=True)
class Laplacian(Gaussian):
    def __call__(self, A, B):
        return np.exp(-self.gamma * cdist(A, B, "cityblock"))


class Squared(Linear):
    def __call__(self, A, B):
        return super().__call__(A, B) ** 2


@pytest.mark.parametrize("kernel", [Laplacian(0.3), Squared()], ids=str)
def test_a_subclass_of_a_built_in_kernel_is_trained_with_its_own_formula(kernel):
    ours = SVC(kernel=kernel, tol=1e-8)
    assert scores(ours) == pytest.approx(scores(svm.SVC(kernel=kernel, tol=1e-8)), abs=1e-3)
    with pytest.raises(ValueError, match="with a name"):
        ours.save("model.npz")


def test_a_built_in_kernels_name_cannot_be_taken():
    with pytest.raises(ValueError, match="rbf is built in"):
        type("Mine", (Gaussian,), {"name": "rbf"})


@pytest.mark.parametrize("name", ["linear", "rbf", "poly", "sigmoid", "triangular"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_built_in_kernel_can_be_called(name, layout):
    kernel = KERNELS[name]().fitted_to(X, np.ones(len(X)))
    expected = kernel_matrix(X[:7], X[7:], name, getattr(kernel, "gamma", 1))
    assert kernel(layout(X[:7]), layout(X[7:])) == pytest.approx(expected)


def test_balanced_class_weights_count_the_sample_weights():
    factors = compute_class_weight("balanced", classes=np.arange(3), y=y, sample_weight=WEIGHTS)
    ours = SVC(class_weight="balanced", gamma=0.2, tol=1e-8)
    theirs = svm.SVC(class_weight=dict(enumerate(factors)), gamma=0.2, tol=1e-8)
    assert scores(ours, WEIGHTS) == pytest.approx(scores(theirs, WEIGHTS), abs=1e-4)
    assert ours.class_weight_ == pytest.approx(factors)


def validation_score(scoring):
    return SVCCV(Cs=[1], gammas=[0.2], cv=2, scoring=scoring).fit(X, y, WEIGHTS).best_score_


def test_a_plain_function_scores_with_the_weights_if_it_takes_them():
    def weighted(model, X, y, sample_weight):
        return model.score(X, y, sample_weight)

    assert validation_score(weighted) == pytest.approx(validation_score(None))


@pytest.mark.parametrize(
    "scoring",
    [lambda model, X, y: model.score(X, y), make_scorer(lambda y, said: accuracy_score(y, said))],
)
def test_a_scorer_that_takes_no_weights_works_and_is_warned_of(scoring):
    with pytest.warns(UserWarning, match="scored unweighted"):
        assert 0.5 < validation_score(scoring) != validation_score(None)
