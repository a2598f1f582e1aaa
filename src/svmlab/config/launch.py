"""Running a sweep's jobs: in turn, or through one of Hydra's launchers."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.types import HydraContext

from svmlab.config.composer import Composer
from svmlab.config.session import make_current
from svmlab.errors import InputError, describe
from svmlab.runtime.progress import progress_bar
from svmlab.runtime.threads import Listener, thread_count

JobRunner = Callable[..., str | None]


def launch(
    tasks: Sequence[JobRunner], words: list[str], composer: Composer, count_ended: Callable[[], int]
) -> list[str | None]:
    """Run the tasks under one progress bar. `words` are the overrides that set up a launcher."""
    with progress_bar(f"sweep of {len(tasks)}") as listener:
        report = listener or (lambda gain: None)
        if not words:
            results = []
            for task in tasks:
                results.append(task())
                report(1 / len(tasks))
            return results
        done = Event()
        with ThreadPoolExecutor(1) as watcher:
            if listener:
                watcher.submit(_watch, listener, lambda: count_ended() / len(tasks), done)
            try:
                return _through_hydra(tasks, words, composer)
            finally:
                done.set()


def _watch(listener: Listener, fraction: Callable[[], float], done: Event) -> None:
    shown = 0.0
    while not done.wait(2):
        with suppress(InputError):
            gain = max(0, fraction() - shown)
            listener(gain)
            shown += gain


def _through_hydra(
    tasks: Sequence[JobRunner], words: list[str], composer: Composer
) -> list[str | None]:
    with composer.session.open():
        config = make_current(composer.session.compose(words))
        options, workers = config.hydra.launcher, 1
        if "n_jobs" in options:  # joblib's workers share this machine's threads and memory
            workers = options.n_jobs = min(thread_count(options.n_jobs), len(tasks))
        elif options._target_.endswith("LocalLauncher"):  # it starts every job at once
            workers = len(tasks)
        no_callbacks: Any = Callback()
        context = HydraContext(GlobalHydra.instance().config_loader(), no_callbacks)
        launcher = Plugins.instance().instantiate_launcher(
            context, partial(_run_task, tasks, workers), config
        )
        # Each task has its checked job already. A launcher composes again only for its own part.
        task_words = [word for word in words if not word.lstrip("+~").startswith("hydra")]
        jobs = [[*task_words, f"++task={at}"] for at in range(len(tasks))]
        try:
            return [one.return_value for one in launcher.launch(jobs, initial_job_idx=0)]
        except Exception as error:
            remedy = "run the same command to resume"
            raise InputError(f"the launcher stopped ({describe(error)[:300]}); {remedy}") from error


def _run_task(tasks: Sequence[JobRunner], workers: int, config: Any) -> str | None:
    try:
        return tasks[config.task](workers)
    except Exception as error:  # Hydra would raise it again, and lose the other jobs' results
        return f"a job failed: {describe(error)}"
