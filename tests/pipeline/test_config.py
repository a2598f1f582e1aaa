from contextlib import suppress
from dataclasses import MISSING, fields
from pathlib import Path

import pytest
from hydra.utils import get_class
from hypothesis import given, settings
from hypothesis import strategies as st

from svmlab.config.composer import Composer
from svmlab.config.overrides import parse
from svmlab.config.plan import make_plan
from svmlab.config.settings import Settings
from svmlab.errors import InputError
from tests.support import refusal, runs_of


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("kernel=rfb", "did you mean rbf?"),
        ("kernal=rbf", "did you mean kernel?"),
        ("kernel.gama=1", "did you mean kernel.gamma?"),
        ("gamma=1", "did you mean kernel.gamma?"),
        ("c=1", "did you mean C?"),
        ("kernel.degree=2", "it belongs to kernel=poly"),
        ("C=-1", "above 0"),
        ("C=big", "above 0"),
        ("seed=1.5", "whole number"),
        ("split.test_size=1", "below 1"),
        ("intercept=fre", "did you mean free?"),
        ("probability=maybe", "true or false"),
        ("evaluation.plots=[regoins]", "did you mean regions?"),
        ("expect.test_acuracy=[0,1]", "did you mean test_accuracy?"),
        ("expect.test_accuracy=0.9", "[low,high]"),
        ("backend=primal kernel=rbf", "use backend=smo"),
        ("backend=dual_gradient intercept=free", "use intercept=penalized"),
        ("backend=quantum", "choose from"),
        ("C=1,2", "add -m"),
        ("iris", "KEY=VALUE"),
        ("data=file", "data.path"),
        ("data=circle data.rows=1000000000", "past the limit"),
        ("-m C=1,-1", "above 0"),
        ("-m kernel=linear,rbf kernel.gama=1", "kernel.gam"),
        ("-m hydra/sweeper=nonsense", "hydra/sweeper/nonsense"),
        ("hydra/launcher=3", "must be a string"),
        ("hydra/launcher=joblib", "add -m"),
        ("hydra.nonsense=1", "hydra.nonsense is not a setting"),
        ("+hydra.nonsense=1", "hydra.nonsense has no effect"),
        ("hydra.run.dir=out", "hydra.run.dir has no effect"),
        ("hydra.job.chdir=true", "hydra.job.chdir has no effect"),
        ("hydra/job_logging=stdout", "has no effect"),
        ("hydra.searchpath=[.]", "use --config-dir"),
        ("-m hydra.sweeper.max_batch_size=1", "has no effect"),
        ("-m hydra.sweep.dir=out", "add hydra/launcher="),
        ("-m hydra/launcher=joblib hydra.launcher.n_job=1", "n_job is not a setting"),
        ("-m hydra/launcher=basic,joblib", "cannot be swept"),
        ("hydra.sweeper.params.hydra/launcher=joblib", "cannot be swept"),
        ("-m kernel=rbf,poly ++kernel.gama=1", "did you mean kernel.gamma?"),
        ("-m C=interval(1,2)", "cannot be swept"),
        ("-m data.path=glob(*.csv)", "only a group's options"),
        ("-m seed=range(1000000000000)", "10,000 or fewer"),
        ("-m sweep=seeds,kernels", "a command of its own"),
        ("-m C=1,2 tracking.uri=runs${C}", "tracking.uri one value"),
        ("+C=2", "already at 'C'"),
        ("-m +C=2,3", "already at 'C'"),
        ("+gamma=2", "did you mean kernel.gamma?"),
        ("++kernel.gama=2", "did you mean kernel.gamma?"),
        ("+tune.halve=true", "did you mean tune.halving?"),
        ("+tracking.url=x", "did you mean tracking.uri?"),
        ("tune=null", "tune is not a setting"),
        ("tracking.experiment=${hydra:nothing}", "has no value"),
        ("~kernel", "every run needs a kernel"),
        ("~kernel.degree", "does not exist"),
        ("C=${nothing}", "'nothing' not found"),
        ("tracking.uri=${oc.env:SVMLAB_UNSET}", "SVMLAB_UNSET"),
        ("tracking.uri=${hydra:runtime.output_dir}/runs", "has no value"),
        ("data.drop=${oc.env:PATH}", "not a list"),
        ("kernel._target_=no.Such", "No module named"),
        ("--resolve", "add --cfg"),
        ("--cfg --package nothing", "not in the config"),
        ("--cfg -m", "not allowed with"),
        ("-cn other", "--config-dir"),
        ("--config-path=other", "--config-dir"),
    ],
)
def test_a_mistake_is_refused_before_any_work(svmlab, store, words, hint):
    assert hint in refusal(svmlab(f"train {words}"))
    assert not runs_of(store)


def test_a_mistyped_command_is_refused(svmlab):
    assert "did you mean train?" in refusal(svmlab("trian"))


def test_help_teaches_the_commands_and_every_option(svmlab):
    assert all(
        name in svmlab("--help").out
        for name in ("train", "tune", "compare", "predict", "export", "serve", "ui")
    )
    text = svmlab("train --help").out
    assert all(option in text for options in Composer().options.values() for option in options)


@pytest.mark.parametrize("group", ["split", "kernel", "backend", "strategy"])
def test_each_option_builds_and_states_its_classs_defaults(group):
    composer = Composer()
    for option in composer.options[group]:
        job = composer.job("train", parse([f"{group}={option}"]))
        Settings.of(job)
        written = dict(job.config[group])
        kind = get_class(written.pop("_target_"))
        assert written == {
            field.name: field.default for field in fields(kind) if field.default is not MISSING
        }


def data_of(*words):
    return Settings.of(Composer().job("train", parse(words))).source


def test_a_users_text_needs_no_quotes():
    name = "it's a, b (1)=é ${seed}.csv"
    Path(name).touch()
    words = [
        *(f"data.path={name}", "data.label=${price} ${€", "data.drop=[x (cm, dry), 名前, ${C}]"),
        *("data.classes=[007,1.50,true,null,???,'a, b',it's]", "data.group=1e3", "data.sheet=01"),
        *("data.separator=\\t", "data.decimal=,", "class_weight={>50K:2,no way:0.5,007:1,a:b:3}"),
    ]
    expected = {
        "path": name,
        "label": "${price} ${€",
        "drop": ["x (cm, dry)", "名前", "${C}"],
        "classes": ["007", "1.50", "true", "null", "???", "a, b", "it's"],
        "group": "1e3",
        "sheet": "01",
        "separator": "\t",
        "decimal": ",",
    }
    (in_sweep,) = make_plan("train", words, Composer()).jobs.values()
    for job in (Composer().job("train", parse(words)), in_sweep):
        built = Settings.of(job)
        assert {key: getattr(built.source, key) for key in expected} == expected
        assert built.recipe.class_weight == {">50K": 2, "no way": 0.5, "007": 1, "a:b": 3}


def test_the_cells_that_are_missing_and_the_id_column_stay_text():
    missing, name = parse(["data.missing=[-999,NA,null,'',?]", "data.id=007"])
    assert (missing.value(), name.value()) == (["-999", "NA", "null", "", "?"], "007")


def test_a_users_text_can_be_swept():
    words = ["data.path=a (1).csv,${oc.env:SVMLAB_UNSET,b.csv}", "data.drop=[007],[x [cm],y]"]
    jobs = make_plan("train", [*words, "data.label=choice(1.50,???)"], Composer()).jobs.values()
    assert [[job.config["data"][key] for key in ("path", "drop", "label")] for job in jobs] == [
        [path, drop, label]
        for path in ("a (1).csv", "b.csv")
        for drop in (["007"], ["x [cm]", "y"])
        for label in ("1.50", "???")
    ]


def test_a_path_or_a_name_is_interpolated_where_that_is_meant(monkeypatch):
    monkeypatch.setenv("PLACE", "${seed}")
    source = data_of(
        *("data.path=${oc.env:PLACE}/${seed}.csv", "data.test_path=\\${seed}.csv"),
        *("data.label=${oc.env:PLACE}", "data.sheet=\\${oc.env:PLACE}"),
        *("data.drop=[a]", "data.categorical=${data.drop}"),
    )
    assert (source.path, source.test_path) == ("${seed}/0.csv", "${seed}.csv")
    assert (source.label, source.sheet, source.categorical) == ("${seed}", "${oc.env:PLACE}", ["a"])


def test_a_bound_may_name_any_class():
    job = Composer().job("train", parse(["expect.test_recall/jabłko v1.5=[0,1]"]))
    assert Settings.of(job).expect == {"test_recall/jabłko v1.5": (0, 1)}
    assert job.overrides == {"expect.test_recall/jabłko v1.5": [0, 1]}


@settings(max_examples=8 * settings.default.max_examples)
@given(
    st.sampled_from(
        [
            "C",
            "seed",
            "kernel",
            "kernel.gamma",
            "data.drop",
            "data.label",
            "class_weight",
            "expect",
            "tune.grid",
            "tune.cv",
            "n_jobs",
            "tracking",
            "evaluation.plots",
        ]
    ),
    st.lists(
        st.sampled_from(
            [*"[]{}(),:'\"\\ =-1é", "null", "${x}", "range", "interval", "glob", "nan"]
        ),
        max_size=7,
    ).map("".join),
)
def test_any_override_is_understood_or_refused(key, text):
    with suppress(InputError):
        assert Settings.of(Composer().job("tune", parse([f"{key}={text}"]))).recipe


def test_a_config_dir_adds_a_stage_and_may_not_shadow_one(svmlab):
    Path("mine/data").mkdir(parents=True)
    Path("mine/stripes.py").write_text(
        "from svmlab.data.generators import Generator\n"
        "class Stripes(Generator):\n"
        "    title = 'stripes'\n"
        "    def is_positive(self, X): return X[:, 0] % 2 > 1\n"
    )
    Path("mine/data/stripes.yaml").write_text(
        "_target_: stripes.Stripes\nrows: 50\ndimensions: 2\n"
    )
    assert (
        "stripes: 50 rows" in svmlab("train --config-dir mine data=stripes evaluation=minimal").out
    )
    Path("mine/data/iris.yaml").touch()
    assert "rename it" in refusal(svmlab("train --config-dir mine"))
