from dataclasses import dataclass

import numpy as np
import pytest
from joblib import parallel_config
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.metrics import accuracy_score
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmlab import SVC, SVCCV
from svmlab.backends import Auto
from svmlab.features.preprocessing import Standardize
from svmlab.kernels import Kernel
from svmlab.runtime.threads import open_context
from svmlab.training import Examples, Recipe
from svmlab.training.search import search
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore:the best point")
X, y = blobs(240, spread=1.5)
GRID = {"C": [0.1, 1, 10, 1000], "gamma": [0.01, 0.1, 1]}


def tuned(**options):
    return SVCCV(Cs=GRID["C"], gammas=GRID["gamma"], tol=1e-6, **options)


@pytest.mark.parametrize("scoring", [None, "f1_macro"])
def test_scores_are_those_of_a_plain_loop_over_libsvm(scoring):
    ours = tuned(scoring=scoring).fit(X, y)
    loop = GridSearchCV(svm.SVC(tol=1e-6, break_ties=True), GRID, scoring=scoring).fit(X, y)
    assert ours.cv_results_["params"] == loop.cv_results_["params"]
    assert ours.cv_results_["mean_test_score"] == pytest.approx(loop.cv_results_["mean_test_score"])
    assert ours.best_params_ == loop.best_params_
    assert np.array_equal(ours.predict(X), loop.predict(X))


@pytest.mark.parametrize(
    ("options", "scoring"),
    [
        ({"strategy": "weston_watkins"}, None),
        ({"strategy": "ovr", "intercept": "none"}, None),
        ({"probability": True}, "neg_log_loss"),
    ],
)
def test_warm_starts_change_no_score(options, scoring):
    ours = tuned(cv=2, scoring=scoring, **options).fit(X, y)
    loop = GridSearchCV(SVC(tol=1e-6, **options), GRID, cv=2, scoring=scoring).fit(X, y)
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        loop.cv_results_["mean_test_score"], abs=1e-4
    )


def test_preprocessing_is_fitted_inside_each_fold():
    wild = X.copy()
    wild[::48, 0] *= 300  # a scale learnt from all rows would differ greatly from a fold's
    folds = list(StratifiedKFold(3).split(X, y))
    with open_context() as context:
        found = search(
            Recipe(backend=Auto(1e-6), scaling=Standardize()),
            Examples.of(wild, y),
            GRID,
            folds,
            context,
        )
    steps = make_pipeline(StandardScaler(), svm.SVC(tol=1e-6, break_ties=True))
    loop = GridSearchCV(
        steps, {f"svc__{key}": values for key, values in GRID.items()}, cv=folds
    ).fit(wild, y)
    assert found.scores.mean(axis=1) == pytest.approx(loop.cv_results_["mean_test_score"])


def test_takes_any_splitter_and_more_kernel_parameters():
    model = SVCCV(
        kernel="poly", Cs=[1], gammas=[0.1], param_grid={"degree": [1, 2]}, cv=GroupKFold(4)
    )
    model.fit(X, y, groups=np.arange(240) // 10)
    assert model.best_params_ == {"C": 1, "degree": 1, "gamma": 0.1}
    assert "split3_test_score" in model.cv_results_


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_default_grid_follows_the_scale_of_the_data(kernel):
    scores = [SVCCV(kernel=kernel).fit(X * scale, y).best_score_ for scale in (2**-10, 1, 2**10)]
    assert scores == pytest.approx([scores[1]] * 3, abs=0.005)


def test_a_best_point_on_the_edge_is_reported():
    with pytest.warns(UserWarning, match=r"edge \(gamma=3\)"):
        SVCCV(Cs=[1], gammas=[3, 5, 8]).fit(X, y)


def test_halving_finds_as_good_a_point_on_fewer_rows():
    rows, labels = blobs(4000, spread=1.5)
    halved, full = (
        SVCCV(Cs=[0.01, 1, 10], gammas=[1e-4, 0.1, 10], cv=3, halving=h).fit(rows, labels)
        for h in (True, False)
    )
    used = halved.cv_results_["n_resources"]
    assert np.sum(used == used.max()) == 3
    assert halved.best_score_ > full.best_score_ - 0.005


def test_one_search_spreads_over_a_dask_cluster(svmlab):
    from distributed import Client, LocalCluster

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(
            **options,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        with parallel_config("dask"):
            spread = tuned().fit(X, y)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
        command = svmlab(f"tune data=iris tune.C=[1,10] tune.scheduler={cluster.scheduler_address}")
        later = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(executed.values()) > 0
    assert command.status == 0, command.err
    assert sum(later.values()) > sum(executed.values())
    assert spread.cv_results_["mean_test_score"] == pytest.approx(
        tuned().fit(X, y).cv_results_["mean_test_score"]
    )


def test_a_scorer_sees_the_estimator_that_was_fitted():
    def thrifty(model, X, y):
        return model.score(X, y) - 0.01 * model.C - model.gamma - 1e-4 * len(model.support_)

    X, y = blobs(classes=2)
    ours = SVCCV(Cs=[1, 100], gammas=[0.01], scoring=thrifty).fit(X, y)
    theirs = GridSearchCV(svm.SVC(), {"C": [1, 100], "gamma": [0.01]}, scoring=thrifty).fit(X, y)
    expected = theirs.cv_results_["mean_test_score"]
    assert ours.cv_results_["mean_test_score"] == pytest.approx(expected, abs=1e-3)


def test_the_gamma_given_to_an_own_kernel_is_held():
    @dataclass(frozen=True)
    class Laplacian(Kernel):
        gamma: float = 1.0

        def __call__(self, A, B):
            return laplacian_kernel(A, B, self.gamma)

    X, y = load_iris(return_X_y=True)
    held, searched = (SVCCV(kernel=k, Cs=[1]).fit(X, y) for k in (Laplacian(0.3), Laplacian()))
    assert held.cv_results_["param_gamma"].tolist() == [0.3]
    assert len(searched.cv_results_["param_gamma"]) > 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "options",
    [
        *({"strategy": name} for name in ("ovo", "ovr", "dag", "tree", "ecoc", "crammer_singer")),
        {"class_weight": {0: 0, 1: 3}},
        {"class_weight": {0: 0, 1: 0, 2: 0}},
        {"kernel": "poly", "intercept": "penalized"},
        {"max_iter": 0},
    ],
    ids=str,
)
def test_a_whole_path_predicts_as_its_models_would(options):
    X, y = blobs(150, classes=5, spread=1.5)
    grid = {"Cs": [0.01, 0.3, 1, 10, 100], "gammas": [0.2], "cv": 3}
    together, one_by_one = (
        SVCCV(scoring=scoring, **grid, **options).fit(X, y).cv_results_["mean_test_score"]
        for scoring in (None, lambda model, X, y: accuracy_score(y, model.predict(X)))
    )
    assert together == pytest.approx(one_by_one)
