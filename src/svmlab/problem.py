"""The one quadratic program behind every method, its solution, and the proof of that solution.

The textbook's dual is in alpha >= 0 and labels y. Here the signs are folded in, B = y alpha, so
that K holds no label. In B, which is outputs by rows, every exact method solves

    minimise    <B, B (K + diagonal)> / 2 - <targets, B>
    subject to  lower <= B <= upper, and the sums that `Constraint` names stay as they start.

With several outputs, each row's coefficients also sum to zero. The scores are BK + b, where the
intercept b is the Lagrange multiplier of the constraint. A formulation only fills in these arrays,
as `classification` does for C-SVC. That is the only one built in: `diagonal`, `initial` and the
second equality are for LIBSVM's other four and the squared hinge, which the tests pose.

An output is one decision function. A binary problem has one, and a joint problem, which learns all
classes at once, has one for each class.
"""

import math
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from svmlab.arrays import Array, Matrix, is_sparse
from svmlab.kernels.matrix import KernelMatrix

INTERCEPTS = ("free", "penalized", "none")
NOT_SEPARABLE = "the classes are not separable, so the hard margin does not exist; use a finite C"


class Constraint(Enum):
    """Which sums over the rows are fixed. A value is the number of equalities, or None."""

    NONE = None
    SUM = 1
    """Each output's sum, as a free intercept requires: the textbook's y'alpha = 0."""
    SUM_OF_EACH_SIGN = 2
    """The sum of the positive coefficients, and that of the negative ones, as in nu-SVC."""


@dataclass(frozen=True)
class Problem:
    """One quadratic program, as the top of this module states it.

    Parameters
    ----------
    gram : KernelMatrix
        K, which already includes the 1 of a penalised intercept. `gram.whole(context)` is all of
        it.
    targets : ndarray of shape (outputs, rows)
        The linear term. For two classes it is the labels, +1 or -1.
    lower, upper : ndarray of shape (outputs, rows)
        The box.
    constraint : Constraint
    loss : Loss
        The primal loss of which this is the dual.
    diagonal : ndarray of shape (rows,), optional
        Added to K's diagonal. A squared loss has 1 / (2C) here, in place of an upper bound.
    initial : ndarray of shape (outputs, rows), optional
        A feasible start, which fixes the constrained sums. None is zero.
    seed : int
        For a solver that visits rows in random order.

    Examples
    --------
    >>> from svmlab.backends import Smo
    >>> from svmlab.kernels import Linear
    >>> from svmlab.kernels.points import Points
    >>> from svmlab.runtime.threads import Context
    >>> gram = KernelMatrix(Points.of(Linear(), np.array([[0.0], [2.0]])), [])
    >>> problem = classification(gram, Hinge(), np.array([[-1, 1]]), np.ones(2), "free")
    >>> solution = Smo().solve(problem, None, Context.serial())
    >>> solution.coefficients, solution.intercept
    (array([[-0.5,  0.5]]), array([-1.]))
    """

    gram: KernelMatrix
    targets: Array
    lower: Array
    upper: Array
    constraint: Constraint
    loss: "Loss"
    diagonal: Array | None = None
    initial: Array | None = None
    seed: int = 0

    def box(self) -> tuple[Array, Array]:
        return self.lower, self.upper

    @property
    def costs(self) -> Array:
        """C times each row's weight."""
        return np.asarray((self.upper - self.lower).min(axis=0))

    @property
    def hard_margin(self) -> bool:
        return self.diagonal is None and math.isinf(self.upper[0, 0] - self.lower[0, 0])

    @property
    def intercept(self) -> str:
        if self.constraint is not Constraint.NONE:
            return "free"
        return "penalized" if self.gram.points.offset else "none"

    def design_matrix(self) -> Matrix:
        """For a backend that works on weights: the rows, and a column of 1s for any intercept."""
        from scipy import sparse

        points = self.gram.points
        X = points.at(points.rows).scaled.rows
        ones = np.full((len(points), 1), float(self.intercept != "none"))
        if not is_sparse(X):
            return np.hstack([X, ones])
        X = sparse.csr_array((X.values, X.columns.astype(int), X.starts), X.shape)
        return sparse.hstack([X, sparse.csr_array(ones)], format="csr")

    def scaled(self, factor: float) -> "Problem":
        """The same problem at this multiple of its C."""
        if factor == 1:
            return self
        diagonal = None if self.diagonal is None else self.diagonal / factor
        initial = None if self.initial is None else self.initial * factor
        box = self.lower * factor, self.upper * factor
        return replace(self, lower=box[0], upper=box[1], diagonal=diagonal, initial=initial)

    def margins(self, scores: Array) -> Array:
        return self.loss.margins(self.targets, scores)

    def is_bounded(self, B: Array) -> Array:
        """Which rows have a coefficient held at C. At the optimum, no other row pays a loss."""
        nearly = B * (1 + 1e-9)
        return np.asarray(((nearly > self.upper) | (nearly < self.lower)).any(axis=0))


def classification(
    gram: KernelMatrix, loss: "Loss", signs: Array, costs: Array, intercept: str, seed: int = 0
) -> Problem:
    """C-SVC. `signs` are outputs by rows: +1 where the row is the output's own, and else -1."""
    is_own = signs > 0
    lower = np.where(is_own, 0.0, -costs)
    upper = np.where(is_own, loss.upper_bound(costs, len(signs)), 0.0)
    targets = (is_own if loss.is_joint else signs).astype(float)
    constraint = Constraint.SUM if intercept == "free" else Constraint.NONE
    return Problem(gram, targets, lower, upper, constraint, loss, seed=seed)


@dataclass(frozen=True)
class Loss:
    """What a row pays in the primal: minimise |w|^2 / 2 + the sum of C times each row's loss."""

    name: ClassVar[str]
    is_joint: ClassVar[bool] = False
    """Whether one problem has an output for each class."""

    def upper_bound(self, costs: Array, outputs: int) -> Array:
        """The bound on the coefficient of a row's own output."""
        return costs

    def margins(self, targets: Array, scores: Array) -> Array:
        """Each row's functional margin: how far its own class leads the nearest rival."""
        own = (targets * scores).sum(axis=0)
        return own - np.where(targets > 0, -np.inf, scores).max(axis=0)

    def row_losses(self, problem: Problem, scores: Array) -> Array:
        """C times each row's loss."""
        raise NotImplementedError


class Hinge(Loss):
    """max(0, 1 - y s), and every other loss on one output whose dual is a box."""

    name = "hinge"

    def margins(self, targets: Array, scores: Array) -> Array:
        return targets[0] * scores[0]

    def row_losses(self, problem: Problem, scores: Array) -> Array:
        """C max(0, 1 - y s), written for any box as the maximum over it of B (y - s)."""
        residuals, (lower,), (upper,) = problem.targets[0] - scores[0], *problem.box()
        if problem.diagonal is None:
            best = np.where(residuals > 0, upper, lower)
            return np.multiply(best, residuals, out=best)
        best = (residuals / problem.diagonal).clip(lower, upper)
        return best * (residuals - problem.diagonal * best / 2)


class WestonWatkins(Loss):
    """The sum over rival classes j of max(0, 1 + s_j - s_y)."""

    name, is_joint = "weston_watkins", True

    def upper_bound(self, costs: Array, outputs: int) -> Array:
        return (outputs - 1) * costs

    def row_losses(self, problem: Problem, scores: Array) -> Array:
        own = (problem.targets * scores).sum(axis=0)
        return (-problem.lower * np.maximum(0, 1 + scores - own)).sum(axis=0)


class CrammerSinger(Loss):
    """The same for the nearest rival alone."""

    name, is_joint = "crammer_singer", True

    def row_losses(self, problem: Problem, scores: Array) -> Array:
        return problem.costs * np.maximum(0, 1 - problem.margins(scores))


LOSSES = Hinge, WestonWatkins, CrammerSinger


class Status(Enum):
    """How a solver ended. Only `CONVERGED` says that its result is the optimum."""

    CONVERGED = "converged"
    LIMIT_REACHED = "reached its iteration limit"
    STALLED = "stalled at the limit of floating-point precision"


@dataclass(frozen=True)
class Solution:
    """What a backend returns: `coefficients` if it solves the dual, and else `weights`.

    Parameters
    ----------
    status : Status
    iterations : int
    scores : ndarray of shape (outputs, rows)
        The decision values of the training rows, intercept included.
    intercept : ndarray of shape (outputs,)
        With `coefficients`, the part of b that is not already in the problem's K. Under
        nu-SVC's two equalities there is one for each sign.
    coefficients : ndarray of shape (outputs, rows), optional
    weights : ndarray of shape (outputs, features), optional
    history : dict of lists
        Curves to log, by step.
    support : ndarray of bool, optional
        With `weights`, which rows are support vectors. None takes those on or inside the margin.
    box : tuple of two ndarrays, optional
        The box that it was solved in, which lets a solver start from it at a larger C.

    Examples
    --------
    >>> B = np.array([[-0.5, 0.5]])
    >>> Solution(Status.CONVERGED, 1, scores=2 * B, intercept=np.zeros(1), coefficients=B).status
    <Status.CONVERGED: 'converged'>
    """

    status: Status
    iterations: int
    scores: Array
    intercept: Array
    coefficients: Array | None = None
    weights: Array | None = None
    history: dict[str, list[float]] = field(default_factory=dict)
    support: Array | None = None
    box: tuple[Array, Array] | None = None

    @staticmethod
    def of_weights(X: Matrix, W: Array, steps: int, history: dict[str, list[float]]) -> "Solution":
        """From weights on a design matrix, features by outputs. It has not yet converged."""
        scores, w, b = (X @ W).T, W[:-1].T.copy(), W[-1]
        return Solution(Status.LIMIT_REACHED, steps, scores, b, weights=w, history=history)


@dataclass(frozen=True)
class Problems:
    """A list of problems on rows of the same data, such as one for each pair of classes.

    There may be a hundred thousand, so it is stored as a sparse matrix is. Each array of
    `columns` has a column for each training row of each problem, and problem i has the columns
    `starts[i]:starts[i + 1]`.
    """

    columns: Problem
    starts: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, at: int) -> Problem:
        own, every = self.span(at), self.columns
        gram = KernelMatrix(every.gram.points.at(self.rows[own]), every.gram.evaluations)
        arrays = {name: a[..., own] for name, a in vars(every).items() if isinstance(a, np.ndarray)}
        return replace(every, gram=gram, **arrays)  # type: ignore[arg-type]

    @property
    def rows(self) -> Array:
        """The row of the data that each column stands for."""
        return self.columns.gram.points.rows

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def share_their_rows(self) -> bool:
        """Whether there are several, and each has every row of the data."""
        return 1 < len(self) == len(self.rows) / self.columns.gram.points.source.shape[0]

    def span(self, at: int) -> slice:
        return slice(self.starts[at], self.starts[at + 1])

    def totals(self, values: Array) -> Array:
        """Each problem's sum along the last axis."""
        return np.add.reduceat(values, self.starts[:-1], axis=-1)


class Certificate(NamedTuple):
    """Both objectives, summed over the problems. If they are convex, the optimum lies between."""

    primal: float
    dual: float
    """NaN for a backend that has no dual coefficients."""
    squared_norms: Array
    """Each problem's |w|^2, without its intercept."""


@dataclass
class Solutions:
    """The solutions of `Problems` at one multiple of their C, in the same columns."""

    problems: Problems
    scale: float
    coefficients: Array
    scores: Array
    intercepts: Array
    """Problems by outputs."""
    iterations: Array
    histories: list[dict[str, list[float]]] = field(default_factory=list)
    failures: dict[int, Status] = field(default_factory=dict)
    weights: dict[int, Array] = field(default_factory=dict)
    """By problem, from a backend that has no coefficients. `_support` has its support vectors."""
    _support: dict[int, Array] = field(default_factory=dict)

    @staticmethod
    def blank(problems: Problems, scale: float = 1.0) -> "Solutions":
        shape, count = problems.columns.targets.shape, len(problems)
        intercepts = np.zeros((count, max(shape[0], problems.columns.constraint.value or 1)))
        arrays = np.zeros(shape), np.empty(shape), intercepts, np.zeros(count, np.int64)
        return Solutions(problems, scale, *arrays)

    def __getitem__(self, at: int) -> Solution:
        """One dual solution, to start from."""
        own, status = self.problems.span(at), self.failures.get(at, Status.CONVERGED)
        found = self.scores[:, own], self.intercepts[at], self.coefficients[:, own]
        box = self.problems[at].scaled(self.scale).box()
        return Solution(status, self.iterations[at], *found, box=box)

    def __setitem__(self, at: int, solution: Solution) -> None:
        own = self.problems.span(at)
        self.scores[:, own], self.intercepts[at] = solution.scores, solution.intercept
        self.iterations[at] = solution.iterations
        self.histories.append(solution.history)
        if solution.status is not Status.CONVERGED:
            self.failures[at] = solution.status
        if solution.weights is None:
            self.coefficients[:, own] = solution.coefficients
        else:
            self.weights[at], support = solution.weights, solution.support
            on_margin = self.problems[at].margins(solution.scores) <= 1
            self._support[at] = on_margin if support is None else support

    @cached_property
    def columns(self) -> Problem:
        return self.problems.columns.scaled(self.scale)

    @property
    def is_support(self) -> Array:
        if self.weights:
            return np.concatenate([self._support[at] for at in range(len(self.problems))])
        return np.asarray(self.coefficients.any(axis=0))

    @property
    def converged(self) -> bool:
        return not self.failures

    @property
    def kernel_evaluations(self) -> int:
        return sum(self.problems.columns.gram.evaluations)

    @property
    def whole_intercepts(self) -> Array:
        """Each output's b, with the part that a constant in K stood for."""
        sums = self.problems.totals(self.coefficients).T
        return (self.intercepts + self.problems.columns.gram.points.offset * sums).ravel()

    @property
    def duality_gap(self) -> float | None:
        """Relative to the primal objective. None where it proves nothing."""
        primal, dual, _ = self.certificate
        if not self.columns.gram.points.kernel.convex or not math.isfinite(primal - dual):
            return None
        return max(primal - dual, 0.0) / (abs(primal) or 1.0)

    @cached_property
    def certificate(self) -> Certificate:
        problem, totals, B = self.columns, self.problems.totals, self.coefficients
        is_penalised = problem.intercept == "penalized"
        if self.weights:
            squares = np.array([np.square(self.weights[at]).sum() for at in sorted(self.weights)])
            penalties = (squares + is_penalised * np.square(self.intercepts).sum(axis=1)) / 2
            return Certificate(self._primal(penalties, 0 * penalties), np.nan, squares)
        is_by_sign = problem.constraint is Constraint.SUM_OF_EACH_SIGN
        sums = totals(np.vstack([B.clip(0), B.clip(None, 0)]) if is_by_sign else B).T
        from_intercept = (sums * self.intercepts).sum(axis=1)  # zero unless the sums are not
        squares = totals(B * self.scores).sum(axis=0) - from_intercept
        dual = np.vdot(problem.targets, B) - squares.sum() / 2
        if problem.diagonal is not None:
            dual -= np.vdot(B * problem.diagonal, B) / 2
        norms = squares - np.square(sums).sum(axis=1) if is_penalised else squares
        return Certificate(self._primal(squares / 2, from_intercept), float(dual), norms)

    def _primal(self, penalties: Array, from_intercept: Array) -> float:
        """The primal objective at (w, b), or at a multiple of it where that is a tighter bound.

        A solver leaves margins short of 1 by up to its tolerance, and a large C makes much of that.
        Scaling (w, b) up until they are 1 adds only about twice the tolerance to the penalty.
        """
        problem, problems = self.columns, self.problems
        is_bounded = problem.is_bounded(self.coefficients)  # these rows are meant to fall short
        least = np.where(is_bounded, 1, problem.margins(self.scores))
        least = np.minimum.reduceat(least, problems.starts[:-1])
        if problem.hard_margin:
            return float((penalties / least**2).sum()) if least.min() > 0 else np.inf
        primal = penalties + from_intercept
        primal += problems.totals(problem.loss.row_losses(problem, self.scores))
        if not self.weights and problem.gram.points.kernel.convex:
            up = 1 / least.clip(1e-3, 1)
            row_losses = problem.loss.row_losses(problem, self.scores * up.repeat(problems.sizes))
            scaled = up * (up * penalties + from_intercept) + problems.totals(row_losses)
            primal = np.minimum(primal, scaled)
        return float(primal.sum())


def certify(problem: Problem, solution: Solution) -> Certificate:
    """The certificate of one solution."""
    solutions = Solutions.blank(Problems(problem, np.array([0, len(problem.gram)])))
    solutions[0] = solution
    return solutions.certificate
