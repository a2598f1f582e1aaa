"""Cross-validated scores, from which a model learns its probabilities."""

from dataclasses import replace

import numpy as np

from svmlab.arrays import Array, sample_of
from svmlab.errors import listing
from svmlab.multiclass.calibration import FOLDS, calibrate
from svmlab.runtime.threads import Context
from svmlab.training.examples import Examples
from svmlab.training.folds import k_fold
from svmlab.training.result import Fit
from svmlab.training.subproblems import Subproblems

_MOST_HELD_OUT_SCORES = 2**24


def calibrated(fits: list[Fit], data: Examples, factors: Array, context: Context) -> list[Fit]:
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
    affordable = _MOST_HELD_OUT_SCORES / (code.shape[1] * len(data))
    scored = data.share_of_each_class(affordable, recipe.seed)
    scores = np.empty((len(fits), code.shape[1], len(scored)))

    for train, test in folds:
        # A class that lies wholly in this fold cannot be held out, or no model would know it.
        kept = np.union1d(train, test[~np.isin(data.labels[test], data.labels[train])])
        Cs, part = [one.recipe.C for one in fits], context.part(1 / len(folds))
        if not (held_out := np.isin(scored, test)).any():
            continue
        seen = data.X[kept[sample_of(len(kept), 200)]]
        for at, one in enumerate(Subproblems(recipe, data.take(kept), code).solve(Cs, part)):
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
    results = []
    for one, held in zip(fits, scores, strict=True):
        calibration = calibrate(one.model.decoder, recipe.strategy.loss.is_joint, held, *known)
        results.append(replace(one, model=replace(one.model, calibration=calibration), notes=notes))
    return results
