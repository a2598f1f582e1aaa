"""Joining the solutions of a code's problems into one model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmlab.arrays import Array, Matrix
from svmlab.backends.lowrank import NystromFactor
from svmlab.kernels.gram import Gram
from svmlab.kernels.space import Space
from svmlab.model import Model
from svmlab.model.scorers import Expansion, Hyperplanes, Scorer
from svmlab.multiclass import codes
from svmlab.multiclass.decoder import Decoder
from svmlab.problem import Problem, Solution, support_of
from svmlab.training.examples import Examples
from svmlab.training.posing import Job
from svmlab.training.recipe import Recipe
from svmlab.training.result import Fit


class Answer(NamedTuple):
    problem: Problem
    solution: Solution
    weights: Array | None
    """The normal vectors, if the model is to be stored as hyperplanes."""
    places: Array
    """Where its coefficients go among the model's."""


@dataclass
class Assembler:
    """Coefficients are gathered as lines by rows, where a class has a line for each own output."""

    data: Examples
    by_class: Array
    """The rows, sorted by class."""
    code: Array
    space: Space
    factor: NystromFactor | None

    def __post_init__(self) -> None:
        self.outputs = codes.own_outputs(self.code)[0]
        self.lines = (self.code != 0).cumsum(axis=1, dtype=np.int16)

    def places(self, job: Job, gram: Gram) -> Array:
        """Flat positions in lines by rows, for a job's outputs by rows."""
        outputs = np.arange(job.first, job.last)
        outputs = gram.by_row(outputs)[None] if job.is_bundle else outputs[:, None]
        lines = self.lines.take(self.data.labels[gram.rows] * self.code.shape[1] + outputs)
        return (lines - np.int64(1)) * len(self.data) + gram.rows

    def fit(self, recipe: Recipe, answers: list[Answer]) -> Fit:
        labels, solved = self.data.labels, [(a.problem, a.solution) for a in answers]
        dual, is_support = (
            np.zeros((self.outputs.shape[1], len(labels))),
            np.zeros(len(labels), bool),
        )
        intercepts = []
        for problem, solution, _, places in answers:
            intercepts.append(solution.intercept)
            if (B := solution.coefficients) is None:
                is_support[problem.gram.rows] |= support_of(problem, solution)
            else:
                dual.ravel()[places] = B
                intercepts[-1] = solution.intercept + self.space.offset * problem.gram.totals(B)
        support = self.by_class[(is_support | dual.any(axis=0))[self.by_class]]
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
            shift = weights @ self.space.centre if self.space.centre.size else 0
            return Hyperplanes(np.ascontiguousarray(weights.T), intercept - shift)
        if self.code.all():
            groups, outputs = np.array([0, len(support)]), every_output
        else:
            groups = self.data.labels[support].searchsorted(np.arange(len(self.code) + 1))
            outputs = self.outputs
        return Expansion(recipe.kernel, X[support], groups, outputs, dual, intercept)
