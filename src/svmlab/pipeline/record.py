"""The stage that logs a run: its settings first, then its model, and last its results."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir

from svmlab.config.composer import Job
from svmlab.config.expectations import METRICS
from svmlab.config.settings import Settings
from svmlab.errors import InputError, describe
from svmlab.formats import native
from svmlab.model import Model
from svmlab.report.artifacts import write_config, write_results
from svmlab.report.outcome import Outcome, timed
from svmlab.report.parameters import (
    early_parameters,
    early_tags,
    late_parameters,
    late_tags,
    parameters,
    run_name,
)
from svmlab.runtime.threads import Context
from svmlab.tracking.latest import model_names
from svmlab.tracking.models import log_model
from svmlab.tracking.run import TrackedRun, start_run
from svmlab.tracking.servers import ui_link
from svmlab.tracking.store import Store
from svmlab.tracking.uris import DEFAULT_DATABASE


@contextmanager
def start(settings: Settings, tags: dict[str, str]) -> Iterator[TrackedRun]:
    store, tags = Store.open(settings.tracking.uri), early_tags(settings) | tags
    with start_run(store, settings.tracking.experiment, _name(settings), tags) as run:
        run.log(early_parameters(settings.job))
        yield run


def _name(settings: Settings) -> str:
    return settings.tracking.run_name or run_name(settings.job)


@contextmanager
def settings_on_failure(run: TrackedRun, job: Job) -> Iterator[None]:
    """A run that fails before it has a model still shows all that it was asked to do."""
    try:
        yield
    except BaseException:
        with suppress(Exception), run.artifacts() as folder:
            run.log(parameters(job))
            write_config(folder, job)
        raise


@contextmanager
def keeping_model(run: TrackedRun, outcome: Outcome) -> Iterator[None]:
    """Save and log the model first. If anything in this block fails, say where it is."""
    file = _save_somewhere(outcome.fit.model, f"{run.id}.npz")
    try:
        outcome.model_uri = log_model(run, outcome.fit.model, file)
        yield
    except Exception as error:
        raise InputError(f"{describe(error)}; the trained model is safe in {file}") from error
    except BaseException:
        if outcome.model_uri:
            file.unlink()
        raise
    file.unlink()


def _save_somewhere(model: Model, name: str) -> Path:
    try:
        return native.save(model, DEFAULT_DATABASE.parent / "unlogged" / name)[0]
    except OSError:  # the working folder may be full or read-only
        return native.save(model, Path(gettempdir(), f"svmlab-{name}"))[0]


def results(run: TrackedRun, settings: Settings, outcome: Outcome, context: Context) -> None:
    job = settings.job
    try:
        with run.artifacts() as folder, timed(outcome.metrics, "report"):
            write_config(folder, job)
            write_results(folder, settings, outcome, context)
    finally:  # a plot that fails must not cost the metrics
        # MLflow's pages show metrics in this order, and plot the first by default.
        metrics = {key: outcome.metrics[key] for key in METRICS if key in outcome.metrics}
        tags = late_tags(job, outcome, _name(settings))
        run.log(late_parameters(job, outcome), metrics | outcome.metrics, outcome.fit.history, tags)


def locate(run: TrackedRun, settings: Settings, outcome: Outcome) -> None:
    """Tell the outcome where its finished run and its model are to be found."""
    outcome.run_id, outcome.link = run.id, ui_link(run.store, run.experiment_id, run.id)
    outcome.model_names = model_names(run.id, settings.tracking.uri, is_latest=not outcome.misses)
