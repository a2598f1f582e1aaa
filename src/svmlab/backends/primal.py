"""`backend=primal`: gradient descent on the hinge loss of a linear model.

    loss(w)     = mean_i max(0, 1 - y_i w.x_i) + lambda |w|^2
    gradient(w) = -mean_i [y_i w.x_i < 1] y_i x_i + 2 lambda w
    w <- w - learning rate x gradient(w)

That update runs when `rate` is given. Without one, Adam sets the size of each step.

Only the rows inside the margin move w. This is the problem of the other backends at
C = 1 / (2 lambda n). For many classes at once, W has a column for each, and a row of class y pays
max(0, 1 + s_j - s_y) for each rival j (Weston and Watkins, 1999).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmlab.arrays import Array, Matrix, dense, is_sparse
from svmlab.backends.base import Backend
from svmlab.backends.coordinate import Coordinate
from svmlab.errors import InputError, check_choice, check_count, check_flag, check_number
from svmlab.problem import Hinge, Problem, Solution, Status, WestonWatkins, certify
from svmlab.runtime.threads import Context


def hinge(W: Array, X: Matrix, y: Array, weights: Array, margin: float) -> tuple[float, Array]:
    """The weighted sum of the rows' losses, and its gradient. `y` is +1 or -1, or else one-hot.

    With many classes, the true class gets minus the sum of its rivals' subgradients.
    `hinge_by_loops` below does the same one row at a time.
    """
    scores, y = W.T @ X.T, y.T  # classes by rows, so that sums run over contiguous memory
    if len(scores) == 1:
        shortfalls = margin - y * scores
        subgradient = weights * (shortfalls > 0)
        return float(np.vdot(subgradient, shortfalls)), -((y * subgradient) @ X).T
    scores -= np.einsum("ij,ij->j", scores, y) - margin  # now each rival's shortfall
    subgradient = weights * ((scores > 0) & (y == 0))
    loss = float(np.vdot(subgradient, scores))
    subgradient -= np.multiply(y, subgradient.sum(axis=0), out=scores)
    return loss, (subgradient @ X).T


@dataclass(frozen=True)
class Primal(Backend):
    """Gradient descent on the primal. It comes near the optimum, and has no dual coefficients.

    Parameters
    ----------
    rate : float, optional
        The learning rate of the plain update. None adapts it to each feature, and lets it fade.
    epochs : int, default=1000
    batch_size : int, optional
        Rows in each step. None is all of them.
    shuffle : bool, default=True
        Whether each epoch draws its mini-batches in a new order.
    gradient : {"vectorized", "loops", "numerical"}, default="vectorized"
        Three ways to the same gradient, to check one against another.
    margin : float, default=1.0
        The 1 in the hinge loss.
    penalty : {"frobenius", "spectral"}, default="frobenius"
        The sum of W's squares, or its largest singular value.
    regularization : float, optional
        Lambda. None takes it from C.

    Examples
    --------
    >>> from svmlab import SVC
    >>> model = SVC(kernel="linear", backend=Primal(rate=0.05)).fit([[-1.0], [1.0]], [0, 1])
    >>> model.predict([[3.0]])
    array([1])
    """

    name = "primal"
    linear_only = steps_in_python = True
    losses = Hinge.name, WestonWatkins.name
    advice = "raise backend.epochs, or change backend.rate"

    rate: float | None = None
    epochs: int = 1000
    batch_size: int | None = None
    shuffle: bool = True
    gradient: str = "vectorized"
    margin: float = 1.0
    penalty: str = "frobenius"
    regularization: float | None = None

    def solve(self, problem: Problem, start: Solution | None, context: Context) -> Solution:
        X, y, costs = problem.design_matrix(), problem.targets.T, problem.costs
        if not (is_sparse(X) or self.batch_size):
            X = np.asfortranarray(X)  # BLAS multiplies a tall matrix faster by columns
        loss_of, penalty_of = GRADIENTS[self.gradient], PENALTIES[self.penalty]
        lambda_ = 1 / (2 * costs.sum()) if self.regularization is None else self.regularization
        penalised = slice(None if problem.intercept == "penalized" else -1)  # b is W's last row
        random, weights = np.random.default_rng(problem.seed), costs / costs.mean()
        W = 1e-4 * random.standard_normal((X.shape[1], y.shape[1]))
        W[-1] *= problem.intercept != "none"

        adam, losses = None if self.rate else _Adam(X, W, self.margin), list[float]()
        for epoch in range(self.epochs):
            for batch in batches(len(y), self.batch_size, self.shuffle, random):
                context.check()
                rows = X if isinstance(batch, slice) else X[batch]
                with np.errstate(over="ignore", invalid="ignore"):
                    loss, gradient = loss_of(W, rows, y[batch], weights[batch], self.margin)
                size, size_gradient = penalty_of(W[penalised])
                gradient /= rows.shape[0]
                gradient[penalised] += lambda_ * size_gradient
                losses.append(loss / rows.shape[0] + lambda_ * size)
                check_divergence(losses[-1], 1e12 * max(losses[0], 1), self.rate)
                W -= adam(gradient, epoch / self.epochs) if adam else self.rate * gradient
            context.report((epoch + 1) / self.epochs)
        if self.rate:
            check_divergence(_last_tenths(losses)[1], 10 * losses[0], self.rate)

        solution = Solution.of_weights(X, W, len(losses), {"loss": losses})
        return self._judged(problem, solution, lambda_, context.part(0))

    def __post_init__(self) -> None:
        if self.rate is not None:
            check_number("backend.rate", self.rate, above=0)
        if self.batch_size is not None:
            check_count("backend.batch_size", self.batch_size)
        if self.regularization is not None:
            check_number("backend.regularization", self.regularization, least=0)
        check_count("backend.epochs", self.epochs)
        check_flag("backend.shuffle", self.shuffle)
        check_number("backend.margin", self.margin, above=0)
        check_choice("backend.gradient", self.gradient, GRADIENTS)
        check_choice("backend.penalty", self.penalty, PENALTIES)

    def _judged(
        self, problem: Problem, solution: Solution, lambda_: float, context: Context
    ) -> Solution:
        """Add the status and the support vectors.

        A loss that levels off proves nothing, since short steps level off anywhere. So the result
        is held against a rough solution of the dual, whose value no model can go below.
        """
        assert solution.weights is not None
        support, losses = problem.margins(solution.scores) < self.margin, solution.history["loss"]
        if self.penalty == "frobenius" and lambda_:
            # In units of the margin, this is the standard problem at C = 1 / (2 lambda n margin).
            standard = problem.scaled(1 / (2 * lambda_ * problem.costs.sum() * self.margin))
            dual = Coordinate(0.1, 1_000_000 + 500 * len(support)).solve(standard, None, context)
            parts = "scores", "weights", "intercept"
            own = replace(solution, **{key: getattr(solution, key) / self.margin for key in parts})
            upper, lower = certify(standard, own).primal, certify(standard, dual).dual
            # At a small C even w = 0 is near the optimum, so 90% of its gap must be closed as well.
            from_zero = standard.loss.row_losses(standard, 0 * solution.scores).sum() - lower
            has_converged = upper - lower < 0.1 * np.clip(from_zero, 0.01 * upper, upper)
            # The dual of a free intercept is feasible, and so a bound, only once it is solved.
            has_converged &= dual.status is Status.CONVERGED or problem.intercept != "free"
            support |= np.any(dual.coefficients, axis=0)
        else:  # with no dual at hand, it must have fallen by a tenth and then levelled off
            before, last = _last_tenths(losses)
            has_converged = losses[0] - last > max(0.1 * losses[0], 100 * abs(before - last))
        status = Status.CONVERGED if has_converged else Status.LIMIT_REACHED
        return replace(solution, status=status, support=support)


def check_divergence(loss: float, most: float, rate: float | None) -> None:
    if not loss <= most:
        raise InputError(f"the loss diverges at backend.rate={rate}; lower it, or set it to null")


def batches(
    count: int, size: int | None, shuffle: bool, random: np.random.Generator
) -> Iterator[Array | slice]:
    """One epoch over `count` rows. A last short batch is kept; a size of None is all rows."""
    if size is None or size >= count:
        return iter([slice(None)])
    order = random.permutation(count) if shuffle else np.arange(count)
    return (order[start : start + size] for start in range(0, count, size))


def hinge_by_loops(
    W: Array, X: Matrix, y: Array, weights: Array, margin: float
) -> tuple[float, Array]:
    loss, gradient = 0.0, np.zeros_like(W)
    for row, (label, weight) in enumerate(zip(y, weights, strict=True)):
        x = dense(X[row : row + 1])[0]
        scores, own = x @ W, label.argmax()
        if len(scores) == 1 and (shortfall := margin - label[0] * scores[0]) > 0:
            loss += weight * shortfall
            gradient[:, 0] -= weight * label[0] * x
        for rival in range(len(scores)):
            if rival != own and (shortfall := scores[rival] - scores[own] + margin) > 0:
                loss += weight * shortfall
                gradient[:, rival] += weight * x
                gradient[:, own] -= weight * x
    return loss, gradient


def hinge_by_differences(
    W: Array, X: Matrix, y: Array, weights: Array, margin: float
) -> tuple[float, Array]:
    def loss(V: Array) -> float:
        return hinge(V, X, y, weights, margin)[0]

    return loss(W), numerical_gradient(loss, W)


def numerical_gradient(loss: Callable[[Array], float], point: Array, h: float = 1e-5) -> Array:
    """The gradient of any function of any array, by forward differences."""
    moved = np.array(point, dtype=float)
    gradient, here = np.empty_like(moved), loss(moved)
    for index, value in np.ndenumerate(point):
        moved[index] = value + h
        gradient[index] = (loss(moved) - here) / h
        moved[index] = value
    return gradient


def squared_frobenius(W: Array) -> tuple[float, Array]:
    return float(np.vdot(W, W)), 2 * W


def spectral_norm(W: Array) -> tuple[float, Array]:
    left, values, right = np.linalg.svd(W, full_matrices=False)
    return float(values[0]), np.outer(left[:, 0], right[0])


GRADIENTS = {"vectorized": hinge, "loops": hinge_by_loops, "numerical": hinge_by_differences}
PENALTIES = {"frobenius": squared_frobenius, "spectral": spectral_norm}


def _last_tenths(losses: list[float]) -> tuple[float, float]:
    span = max(1, len(losses) // 10)
    return float(np.mean(losses[-2 * span :][:span])), float(np.mean(losses[-span:]))


class _Adam:
    """Kingma and Ba's step (2015), in each feature's own units, fading to nothing by the end.

    The plain update needs a learning rate that is tuned to the scale of the data. This does not.
    """

    def __init__(self, X: Matrix, W: Array, margin: float) -> None:
        squares = (X.multiply(X) if is_sparse(X) else X * X).sum(axis=0)
        present = (X != 0).sum(axis=0)
        typical = np.sqrt(squares / present.clip(1))
        typical = typical.clip(np.median(typical[present > 0]) if present.any() else 1.0)
        self.rates = (margin / (typical * np.sqrt(max(1, present.sum() / X.shape[0]))))[:, None]
        self.rates[-1] = max(self.rates[-1, 0], 0.1 * margin)
        self.mean, self.square, self.count = np.zeros_like(W), np.zeros_like(W), 0
        W *= self.rates

    def __call__(self, gradient: Array, done: float) -> Array:
        self.count += 1
        self.mean += max(0.1, 1 / self.count) * (gradient - self.mean)
        self.square += max(0.05, 1 / self.count) * (gradient**2 - self.square)
        return (1 - done) ** 2 * self.rates * self.mean / (np.sqrt(self.square) + 1e-300)
