"""The options of `split=`: which rows train and which test. `training.folds` shuffles them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from svmlab.arrays import Array
from svmlab.data.dataset import Dataset
from svmlab.errors import InputError, check_count, check_number
from svmlab.training.folds import Fold, hold_out, k_fold


@dataclass(frozen=True)
class Split:
    """Trains on every row, and tests on none. A source's own test rows are for `Given` alone."""

    shuffles: ClassVar[bool] = False

    def hold_out(self, data: Dataset, seed: int) -> Fold:
        return Fold(_own_rows(data), np.empty(0, int))

    def folds(self, data: Dataset, seed: int) -> list[Fold]:
        """Folds to cross-validate on, if this split has no single test set."""
        return []


@dataclass(frozen=True)
class Given(Split):
    def hold_out(self, data: Dataset, seed: int) -> Fold:
        if not data.own_test:
            raise InputError(f"{data.name} has no test rows of its own; add data.test_path")
        return Fold(_own_rows(data), np.arange(len(data) - data.own_test, len(data)))


@dataclass(frozen=True)
class Share(Split):
    """The base of the splits that test on a share of the rows."""

    test_size: float = 0.2

    def __post_init__(self) -> None:
        check_number("split.test_size", self.test_size, above=0, below=1)


class Head(Share):
    """The first rows are the test set."""

    def hold_out(self, data: Dataset, seed: int) -> Fold:
        rows = _own_rows(data)
        size = max(1, int(self.test_size * len(rows)))
        return Fold(rows[size:], rows[:size])


class Tail(Share):
    """The last rows are the test set, as they should be when rows are in order of time."""

    def hold_out(self, data: Dataset, seed: int) -> Fold:
        rows = _own_rows(data)
        size = max(1, int(self.test_size * len(rows)))
        return Fold(rows[:-size], rows[-size:])


class Random(Share):
    shuffles = True

    def hold_out(self, data: Dataset, seed: int) -> Fold:
        return hold_out(*_labels_and_groups(data), self.test_size, seed, stratify=False)


class Stratified(Share):
    """Each class gives the same share, but always keeps a row for training."""

    shuffles = True

    def hold_out(self, data: Dataset, seed: int) -> Fold:
        return hold_out(*_labels_and_groups(data), self.test_size, seed, stratify=True)


class Group(Stratified):
    """As `Stratified`, but it is an error if no column names the groups."""

    def hold_out(self, data: Dataset, seed: int) -> Fold:
        if not data.grouping.columns:
            raise InputError("split=group needs groups; name their column with data.group")
        return super().hold_out(data, seed)


@dataclass(frozen=True)
class KFold(Split):
    """Every row is tested once, by a model that did not see it. The final model sees them all."""

    shuffles = True
    count: int = 5

    def __post_init__(self) -> None:
        check_count("split.count", self.count, least=2)

    def folds(self, data: Dataset, seed: int) -> list[Fold]:
        return k_fold(*_labels_and_groups(data), self.count, seed)


def _own_rows(data: Dataset) -> Array:
    return np.arange(len(data) - data.own_test)


def _labels_and_groups(data: Dataset) -> tuple[Array, Array | None]:
    return data.labels[_own_rows(data)], data.grouping.groups
