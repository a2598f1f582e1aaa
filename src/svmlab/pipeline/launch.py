"""Running a sweep's jobs: in turn, or through one of Hydra's launchers."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Event
from time import strftime
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus, setup_globals
from hydra.types import HydraContext

from svmlab.errors import InputError, describe
from svmlab.pipeline.config import Composer
from svmlab.progress import progress_bar
from svmlab.team import Listener, thread_count
from svmlab.tracking.store import DEFAULT_DATABASE

Task = Callable[..., str | None]
_QUIET = ["hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null"]


def launch(
    tasks: Sequence[Task], words: list[str], composer: Composer, count_ended: Callable[[], int]
) -> list[str | None]:
    """Run the tasks under one progress bar. `words` are the overrides of Hydra's own config."""
    with progress_bar(f"sweep of {len(tasks)}") as listener:
        report = listener or (lambda fraction: None)
        if not any(
            word.startswith("hydra/launcher=") and not word.endswith("=basic") for word in words
        ):
            results = []
            for task in tasks:
                results.append(task())
                report(len(results) / len(tasks))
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
    while not done.wait(2):
        with suppress(InputError):
            listener(min(fraction(), 1))


def _through_hydra(tasks: Sequence[Task], words: list[str], composer: Composer) -> list[str | None]:
    folder = (DEFAULT_DATABASE.parent / "launcher" / strftime("%Y%m%d-%H%M%S")).as_posix()
    setup_globals()
    with composer.hydra_config([*_QUIET, f"hydra.sweep.dir={folder}", *words]) as config:
        options, workers = config.hydra.launcher, 1
        if "n_jobs" in options:  # joblib's workers share this machine's threads and memory
            workers = options.n_jobs = min(thread_count(options.n_jobs), len(tasks))
        elif options._target_.endswith("LocalLauncher"):  # it starts every job at once
            workers = len(tasks)
        context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
        launcher = Plugins.instance().instantiate_launcher(
            context, partial(_run_task, tasks, workers), config
        )
        try:
            returns = launcher.launch(
                [[f"+task={at}"] for at in range(len(tasks))], initial_job_idx=0
            )
        except Exception as error:
            remedy = "run the same command to resume"
            raise InputError(f"the launcher stopped ({describe(error)[:300]}); {remedy}") from error
    return [
        one.return_value
        if one.status is JobStatus.COMPLETED
        else f"a job failed: {one._return_value}"
        for one in returns
    ]


def _run_task(tasks: Sequence[Task], workers: int, config: Any) -> str | None:
    return tasks[config.task](workers)
