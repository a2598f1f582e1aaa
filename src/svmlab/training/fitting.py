"""From examples to fitted models: weigh, preprocess, solve, calibrate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmlab.arrays import Array
from svmlab.errors import InputError
from svmlab.features.preprocessing import Preprocessor
from svmlab.runtime.threads import Context
from svmlab.training.advice import memorising_notes, warn_if_very_long
from svmlab.training.examples import Examples
from svmlab.training.probabilities import calibrated
from svmlab.training.recipe import Recipe
from svmlab.training.result import Fit
from svmlab.training.subproblems import Subproblems, make_code

_MANY_ROWS = 5000


def fit(recipe: Recipe, data: Examples, context: Context) -> Fit:
    if len(data) > _MANY_ROWS:
        warn_if_very_long(recipe, data, context)
    (result,) = fit_path(recipe, [recipe.C], data, context)
    if len(result.support) >= 0.9 * len(result.rows) >= 9:
        return replace(result, notes=result.notes + memorising_notes(result, data, context))
    return result


class Prepared(NamedTuple):
    """Examples as the solver takes them."""

    recipe: Recipe
    """With a numeric gamma, and the intercept mode."""
    data: Examples
    """The preprocessed rows that have any weight, with the class weights in theirs."""
    rows: Array
    """Which of the given rows those are."""
    class_weights: Array
    preprocessor: Preprocessor | None


def prepare(recipe: Recipe, data: Examples) -> Prepared:
    factors = data.class_weights(recipe.class_weight)
    rows = (data.weights * factors[data.labels]).nonzero()[0]
    is_whole = len(rows) == len(data)
    data, factors = _without_empty_classes(data if is_whole else data.take(rows), factors)

    preprocessor = None
    if recipe.scaling:
        preprocessor = Preprocessor.fit(recipe.scaling, data.X, data.weights, data.categorical)
        data = replace(data, X=preprocessor.transform(data.X), categorical=())
    kernel = recipe.kernel.fitted_to(data.X, data.weights)
    recipe = replace(recipe, kernel=kernel, intercept=recipe.kind.intercept)
    if recipe.class_weight is not None:
        data = replace(data, weights=data.weights * factors[data.labels])
    return Prepared(recipe, data, rows, factors, preprocessor)


def fit_path(
    recipe: Recipe, Cs: Sequence[float], data: Examples, context: Context
) -> Iterator[Fit]:
    """A fit for each C, in rising order, each starting from the one before."""
    recipe, weighted, rows, factors, preprocessor = prepare(recipe, data)
    subproblems = Subproblems(recipe, weighted, make_code(recipe, weighted, context))
    fits = subproblems.solve(Cs, context.part(0.25 if recipe.probability else 1))
    if recipe.probability:
        fits = iter(calibrated(list(fits), weighted, factors, context.part(0.75)))
    if preprocessor is None and len(rows) == len(data):
        return fits

    def on_given_rows(one: Fit) -> Fit:
        model = replace(one.model, preprocessor=preprocessor)
        return replace(one, model=model, rows=rows, support=rows[one.support])

    return map(on_given_rows, fits)


def _without_empty_classes(data: Examples, factors: Array) -> tuple[Examples, Array]:
    present = data.counts() > 0
    if (count := np.count_nonzero(present)) == 0:
        raise InputError("every row has weight zero; give some rows a weight above zero")
    if count == 1:
        only = data.classes[present][0]
        raise InputError(f"the training rows hold one class, {only}; give at least two classes")
    if count == len(present):
        return data, factors
    labels = (np.cumsum(present) - 1)[data.labels]
    return replace(data, labels=labels, classes=data.classes[present]), factors[present]
