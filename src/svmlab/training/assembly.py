"""Joining the solutions of a code's problems into one model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmlab.arrays import Array, Matrix
from svmlab.backends.lowrank import NystromFactor
from svmlab.kernels.space import Space
from svmlab.model import Model
from svmlab.model.scorers import Expansion, Hyperplanes, Scorer
from svmlab.multiclass import codes
from svmlab.multiclass.decoder import Decoder
from svmlab.problem import Problem, Solution, support_of
from svmlab.training.examples import Examples
from svmlab.training.recipe import Recipe
from svmlab.training.result import Fit


class Answer(NamedTuple):
    problem: Problem
    solution: Solution
    weights: Array | None
    """The normal vectors, if the model is to be stored as hyperplanes."""


@dataclass
class Assembler:
    data: Examples
    code: Array
    space: Space
    factor: NystromFactor | None

    def __post_init__(self) -> None:
        self.outputs = codes.outputs_by_class(self.code)
        self.lines = np.cumsum(self.code != 0, axis=1, dtype=np.int16) - 1

    def fit(self, recipe: Recipe, answers: list[Answer]) -> Fit:
        labels, solved = self.data.labels, [(a.problem, a.solution) for a in answers]
        dual = np.zeros((self.outputs.shape[1], len(labels)))
        is_support, intercepts = np.zeros(len(labels), bool), []
        for output, (problem, solution) in enumerate(solved):
            own = np.flatnonzero(support_of(problem, solution))
            rows, B = problem.gram.rows[own], solution.coefficients
            is_support[rows] = True
            intercepts.append(solution.intercept)
            if B is not None:
                intercepts[-1] = solution.intercept + self.space.offset * B.sum(axis=1)
                lines = self.lines[labels[rows], output] if len(B) == 1 else slice(None)
                dual[lines, rows] = B[:, own]
        support = np.flatnonzero(is_support)
        support = support[np.argsort(labels[support], kind="stable")]
        dual = dual.take(support, axis=1)
        scorer = self._scorer(recipe, answers, support, dual, np.concatenate(intercepts))
        if self.code.shape[1] == 1:
            decoder = Decoder("vote", self.code)
        else:
            decoder = recipe.strategy.decoder(self.code, solved)
        model = Model(self.data.classes, scorer, decoder)
        return Fit(model, recipe, np.arange(len(labels)), support, dual, solved)

    def _scorer(
        self, recipe: Recipe, answers: list[Answer], support: Array, dual: Array, intercept: Array
    ) -> Scorer:
        X: Matrix = self.data.X
        every_output = np.arange(len(intercept))[None]
        if answers[0].weights is not None:
            weights = np.vstack([a.weights for a in answers if a.weights is not None])
            if self.factor:
                vectors, dual = X[self.factor.landmarks], weights @ self.factor.whitening.T
                groups = np.array([0, vectors.shape[0]])
                return Expansion(recipe.kernel, vectors, groups, every_output, dual, intercept)
            shift = 0 if self.space.centre is None else weights @ self.space.centre
            return Hyperplanes(np.ascontiguousarray(weights.T), intercept - shift)
        if self.code.all():
            groups, outputs = np.array([0, len(support)]), every_output
        else:
            groups = np.searchsorted(self.data.labels[support], np.arange(len(self.code) + 1))
            outputs = self.outputs
        return Expansion(recipe.kernel, X[support], groups, outputs, dual, intercept)
