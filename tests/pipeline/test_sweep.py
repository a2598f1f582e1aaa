import shutil

import pandas as pd
import pytest
from scipy.stats import binomtest

from svmlab.data.source import Source
from svmlab.pipeline import train
from svmlab.pipeline.config import Composer
from svmlab.pipeline.overrides import parse_axes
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


def test_a_missed_bound_is_missed_again_on_a_second_try(svmlab):
    command = f"train -m data=iris C=0.001,1 expect.test_accuracy=[0.99,1] {QUICK}"
    assert [svmlab(command).status for _ in range(2)] == [1, 1]


def test_a_run_on_data_that_has_changed_is_not_reused(svmlab, store):
    shutil.copy(SAMPLE, "a.csv")
    svmlab(f"train -m data.path=b.csv,a.csv {QUICK}")
    pd.read_csv(SAMPLE).head(100).to_csv("a.csv", index=False)
    assert "finished earlier" not in svmlab(f"train -m data.path=b.csv,a.csv {QUICK}").out


def test_every_preset_has_valid_axes_and_one_runs(svmlab, store):
    composer = Composer()
    for name in composer.options["sweep"]:
        for key, values in parse_axes(composer.sweep_preset(name)).items():
            assert all(composer.job("train", {key: value}) for value in values)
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
