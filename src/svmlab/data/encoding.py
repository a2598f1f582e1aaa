"""From a table's cells to the matrix that a model takes, the same way in training and after."""

from dataclasses import replace

import numpy as np
import pandas as pd

from svmlab.arrays import Array, Matrix, as_matrix
from svmlab.data.cells import category_codes, numbers
from svmlab.data.table import Table, fold
from svmlab.errors import InputError, listing
from svmlab.model.schema import Schema

_BLOCK_ROWS = 4096


def align(table: Table, schema: Schema, width: int) -> Table:
    """The table with its columns under the schema's names, and its label marked if it has one."""
    if table.sparse is not None:
        return table
    present = table.frame.columns.tolist()
    wanted = list(schema.names) or [str(at) for at in range(width)]
    if present == wanted:
        return table
    if table.named and schema.named and schema.names:
        by_folded = {fold(name): name for name in (*wanted, schema.label) if name}
        exact = set(wanted)
        names = [name if name in exact else by_folded.get(fold(name), name) for name in present]
        if missing := sorted(exact.difference(names)):
            raise InputError(f"column {listing(missing)} is missing; the model needs it, so add it")
        if len(set(names)) < len(names):
            raise InputError("two columns have the same name; rename or remove one of them")
    else:
        names = _names_by_position(table, schema, wanted)
    label = schema.label if schema.label in names else None
    return replace(table, frame=table.frame.set_axis(names, axis=1), label=label or table.label)


def _names_by_position(table: Table, schema: Schema, wanted: list[str]) -> list[str]:
    """Without names, the count of columns tells whether the label and any ids are among them."""
    present = [name for name in table.frame.columns if name != table.label]
    unlabelled = [name for name in schema.layout if name != schema.label]
    used = {*wanted, schema.label}
    labelled = [name for name in schema.layout if name in used]
    for layout in (wanted, unlabelled, *([] if table.label else [schema.layout, labelled])):
        if len(layout) == len(present):
            renamed = dict(zip(present, layout, strict=True))
            return [renamed.get(name, schema.label or name) for name in table.frame.columns]
    raise InputError(
        f"the rows have {len(present)} columns and the model takes {len(wanted)}; "
        "give the columns that it was trained on"
    )


def encode(table: Table, schema: Schema, width: int, remedy: str = "") -> Matrix:
    """Numbers and category codes, with NaN for a missing cell and -1 for an unknown category."""
    if table.sparse is not None:
        return _encode_sparse(table, schema, width)
    names = schema.names or [str(at) for at in range(width)]
    is_few = len(table) <= _BLOCK_ROWS and not schema.categories
    if is_few and (X := _plain_numbers(table.frame, list(names))) is not None:
        return X
    columns = [
        category_codes(table.frame[name], schema.categories[name])
        if name in schema.categories
        else numbers(table.frame[name], table.decimal, remedy.replace("NAME", name))
        for name in names
    ]
    X = np.empty((len(table), len(names)))
    for top in range(0, len(X), _BLOCK_ROWS):  # a block stays in cache while its columns are filled
        for at, values in enumerate(columns):
            X[top : top + _BLOCK_ROWS, at] = values[top : top + _BLOCK_ROWS]
    return X


def _plain_numbers(frame: pd.DataFrame, names: list[str]) -> Array | None:
    """All columns at once, if they need no parsing. On few rows, pandas' cost is by the column."""
    X = (frame if frame.columns.tolist() == names else frame[names]).to_numpy()
    return as_matrix(X) if X.dtype.kind in "fiub" and not np.isinf(X).any() else None


def _encode_sparse(table: Table, schema: Schema, width: int) -> Matrix:
    """A sparse file need not reach the last feature, and any beyond it are ignored."""
    if schema.categories:
        raise InputError(
            "this model takes categories, which a sparse file cannot hold; use a table"
        )
    skipped = schema.first_feature if table.numbered else 0
    X = as_matrix(table.sparse[:, skipped : skipped + width])
    X.resize(X.shape[0], width)
    if np.isinf(X.data).any():
        raise InputError("a feature is infinite; correct or remove that value")
    return X
