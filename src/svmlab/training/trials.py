"""A search in one call of the backend, for one that can test its solutions without models.

The plain way fits each fold under each kernel, assembles a model for each C, and has it predict.
Here every fold's problems are posed on rows of the whole data, so that folds can share one K.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from svmlab.arrays import Array
from svmlab.errors import InputError
from svmlab.kernels.points import Points
from svmlab.problem import HeldOut, Problems, Trial
from svmlab.runtime.threads import Context
from svmlab.training.examples import Examples
from svmlab.training.fitting import prepare
from svmlab.training.recipe import Recipe
from svmlab.training.subproblems import Subproblems, make_code

Path = tuple[Recipe, list[float]]
"""A recipe, and the values of C to fit it at. Those of one search differ only in their kernels."""


def suits_trials(recipe: Recipe) -> bool:
    """Whether the scores alone say which class a model would predict."""
    is_plain = not recipe.probability and not recipe.strategy.reads_solutions
    return recipe.backend.runs_trials and is_plain


def predictions(
    paths: Sequence[Path], data: Examples, folds: Sequence[tuple[Array, Array]], context: Context
) -> dict[tuple[int, int], Array]:
    """By path and fold: the held-out rows' predicted classes, with a column for each C.

    A trial that cannot be posed or solved is left out, and the plain way can then say why.
    """
    recipe, posed, source = paths[0][0], {}, None
    for number, (train, test) in enumerate(folds):
        with suppress(InputError):
            own = prepare(recipe, data.take(train))
            if own.preprocessor or source is None:
                X = own.preprocessor.transform(data.X) if own.preprocessor else data.X
                source = Points.of(own.recipe.kernel, X, recipe.kind.intercept)
            by_code: dict[bytes, Problems] = {}
            for at, (one, Cs) in enumerate(paths):
                kernel = one.kernel.fitted_to(own.data.X, own.data.weights)
                code = make_code(replace(own.recipe, kernel=kernel), own.data, context)
                if code.tobytes() not in by_code:
                    points = source.at(train[own.rows])
                    by_code[code.tobytes()] = Subproblems(own.recipe, own.data, code).pose(
                        1, points
                    )
                problems = by_code[code.tobytes()].under(kernel)
                posed[at, number] = Trial(problems, Cs, test, code), own.data.classes

    keys = sorted(posed)  # by kernel, since those that share a K should be solved together
    results = recipe.backend.run_trials([posed[key][0] for key in keys], context)
    return {
        key: posed[key][1][_decoded(recipe, posed[key][0], result)]
        for key, result in zip(keys, results, strict=True)
        if result is not None
    }


def _decoded(recipe: Recipe, trial: Trial, result: HeldOut) -> Array:
    classes, scores = result
    decoder = recipe.strategy.decoder_for(trial.code, None)
    classes[classes < 0] = decoder.winners(scores.T)
    return classes
