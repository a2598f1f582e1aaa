"""A code matrix's problems: posed, and solved for each C."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from svmlab.arrays import Array, Matrix, is_sparse, sample_of
from svmlab.backends import Auto, Backend, LowRank
from svmlab.errors import InputError
from svmlab.kernels import Linear
from svmlab.kernels.gram import Gram
from svmlab.kernels.points import FormulaPoints, value_cost
from svmlab.kernels.space import Space
from svmlab.kernels.tiles import Weights
from svmlab.multiclass import codes
from svmlab.problem import Problem, Solution
from svmlab.team import Team
from svmlab.training.assembly import Answer, Assembler
from svmlab.training.examples import Examples
from svmlab.training.posing import Job, Poser, binary_jobs
from svmlab.training.recipe import Recipe
from svmlab.training.result import Fit

_WORTH_A_THREAD = 1e5  # nanoseconds; smaller problems only make threads queue for the GIL
_LONG_STEP = 2e5  # values that a step reads; past it, NumPy leaves the GIL free for long enough
_LARGEST_WEIGHTS = 2**26  # features x outputs; past it, sparse support vectors are smaller


def make_code(recipe: Recipe, data: Examples, team: Team) -> Array:
    if len(data.classes) == 2 and recipe.strategy.loss == "hinge":
        return codes.TWO_CLASSES
    return recipe.strategy.code(
        len(data.classes), lambda: _class_distances(recipe, data, team), recipe.seed
    )


def _class_distances(recipe: Recipe, data: Examples, team: Team) -> Array:
    """Distances between the class means in kernel space, from a sample of each class."""
    members = [np.flatnonzero(data.labels == c) for c in range(len(data.classes))]
    most = max(5, 3000 // len(members))
    rows = np.concatenate([own[sample_of(len(own), most)] for own in members])
    shares = (data.labels[rows] == np.arange(len(members))[:, None]) * data.weights[rows]
    shares /= shares.sum(axis=1, keepdims=True)
    space = Space.of(recipe.kernel, data.X, free_intercept=True)
    points = space.exact_points(space.source(data.X), rows)
    points.add_sums(shares, points, sums := np.zeros_like(shares), team)
    products = sums @ shares.T
    squares = products.diagonal()
    return np.sqrt((squares[:, None] + squares - 2 * products).clip(0))


def solve_code(
    recipe: Recipe, Cs: Sequence[float], data: Examples, code: Array, team: Team
) -> Iterator[Fit]:
    """A fit for each C. Each problem runs through all of them, keeping its kernel.

    A model is assembled only when it is asked for, since each holds its own support vectors.
    """
    task, is_joint = recipe.task, recipe.strategy.loss != "hinge"
    sizes = np.array([len(data)]) if is_joint else data.counts() @ np.abs(code)
    recipe = replace(recipe, backend=_backend_for(recipe, data, code, int(sizes.max())))

    factor, kernel, X = None, recipe.kernel, data.X
    if isinstance(recipe.backend, LowRank):
        factor = recipe.backend.factor(kernel, X, recipe.seed, team)
        kernel, X = Linear(), factor.features
    space = Space.of(kernel, X, recipe.intercept == "free").plus(recipe.intercept == "penalized")
    shared = Gram(space, space.source(X), np.arange(len(data)))
    wants_weights = kernel.name == "linear" and (
        not is_sparse(X) or X.shape[1] * code.shape[1] <= _LARGEST_WEIGHTS
    )
    cost, jobs = value_cost(X.size / len(data)), [Job(0, code.shape[1], is_bundle=False)]
    if not is_joint:
        may_bundle = recipe.backend.takes_bundles and space.has_formula and not task.hard_margin
        jobs = binary_jobs(sizes, len(data), cost, team.least_memory if may_bundle else 0)
    if sum(not job.is_bundle and sizes[job.first] == len(data) for job in jobs) > 1:
        shared.prepare_for_several(team)
    poser = Poser(data, code, recipe.strategy, shared)
    assembler = Assembler(data, poser.by_class, code, space, factor)

    def solve(job: Job, team: Team) -> list[Answer]:
        gram, targets, weights = poser.pose(job)
        answers, solution, places = [], None, assembler.places(job, gram)
        for C in Cs:
            problem = Problem(gram, targets, C * weights, task.loss, task.intercept, recipe.seed)
            solution = recipe.backend.solve(problem, solution, team.part(1 / len(Cs)))
            normals = _normals(problem, solution) if wants_weights else solution.weights
            answers.append(Answer(problem, solution, normals, places))
        gram.release()
        return answers

    squares = [size**2 for size in sizes.tolist()]
    work = [cost * sum(squares[job.first : job.last]) for job in jobs]
    is_tiny = max(work) < _WORTH_A_THREAD and recipe.backend.takes_bundles
    is_tiny |= recipe.backend.steps_in_python and sizes.max() * X.size / len(data) < _LONG_STEP
    answers = team.share(solve, jobs, work, 1 if is_tiny else _jobs_at_once(X, sizes, team))
    by_c = zip(Cs, zip(*answers, strict=True), strict=True)
    return (assembler.fit(recipe.at(C), list(own)) for C, own in by_c)


def _jobs_at_once(X: Matrix, sizes: Array, team: Team) -> int | None:
    """A problem on some of the rows copies them. Those copies must not grow with the threads."""
    if (share := sizes.max() / X.shape[0]) == 1:
        return None
    return int(team.room_for(4 * X.size) / share)


def _backend_for(recipe: Recipe, data: Examples, code: Array, rows: int) -> Backend:
    backend = recipe.backend
    if isinstance(backend, Auto):
        return backend.choose(recipe.task, rows, is_sparse(data.X))
    size = rows * (1 if recipe.strategy.loss == "hinge" else code.shape[1])
    if backend.most_coefficients and size > backend.most_coefficients:
        raise InputError(
            f"backend={backend.name} takes up to {backend.most_coefficients:,} coefficients in one "
            f"problem, and this has {size:,}; use backend=smo"
        )
    return backend


def _normals(problem: Problem, solution: Solution) -> Array | None:
    """w = B X, under the linear kernel."""
    if solution.coefficients is None:
        return solution.weights
    gram, B = problem.gram, solution.coefficients
    support, count = np.flatnonzero(B.any(axis=0)), len(gram.starts) - 1
    total = np.zeros((count * len(B), gram.source.shape[1]))
    for first in range(0, len(support), 2**14):
        rows = support[first : first + 2**14]
        points, weights = gram.exact_points(rows), B.take(rows, axis=1)
        assert isinstance(points, FormulaPoints)
        outputs = np.arange(len(total)).reshape(count, -1)
        points.combine(Weights(weights, rows.searchsorted(gram.starts), outputs), total)
    return total
