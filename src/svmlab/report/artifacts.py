"""A run's files: its config, tables and plots."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from svmlab import plots
from svmlab.config.composer import Job
from svmlab.config.settings import Settings
from svmlab.errors import redact
from svmlab.files import write_tables
from svmlab.model.scorers import Hyperplanes
from svmlab.plots.anatomy import bars
from svmlab.report.figures import Figures
from svmlab.report.metrics import importance, per_class
from svmlab.report.outcome import Outcome
from svmlab.runtime.threads import Context


def write_config(folder: Path, job: Job) -> None:
    for name, content in (("config", job.config), ("overrides", job.overrides)):
        text = yaml.dump(_redacted(content), Dumper=_DUMPER, sort_keys=False, allow_unicode=True)
        (folder / f"{name}.yaml").write_text(text, "utf-8")


def _redacted(value: Any) -> Any:
    """Each text is redacted before YAML can quote it or fold it over several lines."""
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def write_results(folder: Path, settings: Settings, outcome: Outcome, context: Context) -> None:
    data, tables = outcome.data, _tables(outcome)
    description = {
        "rows": len(data),
        "label": data.schema.label,
        "classes": dict(
            zip(map(str, data.classes), np.bincount(data.labels).tolist(), strict=False)
        ),
        "features": data.schema.names or data.X.shape[1],
        "categories": data.schema.categories,
        "left_out": data.left_out,
        "notes": data.notes,
    }
    (folder / "data.json").write_text(
        json.dumps(description, indent=1, ensure_ascii=False), "utf-8"
    )
    if settings.evaluation.importance:
        tables["importance"] = table = importance(outcome, context)
        names, lost, spread = (table[column].to_numpy()[:25] for column in table)
        figure = bars(
            names.tolist(), lost, spread, "accuracy lost when shuffled", "Permutation importance"
        )
        plots.save(figure, folder / "plots" / "importance")
    write_tables(folder, tables)

    figures = Figures(outcome, context)
    drawings = [getattr(figures, name)() for name in settings.evaluation.plots]
    for drawing in [*drawings, figures.search(settings.job.config["tune"]["scoring"])]:
        for name, figure in drawing:
            plots.save(figure, folder / "plots" / name)


def _tables(outcome: Outcome) -> dict[str, pd.DataFrame]:
    data, model, test, tables = outcome.data, outcome.fit.model, outcome.test, {}
    if answers := test or outcome.train:
        tables["per_class"] = pd.DataFrame(per_class(answers, data))
    if test:
        said = {"true": data.classes[test.true], "predicted": data.classes[test.predicted]}
        tables["test_predictions"] = pd.DataFrame({"row": test.rows, **said})
    if found := outcome.search:
        table = pd.DataFrame(found.table()).drop(columns="params")
        tables["search"] = table.sort_values("rank_test_score", kind="stable")
    if isinstance(model.scorer, Hyperplanes) and model.scorer.weights.size <= 10**5:
        weights = np.vstack([model.scorer.weights, model.scorer.intercept])
        tables["weights"] = pd.DataFrame(weights, columns=model.output_names())
        tables["weights"].insert(0, "feature", [*model.feature_names(), "(intercept)"], True)
    return tables
