"""Hydra's syntax does what it does in Hydra. Its refusals are in test_config.py."""

import logging
from pathlib import Path

import pytest
import yaml
from hydra import compose, initialize_config_dir, version
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from svmlab.config import session
from svmlab.config.composer import Composer
from svmlab.config.groups import conf_folder
from svmlab.config.plan import make_plan, single_job
from svmlab.config.settings import Settings
from svmlab.errors import InputError
from svmlab.pipeline import train
from tests.support import refusal, runs_of

QUICK = "data=iris evaluation.plots=[]"


def write(name, text, header="# @package _global_\n"):
    path = Path("mine", f"{name}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(header + text)


def composer():
    return Composer(Path("mine") if Path("mine").is_dir() else None)


def job(words):
    return single_job("train", words.split(), composer())


def plan(words):
    return make_plan("train", words.split(), composer())


@pytest.mark.parametrize(
    "words",
    [
        "C=10 kernel.gamma=${C}",
        "kernel=poly kernel.coef0=${.degree} ++C=int(2.5)",
        "+scale=3 C=${scale}",
        "experiment=kernel_circle ~kernel.gamma ~expect",
        "experiment=iris_hard_margin ~expect.functional_margin +expect={converged:[1,1]}",
        "kernel={gamma:2} C=1 C=2",
    ],
)
def test_cfg_prints_what_hydra_alone_composes(svmlab, words):
    with initialize_config_dir(str(conf_folder()), version_base="1.3"):
        theirs = compose("config", words.split())
    for flags, resolve in (("--cfg", False), ("--resolve -c job", True)):
        printed = yaml.safe_load(svmlab(f"train {flags} {words}").out)
        assert printed == OmegaConf.to_container(theirs, resolve=resolve)


def test_a_presets_interpolation_sees_overrides_the_environment_and_hydra(monkeypatch, folder):
    monkeypatch.setenv("STORE", "elsewhere")
    write("experiment/tied", "kernel:\n  gamma: ${C}\ntracking:\n  run_name: ${hydra:runtime.cwd}")
    built = Settings.of(job("+experiment=tied C=10 tracking.uri=${oc.env:STORE}"))
    assert built.recipe.kernel.gamma == 10
    assert (built.tracking.uri, built.tracking.run_name) == ("elsewhere", str(folder))
    jobs = plan("experiment=tied C=2,3").jobs.values()
    assert [one.config["kernel"]["gamma"] for one in jobs] == [2, 3]


def test_a_deleted_key_takes_its_default():
    config = job("experiment=kernel_circle ~kernel.gamma ~expect ~C").config
    assert (config["kernel"]["gamma"], config["expect"], config["C"]) == ("scale", {}, 1)


def test_jobs_that_differ_in_values_share_one_composition_and_one_time(monkeypatch):
    calls = []
    monkeypatch.setattr(session, "compose", lambda *a, **k: calls.append(a) or compose(*a, **k))
    jobs = plan("kernel=rbf,poly C=range(1,21) tracking.experiment=${now:%f}").jobs
    assert (len(jobs), len(calls)) == (40, 2)
    assert len({one.config["tracking"]["experiment"] for one in jobs.values()}) == 1
    write("experiment/named", "tracking:\n  run_name: ${hydra:job.override_dirname}")
    last = plan("experiment=named C=1,2").jobs["C=2"]
    assert last.config["tracking"]["run_name"] == "C=2,evaluation=minimal,experiment=named"


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("kernel=glob(*,exclude=[sig*,tri*,poly])", "kernel=linear kernel=rbf kernel=wide"),
        ("C=choice(1,2)", "C=1 C=2"),
        ("C=sort(range(3,1,-1))", "C=2 C=3"),
        ("+scale=1,2 C=${scale}", "scale=1 scale=2"),
        ("class_weight=null,balanced", "class_weight=None class_weight=balanced"),
        ("+hydra.sweeper.params={C:'1,2'}", "C=1 C=2"),
        ("hydra.sweeper.params.kernel.gamma=1,2", "kernel.gamma=1 kernel.gamma=2"),
        ("sweep=seeds seed=4,5", "seed=4 seed=5"),
        ("+n=2 hydra.sweeper.params.seed=range(${n})", "seed=0 seed=1"),
        ("kernel.gamma=3 hydra.sweeper.params.C=1,${kernel.gamma}", "C=1 C=3"),
    ],
)
def test_a_sweep_has_the_jobs_that_hydra_would_run(words, names):
    write("kernel/wide", "_target_: svmlab.kernels.Gaussian\ngamma: 0.01", header="")
    assert list(plan(words).jobs) == names.split()


def test_an_experiment_that_describes_a_sweep_runs_it(svmlab, store):
    write("experiment/grid", "hydra: {sweeper: {params: {C: '1,2'}}}")
    assert "2 runs" in svmlab(f"train -cd mine experiment=grid {QUICK}").out
    assert len(runs_of(store)) == 3
    assert svmlab(f"train -cd mine experiment=grid {QUICK} --run").status == 0
    assert len(runs_of(store)) == 4
    with pytest.raises(InputError, match="add -m"):
        train("sweep=seeds")


def test_an_experiment_may_choose_the_launcher(svmlab):
    write("experiment/wide", "defaults:\n  - override /hydra/launcher: joblib")
    words = f"experiment=wide C=1,2 hydra.launcher.n_jobs=1 {QUICK}"
    assert "2 runs" in svmlab(f"train -m -cd mine {words}").out
    assert sorted(path.name for path in Path("mlruns/launcher").glob("*/*")) == ["0", "1"]


def test_a_job_knows_the_stages_that_the_user_chose():
    write("experiment/mine", "defaults:\n  - override /split: stratified")
    assert job("experiment=mine kernel=rbf").chosen == {"experiment", "split", "kernel"}
    assert job("C=2").chosen == set()


def test_a_path_implies_a_file_unless_the_data_was_chosen():
    write("experiment/pathless", "C: 2")
    write("experiment/mine", "data: {path: a.csv}")
    for words in ("experiment=mine", "experiment=pathless data.path=a.csv"):
        assert Settings.of(job(words)).source.title == "a.csv"
    with pytest.raises(InputError, match="it belongs to data=file"):
        job("experiment=iris_binary data.path=a.csv")


def test_a_mandatory_value_is_asked_for():
    write("data/mine", "_target_: svmlab.data.sources.File\npath: ???", header="")
    with pytest.raises(InputError, match=r"add data\.path=VALUE"):
        job("data=mine")


@pytest.mark.parametrize("words", ["kernel=linear", "backend=primal"])
def test_a_presets_gamma_does_not_follow_to_a_kernel_without_one(words):
    assert Settings.of(job(f"experiment=kernel_circle {words}")).recipe.kernel.name == "linear"


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("c: 3", "did you mean C?"),
        ("kernel: {gama: 3}", "did you mean kernel.gamma?"),
        ("tune: {halve: true}", "did you mean tune.halving?"),
        ("evaluation: {plot: []}", "did you mean evaluation.plots?"),
        ("hydra: {run: {dir: out}}", "hydra.run.dir has no effect"),
        ("size: ???\nC: ${size}", "size"),
        ("data: iris", "override /data: iris"),
        ("C: [", "not valid"),
        ("defaults:\n  - override /kernel: rfb", "kernel/rfb"),
    ],
)
def test_a_mistake_in_an_experiment_is_refused(svmlab, text, hint):
    write("experiment/mine", text)
    assert hint in refusal(svmlab("train -cd mine experiment=mine kernel=poly"))


@pytest.mark.parametrize(
    "text", ["C: 3", "# Mine\n# @package _global_\nC: 3", "defaults:\n  - override /data: iris"]
)
def test_an_experiment_without_its_header_is_told_so(svmlab, text):
    write("experiment/mine", text, header="")
    assert "# @package _global_" in refusal(svmlab("train -cd mine experiment=mine"))


def test_a_stage_may_be_built_by_a_function_from_nested_targets():
    nested = "_target_: dataclasses.replace\n_args_: [{_target_: svmlab.kernels.Gaussian}]\n"
    write("kernel/made", nested + "gamma: {_target_: math.sqrt, _args_: [4]}", header="")
    assert Settings.of(job("kernel=made")).recipe.kernel.gamma == 2


def test_cfg_and_info_show_hydras_own_parts(svmlab):
    own = yaml.safe_load(svmlab("train --cfg hydra --resolve hydra/launcher=joblib").out)
    assert (list(own), own["hydra"]["launcher"]["n_jobs"]) == (["hydra"], -1)
    assert {"hydra", "C"} <= set(yaml.safe_load(svmlab("train --cfg all sweep=seeds").out))
    assert svmlab("train --cfg -p kernel.gamma").out == "scale\n"
    assert svmlab("train --cfg -p split").out.startswith("# @package split\n_target_")
    assert "data: file" in svmlab("train --info defaults-tree data.path=a.csv").out


@pytest.mark.parametrize(
    "words",
    [
        "train --cfg all tracking.uri={}",
        "train --info tracking.uri={}",
        "train data=iris --tracking-uri {}",
        "train --trackin={}",
        "train --cfg={}",
        "train {}",
        "train tracking.url={}",
        "train C=1,{}",
        "{}",
        "ui --port {}",
    ],
)
def test_a_password_on_the_command_line_is_not_echoed(svmlab, words):
    result = svmlab(words.format("http://a:secret@127.0.0.1:9"))
    assert result.out + result.err
    assert "secret" not in result.out + result.err


def test_the_callers_own_hydra_is_left_as_it_was(svmlab, monkeypatch):
    write("theirs", "answer: ${now:x}", header="")
    store, root = ConfigStore.instance(), logging.getLogger()
    monkeypatch.setitem(store.repo, "config.yaml", None)
    store.store("config", {"unrelated": 1})
    with initialize_config_dir(str(Path("mine").resolve()), version_base="1.2"):
        OmegaConf.register_new_resolver("now", lambda _: "theirs", replace=True)
        logging_before = list(root.handlers), root.level
        assert "unrelated" not in svmlab("train --cfg").out
        assert svmlab("train --info searchpath").status == 0
        assert compose("theirs").answer == "theirs"
        assert (str(version.getbase()), HydraConfig.initialized()) == ("1.2", False)
        assert ConfigStore.instance() is store
        assert (root.handlers, root.level) == logging_before
