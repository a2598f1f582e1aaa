"""From the scores of a code's outputs to a class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmlab.arrays import Array
from svmlab.runtime import costs
from svmlab.runtime.compiled import compiled
from svmlab.runtime.compiler_time import Detour

RULES = ("best_score", "vote", "dag", "tree", "least_loss")


@dataclass(frozen=True)
class Decoder:
    """Scores are outputs by rows throughout."""

    rule: str
    code: Array
    scales: Array | None = None
    """For `best_score`: a factor for each output, 1 / |w| to compare geometric margins."""
    order: Array | None = None
    """For `dag`: the pairs, from the first to be asked to the last."""

    def class_scores(self, scores: Array) -> Array:
        """Classes by rows. The prediction is the arg-max."""
        if self.rule == "vote":
            return self._votes(scores)
        if self.rule == "best_score":
            return scores if self.scales is None else scores * self.scales[:, None]
        if self.rule == "dag":
            return self._rounds_survived(scores)
        if self.rule == "tree":  # only the leaf that is reached is on the right side at every node
            return self.margins(scores).min(axis=1)
        return -np.maximum(0, 1 - self.margins(scores)).sum(axis=1)

    def clear_winners(self, scores: Array, errors: Array, factors: Array) -> Array:
        """Each row's class, or -1 if it might change as scores move by `errors` x `factors`."""
        if self.rule != "best_score":
            arguments = scores, errors, factors, *self.own_outputs, self.rule == "vote"
            cost = costs.PLAIN_VALUE * len(scores)
            return self._detour.run(_clear_winners, _none_clear, len(factors), cost, *arguments)
        values, slack = self.class_scores(scores), self.class_scores(np.outer(errors, factors))
        winners, rows = values.argmax(axis=0), np.arange(scores.shape[1])
        contenders = values + slack >= values[winners, rows] - slack[winners, rows]
        return np.where(contenders.sum(axis=0) == 1, winners, -1)

    def winners(self, scores: Array) -> Array:
        """Each row's class. Most are clear without counting how close each vote was."""
        if len(scores) == 1:
            return (self.own_outputs[1] * scores).argmax(axis=0)
        if self.rule != "vote":
            return self.class_scores(scores).argmax(axis=0)
        scores, factors = np.ascontiguousarray(scores), np.zeros(scores.shape[1])
        winners = self.clear_winners(scores, self._no_errors, factors)
        if (tied := (winners < 0).nonzero()[0]).size:
            winners[tied] = self._votes(scores[:, tied]).argmax(axis=0)
        return winners

    def margins(self, scores: Array) -> Array:
        """Classes by own outputs by rows: each score, signed in the class's favour."""
        outputs, signs = self.own_outputs
        margins = scores.take(outputs, axis=0, mode="clip")
        margins *= signs[..., None]
        margins[signs == 0] = np.inf
        return margins

    @cached_property
    def own_outputs(self) -> tuple[Array, Array]:
        return outputs_of_classes(self.code)

    @cached_property
    def _no_errors(self) -> Array:
        return np.zeros(self.code.shape[1])

    @cached_property
    def _detour(self) -> Detour:
        return Detour()

    def _votes(self, scores: Array) -> Array:
        """Wins, with ties broken by the summed margin, squashed so as not to outweigh a win."""
        outputs, signs = self.own_outputs
        margins = scores.take(outputs, axis=0, mode="clip")
        margins *= signs[..., None]
        totals = margins.sum(axis=1)
        return (margins > 0).sum(axis=1) + totals / (3 * (np.abs(totals) + 1))

    def _rounds_survived(self, scores: Array) -> Array:
        """The first pair in `order` whose classes both survive eliminates one of them."""
        assert self.order is not None
        classes, count = len(self.code), scores.shape[1]
        first, second = self.code.argmax(axis=0), self.code.argmin(axis=0)
        alive, eliminated = np.ones((classes, count), bool), np.zeros(count)
        survived = np.full((classes, count), classes - 1.0)
        for pair in self.order:
            if (rows := np.flatnonzero(alive[first[pair]] & alive[second[pair]])).size:
                losers = np.where(scores[pair, rows] > 0, second[pair], first[pair])
                alive[losers, rows], survived[losers, rows] = False, eliminated[rows]
                eliminated[rows] += 1
        return survived


def _none_clear(scores: Array, *_: object) -> Array:
    return np.full(scores.shape[1], -1)


@compiled
def _clear_winners(
    scores: Array, errors: Array, factors: Array, outputs: Array, signs: Array, is_vote: bool
) -> Array:
    """A class that surely loses none of its outputs wins under every rule but `best_score`.

    In a vote it is enough that, at worst, it loses fewer than any other class does at best.
    """
    classes, count = len(signs), scores.shape[1]
    at_worst, at_best = np.zeros((classes, count), np.int64), np.zeros((classes, count), np.int64)
    for c in range(classes):
        for k in range(signs.shape[1]):
            output, sign = outputs[c, k], signs[c, k]
            error = errors[output] if sign else 0.0
            for row in range(count if sign else 0):
                margin, bound = sign * scores[output, row], error * factors[row]
                at_worst[c, row] += margin <= bound
                at_best[c, row] += margin < -bound
    winners = np.empty(count, np.int64)
    for row in range(count):
        best, contenders = 0, 0
        for c in range(classes):
            best = c if at_worst[c, row] < at_worst[best, row] else best
        for c in range(classes):
            contenders += at_best[c, row] <= at_worst[best, row]
        is_clear = contenders == 1 if is_vote else at_worst[best, row] == 0
        winners[row] = best if is_clear else -1
    return winners


def outputs_of_classes(code: Array) -> tuple[Array, Array]:
    """For each class, the outputs that it takes part in, and its sign in each.

    A class with fewer than others is padded with one past the last output, and a sign of 0.
    """
    is_out = code == 0
    order = is_out.argsort(axis=1, kind="stable")[:, : code.shape[1] - is_out.sum(axis=1).min()]
    signs = np.take_along_axis(code, order, axis=1).astype(float)
    return np.where(signs, order, code.shape[1]), signs
