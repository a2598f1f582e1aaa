import warnings

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics import log_loss

from pipelines.prepared import prepared
from svmlab import SVC
from svmlab.multiclass import STRATEGIES
from tests.support import SHARED, blobs, needs_public_data

has_libsvm_probabilities = pytest.mark.skipif(
    "probability" not in svm.SVC().get_params(),
    reason="this scikit-learn has no probability option",
)


def libsvm_loss(X, y, T, truth, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return log_loss(
            truth, svm.SVC(probability=True, random_state=0, **options).fit(X, y).predict_proba(T)
        )


@has_libsvm_probabilities
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("classes", [2, 5])
def test_probabilities_are_about_as_good_as_libsvms(strategy, classes):
    X, y = blobs(3000, classes=classes, spread=1.5)
    model = SVC(strategy=strategy, probability=True).fit(X[:600], y[:600])
    chances = model.predict_proba(X[600:])
    assert chances.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(chances.argmax(axis=1), model.predict(X[600:]))
    allowance = 1.05 if strategy in ("ovo", "dag") else 1.2
    assert log_loss(y[600:], chances) < allowance * libsvm_loss(X[:600], y[:600], X[600:], y[600:])


def test_a_model_that_memorises_noise_is_not_confident():
    random = np.random.default_rng(0)
    X, y = random.standard_normal((600, 5)), random.integers(0, 2, 600)
    model = SVC(C=1000, gamma=1, probability=True).fit(X[:300], y[:300])
    assert model.predict_proba(X[300:]).max(axis=1).mean() < 0.6


@has_libsvm_probabilities
@needs_public_data
@pytest.mark.parametrize(("name", "gamma"), [("satimage", 1), ("letter", 4)])
def test_log_loss_on_public_data(name, gamma):
    X, y, T, truth = prepared(SHARED / "bench", name)
    ours = log_loss(truth, SVC(C=16, gamma=gamma, probability=True).fit(X, y).predict_proba(T))
    assert ours < 1.05 * libsvm_loss(X, y, T, truth, C=16, gamma=gamma)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("labels", [[0, 0, 1, 1, 2, 2], [0] * 9 + [1] * 9 + [2]])
def test_rare_classes_work_and_are_named(strategy, labels):
    y = np.array(["a", "b", "rare"])[labels]
    X = 5 * np.eye(3)[labels] + np.random.default_rng(0).normal(0, 0.1, (len(y), 3))
    with pytest.warns(UserWarning, match="rare"):
        model = SVC(strategy=strategy, probability=True, C=10).fit(X, y)
    chances = model.predict_proba(X)
    assert chances.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(model.classes_[chances.argmax(axis=1)], model.predict(X))
    assert model.score(X, y) > 0.9
