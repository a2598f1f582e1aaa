import re
import subprocess
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from sqlalchemy import create_engine, text

from svmlab import load
from svmlab.cli import main
from svmlab.pipeline import record, train
from svmlab.tracking.latest import find_latest
from svmlab.tracking.run import start_run
from svmlab.tracking.store import Store
from tests.support import ROOT, SAMPLE, refusal, runs_of

QUICK = "evaluation.plots=[]"
NEW_ROWS = ROOT / "data" / "orchard_new.csv"


def latest(store):
    return find_latest(store).run.info


def test_latest_is_a_sweeps_winner_and_every_use_names_it(svmlab, store, caplog):
    out = svmlab(f"train -m data.path={SAMPLE} C=10,1,0.0001 {QUICK}").out
    jobs = runs_of(store, "tags.svmlab.kind = 'train'")
    best = max(jobs, key=lambda job: job.data.metrics["test_accuracy"]).info
    assert f"{best.run_name} is the" in out.split("its model is `latest`")[0].splitlines()[-1]
    result = svmlab("predict", "latest", SAMPLE)
    assert float(re.search(r"accuracy (\S+)", result.err)[1]) > 0.85
    load("latest")
    for said in (caplog.text, result.err, svmlab("export latest a.npz").err):
        assert f"latest is {best.run_name}, runs:/{best.run_id}/model" in said
        assert "by test_accuracy" in said
    assert best.run_id in refusal(svmlab("export latest a.onnx"))
    assert train("data=iris", QUICK).run_id == latest(store).run_id


def test_a_run_that_missed_its_bounds_is_never_latest_and_says_so(svmlab, store):
    assert "its model is `latest`" in svmlab(f"train data=iris {QUICK}").out
    good = store.newest().info
    assert "`latest`" not in svmlab(f"train data=wine expect.converged=[0,0] {QUICK}").out
    missed = store.newest()
    assert missed.info.run_name == "missed: wine rbf ovo"
    assert "missed its bounds: converged is 1" in missed.data.tags["mlflow.note.content"]
    out = svmlab(f"train -m data=wine C=1,2 expect.converged=[0,0] {QUICK}").out
    assert "none is `latest`" in out
    assert "Best" not in out
    assert latest(store).run_id == good.run_id


def test_a_job_that_missed_its_bounds_cannot_win(svmlab, store):
    out = svmlab(f"train -m data=wine C=0.1,0.001,1 expect.C=[0,0.5] {QUICK}").out
    assert "Best: C=0.1" in out
    assert latest(store).run_name == "C=0.1"


def test_with_no_winner_latest_is_the_newest_job_that_met_its_bounds(svmlab, store):
    out = svmlab(f"train -m data=iris,wine C=1,0.001,9 expect.C=[0,2] {QUICK}").out
    assert "Best on iris: C=1.0" in out
    assert "no single winner" in out
    assert latest(store).run_name == "data=wine C=0.001"


def test_a_run_that_trains_nothing_never_counts(svmlab, store):
    trained = train("data=iris", QUICK)
    svmlab("train -m data.path=absent.csv C=1,2")
    with start_run(store, "studies", "a study", {"svmlab.kind": "study"}) as study:
        study.log(metrics={"train_accuracy": 1, "test_accuracy": 1})
    assert latest(store).run_id == trained.run_id
    assert trained.run_id[:8] in svmlab("compare").out


def test_of_two_runs_that_overlap_latest_is_the_one_that_ends_last(store, monkeypatch):
    def with_another_run_meanwhile(*arguments, log=record.log_model):
        monkeypatch.setattr(record, "log_model", log)
        train("data=wine", QUICK)
        return log(*arguments)

    monkeypatch.setattr(record, "log_model", with_another_run_meanwhile)
    assert train("data=iris", QUICK).run_id == latest(store).run_id


def test_a_run_in_another_store_says_how_to_reach_it(svmlab):
    out = svmlab(f"train data=iris tracking.uri=./mlruns {QUICK}").out
    assert re.search(r"`latest`, or runs:/\w+/model, with --tracking-uri ./mlruns", out)


def test_listings_follow_their_pages(svmlab, store):
    train("data=iris", QUICK)
    wanted = train("data=wine", "tracking.experiment=early", QUICK)
    with create_engine(store.uri).begin() as connection:  # the client would take many seconds
        connection.execute(
            text(
                "INSERT INTO experiments (name, lifecycle_stage, creation_time, workspace) "
                "VALUES (:name, 'active', 9000000000000, 'default')"
            ),
            [{"name": f"empty {n}"} for n in range(1000)],
        )
    for _ in range(21):
        failed = store.client.create_run("0", tags={"svmlab.kind": "train"})
        store.client.set_terminated(failed.info.run_id, "FAILED")
    assert len(store.experiments()) == 1003
    assert latest(store).run_id == wanted.run_id
    assert svmlab("compare").out.startswith("early\n")


def test_only_the_working_folders_commit_is_logged(svmlab, store):
    def commits():
        return {run.data.tags.get("mlflow.source.git.commit") for run in runs_of(store)}

    train("data=iris", QUICK)
    assert commits() == {None}
    git = "git -c user.name=a -c user.email=a@b -c commit.gpgsign=false"
    command = f"git init -q && {git} commit -q --allow-empty -m first && git rev-parse HEAD"
    commit = subprocess.check_output(command, shell=True, text=True).strip()
    store.client.delete_run(store.newest().info.run_id)
    svmlab(f"train -m data=iris C=1 {QUICK}")
    assert commits() == {commit}


@pytest.fixture
def old_store():
    """What the first release logged, in another folder, for these commands with kernel=linear:

    train data=iris
    train -m data=iris seed=0,1
    train -m data.path=orchard.csv C=10,1,0.0001
    train data=iris C=0.0001 expect.test_accuracy=[0.99,1]
    """
    with tarfile.open(Path(__file__).parent / "samples" / "first_release_store.tar.xz") as archive:
        archive.extractall(filter="data")
    return Store.open(None)


def test_the_first_releases_store_opens_whole(old_store, capfd):
    assert latest(old_store).run_name == "C=1"
    answers = load("latest").predict(pd.read_csv(NEW_ROWS)).tolist()
    assert answers == ["plum", "apple", "peach", "pear", "plum", "apple"]
    trained = runs_of(old_store, "tags.svmlab.kind = 'train'")
    sizes = [load(f"runs:/{run.info.run_id}/model").classes_.size for run in trained]
    assert sizes == [3, 4, 4, 4, 3, 3, 3]

    new = train("data=iris", "kernel=linear", "C=0.001", QUICK)
    assert main(["compare"]) == 0
    assert main(["compare", "--runs", new.run_id, trained[0].info.run_id]) == 0
    out = capfd.readouterr().out
    for words in ("Best on orchard.csv: C=1.0", "over 2 seeds", "missed", "same 30 test rows"):
        assert words in out
    assert latest(old_store).run_id == new.run_id
