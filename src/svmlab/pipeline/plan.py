"""A sweep's jobs, all checked before the first one starts."""

from dataclasses import dataclass, field
from typing import Any

from svmlab.errors import InputError
from svmlab.pipeline.config import Composer, Job
from svmlab.pipeline.overrides import Overrides, combinations, parse_axes
from svmlab.pipeline.settings import Settings, Tracking
from svmlab.training.recipe import ImpossibleError


@dataclass
class Plan:
    axes: dict[str, list[Any]]
    """The keys that have several values."""
    launcher: list[str]
    """The overrides of Hydra's own config."""
    jobs: dict[str, Job] = field(default_factory=dict)
    """Named by what differs."""
    skipped: list[str] = field(default_factory=list)
    """Combinations that cannot exist, each with its reason."""

    @property
    def name(self) -> str:
        return f"sweep {' x '.join(self.axes)}".strip()

    @property
    def tracking(self) -> Tracking:
        return Settings.of(next(iter(self.jobs.values()))).tracking


def make_plan(command: str, words: list[str], composer: Composer) -> Plan:
    """A mistake stops the sweep. A combination that cannot exist is only skipped."""
    launcher = [word for word in words if word.lstrip("+").startswith(("hydra/", "hydra."))]
    given = parse_axes(word for word in words if word not in launcher)
    preset = [word for name in given.pop("sweep", ()) for word in composer.sweep_preset(name)]
    axes = parse_axes(preset) | given
    if "experiment" not in axes:
        axes.setdefault("evaluation", ["minimal"])
    plan = Plan({key: values for key, values in axes.items() if len(values) > 1}, launcher)

    every = combinations(axes)
    fitting = [_applicable(overrides, plan, composer) for overrides in every]
    if set(axes).difference(*fitting):
        composer.job(command, every[0])  # a key that suits no job is a mistake, and this names it
    seen = set()
    for overrides in fitting:
        job = composer.job(command, overrides)
        name = " ".join(f"{key}={overrides[key]}" for key in plan.axes if key in overrides)
        if (identity := repr(job.config)) not in seen:
            seen.add(identity)
            try:
                Settings.of(job)
                plan.jobs[name or "the only job"] = job
            except ImpossibleError as error:
                plan.skipped.append(f"{name}: {error}")
    if not plan.jobs:
        raise InputError(f"no combination of this sweep can exist ({plan.skipped[0]})")
    return plan


def _applicable(overrides: Overrides, plan: Plan, composer: Composer) -> Overrides:
    """In a sweep over kernels, kernel.degree applies to those that have one, and so on."""
    groups = {key: option for key, option in overrides.items() if key in composer.options}
    config = composer.job("train", groups).config

    def applies(key: str) -> bool:
        group, _, name = key.partition(".")
        return not name or group not in plan.axes or name in config.get(group, ())

    return {key: value for key, value in overrides.items() if applies(key)}
