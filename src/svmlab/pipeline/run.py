"""One tracked run: learn, keep the model, evaluate, log."""

from contextlib import suppress

import numpy as np

from svmlab.errors import listing
from svmlab.pipeline import evaluate, record
from svmlab.pipeline.expectations import METRICS, misses
from svmlab.pipeline.learning import learn
from svmlab.pipeline.loader import Load, load_data
from svmlab.pipeline.outcome import Outcome, timed
from svmlab.pipeline.settings import Settings
from svmlab.runtime.progress import progress_bar
from svmlab.runtime.threads import Context, open_context
from svmlab.tracking.latest import model_names
from svmlab.tracking.run import TrackedRun, start_run
from svmlab.tracking.servers import ui_link
from svmlab.tracking.store import Store


def execute(
    settings: Settings,
    tags: dict[str, str] | None = None,
    quiet: bool = False,
    load: Load = load_data,
) -> Outcome:
    """The store is opened first, so that a broken one fails before any training."""
    job, tracking = settings.job, settings.tracking
    store, name = Store.open(tracking.uri), tracking.run_name or record.run_name(job)
    tags = record.early_tags(settings) | (tags or {})
    with (
        start_run(store, tracking.experiment, name, tags) as run,
        progress_bar(job.command, shown=False if quiet else None) as listener,
        open_context(settings.n_jobs, settings.memory_mb, listener) as context,
    ):
        run.log(record.early_parameters(job))
        try:
            outcome = learn(settings, load, context)
        except BaseException:
            with suppress(Exception), run.artifacts() as folder:
                run.log(record.parameters(job))
                record.write_config(folder, job)
            raise
        with record.keeping_model(run, outcome):
            _evaluate(settings, outcome, context)
            _log(run, name, settings, outcome, context)
    outcome.run_id, outcome.link = run.id, ui_link(store, run.experiment_id, run.id)
    outcome.model_names = model_names(run.id, tracking.uri, is_latest=not outcome.misses)
    return outcome


def _evaluate(settings: Settings, outcome: Outcome, context: Context) -> None:
    data, (train, test), result = outcome.data, outcome.fold, outcome.fit
    with timed(outcome.metrics, "evaluate"):
        outcome.train = evaluate.answer(result.model, data, train, context)
        if test.size:
            outcome.test = evaluate.answer(result.model, data, test, context)
        outcome.metrics |= evaluate.measure(outcome, context)
    outcome.expect, outcome.misses = settings.expect, misses(settings.expect, outcome.metrics)

    notes = [*settings.notes(), result.convergence_warning, *result.notes]
    counts = np.bincount(data.labels[train], minlength=len(data.classes))
    if (rare := data.classes[counts < 3]).size:
        notes.append(f"class {listing(rare)} has under 3 training rows, so its scores mean little")
    if found := outcome.search:
        notes += [*found.notes, found.edge_note()]
    outcome.notes = [note for note in notes if note]


def _log(
    run: TrackedRun, name: str, settings: Settings, outcome: Outcome, context: Context
) -> None:
    job = settings.job
    try:
        with run.artifacts() as folder, timed(outcome.metrics, "report"):
            record.write_config(folder, job)
            record.write_results(folder, settings, outcome, context)
    finally:  # a plot that fails must not cost the metrics
        late = record.late_parameters(job, outcome)
        # MLflow's pages show metrics in this order, and plot the first by default.
        metrics = {key: outcome.metrics[key] for key in METRICS if key in outcome.metrics}
        tags = record.late_tags(job, outcome, name)
        run.log(late, metrics | outcome.metrics, outcome.fit.history, tags)
