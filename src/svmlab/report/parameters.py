"""A run's name, parameters and tags, by which it is found in MLflow."""

from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from svmlab.config.composer import Job, flatten
from svmlab.config.settings import Settings
from svmlab.report.outcome import Outcome
from svmlab.tracking import tags
from svmlab.tracking.run import short_name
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
