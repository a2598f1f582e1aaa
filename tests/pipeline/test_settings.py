"""No setting is misread, or passed over without a word."""

import pytest

from svmlab.config.composer import Composer
from svmlab.config.plan import single_job
from svmlab.config.settings import Settings
from svmlab.errors import InputError

QUICK = "evaluation.plots=[]"


def settings(line):
    command, *words = line.split()
    return Settings.of(single_job(command, words, Composer()))


@pytest.mark.parametrize("words", ["kernel={gamma:0.3}", "C=0.3 kernel.gamma=${C}"])
def test_tune_holds_a_value_however_it_is_typed(words):
    assert settings(f"tune {words}").tuning.axes["gamma"] == [0.3]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tune kernel=linear tune.gamma=[1,2]", "no gamma to tune; remove tune.gamma"),
        ("tune kernel.gamma=${C}", "searches C"),
        ("tune kernel=poly kernel.coef0=${.degree} tune.grid.degree=[2]", "searches degree"),
        ("tune backend=primal kernel=linear backend.regularization=0.1", "regularization=null"),
        ("train C=${oc.env:SVMLAB_UNSET}", "valid: C: Environment variable 'SVMLAB_UNSET' not"),
    ],
)
def test_a_setting_that_cannot_be_followed_is_refused(line, message):
    with pytest.raises(InputError, match=message):
        settings(line)


def test_the_summary_names_settings_that_the_command_does_not_follow(svmlab):
    assert "train does not read tune.C;" in svmlab(f"train data=iris tune.C=[1] {QUICK}").out
    (note,) = settings("tune experiment=kernel_circle").notes()
    assert "the preset's C=10, kernel.gamma=0.125" in note
    assert not [*settings("tune").notes(), *settings("tune C=3 kernel=poly").notes()]


def test_the_seed_reaches_a_splitter_that_has_none():
    cv = "tune seed=7 tune.cv={_target_:sklearn.model_selection.ShuffleSplit"
    assert settings(cv + "}").tuning.cv.random_state == 7
    assert settings(cv + ",random_state:0}").tuning.cv.random_state == 0


def test_the_environment_gives_numbers_and_flags_but_names_stay_text(monkeypatch):
    monkeypatch.setenv("FIVE", "5")
    monkeypatch.setenv("FLAG", "true")
    keys = ("C", "seed", "data.label", "tracking.run_name")
    words = " ".join(f"{key}=${{oc.env:FIVE}}" for key in keys)
    built = settings(f"tune {words} probability=${{oc.env:FLAG}} tune.gamma=[1,${{C}}]")
    assert (built.recipe.seed, built.recipe.probability) == (5, True)
    assert built.tuning.axes == {"C": [5], "gamma": [1, 5]}
    assert (built.source.label, built.tracking.run_name) == ("5", "5")


def test_a_key_that_is_null_can_be_deleted():
    built = settings("train ~tracking.uri ~intercept")
    assert (built.tracking.uri, built.recipe.intercept) == (None, None)
