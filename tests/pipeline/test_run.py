import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics as reference
from sklearn.datasets import dump_svmlight_file

from svmlab import load, plots
from svmlab.config.expectations import METRICS, PER_CLASS
from svmlab.pipeline import evaluate, record, train, tune
from svmlab.report.figures import Figures
from svmlab.tracking.store import Store
from tests.support import SAMPLE, artifacts_of, refusal, runs_of

NO_PLOTS = "evaluation.plots=[]"


def test_the_default_run_is_logged_whole(svmlab, store):
    result = svmlab("train")
    (run,) = runs_of(store)
    assert (result.status, result.err, run.info.status) == (0, "", "FINISHED")
    assert f"#/experiments/1/runs/{run.info.run_id}" in result.out
    params, metrics = run.data.params, run.data.metrics
    assert metrics["test_accuracy"] >= 0.97
    assert (params["backend"], params["kernel.gamma"], float(params["gamma"])) == (
        "smo",
        "scale",
        metrics["gamma"],
    )
    assert (metrics["converged"], len(params["data_fingerprint"])) == (1, 16)
    assert 0 < metrics["duality_gap"] < 1e-2
    assert (
        metrics["free_support_vectors"] + metrics["bounded_support_vectors"]
        == metrics["support_vectors"]
    )
    unlisted = {name for name in metrics if name not in METRICS and not name.startswith(PER_CLASS)}
    assert unlisted == {"optimality_gap", "report_seconds"}
    assert len(store.client.get_metric_history(run.info.run_id, "optimality_gap")) > 1
    assert "svmlab.version" in run.data.tags
    assert set(artifacts_of(store, run)) == {
        *("config.yaml", "overrides.yaml", "data.json", "per_class.csv", "test_predictions.csv"),
        *("plots/confusion_matrix.png", "plots/decision_regions.png", "plots/misclassified.png"),
    }
    assert not list(Path("mlruns/unlogged").iterdir())


@pytest.mark.parametrize(
    "words",
    [
        "backend=cvxpy data=iris",
        "backend=primal kernel=linear strategy=weston_watkins",
        "backend=primal data=wine",
    ],
)
def test_other_backends_are_accurate_and_log_the_same_metrics(store, words):
    ours, default = train(*words.split(), NO_PLOTS).metrics, train("data=iris", NO_PLOTS).metrics
    assert ours["test_accuracy"] > 0.94
    assert {name for name in default if "/" not in name} - set(ours) <= {"gamma"}


def test_metrics_agree_with_scikit_learn(store):
    outcome = train(f"data.path={SAMPLE}", "data.features=[weight_g]", "probability=true", NO_PLOTS)
    true, said, metrics = outcome.test.true, outcome.test.predicted, outcome.metrics
    assert metrics["test_accuracy"] == reference.accuracy_score(true, said) < 0.95
    assert metrics["test_balanced_accuracy"] == pytest.approx(
        reference.balanced_accuracy_score(true, said)
    )
    assert metrics["test_macro_f1"] == pytest.approx(
        reference.f1_score(true, said, average="macro")
    )
    assert metrics["test_precision/apple"] == pytest.approx(
        reference.precision_score(true == 0, said == 0)
    )


def test_the_same_seed_gives_the_same_run(store):
    def numbers(seed):
        metrics = train("data=circle", "probability=true", f"seed={seed}", NO_PLOTS).metrics
        return {name: value for name, value in metrics.items() if "seconds" not in name}

    assert numbers(1) == numbers(1) != numbers(2)


@pytest.mark.parametrize("run", [train, tune])
def test_changing_the_test_rows_changes_nothing_that_was_fitted(store, run):
    frame, saved = pd.read_csv(SAMPLE), []
    for _ in range(2):
        frame.to_csv("rows.csv", index=False)
        run(
            "data.path=rows.csv",
            "split=head",
            "probability=true",
            "tune.C=[1,10]",
            "tune.cv=2",
            NO_PLOTS,
        )
        with np.load(load("latest").save("model.npz")[0]) as archive:
            saved.append({name: archive[name].tobytes() for name in archive})
        frame.loc[:47, ["weight_g", "width_cm", "colour", "fruit"]] = [
            1e6,
            np.nan,
            "aquamarine",
            "aardvark",
        ]
    assert saved[0] == saved[1]


def test_the_summary_says_what_was_read(svmlab, store):
    frame = pd.read_csv(SAMPLE)
    frame.head(7).to_csv("again.csv", index=False)
    out = svmlab(
        "train", f"data.path={SAMPLE}", "data.test_path=again.csv", "strategy=ovr", NO_PLOTS
    ).out
    for words in (
        "247 rows, 5 features (2 categorical), 4 classes",
        "fruit (the last column)",
        "column id (an identifier)",
        "given: 240 training rows, 7 test rows, of which 7 duplicate",
        "none claims",
    ):
        assert words in out
    described = json.loads(artifacts_of(store, runs_of(store)[0])["data.json"].read_text())
    assert described["left_out"] == {"id": "an identifier"}


def test_a_group_column_implies_its_split_and_is_no_feature(svmlab):
    pd.read_csv(SAMPLE).assign(tree=np.arange(240) // 8).to_csv("rows.csv", index=False)
    words = "train data.path=rows.csv data.label=fruit data.group=tree evaluation.plots=[]"
    assert "group: 192 training rows" in svmlab(words).out
    assert "both sides" in refusal(svmlab(f"{words} split=random"))


def test_kfold_tests_every_row_and_trains_on_all(store):
    outcome = train("data=wine", "split=kfold", NO_PLOTS)
    assert len(outcome.test.rows) == len(outcome.fold.train) == 178
    assert outcome.metrics["validation_score"] == pytest.approx(
        outcome.metrics["test_accuracy"], abs=0.005
    )


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (
            "data=iris data.features=[0,3] strategy=ovr kernel=linear probability=true",
            "claims hyperplanes weights reliability roc slack history",
        ),
        ("strategy=tree kernel=linear", "tree weights misclassified"),
        ("data=wine strategy=dag evaluation.importance=true", "dag importance"),
        ("data=ball data.rows=60 split=none", "rows_in_3d"),
        ("data=iris data.features=[0]", "decision_regions"),
        (f"data.path={SAMPLE} kernel=linear class_weight={{plum:0}}", "weights decision_regions"),
    ],
)
def test_each_plot_is_drawn_where_it_applies(store, words, expected):
    train(*words.split(), "evaluation=full")
    assert {f"plots/{name}.png" for name in expected.split()} <= set(
        artifacts_of(store, runs_of(store)[0])
    )


def test_awkward_labels_come_back_as_typed_and_stay_text(svmlab, store):
    labels = [">50K", "+1", "007", "$x$", "<b>", "=A1", "猫", "$\\bad{$", "a(b)", "../up"]
    rows = pd.DataFrame(
        {
            "x": np.repeat(np.arange(10.0), 8) + np.tile(np.arange(8) / 40, 10),
            "label": np.repeat(labels, 8),
        }
    )
    rows.to_csv("rows.csv", index=False)
    assert (
        svmlab(
            "train data.path=rows.csv strategy=tree C=100 kernel.gamma=30 probability=true"
        ).status
        == 0
    )
    (run,) = runs_of(store)
    files = artifacts_of(store, run)
    assert sum(name.startswith("test_f1/") for name in run.data.metrics) == 10
    assert "'=A1," in files["per_class.csv"].read_text()
    assert all(
        text in files["plots/confusion_matrix.svg"].read_text()
        for text in ("猫", "&lt;b&gt;", "$x$")
    )
    assert svmlab("predict latest rows.csv").out.split()[1:] == rows["label"].tolist()
    assert "'=A1" in svmlab("predict latest rows.csv --spreadsheet").out


def test_a_missed_bound_is_logged_named_and_exits_with_one(svmlab, store):
    result = svmlab(
        "train data=iris expect.train_accuracy=[0.999,1] expect.converged=[1,1] evaluation.plots=[]"
    )
    assert result.status == 1
    assert (
        result.err
        == "svmlab: missed: train_accuracy is 0.966667, outside the expected [0.999, 1]\n"
    )
    assert "train_accuracy" in runs_of(store)[0].data.tags["svmlab.expect"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("data.path=absent.csv", "there is no file absent.csv"),
        ("data=iris kernel=poly kernel.degree=200 kernel.gamma=10", "overflows"),
        ("data=iris kernel=linear C=inf", "not separable"),
        ("data=iris backend=primal backend.rate=1e9", "backend.rate"),
        ("data=iris data.classes=[setosa]", "one class"),
        ("data=circle data.rows=50000 backend=cvxpy", "backend=smo"),
    ],
)
def test_a_failure_is_one_line_and_a_failed_run(svmlab, store, words, cause):
    assert cause in refusal(svmlab(f"train {words}"))
    (run,) = runs_of(store)
    assert run.info.status == "FAILED"
    assert cause in run.data.tags["svmlab.error"]
    assert "backend" in run.data.params


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        ("preprocess=none kernel.gamma=1", "nearly the identity"),
        ("data=iris backend.max_iter=2", "scale the features"),
    ],
)
def test_a_doubtful_model_gets_a_warning(svmlab, store, words, warning):
    assert warning in svmlab(f"train {words} {NO_PLOTS}").out
    assert runs_of(store)[0].data.metrics["converged"] == ("max_iter" not in words)


@pytest.mark.parametrize(("owner", "name"), [(plots, "save"), (record, "log_model")])
def test_a_model_outlives_a_failure_in_plotting_or_logging(svmlab, store, monkeypatch, owner, name):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(owner, name, fail)
    kept = refusal(svmlab("train data=iris")).split("safe in ")[1]
    assert load(kept).predict([[5, 3.5, 1.4, 0.2]]).tolist() == ["setosa"]
    assert runs_of(store)[0].info.status == "FAILED"


def test_the_model_of_a_run_that_failed_later_loads_by_its_uri(svmlab, store, monkeypatch):
    monkeypatch.setattr(evaluate, "measure", lambda *_: 1 / 0)
    assert svmlab("train data=iris").status == 2
    model = load(f"runs:/{runs_of(store)[0].info.run_id}/model")
    assert model.predict([[5, 3.5, 1.4, 0.2]]).tolist() == ["setosa"]


@pytest.mark.parametrize("place", ["moved", "what? 100%20 é"])
def test_a_moved_project_still_opens_its_runs_and_models(monkeypatch, folder, place):
    (folder / "first").mkdir()
    monkeypatch.chdir(folder / "first")
    run_id = train("data=iris", NO_PLOTS).run_id
    monkeypatch.chdir(shutil.move(folder / "first", folder / place))
    assert load(f"runs:/{run_id}/model").predict([[5, 3.5, 1.4, 0.2]]).tolist() == ["setosa"]
    assert Store.open(None).client.list_artifacts(run_id)
    train("data=iris", NO_PLOTS)
    assert [path.name for path in folder.iterdir()] == [place]


def test_tune_needs_nothing_but_the_file(svmlab, store):
    result = svmlab("tune", f"data.path={SAMPLE}")
    (run,) = runs_of(store)
    files = artifacts_of(store, run)
    table = pd.read_csv(files["search.csv"])
    assert "56 points x 5 folds" in result.out
    assert "plots/heat_map.png" in files
    assert float(run.data.params["C"]) == table["param_C"][0]
    assert run.data.metrics["validation_score"] == pytest.approx(table["mean_test_score"].max())


def test_tune_climbs_large_data_and_draws_the_points_that_it_tried(store):
    cv = "tune.cv={_target_:sklearn.model_selection.ShuffleSplit,n_splits:1,train_size:300}"
    outcome = tune("data=circle", "data.rows=7000", cv, NO_PLOTS)
    table = pd.read_csv(artifacts_of(store, store.newest())["search.csv"])
    ((_, figure),) = Figures(outcome, 1).search("accuracy")
    (dots,), cells = figure.axes[0].lines, figure.axes[0].texts
    assert len(table) == len(cells) == 56 - len(dots.get_xdata()) < 30
    assert {cell.get_text() for cell in cells} == {f"{s:.3f}" for s in table["mean_test_score"]}
    assert not {cell.get_position() for cell in cells} & set(map(tuple, dots.get_xydata()))


def test_tune_says_that_its_budget_stopped_it(svmlab):
    out = svmlab(f"tune data=iris split=kfold tune.budget=1e-9 {NO_PLOTS}").out
    assert "1 of 56 points x 5 folds" in out
    assert "stopped early in 5 of the split's 5 folds" in out
    assert "tune.budget=0 is not valid" in refusal(svmlab("tune tune.budget=0"))
    assert "did you mean grid?" in refusal(svmlab("tune tune.search=gird"))


def test_tune_takes_a_scorer_and_a_splitter_and_reports_the_edge(svmlab):
    splitter = "tune.cv={_target_:sklearn.model_selection.ShuffleSplit,n_splits:2,random_state:0}"
    out = svmlab(
        f"tune data=wine kernel=linear tune.C=[1e-5,1e-4,1e-1] tune.scoring=f1_macro {splitter}"
    ).out
    assert "3 points x 2 folds" in out
    assert "edge (C=0.1)" in out
    assert "turn probability on" in refusal(svmlab("tune data=iris tune.scoring=neg_log_loss"))


@pytest.mark.parametrize(
    ("density", "words", "expected"),
    [
        (0.01, [], "minmax"),
        (0.01, ["preprocess=standardize"], "standardize"),
        (0.5, [], "standardize"),
    ],
)
def test_rare_columns_are_not_inflated_unless_asked(store, density, words, expected):
    X = sparse.random_array((200, 300), density=density, rng=0, format="csr").ceil()
    dump_svmlight_file(X.toarray(), np.arange(200) % 2, "words.svm")
    outcome = train("data=file", "data.path=words.svm", NO_PLOTS, *words)
    assert store.newest().data.params["preprocess"] == expected
    assert (outcome.fit.model.preprocessor.spread == 1).all() == (expected == "minmax")


def test_tune_holds_a_value_that_is_given(svmlab):
    assert "7 points x 5 folds" in svmlab(f"tune data=iris C=3 {NO_PLOTS}").out
    assert load("latest").model.scorer.coefficients.max() == 3
    assert "remove it" in refusal(svmlab("tune data=iris C=3 tune.C=[1,10]"))
