from contextlib import suppress
from dataclasses import MISSING, fields
from pathlib import Path

import pytest
from hydra.utils import get_class
from hypothesis import given, settings
from hypothesis import strategies as st

from svmlab.errors import InputError
from svmlab.pipeline.config import Composer
from svmlab.pipeline.overrides import parse, parse_axes
from svmlab.pipeline.settings import Settings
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
        ("backend=cuda", "choose from"),
        ("C=1,2", "add -m"),
        ("iris", "KEY=VALUE"),
        ("data=file", "data.path"),
        ("data=circle data.rows=1000000000", "past the limit"),
        ("-m C=1,-1", "above 0"),
        ("-m kernel=linear,rbf kernel.gama=1", "kernel.gam"),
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
        job = composer.job("train", {group: option})
        Settings.of(job)
        written = dict(job.config[group])
        kind = get_class(written.pop("_target_"))
        assert written == {
            field.name: field.default for field in fields(kind) if field.default is not MISSING
        }


def test_a_users_text_needs_no_quotes():
    Path("a, b (1)=é.csv").touch()
    words = ["data.path=a, b (1)=é.csv", "data.label=${price} [€]", "data.drop=[x (cm), 名前]"]
    expected = {
        "data.path": "a, b (1)=é.csv",
        "data.label": "${price} [€]",
        "data.drop": ["x (cm)", "名前"],
    }
    assert parse(words) == expected
    assert parse_axes(words) == {key: [value] for key, value in expected.items()}
    assert parse(["class_weight={>50K:2,no way:0.5}"]) == {
        "class_weight": {">50K": 2, "no way": 0.5}
    }
    assert parse_axes(["data.path=a.csv,b.csv", "seed=range(2)"]) == {
        "data.path": ["a.csv", "b.csv"],
        "seed": [0, 1],
    }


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
