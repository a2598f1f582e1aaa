"""Rosenblatt's perceptron (1958): add each misclassified row to the weights.

It stops at the first separating line that it meets, however narrow its margin, and so shows why
an SVM looks for the widest. It ignores C.
"""

from dataclasses import dataclass, replace

import numpy as np

from svmlab.arrays import dense
from svmlab.backends.base import Backend
from svmlab.errors import check_count
from svmlab.problem import Hinge, Problem, Solution, Status
from svmlab.runtime.threads import Context

_LOOK_AHEAD = 32


@dataclass(frozen=True)
class Perceptron(Backend):
    """The perceptron, which is the baseline that motivates the margin.

    Parameters
    ----------
    epochs : int, default=200
        Passes over the rows. If no line separates them by then, the best so far is kept.

    Examples
    --------
    >>> from svmlab import SVC
    >>> SVC(kernel="linear", backend=Perceptron()).fit([[-1.0], [1.0]], [0, 1]).converged_
    True
    """

    name = "perceptron"
    linear_only = True
    steps_in_python = True
    losses = (Hinge.name,)
    hard_margin = True
    advice = "the classes may not be separable by a line, so use backend=auto"

    epochs: int = 200

    def __post_init__(self) -> None:
        check_count("backend.epochs", self.epochs)

    def solve(self, problem: Problem, start: Solution | None, context: Context) -> Solution:
        X, signs = problem.design_matrix(), problem.targets[0]
        steps = signs if problem.hard_margin else signs * problem.costs / problem.costs.mean()
        random = np.random.default_rng(problem.seed)
        w, mistakes = np.zeros(X.shape[1]), list[float]()
        is_added = np.zeros(len(signs), bool)  # w is a sum of these rows, its support vectors
        best, support, fewest = w.copy(), is_added.copy(), len(signs) + 1
        while len(mistakes) < self.epochs and fewest:
            context.check()
            queue = random.permutation(len(signs))
            while queue.size:
                ahead = queue[:_LOOK_AHEAD]  # scored at once, to find the next mistake
                wrong = np.flatnonzero(signs[ahead] * (X[ahead] @ w) <= 0)
                if wrong.size:
                    row = ahead[wrong[0]]
                    w += steps[row] * dense(X[row : row + 1])[0]
                    is_added[row] = True
                queue = queue[wrong[0] + 1 if wrong.size else _LOOK_AHEAD :]
            mistakes.append(float(np.sum(signs * (X @ w) <= 0)))
            if mistakes[-1] < fewest:  # the pocket rule, for classes that overlap
                best, support, fewest = w.copy(), is_added.copy(), int(mistakes[-1])
        solution = Solution.of_weights(X, best[:, None], len(mistakes), {"mistakes": mistakes})
        status = Status.LIMIT_REACHED if fewest else Status.CONVERGED
        return replace(solution, status=status, support=support)
