"""The hinge loss of a linear model, and its gradient in three forms that must agree.

W is features by outputs. With one output, targets are +1 or -1 and a row's loss is
max(0, margin - t s). With several, targets are one-hot and the loss is Weston and Watkins's:
the sum over wrong classes j of max(0, s_j - s_y + margin). Rows are averaged with `shares`.
"""

from collections.abc import Callable

import numpy as np

from svmlab.arrays import Array, Matrix, dense


def hinge_vectorized(
    W: Array, X: Matrix, targets: Array, shares: Array, margin: float
) -> tuple[float, Array]:
    scores, targets = W.T @ X.T, targets.T  # by output, since sums over adjacent classes are slow
    if len(scores) == 1:
        shortfalls = margin - targets * scores
        pull = shares * (shortfalls > 0)
        return float(np.vdot(pull, shortfalls)), -((targets * pull) @ X).T
    scores -= np.einsum("ij,ij->j", scores, targets) - margin
    pull = shares * ((scores > 0) & (targets == 0))
    loss = float(np.vdot(pull, scores))
    pull -= np.multiply(targets, pull.sum(axis=0), out=scores)
    return loss, (pull @ X).T


def hinge_by_loops(
    W: Array, X: Matrix, targets: Array, shares: Array, margin: float
) -> tuple[float, Array]:
    loss, gradient = 0.0, np.zeros_like(W)
    for row, (target, share) in enumerate(zip(targets, shares, strict=True)):
        x = dense(X[row : row + 1])[0]
        scores, own = x @ W, target.argmax()
        if len(scores) == 1 and (shortfall := margin - target[0] * scores[0]) > 0:
            loss += share * shortfall
            gradient[:, 0] -= share * target[0] * x
        for rival in range(len(scores)):
            if rival != own and (shortfall := scores[rival] - scores[own] + margin) > 0:
                loss += share * shortfall
                gradient[:, rival] += share * x
                gradient[:, own] -= share * x
    return loss, gradient


def hinge_by_differences(
    W: Array, X: Matrix, targets: Array, shares: Array, margin: float
) -> tuple[float, Array]:
    def loss(V: Array) -> float:
        return hinge_vectorized(V, X, targets, shares, margin)[0]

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


GRADIENTS = {
    "vectorized": hinge_vectorized,
    "loops": hinge_by_loops,
    "numerical": hinge_by_differences,
}
PENALTIES = {"frobenius": squared_frobenius, "spectral": spectral_norm}
