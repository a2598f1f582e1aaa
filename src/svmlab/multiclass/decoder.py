"""From the scores of a code's outputs to a class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmlab.arrays import Array
from svmlab.multiclass.codes import outputs_by_class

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
        if self.rule == "best_score":
            return scores if self.scales is None else scores * self.scales[:, None]
        if self.rule == "dag":
            return self._rounds_survived(scores)
        if self.rule == "tree":  # only the leaf that is reached is on the right side at every node
            return self.margins(scores).min(axis=1)
        if self.rule == "least_loss":
            return -np.maximum(0, 1 - self.margins(scores)).sum(axis=1)
        # Votes, with ties broken by the summed margin, squashed so that it cannot outweigh a vote.
        margins = self.margins(scores)
        total = margins.sum(axis=1)
        return np.count_nonzero(margins > 0, axis=1) + total / (3 * (np.abs(total) + 1))

    def clear_winners(self, scores: Array, errors: Array) -> tuple[Array, Array]:
        """Each row's class, and whether it is sure to stand if scores move by `errors`."""
        if self.rule == "best_score":
            values, slack = self.class_scores(scores), self.class_scores(errors)
            winners, rows = values.argmax(axis=0), np.arange(scores.shape[1])
            contenders = values + slack >= values[winners, rows] - slack[winners, rows]
            return winners, np.count_nonzero(contenders, axis=0) == 1
        # A class that is on the right side of all its outputs wins under every other rule.
        weakest = self.margins(np.where(np.abs(scores) > errors, scores, 0)).min(axis=1)
        return weakest.argmax(axis=0), weakest.max(axis=0) > 0

    def margins(self, scores: Array) -> Array:
        """Classes by own outputs by rows: each score, signed in the class's favour."""
        outputs, signs, padding = self._own_outputs
        margins = scores.take(outputs, axis=0)
        margins *= signs
        if padding.any():
            margins[padding] = np.inf
        return margins

    @cached_property
    def _own_outputs(self) -> tuple[Array, Array, Array]:
        table = outputs_by_class(self.code)
        padding = table == self.code.shape[1]
        table[padding] = 0
        return table, np.take_along_axis(self.code, table, axis=1)[..., None].astype(float), padding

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
