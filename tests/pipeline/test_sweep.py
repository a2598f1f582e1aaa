import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from svmlab import plots
from svmlab.config.composer import Composer
from svmlab.config.plan import make_plan
from svmlab.data.source import Source
from svmlab.pipeline import train
from svmlab.tracking.latest import find_latest
from tests.support import SAMPLE, artifacts_of, refusal, runs_of

QUICK = "evaluation.plots=[]"


def family(store):
    (parent,) = runs_of(store, "tags.svmlab.kind = 'sweep'")
    return parent, {
        child.info.run_name: child for child in store.children(parent.info.run_id)[::-1]
    }


def test_a_sweep_is_a_parent_with_a_child_for_each_possible_job(svmlab, store):
    result = svmlab("train -m data=iris backend=smo,coordinate kernel=linear,poly kernel.degree=2")
    parent, children = family(store)
    assert (result.status, result.err, parent.info.status) == (0, "", "FINISHED")
    assert set(children) == {
        "backend=smo kernel=linear",
        "backend=smo kernel=poly",
        "backend=coordinate kernel=linear",
    }
    assert (
        "skipped backend=coordinate kernel=poly: backend=coordinate trains only linear"
        in result.out
    )
    assert "a test score" in result.out
    assert children["backend=smo kernel=poly"].data.params["kernel.degree"] == "2"
    assert set(artifacts_of(store, parent)) == {"leaderboard.csv", "chart.png"}
    assert parent.data.tags["svmlab.best_run"].endswith("kernel=linear")
    for child in children.values():
        assert "plots/confusion_matrix.png" in artifacts_of(store, child)
        assert "svmlab.model" in child.data.tags


def test_neighbouring_jobs_load_the_same_data_once(svmlab, store, monkeypatch):
    seeds, load = [], Source.load
    monkeypatch.setattr(Source, "load", lambda self, seed: seeds.append(seed) or load(self, seed))
    svmlab(f"train -m data=clusters data.rows=60,90 seed=1,2 C=1,10 {QUICK}")
    runs = [child.data.params for child in family(store)[1].values()]
    assert seeds == [1, 2, 1, 2]
    assert [run["data_rows"] for run in runs] == [run["data.rows"] for run in runs]
    assert len({run["data_fingerprint"] for run in runs}) == 4


def test_a_failed_job_is_recorded_and_only_it_runs_again(svmlab, store):
    shutil.copy(SAMPLE, "a.csv")
    command = f"train -m data.path=b.csv,a.csv {QUICK}"
    result = svmlab(command)
    statuses = {name: child.info.status for name, child in family(store)[1].items()}
    assert (result.status, statuses) == (
        1,
        {"data.path=b.csv": "FAILED", "data.path=a.csv": "FINISHED"},
    )
    assert "there is no file b.csv" in result.err

    shutil.copy(SAMPLE, "b.csv")
    result = svmlab(command)
    assert (result.status, family(store)[0].info.status, len(runs_of(store))) == (0, "FINISHED", 4)
    assert "1 of them finished earlier" in result.out
    assert "svmlab.error" not in family(store)[0].data.tags


def test_a_missed_bound_is_missed_again_on_a_second_try(svmlab):
    command = f"train -m data=iris C=0.001,1 expect.test_accuracy=[0.99,1] {QUICK}"
    assert [svmlab(command).status for _ in range(2)] == [1, 1]


def test_a_run_on_data_that_has_changed_is_not_reused(svmlab, store):
    shutil.copy(SAMPLE, "a.csv")
    svmlab(f"train -m data.path=b.csv,a.csv {QUICK}")
    pd.read_csv(SAMPLE).head(100).to_csv("a.csv", index=False)
    out = svmlab(f"train -m data.path=b.csv,a.csv {QUICK}").out
    assert "finished earlier" not in out
    assert "unless their data has changed" in out
    assert len(pd.read_csv(artifacts_of(store, family(store)[0])["leaderboard.csv"])) == 1
    assert find_latest(store).run.data.params["data_rows"] == "100"


def test_every_preset_has_valid_axes_and_one_runs(svmlab, store):
    composer = Composer()
    for name in composer.options["sweep"]:
        assert len(make_plan("train", [f"sweep={name}"], composer).jobs) > 1
    assert svmlab(f"train sweep=kernels data=iris seed=0 {QUICK}").status == 0
    assert len(family(store)[1]) == 5


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launchers_run_every_job(svmlab, store, launcher):
    result = svmlab(f"train -m data=iris C=1,10 hydra/launcher={launcher} {QUICK}")
    assert result.status == 0, result.err
    assert [child.info.status for child in family(store)[1].values()] == ["FINISHED"] * 2


def test_compare_shows_what_varies_with_the_spread_over_seeds(svmlab):
    svmlab(f"train -m data=wine kernel=rbf,poly C=0.01,1 seed=0,1 {QUICK}")
    result = svmlab("compare --csv board.csv --chart board.png")
    board = pd.read_csv("board.csv")
    assert board.columns[:5].tolist() == [
        "kernel",
        "C",
        "runs",
        "test_accuracy",
        "test_accuracy_std",
    ]
    assert (len(board), set(board["runs"]), board["C"][0]) == (4, {2}, 1)
    assert "±" in result.out
    assert (
        svmlab("compare", "sweep kernel x C x seed").out.splitlines()[1:]
        == result.out.splitlines()[1:]
    )
    assert "did you mean svmlab?" in refusal(svmlab("compare svmlba"))


def test_validation_scores_choose_the_winner_where_there_are_any(svmlab):
    svmlab(f"tune -m data=iris kernel=linear,rbf tune.C=[1,10] tune.gamma=[0.1] {QUICK}")
    assert "Ranked by validation_score." in svmlab("compare").out


def test_two_runs_on_the_same_rows_get_mcnemars_test(svmlab):
    good, poor, other = (train(*words.split(), QUICK) for words in ("C=10", "C=0.05", "seed=1"))
    right = [run.test.true == run.test.predicted for run in (good, poor)]
    wins, losses = int((right[0] > right[1]).sum()), int((right[0] < right[1]).sum())
    out = svmlab(f"compare --runs {good.run_id} {poor.run_id[:8]}").out
    assert f": significant (McNemar, p = {binomtest(wins, wins + losses).pvalue:.3g})" in out
    assert "different rows" in refusal(svmlab(f"compare --runs {good.run_id} {other.run_id}"))


def test_one_test_file_gets_mcnemars_test_whatever_was_trained_on(svmlab):
    rows = pd.read_csv(SAMPLE)
    rows.tail(60).to_csv("test.csv", index=False)
    rows.head(180).to_csv("all.csv", index=False)
    rows.head(90).query("colour != 'green'").to_csv("some.csv", index=False)
    first, second = (
        train(f"data.path={name}", "data.test_path=test.csv", QUICK)
        for name in ("all.csv", "some.csv")
    )
    right = [run.test.true == run.test.predicted for run in (first, second)]
    out = svmlab(f"compare --runs {first.run_id} {second.run_id}").out
    assert f"60 test rows, {first.run_id[:8]} alone is right on {sum(right[0] > right[1])} " in out
    rows.iloc[120:180].to_csv("test.csv", index=False)
    third = train("data.path=all.csv", "data.test_path=test.csv", QUICK)
    assert "different rows" in refusal(svmlab(f"compare --runs {first.run_id} {third.run_id}"))
    by_name = svmlab("compare", "--runs", "all.csv rbf ovo", second.run_id)
    assert f"{third.run_id[:8]}, {first.run_id[:8]}" in refusal(by_name)


def board(svmlab):
    assert svmlab("compare --csv board.csv").status == 0
    return pd.read_csv("board.csv")


def test_each_data_set_is_ranked_apart_by_a_metric_that_all_its_runs_have(svmlab):
    for words in ("iris split=kfold", "iris C=0.001 split=kfold", "wine C=0.001 split=kfold"):
        train(*f"data={words} {QUICK}".split())
    train("data=wine", QUICK)
    train("data=wine", "split=none", QUICK)
    assert board(svmlab)[["data", "C", "rank", "ranked_by"]].to_numpy(
        object, na_value=""
    ).tolist() == [
        ["iris", 1, 1, "validation_score"],
        ["iris", 0.001, 2, "validation_score"],
        ["wine", 1, 1, "test_accuracy"],
        ["wine", 0.001, 2, "test_accuracy"],
        ["wine", 1, "", ""],
    ]


def test_an_edited_file_is_other_data_but_a_generators_seeds_are_not(svmlab):
    for seed in (0, 1):
        pd.read_csv(SAMPLE).assign(weight_g=np.arange(240) / (7 + seed)).to_csv(
            "a.csv", index=False
        )
        train("data.path=a.csv", f"seed={seed}", QUICK)
        train("data=clusters", f"seed={seed}", QUICK)
    table = board(svmlab)
    assert table[["runs", "rank"]].to_numpy().tolist() == [[1, 1], [1, 1], [2, 1]]
    assert table["data"].nunique() == 3


def test_a_sweep_over_a_files_columns_has_a_winner(svmlab, store):
    svmlab(f"train -m data=iris data.features=[2,3],[1] {QUICK}")
    assert find_latest(store).run.data.params["data_features"] == "2"


def test_a_sweep_over_seeds_has_a_mean_and_no_best(svmlab, store):
    out = svmlab(f"train -m data=wine C=0.1 seed=0,1,2 {QUICK}").out
    parent, children = family(store)
    mean = np.mean([child.data.metrics["test_accuracy"] for child in children.values()])
    assert f"The mean test_accuracy over 3 seeds is {mean:.4f}." in out
    assert "best" not in f"{out} {parent.data.tags} {parent.data.metrics}".lower()
    assert find_latest(store).run.info.run_name == "seed=2"


def test_a_tie_is_called_one_and_the_chart_tag_and_latest_agree(svmlab, store, monkeypatch):
    figures, save = [], plots.save
    monkeypatch.setattr(plots, "save", lambda *given: figures.append(given[0]) or save(*given))
    out = svmlab(f"train -m data=iris C=1,1.01,0.001 kernel.gamma=0.1,900 {QUICK}").out
    tags, (axes, _) = family(store)[0].data.tags, figures[0].axes
    assert "A tie between C=1.01 kernel.gamma=0.1, C=1.0 kernel.gamma=0.1" in out
    assert "Best" not in out
    assert all("tie" in text for text in (tags["svmlab.verdict"], axes.get_title()))
    assert tags["svmlab.best_run"] == "C=1.01 kernel.gamma=0.1"
    assert tags["svmlab.best_run_id"] == find_latest(store).run.info.run_id
    assert axes.patches[0].get_center().tolist() == [0, 2]
    assert board(svmlab)["rank"].tolist()[:3] == [1, 1, 3]


def test_scores_of_different_kinds_are_not_ranked(svmlab, store):
    words = "tune.scoring=accuracy,neg_log_loss probability=true tune.C=[1] tune.cv=2"
    out = svmlab(f"tune -m data=iris kernel=linear {words} {QUICK}").out
    assert "Not ranked: their validation scores are of different kinds" in out
    assert "svmlab.best_run" not in family(store)[0].data.tags
    assert board(svmlab)["rank"].isna().all()
    assert "Ranked by test_accuracy" in svmlab("compare --metric test_accuracy").out


def test_jobs_may_name_their_own_experiments_but_not_their_own_stores(svmlab, store):
    Path("own/experiment").mkdir(parents=True)
    for name, setting in {"a": "experiment: a", "b": "experiment: b", "c": "uri: c"}.items():
        preset = f"# @package _global_\ntracking:\n  {setting}\n"
        Path(f"own/experiment/{name}.yaml").write_text(preset)
    command = f"train -m --config-dir own data=iris {QUICK}"
    svmlab(f"{command} experiment=a,b")
    assert len(family(store)[1]) == 2
    assert "one store" in refusal(svmlab(f"{command} experiment=a,c"))


@pytest.mark.parametrize(
    ("key", "values", "rest"),
    [("C", "10.0,0.0001", "tune.gamma=[0.1]"), ("kernel.gamma", "0.1,900.0", "tune.C=[1]")],
)
def test_values_that_tune_holds_tell_its_runs_apart(svmlab, store, key, values, rest):
    out = svmlab(f"tune -m data=wine {key}={values} {rest} tune.cv=2 {QUICK}").out
    best = f"{key}={values.split(',')[0]}"
    assert f"Best: {best}," in out
    assert find_latest(store).run.info.run_name == best


def test_an_axis_applies_to_the_kernels_that_have_it(svmlab):
    grid = "tune.C=[1] tune.gamma=[1] tune.grid.degree=[2] tune.cv=2"
    assert svmlab(f"tune -m data=iris kernel=linear,poly {grid} {QUICK}").status == 0
    assert "remove tune.grid.degree" in refusal(svmlab(f"tune -m kernel=linear,rbf {grid}"))


def test_data_sets_of_one_name_are_told_apart_by_their_settings(svmlab):
    out = svmlab(f"train -m data=circle data.rows=50,500 C=1,0.001 tune.cv=2 {QUICK}").out
    assert set(board(svmlab)["data"]) == {"circle data.rows=50", "circle data.rows=500"}
    assert out.count("train does not read tune.cv") == 1


def test_a_sweep_keeps_its_winner_when_its_parent_is_deleted(svmlab, store):
    svmlab(f"train -m data=wine C=10,0.0001 {QUICK}")
    store.client.delete_run(family(store)[0].info.run_id)
    assert find_latest(store).run.info.run_name == "C=10"
