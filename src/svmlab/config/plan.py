"""What a command line asks for: one job, or a sweep's jobs, all checked before the first starts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any, NamedTuple

from hydra.core.override_parser.types import Glob, Override
from hydra.types import RunMode
from omegaconf import OmegaConf

from svmlab.config.composer import Composer, Job
from svmlab.config.groups import PRESETS
from svmlab.config.overrides import decoded, parse, with_value
from svmlab.config.settings import Settings, Tracking
from svmlab.errors import InputError
from svmlab.training.recipe import ImpossibleError

MOST_JOBS = 10_000


@dataclass
class Plan:
    axes: dict[str, list[Any]]
    """The keys that have several values."""
    launcher: list[str]
    """The overrides under which Hydra builds a launcher. Without any, jobs run in turn."""
    jobs: dict[str, Job] = field(default_factory=dict)
    """Named by what differs."""
    skipped: list[str] = field(default_factory=list)
    """Combinations that cannot exist, each with its reason."""
    notes: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return f"sweep {' x '.join(self.axes)}".strip()

    @property
    def tracking(self) -> Tracking:
        return Settings.of(next(iter(self.jobs.values()))).tracking


class Sweeping(NamedTuple):
    """What Hydra's own part of the config says about sweeps."""

    params: tuple[str, ...] = ()
    has_launcher: bool = False
    is_asked_for: bool = False

    @staticmethod
    def of(words: Sequence[str], composer: Composer) -> "Sweeping":
        # A stage's key may suit only some jobs, so it is left out, as is any that is swept.
        stage_keys = tuple(f"{stage}." for stage in composer.stages)
        overrides = parse([w for w in words if not w.lstrip("+~").startswith(stage_keys)], True)
        fixed = [override for override in overrides if not override.is_sweep_override()]
        if not any(one.is_hydra_override() or one.key_or_group in PRESETS for one in fixed):
            return Sweeping()
        with composer.session.open():
            own = composer.unchecked(fixed).hydra
            params = tuple(_params(own.sweeper.params or OmegaConf.create(), stage_keys))
            is_asked_for = own.mode is RunMode.MULTIRUN or (own.mode is None and bool(params))
            return Sweeping(params, own.runtime.choices["hydra/launcher"] != "basic", is_asked_for)


def single_job(command: str, words: Sequence[str], composer: Composer) -> Job:
    job = composer.job(command, parse(words))
    sweeping = Sweeping.of(words, composer)
    if sweeping.is_asked_for or sweeping.has_launcher:
        what = "a launcher runs" if sweeping.has_launcher else "these settings describe"
        raise InputError(f"{what} a sweep; add -m to the command svmlab {command}")
    _check_grid([job])
    return job


def make_plan(command: str, words: Sequence[str], composer: Composer) -> Plan:
    """A mistake stops the sweep. A combination that cannot exist is only skipped."""
    with composer.session.open():
        sweeping = Sweeping.of(words, composer)
        axes = _axes([*sweeping.params, *words], composer)
        swept = {values[0].key_or_group: values for values in axes if len(values) > 1}
        presets = [str(o.input_line) for axis in axes for o in axis if o.key_or_group in PRESETS]
        for word in presets:
            if word not in words and Sweeping.of([*words, word], composer) != sweeping:
                raise InputError(f"{word} sets up its own sweep; run it in a command of its own")
        jobs = [
            [one for one in job if _applies(one, job, swept, composer)] for job in product(*axes)
        ]
        if {values[0].key_or_group for values in axes}.difference(*map(_by_key, jobs)):
            composer.job(command, next(product(*axes)))  # this names the key that suits no job

        shown = {
            decoded(k): [decoded(one.value()) for one in values] for k, values in swept.items()
        }
        plan, seen = Plan(shown, []), set()
        if sweeping.has_launcher:  # it may log its overrides, so it gets none with a password
            hidden = {"tracking.uri", *composer.job(command, jobs[0], swept).secrets}
            plan.launcher = composer.words([o for o in jobs[0] if o.key_or_group not in hidden])
        for overrides in jobs:
            job = composer.job(command, overrides, swept)
            if (identity := repr(job.config)) not in seen:
                seen.add(identity)
                _add(plan, job)
    if not plan.jobs:
        raise InputError(f"no combination of this sweep can exist ({plan.skipped[0]})")
    _check_grid(list(plan.jobs.values()))
    return plan


def _check_grid(jobs: list[Job]) -> None:
    """An axis of the search applies to the jobs whose kernel has it, and there must be one."""
    if (job := jobs[0]).command != "tune":
        return
    kernels = [Settings.of(one).recipe.kernel for one in jobs]
    keys = {name: f"tune.grid.{name}" for name in job.config["tune"]["grid"] or {} if name != "C"}
    if job.typed.get("tune.gamma") is not None:
        keys["gamma"] = "tune.gamma"
    for name, key in keys.items():
        if not any(hasattr(kernel, name) for kernel in kernels):
            raise InputError(f"kernel={kernels[0].name} has no {name} to tune; remove {key}")


def _params(params: Any, stage_keys: tuple[str, ...]) -> Iterator[str]:
    """`hydra.sweeper.params` as words. Only a job can resolve a reference to a stage's key."""
    written: Any = OmegaConf.to_container(params)
    for key, text in written.items():
        if decoded(key).lstrip("+~").startswith("hydra"):
            raise InputError(f"{decoded(key)} cannot be swept; set it outside hydra.sweeper.params")
        is_for_job = any(f"${{{start}" in str(text) for start in stage_keys)
        yield f"{decoded(key)}={text if is_for_job else params[key]}"


def _axes(words: list[str], composer: Composer) -> list[list[Override]]:
    """Each key's values, as Hydra's basic sweeper lists them.

    That sweeper itself is not run, because it composes every job twice and stops at a failed one.
    """
    by_key = {(one.is_delete(), one.key_or_group): one for one in parse(words, sweep=True)}
    axes = [_values(override, composer) for override in by_key.values()]
    if (count := math.prod(map(len, axes))) > MOST_JOBS:
        raise InputError(f"the sweep has at least {count:,} jobs; make it {MOST_JOBS:,} or fewer")
    chosen = {group for values in axes for one in values for group in composer.chosen([one])}
    if "evaluation" not in chosen:
        axes.append(parse(["evaluation=minimal"]))
    return axes


def _values(override: Override, composer: Composer) -> list[Override]:
    if not override.is_sweep_override():
        return [override]
    if override.is_hydra_override() or not override.is_discrete_sweep():
        raise InputError(f"{override.input_line} cannot be swept; list a setting's values, as a,b")
    if isinstance(glob := override.value(), Glob):  # Hydra's own would miss --config-dir's options
        texts = glob.filter(composer.options.get(override.key_or_group, []))
    else:
        texts = list(islice(override.sweep_string_iterator(), MOST_JOBS + 1))
    if not texts:
        remedy = "list its values, as a,b (glob matches only a group's options)"
        raise InputError(f"{override.input_line} gives no value; {remedy}")
    return [with_value(override, text) for text in texts]


def _applies(
    override: Override, job: Sequence[Override], swept: dict[str, Any], composer: Composer
) -> bool:
    """In a sweep over kernels, kernel.degree applies to those that have one, and so on."""
    group, _, name = override.key_or_group.partition(".")
    is_added = override.is_add() or override.is_force_add()
    if is_added or not (name and group in swept and group in composer.stages):
        return True
    option = _by_key(job)[group]
    return name.partition(".")[0] in composer.plain({group: str(option.value())})[group]


def _by_key(overrides: Sequence[Override]) -> dict[str, Override]:
    return {override.key_or_group: override for override in overrides}


def _add(plan: Plan, job: Job) -> None:
    name = " ".join(f"{key}={job.overrides[key]}" for key in plan.axes if key in job.overrides)
    first = next(iter(plan.jobs.values()), job)
    if job.config["tracking"]["uri"] != first.config["tracking"]["uri"]:
        raise InputError("a sweep is logged to one store; give tracking.uri one value")
    try:
        plan.notes.update(Settings.of(job).notes())
        plan.jobs[name or "the only job"] = job
    except ImpossibleError as error:
        plan.skipped.append(f"{name}: {error}")
