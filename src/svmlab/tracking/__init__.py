"""Everything that touches MLflow. Importing this changes nothing, and does not import MLflow."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from threading import RLock

UI_PORT = 5000

MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}
"""Nothing may call out unasked, and a server that is down must fail in seconds."""

_lock = RLock()


@contextmanager
def mlflow_environment() -> Iterator[None]:
    """svmlab's defaults for the variables that the user has not set. MLflow reads them per call."""
    added = {name: value for name, value in MLFLOW_DEFAULTS.items() if name not in os.environ}
    if os.path.expanduser("~") == "~":  # noqa: PTH111  (MLflow's import fails without a home)
        added["HOME"] = os.sep
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def using_mlflow() -> Iterator[None]:
    """MLflow with svmlab's defaults and no log, and afterwards as the calling program had it.

    Both are the whole process's, so threads take turns.
    """
    with _lock, mlflow_environment():
        import_module("mlflow")  # its first import sets the level that must be restored
        everything, database = map(logging.getLogger, ["mlflow", "mlflow.store.db.utils"])
        level, was_disabled = everything.level, database.disabled
        try:
            # It logs a traceback for each database error, which svmlab reports in one line.
            database.disabled = True
            _set_level(everything, level if "MLFLOW_LOGGING_LEVEL" in os.environ else logging.ERROR)
            yield
        finally:
            database.disabled = was_disabled
            _set_level(everything, level)


def _set_level(logger: logging.Logger, level: int) -> None:
    if logger.level != level:  # setting it clears the cache of every logger in the process
        logger.setLevel(level)
