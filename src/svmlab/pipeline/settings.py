"""A job's config turned into checked objects, before any work starts."""

import math
from dataclasses import dataclass
from typing import Any

from hydra.utils import get_class, instantiate

from svmlab.data.source import Source
from svmlab.data.splits import Split
from svmlab.errors import InputError, check_choice, check_count, check_flag, check_number
from svmlab.pipeline.config import Job
from svmlab.pipeline.expectations import Bounds, read_bounds
from svmlab.team import thread_count
from svmlab.training import Recipe

PLOTS = (
    *("confusion", "regions", "calibration", "misclassified", "weights", "structure"),
    *("history", "slack", "claims", "hyperplanes", "solid"),
)


@dataclass(frozen=True)
class Evaluation:
    plots: list[str]
    importance: bool

    def __post_init__(self) -> None:
        if not isinstance(self.plots, list):
            raise InputError("evaluation.plots must be a list, such as [confusion,regions]")
        for name in self.plots:
            check_choice("evaluation.plots", name, PLOTS)
        check_flag("evaluation.importance", self.importance)


@dataclass(frozen=True)
class Tracking:
    uri: str | None
    experiment: str
    run_name: str | None

    def __post_init__(self) -> None:
        if not self.experiment:
            raise InputError("tracking.experiment is empty; give it a name")


@dataclass(frozen=True)
class Tuning:
    axes: dict[str, Any]
    cv: Any
    scorer: Any
    halving: bool
    scheduler: str | None

    @staticmethod
    def of(section: dict[str, Any]) -> "Tuning":
        from svmlab.estimators.scoring import scorer_for

        cv, grid = section["cv"], section["grid"] or {}
        if isinstance(cv, dict) and "_target_" in cv:
            cv = instantiate(cv)
        else:
            check_count("tune.cv", cv, least=2)
        if not isinstance(grid, dict):
            raise InputError(f"tune.grid={grid} is not valid; write tune.grid.NAME=[a,b]")
        check_flag("tune.halving", section["halving"])
        axes = {"C": section["C"], "gamma": section["gamma"], **grid}
        return Tuning(
            axes, cv, scorer_for(section["scoring"]), section["halving"], section["scheduler"]
        )


@dataclass(frozen=True)
class Settings:
    job: Job
    source: Source
    split: Split
    recipe: Recipe
    evaluation: Evaluation
    tracking: Tracking
    tuning: Tuning | None
    expect: Bounds
    n_jobs: int
    memory_mb: float

    @staticmethod
    def of(job: Job) -> "Settings":
        config = job.config
        check_number("memory_mb", config["memory_mb"], above=0)
        recipe = Recipe(
            kernel=_stage(config, "kernel"),
            backend=_stage(config, "backend"),
            strategy=_stage(config, "strategy"),
            C=math.inf if config["C"] == "inf" else config["C"],
            intercept=config["intercept"],
            class_weight=config["class_weight"],
            probability=config["probability"],
            scaling=_stage(config, "preprocess"),
            seed=config["seed"],
        )
        return Settings(
            job,
            _stage(config, "data"),
            _stage(config, "split"),
            recipe,
            Evaluation(**config["evaluation"]),
            Tracking(**config["tracking"]),
            Tuning.of(config["tune"]) if job.command == "tune" else None,
            read_bounds(config["expect"]),
            thread_count(config["n_jobs"]),
            config["memory_mb"],
        )


def _stage(config: dict[str, Any], group: str) -> Any:
    """Like Hydra's `instantiate`, but a user's text is never taken for an interpolation."""
    options = dict(config[group])
    try:
        return get_class(options.pop("_target_"))(**options)
    except (ImportError, KeyError, TypeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"the {group} option cannot be built ({cause}); check its YAML") from error
