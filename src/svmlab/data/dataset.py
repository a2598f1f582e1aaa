"""Labelled rows, with the meaning of their columns."""

from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmlab.arrays import Array, Matrix, as_matrix, dense, is_sparse, sample_of
from svmlab.data.groups import Grouping, row_hashes
from svmlab.model.schema import Category, Number, Schema
from svmlab.training import Examples
from svmlab.training.folds import Fold


@dataclass(frozen=True)
class Dataset:
    name: str
    X: Matrix
    labels: Array
    """Positions in `classes`."""
    classes: Array
    schema: Schema
    weights: Array
    own_test: int = 0
    """How many of the last rows the source sets aside for testing."""
    own_test_digest: str = ""
    """Of those rows' cells as they were read, and so the same beside any training rows."""
    grouping: Grouping = field(default_factory=Grouping)
    """Of the rows before those."""
    group_values: dict[str, Array] = field(default_factory=dict)
    """For each of the grouping's columns, a number for every row, the source's test rows too."""
    image_shape: tuple[int, int] | None = None
    label_reason: str = ""
    left_out: dict[str, str] = field(default_factory=dict)
    """Columns that are not features, and why."""
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    def examples(self, rows: Array) -> Examples:
        arrays = self.X, self.labels, self.classes, self.weights
        return Examples(*arrays, self.schema.categorical, self.grouping.groups).take(rows)

    def positions_of(self, classes: Array) -> Array:
        """Where a model's classes are among these. One with no training rows is in no model."""
        return np.flatnonzero(np.isin(self.classes, classes))

    def knowing_only(self, rows: Array) -> "Dataset":
        """This data under a schema that holds only what these training rows show."""
        schema = noting_sizes(self.schema, self.X, rows)
        X, columns = self.X.copy() if schema.categories else self.X, list(schema.columns)
        for at, column in enumerate(columns):
            if isinstance(column, Category):
                seen, known = np.unique(X[rows, at][X[rows, at] >= 0]), ~np.isnan(X[:, at])
                X[known, at] = pd.Index(seen).get_indexer(X[known, at])
                values = tuple(column.values[int(code)] for code in seen)
                if_missing = column.if_missing if column.if_missing in values else None
                columns[at] = replace(column, values=values, if_missing=if_missing)
        return replace(self, X=X, schema=replace(schema, columns=tuple(columns)))

    def fingerprint(self, rows: Array | None = None) -> str:
        """Equal for the same data, or for the same rows in the same order."""
        if rows is not None and rows.min() >= len(self) - self.own_test:
            return digest(self.own_test_digest, self.classes[self.labels[rows]].tolist())
        if rows is not None:
            return digest(self.fingerprint(), rows)
        X, groups = self.X, self.grouping.groups
        parts = [X.data, X.indices, X.indptr] if is_sparse(X) else [X]
        parts += [self.labels, *([] if groups is None else [groups])]
        parts += [self.weights] if (self.weights != 1).any() else []
        return digest((X.shape, self.classes.tolist(), self.own_test), *parts)

    def repeated_rows(self, *folds: Fold) -> int:
        """How many test rows have exactly the features of a training row of their fold."""
        hashes = row_hashes(self.X)
        return sum(int(pd.Series(hashes[test]).isin(hashes[train]).sum()) for train, test in folds)

    def shared_groups(self, fold: Fold) -> dict[str, int]:
        """The columns that name groups on both sides of the fold, and how many each names."""
        return {
            name: len(shared)
            for name, values in self.group_values.items()
            if (shared := np.intersect1d(values[fold.train], values[fold.test])).size
        }


def noting_sizes(schema: Schema, X: Matrix, rows: Array | None = None) -> Schema:
    """The schema, with what the size of these rows' numbers says about reading later ones."""
    if is_sparse(X):
        return schema
    sample = sample_of(len(X) if rows is None else len(rows), 10_000)
    sizes = np.fmax.reduce(np.abs(X[sample if rows is None else rows[sample]]), initial=0).tolist()
    columns = (
        replace(one, has_thousands=size >= 1000, takes_percent=one.takes_percent or size > 1)
        if isinstance(one, Number)
        else one
        for one, size in zip(schema.columns, sizes, strict=True)
    )
    return replace(schema, columns=tuple(columns))


def digest(*parts: Any) -> str:
    total = sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        total.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
    return total.hexdigest()[:16]


def stack(parts: list[Any]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    if is_sparse(parts[0]):
        return as_matrix(sparse.vstack([sparse.csr_array(part) for part in parts]))
    return np.vstack([dense(part) for part in parts])
