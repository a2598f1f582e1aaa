"""The scores of a batch of points on every fold: a loop round the ordinary fit.

Each task is one fold under one kernel. It runs through its values of C in rising order, so they
share the fold's preprocessing and kernel values, and each starts from the last solution.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from svmlab.arrays import Array
from svmlab.errors import InputError
from svmlab.runtime.clock import compiler_waits
from svmlab.runtime.threads import Context, OutOfTimeError, open_context
from svmlab.training.examples import Examples
from svmlab.training.fitting import fit_path
from svmlab.training.grid import Grid, at_point
from svmlab.training.path_predictions import can_share_predictions, predict_along_path
from svmlab.training.recipe import Recipe
from svmlab.training.result import Fit

Scoring = Callable[[Fit, Examples, Examples, Context], float]
"""From a fit, its training rows and the held-out rows."""
Folds = Sequence[tuple[Array, Array]]
PathScores = tuple[list[float], str | None]
"""One fold's scores at points that differ only in C, and any note."""

_NOT_CONVERGED = "some fits of the search did not converge"


class Scored(NamedTuple):
    scores: Array
    """Points by folds."""
    is_complete: Array
    """For each point, whether all its folds ended before the context's deadline."""
    notes: list[str]


def accuracy(fit: Fit, _: Examples, data: Examples, context: Context) -> float:
    return float(_share_right(fit.model.predict(data.X, context), data))


def _share_right(predicted: Array, data: Examples) -> Array:
    return (predicted == data.classes[data.labels]) @ data.weights / data.weights.sum()


def cross_validate(
    recipe: Recipe, data: Examples, points: Grid, folds: Folds, scorer: Scoring, context: Context
) -> Scored:
    """Under a deadline, the kernels are taken in the order of their first points."""
    paths: dict[tuple[Any, ...], list[int]] = {}
    for at, point in enumerate(points):
        paths.setdefault(tuple(v for key, v in point.items() if key != "C"), []).append(at)
    members = [sorted(own, key=lambda at: points[at]["C"]) for own in paths.values()]
    fits = [(at_point(recipe, points[own[0]]), [points[at]["C"] for at in own]) for own in members]
    scores, is_complete = np.full((len(points), len(folds)), np.nan), np.ones(len(points), bool)

    cells = list(product(range(len(fits)), range(len(folds))))
    tasks = [(*fits[path], *folds[fold]) for path, fold in cells]
    score_path = partial(_score_path_in_time, data, scorer)
    if _is_on_a_cluster():
        results = _on_the_cluster(score_path, tasks, context)
    else:
        at_once = context.tasks_that_fit(_task_bytes(recipe, data))
        # The largest tasks go first, so equal sizes keep the order.
        sizes = [len(task[1]) if context.deadline == math.inf else 1 for task in tasks]
        results = context.map(score_path, tasks, sizes, at_once)
    for (path, fold), result in zip(cells, results, strict=True):
        if result:
            scores[members[path], fold] = result[0]
        else:
            is_complete[members[path]] = False
    context.report(1)
    return Scored(scores, is_complete, [note for _, note in filter(None, results) if note])


def _score_path_in_time(
    data: Examples, scorer: Scoring, task: tuple, context: Context
) -> PathScores | None:
    try:
        context.check()
        return _score_path(data, scorer, task, context)
    except OutOfTimeError:
        return None


def _score_path(data: Examples, scorer: Scoring, task: tuple, context: Context) -> PathScores:
    recipe, Cs, train, test = task
    training, held_out = data.take(train), data.take(test)
    try:
        if scorer is accuracy and can_share_predictions(recipe, Cs):
            predicted, is_exact = predict_along_path(recipe, Cs, training, held_out.X, context)
            scores = _share_right(predicted, held_out).tolist()
            return scores, None if is_exact else _NOT_CONVERGED
        fits = fit_path(recipe, Cs, training, context)
    except InputError as error:
        return [math.nan] * len(Cs), f"some points could not be fitted: {error}"
    scores, is_exact = [], True
    for fit in fits:
        context.check()
        scores.append(scorer(fit, training, held_out, context))
        is_exact &= fit.solutions.converged
    return scores, None if is_exact else _NOT_CONVERGED


def _on_the_cluster(
    function: Callable[[Any, Context], Any], tasks: list[Any], context: Context
) -> list[Any]:
    from joblib import Parallel, delayed

    deadline = context.deadline + compiler_waits.seconds()  # by the clock that all machines share
    calls, results = (delayed(_on_one_thread)(function, one, deadline) for one in tasks), []
    for result in Parallel(n_jobs=-1, return_as="generator")(calls):
        results.append(result)
        context.report(len(results) / len(tasks))
    return results


def _on_one_thread(function: Callable[[Any, Context], Any], task: Any, deadline: float) -> Any:
    with open_context(n_jobs=1) as context:  # the cluster decides how many tasks share a machine
        return function(task, context.until(deadline - compiler_waits.seconds()))


def _task_bytes(recipe: Recipe, data: Examples) -> int:
    """Roughly, outside its kernel: its rows as taken, preprocessed and scaled, and any factor."""
    return 20 * data.X.size + 8 * len(data) * (1 + getattr(recipe.backend, "landmarks", 0))


def _is_on_a_cluster() -> bool:
    from joblib.parallel import get_active_backend

    return "Dask" in type(get_active_backend()[0]).__name__
