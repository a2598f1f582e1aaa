"""What the model at each C of a path would predict, without assembling those models.

The plain way assembles a model for each C, and each computes its own kernel values on the held-out
rows. On small data the Python of that outlasts the solver, and on large data the values repeat.
"""

from collections.abc import Sequence

import numpy as np

from svmlab.arrays import Array, Matrix
from svmlab.backends import LowRank
from svmlab.runtime.threads import Context
from svmlab.training.examples import Examples
from svmlab.training.fitting import prepare
from svmlab.training.recipe import Recipe
from svmlab.training.subproblems import Subproblems, make_code

_SHORTEST_PATH = 4  # the shared values are in double precision, where a model's own are in single
_CHUNK_VALUES = 2**20


def can_share_predictions(recipe: Recipe, Cs: Sequence[float]) -> bool:
    """Whether these are exact kernel models, whose scores alone name the class."""
    has_vectors = recipe.kernel.name != "linear" and not isinstance(recipe.backend, LowRank)
    is_plain = not recipe.probability and not recipe.strategy.reads_solutions
    return has_vectors and is_plain and len(Cs) >= _SHORTEST_PATH


def predict_along_path(
    recipe: Recipe, Cs: Sequence[float], data: Examples, X: Matrix, context: Context
) -> tuple[Array, bool]:
    """The classes of X's rows at each C, and whether every fit converged."""
    recipe, data, _, _, preprocessor = prepare(recipe, data)
    subproblems = Subproblems(recipe, data, make_code(recipe, data, context))
    path, outputs = subproblems.solutions(Cs, context), subproblems.code.shape[1]
    decoder = recipe.strategy.decoder_for(subproblems.code, None)
    scorer, X = (
        subproblems.expansion_of_all(path, decoder),
        preprocessor.transform(X) if preprocessor else X,
    )
    winners = np.empty((len(Cs), X.shape[0]), int)
    size = max(64, _CHUNK_VALUES // (len(Cs) * outputs))

    def predict(start: int, stop: int) -> None:
        for top in range(start, stop, size):
            context.check()
            rows = slice(top, min(top + size, stop))
            scores = scorer.scores(X[rows]).reshape(len(Cs), outputs, -1)
            winners[:, rows] = decoder.winners(np.hstack(list(scores))).reshape(len(Cs), -1)

    context.parallel_for(predict, X.shape[0], 64, X.shape[0] * scorer.cost)
    return data.classes[winners], all(solutions.converged for solutions in path)
