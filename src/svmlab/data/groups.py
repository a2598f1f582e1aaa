"""Finding the rows that belong together, so that `training.folds` can keep them on one side."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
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
_MOST_SETS = 10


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
    return _apart(positions, positions < 0)


def find_groups(
    X: Matrix,
    labels: Array,
    given: Mapping[str, Array],
    identifiers: Mapping[str, Array],
    texts: Iterable[Array] = (),
) -> Grouping:
    """Join any copies, the user's groups, and each identifier that repeats and can be split on."""
    groups, columns, notes = _copies(X, texts), list(given), []
    if groups is not None:
        notes.append(
            f"{len(labels) - _count(groups):,} rows are copies of others, and stay with them in "
            "each shuffled split"
        )
    for numbers in given.values():
        groups = _joined(groups, numbers)
    for name in sorted(identifiers, key=lambda name: -_count(identifiers[name])):
        if not _FEWEST_GROUPS <= _count(numbers := identifiers[name]) < len(labels):
            continue
        joined = _joined(groups, numbers)
        if _can_be_split(joined, labels) and not _has_collapsed(joined, groups, numbers):
            groups, columns = joined, [*columns, name]
            notes.append(
                f"column {name} repeats, so rows that share it stay on one side of each shuffled "
                "split; data.group=false overrules"
            )
        elif _can_be_split(numbers, labels):
            notes.append(
                f"column {name} repeats, but is not split on: copies or other groups link too "
                "many of its values"
            )
        else:
            notes.append(
                f"column {name} repeats, but a split by it would leave a class untrained; "
                f"data.group={name} insists"
            )
    return Grouping(groups, tuple(columns), tuple(notes))


def _count(groups: Array) -> int:
    return len(pd.unique(groups))


def _largest(groups: Array | None) -> int:
    return 1 if groups is None else int(np.bincount(pd.factorize(groups)[0]).max())


def _has_collapsed(joined: Array, *parts: Array | None) -> bool:
    """Whether joining has chained small groups into one that would overfill a usual test set."""
    return _largest(joined) > max(len(joined) / 5, sum(map(_largest, parts)))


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


def _copies(X: Matrix, texts: Iterable[Array]) -> Array | None:
    """A number that copies share, or None if they are rare.

    Rows are copies if they agree in a text, or in all features or most of the continuous ones with
    values that are too unlikely to meet again by chance.
    """
    groups: Array | None
    if is_sparse(X):
        groups, in_part = _equal_beyond_chance(X), []
    else:
        sample = _telling_sample(X)
        groups = _equal_beyond_chance(X) if _may_repeat(sample, len(X)) else None
        in_part = list(_equal_in_part(X, sample))
    for equal in (*in_part, *texts):
        # A value that a fifth of the rows share, such as a stock phrase, marks no copies.
        positions = pd.factorize(equal)[0]
        joined = _joined(
            groups, _apart(positions, np.bincount(positions)[positions] > len(equal) / 5)
        )
        groups = groups if _has_collapsed(joined, groups) else joined
    if groups is None or _count(groups) >= (1 - _RARE) * len(groups):
        return None
    # Where rows are known to be copied, even a likely row is more probably a copy than chance.
    joined = _joined(groups, row_hashes(X))
    return groups if _has_collapsed(joined, groups) else joined


def _apart(groups: Array, is_alone: Array) -> Array:
    return np.where(is_alone, -1 - np.arange(len(groups)), groups)


def _equal_in_part(X: Array, sample: Array) -> Iterator[Array]:
    """Numbers that rows share if they agree in most continuous columns, as hashing a few finds."""
    counts = _value_counts(few := X[sample_of(len(X), 400)])
    continuous = np.flatnonzero(counts > max(_FEW_VALUES, len(few) / 5))
    for columns in _small_sets(continuous, counts[continuous], len(X)):
        if _may_repeat(sample[:, columns], len(X)):
            equal = _equal_beyond_chance(X[:, columns])
            yield _apart(equal, ~_mostly_agree(X, continuous, equal))


def _mostly_agree(X: Array, columns: Array, groups: Array) -> Array:
    """Whether each row has its group's first row's value in over half of these columns."""
    _, firsts, positions = np.unique(groups, return_index=True, return_inverse=True)
    first, checked = firsts[positions], columns[sample_of(len(columns), _SAMPLE_COLUMNS)]
    rows, agrees = np.flatnonzero(first != np.arange(len(X))), np.ones(len(X), bool)
    agrees[rows] = sum(X[rows, at] == X[first[rows], at] for at in checked) > len(checked) / 2
    return agrees


def _telling_sample(X: Array) -> Array:
    """If 1% of the rows were copies, this would hold about 25 pairs of them, or else them all."""
    size = min(len(X), int(50 * len(X) ** 0.5))
    return X[np.sort(np.random.default_rng(0).choice(len(X), size, replace=False))]


def _may_repeat(sample: Array, rows: int) -> bool:
    """Most data shows in a `_telling_sample` of its rows that it has no copies."""
    pairs = np.count_nonzero(np.diff(np.sort(row_hashes(sample))) == 0)
    return bool(pairs > _RARE * len(sample) ** 2 / rows / 5)


def _small_sets(columns: Array, counts: Array, rows: int) -> list[Array]:
    """Sets of columns, in one of which a copy with a timestamp or a blank cell still agrees."""
    if len(columns) < 3:
        return []
    # A set has three columns, or as many as make it unlikely that any of the rows agree by chance.
    size = int(np.ceil(np.log(rows / _RARE) / np.log(counts).mean()))
    size = min(max(3, size), len(columns))
    if (count := min(len(columns) // size, _MOST_SETS)) < 3:
        # Too few for disjoint sets. The columns that repeat most are the likeliest to be copied.
        columns = columns[np.argsort(counts, kind="stable")]
        return list(map(np.array, combinations(columns[: size + 2], size)))
    # Neighbouring columns are often derived from each other, so a set's columns lie far apart.
    return list(
        columns[np.linspace(0, len(columns) - 1, size * count, dtype=int)].reshape(size, -1).T
    )


def _equal_beyond_chance(X: Matrix) -> Array:
    equal, hashes = pd.factorize(row_hashes(X))
    repeats = np.flatnonzero(np.bincount(equal)[equal] > 1)
    by_chance = _log_chance(X, repeats) + np.log(len(hashes)) > np.log(_RARE)
    equal[repeats[by_chance]] = -1 - repeats[by_chance]
    return equal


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
