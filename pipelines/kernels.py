"""Five kernels on three shapes, by the dual quadratic program."""

import sys
from collections.abc import Iterator

import pandas as pd

from pipelines.report import TRACKED, Check, log_study, report
from svmlab.pipeline import train
from svmlab.plots import regions
from svmlab.report.scene import scene_of

SHAPES = ("halfplane", "circle", "ball")
# For each kernel: its settings, and the range of test accuracy over 50 seeds on each shape.
KERNELS = {
    "linear": ((), [(0.980, 1), (0.556, 0.648), (0.760, 0.844)]),
    "rbf": (("gamma=0.125",), [(0.972, 0.998), (0.960, 0.996), (0.958, 0.996)]),
    "sigmoid": (("gamma=0.01", "coef0=0.001"), [(0.954, 1), (0.556, 0.648), (0.760, 0.844)]),
    "poly": (("gamma=1", "degree=2"), [(0.718, 0.800), (0.976, 1), (0.976, 1)]),
    "triangular": ((), [(0.972, 1), (0.966, 0.996), (0.950, 0.994)]),
}
_COMMON = "split=random", "split.test_size=0.5", "preprocess=none", "backend=cvxpy", "C=10"


def checks() -> Iterator[Check]:
    scores, scenes = pd.DataFrame({"kernel": list(KERNELS)}, index=list(KERNELS)), {}
    for at, shape in enumerate(SHAPES):
        for kernel, (options, ranges) in KERNELS.items():
            words = f"data={shape}", f"kernel={kernel}", *(f"kernel.{option}" for option in options)
            outcome = train(*words, *_COMMON, TRACKED, f"tracking.run_name={shape} {kernel}")
            scores.loc[kernel, shape] = accuracy = outcome.metrics["test_accuracy"]
            if shape != "ball":
                scenes[f"{kernel} on {shape}: {accuracy:.1%}"] = scene_of(outcome)
            yield Check("kernels", f"{kernel} on {shape}", accuracy, *ranges[at])
    figure = regions.side_by_side(scenes, "Five kernels on a half-plane and a circle", columns=5)
    log_study("kernels", {"test_accuracy": scores}, {"kernels": figure})


if __name__ == "__main__":
    sys.exit(report(checks()))
