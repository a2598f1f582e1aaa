import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmlab import SVC, SVCCV
from tests.support import blobs, kernel_matrix

X, y = blobs()


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [SVC(), SVC(kernel="linear", strategy="crammer_singer"), SVCCV(Cs=[1, 10], gammas=[0.1], cv=2)]
)
def test_scikit_learns_own_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        estimator.set_params(tol=1e-10)  # the check compares scores to 1e-7
    check(estimator)


def test_takes_scikit_learns_arguments_with_their_defaults():
    ours, theirs = SVC().get_params(), svm.SVC().get_params()
    differing = {key for key, value in theirs.items() if ours[key] != value}
    assert differing <= {"cache_size", "probability"}


def test_works_in_a_pipeline_under_grid_search():
    searches = [
        GridSearchCV(
            make_pipeline(StandardScaler(), kind(break_ties=True)), {"svc__C": [0.1, 1, 10]}
        ).fit(X, y)
        for kind in (SVC, svm.SVC)
    ]
    assert searches[0].cv_results_["mean_test_score"] == pytest.approx(
        searches[1].cv_results_["mean_test_score"]
    )


@pytest.mark.parametrize("strategy", ["ovo", "tree", "crammer_singer"])
def test_precomputed_and_callable_kernels_give_the_built_in_model(strategy):
    options, K = (
        {"strategy": strategy, "tol": 1e-8, "probability": True},
        kernel_matrix(X, X, gamma=0.2),
    )
    expected = SVC(gamma=0.2, **options).fit(X[:60], y[:60]).predict_proba(X[60:])
    given = SVC(kernel="precomputed", **options).fit(K[:60, :60], y[:60])
    function = SVC(kernel=lambda A, B: kernel_matrix(A, B, gamma=0.2), **options).fit(
        X[:60], y[:60]
    )
    assert given.predict_proba(K[60:, :60]) == pytest.approx(expected, abs=1e-3)
    assert function.predict_proba(X[60:]) == pytest.approx(expected, abs=1e-3)
    assert cross_val_score(SVC(kernel="precomputed"), K, y).mean() > 0.7


def test_a_precomputed_kernel_of_the_wrong_shape_shows_both_shapes():
    model = SVC(kernel="precomputed").fit(X @ X.T, y)
    with pytest.raises(
        ValueError, match=r"test rows by training rows, here \(5, 90\), not \(5, 5\)"
    ):
        model.predict(X[:5] @ X[:5].T)


def test_reordered_columns_raise():
    frame = pd.DataFrame(X, columns=list("abcd"))
    with pytest.raises(ValueError, match="same order"):
        SVC().fit(frame, y).predict(frame[list("badc")])


@pytest.mark.parametrize(
    "options",
    [
        {"C": 0},
        {"C": np.nan},
        {"gamma": -1},
        {"gamma": "scael"},
        {"kernel": "rfb"},
        {"tol": 0},
        {"strategy": 3},
        {"kernel": "poly", "degree": 1.5},
        {"intercept": "yes"},
        {"class_weight": {7: 1}},
        {"n_jobs": "all"},
        {"max_iter": -2},
    ],
    ids=str,
)
def test_bad_arguments_raise_value_error(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        SVC(**options).fit(X, y)


def test_survives_pickling_after_it_has_predicted():
    model = SVC().fit(X, y)
    before = model.predict(X)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), before)


def test_verbose_shows_a_progress_bar(capsys):
    SVC(verbose=True).fit(X, y)
    assert "fitting" in capsys.readouterr().err


def test_fitting_imports_no_pipeline_library():
    program = (
        "import sys, svmlab; svmlab.SVC().fit([[0], [1]], [0, 1]);"
        "print(*{'mlflow', 'hydra', 'cvxpy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"


@pytest.mark.parametrize("classes", [2, 5, 40])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_one_row_a_few_and_many_score_as_in_libsvm(kernel, classes):
    X, y = blobs(800, features=8, classes=classes)
    options = {"kernel": kernel, "tol": 1e-7, "decision_function_shape": "ovo"}
    ours, expected = SVC(**options).fit(X, y), svm.SVC(**options).fit(X, y).decision_function(X)
    for count in (1, 3, 800):
        assert ours.decision_function(X[:count]) == pytest.approx(expected[:count], abs=1e-4)
    assert [ours.predict(row[None])[0] for row in X[:200]] == ours.predict(X)[:200].tolist()


@pytest.mark.parametrize(
    ("cell", "cause"), [(np.nan, "NaN"), (-np.inf, "inf"), (1e200, "overflows")]
)
@pytest.mark.parametrize("count", [1, 3000])
def test_a_bad_cell_in_a_plain_array_is_refused(cell, cause, count):
    model, (rows, labels) = SVC().fit(*blobs()), blobs(3000)
    rows[count - 1, -1] = cell
    with pytest.raises(ValueError, match=cause):
        model.predict(rows[:count])
    with pytest.raises(ValueError, match=cause):
        SVC().fit(rows, labels)


def test_a_refit_on_an_array_forgets_the_names_of_a_frame():
    X, y = blobs()
    model = SVC().fit(pd.DataFrame(X).add_prefix("x"), y)
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X[:, :2], y), "feature_names_in_")
    assert model.n_features_in_ == 2
