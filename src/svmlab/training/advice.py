"""What a user should hear before a fit, and after it."""

import logging

import numpy as np

from svmlab.arrays import sample_of
from svmlab.backends import Auto, LowRank, Smo
from svmlab.kernels import Gaussian
from svmlab.kernels.points import Points
from svmlab.runtime import costs
from svmlab.runtime.threads import Context
from svmlab.training.examples import Examples
from svmlab.training.recipe import Recipe
from svmlab.training.result import Fit


def warn_if_very_long(recipe: Recipe, data: Examples, context: Context) -> None:
    """If many rows become support vectors, the kernel is evaluated on about every pair."""
    if type(recipe.backend) not in (Smo, Auto) or recipe.kernel.name in ("linear", "triangular"):
        return
    value_cost = costs.KERNEL_VALUE + costs.DENSE_TERM * data.X.size / len(data)
    if len(data) ** 2 * value_cost / context.threads > costs.LONG_FIT:
        logging.getLogger("svmlab").warning(
            f"svmlab: an exact fit on {len(data):,} rows can take many minutes; "
            "backend=lowrank is approximate and much faster"
        )


def memorising_notes(result: Fit, data: Examples, context: Context) -> tuple[str, ...]:
    """Warn if even a typical row's nearest neighbour is invisible to the kernel."""
    kernel, solutions = result.recipe.kernel, result.solutions
    if not isinstance(kernel, Gaussian):
        return ()
    if not isinstance(result.recipe.backend, LowRank):  # a free test: if K were I, BK would be B
        B, problems = solutions.coefficients, solutions.problems
        b = solutions.whole_intercepts[:: len(B)].repeat(problems.sizes)
        if np.mean(np.abs(solutions.scores[0] - b - B[0]) > 0.01 * np.abs(B).max()) > 0.5:
            return ()
    X = result.model.features(data.X[result.rows[sample_of(len(result.rows), 2000)]])
    points = Points.of(kernel, X)
    block = points.at(sample_of(len(points), 50)).block(points, context)
    if np.median(np.partition(block, -2)[:, -2]) > 1e-4:
        return ()
    return (
        f"at gamma={kernel.gamma:g} the kernel is nearly the identity, so the model only "
        "memorises its rows; scale the features, or lower gamma",
    )
