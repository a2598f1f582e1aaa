"""A stored model that takes raw rows: a data frame, an array, a sparse matrix or a file's table."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmlab.arrays import Array, Matrix, as_matrix
from svmlab.data import stray_rows
from svmlab.data.decoding import Tally, align, decode, names_as_in
from svmlab.data.table import Table, label_names
from svmlab.errors import InputError, listing
from svmlab.formats import write_model
from svmlab.model import Model
from svmlab.model.schema import Schema
from svmlab.model.scorers import Expansion


class Predictor:
    """A stored model, as `svmlab.load` returns it.

    Its methods take raw rows: a DataFrame, an array or a sparse matrix. Columns are matched by
    name, missing cells are filled as in training, and other columns are ignored.

    Parameters
    ----------
    model : Model
        The fitted arrays, such as an estimator's `model_`.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, in the order of the columns of `predict_proba`.

    Examples
    --------
    >>> from svmlab import SVC
    >>> predictor = Predictor(SVC(kernel="linear").fit([[0.0], [2.0]], ["no", "yes"]).model_)
    >>> predictor.decision_function([[3.0]]).round(2)
    array([2.])
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.schema = model.schema or Schema()

    @property
    def classes_(self) -> Array:
        return self.model.classes

    def predict(self, rows: Any) -> Array:
        """A label for each row."""
        X = self.matrix(rows)
        return self._scoring_model.predict(X)

    def predict_proba(self, rows: Any) -> Array:
        """Probabilities, rows by `classes_`. The model must have been trained with them."""
        self.require_probabilities()
        X = self.matrix(rows)
        return self._scoring_model.probabilities(X)

    def decision_function(self, rows: Any) -> Array:
        """The score in favour of the second of two classes, or rows by classes for more."""
        X = self.matrix(rows)
        return self._scoring_model.decision_values(X)

    def save(self, path: Path | str) -> list[Path]:
        """Write .npz, .onnx or LIBSVM's .model, by the ending. Returns the files written."""
        return write_model(self.model, Path(path))

    def require_probabilities(self) -> None:
        if self.model.calibration is None:
            raise InputError("this model has no probabilities; train it with probability=true")

    def answers(self, X: Matrix, probabilities: bool) -> dict[str, Array]:
        """For rows from `read`: the predictions and, if asked for, a column for each class."""
        if not probabilities:
            return {"prediction": self._scoring_model.predict(X)}
        self.require_probabilities()
        chances = self._scoring_model.probabilities(X)
        names = [f"probability_{name}" for name in self.classes_]
        return {
            "prediction": self.classes_[self.model.decide(chances)],
            **dict(zip(names, chances.T, strict=True)),
        }

    def read(self, table: Table, tally: Tally) -> tuple[Matrix, pd.Series | None]:
        """The matrix that `answers` takes, and the rows' labels if they have any."""
        schema, width = self.schema, self.model.width
        if not schema.states_width and table.sparse is None and table.named and not table.label:
            table = replace(table, label=next(iter(label_names(table.frame.columns)), None))
        present = self._features_in(table)
        table = align(table, schema, present, self.classes_)
        X = decode(table, schema, present, tally)
        if tally.incomplete and not self.model.preprocessor:
            raise InputError("a cell is missing, and this model has no value for it; fill it in")
        if self._scoring_model is not self.model:
            X = _with_extra_features_as_one(table, X, width, schema)
        elif present > width:
            X = as_matrix(X[:, :width])
        return X, table.frame[table.label] if table.label else None

    def check_totals(self, table: Table, X: Matrix) -> None:
        """A file may have a row of totals, which would get a prediction like any other."""
        values = (value for values in self.schema.categories.values() for value in values)
        stray_rows.check_totals(table, X, known={*values, *self.classes_.tolist()})

    def _features_in(self, table: Table) -> int:
        """The model's width, or more if the model does not state it and the rows have more."""
        if self.schema.states_width:
            return self.model.width
        if table.sparse is None:
            return max(self.model.width, table.frame.shape[1] - bool(table.label))
        skipped = (self.schema.first_feature or 0) * table.numbered
        return max(self.model.width, table.sparse.shape[1] - skipped)

    @cached_property
    def _scoring_model(self) -> Model:
        """A LIBSVM model gets a last feature of zeros, to stand for all that its file omits.

        With a range file it needs none, since svm-scale drops the features that it does not know.
        """
        scorer = self.model.scorer
        if self.schema.states_width or self.model.preprocessor or not isinstance(scorer, Expansion):
            return self.model
        vectors = sparse.csr_array(scorer.vectors, copy=True)
        vectors.resize(vectors.shape[0], scorer.width + 1)
        return replace(self.model, scorer=replace(scorer, vectors=vectors))

    def matrix(self, rows: Any) -> Matrix:
        """As `read`, for rows in memory. It warns of categories that training never saw."""
        tally = Tally()
        X, _ = self.read(as_table(rows, self.schema), tally)
        if tally.unfamiliar:
            columns = listing(tally.unfamiliar_cells)
            message = (
                f"{tally.unfamiliar} rows have a category that training never saw, in {columns}"
            )
            warnings.warn(message, stacklevel=3)
        return X


def _with_extra_features_as_one(table: Table, X: Matrix, width: int, schema: Schema) -> Matrix:
    """Features that no support vector has reach a kernel only through the row's length."""
    X = sparse.csr_array(X)
    extra = X[:, width:]
    if table.numbered and schema.first_feature:
        extra = sparse.hstack([extra, table.sparse[:, :1]])
    lengths = np.sqrt(extra.multiply(extra).sum(axis=1))
    return as_matrix(sparse.hstack([X[:, :width], sparse.csr_array(lengths[:, None])]))


def as_table(rows: Any, schema: Schema, names: Any = None) -> Table:
    """A table from a frame, a matrix, a list of rows or of records, or a mapping of columns."""
    if hasattr(rows, "tocsr") or isinstance(rows, np.ndarray):
        return Table.of(rows)
    if isinstance(rows, Mapping) and not any(np.ndim(cell) for cell in rows.values()):
        rows = [rows]
    if isinstance(rows, list) and len({len(r) for r in rows if isinstance(r, list | tuple)}) > 1:
        raise InputError("the rows differ in length; give each a cell for every column")
    if isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows):
        rows = _with_the_same_keys(rows, schema)
    frame = pd.DataFrame(rows, columns=names).reset_index(drop=True)
    given = frame.columns.tolist()
    texts = [str(name).strip() for name in given]
    is_positional = texts == [str(at) for at in range(len(texts))]
    named = any(isinstance(name, str) for name in given) or not is_positional
    return Table(frame if texts == given else frame.set_axis(texts, axis=1), named)


def _with_the_same_keys(records: list[Any], schema: Schema) -> list[Any]:
    """Match each record's keys by itself. pandas would pool them, and fill in the absent ones."""
    if len(layouts := set(map(tuple, records))) <= 1:
        return records
    if not (schema.named and schema.names):
        raise InputError("this model takes columns by position; give each record the same keys")
    names = {keys: names_as_in(schema, [str(key).strip() for key in keys]) for keys in layouts}
    return [dict(zip(names[tuple(one)], one.values(), strict=True)) for one in records]
