"""A code matrix's sub-problems: posed, handed to the backend, and joined into one model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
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
    distances = partial(_class_distances, recipe, data, context)
    return recipe.strategy.code(len(data.classes), distances, recipe.seed)


class Subproblems:
    """A problem for each column of the code, on the rows of the classes that it names."""

    def __init__(self, recipe: Recipe, data: Examples, code: Array) -> None:
        self.recipe = replace(recipe, backend=_backend_for(recipe, data, code))
        self.data, self.code = data, code
        self.by_class = data.labels.astype(np.int16).argsort(kind="stable")  # a radix sort
        self.factor: NystromFactor | None = None
        self.cells: Array | None = None
        """Where each coefficient goes in LIBSVM's layout, which has a row for each output that a
        class is in. None if every class is in every output."""

    def solve(self, Cs: Sequence[float], context: Context) -> Iterator[Fit]:
        """A fit for each C. Each holds its own vectors, so it is assembled only when asked for."""
        return map(self._assemble, Cs, self.solutions(Cs, context))

    def solutions(self, Cs: Sequence[float], context: Context) -> list[Solutions]:
        recipe, kernel, X = self.recipe, self.recipe.kernel, self.data.X
        if isinstance(recipe.backend, LowRank):
            self.factor = recipe.backend.factor(kernel, X, recipe.seed, context)
            kernel, X = Linear(), self.factor.features
        problems = self._pose(Cs[0], Points.of(kernel, X, recipe.kind.intercept))
        return recipe.backend.solve_all(problems, [1.0, *(C / Cs[0] for C in Cs[1:])], context)

    def expansion_of_all(self, path: list[Solutions], decoder: Decoder) -> Expansion:
        """One kernel model with the outputs of each C in turn, so its kernel values serve all."""
        dual, count = np.concatenate([self._dual(own) for own in path]), self.code.shape[1]
        support = self.by_class[np.asarray(dual.any(axis=0))[self.by_class]]
        groups, own = self._groups(decoder, support)
        padding = len(path) * count
        outputs = np.hstack(
            [np.where(own < count, own + at, padding) for at in range(0, padding, count)]
        )
        b = np.concatenate([solutions.whole_intercepts for solutions in path])
        vectors, dual = self.data.X[support], dual.take(support, axis=1)
        return Expansion(self.recipe.kernel, vectors, groups, outputs, dual, b)

    def _pose(self, C: float, points: Points) -> Problems:
        """The problems at this C. `points` has a row for each of the data's."""
        recipe, data, code = self.recipe, self.data, self.code
        loss, count, outputs = recipe.strategy.loss, len(data), code.shape[1]
        if loss.is_joint:
            rows, starts = np.arange(count), np.array([0, count])
            signs = code.T.take(data.labels, axis=1)
        elif code.all():
            rows, starts = np.tile(np.arange(count), outputs), count * np.arange(outputs + 1)
            signs = code.T.take(data.labels, axis=1).reshape(1, -1)
        else:
            counts, (output, label) = data.counts(), code.T.nonzero()
            members = [self.by_class[a:b] for a, b in pairwise([0, *counts.cumsum().tolist()])]
            rows = np.concatenate([members[c] for c in label.tolist()])
            signs = code[label, output].repeat(counts[label])[None]
            starts = np.concatenate([[0], (counts @ np.abs(code)).cumsum()])
            layout_rows = (code != 0).cumsum(axis=1)[label, output] - 1
            self.cells = (count * layout_rows).repeat(counts[label]) + rows
        costs = (C * data.weights)[rows]
        factors = recipe.strategy.output_weights(code, np.bincount(data.labels, data.weights))
        if factors is not None:
            costs *= factors.T.take(data.labels, axis=1).ravel()
        gram, intercept = KernelMatrix(points.take(rows), evaluations=[]), recipe.kind.intercept
        return Problems(classification(gram, loss, signs, costs, intercept, recipe.seed), starts)

    def _assemble(self, C: float, solutions: Solutions) -> Fit:
        recipe, data, code = self.recipe.at(C), self.data, self.code
        decoder = recipe.strategy.decoder_for(code, solutions)
        dual = self._dual(solutions)
        is_support = np.asarray(dual.any(axis=0))
        if solutions.weights:
            is_support[solutions.problems.rows[solutions.is_support]] = True
        support = self.by_class[is_support[self.by_class]]
        dual = dual.take(support, axis=1)
        model = Model(data.classes, self._scorer(decoder, solutions, support, dual), decoder)
        return Fit(model, recipe, np.arange(len(data)), support, dual, solutions)

    def _dual(self, solutions: Solutions) -> Array:
        """The coefficients in LIBSVM's layout, with a column for every row."""
        if self.cells is None:
            return solutions.coefficients.reshape(-1, len(self.data))
        dual = np.zeros((np.count_nonzero(self.code, axis=1).max(), len(self.data)))
        dual.ravel()[self.cells] = solutions.coefficients[0]
        return dual

    def _groups(self, decoder: Decoder, support: Array) -> tuple[Array, Array]:
        """An `Expansion`'s groups of these support vectors, and the outputs of each."""
        if self.cells is None:
            return np.array([0, len(support)]), np.arange(self.code.shape[1])[None]
        classes = np.arange(len(self.data.classes) + 1)
        return self.data.labels[support].searchsorted(classes), decoder.own_outputs[0]

    def _scorer(self, decoder: Decoder, solved: Solutions, support: Array, dual: Array) -> Scorer:
        """A linear model keeps w = BX, and any other its support vectors."""
        kernel, data, b = self.recipe.kernel, self.data, solved.whole_intercepts
        problems, every_output = solved.problems, np.arange(len(b))[None]
        points = problems.columns.gram.points
        is_too_wide = is_sparse(points.source) and points.source.width * len(b) > _LARGEST_WEIGHTS
        if solved.weights:
            W = np.vstack([solved.weights[at] for at in range(len(problems))])
        elif points.is_linear and not is_too_wide:
            outputs = every_output.reshape(len(problems), -1)
            W = points.normals(Weights(solved.coefficients, problems.starts, outputs))
        else:
            return Expansion(kernel, data.X[support], *self._groups(decoder, support), dual, b)
        if factor := self.factor:
            groups, dual = np.array([0, len(factor.landmarks)]), W @ factor.whitening.T
            return Expansion(kernel, data.X[factor.landmarks], groups, every_output, dual, b)
        shift = W @ points.centre if points.centre.size else 0
        return Hyperplanes(np.ascontiguousarray(W.T), b - shift)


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
