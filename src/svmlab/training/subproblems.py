"""A code matrix's sub-problems: posed, handed to the backend, and joined into one model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from svmlab.arrays import Array, is_sparse, sample_of
from svmlab.backends import Auto, Backend, LowRank
from svmlab.backends.lowrank import NystromFactor
from svmlab.errors import InputError
from svmlab.kernels import Linear
from svmlab.kernels.matrix import KernelMatrix
from svmlab.kernels.points import Points
from svmlab.kernels.tiles import Weights
from svmlab.model import Model
from svmlab.model.scorers import Expansion, Hyperplanes, Scorer
from svmlab.multiclass.decoder import Decoder
from svmlab.multiclass.strategies import TWO_CLASSES
from svmlab.problem import Problems, Solutions, classification
from svmlab.runtime.threads import Context
from svmlab.training.examples import Examples
from svmlab.training.recipe import Recipe
from svmlab.training.result import Fit

_LARGEST_WEIGHTS = 2**26  # features x outputs; past it, sparse support vectors are smaller


def make_code(recipe: Recipe, data: Examples, context: Context) -> Array:
    if len(data.classes) == 2 and not recipe.strategy.loss.is_joint:
        return TWO_CLASSES
    return recipe.strategy.code(
        len(data.classes), lambda: _class_distances(recipe, data, context), recipe.seed
    )


def solve_code(
    recipe: Recipe, Cs: Sequence[float], data: Examples, code: Array, context: Context
) -> Iterator[Fit]:
    """A fit for each C. A model is assembled only when asked for, as each holds its own vectors."""
    recipe, factor = replace(recipe, backend=_backend_for(recipe, data, code)), None
    kernel, X = recipe.kernel, data.X
    if isinstance(recipe.backend, LowRank):
        factor = recipe.backend.factor(kernel, X, recipe.seed, context)
        kernel, X = Linear(), factor.features
    by_class = data.labels.astype(np.int16).argsort(kind="stable")  # a radix sort
    problems, cells = _pose(
        recipe, Cs[0], data, code, Points.of(kernel, X, recipe.kind.intercept), by_class
    )
    path = recipe.backend.solve_all(problems, [1.0, *(C / Cs[0] for C in Cs[1:])], context)
    return (
        _assemble(recipe.at(C), data, code, solutions, cells, by_class, factor)
        for C, solutions in zip(Cs, path, strict=True)
    )


def _backend_for(recipe: Recipe, data: Examples, code: Array) -> Backend:
    backend, is_joint = recipe.backend, recipe.strategy.loss.is_joint
    rows = len(data) if is_joint else int((data.counts() @ np.abs(code)).max())
    if isinstance(backend, Auto):
        return backend.choose(recipe.kind, rows, is_sparse(data.X))
    size = rows * (code.shape[1] if is_joint else 1)
    if backend.most_coefficients and size > backend.most_coefficients:
        raise InputError(
            f"backend={backend.name} takes up to {backend.most_coefficients:,} coefficients in one "
            f"problem, and this has {size:,}; use backend=smo"
        )
    return backend


def _pose(
    recipe: Recipe, C: float, data: Examples, code: Array, points: Points, by_class: Array
) -> tuple[Problems, Array | None]:
    """A problem for each column of the code, on the rows of the classes that it names.

    Also where each coefficient goes in LIBSVM's layout, which has a row for each output that a
    class is in. That is None if every class is in every output.
    """
    loss, count, (_, outputs), cells = recipe.strategy.loss, len(data), code.shape, None
    factors = recipe.strategy.output_weights(code, np.bincount(data.labels, data.weights))
    if loss.is_joint:
        rows, signs, starts = points.rows, code.T.take(data.labels, axis=1), np.array([0, count])
    elif code.all():
        rows, starts = np.tile(points.rows, outputs), count * np.arange(outputs + 1)
        signs = code.T.take(data.labels, axis=1).reshape(1, -1)
    else:
        counts, (output, label) = data.counts(), code.T.nonzero()
        members = [by_class[a:b] for a, b in pairwise([0, *counts.cumsum().tolist()])]
        rows = np.concatenate([members[c] for c in label.tolist()])
        signs = code[label, output].repeat(counts[label])[None]
        starts = np.concatenate([[0], (counts @ np.abs(code)).cumsum()])
        cells = (count * ((code != 0).cumsum(axis=1)[label, output] - 1)).repeat(
            counts[label]
        ) + rows
    costs = (C * data.weights)[rows]
    if factors is not None:
        costs *= factors.T.take(data.labels, axis=1).ravel()
    gram = KernelMatrix(points.at(rows), evaluations=[])
    columns = classification(gram, loss, signs, costs, recipe.kind.intercept, recipe.seed)
    return Problems(columns, starts), cells


def _assemble(
    recipe: Recipe,
    data: Examples,
    code: Array,
    solutions: Solutions,
    cells: Array | None,
    by_class: Array,
    factor: NystromFactor | None,
) -> Fit:
    is_single = code.shape[1] == 1
    decoder = Decoder("vote", code) if is_single else recipe.strategy.decoder(code, solutions)
    if cells is None:
        dual = solutions.coefficients.reshape(-1, len(data))
    else:
        dual = np.zeros((np.count_nonzero(code, axis=1).max(), len(data)))
        dual.ravel()[cells] = solutions.coefficients[0]
    is_support = np.asarray(dual.any(axis=0))
    if solutions.weights:
        is_support[solutions.problems.rows[solutions.is_support]] = True
    support = by_class[is_support[by_class]]
    dual = dual.take(support, axis=1)
    scorer = _scorer(recipe, data, decoder, solutions, support, dual, factor)
    return Fit(
        Model(data.classes, scorer, decoder), recipe, np.arange(len(data)), support, dual, solutions
    )


def _scorer(
    recipe: Recipe,
    data: Examples,
    decoder: Decoder,
    solutions: Solutions,
    support: Array,
    dual: Array,
    factor: NystromFactor | None,
) -> Scorer:
    """A linear model keeps w = BX, and any other its support vectors."""
    problems, b = solutions.problems, solutions.whole_intercepts
    points, every_output = problems.columns.gram.points, np.arange(len(b))[None]
    if solutions.weights:
        W = np.vstack([solutions.weights[at] for at in range(len(problems))])
    elif points.is_linear and not (
        is_sparse(points.source) and points.source.width * len(b) > _LARGEST_WEIGHTS
    ):
        outputs = every_output.reshape(len(problems), -1)
        W = points.normals(Weights(solutions.coefficients, problems.starts, outputs))
    elif decoder.code.all():
        return Expansion(
            recipe.kernel, data.X[support], np.array([0, len(support)]), every_output, dual, b
        )
    else:
        groups = data.labels[support].searchsorted(np.arange(len(data.classes) + 1))
        return Expansion(recipe.kernel, data.X[support], groups, decoder.own_outputs[0], dual, b)
    if factor:
        groups, dual = np.array([0, len(factor.landmarks)]), W @ factor.whitening.T
        return Expansion(recipe.kernel, data.X[factor.landmarks], groups, every_output, dual, b)
    return Hyperplanes(
        np.ascontiguousarray(W.T), b - (W @ points.centre if points.centre.size else 0)
    )


def _class_distances(recipe: Recipe, data: Examples, context: Context) -> Array:
    """Distances between the class means in kernel space, from a sample of each class."""
    members = [np.flatnonzero(data.labels == c) for c in range(len(data.classes))]
    most = max(5, 3000 // len(members))
    rows = np.concatenate([own[sample_of(len(own), most)] for own in members])
    means = (data.labels[rows] == np.arange(len(members))[:, None]) * data.weights[rows]
    means /= means.sum(axis=1, keepdims=True)
    points = Points.of(recipe.kernel, data.X, "free").at(rows)
    points.add_sums(means, points, sums := np.zeros_like(means), context)
    products = sums @ means.T
    squares = products.diagonal()
    return np.sqrt((squares[:, None] + squares - 2 * products).clip(0))
