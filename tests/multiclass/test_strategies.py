from itertools import combinations

import numpy as np
import pytest
from sklearn import svm
from sklearn.multiclass import OneVsRestClassifier

from svmlab import SVC
from svmlab.multiclass import STRATEGIES, Dag, Ecoc, OneVsRest, strategies
from tests.support import blobs

X, y = blobs(300, features=2, classes=5)
GRID = np.random.default_rng(1).uniform(-4, 4, (3000, 2))


def eliminate(scores, next_pair):
    columns, alive = dict(zip(combinations(range(5), 2), scores, strict=True)), list(range(5))
    while len(alive) > 1:
        first, second = next_pair(alive)
        alive.remove(second if columns[first, second] > 0 else first)
    return alive[0]


def test_the_dag_asks_first_against_last():
    pairs = svm.SVC(decision_function_shape="ovo", tol=1e-8).fit(X, y).decision_function(GRID)
    expected = [eliminate(row, lambda alive: (alive[0], alive[-1])) for row in pairs]
    assert SVC(strategy="dag", tol=1e-8).fit(X, y).predict(GRID).tolist() == expected


def test_the_reliable_dag_asks_the_pair_with_fewest_support_vectors():
    def support_vectors(pair):
        rows = np.isin(y, pair)
        return len(svm.SVC(gamma=0.5, tol=1e-8).fit(X[rows], y[rows]).support_)

    order = sorted(combinations(range(5), 2), key=support_vectors)
    model = SVC(
        strategy=Dag("reliability"), gamma=0.5, tol=1e-8, decision_function_shape="ovo"
    ).fit(X, y)
    expected = [
        eliminate(row, lambda alive: next(p for p in order if set(p) <= set(alive)))
        for row in model.decision_function(GRID)
    ]
    assert model.predict(GRID).tolist() == expected


def test_one_vs_rest_matches_scikit_learns_by_score_margin_and_balance():
    labels = np.arange(90) % 3
    rows = 2 * np.eye(3, 2)[labels] + np.random.default_rng(0).normal(0, 0.7, (90, 2))
    reference = OneVsRestClassifier(svm.SVC(kernel="linear", tol=1e-8)).fit(rows, labels)
    norms = [np.linalg.norm(one.coef_) for one in reference.estimators_]
    balanced = OneVsRestClassifier(svm.SVC(kernel="linear", tol=1e-8, class_weight="balanced"))
    for strategy, expected in {
        OneVsRest(): reference.decision_function(GRID),
        OneVsRest("margin"): reference.decision_function(GRID) / norms,
        OneVsRest(balance=True): balanced.fit(rows, labels).decision_function(GRID),
    }.items():
        model = SVC(kernel="linear", strategy=strategy, tol=1e-8).fit(rows, labels)
        assert model.decision_function(GRID) == pytest.approx(expected, abs=1e-3)


def test_the_tree_parts_distant_groups_first_and_is_walked_from_its_root():
    labels = np.arange(80) % 4
    line = np.array([0, 10, 1, 11])[labels, None] + np.random.default_rng(0).normal(0, 0.1, (80, 1))
    root = SVC(strategy="tree", kernel="linear").fit(line, labels).model_.decoder.code[:, 0]
    assert root[0] == root[2] == -root[1] == -root[3]

    model = SVC(strategy="tree").fit(X, y).model_
    for scores, predicted in zip(model.scores(GRID[:300]), model.predict(GRID[:300]), strict=True):
        alive = np.ones(5, bool)
        for column, score in zip(model.decoder.code.T, scores, strict=True):
            if np.array_equal(column != 0, alive):
                alive = column == np.sign(score)
        assert np.flatnonzero(alive).tolist() == [predicted]


def test_error_correcting_codes_keep_classes_apart():
    assert strategies.error_correcting(4, None, 0).shape == (4, 7)
    assert strategies.closest_codewords(strategies.error_correcting(26, None, 0)) >= 15
    with pytest.raises(ValueError, match="cannot tell 5 classes apart"):
        SVC(strategy=Ecoc(length=2)).fit(X, y)


def test_error_correcting_codes_are_decoded_by_the_hinge_loss_of_libsvms_scores():
    model = SVC(strategy="ecoc", gamma=0.5, tol=1e-8).fit(X, y)
    code = model.model_.decoder.code
    machines = [svm.SVC(gamma=0.5, tol=1e-8).fit(X, column[y]) for column in code.T]
    scores = np.transpose([machine.decision_function(GRID) for machine in machines])
    losses = np.maximum(0, 1 - scores[:, None] * code).sum(axis=2)
    assert model.decision_function(GRID) == pytest.approx(-losses, abs=1e-2)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_single_precision_never_changes_a_prediction(strategy):
    model = SVC(strategy=strategy, C=1000, gamma=0.3).fit(X, y)
    # Bisecting between classes gives points whose scores are within rounding of a tie.
    left, right = GRID[:200], GRID[200:400]
    for _ in range(26):
        middle = (left + right) / 2
        same = model.decision_function(middle).argmax(axis=1) == model.decision_function(
            left
        ).argmax(axis=1)
        left, right = np.where(same[:, None], middle, left), np.where(same[:, None], right, middle)
    rows = np.vstack([GRID, left, right])
    assert np.array_equal(model.predict(rows), model.decision_function(rows).argmax(axis=1))


def test_tied_votes_go_by_margin_whatever_the_classes_are_called():
    options = {"kernel": "linear", "tol": 1e-8}
    model, theirs = SVC(**options).fit(X, y), svm.SVC(**options, break_ties=True).fit(X, y)
    votes = np.sort(model.decision_function(GRID).round(), axis=1)
    tied = GRID[votes[:, -1] == votes[:, -2]]
    assert len(tied) > 10
    assert np.array_equal(model.predict(tied), theirs.predict(tied))
    assert np.array_equal(4 - SVC(**options).fit(X, 4 - y).predict(tied), model.predict(tied))
