"""Finding the rows that belong together, so that `svmlab.folds` can keep them on one side."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from svmlab.arrays import Array, Matrix, is_sparse, sample_of
from svmlab.data.cells import as_text, distinct, is_missing
from svmlab.data.spellings import normalize_text

_FEWEST_GROUPS = 10  # for a test split, and five folds of the rest
_RARE = 0.01  # of the rows: fewer copies are only counted, and likelier repeats are chance
_FEW_VALUES = 20
_SAMPLE_COLUMNS = 500


class Grouping(NamedTuple):
    groups: Array | None = None
    """A number for each row. None if every row stands alone."""
    columns: tuple[str, ...] = ()
    """The columns that name the groups."""
    notes: tuple[str, ...] = ()


def group_numbers(column: pd.Series) -> Array:
    """A number for each value of a column. A row with none is a group of its own."""
    positions, cells = distinct(column)
    if not pd.api.types.is_numeric_dtype(column):
        texts = [None if is_missing(text := as_text(c)) else normalize_text(text) for c in cells]
        positions = np.append(pd.factorize(np.array(texts, object))[0], -1)[positions]
    return np.where(positions < 0, -1 - np.arange(len(column)), positions)


def find_groups(
    X: Matrix, labels: Array, given: Mapping[str, Array], identifiers: Mapping[str, Array]
) -> Grouping:
    """Join the user's groups, each identifier that repeats and can be split on, and any copies."""
    groups, columns, notes = next(iter(given.values()), None), list(given), []
    for name in sorted(identifiers, key=lambda name: -_count(identifiers[name])):
        if _count(identifiers[name]) == len(labels):
            continue
        if _can_be_split(joined := _joined(groups, identifiers[name]), labels):
            groups, columns = joined, [*columns, name]
            notes.append(
                f"column {name} repeats, so rows that share it stay on one side of each shuffled "
                "split; data.group=false overrules"
            )
        elif _count(identifiers[name]) >= _FEWEST_GROUPS:
            notes.append(
                f"column {name} repeats, but a split by it would leave a class untrained; "
                f"data.group={name} insists"
            )
    if (copies := _copies(X)) is not None:
        groups = _joined(groups, copies)
        notes.append(
            f"{len(labels) - _count(copies):,} rows are copies of others, and stay with them in "
            "each shuffled split"
        )
    return Grouping(groups, tuple(columns), tuple(notes))


def _count(groups: Array) -> int:
    return len(pd.unique(groups))


def _can_be_split(groups: Array, labels: Array) -> bool:
    """Whether there are enough groups, and no class that could be tested lies in only one."""
    spread = pd.Series(groups).groupby(labels).agg(["nunique", "size"])
    is_confined = (spread["nunique"] == 1) & (spread["size"] > 1)
    # A rare class that one patient has is no reason to let every other patient leak.
    is_few = spread["size"][is_confined].sum() <= 0.1 * len(labels) and (~is_confined).sum() >= 2
    return _count(groups) >= _FEWEST_GROUPS and bool(is_few)


def _joined(first: Array | None, second: Array) -> Array:
    """Groups in which two rows are together if they are in either of these."""
    from scipy.sparse.csgraph import connected_components

    right = pd.factorize(second)[0]
    if first is None:
        return right
    left, count = pd.factorize(first)[0], len(first)
    links = sparse.coo_array((np.ones(count), (left, count + right)), shape=(2 * count, 2 * count))
    return pd.factorize(connected_components(links, directed=False)[1][left])[0]


def row_hashes(X: Matrix) -> Array:
    """Equal for equal rows."""
    if is_sparse(X):
        running = np.concatenate([[np.uint64(0)], np.cumsum(_cell_hashes(X) * (X.data != 0))])
        return np.diff(running[X.indptr])
    factors = _odd_factors(np.arange(X.shape[1]))
    blocks = np.array_split(X, 1 + X.size // 2**16)
    # Adding zero turns -0 into 0. The shift lets a whole number's few high bits reach the low ones.
    return np.concatenate(
        [((b := (x + 0.0).view(np.uint64)) ^ (b >> 32)) @ factors for x in blocks]
    )


def _odd_factors(columns: Array) -> Array:
    return pd.util.hash_array(columns.astype(np.int64)) | np.uint64(1)


def _cell_hashes(X: Matrix) -> Array:
    return pd.util.hash_array(X.data) * _odd_factors(X.indices)


def _copies(X: Matrix) -> Array | None:
    """A number that copies share, or None if they are rare.

    Rows are copies if they are equal in all features, or in several continuous ones, and those
    values are too unlikely to meet again by chance.
    """
    groups, views = None, [X]
    if not is_sparse(X):
        sample = X[sample_of(len(X), 400)]
        counts = _value_counts(sample)
        if _mostly_differ(X[:, np.argsort(-counts)[:3]]):  # as most data shows in a few columns
            return None
        is_continuous = counts > max(_FEW_VALUES, len(sample) / 5)
        views += [X[:, is_continuous]] if 3 <= is_continuous.sum() < X.shape[1] else []
    for view in views:
        equal, hashes = pd.factorize(row_hashes(view))
        repeats = np.flatnonzero(np.bincount(equal)[equal] > 1)
        by_chance = _log_chance(view, repeats) + np.log(len(hashes)) > np.log(_RARE)
        equal[repeats[by_chance]] = -1 - repeats[by_chance]
        groups = _joined(groups, equal)
    return None if groups is None or _count(groups) >= (1 - _RARE) * len(groups) else groups


def _mostly_differ(X: Array) -> bool:
    hashes = np.sort(row_hashes(X))
    return bool(np.count_nonzero(hashes[1:] == hashes[:-1]) <= _RARE * len(X))


def _value_counts(X: Array) -> Array:
    return 1 + np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0) > 0, axis=0)


def _log_chance(X: Matrix, rows: Array) -> Array:
    """The log of the chance that a random row has each of these rows' values.

    Columns are taken as independent. Few-valued and sparse ones seldom are, so they count half.
    """
    if is_sparse(X):
        cells, _ = pd.factorize(_cell_hashes(X))
        logs = np.log(np.bincount(cells)[cells] / X.shape[0]) * (X.data != 0)
        return np.diff(np.concatenate([[0], logs.cumsum()])[X.indptr])[rows] / 2
    total = np.zeros(len(rows))
    for column in sample_of(X.shape[1], _SAMPLE_COLUMNS):
        values, found = pd.factorize(X[:, column], use_na_sentinel=False)
        logs = np.log(np.bincount(values) / len(X))[values[rows]]
        total += logs if len(found) > _FEW_VALUES else logs / 2
    return total
