"""Which plots suit a run. Each method yields nothing where it does not apply."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import auc, roc_curve

from svmlab.arrays import dense
from svmlab.model.scorers import Hyperplanes
from svmlab.multiclass import OneVsRest
from svmlab.plots import anatomy, comparisons, diagrams, errors, regions
from svmlab.report.metrics import confusion_counts
from svmlab.report.outcome import Outcome
from svmlab.report.scene import drawn_rows, is_planar, scene_of
from svmlab.runtime.threads import Threads

Named = Iterator[tuple[str, Any]]


class Figures:
    """Its methods are the names that `evaluation.plots` takes."""

    def __init__(self, outcome: Outcome, threads: Threads = None) -> None:
        self.outcome, self.threads = outcome, threads
        self.data, self.fit, self.model = outcome.data, outcome.fit, outcome.fit.model
        self.answers = outcome.test or outcome.train
        self.rows_name = "test" if outcome.test else "training"
        recipe = self.fit.recipe
        method = f"{recipe.kernel.name}, {recipe.strategy.name}, {outcome.penalty}"
        self.title = f"{self.data.name}: {method}"

    @cached_property
    def scene(self) -> regions.Scene:
        return scene_of(self.outcome, self.threads)

    def confusion(self) -> Named:
        assert self.answers is not None
        counts = confusion_counts(self.answers, self.data)
        title = f"{counts.trace():,} of {counts.sum():,} {self.rows_name} rows right"
        yield "confusion_matrix", errors.confusion(counts, self.data.classes.tolist(), title)

    def regions(self) -> Named:
        title = self.title
        if self.scene.winners is None:
            title += "\ntraining rows, projected; there are too many features to shade regions"
        elif not is_planar(self.outcome):
            title += (
                f"\nrows projected from {self.model.scorer.width} features; regions on that plane"
            )
        yield "decision_regions", regions.regions(self.scene, title)

    def hyperplanes(self) -> Named:
        is_per_class = self.model.decoder.rule == "best_score" and is_planar(self.outcome)
        if is_per_class and isinstance(self.model.scorer, Hyperplanes):
            yield "hyperplanes", regions.hyperplanes(self.scene, self.title)

    def claims(self) -> Named:
        is_ovr = isinstance(self.fit.recipe.strategy, OneVsRest) and len(self.model.classes) > 2
        if is_ovr and is_planar(self.outcome):
            yield "claims", regions.claims(self.scene, self.title)

    def solid(self) -> Named:
        if self.model.width == 3 and not self.data.schema.categories:
            rows, is_support = drawn_rows(self.outcome)
            names = [self.data.schema.feature_name(at) for at in range(3)]
            where = dense(self.data.X[rows]), self.data.labels[rows], is_support
            yield "rows_in_3d", regions.solid(*where, self.data.classes.tolist(), names, self.title)

    def history(self) -> Named:
        if curves := self.fit.history:
            yield (
                "history",
                anatomy.history(curves, f"{self.title}, {self.fit.recipe.backend.name}"),
            )

    def slack(self) -> Named:
        margins, scene = self.fit.margins, self.scene
        yield (
            "slack",
            anatomy.slack(margins.functional, margins.slack_kinds, scene.points, scene.axis_names),
        )

    def calibration(self) -> Named:
        if self.answers is None or (chances := self.answers.probabilities) is None:
            return
        from sklearn.calibration import calibration_curve

        true, title = self.answers.true, f"{self.data.name}: {self.rows_name} rows"
        is_right, bins = true == self.answers.predicted, int(np.clip(len(true) // 20, 3, 10))
        claimed = chances[np.arange(len(true)), self.answers.predicted]
        share, confidence = calibration_curve(is_right, claimed, n_bins=bins, pos_label=True)
        yield "reliability", errors.reliability(confidence, share, title)
        curves = {}
        for at, name in enumerate(self.data.classes):
            if 0 < np.sum(true == at) < len(true):
                false_rate, true_rate, _ = roc_curve(true == at, chances[:, at])
                curves[str(name)] = false_rate, true_rate, auc(false_rate, true_rate)
        if curves:
            yield "roc", errors.roc(curves, f"{title}, each class against the rest")

    def misclassified(self) -> Named:
        test, shape, classes = self.outcome.test, self.data.image_shape, self.data.classes
        if test and shape and (wrong := np.flatnonzero(test.true != test.predicted)[:24]).size:
            images = self.data.X[test.rows[wrong]].reshape(-1, *shape)
            said = classes[test.true[wrong]].tolist(), classes[test.predicted[wrong]].tolist()
            yield "misclassified", errors.misclassified(images, *said)

    def weights(self) -> Named:
        scorer, code = self.model.scorer, self.model.decoder.code
        if not isinstance(scorer, Hyperplanes) or len(code) > 60:
            return
        weights, classes = scorer.weights, self.model.classes.tolist()
        if self.model.decoder.rule != "best_score":  # the mean of a class's own classifiers
            weights = weights @ (code / np.abs(code).sum(axis=1, keepdims=True)).T
        if shape := self.data.image_shape:
            yield "weights", anatomy.weight_images(weights.T.reshape(-1, *shape), classes)
        else:
            yield "weights", anatomy.weight_table(weights, self.model.feature_names(), classes)

    def structure(self) -> Named:
        decoder, classes = self.model.decoder, self.model.classes.tolist()
        if decoder.rule == "tree" and len(classes) <= 60:
            yield "tree", diagrams.tree(decoder.code, classes)
        if decoder.order is not None and len(classes) <= 10:
            yield "dag", diagrams.dag(decoder.code, decoder.order, classes)

    def search(self, measure: str) -> Named:
        if (found := self.outcome.search) is None:
            return
        axes, best, title = found.axes, found.best, f"{self.data.name}: cross-validation"
        if len(found.points) < found.grid_size:
            title += f", {len(found.points)} of {found.grid_size} points"
        means = found.scores.mean(axis=1)
        second = "gamma" if "gamma" in axes else next((key for key in axes if key != "C"), None)
        if second is None:
            series = {"": (found.table()["param_C"], means, found.scores.std(axis=1))}
            yield "validation_curve", comparisons.curves(series, "C", measure, title)
            return

        def cell(point: dict[str, Any]) -> tuple[int, int]:
            return axes["C"].index(point["C"]), axes[second].index(point[second])

        plane = {"C": axes["C"], second: axes[second]}
        if held := [f"{key}={best[key]:g}" for key in axes if key not in plane]:
            title += f"\nshown at {', '.join(held)}"
        scores = np.full((len(axes["C"]), len(axes[second])), np.nan)
        untried = np.ones(scores.shape, bool)
        for point, mean in zip(found.points, means, strict=True):
            if all(point[key] == best[key] for key in axes if key not in plane):
                scores[cell(point)], untried[cell(point)] = mean, False
        yield "heat_map", comparisons.heat_map(scores, plane, measure, title, cell(best), untried)
