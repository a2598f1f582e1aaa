"""A stored model that takes raw rows: a data frame, an array or a sparse matrix."""

import warnings
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svmlab.arrays import Array, Matrix, is_sparse
from svmlab.data.encoding import align, encode
from svmlab.data.table import Table
from svmlab.errors import InputError, listing
from svmlab.formats import write_model
from svmlab.model import Model
from svmlab.model.schema import Schema
from svmlab.model.scorers import Expansion


@dataclass
class Tally:
    """What the rows so far have held."""

    rows: int = 0
    incomplete: int = 0
    """Rows with a missing cell."""
    unfamiliar: int = 0
    """Rows with a category that training never saw."""
    unfamiliar_columns: Counter[str] = field(default_factory=Counter)


class Predictor:
    """Columns are matched by name, missing cells are filled, and other columns are ignored."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.schema = model.schema or Schema(())

    @property
    def classes_(self) -> Array:
        return self.model.classes

    def predict(self, rows: Any) -> Array:
        X = self._matrix(rows)
        return self.model.predict(X)

    def predict_proba(self, rows: Any) -> Array:
        """Rows by `classes_`."""
        self.require_probabilities()
        X = self._matrix(rows)
        return self.model.probabilities(X)

    def decision_function(self, rows: Any) -> Array:
        """The score in favour of the second of two classes, or rows by classes for more."""
        X = self._matrix(rows)
        return self.model.decision_values(X)

    def save(self, path: Path | str) -> list[Path]:
        """Write .npz, .onnx or LIBSVM's .model."""
        return write_model(self.model, Path(path))

    def probability_table(self, chances: Array) -> pd.DataFrame:
        """Each row's most probable class, and then a column for each class."""
        table = pd.DataFrame(chances, columns=[f"probability_{name}" for name in self.classes_])
        table.insert(0, "prediction", self.classes_[chances.argmax(axis=1)])
        return table

    def require_probabilities(self) -> None:
        if self.model.calibration is None:
            raise InputError("this model has no probabilities; train it with probability=true")

    def read(self, table: Table, tally: Tally) -> tuple[Matrix, pd.Series | None]:
        """The matrix that the model takes, and the rows' labels if they have any."""
        self._make_room_for(table)
        table = align(table, self.schema, self.model.width)
        X = encode(table, self.schema, self.model.width)
        if is_sparse(X):
            incomplete = len(np.unique(X.tocoo().row[np.isnan(X.data)]))
        else:
            incomplete = int(np.isnan(X).any(axis=1).sum())
            unknown = X[:, list(self.schema.categorical)] == -1
            tally.unfamiliar += int(unknown.any(axis=1).sum())
            counts = zip(self.schema.categorical, unknown.sum(axis=0), strict=True)
            tally.unfamiliar_columns += Counter({self.schema.names[at]: n for at, n in counts})
        if incomplete and not self.model.preprocessor:
            raise InputError("a cell is missing, and this model has no value for it; fill it in")
        tally.rows, tally.incomplete = tally.rows + len(table), tally.incomplete + incomplete
        return X, table.frame[table.label] if table.label else None

    def _make_room_for(self, table: Table) -> None:
        """A LIBSVM model does not state its width, and counts features that no vector has."""
        scorer = self.model.scorer
        if table.numbered and not self.model.preprocessor and isinstance(scorer, Expansion):
            width = table.sparse.shape[1] - self.schema.first_feature
            if is_sparse(scorer.vectors) and width > scorer.width and not self.schema.names:
                vectors = scorer.vectors.copy()
                vectors.resize(vectors.shape[0], width)
                self.model = replace(self.model, scorer=replace(scorer, vectors=vectors))

    def _matrix(self, rows: Any) -> Matrix:
        tally = Tally()
        X, _ = self.read(_as_table(rows), tally)
        if tally.unfamiliar:
            columns = listing(tally.unfamiliar_columns)
            message = (
                f"{tally.unfamiliar} rows have a category that training never saw, in {columns}"
            )
            warnings.warn(message, stacklevel=3)
        return X


def _as_table(rows: Any) -> Table:
    if hasattr(rows, "tocsr") or isinstance(rows, np.ndarray):
        return Table.of(rows)
    frame = pd.DataFrame(rows).reset_index(drop=True)
    given = frame.columns.tolist()
    names = [str(name).strip() for name in given]
    is_positional = names == [str(at) for at in range(len(names))]
    named = any(isinstance(name, str) for name in given) or not is_positional
    return Table(frame if names == given else frame.set_axis(names, axis=1), named)
