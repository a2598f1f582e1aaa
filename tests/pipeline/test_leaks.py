"""No row is tested by a model that saw it, or its copy. With random labels, the truth is 0.5."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import GroupKFold, StratifiedKFold

from svmlab import SVCCV
from svmlab.data.groups import find_groups
from svmlab.data.sources import Bundled, File
from svmlab.pipeline import train, tune
from svmlab.training.folds import hold_out, k_fold
from tests.support import refusal

QUICK = "data.path=rows.csv", "evaluation.plots=[]"
MEMORISE = *QUICK, "C=100", "kernel.gamma=0.2"
SEARCH = *QUICK, "tune.C=[100]", "tune.gamma=[0.2]"


def write(people, times, noise=0.0, **columns):
    random = np.random.default_rng(0)
    X = random.standard_normal((people, 20)).repeat(times, axis=0)
    X += noise * random.standard_normal(X.shape)
    y = random.permutation(np.arange(people) % 2).repeat(times)
    frame = pd.DataFrame(X).add_prefix("x").assign(**columns, label=y)
    frame.sample(frac=1, random_state=0).to_csv("rows.csv", index=False)
    return X, y


def splitter(name):
    return f"tune.cv={{_target_:sklearn.model_selection.{name}}}"


@pytest.mark.parametrize("columns", [{}, {"batch": ["a", "b", "c"] * 300}])
def test_copies_stay_together_in_every_shuffled_split(store, columns):
    write(300, 3, **columns)
    for split in ("stratified", "random", "kfold"):
        outcome = train(*MEMORISE, f"split={split}")
        assert outcome.metrics["test_accuracy"] < 0.65
    assert "600 rows are copies" in outcome.data.notes[-1]
    for cv in ("tune.cv=5", splitter("StratifiedKFold")):
        assert tune(*SEARCH, cv).metrics["validation_score"] < 0.62


def test_a_split_by_position_only_counts_copies(store):
    write(300, 3)
    outcome = train(*MEMORISE, "split=tail")
    assert outcome.fold.test.tolist() == list(range(720, 900))
    assert outcome.metrics["test_repeated_rows"] > 150


def test_rare_and_chance_repeats_are_no_copies():
    random, labels = np.random.default_rng(0), np.arange(2000) % 2
    measured = random.standard_normal((2000, 5))
    words = sparse.random_array((1000, 500), density=0.02, rng=0, format="csr").ceil()
    one_hot = np.eye(10)[random.integers(0, 10, (2000, 4))].reshape(2000, -1)
    for X, are_copies in [
        (measured[np.r_[:1990, :10]], False),
        (measured[np.r_[:1950, :50]], True),
        (measured[:, :2].round(1), False),
        (random.integers(0, 3, (2000, 6)).astype(float), False),
        (one_hot, False),
        (words[np.r_[:1000, :1000]], True),
    ]:
        assert (find_groups(X, labels, {}, {}).groups is not None) == are_copies


@pytest.mark.parametrize(
    ("name", "form"), [("patient_id", "{}"), ("Subject", "S{:03}"), ("userId", "u-{}")]
)
def test_an_identifier_that_repeats_is_the_group(store, name, form):
    write(100, 6, 0.01, **{name: [form.format(n // 6) for n in range(600)]})
    outcome = train(*MEMORISE, "split=kfold")
    assert outcome.metrics["test_accuracy"] < 0.65
    assert (train(*MEMORISE).split, outcome.data.left_out) == ("group", {name: "an identifier"})
    assert train(*MEMORISE, "data.group=false").metrics["test_accuracy"] > 0.95


def test_an_identifier_that_cannot_be_split_on_is_no_group(store):
    _, y = write(100, 6, 0.01)
    write(100, 6, 0.01, site_id=np.arange(600) % 3, class_id=y)
    assert train(*MEMORISE).split == "stratified"


@pytest.mark.parametrize("group", [[], ["data.group=patient_id"]])
def test_groups_bind_the_folds_of_tuning_and_calibration(store, group):
    write(100, 6, 0.01, patient_id=np.arange(600) // 6)
    outcome = tune(*SEARCH, "probability=true", *group)
    assert outcome.metrics["validation_score"] < 0.65
    seen = outcome.data.X[outcome.fold.train]
    assert outcome.fit.model.probabilities(seen).max(axis=1).mean() < 0.9


def test_a_splitter_that_parts_the_users_groups_is_refused(svmlab):
    write(100, 6, 0.01, who=np.arange(600) // 6)
    words = "tune", *SEARCH, "data.group=who"
    assert "StratifiedGroupKFold" in refusal(svmlab(*words, splitter("StratifiedKFold")))
    assert svmlab(*words, splitter("StratifiedGroupKFold")).status == 0


def test_the_estimator_uses_the_groups_that_it_is_given_and_no_others():
    (X, y), order = write(100, 3), np.random.default_rng(0).permutation(300)
    X, y, groups, grid = X[order], y[order], order // 3, {"Cs": [100], "gammas": [0.2]}
    assert SVCCV(**grid).fit(X, y).best_score_ > 0.9
    for cv in (5, GroupKFold()):
        model = SVCCV(**grid, cv=cv, probability=True).fit(X, y, groups=groups)
        assert model.best_score_ < 0.65
        assert model.predict_proba(X).max(axis=1).mean() < 0.9
    with pytest.raises(ValueError, match="both sides"):
        SVCCV(**grid, cv=StratifiedKFold()).fit(X, y, groups=groups)


def test_tuning_in_order_of_time_tests_on_the_last_rows(svmlab):
    write(100, 1)
    assert tune(*SEARCH, splitter("TimeSeriesSplit")).fold.test.tolist() == list(range(80, 100))
    assert "split=tail" in refusal(
        svmlab("tune", *SEARCH, splitter("TimeSeriesSplit"), "split=random")
    )


@given(st.integers(0, 2**16), st.integers(20, 60), st.integers(2, 4))
def test_no_split_parts_a_group_or_loses_a_row(seed, count, classes):
    random = np.random.default_rng(seed)
    groups, labels = random.integers(0, count, 200) * 7, random.integers(0, classes, 200)
    folds = k_fold(labels, groups, 4, seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(200))
    for fold in [*folds, *(hold_out(labels, groups, 0.3, seed, way) for way in (True, False))]:
        assert sorted([*fold.train, *fold.test]) == list(range(200))
        assert fold.test.size
        assert not set(groups[fold.train]) & set(groups[fold.test])


@pytest.mark.parametrize(("people", "width"), [(300, 20), (300, 4), (5000, 20)])
@pytest.mark.parametrize("change", ["noise", "blank"])
def test_rows_that_agree_in_most_measurements_are_copies(people, width, change):
    random, rows = np.random.default_rng(0), np.arange(3 * people)
    X = random.standard_normal((people, width)).round(3).repeat(3, axis=0)
    if change == "noise":
        X[:, 0] = random.standard_normal(len(X))
    else:
        X[rows[1::3], random.integers(0, width, people)] = np.nan
    assert find_groups(X, rows % 2, {}, {}).groups.tolist() == (rows // 3).tolist()


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
def test_real_rows_that_agree_in_a_few_measurements_are_no_copies(name):
    assert Bundled(name=name).load(0).grouping.groups is None


def test_where_rows_are_known_to_be_copied_all_equal_rows_stay_together():
    X = np.random.default_rng(0).integers(0, 2, (300, 30)).repeat(3, axis=0).astype(float)
    groups = find_groups(X, np.arange(900) % 2, {}, {}).groups
    assert groups.tolist() == (np.arange(900) // 3).tolist()


@pytest.mark.parametrize("options", [{}, {"features": ["review", "x0"]}, {"drop": ["review"]}])
def test_rows_that_agree_in_a_text_are_copies(options):
    write(600, 1, review=[f"this is what reader {n // 3} thought" for n in range(600)])
    data = File(path="rows.csv", **options).load(0)
    assert np.bincount(data.grouping.groups).tolist() == [3] * 200
    assert ("review" in data.schema.names) == ("features" in options)


@pytest.mark.parametrize("name", ["subject#", "patient_nbr", "pid", "USUBJID", "MRN"])
@pytest.mark.parametrize("is_dropped", [False, True])
def test_an_identifier_is_the_group_by_any_usual_name_and_even_if_dropped(name, is_dropped):
    write(20, 6, 0.01, **{name: 1000 + np.arange(120) // 6})
    data = File(path="rows.csv", drop=[name] * is_dropped).load(0)
    assert (data.grouping.columns, data.X.shape[1]) == ((name,), 20)


def test_an_identifier_gives_way_where_copies_would_chain_its_groups(svmlab):
    write(300, 3, batch_id=np.random.default_rng(1).integers(0, 30, 900))
    outcome = train(*MEMORISE)
    assert (outcome.split, len(outcome.fold.test)) == ("stratified", 180)
    assert "batch_id repeats, but is not split on" in outcome.data.notes[-1]
    assert "leave data.group out" in refusal(svmlab("train", *QUICK, "data.group=batch_id"))


@pytest.mark.parametrize("stratify", [True, False])
def test_a_giant_group_only_trains(stratify):
    groups = np.maximum(np.arange(200) - 179, 0)
    for seed in range(20):
        assert len(hold_out(np.arange(200) % 2, groups, 0.2, seed, stratify).test) == 4


def test_groups_on_both_sides_are_refused_if_the_users_and_else_counted(svmlab):
    write(20, 6, 0.01, patient_id=np.arange(120) // 6)
    rows = pd.read_csv("rows.csv")
    rows[rows.patient_id < 15].to_csv("rows.csv", index=False)
    rows[rows.patient_id >= 12].to_csv("test.csv", index=False)
    words = "train", *QUICK, "data.test_path=test.csv"
    assert "3 values of patient_id" in refusal(svmlab(*words, "data.group=patient_id"))
    assert "3 values of patient_id are in both" in svmlab(*words).out
    assert "values of patient_id are in both" in svmlab("train", *QUICK, "split=tail").out
    rows[rows.patient_id >= 15].to_csv("test.csv", index=False)
    assert svmlab(*words, "data.group=patient_id").status == 0
