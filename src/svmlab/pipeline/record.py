"""What a run leaves in the store."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np
import pandas as pd
import yaml

from svmlab import plots
from svmlab.errors import InputError, describe, redact
from svmlab.files import write_tables
from svmlab.formats import native
from svmlab.model import Model
from svmlab.model.scorers import Hyperplanes
from svmlab.pipeline import evaluate
from svmlab.pipeline.config import Job, flatten
from svmlab.pipeline.figures import Figures
from svmlab.pipeline.outcome import Outcome
from svmlab.pipeline.settings import Settings
from svmlab.plots.anatomy import bars
from svmlab.runtime.threads import Context
from svmlab.tracking import tags
from svmlab.tracking.models import log_model
from svmlab.tracking.run import TrackedRun, short_name
from svmlab.tracking.uris import DEFAULT_DATABASE
from svmlab.version import __version__

_NOT_PARAMETERS = ("tracking", "expect", "evaluation", "n_jobs", "memory_mb")
_KNOWN_AFTER_FIT = ("backend", "split", "preprocess", "intercept")


def run_name(job: Job) -> str:
    """The preset, or the data, kernel and strategy, and then the overrides that shape the model."""
    data = job.config["data"]
    title = Path(data.get("path") or data.get("name") or job.choices["data"]).name
    named = {"data": title, "kernel": job.choices["kernel"], "strategy": job.choices["strategy"]}
    if "experiment" in job.choices:
        named = {"experiment": job.choices["experiment"]}
    shown = [key for key in parameters(job) if key in job.overrides and key not in named]
    rest = [
        f"{key}={job.overrides[key]}" for key in shown if not key.startswith(("data.", "tune."))
    ]
    return " ".join(["tune"] * (job.command == "tune") + [*named.values(), *rest])


def parameters(job: Job) -> dict[str, Any]:
    """The settings that shape the model, under the names that the command line uses."""
    skipped = (*_NOT_PARAMETERS, "sweep", *(() if job.command == "tune" else ("tune",)))
    flat = {**job.choices, **flatten(job.config), "C": float(job.config["C"])}
    return {key: value for key, value in flat.items() if key.split(".")[0] not in skipped}


def early_parameters(job: Job) -> dict[str, Any]:
    """Those that training cannot change, since MLflow takes each only once."""
    tuned = ("C", "kernel.") if job.command == "tune" else ()
    items = parameters(job).items()
    return {k: v for k, v in items if k not in _KNOWN_AFTER_FIT and not k.startswith(tuned)}


def late_parameters(job: Job, outcome: Outcome) -> dict[str, Any]:
    data, recipe = outcome.data, outcome.fit.recipe
    found = {
        "backend": recipe.backend.name,
        "split": outcome.split,
        "preprocess": outcome.preprocess,
        "intercept": recipe.intercept,
        "gamma": getattr(recipe.kernel, "gamma", None),
        "data_name": data.name,
        "data_fingerprint": outcome.fingerprint,
        "data_label": data.schema.label,
        "data_rows": len(data),
        "data_features": data.X.shape[1],
        "data_classes": len(data.classes),
        "train_rows": len(outcome.fold.train),
        "test_rows": len(outcome.test.rows) if outcome.test else 0,
    }
    if job.command == "tune":
        found |= {"C": recipe.C, **{f"kernel.{k}": v for k, v in vars(recipe.kernel).items()}}
    return {key: value for key, value in found.items() if value is not None}


def run_key(job: Job, fingerprint: str) -> str:
    """Equal for two runs that must give the same result."""
    config = {key: value for key, value in job.config.items() if key not in ("n_jobs", "memory_mb")}
    return digest([job.command, config, fingerprint, __version__])


def digest(value: Any) -> str:
    return sha256(repr(value).encode()).hexdigest()[:20]


def early_tags(settings: Settings) -> dict[str, str]:
    found = {tags.KIND: settings.job.command, tags.BACKEND: settings.job.choices["backend"]}
    if settings.tuning and settings.tuning.held:
        found[tags.HELD] = " ".join(settings.tuning.held)
    return found


def late_tags(job: Job, outcome: Outcome, name: str) -> dict[str, str]:
    found = {tags.KEY: run_key(job, outcome.fingerprint)}
    if outcome.test:
        found[tags.TEST_ROWS] = outcome.data.fingerprint(np.sort(outcome.test.rows))
    if outcome.notes:
        found["svmlab.warnings"] = " | ".join(outcome.notes)
    if job.config["expect"]:
        found[tags.EXPECT] = " | ".join(outcome.misses) or tags.MET
    if outcome.misses:  # its status is FINISHED, so nothing else in MLflow's UI would show it
        found["mlflow.runName"] = short_name(tags.MISSED_PREFIX + name)
        found["mlflow.note.content"] = f"This run missed its bounds: {'; '.join(outcome.misses)}."
    return found


@contextmanager
def keeping_model(run: TrackedRun, outcome: Outcome) -> Iterator[None]:
    """Save and log the model first. If anything in this block fails, say where it is."""
    file = _save_somewhere(outcome.fit.model, f"{run.id}.npz")
    try:
        outcome.model_uri = log_model(run, outcome.fit.model, file)
        yield
    except Exception as error:
        raise InputError(f"{describe(error)}; the trained model is safe in {file}") from error
    except BaseException:
        if outcome.model_uri:
            file.unlink()
        raise
    file.unlink()


def _save_somewhere(model: Model, name: str) -> Path:
    try:
        return native.save(model, DEFAULT_DATABASE.parent / "unlogged" / name)[0]
    except OSError:  # the working folder may be full or read-only
        return native.save(model, Path(gettempdir(), f"svmlab-{name}"))[0]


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
        tables["importance"] = table = evaluate.importance(outcome, context)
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
        tables["per_class"] = pd.DataFrame(evaluate.per_class(answers, data))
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
