import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.preprocessing import scale

from svmlab import SVC
from svmlab.backends import DualGradient, LowRank, Primal
from svmlab.backends.primal import GRADIENTS, PENALTIES, batches, numerical_gradient
from tests.support import blobs


@pytest.mark.parametrize("form", ["loops", "numerical"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_three_gradients_agree(form, classes, layout):
    X, y = blobs(30, classes=classes)
    targets = np.eye(3)[y] if classes == 3 else 2.0 * y[:, None] - 1
    random = np.random.default_rng(0)
    arguments = (
        random.standard_normal((4, targets.shape[1])),
        layout(X),
        targets,
        random.random(30),
        1.5,
    )
    loss, gradient = GRADIENTS[form](*arguments)
    assert loss == pytest.approx(GRADIENTS["vectorized"](*arguments)[0])
    assert gradient == pytest.approx(GRADIENTS["vectorized"](*arguments)[1], abs=1e-6)


@pytest.mark.parametrize("penalty", PENALTIES.values())
def test_penalties_have_the_gradient_that_they_claim(penalty):
    W = np.random.default_rng(0).standard_normal((4, 3))
    assert penalty(W)[1] == pytest.approx(numerical_gradient(lambda V: penalty(V)[0], W), abs=1e-4)


def test_the_numerical_gradient_takes_any_shape():
    point = np.arange(24).reshape(2, 3, 4)
    assert numerical_gradient(lambda x: (x**2).sum(), point) == pytest.approx(2 * point, abs=1e-3)


def test_batches_cover_every_row_and_keep_a_short_last_one():
    shuffled = list(batches(10, 4, True, np.random.default_rng(0)))
    assert list(map(len, shuffled)) == [4, 4, 2]
    assert sorted(np.concatenate(shuffled)) == list(range(10)) != np.concatenate(shuffled).tolist()
    assert np.concatenate(list(batches(10, 4, False, None))).tolist() == list(range(10))


@pytest.mark.parametrize("name", ["digits", "iris", "wine", "breast_cancer"])
@pytest.mark.parametrize("strategy", ["ovr", "weston_watkins"])
def test_primal_defaults_come_close_to_the_exact_model(name, strategy):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X = scale(X)
    ours, exact = (
        SVC(kernel="linear", strategy=strategy, backend=b).fit(X, y) for b in ("primal", "auto")
    )
    assert np.mean(ours.predict(X) == exact.predict(X)) > 0.985


@pytest.mark.parametrize("strategy", ["ovo", "weston_watkins"])
def test_the_given_lambda_is_the_one_that_is_used(strategy):
    X, y = blobs(100, classes=2)
    ours = SVC(kernel="linear", strategy=strategy, backend=Primal(regularization=0.25)).fit(X, y)
    exact = SVC(kernel="linear", strategy=strategy, C=1 / (2 * 0.25 * 100), tol=1e-6).fit(X, y)
    assert ours.coef_ == pytest.approx(exact.coef_, abs=5e-3)


def test_a_wider_margin_only_rescales_the_problem():
    X, y = blobs(100, classes=2)
    wide = SVC(kernel="linear", C=2, backend=Primal(margin=2)).fit(X, y)
    assert wide.coef_ == pytest.approx(2 * SVC(kernel="linear", C=1).fit(X, y).coef_, abs=0.05)


def test_dual_gradient_approaches_the_optimum():
    X, y = blobs(150)
    ours = SVC(backend="dual_gradient").fit(X, y)
    assert ours.objective_ == pytest.approx(
        SVC(intercept="penalized").fit(X, y).objective_, rel=0.01
    )


@pytest.mark.parametrize(
    ("kernel", "backend"), [("linear", Primal(rate=1e6)), ("rbf", DualGradient(rate=1e3))]
)
def test_a_rate_that_diverges_is_named(kernel, backend):
    with pytest.raises(ValueError, match=r"backend\.rate="):
        SVC(kernel=kernel, backend=backend).fit(*blobs())


def test_perceptrons_separate_with_different_lines():
    X, y = blobs(60, classes=2, spread=0.3)
    models = [
        SVC(kernel="linear", backend="perceptron", random_state=seed).fit(X, y) for seed in (0, 1)
    ]
    assert [model.score(X, y) for model in models] == [1, 1]
    assert not np.allclose(models[0].coef_, models[1].coef_)


@pytest.mark.parametrize("strategy", ["ovo", "crammer_singer"])
def test_lowrank_with_every_row_as_a_landmark_is_exact(strategy):
    X, y = blobs(120)
    ours = SVC(strategy=strategy, backend=LowRank(tol=1e-4, landmarks=120)).fit(X, y)
    exact = SVC(strategy=strategy, intercept="penalized", tol=1e-4).fit(X, y)
    assert ours.decision_function(X) == pytest.approx(exact.decision_function(X), abs=5e-3)


def test_lowrank_with_few_landmarks_is_nearly_as_accurate():
    X, y = blobs(6000)
    ours = SVC(backend=LowRank(landmarks=60)).fit(X[:4000], y[:4000])
    assert (
        ours.score(X[4000:], y[4000:])
        > SVC().fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) - 0.01
    )
