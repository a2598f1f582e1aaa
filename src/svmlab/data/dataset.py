"""Labelled rows with the meaning of their columns, and how a table becomes them."""

from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmlab.arrays import Array, Matrix, as_matrix, dense, is_sparse
from svmlab.model.schema import Schema
from svmlab.training import Examples


@dataclass(frozen=True)
class Dataset:
    name: str
    X: Matrix
    labels: Array
    """Positions in `classes`."""
    classes: Array
    schema: Schema
    own_test: int = 0
    """How many of the last rows the source sets aside for testing."""
    groups: Array | None = None
    image_shape: tuple[int, int] | None = None
    label_reason: str = ""
    left_out: dict[str, str] = field(default_factory=dict)
    """Columns that are not features, and why."""
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    def examples(self, rows: Array) -> Examples:
        weights, categorical = np.ones(len(self)), self.schema.categorical
        everything = Examples(self.X, self.labels, self.classes, weights, categorical, self.groups)
        return everything.take(rows)

    def positions_of(self, classes: Array) -> Array:
        """Where a model's classes are among these. One with no training rows is in no model."""
        return np.flatnonzero(np.isin(self.classes, classes))

    def knowing_only(self, rows: Array) -> "Dataset":
        """This data with the categories that these training rows lack turned into unknown ones."""
        if not self.schema.categories:
            return self
        X, categories = self.X.copy(), {}
        for column in self.schema.categorical:
            name, known = self.schema.names[column], ~np.isnan(X[:, column])
            seen = np.unique(X[rows, column][known[rows]]).astype(int)
            categories[name] = tuple(self.schema.categories[name][code] for code in seen)
            X[known, column] = pd.Index(seen).get_indexer(X[known, column].astype(int))
        return replace(self, X=X, schema=replace(self.schema, categories=categories))

    def fingerprint(self) -> str:
        digest = sha256(repr((self.X.shape, self.classes.tolist(), self.own_test)).encode())
        X = self.X
        parts = [X.data, X.indices, X.indptr] if is_sparse(X) else [X]
        for part in [*parts, self.labels, *([] if self.groups is None else [self.groups])]:
            digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()[:16]

    def repeated_rows(self, train: Array, test: Array) -> int:
        """How many test rows have exactly the features of a training row."""
        X = self.X
        if is_sparse(X):
            cells = pd.util.hash_array(X.data) * (2 * X.indices.astype(np.uint64) + 1)
            running = np.concatenate([[np.uint64(0)], np.cumsum(cells * (X.data != 0))])
            hashes = np.diff(running[X.indptr])
        else:
            hashes = pd.util.hash_pandas_object(pd.DataFrame(X, copy=False), index=False).to_numpy()
        return int(np.isin(hashes[test], hashes[train]).sum())


def stack(parts: list[Any]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    if is_sparse(parts[0]):
        return as_matrix(sparse.vstack([sparse.csr_array(part) for part in parts]))
    return np.vstack([dense(part) for part in parts])
