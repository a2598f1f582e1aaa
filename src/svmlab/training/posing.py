"""Which rows and targets make each of a code's problems, and which are solved together."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from svmlab.arrays import Array
from svmlab.kernels.blocks import block_size
from svmlab.kernels.bundle import Bundle
from svmlab.kernels.gram import Gram
from svmlab.multiclass import Strategy
from svmlab.training.examples import Examples

_SMALL, _SMALL_IF_SHARED = 3e5, 2e4  # nanoseconds of kernel; a bundle computes its own for each
_MOST_BUNDLED_VALUES, _MOST_BUNDLED_PROBLEMS = 2**21, 1000


class Job(NamedTuple):
    """The columns of the code that a backend is given at once."""

    first: int
    last: int
    is_bundle: bool


def binary_jobs(sizes: Array, rows: int, value_cost: float, memory: int) -> list[Job]:
    """A job for each problem of these sizes, except that runs of small ones are bundled."""
    jobs, room = list[Job](), 0
    most = min(_MOST_BUNDLED_VALUES, memory // 8)
    for at, size in enumerate(sizes.tolist()):
        values = block_size(size)
        limit = _SMALL_IF_SHARED if size == rows and len(sizes) > 1 else _SMALL
        is_small = size**2 * value_cost < limit and values <= most
        if is_small and values <= room and at - jobs[-1].first < _MOST_BUNDLED_PROBLEMS:
            jobs[-1], room = Job(jobs[-1].first, at + 1, True), room - values
        else:
            jobs.append(Job(at, at + 1, is_small))
            room = most - values if is_small else 0
    return jobs


class Posed(NamedTuple):
    """A job's problems, but for C."""

    gram: Gram
    targets: Array
    weights: Array


class Poser:
    def __init__(self, data: Examples, code: Array, strategy: Strategy, shared: Gram) -> None:
        self.data, self.code, self.strategy, self.shared = data, code, strategy, shared
        self.counts = data.counts()
        self.by_class = data.labels.astype(np.int16).argsort(kind="stable")  # a radix sort
        ends = pairwise([0, *self.counts.cumsum().tolist()])
        self.members = [self.by_class[first:last] for first, last in ends]

    def pose(self, job: Job) -> Posed:
        columns, shared = self.code[:, job.first : job.last].T, self.shared
        if columns.all() and not job.is_bundle:
            gram, signs = shared.view(), columns.take(self.data.labels, axis=1)
        else:
            problems, classes = columns.nonzero()
            rows = np.concatenate([self.members[c] for c in classes.tolist()])
            signs = columns[problems, classes].repeat(self.counts[classes])[None]
            if job.is_bundle:
                starts = np.array([0, *(np.abs(columns) @ self.counts).cumsum().tolist()])
                gram = Bundle(shared.space, shared.source, rows, starts)
            else:
                gram = Gram(shared.space, shared.source, rows)
        weights = self.data.weights[gram.rows]
        for first, last in pairwise(gram.starts.tolist()):
            weights[first:last] = self.strategy.side_weights(
                signs[0, first:last], weights[first:last]
            )
        targets = signs if self.strategy.loss == "hinge" else signs > 0
        return Posed(gram, targets.astype(float), weights)
