"""The seven strategies. Hsu and Lin (2002) compare most of them.

Each is a code matrix and a rule that decodes it. The matrix is classes by outputs, with +1 and -1
for an output's two sides and 0 for a class that it leaves out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from svmlab import problem
from svmlab.arrays import Array
from svmlab.errors import InputError, check_choice, check_count, check_flag
from svmlab.limits import MOST_CLASSES_IN_PAIRS
from svmlab.multiclass.decoder import Decoder
from svmlab.problem import Loss, Solutions

STRATEGIES: dict[str, type["Strategy"]] = {}

TWO_CLASSES = np.array([[-1], [1]], np.int8)
Distances = Callable[[], Array]


@dataclass(frozen=True)
class Strategy:
    """The base of the strategies: a code matrix, a loss, and the rule that decodes the scores."""

    name: ClassVar[str]
    rule: ClassVar[str]
    loss: ClassVar[Loss] = problem.Hinge()

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            STRATEGIES[cls.name] = cls

    def code(self, classes: int, distances: Distances, seed: int) -> Array:
        """The code matrix. `distances()` gives the distances between classes in kernel space."""
        return one_vs_rest(classes)

    def output_weights(self, code: Array, totals: Array) -> Array | None:
        """A factor on each class's rows in each output, given the classes' total weights."""
        return None

    def class_weights(self, totals: Array) -> Array:
        """What `output_weights` makes each class's rows count, given the classes' total weights."""
        return np.ones(len(totals))

    @property
    def reads_solutions(self) -> bool:
        """Whether the decoder depends on more than the code."""
        return False

    def decoder_for(self, code: Array, solutions: Solutions | None) -> Decoder:
        """A single output decides by its sign, whatever the strategy."""
        return Decoder("vote", code) if code.shape[1] == 1 else self.decoder(code, solutions)

    def decoder(self, code: Array, solutions: Solutions | None) -> Decoder:
        return Decoder(self.rule, code)


@dataclass(frozen=True)
class OneVsOne(Strategy):
    """A classifier for each pair of classes. The class with most wins is predicted.

    Examples
    --------
    >>> from svmlab import SVC
    >>> model = SVC(strategy=OneVsOne()).fit([[0], [1], [2], [3]], [0, 1, 2, 3])
    >>> len(model.intercept_)
    6
    """

    name = "ovo"
    rule = "vote"

    def code(self, classes: int, distances: Distances, seed: int) -> Array:
        if classes > MOST_CLASSES_IN_PAIRS:
            raise InputError(
                f"strategy={self.name} takes up to {MOST_CLASSES_IN_PAIRS} classes, "
                f"and there are {classes}; use strategy=ovr"
            )
        return pairs(classes)


@dataclass(frozen=True)
class Dag(OneVsOne):
    """The same pairs, but each question eliminates a class (Platt et al., 2000).

    Parameters
    ----------
    order : {"class", "reliability"}, default="class"
        "class" asks the first class against the last. "reliability" asks first the pair with fewest
        support vectors per row, which bounds its leave-one-out error.

    Examples
    --------
    >>> from svmlab import SVC
    >>> model = SVC(strategy=Dag(order="reliability")).fit([[0], [1], [2], [3]], [0, 1, 2, 3])
    >>> len(model.intercept_)
    6
    """

    name = "dag"
    rule = "dag"
    order: str = "class"

    def __post_init__(self) -> None:
        check_choice("strategy.order", self.order, ["class", "reliability"])

    @property
    def reads_solutions(self) -> bool:
        return self.order != "class"

    def decoder(self, code: Array, solutions: Solutions | None) -> Decoder:
        if solutions is None or not self.reads_solutions:
            rank = code.argmax(axis=0) - code.argmin(axis=0)
        else:
            rank = (
                solutions.problems.totals(solutions.is_support.astype(int))
                / solutions.problems.sizes
            )
        return Decoder(self.rule, code, order=np.argsort(rank, kind="stable"))


@dataclass(frozen=True)
class OneVsRest(Strategy):
    """A classifier for each class against all others. The highest score is predicted.

    Parameters
    ----------
    resolve : {"score", "margin"}, default="score"
        "margin" compares distances from the boundaries, and not raw scores.
    balance : bool, default=False
        Whether each class weighs as much as all of its rest.

    Examples
    --------
    >>> from svmlab import SVC
    >>> model = SVC(strategy=OneVsRest(balance=True)).fit([[0], [1], [2], [3]], [0, 1, 2, 3])
    >>> len(model.intercept_)
    4
    """

    name = "ovr"
    rule = "best_score"
    resolve: str = "score"
    balance: bool = False

    def __post_init__(self) -> None:
        check_choice("strategy.resolve", self.resolve, ["score", "margin"])
        check_flag("strategy.balance", self.balance)

    def output_weights(self, code: Array, totals: Array) -> Array | None:
        if not self.balance:
            return None
        return totals.sum() / 2 / np.where(code > 0, totals @ (code > 0), totals @ (code < 0))

    def class_weights(self, totals: Array) -> Array:
        return totals.mean() / totals if self.balance else super().class_weights(totals)

    @property
    def reads_solutions(self) -> bool:
        return self.resolve != "score"

    def decoder(self, code: Array, solutions: Solutions | None) -> Decoder:
        if solutions is None or not self.reads_solutions:
            return Decoder(self.rule, code)
        squares = solutions.certificate.squared_norms
        return Decoder(self.rule, code, scales=1 / np.sqrt(squares.clip(1e-24)))


@dataclass(frozen=True)
class Tree(Strategy):
    """Splits the classes in two, again and again, by their separation in kernel space.

    Examples
    --------
    >>> from svmlab import SVC
    >>> model = SVC(strategy=Tree()).fit([[0], [1], [2], [3]], [0, 1, 2, 3])
    >>> len(model.intercept_)
    3
    """

    name = "tree"
    rule = "tree"

    def code(self, classes: int, distances: Distances, seed: int) -> Array:
        return tree(distances())


@dataclass(frozen=True)
class Ecoc(Strategy):
    """Error-correcting output codes (Dietterich and Bakiri, 1995), decoded by hinge loss.

    Parameters
    ----------
    length : int, optional
        Classifiers to train. None is 10 log2(classes), or every split if there are fewer.

    Examples
    --------
    >>> from svmlab import SVC
    >>> model = SVC(strategy=Ecoc()).fit([[0], [1], [2], [3]], [0, 1, 2, 3])
    >>> len(model.intercept_)
    7
    """

    name = "ecoc"
    rule = "least_loss"
    length: int | None = None

    def __post_init__(self) -> None:
        if self.length is not None:
            check_count("strategy.length", self.length, most=1000)

    def code(self, classes: int, distances: Distances, seed: int) -> Array:
        code = error_correcting(classes, self.length, seed)
        if not closest_codewords(code):
            raise InputError(
                f"strategy.length={self.length} cannot tell {classes} classes apart; raise it"
            )
        return code


@dataclass(frozen=True)
class WestonWatkins(Strategy):
    """One problem for all classes, paying for every rival within the margin (1999).

    Examples
    --------
    >>> from svmlab import SVC
    >>> model = SVC(strategy=WestonWatkins()).fit([[0], [1], [2], [3]], [0, 1, 2, 3])
    >>> len(model.intercept_)
    4
    """

    name = "weston_watkins"
    rule = "best_score"
    loss = problem.WestonWatkins()


@dataclass(frozen=True)
class CrammerSinger(Strategy):
    """One problem for all classes, paying for the nearest rival alone (2001).

    Examples
    --------
    >>> from svmlab import SVC
    >>> model = SVC(strategy=CrammerSinger()).fit([[0], [1], [2], [3]], [0, 1, 2, 3])
    >>> len(model.intercept_)
    4
    """

    name = "crammer_singer"
    rule = "best_score"
    loss = problem.CrammerSinger()


def one_vs_rest(classes: int) -> Array:
    return 2 * np.eye(classes, dtype=np.int8) - 1


def pairs(classes: int) -> Array:
    """Each pair once, in LIBSVM's order, with the earlier class positive."""
    numbers = np.arange(classes)
    first, second = (numbers[:, None] < numbers).nonzero()
    code, outputs = np.zeros((classes, len(first)), np.int8), np.arange(len(first))
    code[first, outputs], code[second, outputs] = 1, -1
    return code


def tree(distances: Array) -> Array:
    """A binary tree, root first, whose every split parts the most distant groups of classes."""
    from scipy.cluster.hierarchy import linkage

    classes = len(distances)
    merges = linkage(distances[np.triu_indices(classes, 1)], method="average")
    members, code = [[c] for c in range(classes)], np.zeros((classes, classes - 1), np.int8)
    for output, (left, right) in enumerate(merges[:, :2].astype(int)):
        code[members[left], output], code[members[right], output] = 1, -1
        members.append(members[left] + members[right])
    return code[:, ::-1].copy()


def error_correcting(classes: int, length: int | None, seed: int) -> Array:
    """Every split if they are few, else the best of many random codes (Allwein et al., 2000)."""
    length = length or math.ceil(10 * math.log2(classes))
    if (splits := 2 ** (classes - 1) - 1) <= length:
        bits = (np.arange(1, splits + 1) >> np.arange(classes)[:, None]) & 1
        return (2 * bits - 1).astype(np.int8)
    random = np.random.default_rng(seed)
    halves = np.tile(np.resize([1.0, -1.0], (classes, 1)), length)
    candidates = [random.permuted(halves, axis=0) for _ in range(100)]
    return max(candidates, key=closest_codewords).astype(np.int8)


def closest_codewords(code: Array) -> float:
    """The least Hamming distance between two classes."""
    agreement = code.astype(float) @ code.T
    return float(code.shape[1] - agreement[np.triu_indices(len(code), 1)].max()) / 2
