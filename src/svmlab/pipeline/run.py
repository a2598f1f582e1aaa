"""One tracked run: load, split, learn, evaluate, record."""

from svmlab.config.settings import Settings
from svmlab.pipeline import record
from svmlab.pipeline.evaluate import evaluate
from svmlab.pipeline.learn import learn
from svmlab.pipeline.load_data import Load, load_data
from svmlab.pipeline.split_data import split_data
from svmlab.report.outcome import Outcome, timed
from svmlab.runtime.progress import progress_bar
from svmlab.runtime.threads import open_context


def execute(
    settings: Settings,
    tags: dict[str, str] | None = None,
    quiet: bool = False,
    load: Load = load_data,
) -> Outcome:
    """The store is opened first, so that a broken one fails before any training."""
    seconds: dict[str, float] = {}
    is_search = settings.tuning is not None
    with (
        record.start(settings, tags or {}) as run,
        progress_bar(settings.job.command, False if quiet else None, is_search) as listener,
        open_context(settings.n_jobs, settings.memory_mb, listener) as context,
    ):
        with record.settings_on_failure(run, settings.job):
            with timed(seconds, "load"):
                data, fingerprint = load(settings)
            with timed(seconds, "split"):
                rows = split_data(settings, data)
            outcome = learn(settings, data, fingerprint, rows, context, seconds)
        with record.keeping_model(run, outcome):
            evaluate(settings, outcome, context)
            record.results(run, settings, outcome, context)
    record.locate(run, settings, outcome)
    return outcome
