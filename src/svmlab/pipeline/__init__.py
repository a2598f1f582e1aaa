"""Runs assembled by Hydra. `run.execute` and `learning.learn` list the stages in order."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from svmlab.pipeline.outcome import Outcome


def train(*overrides: str) -> "Outcome":
    """One tracked run, as `svmlab train` would do it with these overrides."""
    return _run("train", overrides)


def tune(*overrides: str) -> "Outcome":
    """One tracked search, as `svmlab tune` would do it with these overrides."""
    return _run("tune", overrides)


def _run(command: str, overrides: tuple[str, ...]) -> "Outcome":
    from svmlab.pipeline.config import Composer
    from svmlab.pipeline.plan import single_job
    from svmlab.pipeline.run import execute
    from svmlab.pipeline.settings import Settings

    return execute(Settings.of(single_job(command, overrides, Composer())))
