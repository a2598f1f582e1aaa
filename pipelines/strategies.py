"""All strategies side by side on any data: `python -m pipelines.strategies data=wine C=10`."""

import sys

import pandas as pd

from pipelines.report import TRACKED, log_study, markdown
from svmlab.config.groups import options_by_group
from svmlab.errors import InputError
from svmlab.pipeline import train

_MEASURES = ("test_accuracy", "train_accuracy", "fit_seconds", "support_vectors")


def side_by_side(*overrides: str) -> pd.DataFrame:
    rows = []
    for strategy in options_by_group()["strategy"]:
        metrics = train(TRACKED, "evaluation=minimal", *overrides, f"strategy={strategy}").metrics
        rows.append({"strategy": strategy, **{key: metrics.get(key) for key in _MEASURES}})
    table = pd.DataFrame(rows)
    log_study("strategies", {"strategies": table}, {})
    return table


if __name__ == "__main__":
    try:
        print(markdown(side_by_side(*sys.argv[1:])))
    except InputError as error:
        sys.exit(f"error: {error}")
