"""Measuring a trained model."""

import re

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix, log_loss

from svmlab.arrays import Array
from svmlab.data.dataset import Dataset
from svmlab.model import Model
from svmlab.multiclass import OneVsRest
from svmlab.report.outcome import Answers, Outcome
from svmlab.runtime.threads import Context
from svmlab.training import Fit

_MOST_CLASSES_AS_METRICS = 100


def answer(model: Model, data: Dataset, rows: Array, context: Context) -> Answers:
    known = data.positions_of(model.classes)
    if model.calibration is None:
        return Answers(
            rows, data.labels[rows], known[model.class_indices(data.X[rows], context)], None
        )
    chances = np.zeros((len(rows), len(data.classes)))
    chances[:, known] = own = model.probabilities(data.X[rows], context)
    return Answers(rows, data.labels[rows], known[model.decide(own)], chances)


def pooled(parts: list[Answers]) -> Answers:
    rows, true, predicted = np.hstack([(part.rows, part.true, part.predicted) for part in parts])
    chances = [part.probabilities for part in parts if part.probabilities is not None]
    return Answers(rows, true, predicted, np.vstack(chances) if chances else None)


def confusion_counts(answers: Answers, data: Dataset) -> Array:
    if answers.counts is None:
        everything = np.arange(len(data.classes))
        answers.counts = confusion_matrix(answers.true, answers.predicted, labels=everything)
    return answers.counts


def per_class(answers: Answers, data: Dataset) -> dict[str, Array]:
    """Read off the confusion matrix, for each class that occurs or is predicted."""
    counts = confusion_counts(answers, data)
    right, true, said = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    table = {
        "class": data.classes,
        "rows": true,
        "precision": right / said.clip(1),
        "recall": right / true.clip(1),
        "f1": 2 * right / (true + said).clip(1),
    }
    return {name: column[true + said > 0] for name, column in table.items()}


def measure(outcome: Outcome, context: Context) -> dict[str, float]:
    data, fit, test = outcome.data, outcome.fit, outcome.test
    metrics = _of_the_fit(fit)
    for name, answers in (("train", outcome.train), ("test", test)):
        if answers is not None:
            table = per_class(answers, data)
            metrics[f"{name}_accuracy"] = float(np.mean(answers.true == answers.predicted))
            metrics[f"{name}_balanced_accuracy"] = table["recall"][table["rows"] > 0].mean()
            metrics[f"{name}_macro_f1"] = table["f1"].mean()
    if test is not None:
        metrics["test_correct"] = int(np.sum(test.true == test.predicted))
        metrics |= _by_class(table) if len(table["class"]) <= _MOST_CLASSES_AS_METRICS else {}
        if test.probabilities is not None:
            everything = np.arange(len(data.classes))
            metrics["test_log_loss"] = log_loss(test.true, test.probabilities, labels=everything)
    if outcome.fold.test.size:
        metrics["test_repeated_rows"] = data.repeated_rows(outcome.fold)
        if isinstance(fit.recipe.strategy, OneVsRest) and len(fit.model.classes) > 2:
            claims = (fit.model.scores(data.X[outcome.fold.test], context) > 0).sum(axis=1)
            metrics["test_claimed_by_several"] = int(np.sum(claims > 1))
            metrics["test_claimed_by_none"] = int(np.sum(claims == 0))
    return {name: float(value) for name, value in metrics.items()}


def _of_the_fit(fit: Fit) -> dict[str, float]:
    """The same keys for every backend. One without a dual has NaN for what needs it."""
    margins, (primal, dual, _) = fit.margins, fit.solutions.certificate
    kinds, bounded = np.bincount(margins.slack_kinds, minlength=3), int(margins.is_bounded.sum())
    metrics = {
        "support_vectors": len(fit.support),
        "free_support_vectors": len(fit.support) - bounded,
        "bounded_support_vectors": bounded,
        "functional_margin": margins.functional.min(),
        "geometric_margin": np.fmin.reduce(margins.geometric),
        "rows_without_slack": kinds[0],
        "rows_inside_margin": kinds[1],
        "rows_misclassified": kinds[2],
        "primal_objective": primal if np.isfinite(primal) else np.nan,
        "dual_objective": dual,
        "converged": fit.solutions.converged,
        "iterations": fit.solutions.iterations.sum(),
        "kernel_evaluations": fit.solutions.kernel_evaluations,
    }
    if fit.recipe.kernel.convex:
        metrics["duality_gap"] = (
            np.nan if fit.solutions.duality_gap is None else fit.solutions.duality_gap
        )
    if loss := fit.history.get("loss"):
        metrics |= {"first_loss": loss[0], "last_loss": loss[-1]}
    # Parameters are text in MLflow, so these two are also metrics, which sort and plot as numbers.
    numbers = {"C": fit.recipe.C, "gamma": getattr(fit.recipe.kernel, "gamma", np.inf)}
    return metrics | {name: value for name, value in numbers.items() if np.isfinite(value)}


def _by_class(table: dict[str, Array]) -> dict[str, float]:
    """MLflow takes few characters in a name, so an awkward label is numbered as well."""
    metrics: dict[str, float] = {}
    for at, label in enumerate(table["class"].tolist()):
        is_plain = re.fullmatch(r"[\w-]([\w .-]{0,60}[\w-])?", name := str(label))
        name = name if is_plain else f"class {at} {re.sub(r'[^A-Za-z0-9]', '_', name)[:40]}"
        for kind in ("precision", "recall", "f1"):
            metrics[f"test_{kind}/{name}"] = table[kind][at]
    return metrics


def importance(outcome: Outcome, context: Context, repeats: int = 5) -> pd.DataFrame:
    """The accuracy lost when one column is shuffled, on the test rows if there are any."""
    from sklearn.dummy import DummyClassifier
    from sklearn.inspection import permutation_importance

    data, model, fold = outcome.data, outcome.fit.model, outcome.fold
    rows = fold.test if fold.test.size else fold.train
    result = permutation_importance(
        DummyClassifier(),  # scikit-learn wants an estimator, but only the scorer is used
        data.X[rows],
        data.classes[data.labels[rows]],
        scoring=lambda _, X, y: np.mean(model.predict(np.ascontiguousarray(X), context) == y),
        n_repeats=repeats,
        max_samples=min(len(rows), 5000),
        random_state=outcome.fit.recipe.seed,
    )
    table = {
        "column": data.schema.names,
        "accuracy_lost": result.importances_mean,
        "spread": result.importances_std,
    }
    return pd.DataFrame(table).sort_values("accuracy_lost", ascending=False)
