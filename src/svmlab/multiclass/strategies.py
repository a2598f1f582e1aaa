"""The seven strategies. Hsu and Lin (2002) compare most of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from svmlab.arrays import Array
from svmlab.errors import InputError, check_choice, check_count, check_flag
from svmlab.limits import MOST_CLASSES_IN_PAIRS
from svmlab.multiclass import codes
from svmlab.multiclass.decoder import Decoder
from svmlab.problem import Loss, Problem, Solution, certify, support_of

STRATEGIES: dict[str, type["Strategy"]] = {}

Solved = Sequence[tuple[Problem, Solution]]
Distances = Callable[[], Array]


@dataclass(frozen=True)
class Strategy:
    name: ClassVar[str]
    rule: ClassVar[str]
    loss: ClassVar[Loss] = "hinge"

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            STRATEGIES[cls.name] = cls

    def code(self, classes: int, distances: Distances, seed: int) -> Array:
        """The code matrix. `distances()` gives the distances between classes in kernel space."""
        return codes.one_vs_rest(classes)

    def side_weights(self, signs: Array, weights: Array) -> Array:
        """The rows' weights within one binary problem."""
        return weights

    def class_weights(self, totals: Array) -> Array:
        """What `side_weights` makes each class's rows count, given the classes' total weights."""
        return np.ones(len(totals))

    def decoder(self, code: Array, solved: Solved) -> Decoder:
        return Decoder(self.rule, code)


@dataclass(frozen=True)
class OneVsOne(Strategy):
    """A classifier for each pair of classes; the class with most wins is predicted."""

    name = "ovo"
    rule = "vote"

    def code(self, classes: int, distances: Distances, seed: int) -> Array:
        if classes > MOST_CLASSES_IN_PAIRS:
            raise InputError(
                f"strategy={self.name} takes up to {MOST_CLASSES_IN_PAIRS} classes, "
                f"and there are {classes}; use strategy=ovr"
            )
        return codes.pairs(classes)


@dataclass(frozen=True)
class Dag(OneVsOne):
    """The same pairs, but each question eliminates a class (Platt et al., 2000)."""

    name = "dag"
    rule = "dag"
    order: str = "class"
    """`class` asks first against last. `reliability` asks the pair with fewest support vectors
    per row, which bounds its leave-one-out error."""

    def __post_init__(self) -> None:
        check_choice("strategy.order", self.order, ["class", "reliability"])

    def decoder(self, code: Array, solved: Solved) -> Decoder:
        if self.order == "class":
            rank = code.argmax(axis=0) - code.argmin(axis=0)
        else:
            rank = np.concatenate([_support_shares(*pair) for pair in solved])
        return Decoder(self.rule, code, order=np.argsort(rank, kind="stable"))


def _support_shares(problem: Problem, solution: Solution) -> Array:
    gram = problem.gram
    return gram.totals(support_of(problem, solution)[None].astype(int)) / np.diff(gram.starts)


@dataclass(frozen=True)
class OneVsRest(Strategy):
    """A classifier for each class against all others; the highest score is predicted."""

    name = "ovr"
    rule = "best_score"
    resolve: str = "score"
    """`margin` compares distances from the boundaries instead of raw scores."""
    balance: bool = False
    """Whether each class weighs as much as all of its rest."""

    def __post_init__(self) -> None:
        check_choice("strategy.resolve", self.resolve, ["score", "margin"])
        check_flag("strategy.balance", self.balance)

    def side_weights(self, signs: Array, weights: Array) -> Array:
        if not self.balance:
            return weights
        side = (signs > 0).astype(int)
        return weights * (weights.sum() / (2 * np.bincount(side, weights)))[side]

    def class_weights(self, totals: Array) -> Array:
        return totals.mean() / totals if self.balance else super().class_weights(totals)

    def decoder(self, code: Array, solved: Solved) -> Decoder:
        if self.resolve == "score":
            return Decoder(self.rule, code)
        squares = np.concatenate([certify(*pair).squared_norms for pair in solved])
        return Decoder(self.rule, code, scales=1 / np.sqrt(squares.clip(1e-24)))


@dataclass(frozen=True)
class Tree(Strategy):
    """Splits the classes in two, again and again, by their separation in kernel space."""

    name = "tree"
    rule = "tree"

    def code(self, classes: int, distances: Distances, seed: int) -> Array:
        return codes.tree(distances())


@dataclass(frozen=True)
class Ecoc(Strategy):
    """Error-correcting output codes (Dietterich and Bakiri, 1995), decoded by hinge loss."""

    name = "ecoc"
    rule = "least_loss"
    length: int | None = None
    """Classifiers to train. None is 10 log2(classes)."""

    def __post_init__(self) -> None:
        if self.length is not None:
            check_count("strategy.length", self.length, most=1000)

    def code(self, classes: int, distances: Distances, seed: int) -> Array:
        code = codes.error_correcting(classes, self.length, seed)
        if not codes.closest_codewords(code):
            raise InputError(
                f"strategy.length={self.length} cannot tell {classes} classes apart; raise it"
            )
        return code


@dataclass(frozen=True)
class WestonWatkins(Strategy):
    """One problem for all classes, paying for every rival within the margin (1999)."""

    name = "weston_watkins"
    rule = "best_score"
    loss = "weston_watkins"


@dataclass(frozen=True)
class CrammerSinger(Strategy):
    """One problem for all classes, paying for the nearest rival alone (2001)."""

    name = "crammer_singer"
    rule = "best_score"
    loss = "crammer_singer"
