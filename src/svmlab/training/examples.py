"""Labelled, weighted rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmlab.arrays import Array, Matrix, as_matrix
from svmlab.errors import InputError, suggestion
from svmlab.limits import MOST_CLASSES


@dataclass(frozen=True)
class Examples:
    X: Matrix
    labels: Array
    """Positions in `classes`."""
    classes: Array
    weights: Array
    categorical: tuple[int, ...] = ()
    """The columns of X that hold category codes."""
    groups: Array | None = None
    """A number for each row. Rows that share one are never held out from each other."""

    @staticmethod
    def of(X: Matrix, y: Array, weights: Any = None) -> "Examples":
        classes = np.unique(y)
        check_class_count(len(classes))
        labels = classes.searchsorted(y)
        return Examples(as_matrix(X), labels, classes, _row_weights(weights, len(y)))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> "Examples":
        groups = None if self.groups is None else self.groups[rows]
        taken = {"X": self.X[rows], "labels": self.labels[rows], "weights": self.weights[rows]}
        return replace(self, groups=groups, **taken)

    def counts(self) -> Array:
        return np.bincount(self.labels, minlength=len(self.classes))

    def ranks_in_class(self, seed: int) -> Array:
        """Each row's place within its class, in a random order."""
        shuffled, counts = np.random.default_rng(seed).permutation(len(self)), self.counts()
        by_class, ranks = (
            shuffled[np.argsort(self.labels[shuffled], kind="stable")],
            shuffled.copy(),
        )
        ranks[by_class] = np.arange(len(self)) - np.repeat(np.cumsum(counts) - counts, counts)
        return ranks

    def share_of_each_class(self, share: float, seed: int) -> Array:
        """Random rows: this share of each class, and at least one."""
        return np.flatnonzero(self.ranks_in_class(seed) < (share * self.counts())[self.labels])

    def class_weights(self, spec: Mapping[Any, float] | str | None) -> Array:
        """A factor for each class. `balanced` gives every class the same total weight."""
        factors = np.ones(len(self.classes))
        if spec == "balanced":
            totals = np.bincount(self.labels, self.weights, len(self.classes))
            np.divide(totals.sum() / np.count_nonzero(totals), totals, factors, where=totals > 0)
        elif isinstance(spec, Mapping):
            positions: dict[Any, int] = {str(label): at for at, label in enumerate(self.classes)}
            positions |= {label: at for at, label in enumerate(self.classes.tolist())}
            known = {key: positions.get(key, positions.get(str(key))) for key in spec}
            strangers = [key for key, at in known.items() if at is None]
            if strangers and len(known) - len(strangers) < len(self.classes):
                hint = suggestion(strangers[0], self.classes)
                raise InputError(f"class_weight names {strangers[0]}, which is no class; {hint}")
            for key, at in known.items():
                if at is not None:
                    factors[at] = spec[key]
        return factors


def check_class_count(count: int) -> None:
    if count > MOST_CLASSES:
        raise InputError(
            f"the label has {count:,} distinct values, past the limit of {MOST_CLASSES:,} classes; "
            "choose a label that names classes, not an identifier or a measurement"
        )


def _row_weights(given: Any, count: int) -> Array:
    if given is None:
        return np.ones(count)
    weights = np.asarray(given, dtype=float)
    if weights.shape not in ((), (count,)):
        raise InputError(f"sample_weight has shape {weights.shape}; give one weight per row")
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise InputError("a sample weight is negative or not finite; use weights of 0 or more")
    return np.broadcast_to(weights, count).copy()
