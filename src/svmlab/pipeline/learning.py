"""The stages that lead to a model, in order: load, split, search, fit."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from svmlab.arrays import Array, is_sparse
from svmlab.data.dataset import Dataset
from svmlab.data.splits import Given, Group, Split, Stratified, Tail
from svmlab.errors import InputError
from svmlab.folds import Fold, folds_from, k_fold
from svmlab.model.preprocessing import MinMax, Standardize
from svmlab.pipeline import evaluate
from svmlab.pipeline.loader import Load
from svmlab.pipeline.outcome import Outcome, timed
from svmlab.pipeline.settings import Settings
from svmlab.runtime.threads import Context
from svmlab.training import Examples, Fit, fit
from svmlab.training.search import Search, at_point, make_grid, search

_MOSTLY_ZERO = 0.05  # the share of cells that are filled


def learn(settings: Settings, load: Load, context: Context) -> Outcome:
    seed, metrics = settings.recipe.seed, dict[str, float]()
    with timed(metrics, "load"):
        data, fingerprint = load(settings)
    if settings.evaluation.importance and is_sparse(data.X):
        raise InputError("permutation importance needs dense data; set evaluation.importance=false")
    with timed(metrics, "split"):
        split_name, split = _split_for(settings, data)
        fold, folds = split.hold_out(data, seed), split.folds(data, seed)
    if settings.source.group_column is not None:
        for name, count in data.shared_groups(fold).items():
            raise InputError(
                f"{count:,} values of {name} are among both the training and the test rows; "
                "keep each in one file, or leave data.group out"
            )
    preprocess = settings.job.choices["preprocess"]
    if _is_better_not_standardised(settings, data, fold.train):
        preprocess = MinMax.name
        settings = replace(settings, recipe=replace(settings.recipe, scaling=MinMax()))

    share, out_of_fold = 1 / (1 + len(folds)), []
    for train, test in folds:
        trained, _ = _fit_rows(settings, data, train, context.part(share), {})
        out_of_fold.append(evaluate.answer(trained.model, data, test, context))
    data = data.knowing_only(fold.train)
    trained, found = _fit_rows(settings, data, fold.train, context.part(share), metrics)

    scores = np.array([np.mean(part.true == part.predicted) for part in out_of_fold])
    if found:
        scores = found.scores[found.best_index]
    if scores.size:
        metrics |= {"validation_score": scores.mean(), "validation_score_std": scores.std()}
    if folds:
        metrics["test_repeated_rows"] = data.repeated_rows(*folds)
    answers = evaluate.pooled(out_of_fold) if out_of_fold else None
    return Outcome(
        data,
        fingerprint,
        split_name,
        preprocess,
        fold,
        trained,
        found,
        test=answers,
        metrics=metrics,
    )


def _split_for(settings: Settings, data: Dataset) -> tuple[str, Split]:
    """Test rows of the data's own, rows in order of time, or groups imply the split for them."""
    name, split, job = settings.job.choices["split"], settings.split, settings.job
    is_default = type(split) is Stratified and "split" not in job.chosen
    is_in_time_order = isinstance(settings.tuning and settings.tuning.cv, TimeSeriesSplit)
    if data.own_test and is_default:
        if "split.test_size" in job.overrides:
            raise InputError(
                f"{data.name} has its own test rows, so split.test_size does not apply; remove it"
            )
        return "given", Given()
    if job.config["data"].get("test_path") and not isinstance(split, Given):
        raise InputError(
            f"data.test_path is the test set, so split={name} does not apply; remove one"
        )
    if is_in_time_order and is_default:
        name, split = "tail", Tail(job.config["split"]["test_size"])
    elif data.grouping.columns and is_default:
        name, split = "group", Group(job.config["split"]["test_size"])
    if is_in_time_order and split.shuffles:
        raise InputError(f"split={name} would train on rows later than it tests; use split=tail")
    if settings.source.group_column is not None and name in (
        "stratified",
        "random",
        "head",
        "tail",
    ):
        raise InputError(
            f"split={name} would put a group on both sides; use split=group or kfold, "
            "or leave data.group out"
        )
    return name, split


def _is_better_not_standardised(settings: Settings, data: Dataset, rows: Array) -> bool:
    """In mostly-zero data such as text, unit variance would let the rarest columns dominate."""
    is_default = type(settings.recipe.scaling) is Standardize
    if not (is_default and is_sparse(data.X)) or "preprocess" in settings.job.chosen:
        return False
    return bool(np.diff(data.X.indptr)[rows].mean() < _MOSTLY_ZERO * data.X.shape[1])


def _fit_rows(
    settings: Settings, data: Dataset, rows: Array, context: Context, metrics: dict[str, float]
) -> tuple[Fit, Search | None]:
    """Everything that learns happens here, and sees only these rows."""
    recipe, examples, found = settings.recipe, data.examples(rows), None
    if tuning := settings.tuning:
        with timed(metrics, "search"), _cluster(tuning.scheduler):
            axes = make_grid(recipe, examples, tuning.axes)
            folds, most = _inner_folds(settings, tuning.cv, examples), context.part(0.95)
            found = search(recipe, examples, axes, folds, most, tuning.scorer, tuning.halving)
        recipe, context = at_point(recipe, found.best), context.part(0.05)
    with timed(metrics, "fit"):
        result = fit(recipe, examples, context)
    return replace(result, model=replace(result.model, schema=data.schema)), found


def _inner_folds(settings: Settings, cv: Any, data: Examples) -> list[Fold]:
    if isinstance(cv, int):
        return k_fold(data.labels, data.groups, cv, settings.recipe.seed)
    is_given = settings.source.group_column is not None
    try:
        return folds_from(cv, data.X, data.labels, data.groups, strict=is_given)
    except ValueError as error:
        remedy = "" if isinstance(error, InputError) else "; choose another"
        raise InputError(f"tune.cv cannot split these rows: {error}{remedy}") from error


@contextmanager
def _cluster(scheduler: str | None) -> Iterator[None]:
    with ExitStack() as stack:
        if scheduler:
            from joblib import parallel_config

            try:
                from distributed import Client

                stack.enter_context(Client(scheduler, timeout=10))
            except (ImportError, OSError) as error:
                remedy = "start the scheduler, and install svmlab's dask extra"
                raise InputError(f"the Dask cluster cannot be used ({error}); {remedy}") from error
            stack.enter_context(parallel_config("dask"))
        yield
