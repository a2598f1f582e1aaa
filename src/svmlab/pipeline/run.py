"""One run, stage by stage: load, split, search, train, evaluate, log."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from svmlab.arrays import Array, is_sparse
from svmlab.data.dataset import Dataset
from svmlab.data.splits import Fold, Given, Group, Split, Stratified, stratified_folds
from svmlab.errors import InputError, listing
from svmlab.pipeline import evaluate, record
from svmlab.pipeline.config import Job
from svmlab.pipeline.expectations import misses
from svmlab.pipeline.outcome import Outcome
from svmlab.pipeline.settings import Settings, Tuning
from svmlab.progress import progress_bar
from svmlab.team import Team, assemble
from svmlab.tracking.run import TrackedRun, start_run
from svmlab.tracking.servers import ui_link
from svmlab.tracking.store import Store
from svmlab.training import Fit, fit
from svmlab.training.margins import history
from svmlab.tuning import Search, at_point, make_grid, search

Seconds = dict[str, float]


def execute(settings: Settings, tags: dict[str, str] | None = None, quiet: bool = False) -> Outcome:
    """The store is opened first, so that a broken one fails before any training."""
    job, tracking = settings.job, settings.tracking
    store, name = Store.open(tracking.uri), tracking.run_name or run_name(job)
    with (
        start_run(store, tracking.experiment, name, record.early_tags(job) | (tags or {})) as run,
        progress_bar(job.command, shown=False if quiet else None) as listener,
        assemble(settings.n_jobs, settings.memory_mb, listener) as team,
    ):
        run.log(record.early_parameters(job))
        try:
            outcome = _train(settings, team)
        except BaseException:
            with suppress(Exception), run.artifacts() as folder:
                run.log(record.parameters(job))
                record.write_config(folder, job)
            raise
        with record.keeping_model(run, outcome):
            _evaluate(settings, outcome, team)
            _log(run, settings, outcome, team)
    outcome.run_id, outcome.link = run.id, ui_link(store, run.experiment_id, run.id)
    return outcome


def _train(settings: Settings, team: Team) -> Outcome:
    seconds: Seconds = {}
    seed = settings.recipe.seed
    with _timed(seconds, "load"):
        data = settings.source.load(seed)
        fingerprint = data.fingerprint()
    if settings.evaluation.importance and is_sparse(data.X):
        raise InputError("permutation importance needs dense data; set evaluation.importance=false")
    with _timed(seconds, "split"):
        split_name, split = _split_for(settings, data)
        fold, folds = split.hold_out(data, seed), split.folds(data, seed)

    share, parts = 1 / (1 + len(folds)), []
    for train, test in folds:
        trained, _ = _fit_rows(settings, data, train, team.part(share), {})
        parts.append(evaluate.answer(trained.model, data, test, team))
    data = data.knowing_only(fold.train)
    trained, found = _fit_rows(settings, data, fold.train, team.part(share), seconds)

    outcome = Outcome(data, fingerprint, split_name, fold, trained, found, metrics=seconds)
    scores = (
        found.scores[found.best_index] if found else [np.mean(p.true == p.predicted) for p in parts]
    )
    if len(scores):
        outcome.metrics |= {
            "validation_score": np.mean(scores),
            "validation_score_std": np.std(scores),
        }
    outcome.test = evaluate.pooled(parts) if parts else None
    return outcome


def _split_for(settings: Settings, data: Dataset) -> tuple[str, Split]:
    """Test rows of the data's own, or a group column, imply the split that respects them."""
    name, split, job = settings.job.choices["split"], settings.split, settings.job
    is_default = type(split) is Stratified and "split" not in job.overrides
    if data.own_test and is_default:
        return "given", Given()
    if job.config["data"].get("test_path") and not isinstance(split, Given):
        raise InputError(
            f"data.test_path is the test set, so split={name} does not apply; remove one"
        )
    if data.groups is not None and is_default:
        return "group", Group(job.config["split"]["test_size"])
    if data.groups is not None and name in ("stratified", "random", "head"):
        raise InputError(f"split={name} would put a group on both sides; use split=group or kfold")
    return name, split


def _fit_rows(
    settings: Settings, data: Dataset, rows: Array, team: Team, seconds: Seconds
) -> tuple[Fit, Search | None]:
    """Everything that learns happens here, and sees only these rows."""
    recipe, examples, found = settings.recipe, data.examples(rows), None
    if tuning := settings.tuning:
        with _timed(seconds, "search"), _cluster(tuning.scheduler):
            axes, folds = (
                make_grid(recipe, examples, tuning.axes),
                _inner_folds(tuning, data, rows, recipe.seed),
            )
            found = search(
                recipe, examples, axes, folds, team.part(0.95), tuning.scorer, tuning.halving
            )
        recipe, team = at_point(recipe, found.best), team.part(0.05)
    with _timed(seconds, "fit"):
        result = fit(recipe, examples, team)
    return replace(result, model=replace(result.model, schema=data.schema)), found


def _inner_folds(tuning: Tuning, data: Dataset, rows: Array, seed: int) -> list[Fold]:
    labels, groups = data.labels[rows], None if data.groups is None else data.groups[rows]
    if isinstance(tuning.cv, int):
        return stratified_folds(labels, tuning.cv, seed, groups)
    try:
        return [Fold(*pair) for pair in tuning.cv.split(rows, labels, groups)]
    except ValueError as error:
        raise InputError(f"tune.cv cannot split these rows ({error}); choose another") from error


@contextmanager
def _cluster(scheduler: str | None) -> Iterator[None]:
    with ExitStack() as stack:
        if scheduler:
            from joblib import parallel_config

            try:
                from distributed import Client

                stack.enter_context(Client(scheduler, timeout=10))
            except (ImportError, OSError) as error:
                remedy = "start the scheduler, and install svmlab's dask extra"
                raise InputError(f"the Dask cluster cannot be used ({error}); {remedy}") from error
            stack.enter_context(parallel_config("dask"))
        yield


def _evaluate(settings: Settings, outcome: Outcome, team: Team) -> None:
    data, (train, test), result = outcome.data, outcome.fold, outcome.fit
    with _timed(outcome.metrics, "evaluate"):
        outcome.train = evaluate.answer(result.model, data, train, team)
        if test.size:
            outcome.test = evaluate.answer(result.model, data, test, team)
        outcome.metrics |= evaluate.measure(outcome, team)
    outcome.expect, outcome.misses = settings.expect, misses(settings.expect, outcome.metrics)

    notes = [result.convergence_warning, *result.notes]
    if (
        rare := data.classes[np.bincount(data.labels[train], minlength=len(data.classes)) < 3]
    ).size:
        notes.append(f"class {listing(rare)} has under 3 training rows, so its scores mean little")
    if found := outcome.search:
        notes += [*found.notes, found.edge_note()]
    outcome.notes = [note for note in notes if note]


def _log(run: TrackedRun, settings: Settings, outcome: Outcome, team: Team) -> None:
    job = settings.job
    try:
        with run.artifacts() as folder, _timed(outcome.metrics, "report"):
            record.write_config(folder, job)
            record.write_results(folder, settings, outcome, team)
    finally:  # a plot that fails must not cost the metrics
        late = record.late_parameters(job, outcome)
        run.log(late, outcome.metrics, history(outcome.fit), record.tags(job, outcome))


def run_name(job: Job) -> str:
    """The preset, or the data, kernel and strategy, and then whatever else was overridden."""
    choices, path = job.choices, job.config["data"].get("path")
    data = Path(path).name if path else job.config["data"].get("name") or choices["data"]
    words = (
        [choices["experiment"]]
        if "experiment" in choices
        else [data, choices["kernel"], choices["strategy"]]
    )
    said = ("experiment",) if "experiment" in choices else ("data", "kernel", "strategy")
    hidden = (*said, "tracking", "expect", "evaluation", "tune", "n_jobs", "memory_mb", "data")
    words += [
        f"{k}={v}"
        for k, v in job.overrides.items()
        if k not in said and (k.startswith("kernel.") or k.split(".")[0] not in hidden)
    ]
    return " ".join(["tune", *words] if job.command == "tune" else words)


@contextmanager
def _timed(seconds: Seconds, stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[f"{stage}_seconds"] = time.perf_counter() - start
