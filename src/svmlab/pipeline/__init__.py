"""Runs assembled by Hydra. `run.execute` lists the stages in order, and each has a file."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from svmlab.report.outcome import Outcome


def train(*overrides: str) -> "Outcome":
    """One tracked run, as `svmlab train` would do it with these overrides."""
    return _run("train", overrides)


def tune(*overrides: str) -> "Outcome":
    """One tracked search, as `svmlab tune` would do it with these overrides."""
    return _run("tune", overrides)


def _run(command: str, overrides: tuple[str, ...]) -> "Outcome":
    from svmlab.config.composer import Composer
    from svmlab.config.plan import single_job
    from svmlab.config.settings import Settings
    from svmlab.pipeline.run import execute

    return execute(Settings.of(single_job(command, overrides, Composer())))
