"""The one builder of folds, for the test split, k-fold, tuning and calibration.

A model must not be tested on a row that it saw, on a copy of one, or on another row of the same
patient. Such rows form a group, and every split here is a split of groups. Without groups, each
row is its own, and the splits are scikit-learn's.
"""

import math
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from svmlab.arrays import Array
from svmlab.errors import InputError

_REGROUP = ", or leave data.group out (groups that share copies of a row count as one)"


class Fold(NamedTuple):
    train: Array
    test: Array


class _Groups(NamedTuple):
    of_rows: Array
    """Each row's group, counting from 0."""
    strata: Array
    """Each group's rarest class, which is the one that most needs spreading over the folds."""

    @staticmethod
    def of(labels: Array, groups: Array | None) -> "_Groups":
        if groups is None:
            return _Groups(np.arange(len(labels)), labels)
        rare_first = np.argsort(np.bincount(labels)[labels], kind="stable")
        _, first = np.unique(groups[rare_first], return_index=True)
        return _Groups(np.unique(groups, return_inverse=True)[1], labels[rare_first[first]])

    def fold(self, train: Array, test: Array) -> Fold:
        """The rows of these groups."""
        return Fold(*(np.flatnonzero(np.isin(self.of_rows, side)) for side in (train, test)))


def hold_out(labels: Array, groups: Array | None, share: float, seed: int, stratify: bool) -> Fold:
    """A random share of the groups tests. Stratified, each class keeps a group for training.

    A group that dwarfs the others, and would overfill the test set by itself, only trains.
    """
    units = _Groups.of(labels, groups)
    everything, sizes = np.arange(len(units.strata)), np.bincount(units.of_rows)
    fitting = everything[sizes <= max(share * len(labels), 3 * np.median(sizes))]
    if stratify:
        test = fitting[_stratified_sample(units.strata[fitting], share, seed)]
    else:
        size = max(1, int(share * len(fitting)))
        test = np.random.default_rng(seed).permutation(fitting)[:size]
    if not 0 < len(test) < len(everything):
        what = "rows" if groups is None else "groups in each class"
        remedy = "" if groups is None else _REGROUP
        raise InputError(f"there are too few {what} to set any aside; use split=none{remedy}")
    return units.fold(np.setdiff1d(everything, test), test)


def _stratified_sample(strata: Array, share: float, seed: int) -> Array:
    from sklearn.model_selection import train_test_split

    counts = np.bincount(strata)
    can_give = np.flatnonzero(((counts * (1 - share) >= 1) & (counts > 1))[strata])
    if not (classes := len(np.unique(strata[can_give]))):
        return can_give
    size = min(max(math.ceil(share * len(can_give)), classes), len(can_give) - classes)
    own = strata[can_give]
    return train_test_split(can_give, test_size=size, random_state=seed, stratify=own)[1]


def k_fold(labels: Array, groups: Array | None, count: int, seed: int | None) -> list[Fold]:
    """Stratified folds that test each row once. Without a seed, groups keep their order."""
    from sklearn.model_selection import KFold, StratifiedKFold

    units = _Groups.of(labels, groups)
    if count > (most := len(units.strata)):
        if len(labels) == 1:
            raise InputError("there is only one sample, which cannot be split; give more rows")
        what, fewer = "rows" if groups is None else "groups", f"use at most {most}"
        remedy = fewer if most > 1 else f"give more {what}"
        raise InputError(f"there are too few {what} for {count} folds; {remedy}")
    kind = StratifiedKFold if count <= np.bincount(units.strata).max() else KFold
    splitter = kind(count, shuffle=seed is not None, random_state=seed)
    return [units.fold(*pair) for pair in _split(splitter, units.strata, None)]


def folds_from(
    splitter: Any, X: Any, labels: Array, groups: Array | None, strict: bool
) -> list[Fold]:
    """The folds of any scikit-learn splitter.

    One that parts a group is refused if `strict`, as it should be when the user gave the groups.
    Otherwise it is made to split the groups in place of the rows, unless it goes by position.
    """
    from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

    folds = list(_split(splitter, labels, groups, X))
    if groups is None or not any(np.isin(groups[a], groups[b]).any() for a, b in folds):
        return folds
    if strict:
        raise InputError(
            f"{type(splitter).__name__} puts rows of one group on both sides; use a number of "
            "folds, or a splitter that keeps groups, such as StratifiedGroupKFold"
        )
    if isinstance(splitter, TimeSeriesSplit | PredefinedSplit):
        return folds
    units = _Groups.of(labels, groups)
    return [units.fold(*pair) for pair in _split(splitter, units.strata, None)]


def _split(splitter: Any, labels: Array, groups: Array | None, X: Any = None) -> Iterable[Fold]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rare classes get a note that names them instead
        pairs = splitter.split(labels[:, None] if X is None else X, labels, groups)
        return [Fold(np.asarray(train), np.asarray(test)) for train, test in pairs]
