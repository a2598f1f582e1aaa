"""The tags that svmlab reads back from a run, and what they say."""

from mlflow.entities import Run

KIND = "svmlab.kind"
"""The command that made the run, or `sweep` for a sweep's parent."""
PARENT = "mlflow.parentRunId"
JOB = "svmlab.job"
"""Which of a sweep's jobs the run is a try at."""
KEY = "svmlab.key"
"""Equal for two runs that must give the same result."""
BACKEND = "svmlab.backend"
"""The backend that was asked for, which may be `auto`."""
HELD = "svmlab.held"
"""The keys that `tune` held at a given value and did not search, with spaces between them."""
MODEL = "svmlab.model"
TEST_ROWS = "svmlab.test_rows"
"""The fingerprint of the test rows."""
EXPECT = "svmlab.expect"
"""The bounds that the run missed, or `MET`. A run with no bounds has no such tag."""
MET = "met"
MISSED_PREFIX = "missed: "
"""It starts the name of a run that missed its bounds."""


def has_trained(run: Run) -> bool:
    return run.info.status == "FINISHED" and MODEL in run.data.tags


def is_good(run: Run) -> bool:
    """Whether it finished with a model that met its bounds."""
    return has_trained(run) and run.data.tags.get(EXPECT, MET) == MET


def given_name(run: Run) -> str:
    return str(run.info.run_name).removeprefix(MISSED_PREFIX)


def last_tries(runs: list[Run]) -> list[Run]:
    """Of runs listed newest first, the sweeps' jobs less those that a resumed sweep ran again."""
    last: dict[tuple[str, str], Run] = {}
    for run in runs:
        if parent := run.data.tags.get(PARENT):
            last.setdefault((parent, run.data.tags.get(JOB, run.info.run_name)), run)
    return list(last.values())
