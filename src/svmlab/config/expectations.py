"""The regression gate: bounds that a run's metrics must meet."""

from typing import Any

from svmlab.errors import InputError, suggestion

Bounds = dict[str, tuple[float, float]]

METRICS = (
    *(
        f"{rows}_{name}"
        for rows in ("test", "train")
        for name in ("accuracy", "balanced_accuracy", "macro_f1")
    ),
    *(
        "test_correct",
        "test_log_loss",
        "test_repeated_rows",
        "validation_score",
        "validation_score_std",
    ),
    *("test_claimed_by_several", "test_claimed_by_none"),
    *("support_vectors", "free_support_vectors", "bounded_support_vectors"),
    *(
        "functional_margin",
        "geometric_margin",
        "rows_without_slack",
        "rows_inside_margin",
        "rows_misclassified",
    ),
    *(
        "primal_objective",
        "dual_objective",
        "duality_gap",
        "converged",
        "iterations",
        "kernel_evaluations",
    ),
    *("first_loss", "last_loss", "C", "gamma"),
    *(f"{stage}_seconds" for stage in ("load", "split", "search", "fit", "evaluate", "compile")),
)
PER_CLASS = ("test_precision/", "test_recall/", "test_f1/")


def read_bounds(section: Any) -> Bounds:
    if not isinstance(section or {}, dict):
        raise InputError(f"expect={section} is not valid; write expect.METRIC=[low,high]")
    bounds = {}
    for metric, pair in (section or {}).items():
        if metric not in METRICS and not str(metric).startswith(PER_CLASS):
            raise InputError(f"expect.{metric} is not a metric; {suggestion(metric, METRICS)}")
        try:
            low, high = (float(end) for end in (pair if isinstance(pair, list) else ()))
        except (TypeError, ValueError):
            low, high = 1, 0
        if not low <= high:
            raise InputError(
                f"expect.{metric}={pair} is not valid; write [low,high], as in [0.9,1]"
            )
        bounds[metric] = low, high
    return bounds


def misses(bounds: Bounds, metrics: dict[str, float]) -> list[str]:
    return [
        f"{name} is {format(metrics[name], '.6g') if name in metrics else 'not measured'}, "
        f"outside the expected [{low:g}, {high:g}]"
        for name, (low, high) in bounds.items()
        if name not in metrics or not low <= metrics[name] <= high
    ]
