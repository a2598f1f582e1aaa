"""Many runs under one parent: planned and checked first, then run, then compared."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from svmlab import __version__
from svmlab.errors import InputError, describe, listing
from svmlab.files import csv_for_spreadsheets
from svmlab.pipeline import record
from svmlab.pipeline.config import Composer, Job
from svmlab.pipeline.launch import launch
from svmlab.pipeline.leaderboard import Leaderboard
from svmlab.pipeline.overrides import combinations, parse_axes
from svmlab.pipeline.run import execute
from svmlab.pipeline.settings import Settings
from svmlab.tracking.run import TrackedRun, start_run
from svmlab.tracking.servers import ui_link
from svmlab.tracking.store import Store
from svmlab.training.recipe import ImpossibleError


@dataclass
class SweepReport:
    name: str
    skipped: list[str] = field(default_factory=list)
    """Combinations that cannot exist, each with its reason."""
    problems: list[str] = field(default_factory=list)
    """Jobs that failed or missed their bounds."""
    jobs: int = 0
    reused: int = 0
    leaderboard: Leaderboard | None = None
    link: str = ""


class _IncompleteError(InputError):
    """Ends the parent as failed, so that running the sweep again resumes it."""


def sweep(
    command: str, words: list[str], composer: Composer, announce: Callable[[str], None] = print
) -> SweepReport:
    launcher = [word for word in words if word.lstrip("+").startswith(("hydra/", "hydra."))]
    given = parse_axes(word for word in words if word not in launcher)
    preset = [word for name in given.pop("sweep", ()) for word in composer.sweep_preset(name)]
    axes = {**parse_axes(preset), **given}
    varying = [key for key, values in axes.items() if len(values) > 1]
    report = SweepReport(f"sweep {' x '.join(varying)}".strip())
    jobs = _plan(command, axes, varying, composer, report)

    tracking = Settings.of(next(iter(jobs.values()))).tracking
    store = Store.open(tracking.uri)
    key = record.digest([__version__, command, [job.config for job in jobs.values()]])
    earlier = _unfinished_parent(store, tracking.experiment, key)
    finished = (
        {c.data.tags.get("svmlab.key") for c in _close_children(store, earlier)}
        if earlier
        else set()
    )
    report.name, report.jobs = tracking.run_name or report.name, len(jobs)
    if earlier:
        announce(f"Resuming {report.name}: {len(finished)} of {len(jobs)} runs are finished.")

    tags = {"svmlab.kind": "sweep", "svmlab.sweep_key": key}
    with (
        suppress(_IncompleteError),
        start_run(store, tracking.experiment, report.name, tags, earlier) as parent,
    ):
        parent.log({f"sweep.{name}": listing(axes[name], 100) for name in varying})
        report.link = ui_link(store, parent.experiment_id, parent.id)
        children = [_Child(name, job, store.uri, parent.id, finished) for name, job in jobs.items()]
        try:
            results = launch(children, launcher, composer, lambda: _count_ended(store, parent))
        finally:
            with suppress(InputError):
                runs = _close_children(store, parent.id)
        report.reused = sum(result is None for result in results)
        report.problems = [result for result in results if result]
        _summarise(parent, report, runs)
        if report.problems:
            raise _IncompleteError(" | ".join(report.problems))
    return report


def _plan(
    command: str,
    axes: dict[str, list[Any]],
    varying: list[str],
    composer: Composer,
    report: SweepReport,
) -> dict[str, Job]:
    """Every job by name. A mistake stops the sweep; a combination that cannot exist is skipped."""
    jobs, seen, absent = {}, set(), []
    for overrides in combinations(axes):
        if "experiment" not in overrides:
            overrides.setdefault("evaluation", "minimal")
        # In a sweep over kernels, kernel.degree applies to those that have one.
        groups = composer.job(
            command, {k: v for k, v in overrides.items() if k in composer.options}
        )
        foreign = {
            k
            for k in overrides
            if (g := k.partition("."))[0] in varying
            and g[2]
            and g[2] not in groups.config.get(g[0], {})
        }
        absent.append(foreign)
        own = {key: value for key, value in overrides.items() if key not in foreign}
        job = composer.job(command, own)
        name = " ".join(f"{key}={own[key]}" for key in varying if key in own) or "the only job"
        try:
            Settings.of(job)
        except ImpossibleError as error:
            report.skipped.append(f"{name}: {error}")
            continue
        if (identity := repr(job.config)) not in seen:
            seen.add(identity)
            jobs[name] = job
    if unused := set.intersection(*absent):
        composer.job(command, overrides)  # raises, with the nearest valid key
        raise InputError(f"{listing(unused)} applies to no job of this sweep; remove it")
    if not jobs:
        raise InputError(f"no combination of this sweep can exist ({report.skipped[0]})")
    return jobs


@dataclass(frozen=True)
class _Child:
    """One job, complete enough to be sent to another process or machine."""

    name: str
    job: Job
    uri: str
    parent_id: str
    finished: set[Any]

    def __call__(self, workers: int = 1) -> str | None:
        """What went wrong, an empty text if nothing did, or None if it was done before."""
        settings = Settings.of(self.job)
        threads = (
            settings.n_jobs if self.job.config["n_jobs"] else max(1, settings.n_jobs // workers)
        )
        tracking = replace(settings.tracking, uri=self.uri, run_name=self.name)
        settings = replace(
            settings, tracking=tracking, n_jobs=threads, memory_mb=settings.memory_mb / workers
        )
        with suppress(Exception):  # a job that cannot load its data fails below, on the record
            data = self.finished and settings.source.load(settings.recipe.seed)
            if data and record.run_key(self.job, data.fingerprint()) in self.finished:
                return None
        try:
            outcome = execute(settings, {"mlflow.parentRunId": self.parent_id}, quiet=True)
        except Exception as error:
            return f"{self.name} failed: {describe(error)}"
        return f"{self.name} missed: {'; '.join(outcome.misses)}" if outcome.misses else ""


def _unfinished_parent(store: Store, experiment: str, key: str) -> str | None:
    found = store.runs(
        [store.experiment_id(experiment)], f"tags.svmlab.sweep_key = '{key}'", most=1
    )
    return found[0].info.run_id if found and found[0].info.status != "FINISHED" else None


def _close_children(store: Store, parent_id: str) -> list[Any]:
    """Mark as killed the children whose process died, and return those that finished."""
    children = store.children(parent_id)
    for child in children:
        if child.info.status == "RUNNING":
            store.client.set_terminated(child.info.run_id, "KILLED")
    return [child for child in children if child.info.status == "FINISHED"]


def _count_ended(store: Store, parent: TrackedRun) -> int:
    return sum(child.info.status in ("FINISHED", "FAILED") for child in store.children(parent.id))


def _summarise(parent: TrackedRun, report: SweepReport, runs: list[Any]) -> None:
    counts = {
        "jobs": report.jobs,
        "failed_jobs": len(report.problems),
        "skipped_jobs": len(report.skipped),
    }
    parent.log(
        metrics=counts,
        tags={"svmlab.skipped": " | ".join(report.skipped)} if report.skipped else {},
    )
    if not runs:
        return
    report.leaderboard = board = Leaderboard.of(runs)
    best = [board.runs[row][0].info for row in board.winners()]
    tags = {
        "svmlab.best_run_id": ", ".join(info.run_id for info in best),
        "svmlab.best_run": ", ".join(info.run_name for info in best),
        "svmlab.ranked_by": board.metric,
    }
    parent.log(metrics={f"best_{board.metric}": board.table[board.metric].max()}, tags=tags)
    with parent.artifacts() as folder:
        (folder / "leaderboard.csv").write_text(csv_for_spreadsheets(board.table), "utf-8")
        board.save_chart(folder / "chart")
