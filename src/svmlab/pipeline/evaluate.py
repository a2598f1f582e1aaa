"""The stage that measures the model, holds it to its bounds, and gathers the warnings."""

import numpy as np

from svmlab.config.expectations import misses
from svmlab.config.settings import Settings
from svmlab.errors import listing
from svmlab.report.metrics import answer, measure
from svmlab.report.outcome import Outcome, timed
from svmlab.runtime.threads import Context


def evaluate(settings: Settings, outcome: Outcome, context: Context) -> None:
    data, (train, test), result = outcome.data, outcome.fold, outcome.fit
    with timed(outcome.metrics, "evaluate"):
        outcome.train = answer(result.model, data, train, context)
        if test.size:
            outcome.test = answer(result.model, data, test, context)
        outcome.metrics |= measure(outcome, context)
    outcome.expect, outcome.misses = settings.expect, misses(settings.expect, outcome.metrics)

    notes = [*settings.notes(), result.convergence_warning, *result.notes]
    counts = np.bincount(data.labels[train], minlength=len(data.classes))
    if (rare := data.classes[counts < 3]).size:
        notes.append(f"class {listing(rare)} has under 3 training rows, so its scores mean little")
    if found := outcome.search:
        notes += [*found.notes, found.edge_note()]
    outcome.notes = [note for note in notes if note]
