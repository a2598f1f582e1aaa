"""Properties of the exact solvers. SVMLAB_EXAMPLES=2000 turns these into a long campaign."""

import warnings

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn import svm

from svmlab import SVC, load
from svmlab.multiclass import STRATEGIES
from tests.support import blobs, kernel_matrix, violation

seeds = st.integers(0, 2**16)
problems = st.builds(blobs, st.integers(12, 70), st.integers(1, 6), st.integers(2, 4), seeds)
methods = st.sampled_from(
    [("smo", "rbf"), ("smo", "poly"), ("smo", "linear"), ("coordinate", "linear")]
)
symmetric = st.sampled_from(["ovo", "ovr", "weston_watkins", "crammer_singer"])
kernels = st.sampled_from(["rbf", "linear", "poly", "sigmoid", "triangular"])


def powers_of_ten(low, high):
    return st.integers(2 * low, 2 * high).map(lambda half: 10 ** (half / 2))


def quietly_fitted(model, *data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return model.fit(*data)


def mostly_converging(check):
    """A property of converged fits proves nothing if few converge, so those are counted."""

    def test():
        outcomes = []

        def converged(*models):
            outcomes.append(all(model.converged_ for model in models))
            return outcomes[-1]

        check(converged)
        assert np.mean(outcomes) >= 0.8, "too many fits did not converge, and went unchecked"

    return test


def exact(method, strategy):
    # A penalised intercept is unique. A free one can lie anywhere in an interval.
    return SVC(
        backend=method[0],
        kernel=method[1],
        coef0=1,
        strategy=strategy,
        intercept="penalized",
        tol=1e-8,
    )


@mostly_converging
@given(
    problems,
    methods,
    st.sampled_from(["ovo", "weston_watkins", "crammer_singer"]),
    st.sampled_from(["free", "penalized", "none"]),
    powers_of_ten(-3, 3),
    powers_of_ten(-3, 4),
)
def test_a_converged_result_meets_the_optimality_conditions(
    converged, data, method, strategy, intercept, scale, C
):
    X, y = data[0] * scale, data[1]
    model = SVC(
        backend=method[0],
        kernel=method[1],
        strategy=strategy,
        intercept=intercept,
        C=C,
        max_iter=300_000,
    )
    if converged(quietly_fitted(model, X, y)):
        assert violation(model, X, y) <= 1.001e-3
    assert np.isfinite(model.decision_function(X)).all()


@mostly_converging
@given(
    st.builds(blobs, st.integers(10, 300), st.integers(1, 20), st.just(2), seeds),
    kernels,
    powers_of_ten(-6, 6),
    powers_of_ten(-4, 6),
    st.sampled_from(["scale", 1.0]),
)
def test_never_worse_than_libsvm(converged, data, kernel, scale, C, gamma):
    X, y = data[0] * scale, data[1]
    ours = quietly_fitted(SVC(kernel=kernel, C=C, gamma=gamma, max_iter=300_000), X, y)
    assert np.isfinite(ours.decision_function(X)).all()
    if not converged(ours):
        return
    assert violation(ours, X, y) <= 1.001e-3
    if kernel != "sigmoid":  # which has many stationary points
        K = kernel_matrix(X, X, kernel, ours.gamma_ or 1)
        try:
            theirs = quietly_fitted(svm.SVC(kernel="precomputed", C=C, max_iter=300_000), K, y)
        except ValueError:  # LIBSVM's single-precision kernel overflowed
            return
        mine, other = (
            np.abs(m.dual_coef_).sum()
            - (m.dual_coef_ @ K[np.ix_(m.support_, m.support_)] @ m.dual_coef_.T).item() / 2
            for m in (ours, theirs)
        )
        assert mine >= other - 1e-4 * abs(other)


@mostly_converging
@given(problems, methods, symmetric, seeds)
@example(blobs(26, 1, 3, 181), ("smo", "poly"), "ovr", 1)
def test_permuting_rows_and_renaming_classes_changes_nothing(
    converged, data, method, strategy, seed
):
    X, y = data
    random = np.random.default_rng(seed)
    order, names = random.permutation(len(y)), random.permutation(y.max() + 1)
    before = quietly_fitted(exact(method, strategy), X, y)
    after = quietly_fitted(exact(method, strategy), X[order], names[y[order]])
    if not converged(before, after):
        return
    assert after.objective_ == pytest.approx(before.objective_, rel=1e-7)
    scores = after.decision_function(X + 0.1)
    scores = scores[:, names] if scores.ndim == 2 else scores * (1 - 2 * names[0])
    assert scores == pytest.approx(before.decision_function(X + 0.1), abs=1e-4)


@given(problems, st.sampled_from(["rbf", "triangular"]), powers_of_ten(0, 7))
def test_shifting_changes_nothing_for_distance_kernels(data, kernel, shift):
    X, y = data
    here, there = (
        quietly_fitted(
            SVC(kernel=kernel, gamma=0.5, tol=1e-7, decision_function_shape="ovo"), X + at, y
        )
        for at in (0, shift)
    )
    assert there.decision_function(X + shift) == pytest.approx(here.decision_function(X), abs=1e-4)


@mostly_converging
@given(problems, methods, symmetric, seeds)
def test_a_weight_equals_repetition(converged, data, method, strategy, seed):
    X, y = data
    counts = np.r_[np.ones(4, int), np.random.default_rng(seed).integers(0, 4, len(y) - 4)]
    weighted = quietly_fitted(exact(method, strategy), X, y, counts)
    repeated = quietly_fitted(exact(method, strategy), X.repeat(counts, axis=0), y.repeat(counts))
    if not converged(weighted, repeated):
        return
    assert weighted.decision_function(X + 0.1) == pytest.approx(
        repeated.decision_function(X + 0.1), abs=1e-4
    )


@given(problems, kernels, st.sampled_from(list(STRATEGIES)), st.booleans())
def test_saving_and_loading_changes_no_prediction(data, kernel, strategy, probability):
    X, y = data
    strategy = "ovo" if kernel == "triangular" else strategy
    model = quietly_fitted(SVC(kernel=kernel, strategy=strategy, probability=probability), X, y)
    model.save("model.npz")
    loaded = load("model.npz")
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert np.array_equal(loaded.decision_function(X), model.decision_function(X))
    assert not probability or np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
