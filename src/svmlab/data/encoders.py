"""One encoder for each kind of column. Each turns cells into floats, with NaN for a missing one."""

import math
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from svmlab.arrays import Array
from svmlab.data.cells import (
    CURRENCIES,
    as_text,
    distinct,
    is_missing,
    is_missing_number,
    proven_mark,
    readings,
)
from svmlab.data.spellings import find_values, normalize_text
from svmlab.data.table import Table
from svmlab.errors import InputError
from svmlab.model.schema import Category, Number, Schema

TRUTH_VALUES = {"false": 0.0, "true": 1.0}


class StrayCellError(InputError):
    """A cell among numbers that is not one. In training, there are more remedies to offer."""

    def __init__(self, column: str, row: int, cell: str) -> None:
        self.column, self.cell = column, cell
        remedy = "remove that line" if cell == column else "correct or empty that cell"
        if len(readings(cell)) == 1 and "%" not in cell and "e" not in cell.lower():
            remedy = f"its decimal mark is not the file's, so {remedy}"
        super().__init__(
            f"column {column} holds numbers, but data row {row} has {cell!r}; {remedy}"
        )


def encode_numbers(column: Number, table: Table, schema: Schema) -> Array:
    cells = table.frame[column.name]
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(float, na_value=np.nan)
    else:
        positions, found = distinct(cells)
        read = _number_reader(column, table, schema, found)
        values = np.array([*map(read, found), np.nan])[positions]
    if np.isinf(values).any():
        at = int(np.isinf(values).argmax())
        raise StrayCellError(column.name, cells.index[at] + 1, as_text(cells.iloc[at]))
    if markers := [read["."] for read in map(readings, schema.missing or ()) if "." in read]:
        return np.where(np.isin(values, markers), np.nan, values)
    return values


def _number_reader(
    column: Number, table: Table, schema: Schema, cells: list[object]
) -> Callable[[object], float]:
    """A function from a cell to its number, which is infinite if the cell is no number."""
    is_contradicted = table.decimal is None and (
        proven_mark(cell for cell in cells if isinstance(cell, str)) not in (None, schema.decimal)
    )

    def in_doubt(cell: str, values: dict[str, float]) -> float:
        """`5,125` in a file that proves no mark. A wrong guess would be wrong by a thousand."""
        mark = "." if "." in cell else ","
        if mark == schema.decimal or (schema.decimal and column.has_thousands):
            if not is_contradicted:
                return values[str(schema.decimal)]
        elif mark == table.usual_decimal:
            return values[mark]
        raise InputError(
            f"{cell} in column {column.name} could have a decimal mark or a thousands separator; "
            "say which mark is the decimal with data.decimal=. or data.decimal=,"
        )

    def read(cell: object) -> float:
        if isinstance(cell, Real | Decimal | np.bool_):
            return float(cell)
        if isinstance(cell, timedelta):
            return cell.total_seconds()
        text = as_text(cell)
        if not (values := readings(text)):
            is_empty = is_missing_number(text, schema.missing)
            return math.nan if is_empty else TRUTH_VALUES.get(normalize_text(text), math.inf)
        if "%" in text and not column.takes_percent:
            return math.inf
        if column.currency and column.currency not in text and set(text) & set(CURRENCIES):
            raise InputError(
                f"column {column.name} was trained on {column.currency}, but has {text!r}; "
                "convert its cells to that currency"
            )
        if table.decimal:
            return values.get(table.decimal, math.inf)
        return max(values.values()) if len({*values.values()}) == 1 else in_doubt(text, values)

    return read


def encode_categories(column: Category, table: Table, schema: Schema) -> Array:
    """Each row's position among the column's values, or -1 if training never saw it."""
    positions, cells = distinct(table.frame[column.name])
    texts = [_spelt_as_in(column, cell) for cell in cells]
    codes = [
        np.nan if code < 0 and is_missing(text, schema.missing) else code
        for text, code in zip(
            texts, find_values(texts, column.values, column.ignores_case), strict=True
        )
    ]
    return np.array([*codes, np.nan])[positions]


def _spelt_as_in(column: Category, cell: object) -> str:
    """pandas, Excel and JSON turn the code `01` into the number 1, which has lost its spelling."""
    text = as_text(cell)
    if isinstance(cell, str) or text in column.values:
        return text
    equal = [value for value in column.values if readings(value).get(".") == cell]
    return equal[0] if len(equal) == 1 else text


ENCODERS: dict[type, Callable[[Any, Table, Schema], Array]] = {
    Number: encode_numbers,
    Category: encode_categories,
}
