"""Many runs under one parent: run, resumed if need be, and compared."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from svmlab.config.composer import Composer, Job
from svmlab.config.launch import launch
from svmlab.config.plan import Plan
from svmlab.config.settings import Settings
from svmlab.errors import InputError, describe, listing
from svmlab.files import write_tables
from svmlab.pipeline.load_data import Load, SharedLoad
from svmlab.pipeline.run import execute
from svmlab.report.leaderboard import Leaderboard
from svmlab.report.parameters import digest, run_key
from svmlab.tracking import tags
from svmlab.tracking.latest import choose, deciding, model_names
from svmlab.tracking.run import TrackedRun, git_commit, start_run
from svmlab.tracking.servers import ui_link
from svmlab.tracking.store import Store, store_errors
from svmlab.version import __version__


@dataclass
class SweepReport:
    problems: list[str] = field(default_factory=list)
    """Jobs that failed or missed their bounds."""
    reused: int = 0
    leaderboard: Leaderboard | None = None
    verdict: list[str] = field(default_factory=list)
    """Sentences on which job is best, and which is now `latest`."""
    link: str = ""


class _IncompleteError(InputError):
    """Ends the parent as failed, so that running the sweep again resumes it."""


def sweep(plan: Plan, composer: Composer, announce: Callable[[str], None] = print) -> SweepReport:
    tracking, report = plan.tracking, SweepReport()
    store, name = Store.open(tracking.uri), tracking.run_name or plan.name
    key = digest([__version__, [(job.command, job.config) for job in plan.jobs.values()]])
    earlier, done = _unfinished_parent(store, tracking.experiment, key), set[str]()
    if earlier:
        # A run that missed its bounds must miss them again, not pass by being skipped.
        done = {run.data.tags[tags.KEY] for run in _close_jobs(store, earlier) if tags.is_good(run)}
        announce(f"Resuming {name}: finished runs are kept, unless their data has changed.")

    marks = {tags.KIND: "sweep", "svmlab.sweep_key": key}
    tracked = start_run(store, tracking.experiment, name, marks, resume=earlier)
    with suppress(_IncompleteError), tracked as parent:
        parent.log({f"sweep.{axis}": listing(values, 100) for axis, values in plan.axes.items()})
        report.link = ui_link(store, parent.experiment_id, parent.id)
        shared = store.uri, {tags.PARENT: parent.id, **git_commit()}, done, SharedLoad()
        children = [_Child(title, job, *shared) for title, job in plan.jobs.items()]
        try:
            results = launch(children, plan.launcher, composer, lambda: _count_ended(parent))
        except BaseException:
            with suppress(InputError):
                _close_jobs(store, parent.id)
            raise
        report.reused = sum(result is None for result in results)
        report.problems = [result for result in results if result]
        counts = {"jobs": plan.jobs, "failed_jobs": report.problems, "skipped_jobs": plan.skipped}
        skipped = {"svmlab.skipped": " | ".join(plan.skipped)} if plan.skipped else {}
        parent.log(metrics={kind: len(jobs) for kind, jobs in counts.items()}, tags=skipped)
        if runs := [run for run in _close_jobs(store, parent.id) if tags.has_trained(run)]:
            report.leaderboard = board = Leaderboard.of(runs)
            verdict = list(board.verdict())
            report.verdict = [*verdict, _latest_line(board, runs, tracking.uri)]
            _log_leaderboard(parent, board, verdict)
        if report.problems:
            raise _IncompleteError(" | ".join(report.problems))
    return report


@dataclass(frozen=True)
class _Child:
    """One job, complete enough to be sent to another process or machine."""

    name: str
    job: Job
    uri: str
    inherited_tags: dict[str, str]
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
            if self.finished and run_key(self.job, self.load(settings)[1]) in self.finished:
                return None
        try:
            own_tags = {**self.inherited_tags, tags.JOB: self.name}
            outcome = execute(settings, own_tags, quiet=True, load=self.load)
        except Exception as error:
            return f"{self.name} failed: {describe(error)}"
        return f"{self.name} missed: {'; '.join(outcome.misses)}" if outcome.misses else ""


def _unfinished_parent(store: Store, experiment: str, key: str) -> str | None:
    found = store.runs([store.experiment_id(experiment)], f"tags.svmlab.sweep_key = '{key}'")
    return found[0].info.run_id if found and found[0].info.status != "FINISHED" else None


def _close_jobs(store: Store, parent_id: str) -> list[Any]:
    """Mark as killed the children whose process died, and return the last try at each job."""
    children = store.children(parent_id)
    with store_errors(store.uri):
        for child in children:
            if child.info.status == "RUNNING":
                store.client.set_terminated(child.info.run_id, "KILLED")
    return tags.last_tries(children)


def _count_ended(parent: TrackedRun) -> int:
    return sum(job.info.status in ("FINISHED", "FAILED") for job in parent.store.jobs(parent.id))


def _latest_line(board: Leaderboard, runs: list[Any], tracking_uri: str | None) -> str:
    if (choice := choose(board.rankings, runs)) is None:
        return "No job met its bounds, so none is `latest`."
    info = choice.run.info
    names = model_names(info.run_id, tracking_uri, is_latest=True)
    return f"{info.run_name} is {choice.reason}; its model is {names}"


def _log_leaderboard(parent: TrackedRun, board: Leaderboard, verdict: list[str]) -> None:
    ranked = [ranking for ranking in board.rankings if ranking.leaders]
    best = [ranking.leaders[0].representative.info for ranking in ranked]
    found = {
        "svmlab.best_run_id": ", ".join(info.run_id for info in best),
        "svmlab.best_run": ", ".join(info.run_name for info in best),
        "svmlab.ranked_by": ", ".join(dict.fromkeys(ranking.metric for ranking in ranked)),
        "svmlab.verdict": " | ".join(verdict),
    }
    metrics = {}
    if sole := deciding(board.rankings):
        metrics[f"best_{sole.metric}"] = sole.leaders[0].mean(sole.metric)
    parent.log(metrics=metrics, tags={key: text for key, text in found.items() if text})
    with parent.artifacts() as folder:
        write_tables(folder, {"leaderboard": board.table})
        board.save_chart(folder / "chart")
