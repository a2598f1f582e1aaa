"""The stage that leads to a model: the search if there is one, then the fit."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from svmlab.arrays import Array, is_sparse
from svmlab.config.settings import Settings
from svmlab.data.dataset import Dataset
from svmlab.errors import InputError
from svmlab.features.preprocessing import MinMax, Standardize
from svmlab.pipeline.split_data import SplitRows
from svmlab.report.metrics import answer, pooled
from svmlab.report.outcome import Outcome, timed
from svmlab.runtime.threads import Context
from svmlab.training import Examples, Fit, fit
from svmlab.training.folds import Fold, folds_from, k_fold
from svmlab.training.grid import at_point, make_grid
from svmlab.training.search import Search, axes_to_climb, search

_MOSTLY_ZERO = 0.05  # the share of cells that are filled


def learn(
    settings: Settings,
    data: Dataset,
    fingerprint: str,
    rows: SplitRows,
    context: Context,
    metrics: dict[str, float],
) -> Outcome:
    split_name, fold, folds = rows
    if settings.evaluation.importance and is_sparse(data.X):
        raise InputError("permutation importance needs dense data; set evaluation.importance=false")
    preprocess = settings.job.choices["preprocess"]
    if _is_better_not_standardised(settings, data, fold.train):
        preprocess = MinMax.name
        settings = replace(settings, recipe=replace(settings.recipe, scaling=MinMax()))

    share, out_of_fold, cut_short = 1 / (1 + len(folds)), [], 0
    fit_rows = partial(_fit_rows, settings, len(fold.train), share)
    for train, test in folds:
        trained, found = fit_rows(data, train, context.part(share), {})
        cut_short += bool(found and found.stopped_early)
        out_of_fold.append(answer(trained.model, data, test, context))
    data = data.knowing_only(fold.train)
    trained, found = fit_rows(data, fold.train, context.part(share), metrics)
    if found and cut_short:
        note = (
            f"the search stopped early in {cut_short} of the split's {len(folds)} folds, "
            f"each of which has 1/{1 + len(folds)} of tune.budget"
        )
        found = replace(found, notes=(*found.notes, note))

    scores = np.array([np.mean(part.true == part.predicted) for part in out_of_fold])
    if found:
        scores = found.scores[found.best_index]
    if scores.size:
        metrics |= {"validation_score": scores.mean(), "validation_score_std": scores.std()}
    if folds:
        metrics["test_repeated_rows"] = data.repeated_rows(*folds)
    answers = pooled(out_of_fold) if out_of_fold else None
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


def _is_better_not_standardised(settings: Settings, data: Dataset, rows: Array) -> bool:
    """In mostly-zero data such as text, unit variance would let the rarest columns dominate."""
    is_default = type(settings.recipe.scaling) is Standardize
    if not (is_default and is_sparse(data.X)) or "preprocess" in settings.job.chosen:
        return False
    return bool(np.diff(data.X.indptr)[rows].mean() < _MOSTLY_ZERO * data.X.shape[1])


def _fit_rows(
    settings: Settings,
    final_rows: int,
    share: float,
    data: Dataset,
    rows: Array,
    context: Context,
    metrics: dict[str, float],
) -> tuple[Fit, Search | None]:
    """Everything that learns happens here, and sees only these rows.

    A search has this `share` of the budget. It is done as the final one is, on `final_rows` rows,
    so that the folds of a split test the same method.
    """
    recipe, examples, found = settings.recipe, data.examples(rows), None
    if tuning := settings.tuning:
        with timed(metrics, "search"), _cluster(tuning.scheduler):
            axes = make_grid(recipe, examples, tuning.axes)
            folds, most = _inner_folds(settings, tuning.cv, examples), context.part(0.95)
            climbed = axes_to_climb(tuning.search, tuning.axes, final_rows)
            budget = tuning.budget and tuning.budget * share
            found = search(
                recipe, examples, axes, folds, most, tuning.scorer, tuning.halving, climbed, budget
            )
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
