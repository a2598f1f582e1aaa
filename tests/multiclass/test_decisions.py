"""Asking for probabilities must not make the predictions worse."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.metrics import balanced_accuracy_score, recall_score

from svmlab import SVC, load
from svmlab.multiclass import STRATEGIES, OneVsRest
from svmlab.plots import regions
from svmlab.runtime.threads import open_context
from svmlab.training import Examples, Recipe, fit
from tests.support import SHARED, needs_public_data


def lopsided(rows, seed, shift=0.6, features=4, share=0.04):
    y = (np.arange(rows) < share * rows).astype(int)
    return np.random.default_rng(seed).standard_normal((rows, features)) + shift * y[:, None], y


def clouds(counts, features, *repeats):
    """Rows and labels about the same unit-normal centres, for each multiple of the counts."""
    random = np.random.default_rng(0)
    centres = random.standard_normal((len(counts), features))
    for times in repeats:
        y = np.arange(len(counts)).repeat(np.multiply(counts, times))
        yield centres[y] + random.standard_normal((len(y), features))
        yield y


@pytest.mark.parametrize(
    "options", [{"class_weight": "balanced"}, {"strategy": OneVsRest(balance=True)}], ids=str
)
def test_a_rare_class_keeps_its_recall_and_its_true_frequency(options):
    (X, y), (T, truth) = lopsided(2000, 0), lopsided(10_000, 1)
    model = SVC(probability=True, **options).fit(X, y)
    theirs = svm.SVC(class_weight="balanced").fit(X, y).predict(T)
    ours, chances = model.predict(T), model.predict_proba(T)
    assert recall_score(truth, ours) > recall_score(truth, theirs) - 0.03
    assert balanced_accuracy_score(truth, ours) > balanced_accuracy_score(truth, theirs) - 0.01
    assert chances[:, 1].mean() == pytest.approx(0.04, abs=0.006)
    assert np.array_equal(ours, (chances / [0.96, 0.04]).argmax(axis=1))


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_is_as_good_by_its_own_class_weights(strategy, class_weight):
    X, y, T, truth = clouds([300, 100, 40, 20, 10], 5, 3, 10)
    plain, model = (
        SVC(strategy=strategy, class_weight=class_weight, probability=asked).fit(X, y)
        for asked in (False, True)
    )
    weights, chances = model.class_weight_, model.predict_proba(T)
    assert np.array_equal(model.predict(T), (chances * weights).argmax(axis=1))
    assert model.score(T, truth, weights[truth]) > plain.score(T, truth, weights[truth]) - 0.015
    assert chances.mean(axis=0) == pytest.approx(np.bincount(truth) / len(truth), abs=0.03)


def test_sample_weights_count_as_frequencies():
    (X, y), (T, truth) = lopsided(2000, 0), lopsided(4000, 1, share=0.5)
    model = SVC(probability=True).fit(X, y, np.where(y, 24, 1))
    assert model.predict_proba(T)[:, 1].mean() == pytest.approx(0.5, abs=0.05)
    assert recall_score(truth, model.predict(T)) > 0.5


def test_a_class_of_weight_zero_is_never_predicted_and_the_others_keep_their_weights():
    X, y = clouds([60, 60, 60], 2, 1)
    model = SVC(probability=True, class_weight={0: 0, 2: 5}).fit(X, y)
    assert not model.predict_proba(X)[:, 0].any()
    assert np.array_equal(model.predict(X), (model.predict_proba(X) * [0, 1, 5]).argmax(axis=1))
    model.save("model.npz")
    assert np.array_equal(load("model.npz").predict(X), model.predict(X))


def test_an_unweighted_class_of_five_rows_is_still_found():
    (X, y), (T, truth) = lopsided(500, 0, 2.5, share=0.01), lopsided(1000, 1, 2.5, share=0.5)
    found = [SVC(probability=asked).fit(X, y).score(T, truth) for asked in (False, True)]
    assert found[1] > found[0] - 0.01


def test_hundreds_of_small_classes_are_as_right_as_by_votes():
    X, y, T, truth = clouds([16] * 200, 20, 1, 1)
    model = SVC(probability=True).fit(X, y)
    T, truth = T[::2], truth[::2]
    votes = np.mean(model.decision_function(T).argmax(axis=1) == truth)
    chances = model.predict_proba(T)
    accuracy = np.mean(chances.argmax(axis=1) == truth)
    assert accuracy > votes - 0.01
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


def test_a_run_reports_and_draws_the_weighted_decision(svmlab, store, monkeypatch):
    X, y = lopsided(800, 0, 1, features=2, share=0.1)
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": y}).to_csv("rows.csv", index=False)
    drawn, draw = [], regions.regions

    def watched(scene, title):
        drawn.append((scene, draw(scene, title)))
        return drawn[-1][1]

    monkeypatch.setattr(regions, "regions", watched)
    keys = "class_weight=balanced probability=true C=1000 evaluation.plots=[regions]"
    assert svmlab(f"train data.path=rows.csv {keys}").status == 0
    assert store.newest().data.metrics["test_recall/1"] > 0.6

    ((scene, figure),) = drawn
    assert abs(scene.threshold) > 0.1
    assert np.array_equal(scene.scores[0] > scene.threshold, scene.winners == 1)
    boundary = figure.axes[0].collections[0].get_paths()[0].vertices
    chances = load("latest").predict_proba(boundary)
    assert chances[:, 1] == pytest.approx(0.1, abs=0.003)


@needs_public_data
def test_churners_are_found_with_probabilities_as_without(svmlab, store):
    keys = "class_weight=balanced probability=true kernel.gamma=0.03 evaluation=minimal"
    files = f"data.path={SHARED}/jobs/telco_train.csv data.test_path={SHARED}/jobs/telco_test.csv"
    assert svmlab(f"train {files} {keys}").status == 0
    assert store.newest().data.metrics["test_recall/Yes"] == pytest.approx(0.83, abs=0.02)


@pytest.mark.parametrize(("size", "repeats"), [(3, 1), (4, 1), (2, 5), (3, 5)])
def test_classes_of_a_few_rows_or_groups_are_as_right_as_by_votes(size, repeats):
    X, y, T, truth = clouds([size] * 60, 20, 1, 15)
    groups = np.arange(len(y)).repeat(repeats)
    X = X[groups] + 0.3 * np.random.default_rng(1).standard_normal((len(groups), 20))
    data = replace(Examples.of(X, y[groups]), groups=groups if repeats > 1 else None)
    with open_context(1) as context:
        votes, chances = (fit(Recipe(probability=asked), data, context) for asked in (False, True))
    right = [np.mean(one.model.predict(T) == truth) for one in (votes, chances)]
    assert right[1] > right[0] - 0.01
    assert ("under 3 groups" in str(chances.notes)) == (size == 2)
