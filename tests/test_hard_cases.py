"""Inputs that break other SVM tools, through the estimator."""

import os
import signal
import threading
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

from svmlab import SVC, SVCCV
from svmlab.features.preprocessing import MinMax, Preprocessor, Standardize
from tests.support import SHARED, blobs, needs_public_data, violation

IRIS, SPECIES = load_iris(return_X_y=True)
EXACT = [
    {"backend": "smo"},
    {"backend": "cvxpy"},
    {"backend": "coordinate", "kernel": "linear"},
    {"strategy": "crammer_singer"},
]
EVERY = [
    *EXACT,
    {"backend": "dual_gradient"},
    {"backend": "lowrank"},
    *({"backend": name, "kernel": "linear"} for name in ("primal", "perceptron")),
]
exact_solvers = pytest.mark.parametrize("options", EXACT, ids=str)
every_backend = pytest.mark.parametrize("options", EVERY, ids=str)
may_not_converge = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("strategy", ["ovo", "crammer_singer"])
def test_a_hopeless_polynomial_stops_and_names_scaling(strategy):
    X, y = np.linspace(45, 55, 60)[:, None], np.arange(60) % 2
    with pytest.warns(ConvergenceWarning, match="scale the features"):
        model = SVC(kernel="poly", degree=4, gamma=1, C=100, strategy=strategy).fit(X, y)
    assert not model.converged_
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("backend", ["smo", "coordinate"])
def test_large_random_points_give_the_optimum_or_a_warning(backend):
    random = np.random.default_rng(0)
    X, y = 1000 * random.standard_normal((300, 2)), random.integers(0, 2, 300)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        model = SVC(kernel="linear", C=100, backend=backend).fit(X, y)
    assert violation(model, X, y) < 2e-3 if model.converged_ else "scale" in str(said[0].message)


@pytest.mark.parametrize("backend", ["smo", "cvxpy", "dual_gradient", "lowrank"])
def test_overflow_is_an_error(backend):
    with pytest.raises(ValueError, match="overflows"):
        SVC(kernel="poly", degree=200, gamma=10, backend=backend).fit(IRIS, SPECIES)


@every_backend
@may_not_converge
@pytest.mark.parametrize(
    "X",
    [
        np.tile(IRIS[:10], (2, 1)),
        np.ones((20, 3)),
        np.zeros((20, 3)),
        np.c_[IRIS[:20], np.full(20, 7.0)],
    ],
    ids=["contradictory", "equal", "zero", "constant column"],
)
def test_degenerate_rows_give_a_finite_model(options, X):
    assert np.isfinite(SVC(**options).fit(X, np.arange(20) // 10).decision_function(X)).all()


@pytest.mark.parametrize(
    "options", [{"kernel": "sigmoid", "gamma": 0.03}, {"kernel": "triangular", "power": 3}], ids=str
)
def test_indefinite_kernels_claim_no_gap_and_cvxpy_names_smo(options):
    model = SVC(**options).fit(IRIS, SPECIES)
    assert model.duality_gap_ is None
    assert violation(model, IRIS, SPECIES) <= 1e-3
    with pytest.raises(ValueError, match="backend=smo"):
        SVC(backend="cvxpy", **options).fit(IRIS, SPECIES)


@pytest.mark.parametrize(
    "options",
    [{}, {"backend": "cvxpy"}, {"strategy": "crammer_singer"}, {"intercept": "none"}],
    ids=str,
)
def test_the_hard_margin_says_that_overlapping_classes_are_not_separable(options):
    with pytest.raises(ValueError, match="not separable"):
        SVC(kernel="linear", C=np.inf, **options).fit(IRIS, SPECIES)


@pytest.mark.parametrize("classes", [2, 4])
def test_ctrl_c_returns_within_a_second_and_stops_the_workers(classes):
    X, y = blobs(120_000, features=30, classes=classes, spread=30)
    SVC().fit(X[:5000], y[:5000])
    sent = []
    threading.Timer(
        0.7, lambda: (sent.append(time.monotonic()), os.kill(os.getpid(), signal.SIGINT))
    ).start()
    with pytest.raises(KeyboardInterrupt):
        SVC(C=1000).fit(X, y)
    assert time.monotonic() - sent[0] < 1
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("svmlab")]


@pytest.mark.parametrize(
    "options",
    [{}, {"backend": "cvxpy"}, {"kernel": "linear"}, {"strategy": "weston_watkins"}],
    ids=str,
)
def test_a_huge_offset_changes_nothing(options):
    plain, shifted = (
        SVC(gamma=0.5, **options).fit(IRIS + at, SPECIES).predict(IRIS + at) for at in (0, 1e8)
    )
    assert np.array_equal(plain, shifted)
    assert options or np.mean(shifted == SPECIES) == 0.98


@needs_public_data
@pytest.mark.filterwarnings("ignore:.*nearly the identity")
def test_raw_adult_fits_as_in_libsvm():
    with np.load(SHARED / "bench" / "adult.npz") as file:
        X, y = file["X_train"][:3000], file["y_train"][:3000]
    assert SVC(gamma=0.1).fit(X, y).score(X, y) == pytest.approx(0.9993, abs=1e-4)


@pytest.mark.parametrize("rows", [50, 130, 700, 1990])
def test_a_hard_margin_under_an_indefinite_kernel_is_refused(rows):
    """Its dual is unbounded, and the gradient must not overflow on the way to showing that."""
    X, y = blobs(rows, features=8, classes=2, spread=3)
    with pytest.raises(ValueError, match="not separable"):
        SVC(kernel="sigmoid", C=np.inf).fit(X, y)


def test_a_kernel_that_is_nearly_the_identity_is_reported():
    with pytest.warns(UserWarning, match="nearly the identity"):
        SVC(gamma=1).fit(*load_digits(return_X_y=True))


@pytest.mark.parametrize("scaling", [Standardize(), MinMax()])
def test_a_large_repeated_value_is_a_constant(scaling):
    X = np.c_[IRIS, np.where(np.arange(150) % 2, 1e15 + 0.125, 1e15) / 3]
    assert np.abs(Preprocessor.fit(scaling, X, np.ones(150), ()).transform(X)[:, -1]).max() < 1
    assert Preprocessor.fit(scaling, X, np.ones(150), ()).spread[-1] == 1


@every_backend
@may_not_converge
def test_any_array_layout_gives_the_same_model_and_is_untouched(options):
    X, y = (IRIS[::3] * 10).round(), SPECIES[::3]
    read_only = X.copy()
    read_only.flags.writeable = False
    expected = SVC(**options).fit(X, y).decision_function(X)
    for rows in (
        X.astype(np.uint8),
        X.astype(np.float32),
        read_only,
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
    ):
        assert np.array_equal(SVC(**options).fit(rows, y).decision_function(rows), expected)
        assert np.array_equal(rows, X)


def test_one_row_scores_as_it_does_in_a_batch():
    model = SVC(C=100).fit(IRIS, SPECIES)
    assert [model.predict(row[None])[0] for row in IRIS] == model.predict(IRIS).tolist()
    assert model.decision_function(IRIS[:1]) == pytest.approx(
        model.decision_function(IRIS)[:1], abs=1e-10
    )


@pytest.mark.parametrize("options", [{}, {"strategy": "ovr"}, {"kernel": "linear"}], ids=str)
def test_threads_change_nothing_and_blas_is_restored(options):
    X, y = blobs(4500, features=20, spread=4)
    expected = SVC(n_jobs=1, **options).fit(X, y).dual_coef_
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(lambda n: SVC(n_jobs=n, **options).fit(X, y), (1, 2, 7, 64)):
            assert np.array_equal(model.dual_coef_, expected)
        assert threadpool_info() == before


@every_backend
@may_not_converge
def test_a_class_without_weight_keeps_its_column_and_is_never_predicted(options):
    model = SVC(probability=True, **options).fit(IRIS[::3], SPECIES[::3], SPECIES[::3] != 1)
    assert model.predict_proba(IRIS).shape == model.decision_function(IRIS).shape == (150, 3)
    assert not model.predict_proba(IRIS)[:, 1].any()
    assert set(model.predict(IRIS)) == {0, 2}


@exact_solvers
def test_support_points_at_the_right_rows_when_the_first_have_no_weight(options):
    model = SVC(**options).fit(IRIS, SPECIES, np.arange(150) >= 10)
    assert model.support_.min() >= 10
    assert np.array_equal(IRIS[model.support_], model.support_vectors_)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_a_bad_weight_is_an_error(weight):
    with pytest.raises(ValueError, match="weight"):
        SVC().fit(IRIS, SPECIES, np.r_[weight, np.ones(149)])


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (np.zeros(30_000), "one class"),
        (np.arange(30_000), "30,000 distinct values"),
        (np.arange(30_000) / 7, "continuous"),
        (np.arange(30_000) % 600, "strategy=ovr"),
    ],
)
def test_labels_that_are_not_classes_are_refused(y, cause):
    with pytest.raises(ValueError, match=cause):
        SVC().fit(np.zeros((30_000, 1)), y)


@pytest.mark.parametrize("backend", ["cvxpy", "dual_gradient"])
def test_too_large_a_problem_names_a_backend_that_can(backend):
    with pytest.raises(ValueError, match="use backend=smo"):
        SVC(backend=backend).fit(*blobs(50_000, classes=2))


@exact_solvers
def test_untidy_sparse_input_gives_the_dense_model(options):
    halves = np.repeat(IRIS[:, ::-1] / 2, 2, axis=1).ravel()
    columns, starts = np.tile([3, 3, 2, 2, 1, 1, 0, 0], 150), np.arange(151) * 8
    untidy = sparse.csr_array((halves, columns.astype(np.int64), starts.astype(np.int64)))
    ours, plain = (SVC(tol=1e-7, **options).fit(rows, SPECIES) for rows in (untidy, IRIS))
    assert ours.decision_function(untidy) == pytest.approx(plain.decision_function(IRIS), abs=1e-4)
    assert plain.decision_function(untidy) == pytest.approx(ours.decision_function(IRIS), abs=1e-4)
    assert np.array_equal(untidy.indices, columns)


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sparse_input_is_never_made_dense(kernel):
    X = sparse.random_array((3000, 500_000), density=4e-5, rng=0, format="csr")  # 12 GB if dense
    y = np.arange(3000) % 3
    assert peak_megabytes(lambda: SVC(kernel=kernel).fit(X, y).predict(X)) < 300


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("threads", [1, 16])
def test_memory_stays_within_the_budget_on_any_number_of_threads(threads):
    X, y = blobs(9000, features=100, spread=12)  # a kernel of 324 MB; rows and copies take 35
    SVC().fit(X[::10], y[::10])
    assert (
        peak_megabytes(lambda: SVC(cache_size=20, n_jobs=threads).fit(X, y).predict(X))
        < 20 + 35 + 2 * threads
    )


def test_a_search_does_not_copy_the_rows_for_each_thread():
    X, y = blobs(6000, features=400, classes=2)  # 19 MB
    search = SVCCV(Cs=[1], gammas=[1e-4, 2e-4, 4e-4, 8e-4], cache_size=20, n_jobs=16)
    SVC().fit(X[::11], y[::11]).predict(X)
    assert peak_megabytes(lambda: search.fit(X, y)) < 20 + 5 * 19


def test_a_very_long_fit_says_early_that_lowrank_exists(caplog):
    with pytest.warns(ConvergenceWarning):
        SVC(n_jobs=1, max_iter=0).fit(*blobs(500_000, classes=2))
    assert "backend=lowrank" in caplog.text
