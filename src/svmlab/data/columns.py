"""What each column is: a number, a category, or something that must not become a feature."""

import re
from enum import Enum

import numpy as np
import pandas as pd

from svmlab.data.cells import distinct, has_unit, is_date, parse_numbers
from svmlab.data.table import Table, fold
from svmlab.errors import InputError
from svmlab.limits import MOST_CATEGORIES

_SAMPLE_ROWS = 5000
_ID_NAME = re.compile(r"(.*[ _.-])?(id|uuid|guid)|id[ _.-].*|__index_level_\d+__")
_CAMEL_ID_NAME = re.compile(r".*[a-z](Id|ID)")
_MAYBE_ID_NAME = re.compile(
    r"(.*[ _.-])?(no|nr|number|code|key|index|idx|row|serial)\.?|unnamed.*|#"
)


class Kind(Enum):
    NUMBER = "a number"
    CATEGORY = "a category"
    IDENTIFIER = "an identifier"
    DATE = "a date"
    EMPTY = "empty"


def kind_of(table: Table, name: str, is_wanted: bool) -> Kind:
    """A column's kind. One that the user asked for is a feature, whatever it looks like."""
    column = table.frame[name]
    if name in table.nominal:
        return Kind.CATEGORY
    sample = column.iloc[:: 1 + len(column) // _SAMPLE_ROWS].dropna()
    if sample.empty and (sample := column.dropna()).empty:
        return Kind.EMPTY
    is_typed = pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)
    if not is_typed and np.mean([is_date(str(cell)) for cell in sample.iloc[:50]]) > 0.5:
        return Kind.CATEGORY if is_wanted else Kind.DATE
    if not is_wanted and (_ID_NAME.fullmatch(fold(name)) or _CAMEL_ID_NAME.fullmatch(name)):
        return Kind.IDENTIFIER

    values, strays = parse_numbers(sample, table.decimal)
    words, count = int(strays.sum()), np.count_nonzero(np.isfinite(values))
    # Grades such as 2, 3, 4 and "5 or more" are categories. A rare word is a mistake.
    are_grades = words >= max(5, 0.1 * len(sample)) and sample.nunique() <= 12
    if is_typed or (count > words and not are_grades):
        is_id = not is_wanted and _is_serial_number(table, name, values)
        return Kind.IDENTIFIER if is_id else Kind.NUMBER
    # Measurements with units are not names. Reading them as numbers reports the first unit.
    if sample.nunique() > 12 and np.mean([has_unit(str(cell)) for cell in sample.iloc[:50]]) > 0.9:
        return Kind.NUMBER
    is_unique = sample.nunique() > max(10, 0.8 * len(sample))
    return Kind.IDENTIFIER if is_unique and not is_wanted else Kind.CATEGORY


def _is_serial_number(table: Table, name: str, values: np.ndarray) -> bool:
    count = len(values)
    if count < 10 or (values != values.round()).any() or len(np.unique(values)) < 0.9 * count:
        return False
    is_first = name == table.frame.columns[0]
    steps, span = np.diff(values), np.ptp(values) + 1
    is_row_number = span <= 1.05 * len(table) or ((steps > 0).all() and span <= 3 * len(table))
    if table.named:
        return bool(is_row_number or _MAYBE_ID_NAME.fullmatch(fold(name)))
    return bool(is_row_number or (is_first and ((steps > 0).all() or np.median(values) >= 1e5)))


def vocabulary_of(column: pd.Series) -> tuple[str, ...]:
    if (count := column.nunique()) > MOST_CATEGORIES:
        raise InputError(
            f"column {column.name} has {count:,} categories, past the limit of "
            f"{MOST_CATEGORIES:,}; leave it out with data.drop"
        )
    places, texts = distinct(column)
    return tuple(sorted({fold(texts[at]) for at in np.unique(places[places >= 0])}))
