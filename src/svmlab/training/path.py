"""From examples to fitted models: weigh, preprocess, solve, calibrate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from svmlab.arrays import Array, sample_of
from svmlab.errors import InputError, listing
from svmlab.folds import k_fold
from svmlab.model.preprocessing import Preprocessor
from svmlab.multiclass.calibration import FOLDS, calibrate
from svmlab.runtime.threads import Context
from svmlab.training.advice import memorising_notes, warn_if_very_long
from svmlab.training.examples import Examples
from svmlab.training.recipe import Recipe
from svmlab.training.result import Fit
from svmlab.training.subproblems import make_code, solve_code

_MANY_ROWS = 5000
_MOST_HELD_OUT_SCORES = 2**24


def fit(recipe: Recipe, data: Examples, context: Context) -> Fit:
    if len(data) > _MANY_ROWS:
        warn_if_very_long(recipe, data, context)
    (result,) = fit_path(recipe, [recipe.C], data, context)
    if len(result.support) >= 0.9 * len(result.rows) >= 9:
        return replace(result, notes=result.notes + memorising_notes(result, data, context))
    return result


def fit_path(
    recipe: Recipe, Cs: Sequence[float], data: Examples, context: Context
) -> Iterator[Fit]:
    """A fit for each C, in rising order, each starting from the one before."""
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
    weighted = data
    if recipe.class_weight is not None:
        weighted = replace(data, weights=data.weights * factors[data.labels])

    code = make_code(recipe, weighted, context)
    fits = solve_code(recipe, Cs, weighted, code, context.part(0.25 if recipe.probability else 1))
    if recipe.probability:
        fits = iter(_calibrated(list(fits), weighted, factors, context.part(0.75)))
    if preprocessor is None and is_whole:
        return fits
    return (
        replace(
            one,
            model=replace(one.model, preprocessor=preprocessor),
            rows=rows,
            support=rows[one.support],
        )
        for one in fits
    )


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


def _calibrated(fits: list[Fit], data: Examples, factors: Array, context: Context) -> list[Fit]:
    """Add probabilities, learnt from rows that the scoring model was not trained on.

    The rows' weights include `factors`, the class weights.
    """
    recipe, code = fits[0].recipe, fits[0].model.decoder.code
    sizes, unit = data.counts(), "rows"
    if data.groups is not None:
        sizes, unit = np.bincount(np.unique([data.labels, data.groups], axis=1)[0]), "groups"
    # With more folds than a class has rows, each fold would weaken just the classes that it tests.
    folds = k_fold(data.labels, data.groups, int(np.clip(np.median(sizes), 2, FOLDS)), recipe.seed)
    # Many outputs by many rows would not fit in memory, so only some rows may be scored.
    scored = data.share_of_each_class(
        _MOST_HELD_OUT_SCORES / (code.shape[1] * len(data)), recipe.seed
    )
    scores = np.empty((len(fits), code.shape[1], len(scored)))

    for train, test in folds:
        # A class that lies wholly in this fold cannot be held out, or no model would know it.
        kept = np.union1d(train, test[~np.isin(data.labels[test], data.labels[train])])
        Cs, part = [one.recipe.C for one in fits], context.part(1 / len(folds))
        if not (held_out := np.isin(scored, test)).any():
            continue
        seen = data.X[kept[sample_of(len(kept), 200)]]
        for at, one in enumerate(solve_code(recipe, Cs, data.take(kept), code, part)):
            # With fewer rows to pay for, the same C gives smaller scores than the final model's,
            # which would make that overconfident. Rows that both saw tell by how much.
            final, own = (np.linalg.norm(f.model.scores(seen, context)) for f in (fits[at], one))
            held_out_scores = one.model.scores(data.X[scored[held_out]], context).T
            scores[at][:, held_out] = held_out_scores * (final / own if final and own else 1)

    notes: tuple[str, ...] = ()
    if (rare := data.classes[sizes < 3]).size:
        notes = (f"probabilities are rough for classes with under 3 {unit}: {listing(rare)}",)
    # The scored rows of a class stand for all of it, at its frequency before any class weight.
    labels, weights = data.labels[scored], data.weights[scored]
    totals = np.bincount(data.labels, data.weights)
    weights = weights * (totals / factors / np.bincount(labels, weights))[labels]
    known = labels, weights, factors * recipe.strategy.class_weights(totals), sizes
    is_joint = recipe.strategy.loss.is_joint
    calibrations = [
        calibrate(one.model.decoder, is_joint, own, *known)
        for one, own in zip(fits, scores, strict=True)
    ]
    return [
        replace(one, model=replace(one.model, calibration=calibration), notes=notes)
        for one, calibration in zip(fits, calibrations, strict=True)
    ]
