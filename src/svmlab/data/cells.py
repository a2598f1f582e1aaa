"""What one cell's text can mean: missing, a date, or a number as people write it."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from functools import cache

import numpy as np
import pandas as pd

from svmlab.arrays import Array
from svmlab.data.spellings import normalize_text
from svmlab.errors import InputError

MISSING = ("?", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A", "<NA>")
MISSING_NUMBERS = (*MISSING, "None", "-", "--", ".")
"""Among numbers these can mean nothing else. Among words, `None` may well be a category."""
CURRENCIES = "$€£¥"

_NUMBER = re.compile(
    rf"'?(?P<sign>[-+\u2212]?)\s*[{CURRENCIES}]?\s*(?P<late_sign>[-\u2212]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,]|['\u2019\s](?=[0-9]))*)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"\s*[%{CURRENCIES}]?'?"
)
_THOUSANDS = {
    ".": re.compile(r"[1-9]\d{0,2}([,'\u2019\s]\d{3})+|[1-9]\d?(,\d\d)+,\d{3}"),  # and lakhs
    ",": re.compile(r"[1-9]\d{0,2}([.'\u2019\s]\d{3})+"),
}
"""For each decimal mark, the digits before it when they are set in groups."""
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}[-/.] ?(\d{{1,2}}|{_MONTH})[-/.] ?\d{{1,4}}|\d{{1,2}}\.? {_MONTH},? \d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}}(st|nd|rd|th)?,? \d{{2,4}})([ t,].*)?"
)


def is_missing(cell: str, markers: tuple[str, ...] | None = None) -> bool:
    """Whether the cell is empty or one of the markers, by default the usual ones."""
    return normalize_text(cell) in _normalized(MISSING if markers is None else markers)


def is_missing_number(cell: str, markers: tuple[str, ...] | None = None) -> bool:
    return is_missing(cell, (*MISSING_NUMBERS, *(markers or ())))


@cache
def _normalized(markers: tuple[str, ...]) -> frozenset[str]:
    return frozenset(["", *map(normalize_text, markers)])


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(normalize_text(cell)))


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes a number of it.

    `6.5` has one reading, `65` has two that agree, and `6,500` has two that differ.
    """
    found = {}
    if parts := _NUMBER.fullmatch(cell.strip()):
        sign = "-" if (parts["sign"] + parts["late_sign"]).strip("+") else ""
        for mark, thousands in _THOUSANDS.items():
            whole, _, fraction = parts["digits"].partition(mark)
            if thousands.fullmatch(whole):
                whole = re.sub(r"\D", "", whole)
            if (whole + fraction).isdecimal():
                found[mark] = float(f"{sign}{whole}.{fraction}{parts['exponent'] or ''}")
    return found


def is_number(cell: str) -> bool:
    return bool(readings(cell))


def proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that most of these cells prove. `1,234` and `1.234` prove nothing."""
    proofs = [mark for found in map(readings, cells) if len(found) == 1 for mark in found]
    return max(".,", key=proofs.count) if proofs else None


def as_text(cell: object) -> str:
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    elif isinstance(cell, timedelta):
        cell = cell.total_seconds()
    # A whole number becomes a float beside a missing cell, and must still name the same thing.
    is_whole = isinstance(cell, float) and math.isfinite(cell) and cell.is_integer()
    return str(int(cell)) if is_whole else str(cell).strip()  # type: ignore[call-overload]


def distinct(column: pd.Series) -> tuple[Array, list[object]]:
    """Each row's position among the column's distinct cells, or -1 if it is null, and the cells."""
    try:
        positions, cells = pd.factorize(column)
    except TypeError as error:
        raise InputError(
            f"column {column.name} holds lists or records; give each value a column of its own"
        ) from error
    return positions, cells.tolist()


def text_counts(column: pd.Series) -> dict[str, int]:
    """How often each text occurs. A null cell is the empty text."""
    return count_texts(*distinct(column))


def count_texts(positions: Array, cells: list[object]) -> dict[str, int]:
    counts = Counter[str]()
    for cell, count in zip(["", *cells], np.bincount(positions + 1).tolist(), strict=False):
        counts[as_text(cell)] += count
    return +counts
