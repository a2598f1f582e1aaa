"""What a user should hear before a fit, and after it."""

import logging

import numpy as np

from svmlab.arrays import sample_of
from svmlab.backends import LowRank, Smo
from svmlab.kernels import Gaussian
from svmlab.kernels.points import value_cost
from svmlab.kernels.space import Space
from svmlab.team import Team
from svmlab.training.examples import Examples
from svmlab.training.recipe import Recipe
from svmlab.training.result import Fit

_LONG_NANOSECONDS = 30e9


def warn_if_very_long(recipe: Recipe, data: Examples, team: Team) -> None:
    """If many rows become support vectors, the kernel is evaluated on about every pair."""
    if not isinstance(recipe.backend, Smo) or recipe.kernel.name in ("linear", "triangular"):
        return
    if len(data) ** 2 * value_cost(data.X.size / len(data)) / team.threads > _LONG_NANOSECONDS:
        logging.getLogger("svmlab").warning(
            f"svmlab: an exact fit on {len(data):,} rows can take many minutes; "
            "backend=lowrank is approximate and much faster"
        )


def kernel_notes(result: Fit, data: Examples, team: Team) -> tuple[str, ...]:
    """Warn if even a typical row's nearest neighbour is invisible to the kernel."""
    kernel, count = result.recipe.kernel, len(result.rows)
    if not isinstance(kernel, Gaussian) or count < 10 or len(result.support) < 0.9 * count:
        return ()
    if _rows_affect_each_other(result):
        return ()
    X = result.model.features(data.X[result.rows[sample_of(count, 2000)]])
    space = Space.of(kernel, X, free_intercept=False)
    points = space.exact_points(space.source(X), np.arange(X.shape[0]))
    block = points.take(sample_of(len(points), 50)).block(points, team)
    if np.median(np.partition(block, -2)[:, -2]) > 1e-4:
        return ()
    return (
        f"at gamma={kernel.gamma:g} the kernel is nearly the identity, so the model only "
        "memorises its rows; scale the features, or lower gamma",
    )


def _rows_affect_each_other(result: Fit) -> bool:
    """A free test: if K were the identity, BK would be B. It tells nothing of an approximate K."""
    problem, solution = result.solved[0]
    if (B := solution.coefficients) is None or isinstance(result.recipe.backend, LowRank):
        return False
    gram = problem.gram
    constants = solution.intercept + gram.space.offset * gram.totals(B)
    from_others = solution.scores[0] - gram.by_row(constants[:: len(B)]) - B[0]
    return bool(np.mean(np.abs(from_others) > 0.01 * np.abs(B).max()) > 0.5)
