"""A job's config turned into checked objects, before any work starts."""

import math
import pickle
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from hydra.errors import HydraException
from hydra.utils import instantiate

from svmlab.config.composer import Job
from svmlab.config.expectations import Bounds, read_bounds
from svmlab.data.source import Source
from svmlab.data.splits import Split
from svmlab.errors import (
    InputError,
    check_choice,
    check_count,
    check_flag,
    check_number,
    listing,
    suggestion,
)
from svmlab.runtime.threads import thread_count
from svmlab.training import Recipe
from svmlab.training.search import SEARCHES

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
    held: list[str]
    """The keys that the command line gave a value, which is their axis's only one."""
    replaced: list[str]
    """A preset's values that the search takes the place of, each as KEY=VALUE."""
    cv: Any
    scorer: Any
    search: str
    budget: float | None
    halving: bool
    scheduler: str | None

    @staticmethod
    def of(job: Job, recipe: Recipe) -> "Tuning":
        from svmlab.estimators.scoring import scorer_for

        section = job.config["tune"]
        cv, grid = section["cv"], section["grid"] or {}
        if isinstance(cv, dict) and "_target_" in cv:
            cv = _build("tune.cv", cv)
            if getattr(cv, "random_state", 0) is None:
                cv.random_state = recipe.seed
        else:
            check_count("tune.cv", cv, least=2)
        if not isinstance(grid, dict):
            raise InputError(f"tune.grid={grid} is not valid; write tune.grid.NAME=[a,b]")
        check_choice("tune.search", section["search"], SEARCHES)
        if section["budget"] is not None:
            check_number("tune.budget", section["budget"], above=0, unit="seconds")
        check_flag("tune.halving", section["halving"])
        asked, typed = {"C": section["C"], "gamma": section["gamma"], **grid}, job.typed
        # A sweep may mix kernels, so it is for the plan to refuse an axis that none of them has.
        axes = {name: asked[name] for name in asked if name == "C" or hasattr(recipe.kernel, name)}
        held, replaced = [], []
        for name in axes:
            key, owner = ("C", recipe) if name == "C" else (f"kernel.{name}", recipe.kernel)
            value = getattr(owner, name)
            if key in typed:
                if axes[name] is not None or isinstance(value, str):
                    raise InputError(
                        f"tune searches {name}, so {key}={value} does not apply; remove it"
                    )
                axes[name] = [value]
                held.append(key)
            elif key in job.references:
                raise InputError(
                    f"tune searches {name}, so ${{{key}}} has no one value; give a number"
                )
            elif value != getattr(type(owner), name, value):
                replaced.append(f"{key}={value}")
        if "C" not in held and getattr(recipe.backend, "regularization", None) is not None:
            raise InputError(
                "tune searches C, which sets the penalty; use backend.regularization=null"
            )
        scorer = scorer_for(section["scoring"])
        plain = {key: section[key] for key in ("search", "budget", "halving", "scheduler")}
        return Tuning(axes, held, replaced, cv, scorer, **plain)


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
            kernel=_build("kernel", config["kernel"]),
            backend=_build("backend", config["backend"]),
            strategy=_build("strategy", config["strategy"]),
            C=math.inf if config["C"] == "inf" else config["C"],
            intercept=config["intercept"],
            class_weight=config["class_weight"],
            probability=config["probability"],
            scaling=_build("preprocess", config["preprocess"]),
            seed=config["seed"],
        )
        return Settings(
            job,
            _build("data", config["data"]),
            _build("split", config["split"]),
            recipe,
            _build("evaluation", config["evaluation"], Evaluation),
            _build("tracking", config["tracking"], Tracking),
            Tuning.of(job, recipe) if job.command == "tune" else None,
            read_bounds(config["expect"]),
            thread_count(config["n_jobs"]),
            config["memory_mb"],
        )

    def notes(self) -> Iterator[str]:
        """On settings that are allowed, but that this command does not follow."""
        if self.tuning is None:
            if unread := [key for key in self.job.typed if key.startswith("tune.")]:
                yield f"train does not read {listing(unread)}; svmlab tune does"
        elif replaced := self.tuning.replaced:
            yield (
                f"the search replaces the preset's {listing(replaced)}; "
                "a value on the command line is held"
            )


def _build(name: str, section: Any, kind: Callable[..., Any] | None = None) -> Any:
    """The object that a section describes: of this kind, or else of its `_target_`.

    Hydra's `instantiate` interpolates its arguments, and these have been interpolated once already.
    So plain values, among them the user's text, are passed to a partial that it builds.
    """
    try:
        for_hydra = {
            k: v for k, v in section.items() if str(k).startswith("_") or "'_target_':" in repr(v)
        }
        values = {key: value for key, value in section.items() if key not in for_hydra}
        return (kind or _partial(pickle.dumps(for_hydra)))(**values)
    except InputError:
        raise
    except (HydraException, TypeError, ValueError) as error:
        if stray := re.search(r"unexpected keyword argument '(.*?)'", str(error)):
            others = [f"{name}.{key}" for key in values if key != stray[1]]
            hint = suggestion(f"{name}.{stray[1]}", others) if others else "remove it"
            raise InputError(f"{name}.{stray[1]} is not a setting; {hint}") from error
        cause = " ".join(str(error.__cause__ or error).split())[:200]
        raise InputError(
            f"{name} cannot be built ({cause}); check its _target_ and keys"
        ) from error


@lru_cache(maxsize=256)
def _partial(pickled_section: bytes) -> Callable[..., Any]:
    """Cached, since a sweep builds the same few classes for every job."""
    return instantiate(pickle.loads(pickled_section), _partial_=True, _convert_="all")
