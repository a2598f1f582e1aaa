"""Many runs under one parent: run, resumed if need be, and compared."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from svmlab.errors import InputError, describe, listing
from svmlab.files import write_tables
from svmlab.pipeline import record
from svmlab.pipeline.config import Composer, Job
from svmlab.pipeline.launch import launch
from svmlab.pipeline.leaderboard import Leaderboard
from svmlab.pipeline.loader import Load, SharedLoad
from svmlab.pipeline.plan import Plan
from svmlab.pipeline.run import execute
from svmlab.pipeline.settings import Settings
from svmlab.tracking.run import TrackedRun, start_run
from svmlab.tracking.servers import ui_link
from svmlab.tracking.store import Store
from svmlab.version import __version__


@dataclass
class SweepReport:
    problems: list[str] = field(default_factory=list)
    """Jobs that failed or missed their bounds."""
    reused: int = 0
    leaderboard: Leaderboard | None = None
    link: str = ""


class _IncompleteError(InputError):
    """Ends the parent as failed, so that running the sweep again resumes it."""


def sweep(plan: Plan, composer: Composer, announce: Callable[[str], None] = print) -> SweepReport:
    tracking, report = plan.tracking, SweepReport()
    store, name = Store.open(tracking.uri), tracking.run_name or plan.name
    key = record.digest([__version__, [(job.command, job.config) for job in plan.jobs.values()]])
    earlier, done = _unfinished_parent(store, tracking.experiment, key), set[str]()
    if earlier:
        tags = [child.data.tags for child in _close_children(store, earlier)]
        # A run that missed its bounds must miss them again, not pass by being skipped.
        done = {own["svmlab.key"] for own in tags if own.get("svmlab.expect", "met") == "met"}
        announce(f"Resuming {name}: {len(done)} of {len(plan.jobs)} runs are finished.")

    marks = {"svmlab.kind": "sweep", "svmlab.sweep_key": key}
    tracked = start_run(store, tracking.experiment, name, marks, resume=earlier)
    with suppress(_IncompleteError), tracked as parent:
        parent.log({f"sweep.{axis}": listing(values, 100) for axis, values in plan.axes.items()})
        report.link = ui_link(store, parent.experiment_id, parent.id)
        shared = store.uri, parent.id, done, SharedLoad()
        children = [_Child(title, job, *shared) for title, job in plan.jobs.items()]
        try:
            results = launch(children, plan.launcher, composer, lambda: _count_ended(parent))
        except BaseException:
            with suppress(InputError):
                _close_children(store, parent.id)
            raise
        report.reused = sum(result is None for result in results)
        report.problems = [result for result in results if result]
        counts = {"jobs": plan.jobs, "failed_jobs": report.problems, "skipped_jobs": plan.skipped}
        skipped = {"svmlab.skipped": " | ".join(plan.skipped)} if plan.skipped else {}
        parent.log(metrics={kind: len(jobs) for kind, jobs in counts.items()}, tags=skipped)
        if runs := _close_children(store, parent.id):
            report.leaderboard = _log_leaderboard(parent, runs)
        if report.problems:
            raise _IncompleteError(" | ".join(report.problems))
    return report


@dataclass(frozen=True)
class _Child:
    """One job, complete enough to be sent to another process or machine."""

    name: str
    job: Job
    uri: str
    parent_id: str
    finished: set[str]
    load: Load

    def __call__(self, workers: int = 1) -> str | None:
        """What went wrong, an empty text if nothing did, or None if it was done before."""
        settings = Settings.of(self.job)
        is_own_share = "OMP_NUM_THREADS" in os.environ or self.job.config["n_jobs"]
        threads = settings.n_jobs if is_own_share else max(1, settings.n_jobs // workers)
        tracking = replace(settings.tracking, uri=self.uri, run_name=self.name)
        settings = replace(
            settings, tracking=tracking, n_jobs=threads, memory_mb=settings.memory_mb / workers
        )
        with suppress(Exception):  # a job that cannot load its data fails below, on the record
            if self.finished and record.run_key(self.job, self.load(settings)[1]) in self.finished:
                return None
        try:
            outcome = execute(
                settings, {"mlflow.parentRunId": self.parent_id}, quiet=True, load=self.load
            )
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


def _count_ended(parent: TrackedRun) -> int:
    children = parent.store.children(parent.id)
    return sum(child.info.status in ("FINISHED", "FAILED") for child in children)


def _log_leaderboard(parent: TrackedRun, runs: list[Any]) -> Leaderboard:
    board = Leaderboard.of(runs)
    best = [board.runs[row][0].info for row in board.winners()]
    tags = {
        "svmlab.best_run_id": ", ".join(info.run_id for info in best),
        "svmlab.best_run": ", ".join(info.run_name for info in best),
        "svmlab.ranked_by": board.metric,
    }
    parent.log(metrics={f"best_{board.metric}": board.table[board.metric].max()}, tags=tags)
    with parent.artifacts() as folder:
        write_tables(folder, {"leaderboard": board.table})
        board.save_chart(folder / "chart")
    return board
