"""Which rows train and which test."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import (
    GroupShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    train_test_split,
)

from svmlab.arrays import Array
from svmlab.data.dataset import Dataset
from svmlab.errors import InputError, check_count, check_number


class Fold(NamedTuple):
    train: Array
    test: Array


@dataclass(frozen=True)
class Split:
    """Trains on every row, and tests on none. A source's own test rows are for `Given` alone."""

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
class Head(Split):
    """The first rows are the test set."""

    test_size: float = 0.2

    def __post_init__(self) -> None:
        check_number("split.test_size", self.test_size, above=0, below=1)

    def hold_out(self, data: Dataset, seed: int) -> Fold:
        rows = _own_rows(data)
        test = self.test_rows(data, rows, seed)
        return Fold(np.setdiff1d(rows, test), np.sort(test))

    def test_rows(self, data: Dataset, rows: Array, seed: int) -> Array:
        return rows[: max(1, int(self.test_size * len(rows)))]


class Random(Head):
    def test_rows(self, data: Dataset, rows: Array, seed: int) -> Array:
        return super().test_rows(data, np.random.default_rng(seed).permutation(rows), seed)


class Stratified(Head):
    """Each class gives the same share, but always keeps a row for training."""

    def test_rows(self, data: Dataset, rows: Array, seed: int) -> Array:
        labels = data.labels[rows]
        counts = np.bincount(labels)
        # A class too small to give its share and keep a row goes wholly to training.
        rows = rows[(counts * (1 - self.test_size) >= 1)[labels] & (counts > 1)[labels]]
        classes = len(np.unique(data.labels[rows]))
        if not classes:
            raise InputError("there are too few rows to set any aside; use split=none")
        size = min(max(math.ceil(self.test_size * len(rows)), classes), len(rows) - classes)
        return train_test_split(
            rows, test_size=size, random_state=seed, stratify=data.labels[rows]
        )[1]


class Group(Head):
    """Rows of one group stay on one side."""

    def test_rows(self, data: Dataset, rows: Array, seed: int) -> Array:
        if data.groups is None or len(np.unique(data.groups[rows])) < 2:
            raise InputError(
                "split=group needs two groups or more; name their column with data.group"
            )
        splitter = GroupShuffleSplit(1, test_size=self.test_size, random_state=seed)
        return next(splitter.split(rows, groups=data.groups[rows]))[1]


@dataclass(frozen=True)
class KFold(Split):
    """Every row is tested once, by a model that did not see it. The final model sees them all."""

    count: int = 5

    def __post_init__(self) -> None:
        check_count("split.count", self.count, least=2)

    def folds(self, data: Dataset, seed: int) -> list[Fold]:
        rows = _own_rows(data)
        groups = None if data.groups is None else data.groups[rows]
        return stratified_folds(data.labels[rows], self.count, seed, groups)


def stratified_folds(labels: Array, count: int, seed: int, groups: Any = None) -> list[Fold]:
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    most = np.bincount(labels).max() if groups is None else len(np.unique(groups))
    if count > most:
        remedy = f"use at most {most}" if most > 1 else "give each class more rows"
        raise InputError(f"there are too few rows or groups for {count} folds; {remedy}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rare classes get a note that names them instead
        pairs = kind(count, shuffle=True, random_state=seed).split(labels, labels, groups)
        return [Fold(*pair) for pair in pairs]


def _own_rows(data: Dataset) -> Array:
    return np.arange(len(data) - data.own_test)
