"""The one way from a table to the matrix that a model takes.

Training, `predict`, `load`, the server and MLflow's `pyfunc` all come through `align` and `decode`.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from svmlab.arrays import Array, Matrix, as_matrix
from svmlab.data.cells import text_counts
from svmlab.data.encoders import ENCODERS
from svmlab.data.spellings import find_values, normalize_text
from svmlab.data.table import Table
from svmlab.errors import InputError, listing
from svmlab.model.schema import Category, Number, Schema

_BLOCK_ROWS = 4096


@dataclass
class Tally:
    """What the rows so far have held."""

    rows: int = 0
    incomplete: int = 0
    """Rows with a missing cell."""
    missing_cells: Counter[str] = field(default_factory=Counter)
    unfamiliar: int = 0
    """Rows with a category that training never saw."""
    unfamiliar_cells: Counter[str] = field(default_factory=Counter)
    ignored: Counter[int] = field(default_factory=Counter)
    """The values of a sparse file's features that training never had, by the feature's number."""

    def ignored_note(self) -> list[str]:
        if not self.ignored:
            return []
        note = (
            f"ignored {self.ignored.total():,} values of features that the training file did not "
            f"have ({listing(sorted(self.ignored))})"
        )
        return [note + "; it numbered its features from 1" * (0 in self.ignored)]


def align(table: Table, schema: Schema, width: int, classes: Array) -> Table:
    """The table with its columns under the schema's names, and its label marked if it has one."""
    if table.sparse is not None:
        return table
    present = table.frame.columns.tolist()
    wanted = list(schema.names) or [str(at) for at in range(width)]
    if present == wanted:
        return table
    if table.named and schema.named and schema.names:
        names = names_as_in(schema, present)
    else:
        names = _names_by_position(table, schema, wanted, classes)
    label = schema.label if schema.label in names else None
    return replace(table, frame=table.frame.set_axis(names, axis=1), label=label or table.label)


def names_as_in(schema: Schema, present: list[str]) -> list[str]:
    """These names of columns as the schema spells them. All its features must be among them."""
    absent = {*schema.names, schema.label or schema.names[0]}.difference(present)
    by_text, exact = {normalize_text(name): name for name in absent}, set(schema.names)
    names = [n if n in exact else by_text.get(normalize_text(n), n) for n in present]
    if missing := sorted(exact.difference(names)):
        raise InputError(f"column {listing(missing)} is missing; the model needs it, so add it")
    if len(set(names)) < len(names):
        raise InputError("two columns have the same name; rename or remove one of them")
    return names


def _names_by_position(
    table: Table, schema: Schema, wanted: list[str], classes: Array
) -> list[str]:
    """Without names, the count of columns tells whether the label and any ids are among them."""
    present = [name for name in table.frame.columns if name != table.label]
    used = {*wanted, schema.label}
    unlabelled = [name for name in schema.layout if name != schema.label]
    labelled = [name for name in schema.layout if name in used]
    layouts = wanted, unlabelled, *([] if table.label else [list(schema.layout), labelled])
    if not (fitting := [layout for layout in layouts if len(layout) == len(present)]):
        raise InputError(
            f"the rows have {len(present)} columns and the model takes {len(wanted)}; "
            "give the columns that it was trained on"
        )
    if fitting[0] is unlabelled and fitting[-1] is labelled:
        cells = table.frame[present[labelled.index(str(schema.label))]]
        if min(find_values(text_counts(cells), classes.tolist())) >= 0:
            raise InputError(
                "without a header, the extra column could be the label or one that training left "
                f"out; give only the {len(wanted)} features, or every column"
            )
    renamed = dict(zip(present, fitting[0], strict=True))
    return [renamed.get(name, schema.label or name) for name in table.frame.columns]


def decode(table: Table, schema: Schema, width: int, tally: Tally) -> Matrix:
    """Numbers and category codes, with NaN for a cell to fill and -1 for an unknown category."""
    tally.rows += len(table)
    if table.sparse is not None:
        X = _sparse_features(table, schema, width, tally)
        if (is_missing := np.isnan(X.data)).any():
            tally.incomplete += len(np.unique(X.tocoo().row[is_missing]))
            tally.missing_cells.update(map(schema.feature_name, X.indices[is_missing]))
        return X
    X = _dense_features(table, schema, width)
    tally.incomplete += _count(np.isnan(X), schema, range(width), tally.missing_cells)
    if categorical := list(schema.categorical):
        is_unknown = X[:, categorical] == -1
        tally.unfamiliar += _count(is_unknown, schema, categorical, tally.unfamiliar_cells)
    for at in categorical:
        if isinstance(column := schema.columns[at], Category) and column.if_missing is not None:
            X[np.isnan(X[:, at]), at] = column.values.index(column.if_missing)
    return X


def _count(flags: Array, schema: Schema, columns: range | list[int], cells: Counter[str]) -> int:
    """Add each column's flagged cells to `cells`, and return how many rows have any."""
    if not flags.any():
        return 0
    counts = zip(columns, flags.sum(axis=0).tolist(), strict=True)
    cells.update({schema.feature_name(at): count for at, count in counts if count})
    return int(flags.any(axis=1).sum())


def _dense_features(table: Table, schema: Schema, width: int) -> Array:
    columns = schema.columns or [Number(str(at)) for at in range(width)]
    is_plain = len(table) <= _BLOCK_ROWS and not schema.categories and not schema.missing
    if is_plain and (X := _plain_numbers(table.frame, [one.name for one in columns])) is not None:
        return X
    encoded = [ENCODERS[type(column)](column, table, schema) for column in columns]
    X = np.empty((len(table), width))
    for top in range(0, len(X), _BLOCK_ROWS):  # a block stays in cache while its columns are filled
        for at, values in enumerate(encoded):
            X[top : top + _BLOCK_ROWS, at] = values[top : top + _BLOCK_ROWS]
    return X


def _plain_numbers(frame: pd.DataFrame, names: list[str]) -> Array | None:
    """All columns at once, if they need no parsing. On few rows, pandas' cost is by the column."""
    X = (frame if frame.columns.tolist() == names else frame[names]).to_numpy()
    return as_matrix(X) if X.dtype.kind in "fiub" and not np.isinf(X).any() else None


def _sparse_features(table: Table, schema: Schema, width: int, tally: Tally) -> Matrix:
    """Sparse rows need not reach the last feature. Features that training never had are ignored."""
    X, skipped = table.sparse, 0
    if schema.categories:
        raise InputError("this model takes categories, which sparse rows cannot hold; use a table")
    if table.numbered:
        if schema.first_feature is None and (X.indices == 0).any():
            raise InputError("these rows number their features from 0; number them from 1")
        skipped = 1 if schema.first_feature is None else schema.first_feature
    if schema.first_feature is None and (X.indices >= skipped + width).any():
        raise InputError(
            f"the rows have {X.shape[1] - skipped} features and the model takes {width}; "
            "give the features that it was trained on"
        )
    if schema.states_width:
        is_ignored = ((X.indices < skipped) | (X.indices >= skipped + width)) & (X.data != 0)
        tally.ignored.update(X.indices[is_ignored].tolist())
    X = as_matrix(X[:, skipped : skipped + width])
    X.resize(X.shape[0], width)
    if np.isinf(X.data).any():
        raise InputError("a feature is infinite; correct or remove that value")
    return X
