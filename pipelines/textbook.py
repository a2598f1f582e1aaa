"""The textbook experiments: every preset, and the studies that need several models."""

import sys
from collections.abc import Iterator
from functools import partial
from timeit import timeit

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from pipelines.report import TRACKED, Check, log_study, report
from svmlab import SVC
from svmlab.backends.primal import GRADIENTS
from svmlab.config.groups import options_by_group
from svmlab.data.sources import data_folder
from svmlab.pipeline import train
from svmlab.plots import regions
from svmlab.report.scene import scene_of

MNIST_FILE = "data216x197.npy"
SAME_RECIPE_ON_DIGITS = (
    *("data=digits", "data.classes=[0,1,2]", "tracking.run_name=mnist_primal on bundled digits"),
    *("expect=null", "expect.test_accuracy=[0.9,1]", "expect.train_accuracy=[0.97,1]"),
)


def presets() -> Iterator[Check]:
    for name in options_by_group()["experiment"]:
        overrides: tuple[str, ...] = (f"experiment={name}", TRACKED)
        if name == "mnist_primal" and not (data_folder() / MNIST_FILE).exists():
            print("mnist012 is not at hand; `svmlab train experiment=mnist_primal` downloads it.")
            name, overrides = "mnist_primal on bundled digits", overrides + SAME_RECIPE_ON_DIGITS
        outcome = train(*overrides)
        for metric, bounds in outcome.expect.items():
            yield Check(name, metric, outcome.metrics[metric], *bounds)


def gradient_check() -> Iterator[Check]:
    """The hinge gradient by loops, vectorised and by finite differences: equal, but not as fast."""
    X, y = load_digits(n_class=3, return_X_y=True)
    W = 1e-3 * np.random.default_rng(0).standard_normal((X.shape[1], 3))
    calls = {
        n: partial(f, W, X, np.eye(3)[y], np.full(len(y), 1 / len(y)), 1.0)
        for n, f in GRADIENTS.items()
    }
    exact = calls["vectorized"]()[1]
    errors = {n: np.abs(call()[1] - exact).max() / np.abs(exact).max() for n, call in calls.items()}
    seconds = {name: timeit(call, number=3) / 3 for name, call in calls.items()}
    metrics = {f"{n}_error": e for n, e in errors.items()} | {
        f"{n}_seconds": s for n, s in seconds.items()
    }
    log_study("gradient check", {}, {}, metrics)
    yield Check("gradient check", "loops against vectorized", errors["loops"], 0, 1e-12)
    yield Check("gradient check", "differences against vectorized", errors["numerical"], 0, 1e-3)


def iris_shares() -> Iterator[Check]:
    for features, least in (("[0,1]", 0.9), ("[0,1,2,3]", 1)):
        for test_size in (0.2, 0.4, 0.5):
            words = f"data.features={features}", f"split.test_size={test_size}"
            outcome = train("experiment=iris_binary", "evaluation=minimal", *words, TRACKED)
            quantity = f"features {features}, training share {1 - test_size:g}"
            yield Check("iris_binary", quantity, outcome.metrics["test_accuracy"], least, 1)


def perceptron_margin() -> Iterator[Check]:
    """Perceptrons find some separating line. The hard margin finds the one widest."""
    widest = train("experiment=iris_hard_margin", "evaluation=minimal", TRACKED)
    X, y = widest.data.X, widest.data.labels
    models = {
        f"perceptron {seed}": SVC(kernel="linear", backend="perceptron", random_state=seed)
        for seed in range(4)
    }
    models["hard margin"] = SVC(kernel="linear", C=np.inf, tol=1e-8)
    rows, lines = [], {}
    for name, model in models.items():
        w, b = model.fit(X, y).coef_[0], model.intercept_[0]
        functional = ((2 * y - 1) * model.decision_function(X)).min()
        rows.append((name, *w, b, functional, functional / np.linalg.norm(w)))
        lines[f"{name}: margin {rows[-1][-1]:.3f}"] = w, b
    table = pd.DataFrame(rows, columns=["model", "w1", "w2", "b", "functional", "geometric"])
    figure = regions.separating_lines(scene_of(widest), lines, "Many lines separate; one is widest")
    log_study("perceptron_margin", {"margins": table}, {"perceptron_margin": figure})
    for key, value in {
        "w1": 6.31579,
        "w2": -5.26316,
        "b": -17.31579,
        "geometric": 0.121635,
    }.items():
        yield Check(
            "perceptron_margin",
            f"hard margin's {key}",
            table[key].iloc[-1],
            value - 1e-5,
            value + 1e-5,
        )
    for name, margin in table[["model", "geometric"]].iloc[:-1].itertuples(index=False):
        yield Check("perceptron_margin", f"{name}'s geometric margin", margin, 1e-9, 0.121635)


def lifted_circle() -> Iterator[Check]:
    """No line parts a circle from its outside, but a plane does once |x|^2 is a third feature."""
    X = np.random.default_rng(0).standard_normal((300, 2))
    lifted = np.column_stack([X, (X**2).sum(axis=1)])
    lifted = lifted[lifted[:, 2] < 4]
    y = (lifted[:, 2] > 1).astype(int)
    model = SVC(kernel="linear", C=np.inf).fit(lifted, y)
    is_support, plane = (
        np.isin(np.arange(len(y)), model.support_),
        (model.coef_[0], model.intercept_[0]),
    )
    figure = regions.solid(
        lifted,
        y,
        is_support,
        ["inside", "outside"],
        ["x1", "x2", "x1² + x2²"],
        "The circle, lifted",
        plane,
    )
    log_study("lifted_circle", {}, {"lifted_circle": figure})
    yield Check("lifted_circle", "accuracy of a plane", model.score(lifted, y), 1, 1)


def strategy_regions() -> Iterator[Check]:
    common = (
        "data=wine",
        "data.features=[alcohol,flavanoids]",
        "split=none",
        "kernel=linear",
        "C=0.1",
        TRACKED,
    )
    variants = {name: (f"strategy={name}",) for name in options_by_group()["strategy"]} | {
        "ovr, by geometric margin": ("strategy=ovr", "strategy.resolve=margin"),
        "ovr, the rest weighed equally": ("strategy=ovr", "strategy.balance=true"),
        "dag, most reliable pair first": ("strategy=dag", "strategy.order=reliability"),
    }
    outcomes = {
        name: train(
            *common,
            *words,
            "evaluation.plots=[claims,structure]",
            f"tracking.run_name=regions: {name}",
        )
        for name, words in sorted(variants.items())
    }
    scenes = {name: scene_of(outcome) for name, outcome in outcomes.items()}
    figure = regions.side_by_side(scenes, "Wine on two features, under each strategy", columns=5)
    log_study("strategy_regions", {}, {"strategy_regions": figure})
    for name, outcome in outcomes.items():
        yield Check(
            "strategy_regions", f"{name}: accuracy", outcome.metrics["train_accuracy"], 0.85, 1
        )

    # Against a larger rest, a classifier says yes too seldom. Equal weights give it back its rows.
    plain, balanced = (
        np.mean(o.fit.model.scores(o.data.X)[np.arange(len(o.data)), o.data.labels] > 0)
        for o in (outcomes["ovr"], outcomes["ovr, the rest weighed equally"])
    )
    yield Check(
        "strategy_regions",
        "rows claimed by their own class: gain from balance",
        float(balanced - plain),
        0.01,
        1,
    )


def checks() -> Iterator[Check]:
    for study in (
        presets,
        gradient_check,
        iris_shares,
        perceptron_margin,
        lifted_circle,
        strategy_regions,
    ):
        yield from study()


if __name__ == "__main__":
    sys.exit(report(checks()))
