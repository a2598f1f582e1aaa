"""What a run produced."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from svmlab.arrays import Array
from svmlab.data.dataset import Dataset
from svmlab.runtime.clock import compiler_waits
from svmlab.training import Fit
from svmlab.training.folds import Fold
from svmlab.training.search import Search


@dataclass
class Answers:
    """A model's answers on some of the data's rows."""

    rows: Array
    true: Array
    predicted: Array
    """Like `true`, positions in the data's classes."""
    probabilities: Array | None
    counts: Array | None = None
    """The confusion matrix, once it has been asked for."""


@dataclass
class Outcome:
    data: Dataset
    fingerprint: str
    """Of the data as it was read."""
    split: str
    preprocess: str
    """Like `split`, the option that ran, which the data may have chosen."""
    fold: Fold
    fit: Fit
    search: Search | None = None
    train: Answers | None = None
    test: Answers | None = None
    """Out-of-fold answers under `split=kfold`, and None if no rows were set aside."""
    metrics: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    expect: dict[str, tuple[float, float]] = field(default_factory=dict)
    misses: list[str] = field(default_factory=list)
    """The `expect` bounds that were not met."""
    run_id: str = ""
    model_uri: str = ""
    model_names: str = ""
    """What the user can call the model in the next command, in words for the summary."""
    link: str = ""

    @property
    def penalty(self) -> str:
        """C, or the lambda that a gradient backend was given in its place."""
        strength = getattr(self.fit.recipe.backend, "regularization", None)
        return f"C={self.fit.recipe.C:g}" if strength is None else f"lambda={strength:g}"


@contextmanager
def timed(metrics: dict[str, float], stage: str) -> Iterator[None]:
    """Any wait for the compiler goes to `compile_seconds`, so that first runs compare fairly."""
    start, before = time.perf_counter(), compiler_waits.seconds()
    yield
    waited = compiler_waits.seconds() - before
    metrics[f"{stage}_seconds"] = max(0.0, time.perf_counter() - start - waited)
    metrics["compile_seconds"] = metrics.get("compile_seconds", 0.0) + waited
